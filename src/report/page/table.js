/* A table that sorts by any column and shows some rows at a time, and the columns that many share.
 * A column has a title and text(row), and may have help, key(row), share(row) and draw(row). */
/* global make, fill, button, formatValue, formatShare, formatWhole, metricValue */
/* exported makeTable, functionColumn, moduleColumn, figureColumns, valueColumn, shareColumn,
   lowerBound */
'use strict';

const ROWS_AT_A_TIME = 100;

/* By a table's id: how the reader has sorted and extended it. */
const tableSettings = new Map();

const isBlank = (value) => value === '' || Number.isNaN(value);

/* Blanks come last in both directions. */
function compareKeys(a, b, sign) {
  if (isBlank(a) || isBlank(b)) return isBlank(a) - isBlank(b);
  return sign * ((a > b) - (a < b));
}

function sortRows(rows, { key, tieKey = () => 0 }, sign) {
  return rows.map((row) => [key(row), tieKey(row), row])
    .sort((a, b) => compareKeys(a[0], b[0], sign) || compareKeys(a[1], b[1], sign))
    .map((keyed) => keyed[2]);
}

function makeCell(column, row, pickId) {
  const text = column.text(row);
  const cell = make(`td.${column.kind || 'figure'}`, {});
  if (column.kind === 'name' || column.kind === 'words') cell.title = text;
  if (column.share) cell.style.setProperty('--share', `${100 * column.share(row) || 0}%`);
  if (column.indent) cell.style.setProperty('--indent', column.indent(row));
  if (pickId) return fill(cell, make('button', { id: pickId }, text));
  return fill(cell, column.draw ? column.draw(row) : text);
}

/* Without @sortBy, which is a column's title, the rows keep their order. */
function makeTable({ id, columns, rows, sortBy, limit, onPick, classOf = () => '' }) {
  if (!tableSettings.has(id)) tableSettings.set(id, { sign: -1, more: 0 });
  const settings = tableSettings.get(id);
  const holder = make('div', { id });
  const used = columns.filter((column) => column && (column.draw || rows.some(column.text)));
  const titled = (wanted) => sortBy && columns.find((each) => each && each.key && each.title === wanted);

  function change(changes, focusId) {
    const { scrollLeft } = holder.firstChild;
    Object.assign(settings, changes);
    draw();
    holder.firstChild.scrollLeft = scrollLeft;
    const focused = document.getElementById(focusId);
    if (focused) focused.focus({ preventScroll: true });
  }

  function makeHeading(column, at, sorted, sign) {
    const heading = make(`th.${column.kind || 'figure'}`, { scope: 'col', title: column.help || '' });
    if (!sortBy || !column.key) return fill(heading, column.title);
    const next = column === sorted ? -sign : ['name', 'words'].includes(column.kind) ? 1 : -1;
    const onclick = () => change({ title: column.title, sign: next }, `${id}-sort-${at}`);
    if (column === sorted) heading.setAttribute('aria-sort', sign < 0 ? 'descending' : 'ascending');
    return fill(heading, make('button', { id: `${id}-sort-${at}`, onclick }, column.title));
  }

  function makeRow(row) {
    const line = make('tr', { className: classOf(row) }, used.map((column, at) =>
      makeCell(column, row, onPick && !at && `${id}-pick-${row.id}`)));
    if (onPick) line.addEventListener('click', () => onPick(row));
    return line;
  }

  function draw() {
    const sorted = titled(settings.title) || titled(sortBy);
    const sign = titled(settings.title) ? settings.sign : -1;
    const ordered = sorted ? sortRows(rows, sorted, sign) : rows;
    const shown = ordered.slice(0, (limit || ROWS_AT_A_TIME) + settings.more);
    const showMore = () => change({ more: 2 * settings.more + ROWS_AT_A_TIME }, `${id}-more`);
    fill(holder,
      make('div.scroller', {}, make(onPick ? 'table.pickable' : 'table', {},
        make('thead', {}, make('tr', {}, used.map((each, at) => makeHeading(each, at, sorted, sign)))),
        make('tbody', {}, shown.map(makeRow)))),
      shown.length < rows.length && make('p.hint.more', {},
        `The first ${formatWhole(shown.length)} of ${formatWhole(rows.length)}. `,
        button(`${id}-more`, 'Show more', showMore)));
  }

  draw();
  return holder;
}

function functionColumn(profile, title = 'Function') {
  const text = ({ id }) => profile.functions[id].name;
  return { title, kind: 'name', text, key: text };
}

function moduleColumn(profile) {
  const text = ({ id }) => profile.functions[id].module;
  return { title: 'Module', kind: 'words', text, key: text };
}

/* @side names the member of a row that has its cells. A row without them stays blank. */
function valueColumn(title, metric, side, help = metric.formula) {
  const key = (row) => (row[side] ? metricValue(metric, row[side]) : NaN);
  return { title, help, key, text: (row) => formatValue(metric, key(row)) };
}

function shareColumn(title, metric, side, whole, help) {
  const key = (row) => (row[side] && !metric.rule ? row[side].sum(metric.id) : NaN);
  const all = whole.sum(metric.id);
  const text = (row) => formatShare(key(row), all);
  return { title, help, kind: 'share', key, text, share: (row) => key(row) / all };
}

/* For sums that folding may have lowered. A formula over them has no bound, and stays blank. */
function lowerBound(column, metric) {
  return { ...column, text: (row) => (metric.rule ? '' : column.text(row).replace(/^./, '\u2265 $&')) };
}

/* Self and total, as shares of @whole and as values. With @atLeast, totals are lower bounds. */
function figureColumns(metric, whole, atLeast) {
  const sides = [
    ['Self', 'self', 'total', `${metric.name} in the code itself`],
    ['Total', 'total', 'self', `${metric.name} in the code and in all that it calls`],
  ];
  return sides.flatMap(([title, side, other, help]) =>
    [shareColumn(`${title}%`, metric, side, whole, help), valueColumn(title, metric, side, help)]
      .map((column) => (atLeast && side === 'total' ? lowerBound(column, metric) : column))
      .map((column) => ({ ...column, tieKey: valueColumn('', metric, other).key })));
}
