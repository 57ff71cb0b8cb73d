import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { listed } from '../lib/format.js';
import { logIn, session } from '../lib/session.js';
import { button, menu } from '../ui/button.js';
import { confirm, dialog, formDialog } from '../ui/dialog.js';
import { checkbox, field, select, textArea } from '../ui/form.js';
import { badge, card, notice, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';
import { attempt, toast } from '../ui/toast.js';

const interval = 5000;

const namespaces = (names) => (names ? (names.includes('*') ? 'Every namespace' : listed(names)) : '–');
const lines = (text = '') => text.split('\n').filter((line) => line.trim() !== '');

export default function users(scope) {
  const all = scope.poll(async (signal) => (await call('Admin/ListUsers', {}, { signal })).users ?? [], interval);
  const add = () => edit(null, all);
  const list = table({
    label: 'users',
    key: (user) => user.name,
    search: (user) => user.name,
    none: () => empty('shield', 'Anyone may do anything', 'The cluster has no users. Once it has one, every door of every node asks who is calling.',
      button('Add an administrator', { kind: 'primary', onclick: add })),
    columns: [
      { title: 'User', sort: (user) => user.name, cell: ({ name, rights }) => h('span.row', h('strong', name), rights.admin && badge('Administrator', 'info'), rights.monitor && badge('Monitor'), name === session.caller.user && badge('You')) },
      { title: 'Logs in with', cell: (user) => [user.hasPassword && 'Password', user.hasToken && 'Token'].filter(Boolean).join(', ') },
      { title: 'Writes', cell: ({ rights }) => namespaces(rights.admin ? ['*'] : rights.write) },
      { title: 'Also reads', cell: ({ rights }) => namespaces(rights.read) },
      {
        actions: true,
        cell: (user) => menu(`Actions for user ${user.name}`, [
          { label: 'Edit…', run: () => edit(user, all) },
          { label: 'Remove…', run: () => remove(user, all), danger: true },
        ]),
      },
    ],
  });
  return () => [
    pageHeader('Users', 'The same logins and rights hold for Redis clients, the API and this console.',
      all.value?.length > 0 && button('Add a user', { icon: 'plus', kind: 'primary', onclick: add })),
    card({ flush: true }, loaded(all, list)),
  ];
}

function edit(user, all) {
  const isFirst = all.value.length === 0;
  const rights = user?.rights ?? { admin: isFirst };
  const choices = (has, noun) => [['keep', has ? 'Keep it' : 'None'], ['new', `A new ${noun}`], has && ['drop', 'Take it away']].filter(Boolean);
  const firstPassword = user ? 'keep' : 'new';
  const perLine = { rows: 2, hint: 'A namespace on each line, or * for all.' };
  formDialog({
    title: user ? `Edit ${user.name}` : 'Add a user',
    action: 'Save',
    fields: ({ admin = rights.admin, password = firstPassword }) => [
      isFirst && notice('warn', 'From now on, clients that do not log in are refused.'),
      !user && field('Name', 'name', { required: true, maxlength: 63 }),
      checkbox('Administrator', 'admin', { checked: rights.admin, disabled: isFirst, hint: 'May do anything, to the data and to the cluster.' }),
      !admin && checkbox('May monitor', 'monitor', { checked: rights.monitor, hint: 'Sees the cluster’s status, metrics and alerts, and changes nothing.' }),
      !admin && h('div.fields', textArea('May write', 'write', { ...perLine, value: rights.write?.join('\n') }), textArea('May also read', 'read', { ...perLine, value: rights.read?.join('\n') })),
      h('div.fields', select('Password', 'password', choices(user?.hasPassword, 'password'), { value: firstPassword }), select('Token', 'token', choices(user?.hasToken, 'token'))),
      password === 'new' && field('New password', 'secret', { type: 'password', required: true, autocomplete: 'new-password', hint: 'At least 8 characters.' }),
    ],
    submit: async ({ name = user.name, admin, monitor, read, write, password, secret, token }) => {
      if (!user && all.value.some((other) => other.name === name)) throw new Error(`there is already a user ${name}`);
      const made = await call('Admin/PutUser', {
        name,
        rights: { admin, monitor: monitor || undefined, read: lines(read), write: lines(write) },
        password: { new: secret, drop: '' }[password],
        token: { new: true, drop: false }[token],
      });
      if (made.token) showToken(name, made.token);
      else toast(`User ${name} is saved.`);
      // The change may have ended this very login.
      if ((isFirst || name === session.caller?.user) && (secret ?? made.token)) await attempt(() => logIn(name, secret ?? made.token));
      all.refresh();
    },
  });
}

function showToken(name, token) {
  dialog({ title: `The token of ${name}`, lasting: true }, ({ close }) => () => [
    field('Token', 'token', { value: token, readonly: true, class: 'mono', onfocus: (event) => event.target.select(), hint: 'Copy it now. It is never shown again.' }),
    h('footer.actions',
      navigator.clipboard && button('Copy', { icon: 'copy', onclick: () => attempt(() => navigator.clipboard.writeText(token), 'The token is copied.') }),
      button('Done', { kind: 'primary', onclick: close })),
  ]);
}

function remove({ name }, all) {
  confirm({
    title: `Remove ${name}?`,
    text: name === session.caller.user ? 'That is you: you will be logged out.' : 'Connections that use this login are refused from then on. No data is deleted.',
    action: 'Remove the user',
    run: async () => {
      await call('Admin/DeleteUser', { name });
      toast(`User ${name} is removed.`);
      all.refresh();
    },
  });
}
