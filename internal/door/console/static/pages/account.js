import { h } from '../lib/dom.js';
import { link } from '../lib/router.js';
import { session } from '../lib/session.js';
import { card, facts, notice, pageHeader } from '../ui/layout.js';

const namespaces = (names = []) => (names.includes('*') ? 'Every namespace' : names.join(', ') || 'No namespace');

export default function account() {
  return () => {
    const { user, node, rights: { read = [], write = [] } = {} } = session.caller;
    return [
      pageHeader('Account', 'The console has the same rights as any other client with your login.'),
      !user && notice('warn', 'This cluster has no users, so anyone who reaches it may do anything. ', h('a', { href: link('/users') }, 'Add an administrator'), '.'),
      card({}, facts([
        ['User', user ?? 'None'],
        ['Connected to', `Node ${node}`],
        session.mayMonitor && ['Role', session.isAdmin ? 'Administrator' : 'Monitor'],
        !session.isAdmin && ['May read', namespaces([...new Set([...read, ...write])])],
        !session.isAdmin && ['May write', namespaces(write)],
      ])),
    ];
  };
}
