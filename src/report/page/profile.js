/* The profile as html.c writes it, and how its values read. */
/* exported element, Profile, formatValue, formatShare */
'use strict';

const element = (id) => document.getElementById(id);

function formatScaled(value, units) {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < units.length - 1; step++) value /= 1000;
  const whole = step === 0 && Number.isInteger(value);
  return (whole || Math.abs(value) >= 99.95 ? value.toFixed(0) : value.toPrecision(3)) + units[step];
}

function formatShare(part, whole) {
  return whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : '';
}

function formatValue(metric, value) {
  if (value === null) return '';
  if (metric.unit === 'fraction') return formatShare(value, 1);
  if (metric.unit === 'nanoseconds' && value) return formatScaled(value, ['ns', 'us', 'ms', 's']);
  return formatScaled(value, ['', 'k', 'M', 'G', 'T', 'P', 'E']);
}

class Profile {
  constructor(data) {
    Object.assign(this, data);
    this.children = this.parents.map(() => []);
    this.depths = new Uint32Array(this.parents.length);
    for (let node = 1; node < this.parents.length; node++) {
      this.children[this.parents[node]].push(node);
      this.depths[node] = this.depths[this.parents[node]] + 1;
    }
    // By name, so that a frame keeps its place among its siblings whatever the metric.
    for (const siblings of this.children)
      siblings.sort((a, b) => (this.nameOf(a) < this.nameOf(b) ? -1 : 1));
  }

  nameOf(node) {
    return this.frames[this.frameIds[node]][0];
  }

  moduleOf(node) {
    return this.frames[this.frameIds[node]][1];
  }

  /* A derived metric does not add up, so the first event gives its frames their widths. */
  sizingMetric(metric) {
    return metric.derived ? this.metrics[0] : metric;
  }

  /* A flag per frame for text in any letter case, or a /pattern/, which may throw. */
  matchFrames(query) {
    const pattern = /^\/.+\/$/.test(query) ? new RegExp(query.slice(1, -1)) : null;
    const text = query.toLowerCase();
    return this.frames.map(([name]) =>
      pattern ? pattern.test(name) : name.toLowerCase().includes(text));
  }

  /* The sum over the stacks that have a matching frame, each counted once. */
  sumMatches(matches, sizes) {
    const covered = new Uint8Array(this.parents.length);
    let sum = 0;
    for (let node = 1; node < covered.length; node++) {
      covered[node] = covered[this.parents[node]];
      if (!covered[node] && matches[this.frameIds[node]]) {
        covered[node] = 1;
        sum += sizes[node];
      }
    }
    return sum;
  }
}
