import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { dateTime, duration, number, relative } from '../lib/format.js';
import { silence } from '../monitor/nodes.js';
import { badge, card, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';

const interval = 5000;

const rate = ({ report: { calls = 0, intervalNs } }) => (intervalNs ? calls / (intervalNs / 1e9) : 0);

function percentile(title, name) {
  const wait = ({ report }) => Number(report[name] ?? 0) / 1e6;
  return { title, numeric: true, sort: wait, cell: (client) => (client.report.calls ? duration(wait(client)) : h('span.muted', '–')) };
}

export default function clients(scope) {
  const reports = scope.poll((signal) => call('Metrics/ListClients', {}, { signal }), interval);
  const list = table({
    label: 'Clients',
    key: ({ node, addr, report }) => `${node} ${addr} ${report.name}`,
    search: ({ addr, user = '', report: { name = '' } }) => `${name} ${user} ${addr}`,
    none: () => empty('user', 'No client has reported', 'A program that connects with the remote Go client appears here after its first report.'),
    columns: [
      { title: 'Client', sort: ({ report }) => report.name ?? '', cell: ({ addr, user, node, report }) => [h('strong', report.name ?? addr), h('p.muted.small', [user, addr, `node ${node}`].filter(Boolean).join(' · '))] },
      { title: 'Calls a second', numeric: true, sort: rate, cell: (client) => number(rate(client).toPrecision(3)) },
      { title: 'Failed', numeric: true, sort: ({ report }) => Number(report.errors ?? 0), cell: ({ report }) => (report.errors ? badge(number(report.errors), 'bad') : '0') },
      percentile('Median', 'p50Ns'), percentile('90%', 'p90Ns'), percentile('99%', 'p99Ns'), percentile('99.9%', 'p999Ns'),
      { title: 'Reported', numeric: true, cell: ({ at }) => h('span', { title: dateTime(at) }, relative(at)) },
    ],
  });
  return () => [
    pageHeader('Clients', 'How long remote Go clients wait for their calls, by their own clocks and with retries.'),
    loaded(reports, ({ clients: all = [], silent }) => [silence(silent, 'clients'), card({ flush: true }, list(all))]),
  ];
}
