// What surrounds every page: the menu, and word of a node that does not answer.

import { cluster, watchCluster } from './cluster/watch.js';
import { h, redraw } from './lib/dom.js';
import { sentence } from './lib/format.js';
import { here, link } from './lib/router.js';
import { Scope } from './lib/scope.js';
import { logOut, session } from './lib/session.js';
import { isDark, toggleTheme } from './lib/theme.js';
import { routes } from './routes.js';
import { button, iconButton } from './ui/button.js';
import { closeDialogs } from './ui/dialog.js';
import { icon, logo } from './ui/icon.js';
import { notice } from './ui/layout.js';
import { empty, loading } from './ui/states.js';

export function shell(scope) {
  let page = null;
  let menuOpen = false;

  // Which page an address means changes once an idle node is in a cluster.
  function turnTo(allowed) {
    const { path } = here();
    const route = allowed.find((other) => other.path === path) ?? (path === '/' || cluster.value?.idle ? allowed[0] : undefined);
    if (page && page.route === route) return;
    if (page) {
      page.scope.end();
      closeDialogs();
      queueMicrotask(focusContent);
      scrollTo(0, 0);
    }
    page = openPage(route, path);
  }

  if (session.mayMonitor) watchCluster(scope);
  addEventListener('hashchange', redraw, { signal: scope.signal });
  scope.signal.addEventListener('abort', () => page.scope.end());

  return () => {
    const allowed = routes.filter((route) => (route.anyone || (route.monitor ? session.mayMonitor : session.isAdmin)) && (route.idle || !cluster.value?.idle));
    turnTo(allowed);
    return h('div.shell', { class: menuOpen && 'menu-open' },
      button('Skip to the content', { class: 'skip', onclick: focusContent }),
      h('aside.sidebar', { onclick: (event) => { if (event.target.closest('a')) menuOpen = false; } },
        h('header', h('a', { href: link('/') }, logo()),
          iconButton(menuOpen ? 'close' : 'menu', 'Menu', { 'aria-expanded': menuOpen, onclick: () => { menuOpen = !menuOpen; } })),
        navigation(allowed, page.route),
        account()),
      h('main', { tabindex: -1 }, session.error && outage(session.error), h('div.page', { key: page.route?.path }, page.view())));
  };
}

const focusContent = () => document.querySelector('main').focus({ preventScroll: true });

const outage = (error) => notice('bad',
  h('strong', error.unreachable ? `Node ${session.caller.node} does not answer.` : sentence(error.message)),
  ' What you see may be out of date. The console keeps trying, and every other node serves it too.');

function openPage(route, path) {
  const page = { route, scope: new Scope(), view: loading };
  document.title = `${route?.title ?? 'Not found'} · Patchouli`;
  if (!route) {
    const title = !session.isAdmin && routes.some((other) => other.path === path) ? 'This page is for administrators' : 'There is no such page';
    page.view = () => empty('search', title, null, button('Go to the start', { href: link('/') }));
    return page;
  }
  import(`./pages/${route.module}.js`).then(
    (module) => { if (!page.scope.signal.aborted) page.view = module.default(page.scope); },
    () => { page.view = () => empty('alert', 'This page could not be loaded', null, button('Reload', { onclick: () => location.reload() })); },
  ).finally(redraw);
  return page;
}

function navigation(allowed, current) {
  const sections = Map.groupBy(allowed.filter((route) => !route.unlisted), (route) => route.section);
  const item = (route) => h('li', h('a', { href: link(route.path), 'aria-current': route === current ? 'page' : null },
    icon(route.icon), route.title, route.count?.() > 0 && h('span.count', route.count())));
  return h('nav', { 'aria-label': 'Pages' }, [...sections].map(([section, members]) => [
    h('p.section', { 'aria-hidden': true }, section), h('ul', { 'aria-label': section }, members.map(item)),
  ]));
}

function account() {
  const { user, node } = session.caller;
  return h('footer',
    h('a.account', { href: link('/account') }, h('strong', user ?? 'No login'), h('span.muted.small', `on node ${node}`)),
    iconButton(isDark() ? 'sun' : 'moon', isDark() ? 'Use the light theme' : 'Use the dark theme', { onclick: toggleTheme }),
    user && iconButton('logout', 'Log out', { onclick: logOut }));
}
