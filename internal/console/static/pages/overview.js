import { cluster } from '../cluster/watch.js';
import { h } from '../lib/dom.js';
import { pageHeader, stat } from '../ui/layout.js';
import { loaded } from '../ui/states.js';

export default function overview() {
  return () => [
    pageHeader('Overview'),
    loaded(cluster, ({ nodes = [], shards = [] }) => h('div.stats', stat('Nodes', nodes.length), stat('Shards', shards.length))),
  ];
}
