// Changes and steps in words. A kind that a newer node has added is shown by its name.

import { capitalized, counted } from '../lib/format.js';

export const groupName = (id = 0) => (id === 0 ? 'the controller' : `shard ${id}`);

export const zoneName = (zone) => zone || 'No zone';

export const rangeText = ({ first = 0, last = 0 }) => (first === last ? `${first}` : `${first}–${last}`);

const slotsName = (range) => `${range.first === range.last ? 'slot' : 'slots'} ${rangeText(range)}`;

const inPool = ({ pool }) => (pool ? ` in pool ${pool}` : '');

const zoneOrNone = ({ zone }) => (zone ? `zone ${zone}` : 'no zone');

const changes = {
  'add-shards': (c) => `add ${counted(c.count, 'shard')}${inPool(c)}`,
  'remove-shard': (c) => `remove ${groupName(c.shard)}`,
  'split-shard': (c) => `split ${groupName(c.shard)}`,
  'move-slots': (c) => `move ${slotsName(c)} to ${groupName(c.shard)}`,
  'rebalance': (c) => (c.bySize ? 'rebalance by size' : 'rebalance'),
  'shrink': () => 'shrink',
  'drain-node': (c) => `drain node ${c.node}`,
  'undrain-node': (c) => `undrain node ${c.node}`,
  'remove-node': (c) => `remove node ${c.node}`,
  'replace-node': (c) => `replace node ${c.node}${c.with ? ` with ${c.with}` : ''}`,
  'transfer-leadership': (c) => `let node ${c.node} lead ${groupName(c.shard)}`,
  'switch-zone': (c) => (c.zone ? `switch to zone ${c.zone}` : 'prefer no zone'),
  'standby-zone': (c) => `put ${zoneOrNone(c)} on standby`,
};

const steps = {
  'add-shard': (s) => `add ${groupName(s.shard)} on ${s.nodes.join(', ')}${inPool(s)}`,
  'remove-shard': (s) => `remove ${groupName(s.shard)}`,
  'move-slots': (s) => `move ${slotsName(s)} from ${groupName(s.shard)} to ${groupName(s.toShard)}`,
  'move-replica': (s) => `move a replica of ${groupName(s.shard)} from node ${s.node} to node ${s.toNode}`,
  'drop-replica': (s) => `drop the replica of ${groupName(s.shard)} on node ${s.node}`,
  'lead': (s) => `let node ${s.node} lead ${groupName(s.shard)}`,
  'drain': (s) => `close node ${s.node} to new replicas`,
  'undrain': (s) => `open node ${s.node} to new replicas`,
  'remove-node': (s) => `remove node ${s.node}`,
  'prefer': (s) => `prefer ${zoneOrNone(s)}`,
  'standby': (s) => `put ${zoneOrNone(s)} on standby`,
  'promote': (s) => `give the copy of ${groupName(s.shard)} on node ${s.toNode} ${s.node ? `the vote of node ${s.node}` : 'a vote'}`,
  'copy': (s) => {
    if (!s.node) return `keep a copy of ${groupName(s.shard)} on node ${s.toNode}`;
    return s.toNode ? `move the copy of ${groupName(s.shard)} from node ${s.node} to node ${s.toNode}` : `drop the copy of ${groupName(s.shard)} on node ${s.node}`;
  },
};

const describe = (kinds) => (item) => capitalized(kinds[item.kind]?.(item) ?? item.kind.replaceAll('-', ' '));

export const describeChange = describe(changes);
export const describeStep = describe(steps);
