// Pieces that several of the cluster's pages share.

import { h } from '../lib/dom.js';
import { bytes, capitalized, counted, listed, number, sentence } from '../lib/format.js';
import { link } from '../lib/router.js';
import { forAdmins } from '../lib/session.js';
import { menu } from '../ui/button.js';
import { badge, meter, notice } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';
import { changeLeader, moveSlots, removeShard, splitShard } from './changes.js';
import { rankOf, shardStates } from './model.js';
import { planCard } from './plan.js';
import { colourOf } from './slotmap.js';
import { cluster } from './watch.js';
import { groupName, rangeText } from './words.js';

export const partialNotice = (model) => model.partial && notice('warn',
  `The controller does not answer, so this is what node ${model.name} last knew. It lacks plans, lag and some sizes, and no change can be made.`);

/** Shows view(model) once the node is in a cluster, under the plan that is running. */
export function withCluster(view) {
  return loaded(cluster, (model) => (model.nodes.length === 0
    ? empty('node', 'This node is not in a cluster yet', model.waiting && sentence(model.waiting))
    : [partialNotice(model), model.activePlan && planCard(model.activePlan, { brief: true }), view(model)]));
}

export const stateBadge = ({ state }) => badge(state.label, state.tone);

export const zoneBadges = (zone) => [zone.preferred && badge('Preferred', 'info'), zone.standby && badge('Standby')];

export function fullness(label, { used, capacity }) {
  const share = used / capacity;
  return capacity > 0 && used !== null && meter(label, share, share >= 0.95 ? 'bad' : share >= 0.8 ? 'warn' : null);
}

export const usage = ({ used, capacity }) => (used === null ? '?' : bytes(used)) + (capacity > 0 ? ` of ${bytes(capacity)}` : '');

function holders(group) {
  const chip = (role) => (name) => {
    const down = !cluster.value.byName.get(name)?.reachable;
    const notes = [role, down && 'unreachable'].filter(Boolean).join(', ');
    return h('span.chip', { class: [role && 'passive', down && 'down'], title: notes || null }, name, notes && h('span.visually-hidden', ` (${notes})`));
  };
  return h('span.chips', group.replicas.map(chip()), group.leaving.map(chip('leaving')), group.copies.map(chip('non-voting copy')));
}

function actions(group) {
  const isShard = group.id > 0;
  return menu(`Actions for ${groupName(group.id)}`, [
    { label: 'Change the leader…', run: () => changeLeader(group) },
    isShard && { label: 'Split…', run: () => splitShard(group) },
    isShard && { label: 'Move slots here…', run: () => moveSlots(group) },
    isShard && { label: 'Remove…', run: () => removeShard(group), danger: true },
  ]);
}

const unknown = () => h('span.muted', { title: 'Unknown without the controller' }, '?');

/** Makes a table of shards, which may have the controller among them. */
export const shardTable = () => table({
  label: 'shards',
  key: (group) => group.id,
  search: (group) => [groupName(group.id), group.state.label, group.pool, ...group.holders].join(' '),
  columns: [
    {
      title: 'Shard', sort: (group) => group.id,
      cell: ({ id, pool }) => h('span.row.nowrap', h('span.swatch', { style: id ? colourOf(id) : null }), h('strong', id ? capitalized(groupName(id)) : 'Controller'), pool && badge(pool)),
    },
    { title: 'State', sort: (group) => rankOf(shardStates, group.state), cell: stateBadge },
    { title: 'Leader', sort: (group) => group.leader ?? '', cell: (group) => group.leader ?? h('span.muted', 'None') },
    { title: 'Replicas', cell: holders },
    {
      title: 'Slots', numeric: true, sort: (group) => group.slots,
      cell: ({ id, slots, ranges }) => id > 0 && h('span', { title: listed(ranges.map(rangeText), 40) }, number(slots),
        h('span.hint', ranges.length === 1 ? rangeText(ranges[0]) : counted(ranges.length, 'range'))),
    },
    { title: 'Size', numeric: true, sort: (group) => group.bytes ?? 0, cell: (group) => group.id > 0 && (group.bytes === null ? unknown() : bytes(group.bytes)) },
    {
      title: 'Lag', numeric: true, sort: (group) => group.lag ?? 0,
      cell: ({ lag, copyLag }) => (lag === null ? unknown() : [number(lag), copyLag && h('span.hint', `copy ${number(copyLag)}`)]),
    },
    { actions: true, cell: (group) => forAdmins(actions(group)) },
  ],
});

export const shardsOf = (node) => link('/shards', { node: node.name });
