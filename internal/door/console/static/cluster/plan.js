// A plan with its steps and its progress.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capitalized, counted, number, percent, sentence } from '../lib/format.js';
import { forAdmins } from '../lib/session.js';
import { button } from '../ui/button.js';
import { confirm } from '../ui/dialog.js';
import { icon } from '../ui/icon.js';
import { badge, card, meter } from '../ui/layout.js';
import { attempt } from '../ui/toast.js';
import { cluster } from './watch.js';
import { describeChange, describeStep } from './words.js';

const planTones = { running: 'info', paused: 'warn', cancelling: 'warn', done: 'ok' };
const stepIcons = { done: 'check', skipped: 'close', running: 'right' };

/** Lists steps, in a box that scrolls. A long list starts at the first that has not ended. */
export function stepList(steps, brief) {
  const most = brief ? 2 : 2000;
  const first = Math.max(0, Math.min(steps.findIndex((step) => step.state === 'running' || step.state === 'waiting'), steps.length - most));
  const item = (step, i) => h('li', { key: first + i, class: step.state },
    h('span.marker', stepIcons[step.state] ? icon(stepIcons[step.state]) : first + i + 1),
    h('span', describeStep(step), step.reason && h('span.hint', `Skipped. ${sentence(step.reason)}`)),
    step.state === 'running' && h('span.muted', step.total ? percent(step.progress) : 'Running'),
    step.state === 'done' && h('span.visually-hidden', 'Done'));
  return [
    h('ol.steps', { tabindex: 0, 'aria-label': 'Steps' }, steps.slice(first, first + most).map(item)),
    steps.length > most && !brief && h('p.muted.small', `These are steps ${number(first + 1)} to ${number(first + most)} of ${number(steps.length)}.`),
  ];
}

async function steer(verb, plan) {
  await call(`Admin/${verb}Plan`, { id: plan.id });
  await cluster.refresh();
}

function controls(plan) {
  if (plan.state !== 'running' && plan.state !== 'paused') return null;
  const [verb, iconName] = plan.state === 'paused' ? ['Resume', 'play'] : ['Pause', 'pause'];
  const cancel = () => confirm({
    title: `Cancel plan ${plan.id}?`,
    text: 'Steps that have not begun are skipped, and moves of slots are given up where they still can be. What has moved stays where it is.',
    action: 'Cancel the plan',
    dismissal: 'Let it go on',
    run: () => steer('Cancel', plan),
  });
  return [button(verb, { icon: iconName, onclick: () => attempt(() => steer(verb, plan)) }), button('Cancel…', { onclick: cancel })];
}

/** A brief one lists only the next steps. */
export function planCard(plan, { brief } = {}) {
  const tone = plan.state === 'done' && plan.skipped > 0 ? 'warn' : planTones[plan.state];
  const steps = stepList(plan.steps, brief);
  return card({
    title: h('span.row', describeChange(plan.change), badge(capitalized(plan.state), tone), plan.automatic && badge('Automatic')),
    summary: `Plan ${plan.id} · ${number(plan.done)} of ${counted(plan.steps.length, 'step')} done${plan.skipped ? `, ${number(plan.skipped)} skipped` : ''}`,
    actions: forAdmins(controls(plan)),
  }, plan.finished
    ? plan.steps.length > 0 && h('details', { open: plan.skipped > 0 }, h('summary', 'Steps'), steps)
    : [meter(`Progress of plan ${plan.id}`, plan.progress, plan.state === 'running' ? null : 'warn'), steps]);
}
