/* The threads, grouped by program and process. */
/* global make, card, hint, key, stackedBar, sparkline, makeTable, shareColumn, valueColumn, formatDuration,
   plural, metricValue, textTables */
/* exported threadsView, listScopes */
'use strict';

const THREAD_STATES = [
  ['running', 'running'],
  ['queued', 'waiting for a CPU'],
  ['contended', 'waiting for another thread'],
  ['io', 'in I/O'],
  ['other', 'asleep, or blocked otherwise'],
];
const ACTIVITY_BARS = 50;

/* Programs, processes and threads in order, the largest first. A program with one process stands for
 * it. Below a scope for which @isOpen is false, nothing is listed. */
function listScopes(scope, sizeOf, isOpen = () => true, depth = 0) {
  const isLone = scope.level === 1 && scope.children.length === 1;
  return (isLone ? scope.children[0] : scope).children
    .map((child) => [sizeOf(child), child]).sort((a, b) => b[0] - a[0])
    .flatMap(([, child]) => [{ scope: child, depth },
      ...isOpen(child) ? listScopes(child, sizeOf, isOpen, depth + 1) : []]);
}

function statesColumn({ run }) {
  const draw = ({ scope }) => {
    const states = scope.threads.flatMap((id) => run.threads[id].states);
    const timeIn = (some) => some.reduce((sum, [, , time]) => sum + time, 0);
    return states.length && stackedBar(THREAD_STATES.map(([colour, meaning]) => {
      const time = timeIn(states.filter(([kind]) => kind === colour));
      return { colour, share: time / timeIn(states), title: `${meaning} ${formatDuration(time)}` };
    }).filter(({ share }) => share));
  };
  return { title: 'States', kind: 'picture', text: () => '', draw };
}

function activityColumn({ profile, ofRange, state: { from, to } }, sizing, listed) {
  const { rows, run } = profile;
  const stepsPerBar = Math.ceil((to - from) / ACTIVITY_BARS);
  const bars = Math.ceil((to - from) / stepsPerBar);
  const cells = ofRange.groupRows(run.threads.length * bars, (row) =>
    rows.threads[row] * bars + Math.floor((rows.steps[row] - from) / stepsPerBar));
  const valuesOf = ({ threads }) => Array.from({ length: bars }, (_, bar) =>
    threads.reduce((sum, id) => sum + cells(id * bars + bar).sum(sizing.id), 0));
  // Programs share one scale, and so do processes and threads.
  const highest = [0, 0, 0, 0];
  for (const { scope } of listed) highest[scope.level] = Math.max(highest[scope.level], ...valuesOf(scope));
  const draw = ({ scope }) => sparkline(valuesOf(scope), highest[scope.level]);
  return { title: 'Over time', kind: 'picture', text: () => '', draw };
}

/* A thread has a row for each of its names, and counts once. A process's stand-in has no id. */
function describeSize({ run }, { level, children, threads }) {
  if (level === 3) return '';
  const processes = level === 1 && children.length > 1 ? `${children.length} processes, ` : '';
  const distinct = new Set(threads.map((id) => run.threads[id]).filter(({ tid }) => tid)
    .map(({ process, tid }) => `${process} ${tid}`));
  return processes + plural(distinct.size, 'thread');
}

/* For a process, and for a program that stands for its only one. */
function commandOf({ run }, { level, children, threads }) {
  const isProcess = level === 2 || (level === 1 && children.length === 1);
  return (isProcess && run.commands[run.threads[threads[0]].process]) || { whole: '' };
}

/* A long one takes a single line, until it is opened. */
function commandColumn(profile) {
  const text = ({ scope }) => commandOf(profile, scope).whole;
  const draw = ({ scope }) => {
    const { whole, brief } = commandOf(profile, scope);
    const onclick = (event) => event.stopPropagation();
    return brief ? make('details', { onclick }, make('summary', {}, brief), whole) : whole;
  };
  return Object.keys(profile.run.commands).length > 0 &&
    { title: 'Command line', kind: 'command', text, draw };
}

function threadsView(page) {
  const { profile, metric, ofRange, ofRange: { ofThreads }, scope: chosen } = page;
  const sizing = profile.sizingMetric(metric);
  const all = profile.scopes.get('');
  // In a large job, a program's processes appear once it is chosen, so that all programs are in view.
  const isOpen = ({ threads }) => all.threads.length <= 40 || all.children.length === 1 ||
    (chosen.level && threads.includes(chosen.threads[0]));
  const rows = listScopes(all, ({ threads }) => metricValue(sizing, ofThreads(threads)), isOpen)
    .map((row) => ({ ...row, id: row.scope.name, self: ofThreads(row.scope.threads) }))
    .filter(({ scope, self }) => scope.level < 3 || profile.run.threads[scope.threads[0]].tid ||
      metricValue(sizing, self));
  const hasStates = !page.hasRange && profile.run.threads.some((each) => each && each.states.length);
  const columns = [
    { title: 'Program, process or thread', kind: 'name', text: ({ scope }) => scope.label,
      indent: ({ depth }) => depth },
    shareColumn('Share', metric, 'self', ofRange.whole), valueColumn(metric.name, metric, 'self'),
    activityColumn(page, sizing, rows), hasStates && statesColumn(profile),
    { title: 'Size', kind: 'words', text: ({ scope }) => describeSize(profile, scope) },
    commandColumn(profile),
  ];
  const onPick = ({ scope }) =>
    page.change({ threads: scope.name, view: isOpen(scope) || scope.level > 1 ? 'functions' : 'threads' });
  const classOf = ({ scope }) => `${scope === chosen ? 'on' : ''} ${scope.level === 1 ? 'group' : ''}`;
  return [
    card('thread-part', `Threads by ${metric.name}`, hint('Click a row to look at it alone.'),
      makeTable({ id: 'thread-list', columns, rows, onPick, classOf }), hasStates && key(THREAD_STATES)),
    textTables(page, 'ranks'),
  ];
}
