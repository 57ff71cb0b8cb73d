// The rules of the alerts.

import { firingAlerts } from '../cluster/watch.js';
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capitalized, exactDuration, parseDuration } from '../lib/format.js';
import { forAdmins } from '../lib/session.js';
import { iconButton } from '../ui/button.js';
import { formDialog } from '../ui/dialog.js';
import { checkbox, field } from '../ui/form.js';
import { badge } from '../ui/layout.js';
import { table } from '../ui/table.js';
import { toast } from '../ui/toast.js';
import { unitOf } from './units.js';

export const toneOf = (severity) => (severity === 'critical' ? 'bad' : 'warn');

const settingsOf = ({ enabled = false, threshold = 0, forSeconds = 0 } = {}) => ({ enabled, threshold, forSeconds });
const isDefault = (rule) => JSON.stringify(settingsOf(rule.settings)) === JSON.stringify(settingsOf(rule.defaults));
const wait = ({ forSeconds = 0 } = {}) => exactDuration(forSeconds * 1000);

function state({ name, severity, settings }) {
  if (firingAlerts().some(({ rule }) => rule === name)) return badge('Firing', toneOf(severity));
  return settings?.enabled ? badge('Quiet', 'ok') : badge('Off');
}

function edit(rule, refresh) {
  const [unit, now, defaults] = [unitOf(rule.unit), settingsOf(rule.settings), settingsOf(rule.defaults)];
  const read = (values) => ({
    enabled: values.enabled,
    threshold: rule.unit ? unit.read(values.threshold) : now.threshold,
    forSeconds: Math.ceil(parseDuration(values.wait) / 1000),
  });
  // Only what was changed is sent, which leaves alone what another administrator has changed meanwhile.
  const changes = (values) => Object.fromEntries(Object.entries(read(values)).filter(([name, value]) => value !== now[name]));
  formDialog({
    title: `The rule ${rule.name}`, action: 'Save',
    fields: ({ defaults: disabled }) => [
      h('p', rule.description),
      checkbox('Raise this alert', 'enabled', { checked: now.enabled, disabled }),
      h('div.fields',
        rule.unit && field('Threshold', 'threshold', { value: unit.write(now.threshold), required: true, disabled, hint: `${unit.hint ?? ''} The default is ${unit.show(defaults.threshold)}.` }),
        field('Must last', 'wait', { value: wait(now), required: true, disabled, hint: `Such as 30 s or 5 min. The default is ${wait(defaults)}.` })),
      !isDefault(rule) && checkbox('Go back to the defaults', 'defaults'),
    ],
    submit: async (values) => {
      await call('Monitor/UpdateAlertRule', { name: rule.name, ...(values.defaults ? { defaults: true } : changes(values)) }).finally(refresh);
      toast(`The rule ${rule.name} has been saved.`);
    },
  });
}

export function ruleTable(refresh) {
  return table({
    label: 'Rules',
    key: (rule) => rule.name,
    columns: [
      { title: 'Rule', cell: (rule) => [h('strong', rule.name), ' ', !isDefault(rule) && badge('Changed', 'info'), h('p.muted.small', rule.description)] },
      { title: 'State', cell: state },
      { title: 'Severity', cell: (rule) => capitalized(rule.severity) },
      { title: 'Threshold', numeric: true, cell: (rule) => rule.unit && unitOf(rule.unit).show(settingsOf(rule.settings).threshold) },
      { title: 'Must last', numeric: true, cell: (rule) => wait(rule.settings) },
      { actions: true, cell: (rule) => forAdmins(iconButton('edit', `Edit ${rule.name}`, { onclick: () => edit(rule, refresh) })) },
    ],
  });
}
