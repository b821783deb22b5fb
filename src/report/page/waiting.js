/* Where the elapsed time and the cores' time went, and the code and the locks that caused waiting. */
/* global make, card, hint, key, stackedBar, makeTable, functionColumn, moduleColumn, figureColumns,
   locksCard, textTable */
/* exported waitingView, hasWaiting */
'use strict';

const CAUSES_SHOWN = 8;
const CORE_USES = [
  ['work', 'running', 'working'],
  ['idleness', 'contended', 'idle while threads waited for each other'],
  ['queued', 'queued', 'taken by other programs'],
  ['io', 'io', 'idle during I/O'],
  ['unused', 'other', 'unused'],
];
const CAUSES = [
  ['critical-path', 'Critical path', 'The code that the run had to wait for, in whichever thread.'],
  ['idleness', 'Code that left cores idle',
    'An estimate of the core time lost to waiting, charged to the code that ran meanwhile.'],
  ['off-cpu', 'Where threads were blocked', 'The time from blocking until running again.'],
];

function hasWaiting(profile) {
  const measures = ['lock-wait', ...CAUSES.map(([name]) => name)];
  return Boolean(profile.run.elapsed) || measures.some((name) => profile.metricNamed(name));
}

function describeCores(cores) {
  const parts = CORE_USES.map(([use, colour, meaning]) =>
    ({ colour, share: cores[use] / cores.usable, title: `${cores[use].toFixed(2)} ${meaning}` }));
  return [
    make('h3', {}, `Use of the cores, out of ${Number(cores.usable.toPrecision(3))}`),
    stackedBar(parts), key(parts.map(({ colour, title }) => [colour, title])),
    cores.spinning >= 0.005 && hint(`Spinning, which is no work, took ${cores.spinning.toFixed(2)}.`),
  ];
}

function causeCard(page, [name, title, meaning]) {
  const { profile, selection } = page;
  const metric = profile.metricNamed(name);
  if (!metric || !selection.whole.sum(metric.id)) return null;
  const columns = [functionColumn(profile),
    ...figureColumns(metric, selection.whole, selection.lacksTotals), moduleColumn(profile)];
  return card(`${name}-part`, title, hint(meaning),
    makeTable({ id: name, columns, rows: selection.functions.filter(({ total }) => total.sum(metric.id)),
      sortBy: 'Self', limit: profile.options.limit || CAUSES_SHOWN,
      onPick: ({ id }) => page.openFunction(id, name) }),
    name === 'critical-path' && page.pathHint());
}

function waitingView(page) {
  const { run: { elapsed, cores }, tables: { path } } = page.profile;
  const hasCores = cores && cores.usable > 0;
  return [
    (elapsed || hasCores) && card('elapsed', 'Where the time went', elapsed && make('p', {}, elapsed),
      hasCores && describeCores(cores), path.filter((block) => block.cells).map((table) =>
        textTable('path-threads', table)), page.wholeRunHint()),
    locksCard(page),
    CAUSES.map((cause) => causeCard(page, cause)),
  ];
}
