import { addShards, rebalance } from '../cluster/changes.js';
import { healthOf } from '../cluster/health.js';
import { rankOf, shardStates, sum } from '../cluster/model.js';
import { partialNotice, shardTable, usage } from '../cluster/parts.js';
import { planCard } from '../cluster/plan.js';
import { slotMap } from '../cluster/slotmap.js';
import { topology } from '../cluster/topology.js';
import { cluster, firingAlerts } from '../cluster/watch.js';
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, counted, number, relative, sentence } from '../lib/format.js';
import { link } from '../lib/router.js';
import { forAdmins } from '../lib/session.js';
import { button } from '../ui/button.js';
import { card, notice, pageHeader, stat, toneIcon } from '../ui/layout.js';
import { sparkline } from '../ui/sparkline.js';
import { loaded } from '../ui/states.js';

const mostAlerts = 4;
const mostShards = 8;
const trafficInterval = 4000;

export default function overview(scope) {
  const shards = shardTable();
  const traffic = scope.poll(async (signal) => {
    const { series } = await call('Monitor/GetHistory', { resolution: 'recent', figures: ['requests'] }, { signal });
    return (series?.[0].points ?? []).map((point) => point.mean ?? 0);
  }, trafficInterval);

  return () => [
    pageHeader('Overview', null, cluster.value?.nodes.length > 0 && !cluster.value.partial && forAdmins(
      button('Rebalance', { icon: 'scale', onclick: rebalance }),
      button('Add shards', { icon: 'plus', kind: 'primary', onclick: addShards }))),
    loaded(cluster, (model) => [
      health(model),
      troubles(model),
      model.nodes.length > 0 && [
        figures(model, traffic.value ?? []),
        topology(model),
        model.activePlan && planCard(model.activePlan, { brief: true }),
        card({ title: 'Slots and shards', actions: model.shards.length > mostShards && button(`All ${number(model.shards.length)} shards`, { href: link('/shards') }), flush: true },
          slotMap(model), shards(shortlist(model.shards))),
      ],
    ]),
  ];
}

function shortlist(shards) {
  if (shards.length <= mostShards) return shards;
  return shards.toSorted((a, b) => rankOf(shardStates, a.state) - rankOf(shardStates, b.state) || b.bytes - a.bytes).slice(0, mostShards);
}

function health(model) {
  // A status that is no longer being renewed must not go on saying that all is well.
  const { tone, title, detail, needsRecovery } = cluster.error
    ? { tone: 'warn', title: 'The state of the cluster is unknown.', detail: 'Below is what was last known.' }
    : healthOf(model, firingAlerts());
  return h('section.health', { class: tone }, toneIcon(tone),
    h('div', { role: 'status' }, h('h2', title), h('p.muted', detail ?? (model.survival?.summary ?? []).map(sentence).join(' '))),
    needsRecovery && forAdmins(button('Recovery', { href: link('/recovery'), icon: 'recover' })));
}

function troubles(model) {
  const firing = firingAlerts().toSorted((a, b) => (b.severity === 'critical') - (a.severity === 'critical'));
  return [
    partialNotice(model),
    model.alarms.slice(0, mostAlerts).map((alarm) => notice('warn', sentence(alarm))),
    firing.length > 0 && card({ title: `${counted(firing.length, 'alert is', 'alerts are')} firing`, actions: button('All alerts', { href: link('/alerts') }), flush: true },
      h('ul.troubles', firing.slice(0, mostAlerts).map((alert) => {
        const tone = alert.severity === 'critical' ? 'bad' : 'warn';
        return h('li', { key: `${alert.rule} ${alert.subject}`, class: tone }, toneIcon(tone),
          h('div', h('strong', sentence(alert.summary)), h('p.muted', alert.remedy)), h('span.muted.small.nowrap', relative(alert.fired)));
      }))),
  ];
}

function figures({ nodes, zones, shards, settings, capacity, used, partial }, rates) {
  const up = nodes.filter((node) => node.reachable).length;
  const led = shards.filter((shard) => shard.state.tone !== 'bad').length;
  const outOf = (part, all) => (part === all ? number(all) : `${number(part)} of ${number(all)}`);
  const lag = partial ? '' : `, lag ${number(Math.max(0, ...shards.map((shard) => shard.lag)))}`;
  return h('div.stats',
    stat('Nodes up', outOf(up, nodes.length), zones.some((zone) => zone.name) ? `in ${counted(zones.length, 'zone')}` : 'with no zones'),
    stat('Shards serving', outOf(led, shards.length), `${counted(settings.replicas, 'replica')} each${lag}`),
    stat('Data', partial ? '?' : bytes(sum(shards, (shard) => shard.bytes)), !partial && `${usage({ used, capacity })} with replicas`),
    stat('Requests a second', rates.length > 0 ? number(Math.round(rates.at(-1))) : '–', sparkline(rates)));
}
