import { partialNotice } from '../cluster/parts.js';
import { planCard } from '../cluster/plan.js';
import { cluster } from '../cluster/watch.js';
import { h } from '../lib/dom.js';
import { card, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';

export default function plans() {
  return () => [
    pageHeader('Plans', 'The cluster runs one at a time, with or without this page, and remembers the last five.'),
    loaded(cluster, (model) => [
      partialNotice(model),
      model.plans.toReversed().map((plan) => h('div', { key: plan.id }, planCard(plan))),
      model.plans.length === 0 && !model.partial && card({}, empty('plan', 'No plans yet', 'Adding a shard, draining a node or switching zone makes one.')),
    ]),
  ];
}
