// What is shown in place of content: nothing yet, nothing at all, or a failure.

import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { button } from './button.js';
import { icon } from './icon.js';
import { notice } from './layout.js';

export const loading = () => h('div.skeleton', { role: 'status', 'aria-label': 'Loading' }, h('div'), h('div'), h('div'));

export const empty = (iconName, title, text, action) => h('div.empty', icon(iconName), h('strong', title), text && h('p.muted', text), action);

/** Says why a change failed, and whether it may have happened all the same. */
export function describeFailure(error) {
  return sentence(error.message) + (error.outcome === 'unknown' ? ' The change may or may not have been made: look before you try again.' : '');
}

/** Shows view(value) for a resource of Scope.poll, once it has one. */
export function loaded(resource, view) {
  const { value, error } = resource;
  if (value === undefined) {
    return error ? empty('alert', 'This could not be loaded', sentence(error.message), button('Try again', { onclick: resource.refresh })) : loading();
  }
  // The shell already says so if the node is unreachable.
  return [error && !error.unreachable && notice('warn', `This may be out of date. ${sentence(error.message)}`), view(value)];
}
