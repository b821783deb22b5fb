/* The flame graph, root at the top. Only frames wide enough to see are laid out, and only the rows
 * in view are drawn, so the cost follows the window rather than the profile. */
/* global element */
/* exported Flame */
'use strict';

const ROW_HEIGHT = 20;
const MIN_FRAME_WIDTH = 0.4;
const LABEL_MARGIN = 4;

function hashOf(text) {
  let hash = 0;
  for (const character of text) hash = (hash * 31 + character.codePointAt(0)) >>> 0;
  return hash;
}

class Flame {
  constructor(profile, { onPoint, onPick }) {
    this.profile = profile;
    this.canvas = element('flame');
    this.viewport = element('viewport');
    this.viewport.addEventListener('scroll', () => this.draw());
    this.canvas.addEventListener('mousemove', (event) => onPoint(this.nodeAt(event)));
    this.canvas.addEventListener('mouseleave', () => onPoint(null));
    this.canvas.addEventListener('click', (event) => onPick(this.nodeAt(event)));
  }

  show({ metric, zoom, matches }) {
    Object.assign(this, { metric, zoom, matches });
    this.layOut(this.viewport.clientWidth);
    element('extent').style.height = `${this.rows.length * ROW_HEIGHT}px`;
    // That may have added or removed the scroll bar.
    if (this.width !== this.viewport.clientWidth) this.layOut(this.viewport.clientWidth);
    this.draw();
  }

  /* Scrolls to the frame that is zoomed in on, with its caller above it. */
  reveal() {
    this.viewport.scrollTop = (this.profile.depths[this.zoom] - 1) * ROW_HEIGHT;
    this.viewport.scrollIntoView({ block: 'center' });
  }

  layOut(width) {
    const { parents, children, depths } = this.profile;
    const sizes = this.profile.sizingMetric(this.metric).nodes;
    const scale = width / sizes[this.zoom];
    this.width = width;
    this.rows = [];
    for (let node = this.zoom, depth = depths[node]; depth >= 0; node = parents[node], depth--)
      this.rows[depth] = [{ node, x: 0, width }];
    for (let row = this.rows[depths[this.zoom]]; row.length; ) {
      const next = [];
      for (const box of row) {
        let x = box.x;
        for (const node of children[box.node]) {
          const span = sizes[node] * scale;
          if (span >= MIN_FRAME_WIDTH) next.push({ node, x, width: span });
          x += span;
        }
      }
      if (next.length) this.rows.push(next);
      row = next;
    }
  }

  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.viewport.scrollTop) / ROW_HEIGHT)] || [];
    const box = row.find(({ x, width }) => offsetX >= x && offsetX < x + width);
    return box ? box.node : null;
  }

  /* By module; or for a derived metric, from blue at half the profile's value to red at twice. */
  hueOf(node) {
    const module = this.profile.moduleOf(node);
    if (this.metric.derived) {
      const value = this.metric.nodes[node];
      if (value === null) return null;
      const octaves = Math.log2(value / this.metric.nodes[0]) || 0;
      return octaves < 0 ? 50 + 160 * Math.min(-octaves, 1) : 50 - 50 * Math.min(octaves, 1);
    }
    if (!module) return null;
    const base = module.startsWith('[kernel') ? 205 : module.includes('.so') ? 145 : 8;
    return base + (hashOf(this.profile.nameOf(node)) % 36);
  }

  colourOf(node, theme) {
    if (this.matches) return this.matches[this.profile.frameIds[node]] ? theme.match : theme.plain;
    const hue = this.hueOf(node);
    return hue === null ? theme.plain : `hsl(${hue}, ${theme.saturation}, ${theme.lightness})`;
  }

  drawBox(pen, { node, x, width }, y, theme) {
    pen.fillStyle = this.colourOf(node, theme);
    pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    const room = Math.floor((width - 2 * LABEL_MARGIN) / theme.letterWidth);
    if (room < 3) return;
    const name = this.profile.nameOf(node);
    const label = name.length > room ? `${name.slice(0, room - 1)}\u2026` : name;
    pen.fillStyle = theme.ink;
    pen.fillText(label, x + LABEL_MARGIN, y + ROW_HEIGHT / 2, width - 2 * LABEL_MARGIN);
  }

  draw() {
    const { clientHeight: height, scrollTop: top } = this.viewport;
    const style = getComputedStyle(this.canvas);
    const pen = this.canvas.getContext('2d');
    const theme = {};
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '12px ui-monospace, monospace';
    pen.textBaseline = 'middle';
    for (const role of ['ink', 'match', 'plain', 'saturation', 'lightness'])
      theme[role] = style.getPropertyValue(`--${role}`).trim();
    theme.letterWidth = pen.measureText('m').width;

    const end = Math.min(this.rows.length, (top + height) / ROW_HEIGHT);
    for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < end; depth++) {
      pen.globalAlpha = depth < this.profile.depths[this.zoom] ? 0.5 : 1;
      for (const box of this.rows[depth]) this.drawBox(pen, box, depth * ROW_HEIGHT - top, theme);
    }
  }
}
