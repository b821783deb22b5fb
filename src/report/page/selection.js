/* The queries, over the rows of some threads in a range of time. Each gives cells, which answer
 * sum(id) and count(id), and adds up a metric only once it is asked for. */
/* exported RowSet, cellsOfList */
'use strict';

const NO_GROUP = -1;

function remembered(compute) {
  const known = [];
  return (id) => known[id] || (known[id] = compute(id));
}

/* From the sum and the count of each metric in turn. */
function cellsOfList(list = []) {
  return { sum: (id) => list[2 * id] || 0, count: (id) => list[2 * id + 1] || 0 };
}

/* Gives the cells of each of @size groups, which @add fills in for one metric. */
function tally(size, add) {
  const figures = remembered((id) => {
    const arrays = { sums: new Float64Array(size), counts: new Float64Array(size) };
    add(id, arrays);
    return arrays;
  });
  return (group) =>
    ({ sum: (id) => figures(id).sums[group], count: (id) => figures(id).counts[group] });
}

class RowSet {
  /* @order lists the rows. */
  constructor(profile, order) {
    const { metrics, counts: rowCounts } = profile.rows;
    Object.assign(this, { profile, order });
    this.running = remembered((id) => {
      const { source, values } = profile.columnOf(id);
      const [sums, counts] = [0, 0].map(() => new Float64Array(order.length + 1));
      for (let at = 0; at < order.length; at++) {
        const isOwn = metrics[order[at]] === source;
        sums[at + 1] = sums[at] + (isOwn ? values[order[at]] : 0);
        counts[at + 1] = counts[at] + (isOwn ? rowCounts[order[at]] : 0);
      }
      return { sums, counts };
    });
    this.whole = this.between(0, order.length);
  }

  static ofAll(profile) {
    return new RowSet(profile, new Uint32Array(profile.rows.count).map((_, row) => row));
  }

  where(takesRow) {
    return new RowSet(this.profile, this.order.filter(takesRow));
  }

  /* The same rows, a thread at a time. Only between() applies to them. */
  byThread() {
    const { threads } = this.profile.rows;
    const compare = (a, b) => threads[a] - threads[b] || a - b;
    this.split = this.split || new RowSet(this.profile, this.order.slice().sort(compare));
    return this.split;
  }

  between(first, end) {
    const difference = (running) => running[end] - running[first];
    return {
      sum: (id) => difference(this.running(id).sums),
      count: (id) => difference(this.running(id).counts),
    };
  }

  groupRows(size, groupOf) {
    const { metrics, counts: rowCounts } = this.profile.rows;
    return tally(size, (id, { sums, counts }) => {
      const { source, values } = this.profile.columnOf(id);
      for (const row of this.order) {
        const group = metrics[row] === source ? groupOf(row) : NO_GROUP;
        if (group === NO_GROUP) continue;
        sums[group] += values[row];
        counts[group] += rowCounts[row];
      }
    });
  }

  /* For each node, and one more: where its rows start in the order. */
  get starts() {
    if (this.knownStarts) return this.knownStarts;
    const starts = new Uint32Array(this.profile.nodes.count + 1);
    for (const row of this.order) starts[this.profile.rows.nodes[row] + 1]++;
    for (let node = 1; node < starts.length; node++) starts[node] += starts[node - 1];
    return (this.knownStarts = starts);
  }

  /* An id with its self and total for each group that has rows. A stack that passes a group several
   * times adds to its total once. */
  groupNodes(size, groupOf) {
    const { starts, profile: { nodes: { count, ends }, rows } } = this;
    const coveredTo = new Uint32Array(size);
    const outermost = [];
    for (let node = 1; node < count; node++) {
      const group = starts[node] < starts[ends[node]] ? groupOf(node) : NO_GROUP;
      if (group === NO_GROUP || node < coveredTo[group]) continue;
      coveredTo[group] = ends[node];
      outermost.push(node);
    }
    const self = this.groupRows(size, (row) =>
      (rows.totalOnly[row] ? NO_GROUP : groupOf(rows.nodes[row])));
    const total = tally(size, (id, { sums, counts }) => {
      const running = this.running(id);
      for (const node of outermost) {
        const group = groupOf(node);
        sums[group] += running.sums[starts[ends[node]]] - running.sums[starts[node]];
        counts[group] += running.counts[starts[ends[node]]] - running.counts[starts[node]];
      }
    });
    return [...coveredTo.keys()].filter((id) => coveredTo[id])
      .map((id) => ({ id, self: self(id), total: total(id) }));
  }

  get isEverything() {
    return this.order.length === this.profile.rows.count;
  }

  /* Whether folding may have taken something from the functions' totals. */
  get lacksTotals() {
    return Boolean(this.profile.folded) && !this.isEverything;
  }

  get functions() {
    if (this.knownFunctions) return this.knownFunctions;
    const { functions, nodes, folded, foldMarker } = this.profile;
    let rows = this.groupNodes(functions.length, (node) => nodes.functions[node]);
    if (folded && this.isEverything) {
      const selves = new Map(rows.map(({ id, self }) => [id, self]));
      rows = folded.totals.map((total, id) =>
        ({ id, self: selves.get(id) || cellsOfList(), total: cellsOfList(total) }));
    }
    return (this.knownFunctions = rows.filter(({ id }) => id !== foldMarker));
  }

  callersOf(id) {
    const { functions, parents } = this.profile.nodes;
    return this.groupNodes(this.profile.functions.length, (node) =>
      (functions[node] === id && parents[node] ? functions[parents[node]] : NO_GROUP));
  }

  calleesOf(id) {
    const { functions, parents } = this.profile.nodes;
    return this.groupNodes(this.profile.functions.length, (node) =>
      (parents[node] && functions[parents[node]] === id ? functions[node] : NO_GROUP));
  }

  /* The cells of the stacks that have a function for which @matches is true. */
  through(matches) {
    const { functions } = this.profile.nodes;
    const [found] = this.groupNodes(1, (node) => (matches(functions[node]) ? 0 : NO_GROUP));
    return found ? found.total : cellsOfList();
  }

  /* Gives the cells of a list of threads. */
  get ofThreads() {
    const { rows, run } = this.profile;
    const each = this.groupRows(run.threads.length, (row) => rows.threads[row]);
    const adding = (threads, figure) => (id) =>
      threads.reduce((sum, thread) => sum + each(thread)[figure](id), 0);
    return (threads) => ({ sum: adding(threads, 'sum'), count: adding(threads, 'count') });
  }
}
