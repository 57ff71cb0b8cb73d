import { call } from '../lib/api.js';
import { perChoice } from '../lib/choice.js';
import { h } from '../lib/dom.js';
import { go, here } from '../lib/router.js';
import { chart, plots } from '../monitor/chart.js';
import { chosenNode, nodePicker } from '../monitor/nodes.js';
import { segmented } from '../ui/button.js';
import { card, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';

const [minute, hour, day] = [60, 3600, 86_400];

// Spans and intervals are in seconds.
const ranges = [
  { name: '10m', label: '10 min', span: 10 * minute, resolution: 'recent', each: 'two seconds', interval: 4 },
  { name: '1h', label: 'Hour', span: hour, resolution: 'minute', each: 'a minute', interval: 20 },
  { name: '12h', label: '12 h', span: 12 * hour, resolution: 'minute', each: 'a minute', interval: minute },
  { name: '7d', label: 'Week', span: 7 * day, resolution: 'hour', each: 'an hour', interval: 5 * minute },
  { name: '31d', label: 'Month', span: 31 * day, resolution: 'hour', each: 'an hour', interval: 5 * minute },
  { name: '1y', label: 'Year', span: 365 * day, resolution: 'day', each: 'a day', interval: 5 * minute },
];

export default function charts(scope) {
  const cursor = { time: null };
  const histories = perChoice(scope, (inner, { resolution, span, interval }, node) => inner.poll(
    async (signal) => plots(await call('Monitor/GetHistory', { resolution, node }, { signal }), span), interval * 1000));

  function grid(all) {
    if (all.some(({ points }) => points.length > 0)) return h('div.charts', all.map((plotted) => chart(plotted, cursor)));
    return card({}, empty('chart', 'There are no figures for this time yet', 'A new cluster has its first after a few seconds, and one for the longer ranges after a minute.'));
  }

  return () => {
    const range = ranges.find(({ name }) => name === here().query.get('range')) ?? ranges[0];
    return [
      pageHeader('Charts', `Each point is ${range.each}: a line for the mean, in a band from least to greatest.`,
        nodePicker('Whole cluster'),
        h('div.ranges', segmented('Range', ranges.map(({ name, label }) => [name, label]), range.name, (name) => go('/charts', { range: name, node: chosenNode() })))),
      loaded(histories(range, chosenNode()), grid),
    ];
  };
}
