import { h } from './lib/dom.js';
import { logIn, session } from './lib/session.js';
import { segmented } from './ui/button.js';
import { field, form } from './ui/form.js';
import { logo } from './ui/icon.js';
import { notice } from './ui/layout.js';

export function login() {
  document.title = 'Log in · Patchouli';
  let method = 'password';
  const focus = (element) => element.focus();
  const entry = form({
    action: 'Log in',
    fields: () => [
      method === 'password' && field('User', 'user', { required: true, autocomplete: 'username', mounted: focus }),
      method === 'password' && field('Password', 'secret', { required: true, type: 'password', autocomplete: 'current-password' }),
      method === 'token' && field('Token', 'secret', { required: true, type: 'password', mounted: focus }),
    ],
    // A login changes nothing, whatever became of the request.
    submit: ({ user = '', secret }) => logIn(user.trim(), user ? secret : secret.trim()).catch((error) => { throw new Error(error.message); }),
  });
  return () => h('main.entrance', logo(), h('section.card', h('div.card-body',
    h('div', h('h1', 'Log in'), h('p.muted', `to the cluster at ${location.host}`)),
    session.expired && notice('info', 'Your password or token has changed. Log in again.'),
    !isSecureContext && notice('warn', 'This connection is not encrypted, so others on the network can read what you type.'),
    segmented('Log in with', [['password', 'Password'], ['token', 'Token']], method, (chosen) => { method = chosen; }),
    entry())));
}
