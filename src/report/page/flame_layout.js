/* Lays out the frames of the flame graph that are wide enough to see. A box is a node with its range
 * of rows. Where the graph is split by thread, each thread has a box for the root node. */
/* exported FlameLayout */
'use strict';

const LEAST_BOX_WIDTH = 0.5;

class FlameLayout {
  constructor(selection, { sizing, isSplit, zoom, zoomThread, width }) {
    this.profile = selection.profile;
    this.rowSet = isSplit ? selection.byThread() : selection;
    this.sums = this.rowSet.running(sizing.id).sums;
    this.isSplit = isSplit;
    this.root = this.makeBox(null, 0, -1, 0, selection.order.length);
    this.levels = [];
    this.zoomed = this.descend(zoom, zoomThread, width);
    for (let level = [this.zoomed]; level.length; ) {
      this.levels.push(level);
      level = level.flatMap((box) => this.placeChildren(box, width / this.zoomed.size));
    }
  }

  makeBox(parent, node, thread, first, end) {
    const depth = parent ? parent.depth + 1 : 0;
    return { parent, node, thread, first, end, depth, size: this.sums[end] - this.sums[first] };
  }

  nameOf({ node, thread }) {
    const { functions, nodes, run } = this.profile;
    if (node) return functions[nodes.functions[node]].name;
    return thread < 0 ? '[all]' : run.threads[thread].label;
  }

  cellsOf({ first, end }) {
    return this.rowSet.between(first, end);
  }

  /* The first place from @first on whose row has at least @bound in @column. */
  search(column, bound, first, end) {
    while (first < end) {
      const middle = (first + end) >>> 1;
      if (column[this.rowSet.order[middle]] < bound) first = middle + 1;
      else end = middle;
    }
    return first;
  }

  childrenOf(box) {
    const { rows, nodes: { ends } } = this.profile;
    const { order } = this.rowSet;
    const areThreads = this.isSplit && !box.parent;
    const children = [];
    let first = areThreads ? 0 : this.search(rows.nodes, box.node + 1, box.first, box.end);
    for (let node = areThreads ? 0 : box.node + 1; first < box.end; ) {
      const thread = areThreads ? rows.threads[order[first]] : box.thread;
      while (ends[node] <= rows.nodes[order[first]]) node = ends[node];
      const end = areThreads
        ? this.search(rows.threads, thread + 1, first, box.end)
        : this.search(rows.nodes, ends[node], first, box.end);
      children.push(this.makeBox(box, node, thread, first, end));
      first = end;
    }
    return children.filter(({ size }) => size > 0);
  }

  selfOf(box) {
    return this.childrenOf(box).reduce((rest, { size }) => rest - size, box.size);
  }

  /* To the box of @node, or to the nearest above it that has some of the metric. */
  descend(node, thread, width) {
    const { ends } = this.profile.nodes;
    const leads = (child) =>
      child.node <= node && node < ends[child.node] && (!this.isSplit || child.thread === thread);
    for (let box = this.root; ; box = box.children[0]) {
      Object.assign(box, { x: 0, width, children: this.childrenOf(box).filter(leads) });
      if (!box.children.length) return box;
      this.levels.push([box]);
    }
  }

  /* By name, so that a frame keeps its place among its siblings whatever the metric. Those that are
   * too narrow to draw take one stretch after them. */
  placeChildren(box, scale) {
    const all = this.childrenOf(box);
    let { x } = box;
    box.children = all.filter(({ size }) => size * scale >= LEAST_BOX_WIDTH)
      .sort((a, b) => (this.nameOf(a) < this.nameOf(b) ? -1 : 1));
    for (const child of box.children) {
      Object.assign(child, { x, width: child.size * scale });
      x += child.width;
    }
    box.narrow = { x, width: all.reduce((sum, { size }) => sum + size * scale, box.x - x) };
    return box.children;
  }
}
