// Turns the response of Admin/GetStatus into what the pages show: numbers as numbers, no field
// absent, and the state of each node and shard worked out.

import { compare } from '../lib/format.js';

export const slotCount = 16384;

/** The states of a shard, worst first. */
export const shardStates = {
  stopped: { label: 'No majority', tone: 'bad' },
  leaderless: { label: 'No leader', tone: 'bad' },
  degraded: { label: 'Degraded', tone: 'warn' },
  changing: { label: 'Changing', tone: 'info' },
  healthy: { label: 'Healthy', tone: 'ok' },
};

export const nodeStates = {
  unreachable: { label: 'Unreachable', tone: 'bad' },
  draining: { label: 'Draining', tone: 'warn' },
  drained: { label: 'Drained' },
  up: { label: 'Up', tone: 'ok' },
};

export const rankOf = (states, state) => Object.values(states).indexOf(state);

export const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);

export function modelOf(status) {
  const nodes = (status.nodes ?? []).map((node) => nodeOf(node, status.partial)).sort((a, b) => compare(a.name, b.name));
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const shards = (status.shards ?? []).map((shard) => groupOf(shard, byName, status.partial));
  const controller = groupOf(status.controller ?? {}, byName, status.partial);
  tally(byName, shards, controller);
  const plans = (status.plans ?? []).map(planOf);
  return {
    alarms: [], splits: [], settings: {}, ...status,
    nodes, byName, shards, controller, plans,
    zones: zonesOf(nodes, status),
    activePlan: plans.find((plan) => !plan.finished),
    capacity: Number(status.capacity ?? 0),
    used: Number(status.used ?? 0),
  };
}

function nodeOf(node, partial) {
  return {
    zone: '', pool: '', ...node,
    capacity: Number(node.capacity ?? 0),
    used: partial ? null : Number(node.used ?? 0),
    clockAhead: Number(node.clockAheadNs ?? 0) / 1e6,
    replicas: 0,
    leads: 0,
  };
}

// Without the controller, a node knows the size of its own replicas only, and no lag.
function groupOf(shard, byName, partial) {
  const group = {
    id: 0, slots: 0, replicas: [], leaving: [], copies: [], ...shard,
    ranges: (shard.ranges?.split(',') ?? []).map((range) => range.split('-').map(Number)).map(([first, last = first]) => ({ first, last })),
    bytes: partial && !shard.term ? null : Number(shard.bytes ?? 0),
    lag: partial ? null : Number(shard.lag ?? 0),
  };
  group.holders = [...group.replicas, ...group.leaving, ...group.copies];
  group.state = stateOf(group, (name) => byName.get(name)?.reachable);
  return group;
}

function stateOf({ leader, replicas, changing }, isUp) {
  const up = replicas.filter(isUp).length;
  // While it changes, the votes may be with others than the replicas that it is to have.
  if (up * 2 <= replicas.length && !(changing && isUp(leader))) return shardStates.stopped;
  if (!leader) return shardStates.leaderless;
  if (up < replicas.length) return shardStates.degraded;
  return changing ? shardStates.changing : shardStates.healthy;
}

function tally(byName, shards, controller) {
  for (const shard of shards) {
    for (const name of shard.holders) if (byName.has(name)) byName.get(name).replicas++;
    if (byName.has(shard.leader)) byName.get(shard.leader).leads++;
  }
  for (const node of byName.values()) {
    const isEmpty = node.replicas === 0 && !controller.holders.includes(node.name);
    node.state = !node.reachable ? nodeStates.unreachable : !node.draining ? nodeStates.up : isEmpty ? nodeStates.drained : nodeStates.draining;
  }
}

function zonesOf(nodes, { settings, survival }) {
  return [...Map.groupBy(nodes, (node) => node.zone)].sort(([a], [b]) => compare(a, b)).map(([name, members]) => ({
    name,
    nodes: members,
    up: members.filter((node) => node.reachable).length,
    preferred: name === settings?.preferredZone,
    standby: name === settings?.standbyZone,
    loss: survival?.zones?.find((loss) => (loss.zone ?? '') === name),
  }));
}

export function planOf(plan) {
  const steps = (plan.steps ?? []).map((step) => ({
    shard: 0, toShard: 0, first: 0, last: 0, ...step,
    progress: { done: 1, skipped: 1 }[step.state] ?? (step.total ? Math.min(1, (step.copied ?? 0) / step.total) : 0),
  }));
  return {
    done: 0, skipped: 0, warnings: [], ...plan, steps,
    finished: plan.state === 'done' || plan.state === 'cancelled',
    progress: steps.length ? sum(steps, (step) => step.progress) / steps.length : 1,
  };
}
