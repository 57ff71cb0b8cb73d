import { call } from '../lib/api.js';
import { decodeText } from '../lib/base64.js';
import { fromBase64 } from '../lib/bytes.js';
import { perChoice } from '../lib/choice.js';
import { h } from '../lib/dom.js';
import { counted, dateTime, duration, exactDuration, parseDuration, relative } from '../lib/format.js';
import { forAdmins } from '../lib/session.js';
import { chosenNode, nodePicker, silence } from '../monitor/nodes.js';
import { button } from '../ui/button.js';
import { showBytes } from '../ui/bytes.js';
import { confirm, formDialog } from '../ui/dialog.js';
import { checkbox, field } from '../ui/form.js';
import { card, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';

const interval = 5000;
const limit = 256;

function command({ args = [], commands }) {
  const [name, ...rest] = args.map((arg) => showBytes(fromBase64(arg)));
  return [h('div.command', h('strong', name), rest.map((arg) => [' ', arg])), commands > 1 && h('p.muted.small', `The largest of ${commands} commands that came together`)];
}

function caller({ clientName, user, addr, door, node }) {
  const [best, ...others] = [clientName, user, addr, `${door} on node ${node}`].filter(Boolean);
  return [best, h('p.muted.small', others.join(' · '))];
}

function summary({ slowerThanUs = 0, maxEntries = 0 }) {
  if (slowerThanUs < 0) return 'The log is switched off.';
  return `Commands that took ${duration(slowerThanUs / 1000)} or more. Each node keeps its last ${counted(maxEntries, 'entry', 'entries')}.`;
}

function configure({ slowerThanUs = 0, maxEntries = 0 }, refresh) {
  formDialog({
    title: 'Settings of the slow log', action: 'Save',
    fields: ({ enabled = slowerThanUs >= 0 }) => [
      checkbox('Log slow commands', 'enabled', { checked: slowerThanUs >= 0 }),
      h('div.fields',
        field('Threshold', 'threshold', { value: slowerThanUs < 0 ? '' : exactDuration(slowerThanUs / 1000), required: true, disabled: !enabled, hint: 'Such as 10 ms.' }),
        field('Entries on each node', 'entries', { type: 'number', min: 0, max: 1024, value: maxEntries, required: true })),
    ],
    submit: ({ enabled, threshold, entries }) => call('Metrics/UpdateSlowLog', {
      slowerThanUs: enabled ? Math.round(parseDuration(threshold) * 1000) : -1, maxEntries: Number(entries),
    }).finally(refresh),
  });
}

function clear(node, refresh) {
  confirm({
    title: 'Clear the slow log', action: 'Clear',
    text: h('p', `This drops the entries of ${node ? `node ${node}` : 'every node'}.`),
    run: async () => {
      const { silent = [] } = await call('Metrics/ResetSlowLog', { node }).finally(refresh);
      if (silent.length > 0) throw new Error(`${counted(silent.length, 'node')} did not answer, and may still have entries`);
    },
  });
}

export default function slowLog(scope) {
  const logs = perChoice(scope, (inner, node) => inner.poll((signal) => call('Metrics/GetSlowLog', { node, limit }, { signal }), interval));
  const entries = table({
    label: 'Slow commands',
    key: ({ node, id, at }) => `${node} ${id} ${at}`,
    search: ({ args = [], namespace, user, addr, clientName }) => [...args.map(decodeText), decodeText(namespace), user, addr, clientName].join(' '),
    none: () => empty('clock', 'No slow commands', 'Any that takes longer than the threshold appears here.'),
    columns: [
      { title: 'Command', cell: command },
      { title: 'Took', numeric: true, sort: ({ durationNs = 0 }) => Number(durationNs), cell: ({ durationNs = 0 }) => h('strong', duration(durationNs / 1e6)) },
      { title: 'Namespace', cell: ({ namespace }) => namespace && showBytes(fromBase64(namespace)) },
      { title: 'When', numeric: true, sort: ({ at }) => Date.parse(at), cell: ({ at }) => h('span', { title: dateTime(at) }, relative(at)) },
      { title: 'Caller', broad: true, cell: caller },
    ],
  });
  return () => {
    const log = logs(chosenNode());
    const settings = log.value && (log.value.settings ?? {});
    return [
      pageHeader('Slow log', settings && summary(settings), forAdmins(
        nodePicker('All'),
        button('Configure', { icon: 'settings', disabled: !settings, onclick: () => configure(settings, log.refresh) }),
        button('Clear', { icon: 'trash', onclick: () => clear(chosenNode(), log.refresh) }))),
      loaded(log, ({ entries: all = [], silent }) => [silence(silent, 'entries'), card({ flush: true }, entries(all))]),
    ];
  };
}
