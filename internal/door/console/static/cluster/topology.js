// The nodes in their zones.

import { h } from '../lib/dom.js';
import { counted, number } from '../lib/format.js';
import { link } from '../lib/router.js';
import { icon } from '../ui/icon.js';
import { nodeStates } from './model.js';
import { fullness, shardsOf, stateBadge, usage, zoneBadges } from './parts.js';
import { zoneName } from './words.js';

/** Past this many nodes, each is only a square. */
const mostTiles = 18;

const duties = (node) => (node.router ? 'Router' : `${counted(node.replicas, 'replica')}${node.leads > 0 ? `, leads ${number(node.leads)}` : ''}`);

function tile(node) {
  return h('a.node-tile', { key: node.name, href: shardsOf(node) },
    h('span.row', h('span.dot', { class: node.state.tone }), h('strong', node.name),
      node.state === nodeStates.up ? h('span.visually-hidden', node.state.label) : stateBadge(node)),
    h('span.spread.muted.small', h('span', duties(node)), !node.router && h('span', usage(node))),
    fullness(`Capacity used on node ${node.name}`, node));
}

function square(node) {
  const label = `${node.name}: ${node.state.label}. ${duties(node)}, ${usage(node)}.`;
  // The page of nodes has the same, and spares the keyboard hundreds of stops.
  return h('a.node-square', { key: node.name, class: node.state.tone, href: shardsOf(node), title: label, 'aria-label': label, tabindex: -1 }, !node.reachable && icon('close'));
}

export function topology({ nodes, zones }) {
  const compact = nodes.length > mostTiles;
  return h('div.zones', zones.map((zone) => h('section.card.zone', { key: zone.name, class: zone.preferred && 'preferred' },
    h('header',
      h('h2.row', icon(zone.name ? 'zone' : 'node'), zones.length === 1 && !zone.name ? 'Nodes' : zoneName(zone.name), zoneBadges(zone)),
      h('a.muted.small', { href: link('/nodes') }, `${number(zone.up)} of ${number(zone.nodes.length)} up`)),
    h('div', { class: compact ? 'node-squares' : 'node-tiles' }, zone.nodes.map(compact ? square : tile)))));
}
