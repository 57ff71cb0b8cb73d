// The changes of a cluster's shape, each as the dialog that proposes it.

import { h } from '../lib/dom.js';
import { checkbox, field, select } from '../ui/form.js';
import { slotCount } from './model.js';
import { propose } from './propose.js';
import { cluster } from './watch.js';
import { groupName } from './words.js';

const whole = (label, name, props) => field(label, name, { type: 'number', min: 1, required: true, ...props });

function poolChoice(none) {
  const pools = [...new Set(cluster.value.nodes.map((node) => node.pool).filter(Boolean))];
  return pools.length > 0 && select('Pool', 'pool', [['', none], ...pools.map((pool) => [pool, pool])], { hint: 'What is new stays on the nodes with this label.' });
}

export const addShards = () => propose({
  title: 'Add shards',
  about: 'Each new shard takes its share of the slots, while the others go on serving. Few shards batch better than many.',
  fields: () => h('div.fields', whole('How many', 'count', { value: 1, max: 1024 }), poolChoice('Any')),
  change: ({ count, pool }) => ({ kind: 'add-shards', count: Number(count), pool }),
});

export const splitShard = ({ id }) => propose({
  title: `Split shard ${id}`,
  about: 'About half of its bytes move to a new shard, on nodes that have room.',
  fields: poolChoice() ? () => poolChoice('That of the shard') : null,
  change: ({ pool }) => ({ kind: 'split-shard', shard: id, pool }),
});

export const removeShard = ({ id }) => propose({
  title: `Remove shard ${id}`,
  about: 'Its slots and their keys move to the other shards first, so no data is lost.',
  change: () => ({ kind: 'remove-shard', shard: id }),
  danger: true,
});

export const moveSlots = (to) => propose({
  title: 'Move slots',
  about: 'Places slots by hand, for example to part two busy ones. A rebalance evens the shards out again.',
  fields: () => h('div.fields',
    whole('First slot', 'first', { min: 0, max: slotCount - 1 }),
    whole('Last slot', 'last', { min: 0, max: slotCount - 1 }),
    select('To', 'shard', cluster.value.shards.map(({ id }) => [id, `Shard ${id}`]), { value: to?.id })),
  change: ({ first, last, shard }) => ({ kind: 'move-slots', first: Number(first), last: Number(last), shard: Number(shard) }),
});

export const changeLeader = ({ id, replicas, leader }) => propose({
  title: `Change the leader of ${groupName(id)}`,
  about: 'The leader hands over without an election. The next election may move it again.',
  fields: () => select('New leader', 'node', replicas.filter((name) => name !== leader).map((name) => [name, name]), { required: true }),
  change: ({ node }) => ({ kind: 'transfer-leadership', shard: id, node }),
});

export const rebalance = () => propose({
  title: 'Rebalance',
  about: 'Gives the shards equal numbers of slots, and spreads replicas and leaders over nodes and zones.',
  fields: () => checkbox('Even out bytes, not slots', 'bySize'),
  change: ({ bySize }) => ({ kind: 'rebalance', bySize }),
});

export const shrink = () => propose({
  title: 'Shrink the cluster',
  about: 'Merges the shards, and removes the nodes, that the data does not need. A removed node stops.',
  fields: () => h('div.fields',
    whole('Fewest shards', 'shards', { required: false, placeholder: 'No bound' }),
    whole('Fewest nodes', 'nodes', { required: false, placeholder: 'No bound' })),
  change: ({ shards, nodes }) => ({ kind: 'shrink', keepShards: Number(shards), keepNodes: Number(nodes) }),
  danger: true,
});

export const drainNode = ({ name }) => propose({
  title: `Drain node ${name}`,
  about: 'Its replicas move to other nodes, and it gets no new ones. It stays a member, and goes on serving clients.',
  change: () => ({ kind: 'drain-node', node: name }),
});

export const undrainNode = ({ name }) => propose({
  title: `Undrain node ${name}`,
  about: 'It may have replicas again. Rebalance afterwards to give it its share.',
  change: () => ({ kind: 'undrain-node', node: name }),
});

const farewell = (name) => (name === cluster.value.name ? ' This console is served by that node, so open another’s afterwards.' : '');

export function replaceNode({ name }) {
  const others = cluster.value.nodes.filter((node) => node.name !== name && !node.router && !node.draining);
  propose({
    title: `Replace node ${name}`,
    about: `Its replicas are made anew elsewhere, whether it is alive or dead, and it is then removed.${farewell(name)}`,
    fields: () => select('With', 'with', [['', 'The emptier nodes'], ...others.map((node) => [node.name, node.name])]),
    change: (values) => ({ kind: 'replace-node', node: name, with: values.with }),
    danger: true,
  });
}

export const removeNode = ({ name }) => propose({
  title: `Remove node ${name}`,
  about: `Its replicas move away first. It then stops, and its folder cannot come back.${farewell(name)}`,
  change: () => ({ kind: 'remove-node', node: name }),
  danger: true,
});

export const switchZone = (zone) => propose({
  title: zone ? `Switch to zone ${zone}` : 'Prefer no zone',
  about: zone ? 'The leaders move there with nothing lost, and failover stays there while it can.' : 'Leaders may again be in any zone.',
  change: () => ({ kind: 'switch-zone', zone }),
});

export const standbyZone = (zone) => propose({
  title: zone ? `Make ${zone} the standby zone` : 'Have no standby zone',
  about: zone ? 'It holds a non-voting copy of every shard, so no write waits for it.' : 'The zone becomes an ordinary one: its copies are dropped, and its nodes may hold voters again.',
  change: () => ({ kind: 'standby-zone', zone }),
});
