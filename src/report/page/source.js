/* A function's source lines, with their figures. */
/* global make, hint, noteLine, makeTable, figureColumns, cellsOfList */
/* exported sourceLines */
'use strict';

/* The lines of each file, with a row that marks each gap; or without text, those with samples. */
function splitByFile(lines) {
  const files = [];
  const hasText = lines.some(({ text }) => text);
  let next = 0;
  for (const { file, number, text, self, total } of lines) {
    if (file !== undefined) files.push({ file, rows: [] });
    const { rows } = files[files.length - 1];
    if (hasText && rows.length && number !== next) rows.push({ text: '\u22ef' });
    if (!hasText && !self) continue;
    rows.push({ number, text, self: self && cellsOfList(self), total: total && cellsOfList(total) });
    next = number + 1;
  }
  return files.filter(({ rows }) => rows.length);
}

function sourceLines(page, id) {
  const { profile, metric, everything } = page;
  const source = profile.source[id];
  if (profile.functions[id].kind === 'marker') return null;
  if (!source || !source.lines.length) {
    return hint('This page has source lines only for the costliest functions that have debug ' +
      'information. For any other, run ', make('code', {}, 'prof-top report'), ' with ',
    make('code', {}, '--format annotate --function NAME'), '.');
  }
  const columns = [
    ...figureColumns(metric, everything.whole),
    { title: 'Line', kind: 'line', text: ({ number }) => `${number || ''}` },
    { title: 'Source', kind: 'code', text: ({ text }) => text, draw: ({ text }) => text },
  ];
  return make('div', { id: 'source' },
    page.wholeRunHint(),
    splitByFile(source.lines).map(({ file, rows }, at) => [
      make('h3', {}, file || 'Code without a known line'),
      makeTable({ id: `source-${at}`, columns, rows, limit: rows.length }),
    ]),
    source.notes.map(noteLine));
}
