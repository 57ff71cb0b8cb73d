// The data browser's calls. A ref is { namespace, key }, and keys, names and values are binary strings.

import { call } from '../lib/api.js';
import { fromBase64, fromText } from '../lib/bytes.js';

// Enough for the largest value on a slow line.
const timeout = 60_000;

/** The API's durations are seconds, as "1.5s". Returns when a TTL ends by this machine's clock, or null. */
const endOf = (ttl) => (ttl ? Date.now() + parseFloat(ttl) * 1000 : null);

export function summaryOf({ namespace, key, type, bytes = 0, length = 0, ttl, buckets = 0 }) {
  return { namespace, key: fromBase64(key), type, bytes: Number(bytes), length: Number(length), expires: endOf(ttl), buckets };
}

function elementOf({ name, value, valueBytes = 0, ttl, score = 0, position }) {
  return { name: fromBase64(name), value: fromBase64(value), valueBytes: Number(valueBytes), expires: endOf(ttl), score: Number(score), position };
}

/** A search with none of a pattern's special characters finds the names that contain it. */
const matchOf = (search) => btoa(fromText(search === '' || /[*?[\\]/.test(search) ? search : `*${search}*`));

export async function listNamespaces(signal) {
  return (await call('Keys/ListReadableNamespaces', {}, { signal })).namespaces ?? [];
}

export async function browseKeys({ namespace, search, type }, page, signal) {
  const { keys = [], cursor } = await call('Keys/BrowseKeys', { namespace, type, page: { ...page, match: matchOf(search) } }, { signal });
  return { items: keys.map(summaryOf), cursor };
}

export async function browseKey({ namespace, key }, search, page, signal) {
  const request = { namespace, key: btoa(key), page: { ...page, match: matchOf(search) } };
  const { summary, version = '0', elements = [], cursor } = await call('Keys/BrowseKey', request, { signal });
  return { summary: summary && summaryOf(summary), version, items: elements.map(elementOf), cursor };
}

/**
 * Runs commands on a key at one instant, all or none. Each is [name, ...arguments after the key].
 * The tests are those of the API's Condition. Returns the replies, or null if a test did not hold.
 */
export async function transact({ namespace, key }, commands, tests = []) {
  const { applied, results } = await call('Store/Transact', {
    conditions: tests.map((test) => ({ namespace, key: btoa(key), ...test })),
    operations: commands.map(([command, ...args]) => ({ execute: { namespace, command, args: [key, ...args].map((arg) => btoa(arg)) } })),
  }, { timeout });
  return applied ? results.map(({ execute: { reply } }) => (reply.text === undefined ? reply.int ?? null : fromBase64(reply.text))) : null;
}
