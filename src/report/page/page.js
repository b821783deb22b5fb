/* Joins the controls, the flame graph and the table around one view of the profile. */
/* global element, Profile, Flame, Table, formatValue, formatShare, showTopdown */
'use strict';

class Page {
  constructor(profile) {
    this.profile = profile;
    this.view = { metric: profile.metrics[profile.metric], zoom: 0, matches: null };
    this.table = new Table(profile, (frame) => this.zoomToFrame(frame));
    this.flame = new Flame(profile, {
      onPoint: (node) => this.pointAt(node),
      onPick: (node) => node !== null && this.zoomTo(node),
    });
    for (const { name } of profile.metrics) element('metric').add(new Option(name));
    element('metric').selectedIndex = profile.metric;
    element('search').value = profile.search;
    this.listen();
    this.refresh();
    this.pointAt(null);
  }

  listen() {
    const redraw = () => this.flame.show(this.view);
    element('metric').addEventListener('change', () => this.refresh());
    element('search').addEventListener('input', () => this.refresh());
    element('reset').addEventListener('click', () => this.zoomTo(0));
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
    addEventListener('resize', redraw);
    addEventListener('keydown', (event) => {
      if (event.target === element('search')) return;
      if (event.key === 'Escape') this.zoomTo(0);
      if (event.key === '/') {
        event.preventDefault();
        element('search').select();
      }
    });
  }

  get sizes() {
    return this.profile.sizingMetric(this.view.metric).nodes;
  }

  describe(node) {
    const { profile, sizes, view: { metric } } = this;
    const sizing = profile.sizingMetric(metric);
    const self = profile.children[node].reduce((rest, child) => rest - sizes[child], sizes[node]);
    const module = profile.moduleOf(node);
    const parts = [
      `${sizing.name} ${formatValue(sizing, sizes[node])}`,
      formatShare(sizes[node], sizes[0]),
      `self ${formatValue(sizing, Math.max(self, 0))}`,
      metric.derived && `${metric.name} ${formatValue(metric, metric.nodes[node]) || 'unknown'}`,
    ];
    return `${profile.nameOf(node)}${module && ` (${module})`}: ${parts.filter(Boolean).join(', ')}`;
  }

  pointAt(node) {
    const text = node === null ? '' : this.describe(node);
    element('flame').title = text;
    element('detail').textContent =
      text || 'Click a frame or a row to zoom. Esc zooms out, and / searches.';
  }

  zoomTo(node) {
    const { metric } = this.view;
    const legend = metric.derived ? `. Blue is low ${metric.name}, and red high.` : '';
    while (node && !this.sizes[node]) node = this.profile.parents[node];
    this.view.zoom = node;
    element('reset').disabled = !node;
    element('zoom').textContent = this.describe(node) + legend;
    this.flame.show(this.view);
  }

  /* To the widest of the places where the function is. */
  zoomToFrame(wanted) {
    const { sizes } = this;
    let widest = 0;
    this.profile.frameIds.forEach((frame, node) => {
      if (frame === wanted && (!widest || sizes[node] > sizes[widest])) widest = node;
    });
    this.zoomTo(widest);
    this.flame.reveal();
  }

  /* Returns what to tell the reader. */
  search(query) {
    this.view.matches = null;
    if (!query) return '';
    try {
      this.view.matches = this.profile.matchFrames(query);
    } catch (error) {
      return error.message;
    }
    const { matches } = this.view;
    const count = this.profile.rows.filter((frame) => matches[frame]).length;
    const share = formatShare(this.profile.sumMatches(matches, this.sizes), this.sizes[0]);
    const sizing = this.profile.sizingMetric(this.view.metric);
    return `${count} function${count === 1 ? '' : 's'}${share && `, ${share} of ${sizing.name}`}`;
  }

  refresh() {
    this.view.metric = this.profile.metrics[element('metric').selectedIndex];
    element('matches').textContent = this.search(element('search').value);
    this.table.show(this.view);
    this.zoomTo(this.view.zoom);
  }
}

{
  const profile = new Profile(JSON.parse(element('data').textContent));
  document.title = element('title').textContent = profile.command || 'prof-top';
  element('head').textContent = profile.head.replace(/^Command .*\n/, profile.command ? '' : '$&');
  if (profile.unseen)
    element('unseen').textContent = `[not sampled]: ${profile.unseen}`;
  if (profile.topdown) showTopdown(profile.topdown);
  if (profile.rows.length) new Page(profile);
  else element('zoom').textContent = 'No samples.';
}
