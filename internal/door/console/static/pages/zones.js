import { standbyZone, switchZone } from '../cluster/changes.js';
import { sum } from '../cluster/model.js';
import { withCluster, zoneBadges } from '../cluster/parts.js';
import { groupName, zoneName } from '../cluster/words.js';
import { h } from '../lib/dom.js';
import { bytes, listed, number, sentence } from '../lib/format.js';
import { link } from '../lib/router.js';
import { forAdmins } from '../lib/session.js';
import { button } from '../ui/button.js';
import { icon } from '../ui/icon.js';
import { card, facts, notice, pageHeader } from '../ui/layout.js';
import { empty } from '../ui/states.js';

export default function zones() {
  return () => [
    pageHeader('Zones', 'The preferred zone holds the leaders. A standby zone holds copies that do not vote.'),
    withCluster((model) => [
      model.survival && card({ title: h('span.row', icon('shield'), 'What this layout survives') },
        h('ul.plain', model.survival.summary?.map((line) => h('li', sentence(line))))),
      model.zones.some((zone) => zone.name)
        ? h('div.zones', model.zones.map(zoneCard))
        : card({}, empty('zone', 'The nodes have no zones', ['Restart each with ', h('code', '--zone'), ', then rebalance. With three zones, any one may fail.'])),
      model.zones.some((zone) => zone.up === 0) && model.partial && notice('bad',
        'A switch needs a majority. If that is gone for good, ', h('a', { href: link('/recovery') }, 'force the switch by a recovery'), '.'),
    ]),
  ];
}

function zoneCard(zone) {
  const { name, nodes, up, loss, preferred, standby } = zone;
  return card({ title: h('span.row', zoneName(name), zoneBadges(zone)) },
    facts([
      ['Nodes up', `${number(up)} of ${number(nodes.length)}`],
      ['Leaders', number(sum(nodes, (node) => node.leads))],
      [standby ? 'Copies' : 'Replicas', number(sum(nodes, (node) => node.replicas))],
      ['Used', nodes[0].used === null ? '?' : bytes(sum(nodes, (node) => node.used))],
    ]),
    loss && (loss.survives
      ? notice('ok', 'The cluster survives its loss.')
      : notice('warn', `Its loss would stop ${listed((loss.stops ?? []).map((id) => groupName(id)))}.`)),
    name && h('div.actions', forAdmins(
      preferred ? button('Prefer no zone', { onclick: () => switchZone('') })
        : button('Switch here', { 'aria-label': `Switch here: ${name}`, onclick: () => switchZone(name) }),
      standby ? button('End standby', { onclick: () => standbyZone('') })
        : !preferred && button('Make standby', { 'aria-label': `Make standby: ${name}`, onclick: () => standbyZone(name) }))));
}
