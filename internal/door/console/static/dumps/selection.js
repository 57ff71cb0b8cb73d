// Which keys a dump holds: the API's Selection, as fields and in words.

import { decodeText, encodeText } from '../lib/base64.js';
import { h } from '../lib/dom.js';
import { field, select } from '../ui/form.js';

const kindOf = (selection) => (selection.key !== undefined ? 'key' : selection.pattern ? 'pattern' : 'all');

export function selectionFields(values, selection = {}) {
  const { keys = kindOf(selection) } = values;
  return h('div.fields',
    field('Namespace', 'namespace', { value: decodeText(selection.namespace), placeholder: 'Every namespace' }),
    select('Keys', 'keys', [['all', 'All'], ['pattern', 'Those that match'], ['key', 'One']], { value: kindOf(selection) }),
    keys !== 'all' && field(keys === 'key' ? 'Key' : 'Pattern', 'match', { required: true, value: decodeText(selection.key ?? selection.pattern), placeholder: keys === 'key' ? '' : 'user:*' }));
}

/** What was not edited is kept as it was, since it may not be UTF-8. */
export function selectionOf({ namespace, keys, match }, old = {}) {
  const encode = (text, before) => (before && decodeText(before) === text ? before : encodeText(text));
  return { namespace: encode(namespace, old.namespace), ...(keys !== 'all' && { [keys]: encode(match, old[keys]) }) };
}

export function describeSelection(selection = {}) {
  const keys = { all: 'All keys', pattern: `Keys like ${decodeText(selection.pattern)}`, key: `Key ${decodeText(selection.key)}` }[kindOf(selection)];
  return selection.namespace ? `${keys} in ${decodeText(selection.namespace)}` : keys;
}
