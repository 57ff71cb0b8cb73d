import { stream } from '../lib/api.js';
import { decodeBytes } from '../lib/base64.js';
import { h, redraw } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { save } from '../lib/save.js';
import { button } from '../ui/button.js';
import { dialog } from '../ui/dialog.js';
import { form } from '../ui/form.js';
import { toast } from '../ui/toast.js';
import { selectionFields, selectionOf } from './selection.js';

export function takeDump() {
  dialog({ title: 'Take a dump' }, ({ close, scope }) => {
    let received = 0;

    // Nothing is saved until the stream has ended well, so there is never half a dump.
    async function submit(values) {
      const parts = [];
      received = 0;
      try {
        for await (const { data } of stream('Dumps/Take', { selection: selectionOf(values) }, { signal: scope.signal })) {
          parts.push(new Blob([decodeBytes(data)])); // which the browser may keep on disk
          received += parts.at(-1).size;
          redraw();
        }
      } catch (error) {
        throw new Error(`no dump was saved: ${error.message}`);
      }
      save(new Blob(parts), `patchouli-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}.dump`);
      toast(`The dump is downloaded: ${bytes(received)}.`);
      close();
    }

    return form({
      action: 'Download', submit, beside: () => button('Cancel', { onclick: close }),
      fields: (values) => [
        h('p.muted', 'All shards are locked for a few commits, to fix one instant. The keys as they were then stream to this browser.'),
        selectionFields(values),
        received > 0 && h('p', `${bytes(received)} so far.`),
      ],
    });
  });
}
