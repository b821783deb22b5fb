/* Joins the controls and the views around the state that the address holds. */
/* global element, make, fill, hint, Profile, RowSet, Address, Timeline, Flame, formatShare, plural,
   showHeader, functionsView, threadsView, waitingView, topdownView, textTables, listScopes,
   hasWaiting, hasTopdown */
'use strict';

const VIEWS = [
  { name: 'functions', title: 'Functions', applies: () => true, build: functionsView },
  { name: 'threads', title: 'Threads', applies: () => true, build: threadsView },
  { name: 'waiting', title: 'Waiting', applies: hasWaiting, build: waitingView },
  { name: 'topdown', title: 'Top-down', applies: hasTopdown, build: topdownView },
  ...[['data', 'Data'], ['branches', 'Branches']].map(([name, title]) =>
    ({ name, title, applies: ({ tables }) => tables[name].length, build: (page) => textTables(page, name) })),
];

class Page {
  constructor(profile, everything) {
    Object.assign(this, { profile, everything, views: VIEWS.filter(({ applies }) => applies(profile)) });
    this.address = new Address(this.describeState(), () => this.show());
    this.timeline = new Timeline(this);
    this.flame = new Flame(this);
    this.fillControls();
    this.listen();
    this.show();
  }

  describeState() {
    const { profile, profile: { options, time: { steps } } } = this;
    const below = (end) => (number) => number >= -1 && number < end;
    const isFlag = (number) => number === 0 || number === 1;
    const sampled = this.everything.functions.filter(({ id }) => options.chosen.includes(id));
    return {
      view: ['functions', (view) => this.views.some(({ name }) => name === view)],
      metric: [profile.metrics[options.metric].name, (name) => profile.metricNamed(name)],
      threads: ['', (name) => profile.scopes.has(name)],
      from: [0, (step) => step >= 0 && step < steps],
      to: [steps, (step) => step > 0 && step <= steps],
      split: [Number(options.perThread), isFlag],
      zoom: [0, below(profile.nodes.count)],
      zoomThread: [-1, below(profile.run.threads.length)],
      function: [sampled.length === 1 ? sampled[0].id : -1, below(profile.foldMarker)],
      lock: [-1, below(profile.locks.length)],
      search: ['', () => true],
      all: [0, isFlag],
    };
  }

  get state() {
    return this.address.state;
  }

  change(changes, inPlace) {
    this.address.change(changes, inPlace);
  }

  fillControls() {
    const { profile, everything: { ofThreads } } = this;
    const sizing = profile.sizingMetric(profile.metrics[profile.options.metric]);
    const all = profile.scopes.get('');
    const scopes = listScopes(all, ({ threads }) => ofThreads(threads).sum(sizing.id));
    fill(element('metric'), profile.metrics.map(({ name }) => new Option(name, name)));
    fill(element('threads'), [{ scope: all, depth: 0 }, ...scopes].map(({ scope, depth }) =>
      new Option('\u2003'.repeat(depth) + scope.label, scope.name)));
    fill(element('tabs'), this.views.map(({ name, title }) =>
      make('button', { id: `tab-${name}`, onclick: () => this.change({ view: name }) }, title)));
    element('controls').hidden = false;
  }

  listen() {
    for (const name of ['metric', 'threads'])
      element(name).addEventListener('change', () => this.change({ [name]: element(name).value }));
    element('search').addEventListener('input', () => {
      const view = this.state.view === 'topdown' ? 'topdown' : 'functions';
      this.change({ search: element('search').value, view }, Boolean(this.state.search));
    });
    addEventListener('keydown', (event) => this.press(event));
  }

