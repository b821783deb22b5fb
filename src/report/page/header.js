/* The top and the bottom of the page: what ran, what must not be missed, and how far to trust it. */
/* global element, make, fill, noteLine, formatDuration, formatWhole, plural, describeWorstLock */
/* exported showHeader */
'use strict';

/* Rounds down, so that only all of it reads as 100%. */
function formatCoverage(share) {
  return `${(Math.floor(1000 * share + 1e-9) / 10).toFixed(share < 1 ? 1 : 0)}%`;
}

function listFacts({ duration, cpuTime, samples, truncated, unnamed, lost, sampledShare }) {
  const coverage = (share, words) => [formatCoverage(share), words, share < 0.9];
  return [
    [formatDuration(duration), 'long'],
    cpuTime && [formatDuration(cpuTime), 'of CPU time'],
    [formatWhole(samples), samples === 1 ? 'sample' : 'samples'],
    sampledShare !== null && coverage(sampledShare, 'of CPU time sampled'),
    samples && coverage((samples - truncated) / samples, 'of stacks complete'),
    samples && coverage((samples - unnamed) / samples, 'of samples named'),
    lost && [formatWhole(lost), lost === 1 ? 'record lost' : 'records lost', true],
  ].filter(Boolean);
}

function describeDeadlock({ summary, waits }) {
  return make('div.note.alarm', {}, make('strong', {}, `Deadlock: ${summary}`),
    waits.map(([wait, stack]) => make('p', {}, wait, ', in ', make('code', {}, stack))));
}

function describeFolding({ frames, of }) {
  return make('p.note', { id: 'folded' }, make('strong', {}, 'Folded: '),
    `to keep this page small, the rarest ${formatWhole(frames)} of ${plural(of, 'frame')} in the ` +
    'call tree are folded into [folded stacks]. Over the whole report, each function\u2019s Self ' +
    'and Total are exact. Figures that folding can lower are marked \u2265.');
}

function showHeader(profile, everything) {
  const { command, programs, quality, notes, deadlocks, topdown, head, threads } = profile.run;
  const title = command || (threads.find(Boolean) || {}).program || 'prof-top';
  const lock = describeWorstLock(everything);
  element('title').title = title;
  document.title = element('title').textContent = title.replace(/^\/\S*\//, '');
  fill(element('facts'), listFacts(quality).map(([figure, words, isPoor]) =>
    make(isPoor ? 'li.poor' : 'li', {}, make('strong', {}, figure), ` ${words}`)),
  programs && make('li', {}, 'Programs: ', make('strong', {}, programs)));
  fill(element('findings'),
    deadlocks.map(describeDeadlock),
    lock && make('p.note', { id: 'worst-lock' }, make('strong', {}, 'Locks: '), lock),
    topdown && make('p.note', { id: 'bottleneck' }, make('strong', {}, 'Top-down: '), topdown.sentence),
    profile.folded && describeFolding(profile.folded),
    notes.filter(({ warns }) => warns).map(noteLine));
  fill(element('notes'), notes.filter(({ warns }) => !warns).map(noteLine));
  // The facts at the top say the same as this line, in more words.
  element('head').textContent = head.replace(/^Quality .*\n/m, '');
}
