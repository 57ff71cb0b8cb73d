import { counted, listed, sentence } from '../lib/format.js';
import { shardStates } from './model.js';

const named = (noun, names) => (names.length === 1 ? `${noun} ${names[0]}` : `${noun}s ${listed(names)}`);

/** Says in one sentence how the cluster is: { tone, title, detail, needsRecovery }. */
export function healthOf({ name, ready, waiting, partial, nodes, shards, controller, alarms }, firing) {
  if (nodes.length === 0) return { tone: 'warn', title: `Node ${name} is not in a cluster yet.`, detail: waiting && sentence(waiting) };

  const inState = (state) => shards.filter((shard) => shard.state === state).map((shard) => shard.id);
  const [stopped, leaderless] = [inState(shardStates.stopped), inState(shardStates.leaderless)];
  const down = nodes.filter((node) => !node.reachable).map((node) => node.name);
  const silence = down.length > 0 && `${named('Node', down)} ${down.length === 1 ? 'does' : 'do'} not answer`;
  const lack = (ids, what) => (ids.length === shards.length ? `No shard has a ${what}` : `${named('Shard', ids)} ${ids.length === 1 ? 'has' : 'have'} no ${what}`);

  if (stopped.length > 0 || controller.state === shardStates.stopped) {
    return {
      tone: 'bad',
      title: stopped.length > 0 ? `${lack(stopped, 'majority')}, so ${stopped.length === shards.length ? 'no key is' : 'some keys are not'} served.` : 'The controller has no majority, so nothing can be changed or repaired.',
      detail: `${silence} node ${name}. Bring back what you can. If a majority is gone for good, recover from the survivors.`,
      needsRecovery: true,
    };
  }
  if (leaderless.length > 0) return { tone: 'bad', title: `${lack(leaderless, 'leader')}.`, detail: 'Requests wait for an election, which takes a second or two.' };
  if (!ready) return { tone: 'warn', title: `Node ${name} is not ready.`, detail: waiting && sentence(waiting) };
  if (silence) return { tone: 'warn', title: `${silence}, but every key is served.` };
  if (partial) return { tone: 'warn', title: 'Every shard has a leader, but the controller does not answer.' };
  const troubles = firing.length || alarms.length;
  if (troubles > 0) return { tone: 'warn', title: `Every key is served, but ${counted(troubles, 'alert needs', 'alerts need')} a look.` };
  return { tone: 'ok', title: 'All is well: every node answers, and every key is served.' };
}
