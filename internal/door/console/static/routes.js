// The pages, in the order of the menu. Each is the default export of pages/MODULE.js: a function
// that is called with a Scope when the page opens, and returns its view.
//
// A page is for administrators unless it is also for the right to monitor, or for anyone. An idle node
// has only those for the idle. count gives a number for the menu to show.

import { firingAlerts } from './cluster/watch.js';

export const routes = [
  { section: 'Cluster', path: '/', title: 'Overview', icon: 'overview', module: 'overview', monitor: true },
  { section: 'Cluster', path: '/nodes', title: 'Nodes', icon: 'node', module: 'nodes', monitor: true },
  { section: 'Cluster', path: '/shards', title: 'Shards', icon: 'shard', module: 'shards', monitor: true },
  { section: 'Cluster', path: '/zones', title: 'Zones', icon: 'zone', module: 'zones', monitor: true },
  { section: 'Cluster', path: '/plans', title: 'Plans', icon: 'plan', module: 'plans', monitor: true },
  { section: 'Cluster', path: '/deploy', title: 'Deploy', icon: 'deploy', module: 'deploy', idle: true },

  { section: 'Data', path: '/data', title: 'Browser', icon: 'data', module: 'data', anyone: true },
  { section: 'Data', path: '/top-keys', title: 'Top keys', icon: 'flame', module: 'rankings', anyone: true },
  { section: 'Data', path: '/slow-log', title: 'Slow log', icon: 'clock', module: 'slowlog', anyone: true },

  { section: 'Monitor', path: '/charts', title: 'Charts', icon: 'chart', module: 'charts', monitor: true },
  { section: 'Monitor', path: '/alerts', title: 'Alerts', icon: 'bell', module: 'alerts', monitor: true, count: () => firingAlerts().length },
  { section: 'Monitor', path: '/clients', title: 'Clients', icon: 'scale', module: 'clients', monitor: true },
  { section: 'Monitor', path: '/clusters', title: 'Clusters', icon: 'globe', module: 'clusters' },

  { section: 'Manage', path: '/namespaces', title: 'Namespaces', icon: 'folder', module: 'namespaces' },
  { section: 'Manage', path: '/dumps', title: 'Dumps', icon: 'dump', module: 'dumps' },
  { section: 'Manage', path: '/users', title: 'Users', icon: 'user', module: 'users' },
  { section: 'Manage', path: '/settings', title: 'Settings', icon: 'settings', module: 'settings' },
  { section: 'Manage', path: '/recovery', title: 'Recovery', icon: 'recover', module: 'recovery' },
  { section: 'Manage', path: '/account', title: 'Account', icon: 'user', module: 'account', anyone: true, idle: true, unlisted: true },
];
