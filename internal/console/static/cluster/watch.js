// The cluster's status, which the shell polls once for all of an administrator's pages.

import { call } from '../lib/api.js';

const interval = 1500;

/** A resource of Scope.poll. */
export let cluster = { value: undefined, error: null };

export function watchCluster(scope) {
  cluster = scope.poll((signal) => call('Admin/GetStatus', {}, { signal }), interval);
}
