/* Stacked bars of the pipeline's slots, from what topdown.c writes. */
/* global element, append, formatShare */
/* exported showTopdown, topdownColumns */
'use strict';

const LEVEL_1 = 4;

function drawStack(parent, names, { shares }) {
  const stack = append(parent, 'div', { className: 'stack' });
  shares.slice(0, LEVEL_1).forEach((share, at) => {
    const parts = [at, LEVEL_1 + 2 * at, LEVEL_1 + 2 * at + 1].filter((id) => shares[id] !== null);
    const title = parts.map((id) => `${names[id]} ${formatShare(shares[id], 1)}`).join(', ');
    const textContent = share >= 0.12 ? `${Math.round(100 * share)}%` : '';
    append(stack, 'span', { className: names[at], title, textContent }).style.width = `${100 * share}%`;
  });
}

function showTopdown({ sentence, names, parts }) {
  element('topdown').hidden = false;
  element('bottleneck').textContent = sentence;
  for (const name of names.slice(0, LEVEL_1))
    append(element('legend'), 'span', { className: name, textContent: name });
  for (const part of parts) {
    append(element('stacks'), 'span', { textContent: part.name });
    drawStack(element('stacks'), names, part);
  }
}

/* For the table of functions. It sorts by the slots that are lost. */
function topdownColumns({ names, functions }) {
  const bars = {
    title: 'Top-down',
    kind: 'topdown',
    key: (row) => (functions[row].shares.length ? 1 - functions[row].shares[0] : -1),
    text: () => '',
    draw: (cell, row) => drawStack(cell, names, functions[row]),
  };
  const coverage = {
    title: 'Covers',
    kind: 'value',
    key: (row) => functions[row].coverage || 0,
    text: (row) => ('coverage' in functions[row] ? formatShare(functions[row].coverage, 1) : ''),
  };
  return functions.some((bar) => 'coverage' in bar) ? [bars, coverage] : [bars];
}
