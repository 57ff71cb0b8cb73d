// A chart of one figure: a line for its mean, in a band from its least to its greatest.
//
// The drawing is in percent and stretches to its box, while the labels are HTML. So nothing is
// measured, and text keeps its size on any screen.

import { h } from '../lib/dom.js';
import { nameOfStep, timeTicks, valueTicks } from './axes.js';
import { unitOf } from './units.js';

/** Works out all that does not depend on the pointer, from a response of GetHistory and a span in seconds. */
export function plots({ stepSeconds: step, now, series = [] }, span) {
  const to = Math.floor(Date.parse(now) / 1000 / step) * step;
  // The live figures of a node that has just started would be a sliver.
  const oldest = Math.min(to - 120, ...series.map(({ points = [] }) => Number(points[0]?.time ?? to)));
  const from = step < 60 ? Math.max(to - span, oldest) : to - span;
  const frame = { from, to, step, timeTicks: timeTicks(from, to) };
  return series.map((one) => plot(one, frame));
}

function plot({ figure, title, unit: unitName, points: given = [] }, frame) {
  const points = given.map(({ time, min = 0, mean = 0, max = 0 }) => ({ time: Number(time), min, mean, max }))
    .filter(({ time }) => frame.from <= time && time <= frame.to);
  const unit = unitOf(unitName);
  const ticks = valueTicks(Math.max(0, ...points.map(({ max }) => max)), unit);
  const x = (time) => ((time - frame.from) / (frame.to - frame.from)) * 100;
  const y = (value) => 100 - (value / ticks.at(-1)) * 100;
  const trace = (run, part) => run.map((point) => `${x(point.time).toFixed(2)},${y(point[part]).toFixed(2)}`).join('L');
  const runs = unbroken(points, frame.step);
  return {
    ...frame, figure, title, unit, points, ticks, x, y,
    line: runs.map((run) => `M${trace(run, 'mean')}`).join(''),
    // A point between two gaps makes no line.
    dots: runs.filter((run) => run.length === 1).map((run) => `M${trace(run, 'mean')}h0`).join(''),
    band: runs.map((run) => `M${trace(run, 'max')}L${trace(run.toReversed(), 'min')}Z`).join(''),
  };
}

function unbroken(points, step) {
  const runs = [];
  for (const [i, point] of points.entries()) {
    if (point.time - points[i - 1]?.time <= step) runs.at(-1).push(point);
    else runs.push([point]);
  }
  return runs;
}

function readOut({ points, unit, step }, time) {
  const point = time === null ? points.at(-1) : points.find((other) => other.time === time);
  if (!point) return [h('strong.muted', '–'), h('span.muted.small', time === null ? 'No figures' : `Not measured at ${nameOfStep(time, step)}`)];
  const range = point.min < point.max && `${unit.show(point.min)} to ${unit.show(point.max)} · `;
  return [h('strong', unit.show(point.mean)), h('span.muted.small', range, nameOfStep(point.time, step))];
}

function stepTo({ points }, time, key) {
  const at = time ?? points.at(-1)?.time;
  const point = {
    ArrowLeft: points.findLast((other) => other.time < at) ?? points[0],
    ArrowRight: points.find((other) => other.time > at) ?? points.at(-1),
    Home: points[0],
    End: points.at(-1),
  }[key];
  return point?.time;
}

/** The cursor is { time }, which is null or the step that is read out. Charts that share one move together. */
export function chart(plotted, cursor) {
  const { title, unit, points, from, to, step, x, y } = plotted;
  const time = cursor.time !== null && from <= cursor.time && cursor.time <= to ? cursor.time : null;
  const pointed = points.find((point) => point.time === time);

  const follow = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const at = from + ((event.clientX - left) / width) * (to - from);
    // Steps may be thinner than a pixel, so a point that is near enough draws the pointer.
    const nearest = points.reduce((best, point) => (Math.abs(point.time - at) < Math.abs(best - at) ? point.time : best), Infinity);
    cursor.time = Math.abs(x(nearest) - x(at)) < 2 ? nearest : Math.round(at / step) * step;
  };
  const onkeydown = (event) => {
    const next = stepTo(plotted, time, event.key);
    if (next === undefined) return;
    event.preventDefault();
    cursor.time = next;
  };
  const release = () => { cursor.time = null; };
  const listeners = { onpointermove: follow, onpointerdown: follow, onpointerleave: (event) => event.pointerType === 'touch' || release(), onblur: release, onkeydown };

  return h('figure.card.chart', { key: plotted.figure },
    h('figcaption', h('h2', title), h('div.read-out', { 'aria-live': document.activeElement?.ariaLabel === title && time !== null ? 'polite' : null }, readOut(plotted, time))),
    h('div.plot', { tabindex: 0, role: 'group', 'aria-roledescription': 'chart, which the arrow keys read out', 'aria-label': title, ...listeners },
      plotted.ticks.map((value) => h('span.value-tick', { style: { top: `${y(value)}%` }, 'aria-hidden': true }, h('span', points.length > 0 && (value ? unit.show(value) : '0')))),
      plotted.timeTicks.filter((tick) => x(tick.time) < 96).map((tick) => h('span.time-tick', { style: { left: `${x(tick.time)}%` }, 'aria-hidden': true }, tick.label)),
      h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': true }, ['band', 'line', 'dots'].map((part) => h('path', { class: part, d: plotted[part] }))),
      time !== null && h('span.cursor', { style: { left: `${x(time)}%` } }, pointed && h('span', { style: { top: `${y(pointed.mean)}%` } }))));
}
