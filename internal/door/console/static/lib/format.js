// Numbers, sizes and times as people read and type them. Each takes the API's 64-bit strings too.

export const number = (value = 0) => Number(value).toLocaleString('en-US', { maximumFractionDigits: 2 });

export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${Number(count) === 1 ? noun : plural}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Makes a sentence of the API's messages, which are in lower case and have no full stop. */
export const sentence = (text) => capitalized(text) + (/[.?!]$/.test(text) ? '' : '.');

/** Gives "a, b and c", or "a, b and 7 more". */
export function listed(items, most = 4) {
  const shown = items.length > most ? [...items.slice(0, most - 1), `${items.length - most + 1} more`] : items;
  return new Intl.ListFormat('en-GB').format(shown.map(String));
}

const sizeUnits = { TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10, B: 1 };
const timeUnits = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1, µs: 0.001 };

function rounded(value, units, zero) {
  const [unit, size] = Object.entries(units).find(([, least]) => Math.abs(value) >= least) ?? [zero, units[zero]];
  return `${(value / size).toLocaleString('en-US', { maximumFractionDigits: Math.abs(value / size) < 10 ? 1 : 0 })} ${unit}`;
}

export const bytes = (count = 0) => rounded(Number(count), sizeUnits, 'B');

export const duration = (milliseconds = 0) => rounded(Number(milliseconds), timeUnits, 'ms');

function exact(value, units, zero) {
  const [unit, size] = Object.entries(units).find(([, least]) => value >= least && Number.isInteger(value / least)) ?? [zero, units[zero]];
  return `${value / size} ${unit}`;
}

/** These two round nothing, and so are for filling in a form. */
export const exactBytes = (count = 0) => exact(Number(count), sizeUnits, 'B');
export const exactDuration = (milliseconds = 0) => exact(Number(milliseconds), timeUnits, 's');

function parse(text, units, example) {
  const [, amount, unit] = text.trim().match(/^(\d+(?:\.\d+)?)\s*(\S*)$/) ?? [];
  const size = Object.entries(units).find(([name]) => name.toLowerCase() === unit?.toLowerCase())?.[1];
  const value = Number(amount) === 0 ? 0 : amount * size;
  if (!(value <= Number.MAX_SAFE_INTEGER)) throw new Error(`“${text}” is not ${example}`);
  return value;
}

export const parseBytes = (text) => Math.ceil(parse(text, { ...sizeUnits, '': 1, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12 }, 'a size such as 512 MiB'));

/** Returns milliseconds. */
export const parseDuration = (text) => parse(text, { ...timeUnits, m: timeUnits.min }, 'a time such as 30 s, 10 min or 2 h');

export const dateTime = (time) => new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** Gives "5 min ago" or "in 2 h". */
export function relative(time) {
  const ahead = new Date(time) - Date.now();
  const [unit, size] = Object.entries(timeUnits).find(([, least]) => Math.abs(ahead) >= least) ?? [];
  if (!(size >= timeUnits.s)) return 'now';
  const span = `${Math.floor(Math.abs(ahead) / size)} ${unit}`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

/** Orders numbers by value, and text so that n2 comes before n10. */
export const compare = (a, b) => (typeof a === 'number' ? a - b : collator.compare(a, b));
const collator = new Intl.Collator('en', { numeric: true });
