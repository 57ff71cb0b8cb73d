import { cluster } from '../cluster/watch.js';
import { zoneName } from '../cluster/words.js';
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, counted, listed, sentence } from '../lib/format.js';
import { field, form, select } from '../ui/form.js';
import { badge, card, notice, pageHeader } from '../ui/layout.js';
import { empty, loaded, loading } from '../ui/states.js';
import { table } from '../ui/table.js';
import { toast } from '../ui/toast.js';

const interval = 2000;
const deployTimeout = 40_000;

export default function deploy(scope) {
  // What the user has asked for. The node proposes the rest.
  const wishes = { nodes: '', shards: '', replicas: '', zone: '', pool: '', machines: new Set() };
  let foundedElsewhere = null;

  const pool = scope.poll(async (signal) => {
    const { idle = false, machines = [] } = await call('Pool/ListPool', {}, { signal });
    for (const addr of wishes.machines) if (!machines.some((machine) => machine.addr === addr)) wishes.machines.delete(addr);
    if (JSON.stringify(machines.map((machine) => machine.addr)) !== JSON.stringify(pool.value?.machines.map((machine) => machine.addr))) proposal.refresh();
    return { idle, machines };
  }, interval);
  // It is made anew when the wishes or the machines change, and not by a timer, so it holds still to be read.
  const proposal = scope.poll((signal) => call('Pool/ProposeDeployment', requestOf(wishes), { signal }));

  async function carryOut() {
    const { idle, machines } = pool.value;
    const { nodes = [], warnings = [] } = await call('Pool/Deploy', { deployment: proposal.value.deployment }, { timeout: deployTimeout });
    toast(idle ? `The cluster is founded on ${listed(nodes)}.` : `The cluster has grown by ${listed(nodes)}.`);
    for (const warning of warnings) toast(sentence(warning), 'warn');
    if (idle && !nodes.includes(cluster.value?.name)) foundedElsewhere = machines.filter((machine) => nodes.includes(machine.name));
    await Promise.all([cluster.refresh(), pool.refresh()]);
  }

  const confirmation = form({
    action: () => (pool.value.idle ? 'Found the cluster' : 'Grow the cluster'),
    ready: () => proposal.value && !proposal.error && !proposal.busy,
    fields: () => (proposal.error ? notice('warn', sentence(proposal.error.message)) : proposal.value ? proposed(proposal.value) : loading()),
    submit: carryOut,
  });
  const list = machineTable(wishes.machines, proposal.refresh);

  return () => [
    pageHeader(pool.value?.idle ? 'Found a cluster' : 'Deploy', pool.value?.idle
      ? 'This node is idle. Choose among the idle nodes that it knows, or take the proposal.'
      : 'Idle nodes wait in a pool until the cluster grows onto them.'),
    foundedElsewhere && notice('info', 'This node was not chosen, and is still idle. Open the console of a member: ',
      listed(foundedElsewhere.map(({ name, addr }) => `${name} (peer address ${addr})`)), '.'),
    loaded(pool, ({ idle, machines }) => (machines.length === 0 ? noMachines() : h('div.deployment',
      h('div.stack',
        card({ title: 'What you want', summary: 'Leave anything empty to have it proposed.' }, wishFields(wishes, idle, machines, proposal.refresh)),
        card({ title: 'Idle nodes', summary: 'Tick some to use exactly those.', flush: true }, list(machines))),
      card({ title: 'The proposal' }, confirmation())))),
  ];
}

function requestOf({ nodes, shards, replicas, zone, pool, machines }) {
  const sizes = { shards: shards === '' ? undefined : Number(shards), replicas: Number(replicas) };
  return machines.size > 0 ? { ...sizes, machines: [...machines] } : { ...sizes, nodes: Number(nodes), zone, pool };
}

function wishFields(wishes, idle, machines, changed) {
  const chosen = wishes.machines.size > 0;
  const labels = (label) => [['', 'Any'], ...[...new Set(machines.map((machine) => machine[label]).filter(Boolean))].map((name) => [name, name])];
  const oninput = ({ target }) => {
    wishes[target.name] = target.value;
    changed();
  };
  return h('div.fields', { oninput },
    field('Nodes', 'nodes', { type: 'number', min: 1, max: 32, disabled: chosen }),
    field(idle ? 'Shards' : 'New shards', 'shards', { type: 'number', min: idle ? 1 : 0, hint: !idle && 'With 0, the present ones are spread out.' }),
    select('From zone', 'zone', labels('zone'), { disabled: chosen }),
    select('From pool', 'pool', labels('pool'), { disabled: chosen }),
    idle && select('Replicas of each shard', 'replicas', [['', '3'], ['5', '5'], ['1', '1']]));
}

function proposed({ deployment: { kind, shards, replicas }, choices = [], warnings = [] }) {
  const nodes = counted(choices.length, 'node');
  return [
    h('p', kind === 'found'
      ? `A cluster of ${nodes}, with ${counted(shards || 1, 'shard')} of ${counted(replicas || 3, 'replica')}.`
      : `Add ${nodes}, then ${shards ? `add ${counted(shards, 'shard')}` : 'rebalance'}.`),
    h('ul.choices', choices.map(({ machine, reason }) => h('li', { key: machine.addr },
      h('span.row', h('strong', machine.name), machine.zone && badge(machine.zone)), h('span.hint', sentence(reason))))),
    warnings.map((warning) => notice('warn', sentence(warning))),
  ];
}

function machineTable(ticked, changed) {
  const tick = ({ name, addr, enlisted }) => h('label.checkbox', h('input', {
    type: 'checkbox', 'aria-label': `Use ${name}`, checked: ticked.has(addr), disabled: enlisted,
    onchange: () => {
      if (!ticked.delete(addr)) ticked.add(addr);
      changed();
    },
  }), h('span', h('strong', name), ' ', enlisted && badge('Being deployed', 'info'), h('span.hint', addr)));
  const size = (title, name) => ({ title, numeric: true, sort: (machine) => Number(machine[name] ?? 0), cell: (machine) => (machine[name] ? bytes(machine[name]) : '–') });
  return table({
    label: 'idle nodes',
    key: (machine) => machine.addr,
    search: ({ name, addr, zone, pool }) => [name, addr, zone, pool].join(' '),
    columns: [
      { title: 'Node', sort: (machine) => machine.name, cell: tick },
      { title: 'Zone', sort: (machine) => machine.zone ?? '', cell: (machine) => zoneName(machine.zone) },
      { title: 'Pool', sort: (machine) => machine.pool ?? '', cell: (machine) => machine.pool ?? '–' },
      size('Free memory', 'freeMemory'),
      size('Capacity', 'capacity'),
    ],
  });
}

function noMachines() {
  const peer = cluster.value?.byName.get(cluster.value.name)?.addr ?? 'PEER';
  return card({}, empty('deploy', 'No node is idle', 'Start one like this, with the cluster’s peer secret if it has one, and it appears here.',
    h('pre', `patchouli serve --name NAME --data DIR --peer HOST:PORT --idle --join ${peer}`)));
}
