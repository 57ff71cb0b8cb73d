import { drainNode, rebalance, removeNode, replaceNode, shrink, undrainNode } from '../cluster/changes.js';
import { nodeStates, rankOf } from '../cluster/model.js';
import { fullness, shardsOf, stateBadge, usage, withCluster } from '../cluster/parts.js';
import { h } from '../lib/dom.js';
import { duration, number } from '../lib/format.js';
import { link } from '../lib/router.js';
import { forAdmins } from '../lib/session.js';
import { button, menu } from '../ui/button.js';
import { badge, card, pageHeader } from '../ui/layout.js';
import { table } from '../ui/table.js';

const actions = (node) => menu(`Actions for node ${node.name}`, [
  !node.router && !node.draining && { label: 'Drain…', run: () => drainNode(node) },
  node.draining && { label: 'Undrain…', run: () => undrainNode(node) },
  !node.router && { label: 'Replace…', run: () => replaceNode(node) },
  { label: 'Remove…', run: () => removeNode(node), danger: true },
]);

const room = (node) => h('div.room', usage(node), fullness(`Capacity used on node ${node.name}`, node));

export default function nodes() {
  const list = table({
    label: 'nodes',
    key: (node) => node.name,
    search: (node) => [node.name, node.addr, node.zone, node.pool, node.state.label].join(' '),
    columns: [
      { title: 'Node', sort: (node) => node.name, cell: (node) => [h('strong', node.name), ' ', node.router && badge('Router'), h('span.hint', node.addr)] },
      { title: 'State', sort: (node) => rankOf(nodeStates, node.state), cell: stateBadge },
      { title: 'Zone', sort: (node) => node.zone, cell: (node) => node.zone || '–' },
      { title: 'Pool', sort: (node) => node.pool, cell: (node) => node.pool || '–' },
      { title: 'Replicas', numeric: true, sort: (node) => node.replicas, cell: (node) => h('a', { href: shardsOf(node) }, number(node.replicas)) },
      { title: 'Leads', numeric: true, sort: (node) => node.leads, cell: (node) => number(node.leads) },
      { title: 'Clock ahead', numeric: true, sort: (node) => Math.abs(node.clockAhead), cell: (node) => (node.reachable ? duration(Math.round(node.clockAhead) || 0) : '–') },
      { title: 'Used', broad: true, sort: (node) => node.used, cell: (node) => !node.router && room(node) },
      { actions: true, cell: (node) => forAdmins(actions(node)) },
    ],
  });
  return () => [
    pageHeader('Nodes', 'Each serves every key, and holds replicas of some shards.', forAdmins(
      button('Shrink', { onclick: shrink }),
      button('Rebalance', { icon: 'scale', onclick: rebalance }),
      button('Add nodes', { icon: 'plus', kind: 'primary', href: link('/deploy') }))),
    withCluster((model) => card({ flush: true }, list(model.nodes))),
  ];
}
