// Where alerts are sent.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { counted, relative, sentence } from '../lib/format.js';
import { forAdmins } from '../lib/session.js';
import { button, iconButton } from '../ui/button.js';
import { confirm, formDialog } from '../ui/dialog.js';
import { field } from '../ui/form.js';
import { card, facts, notice } from '../ui/layout.js';
import { toast } from '../ui/toast.js';

/** Returns a view of a WebhookStatus. */
export function webhookCard(refresh) {
  let testing = false;
  const set = (request) => call('Monitor/SetWebhook', request).finally(refresh);

  const edit = ({ origin, cluster }) => formDialog({
    title: origin ? 'Replace the webhook' : 'Set a webhook', action: 'Save',
    fields: () => [
      field('URL', 'url', { type: 'url', required: true, placeholder: 'https://', hint: 'It may hold a secret, so only its host is ever shown again.' }),
      field('Name of this cluster', 'cluster', { value: cluster, hint: 'What the messages call it. It may be empty.' }),
    ],
    submit: ({ url, cluster: name }) => set({ url: url.trim(), cluster: name.trim() }),
  });

  const remove = ({ origin }) => confirm({
    title: 'Remove the webhook', action: 'Remove', run: () => set({}),
    text: h('p', 'Alerts will no longer be sent to ', h('code', origin), '.'),
  });

  async function test() {
    if (testing) return;
    testing = true;
    await call('Monitor/TestWebhook').then(() => toast('The webhook has taken the test message.'), (error) => toast(`The test failed. ${sentence(error.message)}`, 'bad'));
    testing = false;
  }

  return (status = {}) => {
    const { origin, cluster, pending = 0, dropped = 0, lastDelivered, error, lastFailed } = status;
    if (!origin) {
      return card({ title: 'Webhook', actions: forAdmins(button('Set a webhook', { icon: 'plus', onclick: () => edit(status) })) },
        h('p.muted', 'Nobody hears of an alert unless they look here. A webhook is told when one fires and when it clears.'));
    }
    const actions = forAdmins(
      button('Send a test', { onclick: test, 'aria-busy': testing }),
      iconButton('edit', 'Replace the webhook', { onclick: () => edit(status) }),
      iconButton('trash', 'Remove the webhook', { onclick: () => remove(status) }));
    return card({ title: 'Webhook', summary: 'It is told when an alert fires and when it clears.', actions },
      error && notice('bad', `A delivery failed ${relative(lastFailed)}, and will be tried again. ${sentence(error)}`),
      h('div.webhook', facts([
        ['Sent to', h('span.mono', origin)],
        cluster && ['As the cluster', cluster],
        ['Last delivery', lastDelivered ? relative(lastDelivered) : 'None yet'],
        ['Waiting', counted(pending, 'message')],
        dropped > 0 && ['Given up', counted(dropped, 'message')],
      ])));
  };
}
