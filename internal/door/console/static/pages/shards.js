import { addShards, moveSlots, rebalance } from '../cluster/changes.js';
import { shardTable, withCluster } from '../cluster/parts.js';
import { slotMap } from '../cluster/slotmap.js';
import { cluster } from '../cluster/watch.js';
import { bytes, capitalized, dateTime, sentence } from '../lib/format.js';
import { here, link } from '../lib/router.js';
import { forAdmins } from '../lib/session.js';
import { button } from '../ui/button.js';
import { badge, card, pageHeader } from '../ui/layout.js';
import { empty } from '../ui/states.js';
import { table } from '../ui/table.js';

export default function shards() {
  const list = shardTable();
  const splits = table({
    label: 'automatic splits',
    key: (split) => `${split.time} ${split.shard}`,
    none: () => empty('shard', 'None so far'),
    columns: [
      { title: 'When', cell: (split) => dateTime(split.time) },
      { title: 'Shard', cell: (split) => split.shard },
      { title: 'Size', numeric: true, cell: (split) => bytes(split.bytes) },
      { title: 'Outcome', cell: ({ outcome }) => badge(capitalized(outcome.replace('-', ' ')), outcome === 'started' ? 'ok' : 'warn') },
      { title: 'Why', broad: true, cell: (split) => sentence(split.reason ?? '') },
    ],
  });

  function groups(model) {
    const node = here().query.get('node');
    const all = [model.controller, ...model.shards];
    return card({ title: node && `On node ${node}`, actions: button('Show all', { href: link('/shards') }), flush: true },
      list(node ? all.filter((group) => group.holders.includes(node)) : all));
  }

  const record = ({ settings, splits: made }) => card({
    title: 'Automatic splits',
    summary: settings.splitSize ? `A shard is split once it is past ${bytes(settings.splitSize)}.` : 'They are off.',
    actions: forAdmins(button('Settings', { href: link('/settings') })),
    flush: true,
  }, (settings.splitSize || made.length > 0) && splits(made.toReversed()));

  return () => [
    pageHeader('Shards', 'Keys fall into 16,384 slots, and each slot belongs to one shard.', cluster.value && forAdmins(
      button('Move slots', { onclick: () => moveSlots() }),
      button('Rebalance', { icon: 'scale', onclick: rebalance }),
      button('Add shards', { icon: 'plus', kind: 'primary', onclick: addShards }))),
    withCluster((model) => [card({ title: 'Slot map', flush: true }, slotMap(model)), groups(model), record(model)]),
  ];
}
