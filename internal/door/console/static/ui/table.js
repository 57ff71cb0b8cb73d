import { h } from '../lib/dom.js';
import { compare, number } from '../lib/format.js';
import { iconButton } from './button.js';
import { icon } from './icon.js';
import { empty } from './states.js';

/**
 * Returns a view of rows, which remembers its order, filter and page. So make it once, outside the page's view.
 *   label    names the table
 *   key      row => what identifies it
 *   columns  each { title, cell: row => content, sort: row => value, numeric, actions, broad }
 *   search   row => the text that a filter looks in, if there is to be one
 *   none     () => what to show for no rows
 * On a narrow screen each row becomes a block, with the first column as its heading, and a line for each broad one.
 */
export function table({ label, key, columns, search, none, pageSize = 25, filter = '' }) {
  let sorted = null;
  let direction = 1;
  let page = 0;

  const classOf = (column) => [column.numeric && 'numeric', column.actions && 'row-actions', column.broad && 'broad'];

  function heading(column) {
    const sort = () => {
      direction = sorted === column ? -direction : column.numeric ? -1 : 1;
      [sorted, page] = [column, 0];
    };
    const order = sorted === column ? (direction > 0 ? 'ascending' : 'descending') : null;
    return h('th', { scope: 'col', class: classOf(column), 'aria-sort': order },
      column.actions ? h('span.visually-hidden', column.title ?? 'Actions')
        : column.sort ? h('button', { type: 'button', onclick: sort }, column.title, order && icon(direction > 0 ? 'up' : 'down'))
          : column.title);
  }

  const searchBox = () => h('label.table-search', icon('search'), h('input', {
    type: 'search', placeholder: 'Filter', 'aria-label': `Filter ${label}`, value: filter,
    oninput: (event) => { [filter, page] = [event.target.value, 0]; },
  }));

  const pager = (first, total) => h('footer.pager',
    h('span.muted', `${number(first + 1)}–${number(Math.min(total, first + pageSize))} of ${number(total)}`),
    iconButton('left', 'Previous page', { disabled: page === 0, onclick: () => page-- }),
    iconButton('right', 'Next page', { disabled: first + pageSize >= total, onclick: () => page++ }));

  return (all) => {
    if (all.length === 0) return none?.() ?? empty('search', 'Nothing here');
    const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = all.filter((row) => words.every((word) => search(row).toLowerCase().includes(word)));
    if (sorted) rows.sort((a, b) => direction * compare(sorted.sort(a), sorted.sort(b)));
    page = Math.max(0, Math.min(page, Math.ceil(rows.length / pageSize) - 1));
    const first = page * pageSize;
    return [
      search && (all.length > 10 || filter !== '') && searchBox(),
      h('div.table', h('table', { 'aria-label': label },
        h('thead', h('tr', columns.map(heading))),
        h('tbody', rows.slice(first, first + pageSize).map((row) => h('tr', { key: key(row) },
          columns.map((column) => h('td', { class: classOf(column), 'data-label': column.title }, column.cell(row)))))))),
      rows.length === 0 && empty('search', 'Nothing matches the filter'),
      rows.length > pageSize && pager(first, rows.length),
    ];
  };
}
