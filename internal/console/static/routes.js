// The pages, in the order of the menu. Each is the default export of pages/MODULE.js: a function
// that is called with a Scope when the page opens, and returns its view.
//
// A page is for administrators unless it is for anyone. count gives a number for the menu to show.

export const routes = [
  { section: 'Cluster', path: '/', title: 'Overview', icon: 'overview', module: 'overview' },

  // Data

  // Monitor

  { section: 'Manage', path: '/account', title: 'Account', icon: 'user', module: 'account', anyone: true, unlisted: true },
];
