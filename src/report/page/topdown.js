/* Top-down analysis: what became of the pipeline's slots, for the program, its functions and threads. */
/* global make, card, hint, key, stackedBar, makeTable, functionColumn, shareColumn,
   formatShare, metricValue, coverageOf, listedFunctions */
/* exported topdownView, hasTopdown */
'use strict';

/* Each with its meaning, and the two finer shares that some CPUs give. */
const SLOT_USES = [
  ['retiring', 'useful work', 'heavy-operations', 'light-operations'],
  ['bad-speculation', 'work thrown away', 'branch-mispredicts', 'machine-clears'],
  ['frontend-bound', 'waiting for instructions', 'fetch-latency', 'fetch-bandwidth'],
  ['backend-bound', 'waiting for data or execution', 'memory-bound', 'core-bound'],
];

const hasTopdown = (profile) => SLOT_USES.every(([name]) => (profile.metricNamed(name) || {}).rule);

const knowsSlots = (profile, { self }) =>
  SLOT_USES.every(([name]) => !isNaN(metricValue(profile.metricNamed(name), self)));

function describeShares(names, shareOf) {
  return names.filter((name) => !isNaN(shareOf(name)))
    .map((name) => `${name} ${formatShare(shareOf(name), 1)}`).join(', ');
}

function slotsBar(shareOf) {
  const parts = SLOT_USES.map(([name, , ...finer]) =>
    ({ colour: name, share: shareOf(name), title: describeShares([name, ...finer], shareOf) }));
  return parts.every(({ share }) => !isNaN(share)) && stackedBar(parts);
}

function slotColumns({ profile, selection }) {
  const sharesIn = ({ self }) => (name) =>
    (profile.metricNamed(name) ? metricValue(profile.metricNamed(name), self) : NaN);
  const coverage = ({ self }) => coverageOf(profile.metricNamed('retiring'), self);
  return [
    shareColumn('Self%', profile.metrics[0], 'self', selection.whole),
    { title: 'Slots', kind: 'picture', text: () => '', draw: (row) => slotsBar(sharesIn(row)) },
    ...SLOT_USES.map(([name, meaning]) => {
      const share = (row) => (knowsSlots(profile, row) ? sharesIn(row)(name) : NaN);
      return { title: name, help: meaning, key: share, text: (row) => formatShare(share(row), 1) };
    }),
    { title: 'Measured', help: 'The share of its samples that these figures rest on', key: coverage,
      text: (row) => formatShare(coverage(row), 1) },
  ];
}

function topdownView(page) {
  const { profile, selection: { ofThreads }, scope } = page;
  const { topdown } = profile.run;
  const ofProgram = (name) => topdown.shares[name];
  const tells = (row) =>
    knowsSlots(profile, row) || !isNaN(coverageOf(profile.metricNamed('retiring'), row.self));
  const table = (id, first, rows, onPick) => [
    rows.some(tells) && makeTable({ id, columns: [first, ...slotColumns(page)], rows: rows.filter(tells),
      sortBy: 'Self%', limit: profile.options.limit || 25, onPick }),
    !rows.every(tells) && hint('Those with too few samples to tell are left out.'),
  ];
  return [
    card('slots', 'Top-down',
      hint('In each cycle the CPU has a few slots in which to start an operation. This is their use.'),
      topdown ? slotsBar(ofProgram) : make('p', {}, 'The program has too few samples to tell.'),
      key(SLOT_USES.map(([name, meaning]) =>
        [name, `${topdown ? describeShares([name], ofProgram) : name}: ${meaning}`])),
      topdown && hint(describeShares(SLOT_USES.flatMap((use) => use.slice(2)), ofProgram)),
      page.wholeRunHint()),
    card('slots-by-function', 'By function',
      table('function-slots', functionColumn(profile), listedFunctions(page),
        ({ id }) => page.openFunction(id))),
    card('slots-by-thread', 'By thread',
      table('thread-slots',
        { title: 'Thread', kind: 'name', text: ({ id }) => profile.run.threads[id].label },
        scope.threads.map((id) => ({ id, self: ofThreads([id]) })),
        ({ id }) => page.change({ threads: `thread ${id}` }))),
  ];
}
