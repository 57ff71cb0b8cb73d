import { fullness } from '../cluster/parts.js';
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, compare, counted, exactBytes, number, parseBytes } from '../lib/format.js';
import { link } from '../lib/router.js';
import { button, menu } from '../ui/button.js';
import { confirm, formDialog } from '../ui/dialog.js';
import { field, select } from '../ui/form.js';
import { card, notice, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';
import { toast } from '../ui/toast.js';

const interval = 5000;
/** Each size is a call to every shard, so only so many are asked for: those with a quota, then those with most keys. */
const mostMeasured = 50;

const evictions = {
  'noeviction': 'Refuse writes',
  'allkeys-lrm': 'Evict what was written longest ago',
  'allkeys-random': 'Evict at random',
};

async function fetchNamespaces(signal) {
  const [listing, limits] = await Promise.all([call('Store/ListNamespaces', {}, { signal }), call('Admin/ListQuotas', {}, { signal })]);
  // As maps, since a namespace may be called "constructor".
  const [keys, quotas] = [listing.keys, limits.quotas].map((byName) => new Map(Object.entries(byName ?? {})));
  const all = [...new Set([...keys.keys(), ...quotas.keys()])].map((name) => ({
    name, keys: Number(keys.get(name) ?? 0), capacity: Number(quotas.get(name)?.bytes ?? 0), eviction: quotas.get(name)?.eviction ?? 'noeviction', used: null,
  }));
  for (const namespace of all.toSorted((a, b) => b.capacity - a.capacity || b.keys - a.keys).slice(0, mostMeasured)) {
    if (isNamed(namespace)) namespace.used = Number((await call('Store/DescribeNamespace', { namespace: namespace.name }, { signal })).bytes ?? 0);
  }
  return all.sort((a, b) => compare(a.name, b.name));
}

/** A name that is not UTF-8 arrives changed, and a call with it would be about another namespace. */
const isNamed = ({ name }) => !name.includes('\uFFFD');

export default function namespaces(scope) {
  const all = scope.poll(fetchNamespaces, interval);
  const actions = (namespace) => isNamed(namespace) && menu(`Actions for namespace ${namespace.name}`, [
    { label: 'Set the quota…', run: () => setQuota(namespace, all.refresh) },
    { label: 'Clear…', run: () => clear(namespace, all.refresh), danger: true },
  ]);
  const list = table({
    label: 'namespaces',
    key: (namespace) => namespace.name,
    search: (namespace) => namespace.name,
    none: () => empty('folder', 'No namespace holds a key', 'A namespace needs no creation: it is there once something is written to it.'),
    columns: [
      { title: 'Namespace', sort: (namespace) => namespace.name, cell: ({ name }) => h('a', { href: link('/data', { namespace: name }) }, h('strong', name)) },
      { title: 'Keys', numeric: true, sort: (namespace) => namespace.keys, cell: ({ keys }) => number(keys) },
      { title: 'Size', numeric: true, sort: (namespace) => namespace.used ?? 0, cell: ({ used }) => (used === null ? '–' : bytes(used)) },
      {
        title: 'Quota', sort: (namespace) => namespace.capacity,
        cell: (namespace) => (namespace.capacity ? h('div.room', bytes(namespace.capacity), fullness(`Quota used by ${namespace.name}`, namespace)) : h('span.muted', 'None')),
      },
      { title: 'At the quota', broad: true, cell: ({ capacity, eviction }) => capacity > 0 && evictions[eviction] },
      { actions: true, cell: actions },
    ],
  });
  return () => [
    pageHeader('Namespaces', 'Each has its own keys, and may have a quota.', button('Set a quota', { icon: 'plus', kind: 'primary', onclick: () => setQuota(null, all.refresh) })),
    card({ flush: true }, loaded(all, list)),
  ];
}

function setQuota(namespace, done) {
  formDialog({
    title: namespace ? `The quota of ${namespace.name}` : 'Set a quota',
    action: 'Save',
    fields: ({ eviction = namespace?.eviction ?? 'noeviction' }) => [
      !namespace && field('Namespace', 'name', { required: true }),
      field('Quota', 'quota', { required: true, value: namespace?.capacity ? exactBytes(namespace.capacity) : '', placeholder: '512 MiB', hint: '0 lifts the limit.' }),
      select('At the quota', 'eviction', Object.entries(evictions), { value: namespace?.eviction }),
      eviction !== 'noeviction' && notice('warn', 'Keys will be deleted to keep within the quota. That suits a cache only.'),
    ],
    submit: async ({ name = namespace.name, quota, eviction }) => {
      const size = parseBytes(quota);
      await call('Admin/SetQuota', { namespace: name, bytes: size, eviction: size ? eviction : '' });
      toast(size ? `The quota of ${name} is ${bytes(size)}.` : `${name} has no quota.`);
      done();
    },
  });
}

function clear({ name, keys }, done) {
  confirm({
    title: `Clear ${name}?`,
    text: `Every key in it is deleted at once, and cannot be brought back but from a dump. It has ${counted(keys, 'key')} now.`,
    action: 'Delete every key',
    typed: name,
    run: async () => {
      await call('Store/FlushNamespace', { namespace: name });
      toast(`${name} is cleared.`);
      done();
    },
  });
}
