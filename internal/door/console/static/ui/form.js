// Forms keep what is typed in their own elements, and hand it over by name.

import { h, redraw } from '../lib/dom.js';
import { button } from './button.js';
import { notice } from './layout.js';
import { describeFailure } from './states.js';
import { toast } from './toast.js';

const labelled = (label, hint, control) => h('label.field', h('span.label', label), control, hint && h('span.hint', hint));

/** In these four, the options other than hint are the control's props. */
export function field(label, name, { hint, ...props } = {}) {
  return labelled(label, hint, h('input', { name, type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...props }));
}

export function textArea(label, name, { hint, ...props } = {}) {
  return labelled(label, hint, h('textarea', { name, rows: 5, spellcheck: 'false', ...props }));
}

/** The choices are [value, label] pairs. */
export function select(label, name, choices, { hint, ...props } = {}) {
  return labelled(label, hint, h('select', { name, ...props }, choices.map(([value, text]) => h('option', { key: value, value }, text))));
}

/** A select outside any form, which acts at once. */
export function picker(label, choices, chosen, choose) {
  return h('label.picker', h('span.muted', label), h('select', { value: chosen, onchange: (event) => choose(event.target.value) },
    choices.map(([value, text]) => h('option', { key: value, value }, text))));
}

export function checkbox(label, name, { hint, ...props } = {}) {
  return h('label.checkbox', h('input', { name, type: 'checkbox', ...props }), h('span', label, hint && h('span.hint', hint)));
}

function valuesOf(element) {
  const controls = [...element.elements].filter((control) => control.name);
  return Object.fromEntries(controls.map((control) => [control.name, control.type === 'checkbox' ? control.checked : control.files ?? control.value]));
}

/**
 * Returns a view of a form, which remembers whether it is busy and how it failed. So make it once.
 *   fields   values => its content; the values are empty until something is typed
 *   submit   async values => anything; what it throws is shown
 *   action   the button's label, or a function that gives it
 *   ready    values => whether the button may be pressed
 *   danger   makes the button red
 *   beside   () => other buttons
 */
export function form({ fields, submit, action, ready = () => true, danger, beside }) {
  let values = {};
  let busy = false;
  let failure = null;

  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    values = valuesOf(element);
    if (busy || !ready(values)) return;
    [busy, failure] = [true, null];
    try {
      await submit(values);
    } catch (error) {
      failure = error;
      // A failure must be told even if the user has left meanwhile.
      if (!element.isConnected) toast(describeFailure(error), 'bad');
    }
    busy = false;
    redraw();
  }

  return () => h('form.form', { onsubmit, oninput: (event) => { values = valuesOf(event.currentTarget); } },
    fields(values),
    failure && notice('bad', describeFailure(failure)),
    h('footer.actions', beside?.(), button(typeof action === 'function' ? action() : action, { type: 'submit', kind: danger ? 'danger' : 'primary', disabled: !ready(values), 'aria-busy': busy })));
}
