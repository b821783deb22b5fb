/* Shows what html_tables.c took from the text reports: paragraphs, and the tables that they title. */
/* global make, card, hint, makeTable */
/* exported textTables, textTable */
'use strict';

const TEXT_ROWS_SHOWN = 30;
const NAMING_TITLES = /^(Data|Field|Function|Threads on .*)$/;

function textTable(id, { numeric, cells }) {
  const rows = [];
  for (let at = numeric.length; at < cells.length; at += numeric.length)
    rows.push(cells.slice(at, at + numeric.length));
  const columns = numeric.map((isNumeric, at) => {
    const column = { title: cells[at], text: (row) => row[at] || '' };
    const indent = (row) => Number(column.text(row).startsWith(' '));
    if (NAMING_TITLES.test(column.title)) return { ...column, kind: 'name', indent };
    if (!/^(Self%|Miss%|Share)$/.test(column.title))
      return { ...column, kind: isNumeric ? 'figure' : 'words' };
    return { ...column, kind: 'share', share: (row) => parseFloat(row[at]) / 100 };
  });
  columns.sort((a, b) => (b.kind === 'name') - (a.kind === 'name'));
  return makeTable({ id, columns, rows, limit: TEXT_ROWS_SHOWN });
}

/* The last paragraph before a table is its title, with any further lines as its explanation. */
function textTables(page, part) {
  const { tables, metrics, options } = page.profile;
  const blocks = tables[part];
  const paragraphs = (text) => (typeof text === 'string' ? text.trim().split('\n\n') : []);
  const shown = blocks.map((block, at) => {
    if (!block.cells) {
      return paragraphs(block).slice(0, blocks[at + 1] ? -1 : undefined)
        .map((text) => make('p.note', {}, text));
    }
    const [title, ...more] = (paragraphs(blocks[at - 1]).pop() || '').replace(/:$/, '').split('\n');
    return card(`${part}-part-${at}`, title, more.map((line) => hint(line)),
      textTable(`${part}-${at}`, block));
  });
  const { name } = metrics[options.metric];
  return blocks.length && [
    page.wholeRunHint(),
    part !== 'branches' && page.metric.name !== name && hint(`These tables are always of ${name}.`),
    shown,
  ];
}
