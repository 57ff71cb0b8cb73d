// The pages, in the order of the menu. Each is the default export of pages/MODULE.js: a function
// that is called with a Scope when the page opens, and returns its view.
//
// A page is for administrators unless it is also for the right to monitor, or for anyone. An idle node
// has only those for the idle. count gives a number for the menu to show.

export const routes = [
  { section: 'Cluster', path: '/', title: 'Overview', icon: 'overview', module: 'overview', monitor: true },
  { section: 'Cluster', path: '/nodes', title: 'Nodes', icon: 'node', module: 'nodes', monitor: true },
  { section: 'Cluster', path: '/shards', title: 'Shards', icon: 'shard', module: 'shards', monitor: true },
  { section: 'Cluster', path: '/zones', title: 'Zones', icon: 'zone', module: 'zones', monitor: true },
  { section: 'Cluster', path: '/plans', title: 'Plans', icon: 'plan', module: 'plans', monitor: true },
  { section: 'Cluster', path: '/deploy', title: 'Deploy', icon: 'deploy', module: 'deploy', idle: true },

  // Data

  // Monitor

  { section: 'Manage', path: '/namespaces', title: 'Namespaces', icon: 'folder', module: 'namespaces' },
  { section: 'Manage', path: '/dumps', title: 'Dumps', icon: 'dump', module: 'dumps' },
  { section: 'Manage', path: '/users', title: 'Users', icon: 'user', module: 'users' },
  { section: 'Manage', path: '/settings', title: 'Settings', icon: 'settings', module: 'settings' },
  { section: 'Manage', path: '/recovery', title: 'Recovery', icon: 'recover', module: 'recovery' },
  { section: 'Manage', path: '/account', title: 'Account', icon: 'user', module: 'account', anyone: true, idle: true, unlisted: true },
];
