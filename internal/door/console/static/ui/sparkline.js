import { h } from '../lib/dom.js';

/** The shape of some values from zero up, as decoration beside the last of them. */
export function sparkline(values) {
  if (values.length < 2) return null;
  const top = Math.max(...values) || 1;
  const line = values.map((value, i) => `${i},${1 - value / top}`).join(' ');
  return h('svg.sparkline', { viewBox: `0 0 ${values.length - 1} 1`, preserveAspectRatio: 'none', 'aria-hidden': true },
    h('polygon', { points: `0,1 ${line} ${values.length - 1},1` }), h('polyline', { points: line }));
}
