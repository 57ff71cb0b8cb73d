import { dataLink } from '../data/address.js';
import { extent, typeBadge } from '../data/labels.js';
import { listNamespaces, summaryOf } from '../data/store.js';
import { call } from '../lib/api.js';
import { fromBase64 } from '../lib/bytes.js';
import { perChoice } from '../lib/choice.js';
import { h, redraw } from '../lib/dom.js';
import { bytes, counted, number, sentence } from '../lib/format.js';
import { go, here } from '../lib/router.js';
import { button } from '../ui/button.js';
import { showBytes } from '../ui/bytes.js';
import { picker } from '../ui/form.js';
import { card, meter, notice, pageHeader } from '../ui/layout.js';
import { empty, loaded, loading } from '../ui/states.js';

const limit = 20;
const interval = 3000;
// Past so many keys, a walk that nobody has asked for stops.
const unasked = 100_000;

export default function rankings(scope) {
  const namespaces = scope.poll(listNamespaces);
  const cards = perChoice(scope, (inner, namespace) => [hottest(inner, namespace), largest(inner, namespace)]);
  return () => {
    const namespace = here().query.get('namespace') ?? '';
    const names = new Set([...(namespaces.value ?? []).map(({ name }) => name), namespace].filter(Boolean));
    return [
      pageHeader('Top keys', 'The keys that take the most commands, and the most room.',
        picker('Namespace', [['', 'All'], ...[...names].map((name) => [name, name])], namespace, (name) => go('/top-keys', { namespace: name }))),
      h('div.columns.rankings', cards(namespace).map((view) => view())),
    ];
  };
}

/** Each row is { namespace, key, truncated, amount, figure, detail }, greatest first. */
function ranking(label, rows) {
  const name = ({ namespace, key, truncated }) => (truncated ? h('span', showBytes(key, { most: 120 }))
    : h('a', { href: dataLink({ namespace, key }) }, showBytes(key, { most: 120 })));
  return h('ol.ranking', { 'aria-label': label }, rows.map((row) => h('li', { key: JSON.stringify([row.namespace, row.key, row.truncated]) },
    name(row), h('strong', row.figure), h('span.hint', row.detail, ` · namespace ${row.namespace}`), meter('Share of the first', row.amount / rows[0].amount))));
}

function hottest(scope, namespace) {
  const found = scope.poll((signal) => call('Keys/FindHottestKeys', { namespace, limit }, { signal }), interval);
  const row = ({ key, reads = 0, writes = 0, ...rest }) => {
    const amount = Number(reads) + Number(writes);
    return { ...rest, key: fromBase64(key), amount, figure: number(amount), detail: `${counted(reads, 'read')} and ${counted(writes, 'write')}` };
  };
  return () => card({ title: 'Hottest', summary: 'Commands in the last minute, estimated from samples.', flush: true },
    loaded(found, ({ keys = [], silentNodes }) => [
      silentNodes > 0 && notice('warn', `${counted(silentNodes, 'node')} did not answer, so some commands are missing.`),
      keys.length > 0 ? ranking('Hottest keys', keys.map(row)) : empty('flame', 'All is quiet', 'No command has named a key in the last minute.'),
    ]));
}

function largest(scope, namespace) {
  let walk;

  async function proceed(until = Infinity) {
    const mine = walk;
    Object.assign(mine, { until, running: true, error: null });
    try {
      do {
        const { keys = [], cursor, measured = 0, total = 0 } = await call('Keys/FindLargestKeys', { namespace, limit, cursor: mine.cursor }, { signal: scope.signal });
        mine.keys = [...mine.keys, ...keys.map(summaryOf)].sort((a, b) => b.bytes - a.bytes).slice(0, limit);
        Object.assign(mine, { cursor, done: !cursor, measured: mine.measured + Number(measured), total: Number(total) });
        redraw();
      } while (!mine.done && mine.measured < mine.until);
    } catch (error) {
      mine.error = error;
    }
    mine.running = false;
    redraw();
  }

  function begin(until) {
    walk = { keys: [], measured: 0 };
    proceed(until);
  }

  function action() {
    if (walk.running) return button('Pause', { icon: 'pause', onclick: () => { walk.until = 0; } });
    return walk.done ? button('Measure again', { icon: 'refresh', onclick: () => begin() }) : button('Go on', { icon: 'play', onclick: () => proceed() });
  }

  function summary() {
    if (walk.total === undefined) return 'Logical sizes, as quotas count them.';
    return walk.done ? `Among all ${counted(walk.measured, 'key')}.` : `Among the first ${number(walk.measured)} of ${counted(walk.total, 'key')}.`;
  }

  const row = (key) => ({ ...key, amount: key.bytes, figure: bytes(key.bytes), detail: [typeBadge(key.type), ` ${extent(key)}`] });

  begin(unasked);
  return () => card({ title: 'Largest', summary: summary(), actions: action(), flush: true },
    walk.error && notice('bad', `The measuring has stopped. ${sentence(walk.error.message)}`),
    !walk.done && walk.total > 0 && meter('Keys measured', walk.measured / walk.total),
    walk.keys.length > 0 ? ranking('Largest keys', walk.keys.map(row)) : walk.done ? empty('data', 'There are no keys') : walk.running && loading());
}
