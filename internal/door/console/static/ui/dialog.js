import { h, redraw } from '../lib/dom.js';
import { Scope } from '../lib/scope.js';
import { button, iconButton } from './button.js';
import { field, form } from './form.js';

const open = new Set();
let lastID = 0;

/**
 * Opens a modal dialog. setup({ close, scope }) is called once, and returns the view of its content.
 * A lasting one stays when the page or the user changes.
 */
export function dialog({ title, wide, lasting }, setup) {
  const opened = { id: `dialog-${++lastID}`, title, wide, lasting, scope: new Scope() };
  opened.close = () => {
    opened.element?.close(); // which gives the focus back
    opened.scope.end();
    open.delete(opened);
    redraw();
  };
  opened.view = setup(opened);
  open.add(opened);
  redraw();
}

/** A dialog with a form, which takes the options of form. It closes once submit has succeeded. */
export function formDialog({ title, wide, submit, dismissal = 'Cancel', ...options }) {
  dialog({ title, wide }, ({ close }) => form({
    ...options,
    beside: () => button(dismissal, { onclick: close }),
    submit: async (values) => {
      await submit(values);
      close();
    },
  }));
}

/** Asks before run() does something that cannot be undone. With typed, the user must type that text. */
export function confirm({ title, text, action, dismissal, typed, danger = true, run }) {
  formDialog({
    title, action, dismissal, danger, submit: run,
    fields: () => [h('div.prose', text), typed && typedConfirmation(typed)],
    ready: (values) => !typed || values.confirmation === typed,
  });
}

export const typedConfirmation = (text) => field(['Type ', h('code', text), ' to confirm'], 'confirmation');

export function closeDialogs() {
  for (const opened of open) if (!opened.lasting) opened.close();
}

export function dialogs() {
  return [...open].map((opened) => h('dialog', {
    key: opened.id, class: opened.wide && 'wide', 'aria-labelledby': opened.id, onclose: opened.close,
    mounted: (element) => {
      opened.element = element;
      element.showModal();
      element.querySelector('input:enabled, select:enabled, textarea:enabled')?.focus();
    },
  }, h('header', h('h2', { id: opened.id }, opened.title), iconButton('close', 'Close', { onclick: opened.close })), h('div.dialog-body', opened.view())));
}
