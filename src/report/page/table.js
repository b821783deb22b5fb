/* The table of functions, which sorts by any column and shows a page of rows at a time. */
/* global element, formatValue, formatShare, topdownColumns */
/* exported Table, append */
'use strict';

const PAGE_ROWS = 100;

function append(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function valueColumn(title, metric, values) {
  return {
    title,
    kind: 'value',
    key: (row) => (values[row] === null ? -Number.MAX_VALUE : values[row]),
    text: (row) => formatValue(metric, values[row]),
  };
}

class Table {
  constructor(profile, onPick) {
    Object.assign(this, { profile, onPick, sortTitle: 'Self', descending: true });
    element('more').addEventListener('click', () => this.addPage());
  }

  columnsFor(metric) {
    const { metrics, frames, rows, topdown } = this.profile;
    const columns = [];
    for (const [title, values] of [['Self', metric.self], ['Total', metric.total]]) {
      const column = valueColumn(title, metric, values);
      const text = (row) => formatShare(values[row], metric.nodes[0]);
      if (!metric.derived) columns.push({ ...column, title: `${title}%`, kind: 'share', text });
      columns.push(column);
    }
    if (topdown) columns.push(...topdownColumns(topdown));
    for (const other of metrics)
      if (other !== metric && !other.topdown) columns.push(valueColumn(other.name, other, other.self));
    for (const [title, kind, part] of [['Module', 'module', 1], ['Function', 'name', 0]]) {
      const text = (row) => frames[rows[row]][part];
      columns.push({ title, kind, key: text, text, alphabetic: true });
    }
    return columns;
  }

  show(view) {
    const { rows } = this.profile;
    this.view = view;
    this.columns = this.columnsFor(view.metric);
    const sorted = this.columns.find(({ title }) => title === this.sortTitle) || this.columns[0];
    const sign = this.descending ? -1 : 1;
    this.order = [...rows.keys()].filter((row) => !view.matches || view.matches[rows[row]]);
    this.order.sort((a, b) => {
      const [left, right] = [sorted.key(a), sorted.key(b)];
      return sign * ((left > right) - (left < right));
    });
    element('columns').replaceChildren();
    element('rows').replaceChildren();
    for (const column of this.columns) this.addHeading(column, column === sorted);
    this.addPage();
  }

  addHeading(column, isSorted) {
    const heading = append(element('columns'), 'th', { className: column.kind });
    if (isSorted) heading.setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
    append(heading, 'button', { textContent: column.title }).addEventListener('click', () => {
      this.descending = isSorted ? !this.descending : !column.alphabetic;
      this.sortTitle = column.title;
      this.show(this.view);
    });
  }

  addPage() {
    const body = element('rows');
    const first = body.childElementCount;
    for (const row of this.order.slice(first, first + PAGE_ROWS)) {
      const line = append(body, 'tr', { onclick: () => this.onPick(this.profile.rows[row]) });
      for (const { kind, text, draw } of this.columns) {
        const cell = append(line, 'td', { className: kind, textContent: text(row) });
        if (kind === 'share') cell.style.setProperty('--share', text(row) || '0%');
        if (draw) draw(cell, row);
      }
    }
    const left = this.order.length - body.childElementCount;
    Object.assign(element('more'), { hidden: !left, textContent: `Show more (${left} left)` });
  }
}
