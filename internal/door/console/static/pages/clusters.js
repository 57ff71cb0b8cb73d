import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, capitalized, number, sentence } from '../lib/format.js';
import { link } from '../lib/router.js';
import { button, iconButton } from '../ui/button.js';
import { confirm, formDialog } from '../ui/dialog.js';
import { checkbox, field, textArea } from '../ui/form.js';
import { badge, card, meter, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';

const interval = 5000;
const tones = { ok: 'ok', degraded: 'warn', unavailable: 'bad' };

function identity({ name, addr, tls }) {
  if (!name) return [h('a', { href: link('/') }, h('strong', 'This cluster')), h('p.muted.small', location.host)];
  return [h('a', { href: `${tls ? 'https' : 'http'}://${addr}/`, target: '_blank', rel: 'noreferrer' }, h('strong', name)), h('p.muted.small', addr)];
}

function health({ summary, error }) {
  if (!summary) return [badge('No status', 'bad'), h('p.muted.small', sentence(error))];
  return badge(summary.health === 'ok' ? 'Healthy' : capitalized(summary.health), tones[summary.health]);
}

function room({ bytes: used = 0, capacityBytes: capacity }) {
  if (!capacity) return bytes(used);
  const share = used / capacity;
  return h('div.room', `${bytes(used)} of ${bytes(capacity)}`, meter('Capacity in use', share, share > 0.9 ? 'bad' : share > 0.75 && 'warn'));
}

const partOf = (part = 0, whole = 0) => `${number(part)} of ${number(whole)}`;

export default function clusters(scope) {
  const register = scope.poll((signal) => call('Monitor/ListClusters', {}, { signal }), interval);

  const add = () => formDialog({
    title: 'Add a cluster', action: 'Add',
    fields: ({ tls }) => [
      field('Name', 'name', { required: true, hint: 'Lower-case letters, digits, dashes and underscores.' }),
      field('Address', 'addr', { required: true, placeholder: 'host:7379', hint: 'The HTTP port of one of its nodes, as this cluster reaches it.' }),
      field('Token', 'token', { type: 'password', hint: 'If that cluster has users: of one with the right to monitor. It is never shown again.' }),
      checkbox('It uses TLS', 'tls'),
      tls && textArea('Certificate authority', 'ca', { hint: 'In PEM. Leave it empty to trust the system’s.' }),
    ],
    submit: async ({ name, addr, token, tls, ca }) => {
      if (register.value?.clusters?.some((other) => other.name === name.trim())) throw new Error('there is a cluster of this name already');
      await call('Monitor/PutCluster', { name: name.trim(), addr: addr.trim(), token: token.trim(), tls, ca }).finally(register.refresh);
    },
  });

  const remove = ({ name }) => confirm({
    title: `Remove ${name} from the list`, action: 'Remove',
    text: h('p', 'Its address and token are forgotten here. The cluster itself is not touched.'),
    run: () => call('Monitor/DeleteCluster', { name }).finally(register.refresh),
  });

  const list = table({
    label: 'Clusters',
    key: ({ name = '' }) => name,
    search: ({ name = '', addr = '' }) => `${name} ${addr}`,
    columns: [
      { title: 'Cluster', cell: identity },
      { title: 'Health', broad: true, cell: health },
      { title: 'Nodes up', numeric: true, cell: ({ summary }) => summary && partOf(summary.nodesReachable, summary.nodes) },
      { title: 'Shards led', numeric: true, cell: ({ summary }) => summary && partOf(summary.shardsWithLeader, summary.shards) },
      { title: 'Alerts', numeric: true, cell: ({ summary }) => summary && (summary.alertsFiring ? badge(`${summary.alertsFiring} firing`, 'bad') : h('span.muted', 'None')) },
      { title: 'Data', broad: true, cell: ({ summary }) => summary && room(summary) },
      { actions: true, cell: (other) => other.name && iconButton('trash', `Remove ${other.name}`, { onclick: () => remove(other) }) },
    ],
  });

  return () => [
    pageHeader('Clusters', 'This cluster, and the others that it keeps an eye on.', button('Add a cluster', { kind: 'primary', icon: 'plus', onclick: add })),
    loaded(register, ({ own, clusters: others = [] }) => [
      card({ flush: true }, list([{ summary: own, error: 'its status is not known' }, ...others])),
      others.length === 0 && empty('globe', 'No other cluster is listed', 'Add one by its address, to see its health and capacity here.'),
    ]),
  ];
}
