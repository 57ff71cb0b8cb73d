import { restoreDump } from '../dumps/restore.js';
import { describeSelection, selectionFields, selectionOf } from '../dumps/selection.js';
import { takeDump } from '../dumps/take.js';
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capitalized, dateTime, relative, sentence } from '../lib/format.js';
import { button, menu } from '../ui/button.js';
import { confirm, formDialog } from '../ui/dialog.js';
import { field } from '../ui/form.js';
import { badge, card, pageHeader } from '../ui/layout.js';
import { empty, loaded } from '../ui/states.js';
import { table } from '../ui/table.js';
import { toast } from '../ui/toast.js';

const interval = 3000;
/** A run that is this late is not merely about to start. */
const grace = 10_000;
const runTones = { done: 'ok', failed: 'bad' };

const when = (time) => h('span.nowrap', { title: dateTime(time) }, relative(time));

function nextRun({ next }) {
  if (!next) return 'Never';
  return Date.now() - new Date(next) > grace ? [badge('Overdue', 'warn'), h('span.hint', 'Has any node a --dump-dir?')] : when(next);
}

function lastRun({ lastRun: run }) {
  if (!run) return h('span.muted', 'None yet');
  return [h('span.row', badge(capitalized(run.state), runTones[run.state] ?? 'info'), when(run.due)), run.error && h('span.hint', sentence(run.error))];
}

export default function dumps(scope) {
  const all = scope.poll(async (signal) => (await call('Dumps/ListSchedules', {}, { signal })).schedules ?? [], interval);
  const list = table({
    label: 'schedules',
    key: ({ schedule }) => schedule.name,
    none: () => empty('dump', 'No dump is scheduled', 'Replicas guard against a lost machine. Only a dump guards against a mistaken delete.'),
    columns: [
      { title: 'Schedule', cell: ({ schedule }) => [h('strong', schedule.name), h('span.hint', `${describeSelection(schedule.selection)}, keeping ${schedule.keep ?? 'all'}`)] },
      { title: 'At', cell: ({ schedule }) => h('code', schedule.cron) },
      { title: 'Next', cell: nextRun },
      { title: 'Last run', cell: lastRun },
      { title: 'Latest file', broad: true, cell: ({ lastDone: run }) => run && [h('span.mono', run.file), h('span.hint', `on node ${run.node}`)] },
      {
        actions: true,
        cell: ({ schedule }) => menu(`Actions for schedule ${schedule.name}`, [
          { label: 'Edit…', run: () => edit(schedule, all) },
          { label: 'Remove…', run: () => remove(schedule, all), danger: true },
        ]),
      },
    ],
  });
  return () => [
    pageHeader('Dumps', 'A dump is a file with the keys as they were at one instant.',
      button('Restore a dump', { onclick: restoreDump }), button('Take a dump', { icon: 'download', kind: 'primary', onclick: takeDump })),
    card({
      title: 'Schedules', summary: ['The nodes that have a ', h('code', '--dump-dir'), ' run them, into that folder.'], flush: true,
      actions: button('Add a schedule', { icon: 'plus', onclick: () => edit(null, all) }),
    }, loaded(all, list)),
  ];
}

function edit(old, all) {
  formDialog({
    title: old ? `Edit ${old.name}` : 'Add a schedule',
    action: 'Save',
    fields: (values) => [
      !old && field('Name', 'name', { required: true, placeholder: 'nightly' }),
      h('div.fields',
        field('At', 'cron', { required: true, value: old?.cron ?? '@daily', hint: 'As cron in UTC, such as 30 3 * * *, or @every 15m.' }),
        field('Files to keep', 'keep', { type: 'number', min: 0, value: old ? old.keep : 7, placeholder: 'All' })),
      selectionFields(values, old?.selection),
    ],
    submit: async ({ name = old.name, cron, keep, ...values }) => {
      if (!old && all.value?.some(({ schedule }) => schedule.name === name)) throw new Error(`there is already a schedule ${name}`);
      await call('Dumps/PutSchedule', { schedule: { name, cron, keep: Number(keep), selection: selectionOf(values, old?.selection) } });
      toast(`Schedule ${name} is saved.`);
      all.refresh();
    },
  });
}

function remove({ name }, all) {
  confirm({
    title: `Remove ${name}?`,
    text: 'It runs no more. Its files stay.',
    action: 'Remove the schedule',
    run: async () => {
      await call('Dumps/DeleteSchedule', { name });
      all.refresh();
    },
  });
}
