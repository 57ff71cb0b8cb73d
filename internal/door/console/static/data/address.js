// What the data browser shows is all in its address, so a link or a reload comes back to it.

import { notations } from '../lib/bytes.js';
import { here, link } from '../lib/router.js';

// A link drops what is empty, and no name is spelt as one backslash.
const emptyName = '\\';

function readKey(text) {
  try {
    return text === null ? null : text === emptyName ? '' : notations.escaped.read(text);
  } catch {
    return null;
  }
}

/** Returns { namespace, search, type, key }. The key is bytes, or null for none. */
export function place() {
  const { query } = here();
  return { namespace: query.get('namespace'), search: query.get('search') ?? '', type: query.get('type') ?? '', key: readKey(query.get('key')) };
}

export function dataLink({ key = null, ...rest }) {
  return link('/data', { ...rest, key: key === null ? null : notations.escaped.write(key) || emptyName });
}

/** Changes some parts of the place. */
export function moveTo(parts) {
  location.hash = dataLink({ ...place(), ...parts });
}
