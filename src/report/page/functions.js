/* The main view: the flame graph, the function that is open, and the table of functions. */
/* global make, button, card, hint, makeTable, functionColumn, moduleColumn, figureColumns,
   valueColumn, exactColumns, functionCard, locksCard */
/* exported functionsView, listedFunctions */
'use strict';

/* Those that the flat report lists, less any that the search or --function leaves out. */
function listedFunctions(page) {
  const { profile, metric, selection, matches } = page;
  const kept = profile.metrics.filter(({ id }) => !metric.leftOut.includes(id));
  const wanted = page.state.all || matches ? [] : profile.options.chosen;
  const isExact = metric.id === profile.options.exactMetric;
  return selection.functions.filter(({ id, total }) => (!matches || matches[id]) &&
    (wanted.length ? wanted.includes(id) : page.lists(total, isExact ? [metric] : kept)));
}

/* The self value of each other metric. Few rows have any of an agent's times, so 0 stays blank. */
function otherColumns({ profile, metric, selection }) {
  const hasColumn = (other) => other !== metric && other.name !== 'calls' && !other.ofTopdown &&
    !metric.leftOut.includes(other.id) && (other.rule || selection.whole.sum(other.id));
  return profile.metrics.filter(hasColumn).map((other) => {
    const column = valueColumn(other.name, other, 'self', other.formula || 'In the function itself');
    const isSparse = other.kind === 'agent' && other.unit === 'nanoseconds';
    return { ...column, text: (row) => (isSparse && !column.key(row) ? '' : column.text(row)) };
  });
}

function tableCard(page) {
  const { profile, metric, selection, state, matches } = page;
  const { limit, chosen, exactMetric } = profile.options;
  const rows = listedFunctions(page);
  const columns = [
    functionColumn(profile), ...figureColumns(metric, selection.whole, selection.lacksTotals),
    ...exactColumns(page), ...otherColumns(page), moduleColumn(profile),
  ];
  const table = { id: 'functions', columns, rows, sortBy: 'Self', onPick: (row) => page.openFunction(row.id),
    limit: limit || (metric.id === exactMetric ? 20 : 0),
    classOf: ({ id }) => (id === state.function ? 'on' : '') };
  return card('table', `Functions by ${metric.name}`,
    hint('Self is in the function itself, and Total adds all that it calls. ',
      metric.rule && 'A blank means too few samples to tell. ',
      'Click a row for its callers, callees and source.'),
    rows.length ? makeTable(table) : make('p.note', {}, matches ? 'No function matches.' : 'No samples.'),
    chosen.length && !state.all && !matches && hint('This report was made for one function. ',
      button('show-all', 'Show all functions', () => page.change({ all: 1 }))),
    profile.run.notSampled && selection.isEverything && make('p.hint', { id: 'not-sampled' },
      `Not sampled, and so in no row: ${profile.run.notSampled}.`));
}

function functionsView(page) {
  const { profile, metric, state, flame } = page;
  const opened = state.function >= 0 && functionCard(page, state.function);
  const tableLeads = metric.id === profile.options.exactMetric || metric.name === 'calls' ||
    profile.options.chosen.length;
  return [
    /^lock-(wait|blame)$/.test(metric.name) && locksCard(page),
    tableLeads ? [tableCard(page), opened, flame.card] : [flame.card, opened, tableCard(page)],
  ];
}
