import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { exactBytes, exactDuration, parseBytes, parseDuration } from '../lib/format.js';
import { field, form } from '../ui/form.js';
import { card, pageHeader } from '../ui/layout.js';
import { loaded } from '../ui/states.js';
import { toast } from '../ui/toast.js';

const interval = 5000;

// How a kind of setting is shown, and read back.
const size = { show: exactBytes, read: parseBytes };
const time = { show: (nanoseconds = 0) => exactDuration(nanoseconds / 1e6), read: (text) => String(BigInt(Math.round(parseDuration(text) * 1e6))) };
const count = { show: (value = 0) => String(value), read: Number, type: 'number' };
const label = { show: (value = '') => value, read: (text) => text.trim(), optional: true };

const sections = [
  {
    title: 'Moves and repair',
    settings: [
      { name: 'moveRate', title: 'Move rate', kind: size, hint: 'What one move of slots may copy in a second. 0 is no limit.' },
      { name: 'replaceAfterNs', title: 'Replace a silent node after', kind: time, hint: 'Its replicas are then made anew on others. 0 is never.' },
    ],
  },
  {
    title: 'Automatic splits',
    settings: [
      { name: 'splitSize', title: 'Split a shard past', kind: size, hint: '0 turns them off.' },
      { name: 'splitMaxShards', title: 'Most shards', kind: count, hint: 'Splitting stops at so many.' },
      { name: 'splitPauseNs', title: 'Pause', kind: time, hint: 'From the end of any plan to a split.' },
      { name: 'splitPool', title: 'Pool of the new shards', kind: label, hint: 'If empty, that of the old shard.' },
    ],
  },
  {
    title: 'Remote Go clients',
    settings: [
      { name: 'clientTimeoutNs', title: 'Timeout', kind: time, hint: 'Of one try: 100 ms to 30 s.' },
      { name: 'clientRetries', title: 'Retries', kind: count, hint: '0 to 10.' },
      { name: 'clientConnections', title: 'Connections to a node', kind: count, hint: '1 to 16.' },
    ],
  },
];

export default function settings(scope) {
  const current = scope.poll(async (signal) => (await call('Admin/GetSettings', {}, { signal })).settings, interval);
  const forms = sections.map((section) => ({ title: section.title, view: sectionForm(section, current) }));
  return () => [
    pageHeader('Settings', 'They hold for the whole cluster, and take effect at once.'),
    loaded(current, () => forms.map(({ title, view }) => card({ title }, view()))),
  ];
}

function sectionForm({ title, settings: members }, current) {
  // What the user has typed, by name. Only that is sent, and news from the cluster does not overwrite it.
  const edits = new Map();
  const input = ({ name, title: caption, kind, hint }) => field(caption, name, {
    hint, type: kind.type ?? 'text', required: !kind.optional,
    value: edits.get(name) ?? kind.show(current.value[name]),
    oninput: (event) => edits.set(name, event.target.value),
  });
  return form({
    action: 'Save',
    ready: () => edits.size > 0,
    fields: () => h('div.fields', members.map(input)),
    submit: async () => {
      await call('Admin/UpdateSettings', Object.fromEntries(members.filter(({ name }) => edits.has(name)).map(({ name, kind }) => [name, kind.read(edits.get(name))])));
      await current.refresh();
      edits.clear();
      toast(`${title}: saved.`);
    },
  });
}
