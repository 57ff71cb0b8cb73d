// Where a chart's ticks go, and what they say.

const mostIntervals = 4;

/** Returns round values from zero to the first that is at least max. */
export function valueTicks(max, { binary, finest = 0.001 }) {
  const least = Math.max(finest, (max || 1) / mostIntervals);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = binary ? 2 ** Math.ceil(Math.log2(least)) : [1, 2, 5, 10].map((factor) => factor * power).find((round) => round >= least);
  return Array.from({ length: Math.max(1, Math.ceil((max || 1) / step)) + 1 }, (_, i) => i * step);
}

const [minute, hour, day] = [60, 3600, 86_400];
const clock = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
const date = { month: 'short', day: 'numeric' };

// Each has the longest span that it suits, the distance between candidates, and which of them are ticks.
const scales = [
  { span: 5 * minute, step: minute, format: clock, isTick: () => true },
  { span: 15 * minute, step: minute, format: clock, isTick: (time) => time.getMinutes() % 2 === 0 },
  { span: 2 * hour, step: minute, format: clock, isTick: (time) => time.getMinutes() % 15 === 0 },
  { span: day, step: 15 * minute, format: clock, isTick: (time) => time.getMinutes() === 0 && time.getHours() % 3 === 0 },
  { span: 10 * day, step: 15 * minute, format: date, isTick: (time) => isMidnight(time) && time.getDay() % 2 === 1 },
  { span: 45 * day, step: 15 * minute, format: date, isTick: (time) => isMidnight(time) && time.getDay() === 1 },
  { span: Infinity, step: day, format: { month: 'short', year: 'numeric' }, isTick: (time) => time.getDate() === 1 && time.getMonth() % 3 === 0 },
];

const isMidnight = (time) => time.getHours() === 0 && time.getMinutes() === 0;

/** Returns { time, label } at round local times. Times are Unix seconds. */
export function timeTicks(from, to) {
  const { step, format, isTick } = scales.find(({ span }) => to - from <= span);
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    const local = new Date(time * 1000);
    if (isTick(local)) ticks.push({ time, label: local.toLocaleString(undefined, format) });
  }
  return ticks;
}

/** Names the step that begins at a time. The cluster's days are those of UTC. */
export function nameOfStep(time, step) {
  const format = step >= day ? { ...date, year: 'numeric', timeZone: 'UTC' } : step >= minute ? { ...date, ...clock } : { ...clock, second: '2-digit' };
  return new Date(time * 1000).toLocaleString(undefined, format);
}
