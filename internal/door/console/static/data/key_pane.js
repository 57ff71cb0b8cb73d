// The data browser's view of one key.

import { notations } from '../lib/bytes.js';
import { perChoice } from '../lib/choice.js';
import { h } from '../lib/dom.js';
import { bytes, counted, number } from '../lib/format.js';
import { session } from '../lib/session.js';
import { button, iconButton, menu, segmented } from '../ui/button.js';
import { download, showBytes } from '../ui/bytes.js';
import { facts } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';
import { toast } from '../ui/toast.js';
import { dataLink, place } from './address.js';
import { addElement, changeExpiry, deleteKey, editElement, removeElement } from './changes.js';
import { expiry, extent, typeBadge } from './labels.js';
import { paging, searchBox } from './paging.js';
import { browseKey, transact } from './store.js';
import { types } from './types.js';

const pageSize = 25;
// Each escape is an element of the page, so an atom is shown only so far.
const shownOfAtom = 16 * 1024;

/** Calls changed after anything that may have changed the key. */
export function keyPane(scope, ref, changed) {
  let [search, start, notation] = ['', '0', 'text'];
  // The last page that came, which stays in the heading while the next is on its way.
  let latest;
  const pages = perChoice(scope, (inner) => paging(inner, pageSize, (next, signal) => browseKey(ref, search, next, signal), start));
  const mayWrite = () => session.mayWrite(ref.namespace);
  const refresh = () => {
    pages(search, start).page.refresh();
    changed();
  };
  const subject = () => ({ ref, type: types[latest.summary.type], length: latest.summary.length, version: latest.version, refresh });

  async function save(element, name) {
    try {
      const [value] = await transact(ref, [subject().type.read(element)]);
      if (value === null) throw new Error('it is no longer there');
      download(value, notations.escaped.write(name.slice(0, 100)) || 'value');
    } catch (error) {
      toast(`Nothing was downloaded: ${error.message}.`, 'bad');
    }
  }

  const actionsOn = (type) => (element) => {
    const actions = [
      mayWrite() && type.update && { label: type.parts.score ? 'Edit the score' : 'Edit the value', run: () => editElement(subject(), element) },
      mayWrite() && type.expire && { label: 'Change its expiry', run: () => changeExpiry(subject(), element.expires, element) },
      type.parts.value && { label: 'Download the value', run: () => save(element, element.name || ref.key) },
      mayWrite() && { label: 'Remove', danger: true, run: () => removeElement(subject(), element) },
    ];
    const name = type.parts.name ? notations.escaped.write(element.name.slice(0, 60)) : `position ${element.position}`;
    return actions.some(Boolean) && menu(`Actions on ${name}`, actions);
  };
  const tables = perChoice(scope, (_, kind) => elementTable(types[kind], actionsOn(types[kind])));

  function heading() {
    const { summary } = latest ?? {};
    const type = types[summary?.type];
    return h('header',
      h('div.key-title',
        button('All keys', { kind: 'quiet', icon: 'left', class: 'quiet back', href: dataLink({ ...place(), key: null }) }),
        h('h2', showBytes(ref.key, { most: 1024 }))),
      h('div.actions',
        type && mayWrite() && [
          type.remove ? button(`Add a ${type.noun}`, { icon: 'plus', onclick: () => addElement(subject()) })
            : button('Edit', { icon: 'edit', onclick: () => editElement(subject(), {}) }),
          button('Expiry', { icon: 'clock', onclick: () => changeExpiry(subject(), summary.expires) }),
          iconButton('trash', 'Delete the key', { onclick: () => deleteKey(subject()) }),
        ]),
      h('span.reread', iconButton('refresh', 'Read the key again', { onclick: refresh })));
  }

  function atom({ value, valueBytes }) {
    const shown = value.slice(0, shownOfAtom);
    return h('div.card-body',
      h('div.row.spread',
        segmented('Show as', [['text', 'Text'], ['hex', 'Hex']], notation, (chosen) => { notation = chosen; }),
        button('Download', { kind: 'quiet', icon: 'download', onclick: () => save({}, ref.key) })),
      h('pre.atom', { tabindex: 0 }, notation === 'hex' ? notations.hex.write(shown) : showBytes(shown, { most: shownOfAtom, total: valueBytes, multiline: true })),
      shown.length < valueBytes && h('p.muted.small', `These are the first ${bytes(shown.length)} of ${bytes(valueBytes)}.`));
  }

  const tools = (type) => h('div.element-tools',
    type.parts.name && searchBox(`Search the ${type.noun}s`, `Search the ${type.noun}s`, search, (text) => { [search, start] = [text, '0']; }),
    type.ordered && !search && searchBox('Go to a position', 'Go to a position', start === '0' ? '' : start, (text) => { start = text || '0'; },
      { inputmode: 'numeric', pattern: '\\d{1,15}' }));

  function content({ summary, items }) {
    if (!summary) return empty('search', 'There is no such key', 'It may have been deleted, or have expired.');
    if (!types[summary.type]) return empty('data', 'This console does not know the type', 'Open the console of a newer node.');
    return summary.type === 'atom' ? atom(items[0]) : tables(summary.type)(items);
  }

  return () => {
    const { page, buttons } = pages(search, start);
    latest = page.value ?? latest;
    const type = types[latest?.summary?.type];
    return [
      heading(),
      latest?.summary && h('div.card-body.key-facts', keyFacts(latest.summary)),
      type?.remove && (latest.summary.length > 10 || search || start !== '0') && tools(type),
      h('div.flush', loaded(page, content)),
      buttons(type?.ordered && !search),
    ];
  };
}

function keyFacts(summary) {
  return facts([
    ['Type', [typeBadge(summary.type), summary.buckets > 0 && ` in ${counted(summary.buckets, 'bucket')}`]],
    ['Holds', extent(summary)],
    ['Logical size', bytes(summary.bytes)],
    ['Expires', expiry(summary.expires)],
  ]);
}

function elementTable(type, actions) {
  const { parts } = type;
  return table({
    label: `${type.noun}s`,
    pageSize: Number.MAX_SAFE_INTEGER, // the node does the paging
    key: (element) => (parts.name ? element.name : element.position),
    none: () => empty('search', `No ${type.noun}s here`),
    columns: [
      parts.name && { title: parts.name, cell: ({ name }) => showBytes(name) },
      type.ordered && { title: 'Position', numeric: Boolean(parts.name), cell: ({ position }) => position && h('span.muted.position', number(position)) },
      parts.value && { title: parts.value, broad: true, cell: ({ value, valueBytes }) => showBytes(value, { total: valueBytes }) },
      parts.score && { title: parts.score, numeric: true, cell: ({ score }) => h('span.mono', String(score)) },
      type.expire && { title: 'Expires', numeric: true, cell: ({ expires }) => expiry(expires) },
      { actions: true, cell: actions },
    ].filter(Boolean),
  });
}
