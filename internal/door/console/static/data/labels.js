import { h } from '../lib/dom.js';
import { bytes, counted, dateTime } from '../lib/format.js';
import { types } from './types.js';

export const typeBadge = (type) => h('span.badge.type', { 'data-type': type }, types[type]?.title ?? type);

export const extent = ({ type, length }) => (types[type]?.remove ? counted(length, types[type].noun) : bytes(length));

const units = [['d', 86_400], ['h', 3600], ['min', 60], ['s', 1]];

/** Gives two units, as in "1 h 59 min", since "1 h" would be nearly an hour out. */
export function timeLeft(expires) {
  const left = Math.ceil((expires - Date.now()) / 1000);
  const first = units.findIndex(([, size]) => left >= size);
  if (first < 0) return 'now';
  const parts = units.map(([unit, size], i) => [Math.floor((left % (units[i - 1]?.[1] ?? Infinity)) / size), unit]).slice(first, first + 2);
  return `in ${parts.filter(([count]) => count > 0).flat().join(' ')}`;
}

export function expiry(expires) {
  if (expires === null) return h('span.muted', 'Never');
  return h('span', { title: dateTime(expires) }, expires > Date.now() ? timeLeft(expires) : 'Expired');
}
