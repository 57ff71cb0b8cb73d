import { h } from '../lib/dom.js';
import { iconButton } from '../ui/button.js';
import { icon } from '../ui/icon.js';

/**
 * Pages through what fetch({ cursor, count }, signal) gives as { items, cursor }, where no cursor
 * means the end. Returns a resource of Scope.poll for the current page, and the buttons to turn it.
 */
export function paging(scope, count, fetch, first = '0') {
  const cursors = [first];
  let turn = 0;

  const page = scope.poll(async (signal) => {
    const mine = ++turn;
    let found = { cursor: cursors.at(-1) };
    // A search may pass many keys before one matches.
    do found = await fetch({ cursor: found.cursor, count }, signal);
    while (found.items.length === 0 && found.cursor && mine === turn);
    return found;
  });

  const turning = (change) => () => {
    change();
    page.value = undefined;
    page.error = null;
    page.refresh();
  };

  const buttons = (inOrder) => (cursors.length > 1 || page.value?.cursor) && h('footer.pager',
    h('span.muted', `Page ${cursors.length}`, !inOrder && ', in hash order'),
    iconButton('left', 'Previous page', { disabled: cursors.length === 1, onclick: turning(() => cursors.pop()) }),
    iconButton('right', 'Next page', { disabled: !page.value?.cursor, onclick: turning(() => cursors.push(page.value.cursor)) }));

  return { page, buttons, isFirst: () => cursors.length === 1 };
}

/** A field that acts on Enter, and when it is emptied. */
export function searchBox(label, placeholder, value, search, props) {
  const onsubmit = (event) => {
    event.preventDefault();
    search(event.target.elements[0].value);
  };
  return h('form.table-search', { role: 'search', onsubmit }, icon('search'), h('input', {
    type: 'search', 'aria-label': label, placeholder, value, autocapitalize: 'off', spellcheck: 'false', ...props,
    oninput: (event) => event.target.value === '' && search(''),
  }));
}
