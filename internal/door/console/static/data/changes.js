// The dialogs that change data. None writes over another's change without a warning.
//
// A subject is { ref, type, length, version, refresh }: the key as the page shows it.

import { fromText } from '../lib/bytes.js';
import { h } from '../lib/dom.js';
import { counted, parseDuration } from '../lib/format.js';
import { button } from '../ui/button.js';
import { bytesField, showBytes } from '../ui/bytes.js';
import { dialog, formDialog } from '../ui/dialog.js';
import { checkbox, field, form, select } from '../ui/form.js';
import { notice } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { toast } from '../ui/toast.js';
import { timeLeft } from './labels.js';
import { transact } from './store.js';
import { typeChoices, types } from './types.js';

const maxFileSize = 32 * 2 ** 20;

const ttlField = () => field('Expires in', 'ttl', { placeholder: 'Never', hint: 'Such as 90 s, 30 min or 7 d.' });

function parseTTL(text = '') {
  if (text.trim() === '') return null;
  const ttl = Math.round(parseDuration(text));
  if (ttl < 1) throw new Error('the time must be at least 1 ms, or empty for never');
  return ttl;
}

const expireKey = (ttl) => [ttl === null ? ['PERSIST'] : ['PEXPIRE', ttl]];

/** Returns { view, read } for an element's parts. Those of an existing one leave out its name. */
function elementFields(parts, existing) {
  const name = parts.name && !existing && bytesField(parts.name);
  const value = parts.value && bytesField(parts.value, existing?.value, { maxFileSize });
  return {
    view: () => [name && name.view(), value && value.view(), parts.score && field(parts.score, 'score', { required: true, value: existing?.value })],
    read: ({ score = '', atFront }) => ({ ...existing, ...(name && { name: name.bytes() }), value: value && value.bytes(), score: fromText(score.trim()), atFront }),
  };
}

/**
 * A form whose commands(values) run only if the test holds. If it does not, the form says so, with
 * what current() gives, and offers to go on under the looser test anyway, if there is one.
 */
function guardedForm(subject, close, { fields, action, danger, commands, test, anyway, current, done }) {
  let conflict = null;
  const submit = async (values) => {
    const insists = conflict && anyway;
    const replies = await transact(subject.ref, commands(values), [insists ? anyway : test]).finally(subject.refresh);
    if (replies) {
      close();
      toast(done);
    } else if (insists) throw new Error('it has been deleted or has expired, so nothing was changed');
    else if (!anyway) throw new Error('the list has changed since it was read, and its values may have moved, so nothing was changed');
    else conflict = { now: await current?.().catch(() => null) };
  };
  const warning = () => conflict && notice('warn', h('strong', 'Someone has changed this since it was read. '), 'Your change has not been made.',
    conflict.now != null && h('p', 'It is now ', showBytes(conflict.now)));
  return form({
    danger, submit,
    action: () => (conflict ? `${action} anyway` : action),
    fields: () => [fields(), warning()],
    beside: () => button('Cancel', { onclick: close }),
  });
}

const testsOf = ({ type, version }, element) => ({ test: type.intact?.(element) || { version }, anyway: type.has?.(element) });

function named({ type, ref }, element) {
  if (type.parts.name) return [`the ${type.noun} `, showBytes(element.name)];
  return type.ordered ? `the value at position ${element.position}` : ['the key ', showBytes(ref.key)];
}

/** The page has only the start of a long value, so this reads the element again. */
export function editElement(subject, element) {
  const { type, ref } = subject;
  const read = () => transact(ref, [['KEYVERSION'], type.read(element)]);
  const editor = (close, [version, value]) => {
    // Only the page's version says that a position still means the row that was chosen.
    if (value === null || (!type.has && version !== subject.version)) {
      subject.refresh();
      return () => empty('refresh', type.has ? 'It is no longer there' : 'The list has changed', 'The page has been brought up to date.');
    }
    const seen = { ...element, value, valueBytes: value.length };
    const inputs = elementFields(type.parts, seen);
    return guardedForm(subject, close, {
      ...testsOf({ type, version }, seen), action: 'Save', done: 'Saved.',
      fields: () => [h('p', 'This is ', named(subject, element), '. Saving keeps any expiry.'), inputs.view()],
      commands: (values) => type.update(inputs.read(values)),
      current: async () => (await read())[1],
    });
  };
  dialog({ title: type.parts.score ? 'Edit the score' : 'Edit the value', wide: !type.parts.score }, ({ close, scope }) => {
    const view = scope.poll(async () => editor(close, await read()));
    return () => loaded(view, (show) => show());
  });
}

