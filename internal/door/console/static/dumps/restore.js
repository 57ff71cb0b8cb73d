import { stream } from '../lib/api.js';
import { encodeBytes } from '../lib/base64.js';
import { h, redraw } from '../lib/dom.js';
import { bytes, counted, dateTime, number } from '../lib/format.js';
import { button } from '../ui/button.js';
import { dialog } from '../ui/dialog.js';
import { checkbox, field, form } from '../ui/form.js';
import { meter, notice } from '../ui/layout.js';
import { toast } from '../ui/toast.js';
import { describeSelection, selectionFields, selectionOf } from './selection.js';

/** That of Dumps/Restore. */
const largest = 32 * 2 ** 20;

async function requestOf({ file: [file], into, replace, ...values }) {
  if (file.size > largest) throw new Error(`the file has ${bytes(file.size)}, and the console takes ${bytes(largest)}: use the command patchouli restore`);
  return { dump: encodeBytes(new Uint8Array(await file.arrayBuffer())), selection: selectionOf(values), into, replace };
}

export function restoreDump() {
  dialog({ title: 'Restore a dump', wide: true }, ({ close, scope }) => {
    let review = null;
    const back = button('Back', { onclick: () => { review = null; } });
    const question = form({
      action: 'Check the dump',
      beside: () => button('Cancel', { onclick: close }),
      fields: (values) => [
        field('File', 'file', { type: 'file', required: true, hint: `Up to ${bytes(largest)}. The command patchouli restore takes any size.` }),
        selectionFields(values),
        field('Into namespace', 'into', { placeholder: 'Each key’s own' }),
        checkbox('Overwrite keys that exist', 'replace'),
      ],
      submit: async (values) => {
        const request = await requestOf(values);
        const [found] = await Array.fromAsync(stream('Dumps/Restore', { ...request, dryRun: true }, { signal: scope.signal }));
        review = reviewOf(request, found, { back, close, scope });
      },
    });
    return () => [h('div', { hidden: review !== null }, question()), review?.()];
  });
}

function reviewOf(request, { total = 0, instant }, { back, close, scope }) {
  let progress = null;
  return form({
    action: 'Restore',
    danger: request.replace,
    beside: () => back,
    ready: () => total > 0,
    fields: () => [
      h('p', `The dump is whole, and is of ${dateTime(instant)}.`),
      h('h3', `${describeSelection(request.selection)}: ${counted(total, 'key')}${request.into ? `, into ${request.into}` : ''}`),
      notice(request.replace ? 'warn' : 'info', request.replace ? 'Keys that exist are overwritten. ' : 'Keys that exist are left as they are. ',
        'A restore is not atomic: clients see the keys arrive, and closing this dialog stops it halfway.'),
      progress && meter('Progress of the restore', (progress.restored + progress.existing + progress.expired) / total),
    ],
    submit: async () => {
      for await (const { restored = 0, existing = 0, expired = 0 } of stream('Dumps/Restore', request, { signal: scope.signal })) {
        progress = { restored: Number(restored), existing: Number(existing), expired: Number(expired) };
        redraw();
      }
      toast(`Restored ${number(progress.restored)} of ${counted(total, 'key')}; ${number(progress.existing)} existed and ${number(progress.expired)} had expired.`);
      close();
    },
  });
}
