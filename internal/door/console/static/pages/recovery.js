import { cluster } from '../cluster/watch.js';
import { groupName } from '../cluster/words.js';
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capitalized, listed, sentence } from '../lib/format.js';
import { link } from '../lib/router.js';
import { button } from '../ui/button.js';
import { typedConfirmation } from '../ui/dialog.js';
import { form } from '../ui/form.js';
import { badge, card, facts, notice, pageHeader } from '../ui/layout.js';
import { empty, loading } from '../ui/states.js';
import { table } from '../ui/table.js';

const recoverTimeout = 3_600_000;

/** What a group may lose, worst first. */
const losses = { all: ['Everything', 'bad'], recent: ['Recent writes', 'warn'], nothing: ['Nothing', 'ok'] };

export default function recovery(scope) {
  let done = null;
  // It is not polled: the report must hold still while it is read, and the node refuses one that no longer holds.
  const preview = scope.poll(async (signal) => (await call('Recovery/PreviewRecovery', {}, { signal })).report);
  const again = () => button('Look again', { icon: 'refresh', 'aria-busy': preview.busy, onclick: preview.refresh });

  const groups = table({
    label: 'what may be lost',
    key: (group) => group.shard ?? 0,
    pageSize: 10,
    columns: [
      { title: 'Group', cell: (group) => h('strong.nowrap', capitalized(groupName(group.shard))) },
      { title: 'May lose', cell: (group) => badge(...losses[group.loss]) },
      { title: 'Taken from', cell: (group) => group.source ?? 'No copy' },
      { title: 'Verdict', broad: true, cell: (group) => sentence(group.verdict) },
    ],
  });

  const confirmation = form({
    action: 'Recover the cluster',
    danger: true,
    beside: again,
    ready: (values) => values.confirmation?.trim() === preview.value.confirmation,
    fields: () => [
      h('p', `This cannot be undone. It shuts ${listed(preview.value.lost ?? [], 8)} out for good. If any of them can come back, or is only cut off from here, do not go on.`),
      typedConfirmation(preview.value.confirmation),
    ],
    submit: async (values) => {
      ({ report: done } = await call('Recovery/Recover', { confirmation: values.confirmation.trim() }, { timeout: recoverTimeout }));
      cluster.refresh();
    },
  });

  function reportOf(title, report) {
    const rank = (group) => Object.keys(losses).indexOf(group.loss);
    const shards = report.groups.slice(1);
    const mayTear = shards.length > 1 && shards.some((group) => group.loss !== 'nothing');
    return [
      report.lostSlots && notice('bad', `Slots ${report.lostSlots} may lose all their keys. Restore a dump afterwards, if you have one.`),
      mayTear && notice('warn', 'A transaction across shards whose writes one shard loses may be kept on the others, or lost there too.'),
      card({}, facts([['Survivors', withZones(report.survivors)], ['Shut out for good', withZones(report.lost)]])),
      card({ title, flush: true }, groups(report.groups.toSorted((a, b) => rank(a) - rank(b)))),
    ];
  }

  function content() {
    if (done) return [notice('ok', h('strong', 'The cluster is recovered. '), h('a', { href: link('/deploy') }, 'Add nodes'), ' until every shard has its replicas again.'), reportOf('What may have been lost', done)];
    if (preview.error) {
      const refused = preview.error.outcome === 'refused';
      return card({}, empty(refused ? 'shield' : 'alert', refused ? 'No recovery is offered' : 'The survivors could not be asked', sentence(preview.error.message), again()));
    }
    if (!preview.value) return card({ title: 'Asking the nodes what they have' }, loading());
    return [reportOf('What may be lost', preview.value), card({ title: 'Recover' }, confirmation())];
  }

  return () => [
    pageHeader('Recovery', 'For when a majority is gone for good: rebuilds the cluster from the nodes that answer. It is also the forced switch to a surviving zone.'),
    content(),
  ];
}

function withZones(names = []) {
  const zoneOf = (name) => cluster.value?.byName.get(name)?.zone;
  return names.map((name) => (zoneOf(name) ? `${name} (${zoneOf(name)})` : name)).join(', ') || 'None';
}
