/* The flame graph, root at the top. Only the levels in view are drawn, so the cost follows the window
 * rather than the profile. */
/* global make, fill, button, key, FlameLayout, formatValue, formatShare, metricValue */
/* exported Flame */
'use strict';

const LEVEL_HEIGHT = 20;
const LABEL_MARGIN = 5;
const KINDS_OF_CODE = {
  program: { hue: 14, meaning: 'program' },
  library: { hue: 160, meaning: 'shared library' },
  runtime: { hue: 70, meaning: 'interpreted or generated code' },
  kernel: { hue: 205, meaning: 'kernel' },
};
const FLAME_HELP = 'Click a frame to zoom. Or use the arrow keys, Enter to zoom, Backspace to ' +
  'zoom out, Esc to reset, and C for callers.';

function hashOf(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) >>> 0;
  return hash;
}

class Flame {
  constructor(page) {
    this.page = page;
    this.canvas = make('canvas', { id: 'flame' });
    this.extent = make('div', {}, this.canvas);
    this.viewport = make('div', { id: 'viewport', tabIndex: 0 }, this.extent);
    this.viewport.setAttribute('role', 'application');
    this.viewport.setAttribute('aria-label', `Flame graph. ${FLAME_HELP}`);
    this.title = make('p', { id: 'zoom' });
    this.pointed = make('p.hint', { id: 'pointed' });
    this.pointed.setAttribute('aria-live', 'polite');
    this.controls = make('div.controls');
    this.key = make('div', { id: 'colours' });
    this.card = make('section.card', { id: 'graph' }, make('div.bar', {}, this.title, this.controls),
      this.viewport, this.pointed, this.key);
    this.listen();
  }

  listen() {
    const { canvas, viewport } = this;
    canvas.addEventListener('mousemove', (event) => this.pointAt(this.boxAt(event)));
    canvas.addEventListener('mouseleave', () => this.pointAt(null));
    canvas.addEventListener('click', (event) => this.zoomTo(this.boxAt(event)));
    viewport.addEventListener('keydown', (event) => this.press(event));
    for (const type of ['scroll', 'focus', 'blur']) viewport.addEventListener(type, () => this.draw());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
    new ResizeObserver(() => (viewport.clientWidth === this.width ? this.draw() : this.show()))
      .observe(viewport);
  }

  functionOf({ node }) {
    return node ? this.page.profile.nodes.functions[node] : -1;
  }

  describe(box) {
    const { layout, sizing, page: { metric, profile } } = this;
    const { module } = profile.functions[this.functionOf(box)] || {};
    const derived = metric.rule && formatValue(metric, metricValue(metric, layout.cellsOf(box)));
    const parts = [
      `${sizing.name} ${formatValue(sizing, box.size)}`,
      formatShare(box.size, layout.root.size),
      box.node && `self ${formatValue(sizing, layout.selfOf(box))}`,
      metric.rule && `${metric.name} ${derived || 'unknown'}`,
    ];
    return `${layout.nameOf(box)}${module ? ` (${module})` : ''}: ${parts.filter(Boolean).join(', ')}`;
  }

  pointAt(box) {
    this.canvas.title = box ? this.describe(box) : '';
    this.pointed.textContent = this.canvas.title || FLAME_HELP;
  }

