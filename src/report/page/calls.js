/* One function: its figures, all its callers and callees, and its source. */
/* global make, button, hint, makeTable, functionColumn, figureColumns, shareColumn, valueColumn,
   lowerBound, formatValue, plural, sourceLines */
/* exported functionCard, exactColumns */
'use strict';

const CALLS_SHOWN = 500;

/* Where calls were counted: the time in callees, and the number of calls. */
function exactColumns({ profile, metric }) {
  const calls = profile.metricNamed('calls');
  const key = ({ self, total }) => Math.max(total.sum(metric.id) - self.sum(metric.id), 0);
  const text = (row) => formatValue(metric, key(row));
  return [
    metric.id === profile.options.exactMetric && !profile.folded &&
      { title: 'Children', help: 'Total less Self', key, text },
    calls && calls !== metric && valueColumn('calls', calls, 'self', 'The exact number of calls'),
  ];
}

function callsTable(page, subject, { id, noun, rows, none }) {
  const { profile, metric, selection } = page;
  const sizing = profile.sizingMetric(metric);
  const listed = rows.filter(({ total }) => page.lists(total, profile.metrics));
  const [, self, totalShare, total] = figureColumns(metric, selection.whole, profile.folded);
  const help = `The part of this function\u2019s total ${sizing.name} that went through the call`;
  const share = profile.folded ? figureColumns(sizing, subject.total, true)[2]
    : shareColumn('', sizing, 'total', subject.total);
  const columns = [
    functionColumn(profile, noun), !selection.lacksTotals && { ...share, title: 'Share', help },
    total, totalShare,
    ...[{ ...self, help: 'The part of Total that was in the called function itself' }, ...exactColumns(page)]
      .map((column) => column && (profile.folded ? lowerBound(column, metric) : column)),
  ];
  const onPick = (row) => row.id !== profile.foldMarker && page.openFunction(row.id);
  const limit = profile.options.limit || CALLS_SHOWN;
  const title = profile.folded ? `${noun}s` : plural(listed.length, noun.toLowerCase());
  return make('div', { id: `${id}-part` }, make('h3', {}, title),
    listed.length ? makeTable({ id, columns, rows: listed, sortBy: 'Total', limit, onPick })
      : hint(profile.folded ? 'None is known.' : none));
}

function describeFunction(page, row) {
  const { metric, selection, profile } = page;
  const columns = [...figureColumns(metric, selection.whole, selection.lacksTotals),
    ...exactColumns(page)];
  const facts = columns.filter((column) => column && column.text(row)).map((column) =>
    make('li', {}, `${column.title} `, make('strong', {}, column.text(row))));
  return [
    make('ul.facts', {}, facts),
    make('div.pair', {},
      callsTable(page, row, { id: 'callers', noun: 'Caller', rows: selection.callersOf(row.id),
        none: 'It is the outermost frame of its stacks.' }),
      callsTable(page, row, { id: 'callees', noun: 'Callee', rows: selection.calleesOf(row.id),
        none: 'No sample was in a function that it called.' })),
    profile.folded && hint('Calls inside [folded stacks] are missing here. For all of them, run ',
      make('code', {}, 'prof-top report'), ' with ',
      make('code', {}, '--format graph --function NAME'), '.'),
    sourceLines(page, row.id),
  ];
}

function functionCard(page, id) {
  const { profile, selection } = page;
  const { name, module } = profile.functions[id];
  const sizing = profile.sizingMetric(page.metric);
  const row = selection.functions.find((each) => each.id === id);
  const where = selection.isEverything ? 'this profile' : 'the chosen threads and time';
  const reason = selection.lacksTotals ? ', apart from any in [folded stacks]' : '';
  return make('section.card', { id: 'function', tabIndex: -1 },
    make('div.bar', {}, make('h2', {}, make('code', {}, name), module && make('small', {}, module)),
      button('close', 'Close', () => page.closeFunction())),
    row && page.lists(row.total, [sizing]) ? describeFunction(page, row)
      : make('p.note', { id: 'nothing' }, `${name} has no ${sizing.name} in ${where}${reason}.`));
}
