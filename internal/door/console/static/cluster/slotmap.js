import { h } from '../lib/dom.js';
import { counted, number } from '../lib/format.js';
import { slotCount } from './model.js';
import { rangeText } from './words.js';

const seriesCount = 6;
const marks = { bad: 'unserved', warn: 'degraded' };

/** A shard's colour, as a style. */
export const colourOf = (id) => ({ '--shard': `var(--series-${((id - 1) % seriesCount) + 1})` });

/** Shows which shard has each slot, on more lines the more ranges there are. The table of shards has the same as text. */
export function slotMap({ shards, activePlan }) {
  const owned = shards.flatMap((shard) => shard.ranges.map((range) => ({ ...range, shard })));
  const moving = (activePlan?.steps ?? []).filter((step) => step.kind === 'move-slots' && step.state === 'running');
  const lines = owned.length > 256 ? 8 : owned.length > 32 ? 4 : 1;
  const perLine = slotCount / lines;

  function line(_, i) {
    const start = i * perLine;
    const isHere = ({ first, last }) => first < start + perLine && last >= start;
    const width = ({ first, last }) => (Math.min(last + 1, start + perLine) - Math.max(first, start)) / perLine;
    const place = (range) => ({ left: `${(100 * Math.max(0, range.first - start)) / perLine}%`, width: `${100 * width(range)}%` });
    return h('div.slot-line',
      owned.filter(isHere).map((range) => h('div.slots', {
        key: range.first, class: marks[range.shard.state.tone], style: { ...place(range), ...colourOf(range.shard.id) },
        title: `Slots ${rangeText(range)}: shard ${range.shard.id}, ${range.shard.state.label.toLowerCase()}`,
      }, width(range) >= 0.04 && range.shard.id)),
      moving.filter(isHere).map((step) => h('div.moving', {
        key: step.first, style: { ...place(step), ...colourOf(step.toShard) }, title: `Slots ${rangeText(step)} are moving to shard ${step.toShard}`,
      })));
  }

  const key = (name, text) => h('span.row', h(`span.key.${name}`), text);
  return h('div.slot-map', { role: 'img', class: lines > 1 && 'dense', 'aria-label': `${number(slotCount)} slots in ${counted(shards.length, 'shard')}` },
    Array.from({ length: lines }, line),
    h('div.slot-scale', h('span', '0'),
      moving.length > 0 && key('moving', 'Moving'),
      lines > 1 && shards.some((shard) => shard.state.tone === 'warn') && key('degraded', 'Degraded'),
      shards.some((shard) => shard.state.tone === 'bad') && key('unserved', 'Not served'),
      h('span', slotCount - 1)));
}
