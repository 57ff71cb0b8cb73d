// The units of the cluster's history and alert rules.

import { bytes, duration, exactBytes, exactDuration, parseBytes, parseDuration } from '../lib/format.js';

const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 }).format;

function parseNumber(text) {
  const value = Number(text.replace(/%\s*$/, ''));
  if (text.trim() === '' || !Number.isFinite(value)) throw new Error(`“${text}” is not a number`);
  return value;
}

const plain = { show: compact, write: String, read: parseNumber };
const size = { show: bytes, write: exactBytes, read: parseBytes, binary: true, finest: 1 };

const units = {
  count: { ...plain, finest: 1 },
  per_second: { ...plain, show: (value) => `${compact(value)}/s`, hint: 'Per second.' },
  percent: { ...plain, show: (value) => `${compact(value)}%`, hint: 'In percent.' },
  bytes: { ...size, hint: 'Such as 512 MiB.' },
  bytes_per_second: { ...size, show: (value) => `${bytes(value)}/s`, hint: 'A size per second.' },
  seconds: {
    show: (value) => duration(value * 1000), write: (value) => exactDuration(value * 1000), read: (text) => parseDuration(text) / 1000,
    hint: 'Such as 250 ms or 30 s.', finest: 1e-6,
  },
};

/**
 * show rounds a value for reading, while write and read are for a form. On an axis, ticks are
 * powers of two apart if the unit is binary, and no closer than finest.
 */
export const unitOf = (name) => units[name] ?? plain;
