import { h } from '../lib/dom.js';
import { bytes, counted, dateTime, relative } from '../lib/format.js';
import { types } from './types.js';

export const typeBadge = (type) => h('span.badge.type', { 'data-type': type }, types[type]?.title ?? type);

export const extent = ({ type, length }) => (types[type]?.remove ? counted(length, types[type].noun) : bytes(length));

export function expiry(expires) {
  if (expires === null) return h('span.muted', 'Never');
  return h('span', { title: dateTime(expires) }, expires > Date.now() ? relative(expires) : 'Expired');
}
