// For the pages that gather from every node.

import { cluster } from '../cluster/watch.js';
import { listed } from '../lib/format.js';
import { go, here } from '../lib/router.js';
import { picker } from '../ui/form.js';
import { notice } from '../ui/layout.js';

/** Returns the node in the address, or '' for all. */
export const chosenNode = () => here().query.get('node') ?? '';

export function nodePicker(all) {
  const { path, query } = here();
  const names = new Set([...(cluster.value?.nodes ?? []).map(({ name }) => name), chosenNode()].filter(Boolean));
  return picker('Node', [['', all], ...[...names].map((name) => [name, name])], chosenNode(), (node) => go(path, { ...Object.fromEntries(query), node }));
}

export function silence(silent = [], what) {
  const names = silent.map(({ node }) => node);
  return names.length > 0 && notice('warn', `${names.length > 1 ? 'Nodes' : 'Node'} ${listed(names)} did not answer, so some ${what} may be missing.`);
}