  boxAt({ offsetX, offsetY }) {
    const level = this.layout.levels[Math.floor((offsetY + this.viewport.scrollTop) / LEVEL_HEIGHT)];
    return (level || []).find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  zoomTo(box) {
    if (box) this.page.change({ zoom: box.node, zoomThread: box.thread });
  }

  reset() {
    this.zoomTo(this.layout.root);
    this.moveTo(this.layout.root);
  }

  openCalls(box) {
    if (this.hasCalls(box)) this.page.openFunction(this.functionOf(box));
  }

  hasCalls(box) {
    return box.node && this.functionOf(box) !== this.page.profile.foldMarker;
  }

  moveTo(box) {
    if (!box) return;
    const { viewport } = this;
    const top = box.depth * LEVEL_HEIGHT;
    this.cursor = box;
    viewport.scrollTop =
      Math.min(Math.max(viewport.scrollTop, top + LEVEL_HEIGHT - viewport.clientHeight), top);
    this.pointAt(box);
    this.draw();
  }

  press(event) {
    const { cursor, layout } = this;
    const level = layout.levels[cursor.depth];
    const action = {
      ArrowLeft: () => this.moveTo(level[level.indexOf(cursor) - 1]),
      ArrowRight: () => this.moveTo(level[level.indexOf(cursor) + 1]),
      ArrowUp: () => this.moveTo(cursor.parent),
      ArrowDown: () => this.moveTo([...cursor.children].sort((a, b) => b.size - a.size)[0]),
      Enter: () => this.zoomTo(cursor),
      Backspace: () => this.zoomTo(layout.zoomed.parent),
      c: () => this.openCalls(cursor),
    }[event.key.replace(/^C$/, 'c')];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  showControls() {
    const { page, layout: { zoomed } } = this;
    const onchange = () => page.change({ split: 1 - page.state.split, zoom: 0, zoomThread: -1 });
    const checked = Boolean(page.state.split);
    fill(this.controls,
      this.hasCalls(zoomed) && button('zoom-calls', 'Callers and callees', () => this.openCalls(zoomed)),
      (checked || page.scope.threads.length > 1) && make('label', {},
        make('input', { id: 'split', type: 'checkbox', checked, onchange }), ' By thread'),
      Object.assign(button('reset', 'Reset zoom', () => this.reset()), { disabled: !zoomed.parent }));
  }

  makeKey() {
    const { metric, highlighted, profile } = this.page;
    const narrow = ['narrow', 'frames too narrow to draw'];
    if (highlighted) return key([['match', highlighted.meaning], ['plain', 'other frames'], narrow]);
    if (!metric.rule) {
      const kinds = Object.entries(KINDS_OF_CODE)
        .filter(([kind]) => profile.functions.some((each) => each.kind === kind));
      return key([...kinds.map(([kind, { meaning }]) => [kind, meaning]), narrow]);
    }
    const at = (factor) => formatValue(metric, factor * this.usual);
    const scale = isNaN(this.usual) ? [] : [
      ['low', `${metric.name} ${at(0.5)} or less`],
      ['usual', `${at(1)}, as in the whole graph`],
      ['high', `${at(2)} or more`],
    ];
    return key([...scale, ['plain', 'too few samples to tell'], narrow]);
  }

  layOut() {
    const { selection, state: { split, zoom, zoomThread } } = this.page;
    this.width = this.viewport.clientWidth;
    this.layout = new FlameLayout(selection,
      { sizing: this.sizing, isSplit: split, zoom, zoomThread, width: this.width });
    this.extent.style.height = `${(this.layout.levels.length + 1) * LEVEL_HEIGHT}px`;
  }

  show() {
    if (!this.card.isConnected) return;
    const { profile, metric, selection } = this.page;
    this.sizing = profile.sizingMetric(metric);
    this.usual = metricValue(metric, selection.whole);
    this.layOut();
    const { zoomed } = this.layout;
    const place = `${zoomed.node} ${zoomed.thread}`;
    // The frame that is zoomed in on comes into view, with a few of its callers.
    if (place !== this.place) this.viewport.scrollTop = (zoomed.depth - 4) * LEVEL_HEIGHT;
    this.place = place;
    this.cursor = zoomed;
    this.title.textContent = this.title.title = this.describe(zoomed);
    this.showControls();
    fill(this.key, this.makeKey());
    this.pointAt(null);
    this.draw();
  }

  /* By the kind of code; or for a derived metric, from blue at half the usual value to red at twice. */
  hueOf(box) {
    const { metric, profile } = this.page;
    if (metric.rule) {
      const value = metricValue(metric, this.layout.cellsOf(box));
      const octaves = Math.log2(value / this.usual) || 0;
      if (isNaN(value + this.usual)) return NaN;
      return octaves < 0 ? 50 + 160 * Math.min(-octaves, 1) : 50 - 50 * Math.min(octaves, 1);
    }
    const { kind, name } = profile.functions[this.functionOf(box)] || {};
    return KINDS_OF_CODE[kind] ? KINDS_OF_CODE[kind].hue + (hashOf(name) % 26) : NaN;
  }

  colourOf(box, theme) {
    const { highlighted } = this.page;
    if (highlighted) return highlighted.has(this.functionOf(box)) ? theme.match : theme.plain;
    if (box.hue === undefined) box.hue = this.hueOf(box);
    return isNaN(box.hue) ? theme.plain : `hsl(${box.hue}, ${theme.saturation}, ${theme.lightness})`;
  }

  drawBox(pen, box, y, theme) {
    const { x, width, narrow } = box;
    pen.fillStyle = theme.plain;
    if (narrow && narrow.width > 1) pen.fillRect(narrow.x, y + LEVEL_HEIGHT, narrow.width - 1, 5);
    pen.fillStyle = this.colourOf(box, theme);
    pen.fillRect(x, y, width > 3 ? width - 1 : width, LEVEL_HEIGHT - 1);
    const room = Math.floor((width - 2 * LABEL_MARGIN) / theme.letterWidth);
    if (room < 3) return;
    const name = this.layout.nameOf(box);
    const label = name.length > room ? `${name.slice(0, room - 1)}\u2026` : name;
    pen.fillStyle = theme.ink;
    pen.fillText(label, x + LABEL_MARGIN, y + LEVEL_HEIGHT / 2, width - 2 * LABEL_MARGIN);
  }

  draw() {
    if (!this.card.isConnected) return;
    const { canvas, cursor, layout: { levels, zoomed } } = this;
    const { clientHeight: height, scrollTop: top } = this.viewport;
    const style = getComputedStyle(canvas);
    const pen = canvas.getContext('2d');
    const theme = {};
    canvas.style.height = `${height}px`;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${style.getPropertyValue('--mono')}`;
    pen.textBaseline = 'middle';
    for (const role of ['ink', 'match', 'plain', 'saturation', 'lightness'])
      theme[role] = style.getPropertyValue(`--${role}`).trim();
    theme.letterWidth = pen.measureText('m').width;

    const end = Math.min(levels.length, (top + height) / LEVEL_HEIGHT);
    for (let depth = Math.max(0, Math.floor(top / LEVEL_HEIGHT) - 1); depth < end; depth++) {
      pen.globalAlpha = depth < zoomed.depth ? 0.6 : 1;
      for (const box of levels[depth]) this.drawBox(pen, box, depth * LEVEL_HEIGHT - top, theme);
    }
    if (!this.viewport.matches(':focus-visible')) return;
    Object.assign(pen, { globalAlpha: 1, lineWidth: 2, strokeStyle: theme.ink });
    pen.strokeRect(cursor.x + 1, cursor.depth * LEVEL_HEIGHT - top + 1, Math.max(cursor.width - 3, 1),
      LEVEL_HEIGHT - 3);
  }
}
