// Every change of the cluster's shape goes through this dialog: say what, read the plan, confirm it.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { counted, sentence } from '../lib/format.js';
import { button } from '../ui/button.js';
import { dialog } from '../ui/dialog.js';
import { checkbox, form } from '../ui/form.js';
import { notice } from '../ui/layout.js';
import { empty, loading } from '../ui/states.js';
import { toast } from '../ui/toast.js';
import { planOf } from './model.js';
import { stepList } from './plan.js';
import { cluster } from './watch.js';
import { describeChange } from './words.js';

async function dryRun(change) {
  const { plan, digest } = await call('Admin/StartPlan', { change, dryRun: true }).catch((error) => { throw new Error(error.message); });
  return { change, digest, plan: planOf(plan) };
}

/**
 * Opens the dialog.
 *   about   what the change does
 *   fields  values => the content of a form, if there is anything to ask
 *   change  values => the API's Change
 *   danger  makes the confirmation red
 */
export function propose({ title, about, fields, change, danger }) {
  dialog({ title, wide: true }, ({ close, scope }) => {
    let review = null;
    const back = fields ? button('Back', { onclick: () => { review = null; } }) : button('Cancel', { onclick: close });
    const preview = async (values) => { review = reviewOf(await dryRun(change(values)), { danger, back, close }); };

    if (!fields) {
      const first = scope.poll(() => preview({}));
      return () => [h('p.muted', about), review?.() ?? (first.error ? notice('bad', sentence(first.error.message)) : loading())];
    }
    const question = form({ fields, submit: preview, action: 'Show the plan', beside: () => button('Cancel', { onclick: close }) });
    // The question is only hidden, so that going back finds it as it was left.
    return () => [h('p.muted', about), h('div', { hidden: review !== null }, question()), review?.()];
  });
}

const dependsOnSizes = ({ kind, bySize }) => bySize || kind === 'split-shard' || kind === 'shrink';

function reviewOf(preview, { danger, back, close }) {
  let changed = false;

  // The node starts the plan only if it has the digest of the one that was shown.
  async function start({ anyPlan }) {
    try {
      const { plan } = await call('Admin/StartPlan', { change: preview.change, digest: anyPlan ? '' : preview.digest });
      toast(`Plan ${plan.id} has started.`);
      close();
      cluster.refresh();
    } catch (error) {
      if (error.outcome !== 'refused') throw error;
      const fresh = await dryRun(preview.change);
      if (fresh.digest === preview.digest) throw error;
      [preview, changed] = [fresh, true];
    }
  }

  const confirmation = form({
    action: 'Start the plan', danger, submit: start, beside: () => back,
    fields: () => [
      changed && notice('warn', h('strong', { role: 'alert' }, 'The cluster has changed, and so has the plan. '), 'Nothing was started. This is the new plan.'),
      h('h3', { tabindex: -1, mounted: (heading) => heading.focus() }, `${describeChange(preview.plan.change)}: ${counted(preview.plan.steps.length, 'step')}`),
      stepList(preview.plan.steps),
      preview.plan.warnings.map((warning) => notice('warn', sentence(warning))),
      changed && dependsOnSizes(preview.change) && checkbox('Start even if it changes again', 'anyPlan', { hint: 'This plan follows the sizes of slots, which every write changes.' }),
    ],
  });
  return () => (preview.plan.steps.length > 0 ? confirmation()
    : empty('ok', 'There is nothing to do', 'The cluster is already as this would leave it.', button('Done', { onclick: close })));
}
