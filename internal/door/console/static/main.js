import { h, mount } from './lib/dom.js';
import { sentence } from './lib/format.js';
import { Scope } from './lib/scope.js';
import { identify, session } from './lib/session.js';
import { applyTheme } from './lib/theme.js';
import { login } from './login.js';
import { shell } from './shell.js';
import { closeDialogs, dialogs } from './ui/dialog.js';
import { empty, loading } from './ui/states.js';
import { toasts } from './ui/toast.js';

const identifyInterval = 3000;

const connecting = () => () => h('main.entrance',
  session.error ? empty('alert', 'The console cannot start', `${sentence(session.error.message)} It keeps trying.`) : loading());

// A screen starts afresh for each user and each change of role, so nothing is left of the last.
let screen = {};

function currentScreen() {
  const setup = session.caller ? shell : session.needsLogin ? login : connecting;
  const key = JSON.stringify([setup.name, session.caller?.user, session.isAdmin, session.mayMonitor]);
  if (key !== screen.key) {
    screen.scope?.end();
    closeDialogs();
    const scope = new Scope();
    screen = { key, scope, view: setup(scope) };
  }
  return h('div', { key }, screen.view());
}

applyTheme();
new Scope().poll(() => session.needsLogin || identify(), identifyInterval);
mount(document.getElementById('app'), () => [currentScreen(), dialogs(), toasts()]);
