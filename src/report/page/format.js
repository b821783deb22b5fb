/* Spells figures digit for digit as the text reports do. */
/* exported formatFixed, formatDuration, formatShare, formatValue, formatWhole, plural */
'use strict';

/* toFixed rounds an exact half up, and C's printf to the even digit. */
function formatFixed(value, decimals) {
  const half = /^(.*[02468])\.?50{30}$/.exec(value.toFixed(decimals + 31));
  return half ? half[1] : value.toFixed(decimals);
}

function formatScaled(value, units) {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < units.length - 1; step++) value /= 1000;
  const size = Math.abs(value);
  const isWhole = step === 0 && Number.isInteger(value);
  return formatFixed(value, isWhole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2) + units[step];
}

function formatTiny(value) {
  const rounded = Number(value.toPrecision(2));
  return Math.abs(rounded) >= 1e-4 ? `${rounded}` : rounded.toExponential().replace(/-(\d)$/, '-0$1');
}

const formatDuration = (nanoseconds) => formatScaled(nanoseconds, ['ns', 'us', 'ms', 's']);
const formatShare = (part, whole) =>
  (whole > 0 && !isNaN(part) ? `${formatFixed(100 * (part / whole), 1)}%` : '');
const formatWhole = (count) => count.toLocaleString('en-US');
const plural = (count, one, many = `${one}s`) => `${formatWhole(count)} ${count === 1 ? one : many}`;

function formatValue({ name, kind, unit }, value) {
  if (!isFinite(value)) return '';
  if (kind === 'agent' && name === 'calls') return `${value}`;
  if (unit === 'nanoseconds' && value) return formatDuration(value);
  if (unit === 'fraction') return formatShare(value, 1);
  if (unit === 'ratio' && value && Math.abs(value) < 0.01) return formatTiny(value);
  if (unit === 'ratio' && Math.abs(value) < 100) return formatFixed(value, 2);
  return formatScaled(value, ['', 'k', 'M', 'G', 'T', 'P', 'E']);
}
