import { alerts } from '../cluster/watch.js';
import { h } from '../lib/dom.js';
import { capitalized, dateTime, duration, relative, sentence } from '../lib/format.js';
import { ruleTable, toneOf } from '../monitor/rules.js';
import { webhookCard } from '../monitor/webhook.js';
import { badge, card, pageHeader, toneIcon } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';

const keyOf = ({ rule, subject, fired }) => JSON.stringify([rule, subject, fired]);
const when = (time) => h('time', { datetime: time, title: dateTime(time) }, relative(time));

function firingAlert(alert) {
  const tone = toneOf(alert.severity);
  return h('li.card.firing', { key: keyOf(alert), class: tone }, toneIcon(tone),
    h('div',
      h('h2', sentence(alert.summary)),
      h('p', h('strong', 'What to do: '), alert.remedy),
      h('p.row.muted.small', badge(capitalized(alert.severity), tone), h('span', 'Fired ', when(alert.fired), '. More in ', h('code', alert.runbook)))));
}

function firingAlerts(firing) {
  if (firing.length === 0) return h('section.card.all-clear', empty('ok', 'No alert is firing', 'One that does appears here, with what to do about it.'));
  const isCritical = (alert) => alert.severity === 'critical';
  return h('ul.stack.alerts', { 'aria-label': 'Firing' }, firing.toSorted((a, b) => isCritical(b) - isCritical(a)).map(firingAlert));
}

export default function alertsPage() {
  const rules = ruleTable(alerts.refresh);
  const webhook = webhookCard(alerts.refresh);
  const recent = table({
    label: 'Cleared alerts', key: keyOf, pageSize: 5,
    columns: [
      { title: 'Alert', cell: (alert) => [sentence(alert.summary), h('p.muted.small', alert.rule)] },
      { title: 'Severity', cell: (alert) => capitalized(alert.severity) },
      { title: 'Lasted', numeric: true, cell: (alert) => duration(new Date(alert.cleared) - new Date(alert.fired)) },
      { title: 'Cleared', numeric: true, cell: (alert) => when(alert.cleared) },
    ],
  });
  return () => [
    pageHeader('Alerts', alerts.value?.evaluator && `Node ${alerts.value.evaluator} checks the rules at present.`),
    loaded(alerts, ({ firing = [], cleared = [], rules: all = [], webhook: status }) => [
      firingAlerts(firing),
      cleared.length > 0 && card({ title: 'Recently cleared', flush: true }, recent(cleared)),
      webhook(status),
      card({ title: 'Rules', flush: true }, rules(all)),
    ]),
  ];
}
