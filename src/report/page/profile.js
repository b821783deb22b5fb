/* The profile as html.c writes it. Nodes are numbered depth first and rows are sorted by node, so
 * the rows below any node are a range. */
/* exported Profile */
'use strict';

/* Gives a function that returns the next number of what pt_html_pack wrote. */
function unpacker(base64) {
  const bytes = atob(base64);
  let at = 0;
  return () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes.charCodeAt(at++);
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  };
}

function readNodes({ count, packed }) {
  const next = unpacker(packed);
  const [functions, ends, parents] = [0, 0, 0].map(() => new Uint32Array(count));
  for (let node = 0; node < count; node++) {
    functions[node] = next();
    ends[node] = node + next();
    let parent = Math.max(node - 1, 0);
    while (parent && ends[parent] <= node) parent = parents[parent];
    parents[node] = parent;
  }
  return { count, functions, ends, parents };
}

function readRows({ count, packed }) {
  const next = unpacker(packed);
  const [nodes, threads, locks, steps] = [0, 0, 0, 0].map(() => new Uint32Array(count));
  const [metrics, totalOnly] = [0, 0].map(() => new Uint8Array(count));
  const [sums, counts] = [0, 0].map(() => new Float64Array(count));
  for (let row = 0, node = 0; row < count; row++) {
    nodes[row] = node += next();
    threads[row] = next();
    locks[row] = next();
    steps[row] = next();
    const tagged = next();
    metrics[row] = tagged >> 1;
    totalOnly[row] = tagged & 1;
    sums[row] = next();
    counts[row] = next();
  }
  return { count, nodes, threads, locks, steps, metrics, totalOnly, sums, counts };
}

/* By function id: the sum and the count of each metric in turn. */
function readTotals(packed, width) {
  const next = unpacker(packed);
  const totals = [];
  for (let left = next(); left > 0; left--) totals[next()] = Array.from({ length: 2 * width }, next);
  return totals;
}

/* The programs, each with its processes and their threads. Each of these is a scope. */
function groupThreads(threads, isPresent) {
  const scopes = new Map();
  threads.forEach((thread, id) => {
    if (!thread || !(isPresent[id] || thread.states.length)) return;
    const levels = [
      ['', 'All threads'],
      [`program ${thread.program}`, thread.program || '[unknown program]'],
      [`process ${thread.process}`, `${thread.program} (process ${thread.pid})`],
      [`thread ${id}`, thread.label],
    ];
    levels.reduce((parent, [name, label], level) => {
      if (!scopes.has(name)) {
        scopes.set(name, { name, label, level, threads: [], children: [] });
        if (parent) parent.children.push(scopes.get(name));
      }
      scopes.get(name).threads.push(id);
      return scopes.get(name);
    }, null);
  });
  return scopes;
}

class Profile {
  constructor({ listed, options, metrics, modules, functions, locks, stacks, samples }) {
    const { run, tables, source, totals } = listed;
    Object.assign(this, { run, tables, source, options, metrics, locks, time: samples.time });
    this.functions = functions.map(([name, module, isLockingCode]) =>
      ({ name, module: modules[module][0], kind: modules[module][1], isLockingCode }));
    this.foldMarker = this.functions.push({ name: '[folded stacks]', module: '', kind: 'marker' }) - 1;
    this.folded = totals &&
      { frames: stacks.folded, of: stacks.before, totals: readTotals(totals, metrics.length) };
    this.nodes = readNodes(stacks);
    this.rows = readRows(samples);
    const isPresent = [];
    for (const thread of this.rows.threads) isPresent[thread] = true;
    this.scopes = groupThreads(run.threads, isPresent);
  }

  metricNamed(wanted) {
    return this.metrics.find(({ name }) => name === wanted);
  }

  /* Which rows make up a metric, and their values. `samples` counts those of the first event. */
  columnOf(id) {
    const isCount = this.metrics[id].kind === 'samples';
    return { source: isCount ? 0 : id, values: isCount ? this.rows.counts : this.rows.sums };
  }

  /* A derived metric does not add up, so the first event gives its frames their widths. */
  sizingMetric(metric) {
    return metric.rule ? this.metrics[0] : metric;
  }

  /* When a step of time begins, in seconds from the start of the run. */
  secondsAt(step) {
    const { origin, stepLength, from, to } = this.time;
    return Math.min(Math.max(origin + step * stepLength, from), to) / 1e9;
  }

  /* A flag per function for text in any letter case, or a /pattern/, which may throw. */
  matchFunctions(query) {
    const pattern = /^\/.+\/$/.test(query) ? new RegExp(query.slice(1, -1)) : null;
    const text = query.toLowerCase();
    return this.functions.map(({ name }) =>
      (pattern ? pattern.test(name) : name.toLowerCase().includes(text)));
  }
}
