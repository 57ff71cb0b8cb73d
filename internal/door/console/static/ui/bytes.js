// Shows and edits the binary strings of lib/bytes.js.

import { encodeBytes } from '../lib/base64.js';
import { fromBase64, notations, runs, toArray } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { bytes as size, sentence } from '../lib/format.js';
import { save } from '../lib/save.js';
import { button, segmented } from './button.js';

// A browser's text field grows slow past this.
const maxTyped = 256 * 1024;

/**
 * Shows bytes as text, with marked escapes for those that are none.
 * It shows no more than most, and says so if that is less than total.
 */
export function showBytes(bytes, { most = 200, total = bytes.length, multiline } = {}) {
  if (total === 0) return h('span.bytes.blank', 'empty');
  const cut = Math.min(most, bytes.length) < total;
  // Half a character would look like bad UTF-8.
  const shown = cut ? bytes.slice(0, most).replace(/[\xc2-\xf4][\x80-\xbf]{0,2}$/, '') : bytes;
  const marked = runs(shown, multiline).map(({ text, escaped }) => (escaped ? h('span.escape', text) : text));
  return h('span.bytes', { class: /^ | $/.test(shown) && !cut && !multiline && 'padded' }, marked, cut && h('span.blank', `… ${size(total)}`));
}

export const download = (bytes, name) => save(new Blob([toArray(bytes)], { type: 'application/octet-stream' }), name);

/**
 * Returns { view, bytes } for a field that takes any bytes, so make it once. bytes() throws if
 * what is typed spells none. With maxFileSize it has many lines, and also takes a file. Without, it is
 * for a name, and an empty one takes another notation than text, so that none is made by accident.
 */
export function bytesField(label, initial = '', { maxFileSize } = {}) {
  const multiline = Boolean(maxFileSize);
  let notation;
  let typed;
  let untypable = null;
  let problem = null;

  function load(bytes) {
    untypable = bytes.length > maxTyped ? bytes : null;
    if (untypable) return;
    notation = notations.text.write(bytes, multiline) === null ? 'escaped' : 'text';
    typed = notations[notation].write(bytes, multiline);
  }

  const bytes = () => untypable ?? notations[notation].read(typed);

  const reporting = (change) => async (argument) => {
    problem = null;
    try {
      await change(argument);
    } catch (error) {
      problem = sentence(error.message);
    }
  };

  const choose = reporting((next) => {
    const spelt = notations[next].write(bytes(), multiline);
    if (spelt === null) throw new Error('some of these bytes are not plain text');
    [notation, typed] = [next, spelt];
  });

  const loadFile = reporting(async ({ target }) => {
    const [file] = target.files;
    target.value = '';
    if (file?.size > maxFileSize) throw new Error(`the file has ${size(file.size)}, and a value at most ${size(maxFileSize)}`);
    if (file) load(fromBase64(encodeBytes(new Uint8Array(await file.arrayBuffer()))));
  });

  const control = () => h(multiline ? 'textarea' : 'input.mono', {
    'aria-label': label, rows: multiline && 8, required: !multiline && notation === 'text', value: typed, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false',
    oninput: (event) => { [typed, problem] = [event.target.value, null]; },
  });

  const view = () => h('div.field.bytes-field',
    h('div.row', h('span.label', label),
      !untypable && segmented(`Notation of ${label}`, Object.entries(notations).map(([name, other]) => [name, other.label]), notation, choose)),
    untypable ? h('p.untypable', `${size(untypable.length)} is too much to edit here. Download it, and load a file in its place.`) : control(),
    h('div.row',
      problem ? h('span.hint.problem', { role: 'alert' }, problem)
        : h('span.hint', !untypable && notation === 'escaped' && 'Write a byte as \\xff, \\r, \\n or \\t, and a backslash twice.'),
      untypable && button('Download', { kind: 'quiet', onclick: () => download(untypable, 'value') }),
      multiline && h('label.button.quiet', 'Load a file', h('input.visually-hidden', { type: 'file', onchange: loadFile }))));

  load(initial);
  return { view, bytes };
}
