/* The locks, each with the code that held it and the code that waited for it. */
/* global make, card, hint, makeTable, functionColumn, shareColumn, valueColumn, formatDuration,
   formatShare */
/* exported locksCard, describeWorstLock */
'use strict';

const LOCKS_SHOWN = 10;

/* Stacks end in the code of locking and sleeping, so each counts for its innermost other function. */
function siteOf({ nodes, functions }, leaf) {
  let node = leaf;
  while (node && functions[nodes.functions[node]].isLockingCode) node = nodes.parents[node];
  return nodes.functions[node || leaf];
}

/* By lock: its time of @metric, and the functions that have it, the largest first. */
function timesByLock(selection, metric) {
  const { profile, profile: { rows } } = selection;
  const locks = new Map();
  for (const row of metric ? selection.order : []) {
    if (rows.metrics[row] !== metric.id || !rows.locks[row] || !rows.sums[row]) continue;
    const sites = locks.get(rows.locks[row]) || new Map();
    const site = siteOf(profile, rows.nodes[row]);
    locks.set(rows.locks[row], sites.set(site, (sites.get(site) || 0) + rows.sums[row]));
  }
  const timed = (id, time) => ({ id, time, self: { sum: () => time } });
  return (lock) => {
    const sites = [...locks.get(lock) || []].map((site) => timed(...site))
      .sort((a, b) => b.time - a.time);
    return { ...timed(lock, sites.reduce((sum, { time }) => sum + time, 0)), sites };
  };
}

function rankLocks(selection) {
  const { profile } = selection;
  const [waits, blames] =
    ['lock-wait', 'lock-blame'].map((name) => timesByLock(selection, profile.metricNamed(name)));
  return profile.locks.map((lock, id) => ({ ...lock, ...waits(id), blame: blames(id) }))
    .filter(({ time, blame }) => time || blame.time)
    .sort((a, b) => b.time - a.time || b.blame.time - a.blame.time);
}

const holderOf = (profile, { blame: { sites } }) =>
  (sites.length ? profile.functions[sites[0].id].name : '');

/* A sentence, unless the waiting is slight beside the length of the run. */
function describeWorstLock(selection) {
  const { profile } = selection;
  const [lock] = rankLocks(selection);
  if (!lock || lock.time < 0.05 * profile.run.quality.duration) return null;
  const { sites: [holder], time } = lock.blame;
  const estimate = (name) => (profile.metricNamed(name).isEstimate ? 'an estimated ' : '');
  return [
    `threads waited ${estimate('lock-wait')}${formatDuration(lock.time)} for `,
    make('code', {}, lock.name), '.',
    holder && [' It was held in ', make('code', {}, holderOf(profile, lock)),
      ` for ${estimate('lock-blame')}${formatShare(holder.time, time)} of that.`],
  ];
}

function sitesTable(page, id, title, name, { sites, self }) {
  const metric = page.profile.metricNamed(name);
  const columns = metric && [functionColumn(page.profile), shareColumn('Share', metric, 'self', self),
    valueColumn(name, metric, 'self')];
  const onPick = (row) => page.openFunction(row.id, name);
  return make('div', {}, make('h3', {}, title, metric && metric.isEstimate && ' (estimated)'),
    sites.length ? makeTable({ id, columns, rows: sites, limit: LOCKS_SHOWN, onPick })
      : hint('None is known here.'));
}

function locksCard(page) {
  const { profile, selection, state } = page;
  const wait = profile.metricNamed('lock-wait');
  const rows = rankLocks(selection);
  const why = selection.isEverything ? profile.run.whyNoLocks : 'none in the chosen threads and time';
  if (!rows.length) return card('lock-part', 'Locks', hint(`Waits for locks: ${why}.`));
  const chosen = rows.find(({ id }) => id === state.lock) || rows[0];
  const columns = [
    { title: 'Lock', kind: 'name', text: ({ name }) => name },
    { title: 'Mostly held in', kind: 'words', text: (lock) => holderOf(profile, lock) },
    shareColumn('Share', wait, 'self', selection.whole),
    valueColumn(wait.isEstimate ? 'Wait (estimated)' : 'Wait', wait, 'self'),
    { title: 'Place', kind: 'words', text: ({ place }) => place },
  ];
  return card('lock-part', 'Locks',
    makeTable({ id: 'locks', columns, rows, limit: profile.options.limit || LOCKS_SHOWN,
      onPick: ({ id }) => page.change({ lock: id }), classOf: (row) => (row === chosen ? 'on' : '') }),
    make('div.pair', {},
      sitesTable(page, 'holders', `Held ${chosen.name} while others waited`, 'lock-blame', chosen.blame),
      sitesTable(page, 'waiters', `Waited for ${chosen.name}`, 'lock-wait', chosen)));
}
