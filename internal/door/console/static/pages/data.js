import { moveTo, place } from '../data/address.js';
import { createKey } from '../data/changes.js';
import { keyList } from '../data/key_list.js';
import { keyPane } from '../data/key_pane.js';
import { searchBox } from '../data/paging.js';
import { listNamespaces } from '../data/store.js';
import { typeChoices } from '../data/types.js';
import { perChoice } from '../lib/choice.js';
import { h } from '../lib/dom.js';
import { counted } from '../lib/format.js';
import { session } from '../lib/session.js';
import { button, iconButton } from '../ui/button.js';
import { picker } from '../ui/form.js';
import { badge, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';

export default function data(scope) {
  const namespaces = scope.poll(listNamespaces);
  const lists = perChoice(scope, keyList);
  // Each new key gets a new pane, even if one of its name was open.
  let creations = 0;
  const panes = perChoice(scope, (inner, namespace, key) => keyPane(inner, { namespace, key }, refresh));
  let initial;

  function current() {
    const { value } = namespaces;
    if (value) initial ??= (value.find(({ keys }) => keys) ?? value[0])?.name ?? '0';
    return { ...place(), namespace: place().namespace ?? initial };
  }

  function refresh() {
    const { namespace, search, type } = current();
    namespaces.refresh();
    lists(namespace, search, type).refresh();
  }

  function created(ref) {
    creations++;
    moveTo(ref);
    refresh();
  }

  function toolbar({ namespace, search, type }) {
    const known = namespaces.value ?? [];
    const all = known.some(({ name }) => name === namespace) ? known : [...known, { name: namespace }];
    const label = ({ name, keys }) => (namespaces.value ? `${name} (${counted(keys ?? 0, 'key')})` : name);
    return h('div.toolbar',
      picker('Namespace', all.map((other) => [other.name, label(other)]), namespace, (name) => moveTo({ namespace: name, key: null })),
      picker('Type', [['', 'Any'], ...typeChoices], type, (chosen) => moveTo({ namespace, type: chosen })),
      searchBox('Search the keys', 'Part of a name, or a pattern such as user:*', search, (text) => moveTo({ namespace, search: text })),
      iconButton('refresh', 'Read the keys again', { onclick: refresh }));
  }

  function browser(here) {
    const { namespace, search, type, key } = here;
    return h('div.data-browser', { class: key !== null && 'key-open' },
      toolbar(here),
      h('section.card.keys', lists(namespace, search, type).view()),
      h('section.card.key', { key: JSON.stringify([namespace, key]) },
        key === null ? empty('key', 'Choose a key', 'Its contents appear here.') : panes(namespace, key, creations)()));
  }

  return () => {
    const here = current();
    const { namespace } = here;
    return [
      pageHeader('Data browser', null,
        namespace && (session.mayWrite(namespace)
          ? button('New key', { kind: 'primary', icon: 'plus', onclick: () => createKey(namespace, created) }) : badge('Read only'))),
      // A namespace in the address needs no list of them, which takes every shard.
      namespace ? browser(here) : loaded(namespaces, () => null),
    ];
  };
}
