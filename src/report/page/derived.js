/* A metric's value in a row, by the rules of src/profile/formula.c and derived.c. A row's cells
 * give sum(id) and count(id) for each metric. */
/* exported metricValue, coverageOf */
'use strict';

const SLOPE_STEP = 1e-4;
const LONG_STEP = 2;

/* Each operand is a value and the number of samples behind it. */
function combine(action, left, right, leastSamples) {
  const fewer = Math.min(left[1], right[1]);
  const pooled = isFinite(left[1] + right[1]) ? left[1] + right[1] : fewer;
  if (isNaN(left[0]) || isNaN(right[0])) return [NaN, 0];
  if (action === '+') return [left[0] + right[0], pooled];
  if (action === '-') return [left[0] - right[0], pooled];
  if (action === '*') return [left[0] * right[0], fewer];
  if (action !== '/') return (left[0] < right[0]) === (action === 'min') ? left : right;
  return right[1] < leastSamples || !right[0] ? [NaN, 0] : [left[0] / right[0], fewer];
}

/* With @shift added to the metric @shifted. */
function evaluate(rule, cells, shifted, shift) {
  const stack = [];
  rule.steps = rule.steps || rule.postfix.split(' ').map((word) => {
    if (/^m\d/.test(word)) return { id: Number(word.slice(1)) };
    return /^([-+*/]|min|max)$/.test(word) ? { action: word } : { number: Number(word) };
  });
  for (const { id, action, number } of rule.steps) {
    if (action) stack.push(combine(action, ...stack.splice(-2), rule.leastSamples));
    else if (id === undefined) stack.push([number, Infinity]);
    else stack.push([cells.sum(id) + (id === shifted ? shift : 0), cells.count(id)]);
  }
  return isFinite(stack[0][0]) ? stack[0][0] : NaN;
}

function deviationOf(rule, cells, value) {
  const hasLimits = /min|max/.test(rule.postfix);
  const step = hasLimits ? LONG_STEP : SLOPE_STEP;
  let variance = 0;
  for (const [id, sampleSize] of rule.sampled) {
    const shift = step * (cells.count(id) ? cells.sum(id) / Math.sqrt(cells.count(id)) : sampleSize);
    const changes = (hasLimits ? [shift, -shift] : [shift])
      .map((by) => Math.abs(evaluate(rule, cells, id, by) - value))
      .filter((change) => !isNaN(change));
    variance += changes.length ? (Math.max(...changes) / step) ** 2 : NaN;
  }
  return Math.sqrt(variance);
}

/* For a formula over intervals, the share of the row's samples that they cover; else NaN. */
function coverageOf({ rule }, cells) {
  if (rule.reader < 0 || !cells.count(rule.reader)) return NaN;
  return Math.min(1, cells.count(rule.covered) / cells.count(rule.reader));
}

/* NaN where a derived metric would mislead. */
function metricValue(metric, cells) {
  const { rule } = metric;
  if (!rule) return cells.sum(metric.id);
  if (cells.count(metric.id) || rule.isSilent || coverageOf(metric, cells) < rule.leastCoverage)
    return NaN;
  const value = evaluate(rule, cells);
  const deviation = deviationOf(rule, cells, value);
  const misleads = deviation > rule.mostRelative * Math.abs(value) && !(deviation <= rule.mostAbsolute);
  return misleads ? NaN : value;
}
