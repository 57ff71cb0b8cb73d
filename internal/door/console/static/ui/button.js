import { h } from '../lib/dom.js';
import { icon } from './icon.js';

/** The kind is 'primary', 'danger', 'quiet' or none. With an href it is a link. Other options are props. */
export function button(label, { kind, icon: name, ...props } = {}) {
  return h(props.href ? 'a.button' : 'button.button', { type: props.href ? null : 'button', class: kind, ...props }, name && icon(name), label);
}

/** Shows only the icon. The label is for the pointer and for screen readers. */
export function iconButton(name, label, props = {}) {
  return h('button.button.quiet.square', { type: 'button', 'aria-label': label, title: label, ...props }, icon(name));
}

/** A choice among a few [value, label] pairs. */
export function segmented(label, options, chosen, choose) {
  return h('div.segmented', { role: 'group', 'aria-label': label },
    options.map(([value, text]) => h('button', { type: 'button', 'aria-pressed': value === chosen, onclick: () => choose(value) }, text)));
}

/** A button that offers actions, each { label, run, danger }. What is falsy is left out. */
export function menu(label, actions) {
  const open = ({ currentTarget: opener }) => {
    const list = opener.nextElementSibling;
    list.showPopover();
    const { top, bottom, right } = opener.getBoundingClientRect();
    list.style.left = `${Math.max(8, right - list.offsetWidth)}px`;
    list.style.top = `${bottom + list.offsetHeight < innerHeight ? bottom : top - list.offsetHeight}px`;
    list.firstElementChild.focus();
    addEventListener('scroll', () => list.isConnected && list.togglePopover(false), { once: true });
  };
  const step = (event) => {
    const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
    if (next !== undefined) event.preventDefault();
    next?.focus();
  };
  const item = (action) => h('button', {
    key: action.label, type: 'button', role: 'menuitem', class: action.danger && 'danger',
    onclick: (event) => {
      event.currentTarget.parentElement.hidePopover();
      return action.run();
    },
  }, action.label);
  return [
    iconButton('more', label, { 'aria-haspopup': 'menu', onclick: open }),
    h('div.menu', { popover: 'auto', role: 'menu', 'aria-label': label, onkeydown: step }, actions.filter(Boolean).map(item)),
  ];
}