  press(event) {
    const isTyping = event.target.matches('select, input:not([type=checkbox])');
    if (isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
    const view = this.views[Number(event.key) - 1];
    if (view) {
      this.change({ view: view.name });
    } else if (event.key === '/') {
      event.preventDefault();
      element('search').select();
    } else if (event.key === 'Escape' && this.state.view === 'functions') {
      if (this.state.function >= 0 && event.target !== this.flame.viewport) this.closeFunction();
      else this.flame.reset();
    }
  }

  openFunction(id, metric = this.state.metric) {
    if (id === this.profile.foldMarker) return;
    this.change({ view: 'functions', function: id, metric });
    element('function').focus({ preventScroll: true });
    element('function').scrollIntoView({ block: 'nearest' });
  }

  closeFunction() {
    const row = `functions-pick-${this.state.function}`;
    this.change({ function: -1 });
    if (element(row)) element(row).focus();
  }

  /* Whether a row has any of @metrics; or any calls, where they were counted. */
  lists(cells, metrics) {
    const { profile, metric } = this;
    if (metric.id === profile.options.exactMetric)
      return cells.sum(metric.id) || cells.sum(profile.metricNamed('calls').id);
    return metrics.some(({ id }) => cells.sum(id) || cells.count(id));
  }

  /* For figures that the page cannot narrow by itself. */
  wholeRunHint() {
    return (this.hasRange || this.scope.level > 0) && make('p.note.whole-run', {},
      'These figures are of the whole report, whatever threads and time are chosen above. To narrow ' +
      'them, make the report with --thread, --from or --to.');
  }

  pathHint() {
    const isNarrowed = this.hasRange || this.scope.level > 0 || this.profile.run.threads.includes(null);
    return isNarrowed && hint('The critical path here is the part of the whole one that lies in the ' +
      'chosen threads and time. For their own path, make the report with --metric critical-path and ' +
      '--thread, --from or --to.');
  }

  select() {
    const { profile, everything, state: { threads, from, to } } = this;
    const choice = `${from} ${to} ${threads}`;
    if (choice === this.choice) return;
    const isChosen = new Uint8Array(profile.run.threads.length);
    const inScope = (row) => isChosen[profile.rows.threads[row]];
    const inRange = (row) => profile.rows.steps[row] >= from && profile.rows.steps[row] < to;
    this.choice = choice;
    this.scope = profile.scopes.get(threads);
    this.hasRange = from > 0 || to < profile.time.steps;
    for (const id of this.scope.threads) isChosen[id] = 1;
    this.ofScope = threads ? everything.where(inScope) : everything;
    this.ofRange = this.hasRange ? everything.where(inRange) : everything;
    this.selection = threads ? this.ofRange.where(inScope) : this.ofRange;
  }

  /* Returns what to tell the reader. */
  search() {
    const { profile, selection, state } = this;
    const opened = profile.functions[state.function];
    this.matches = null;
    this.highlighted = opened && !this.metric.rule &&
      { has: (id) => id === state.function, meaning: 'the function that is open' };
    if (!state.search) return '';
    try {
      this.matches = profile.matchFunctions(state.search);
    } catch (error) {
      return error.message;
    }
    const has = (id) => this.matches[id];
    const sizing = profile.sizingMetric(this.metric);
    const share = formatShare(selection.through(has).sum(sizing.id), selection.whole.sum(sizing.id));
    const found = plural(selection.functions.filter(({ id }) => has(id)).length, 'function');
    this.highlighted = { has, meaning: 'matches the search' };
    return share ? `${found}, ${profile.folded ? '\u2265 ' : ''}${share} of ${sizing.name}` : found;
  }

  /* The flame graph stays in place, and so keeps its scrolling and the focus. */
  showView(parts) {
    const view = element('view');
    const kept = parts.indexOf(this.flame.card);
    if (kept < 0 || !this.flame.card.isConnected) {
      this.flame.place = null;
      fill(view, parts);
      return;
    }
    for (const old of [...view.children]) if (old !== this.flame.card) old.remove();
    view.prepend(...parts.slice(0, kept));
    view.append(...parts.slice(kept + 1));
  }

  show() {
    const { state, profile } = this;
    const focused = document.activeElement.id;
    const { scrollY: scrolled } = window;
    if (state.to <= state.from) state.to = profile.time.steps;
    this.metric = profile.metricNamed(state.metric);
    this.select();
    for (const name of ['metric', 'threads', 'search'])
      if (element(name).value !== state[name]) element(name).value = state[name];
    for (const { name } of this.views)
      element(`tab-${name}`).setAttribute('aria-current', name === state.view);
    element('matches').textContent = this.search();
    this.timeline.show();
    const { build } = this.views.find(({ name }) => name === state.view);
    const path = profile.metricNamed('critical-path');
    const showsPath = state.view === 'functions' ? path && !this.metric.leftOut.includes(path.id)
      : state.view === 'threads' && path === this.metric;
    const pathHint = showsPath && this.pathHint();
    this.showView([pathHint, build(this)].flat(Infinity).filter(Boolean));
    this.flame.show();
    scrollTo(scrollX, scrolled);
    if (focused && element(focused)) element(focused).focus({ preventScroll: true });
  }
}

{
  const profile = new Profile(JSON.parse(element('data').textContent));
  const everything = RowSet.ofAll(profile);
  showHeader(profile, everything);
  if (profile.metrics.length && profile.scopes.size) new Page(profile, everything);
  else fill(element('view'), make('p.note', {}, 'No samples.'));
}
