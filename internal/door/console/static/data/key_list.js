// The data browser's list of keys.

import { h } from '../lib/dom.js';
import { compare } from '../lib/format.js';
import { showBytes } from '../ui/bytes.js';
import { icon } from '../ui/icon.js';
import { empty, loaded } from '../ui/states.js';
import { dataLink, place } from './address.js';
import { expiry, extent, typeBadge } from './labels.js';
import { paging } from './paging.js';
import { browseKeys } from './store.js';

const pageSize = 50;

export function keyList(scope, namespace, search, type) {
  const { page, buttons, isFirst } = paging(scope, pageSize, async (next, signal) => {
    const found = await browseKeys({ namespace, search, type }, next, signal);
    found.items.sort((a, b) => compare(a.key, b.key));
    return found;
  });

  const row = (summary, chosen) => h('li', { key: summary.key },
    h('a', { href: dataLink({ namespace, search, type, key: summary.key }), 'aria-current': summary.key === chosen ? 'true' : null },
      showBytes(summary.key, { most: 120 }),
      h('span.hint', typeBadge(summary.type), extent(summary), summary.expires && h('span.expiry', icon('clock'), expiry(summary.expires)))));

  function none() {
    if (!isFirst()) return empty('check', 'There are no more keys');
    if (search || type) return empty('search', 'No key matches', 'In a pattern, * stands for anything and ? for one byte.');
    return empty('data', 'This namespace has no keys');
  }

  function rows({ items }) {
    const { key } = place();
    return items.length === 0 ? none() : h('ul.key-list', { 'aria-label': 'Keys' }, items.map((summary) => row(summary, key)));
  }

  return { refresh: page.refresh, view: () => [h('div.flush', loaded(page, rows)), buttons()] };
}
