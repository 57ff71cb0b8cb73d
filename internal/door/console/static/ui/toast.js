import { h, redraw } from '../lib/dom.js';
import { iconButton } from './button.js';
import { toneIcon } from './layout.js';
import { describeFailure } from './states.js';

const life = 5000;
const most = 4;
let shown = [];
let lastID = 0;

function dismiss(id) {
  shown = shown.filter((other) => other.id !== id);
  redraw();
}

/** Says in passing how something went. A warning or a failure stays until it is dismissed. */
export function toast(text, tone = 'ok') {
  const id = ++lastID;
  shown = [...shown, { id, text, tone }].slice(-most);
  if (tone === 'ok') setTimeout(dismiss, life, id);
  redraw();
}

/** Runs a change that has no form, and reports how it went. */
export async function attempt(change, success) {
  try {
    await change();
    if (success) toast(success);
  } catch (error) {
    toast(describeFailure(error), 'bad');
  }
}

export function toasts() {
  return h('div.toasts', { role: 'status' }, shown.map(({ id, text, tone }) => h('div.toast', { key: id, class: tone },
    toneIcon(tone), h('span', text), iconButton('close', 'Dismiss', { onclick: () => dismiss(id) }))));
}
