// The parts that pages are made of. A tone is 'ok', 'warn', 'bad', 'info' or none.

import { h } from '../lib/dom.js';
import { icon } from './icon.js';

export function pageHeader(title, summary, ...actions) {
  return h('header.page-header', h('div', h('h1', title), summary && h('p.muted', summary)), h('div.actions', actions));
}

/** With flush the content reaches the edges, as a table should. */
export function card({ title, summary, actions, flush }, ...content) {
  return h('section.card',
    title && h('header', h('div', h('h2', title), summary && h('p.muted', summary)), h('div.actions', actions)),
    h('div', { class: flush ? 'flush' : 'card-body' }, content));
}

export const badge = (text, tone) => h('span.badge', { class: tone }, text);

export const stat = (label, value, detail) => h('div.stat', h('span.muted', label), h('strong', value), detail && h('span.muted.small', detail));

/** Shows [term, value] pairs. What is falsy is left out. */
export const facts = (pairs) => h('dl.facts', pairs.filter(Boolean).map(([term, value]) => h('div', h('dt', term), h('dd', value))));

/** A bar that is filled to a share from 0 to 1. */
export function meter(label, share, tone) {
  const filled = Math.round(Math.min(1, share) * 100);
  return h('div.meter', { class: tone, role: 'progressbar', 'aria-label': label, 'aria-valuenow': filled }, h('div', { style: { width: `${filled}%` } }));
}

export const toneIcon = (tone) => icon({ ok: 'ok', warn: 'alert', bad: 'alert' }[tone] ?? 'info');

export const notice = (tone, ...content) => h('div.notice', { class: tone, role: tone === 'bad' ? 'alert' : null }, toneIcon(tone), h('div', content));
