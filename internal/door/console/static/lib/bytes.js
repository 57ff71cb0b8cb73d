// Keys and values are any bytes. Here they are binary strings, with one character for each byte,
// as atob gives them and btoa takes them. So they compare with ===, and nothing decodes them by accident.

import { decodeBytes, encodeText } from './base64.js';

export const fromBase64 = (base64 = '') => atob(base64);
export const fromText = (text) => atob(encodeText(text));
export const toArray = (bytes) => decodeBytes(btoa(bytes));

const character = /[ -~]+|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^]/g;
// Controls, odd spaces, marks that reorder text, and what the decoder puts for bad UTF-8.
const unreadable = /[\p{C}\p{Z}\ufffd]/u;
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
const shortEscapes = { '\n': 'n', '\r': 'r', '\t': 't', '\\': '\\' };

const hexOf = (byte) => byte.charCodeAt(0).toString(16).padStart(2, '0');

function readable(bytes, multiline) {
  if (/^[ -~]/.test(bytes) || (multiline && (bytes === '\n' || bytes === '\t'))) return bytes;
  if (bytes.length === 1) return null;
  const text = decoder.decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
  return unreadable.test(text) ? null : text;
}

/** Splits bytes into runs of { text, escaped }. With multiline, line feeds and tabs count as text. */
export function runs(bytes, multiline = false) {
  const all = [];
  for (const [match] of bytes.matchAll(character)) {
    const plain = readable(match, multiline);
    const escaped = plain === null;
    const text = plain ?? match.replace(/[^]/g, (byte) => `\\${shortEscapes[byte] ?? `x${hexOf(byte)}`}`);
    if (all.at(-1)?.escaped === escaped) all.at(-1).text += text;
    else all.push({ text, escaped });
  }
  return all;
}

function unescape(text) {
  return fromText(text).replace(/\\(?:x([\da-f]{2})|([^]?))/gi, (_, hex, letter) => {
    if (hex) return String.fromCharCode(parseInt(hex, 16));
    const byte = Object.keys(shortEscapes).find((other) => shortEscapes[other] === letter);
    if (!byte) throw new Error('after a backslash must come n, r, t, another backslash, or x and two hex digits');
    return byte;
  });
}

function unhex(text) {
  const digits = text.replace(/\s/g, '');
  if (digits.length % 2 || /[^\da-f]/i.test(digits)) throw new Error('hex must be pairs of the digits 0 to 9 and a to f');
  return digits.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)));
}

/** Ways to type bytes. read(write(bytes)) is bytes, and write gives null for what it cannot spell. */
export const notations = {
  text: {
    label: 'Text',
    // A browser changes the line ends in a field, so a carriage return is no text.
    write(bytes, multiline) {
      const all = runs(bytes, multiline);
      return all.some((run) => run.escaped) ? null : all[0]?.text ?? '';
    },
    read: fromText,
  },
  escaped: {
    label: 'Escaped',
    write: (bytes, multiline) => runs(bytes, multiline).map(({ text, escaped }) => (escaped ? text : text.replaceAll('\\', '\\\\'))).join(''),
    read: unescape,
  },
  hex: {
    label: 'Hex',
    write: (bytes) => Array.from(bytes, hexOf).join(' '),
    read: unhex,
  },
};
