/* The metric over time, in which the reader chooses a range: by dragging, or by typing its ends. */
/* global element, make, fill, formatValue */
/* exported Timeline, sparkline */
'use strict';

/* Bars for @values, of which @highest reaches the top. */
function sparkline(values, highest) {
  const space = 'http://www.w3.org/2000/svg';
  const [picture, path] = ['svg', 'path'].map((tag) => document.createElementNS(space, tag));
  const heights = values.map((value) => `V${(1 - (value / highest || 0)).toFixed(3)}h1`);
  picture.setAttribute('viewBox', `0 0 ${values.length} 1`);
  picture.setAttribute('preserveAspectRatio', 'none');
  picture.setAttribute('aria-hidden', 'true');
  path.setAttribute('d', `M0 1${heights.join('')}V1z`);
  picture.append(path);
  return picture;
}

class Timeline {
  constructor(page) {
    const { steps } = page.profile.time;
    const strip = element('timeline');
    Object.assign(this, { page, steps });
    strip.addEventListener('pointerdown', (event) => {
      this.anchor = this.stepAt(event);
      strip.setPointerCapture(event.pointerId);
    });
    strip.addEventListener('pointermove', (event) => this.point(event));
    strip.addEventListener('pointerup', (event) => this.endDrag(this.draggedTo(event)));
    strip.addEventListener('pointercancel', () => this.endDrag({}));
    for (const end of ['from', 'to']) element(end).addEventListener('change', () => this.type(end));
    element('whole-run').addEventListener('click', () => page.change({ from: 0, to: steps }));
  }

  stepAt({ clientX }) {
    const { left, width } = element('timeline').getBoundingClientRect();
    return Math.min(Math.max(Math.floor(((clientX - left) / width) * this.steps), 0), this.steps - 1);
  }

  draggedTo(event) {
    const ends = [this.anchor, this.stepAt(event)];
    return this.anchor === undefined ? {} : { from: Math.min(...ends), to: Math.max(...ends) + 1 };
  }

  point(event) {
    const step = this.stepAt(event);
    const [from, to] = [step, step + 1].map((each) => this.page.profile.secondsAt(each));
    const figure = `${this.metric.name} ${formatValue(this.metric, this.values[step])}`;
    element('timeline').title = `${from} to ${to.toFixed(3)} s: ${figure}. Drag to choose a range.`;
    if (this.anchor !== undefined) this.mark(this.draggedTo(event));
  }

  endDrag(range) {
    this.anchor = undefined;
    this.page.change(range);
    this.mark(this.page.state);
  }

  /* A typed time moves to the nearest end of a step, and the box then shows that. */
  type(end) {
    const { profile, state } = this.page;
    const seconds = parseFloat(element(end).value);
    const [least, most] = end === 'from' ? [0, state.to - 1] : [state.from + 1, this.steps];
    const nearest = Math.round((seconds * 1e9 - profile.time.origin) / profile.time.stepLength);
    const step = seconds >= profile.secondsAt(this.steps) ? this.steps : nearest;
    if (!isNaN(step)) this.page.change({ [end]: Math.min(Math.max(step, least), most) });
    this.mark(state);
  }

  mark({ from, to }) {
    element('timeline').style.setProperty('--before', `${(100 * from) / this.steps}%`);
    element('timeline').style.setProperty('--after', `${100 - (100 * to) / this.steps}%`);
    element('from').value = Number(this.page.profile.secondsAt(from).toFixed(3));
    element('to').value = Number(this.page.profile.secondsAt(to).toFixed(3));
    element('whole-run').disabled = from === 0 && to === this.steps;
  }

  show() {
    const { profile, ofScope, metric, state } = this.page;
    const cells = ofScope.groupRows(this.steps, (row) => profile.rows.steps[row]);
    this.metric = profile.sizingMetric(metric);
    this.values = Array.from({ length: this.steps }, (_, step) => cells(step).sum(this.metric.id));
    fill(element('timeline'), sparkline(this.values, Math.max(...this.values)),
      make('span', {}, `${this.metric.name} over time: drag to choose a range`));
    this.mark(state);
  }
}