export function removeElement(subject, element) {
  const { type, length } = subject;
  dialog({ title: `Remove the ${type.noun}` }, ({ close }) => guardedForm(subject, close, {
    ...testsOf(subject, element), action: 'Remove', danger: true, done: 'Removed.',
    fields: () => [
      h('p', 'This removes ', named(subject, element), '. It cannot be undone.'),
      type.parts.value && h('p', showBytes(element.value, { total: element.valueBytes })),
    ],
    commands: () => type.remove(element, length),
  }));
}

/** Without an element, it is the key's own. */
export function changeExpiry(subject, expires, element) {
  const { type, version } = subject;
  dialog({ title: 'Change the expiry' }, ({ close }) => guardedForm(subject, close, {
    ...(element ? testsOf(subject, element) : { test: { version }, anyway: { exists: true } }), action: 'Save', done: 'The expiry has been changed.',
    fields: () => [
      h('p', element ? ['At present ', named(subject, element)] : 'At present the key', expires ? ` expires ${timeLeft(expires)}.` : ' does not expire.'),
      ttlField(),
    ],
    commands: ({ ttl }) => (element ? type.expire(element, parseTTL(ttl)) : expireKey(parseTTL(ttl))),
  }));
}

export function deleteKey(subject) {
  const { type, ref, length, version } = subject;
  dialog({ title: 'Delete the key' }, ({ close }) => guardedForm(subject, close, {
    test: { version }, anyway: { exists: true }, action: 'Delete', danger: true, done: 'The key has been deleted.',
    fields: () => h('p', 'This deletes ', showBytes(ref.key), type.remove && ` with its ${counted(length, type.noun)}`, '. It cannot be undone.'),
    commands: () => [['DEL']],
  }));
}

export function addElement({ type, ref, refresh }) {
  const inputs = elementFields(type.parts);
  formDialog({
    title: `Add a ${type.noun}`, action: 'Add', wide: Boolean(type.parts.value),
    fields: () => [inputs.view(), type.expire && ttlField(), !type.has && checkbox('Put it at the front', 'atFront')],
    submit: async (values) => {
      const element = inputs.read(values);
      // A key that had expired would come back without its TTL.
      const tests = [{ exists: true }, ...(type.has ? [{ ...type.has(element), negated: true }] : [])];
      if (!await transact(ref, type.add(element, parseTTL(values.ttl)), tests).finally(refresh)) {
        throw new Error(type.has ? `the key has this ${type.noun} already, or is gone, so nothing was changed` : 'the key is gone, so nothing was changed');
      }
      toast('Added.');
    },
  });
}

/** Calls created with the new key's ref. */
export function createKey(namespace, created) {
  const name = bytesField('Key');
  const inputs = Object.fromEntries(Object.entries(types).map(([kind, { parts }]) => [kind, elementFields(parts)]));
  formDialog({
    title: 'New key', action: 'Create', wide: true,
    fields: ({ kind = 'atom' }) => [
      name.view(),
      h('div.fields',
        select('Type', 'kind', typeChoices),
        field('Namespace', null, { required: true, value: namespace, oninput: (event) => { namespace = event.target.value; } }),
        ttlField()),
      h('div.form', { key: kind }, inputs[kind].view(),
        types[kind].spreadAs && field('Buckets', 'buckets', { type: 'number', min: 1, max: 1024, placeholder: 'None', hint: 'Spreads a key that will be very large or busy over the shards.' })),
    ],
    submit: async (values) => {
      const [type, ref] = [types[values.kind], { namespace, key: name.bytes() }];
      const spread = values.buckets ? [['SPREAD', type.spreadAs, Number(values.buckets)]] : [];
      const commands = [...spread, ...type.add(inputs[values.kind].read(values), null), ...expireKey(parseTTL(values.ttl))];
      if (!await transact(ref, commands, [{ exists: false }])) throw new Error('there is a key of this name already, so nothing was changed');
      created(ref);
    },
  });
}
