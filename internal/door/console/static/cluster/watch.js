// The cluster's status and alerts, which the shell polls once for all of an administrator's pages.

import { call } from '../lib/api.js';
import { modelOf } from './model.js';

const statusInterval = 1500;
const alertsInterval = 3000;

/** Resources of Scope.poll: the result of modelOf, and the response of Monitor/ListAlerts. */
export let cluster = {};
export let alerts = {};

export const firingAlerts = () => alerts.value?.firing ?? [];

export function watchCluster(scope) {
  cluster = scope.poll(async (signal) => {
    const status = await call('Admin/GetStatus', {}, { signal });
    const { idle } = status.nodes ? {} : await call('Pool/ListPool', {}, { signal }).catch(() => ({}));
    return modelOf({ ...status, idle });
  }, statusInterval);
  alerts = scope.poll((signal) => call('Monitor/ListAlerts', {}, { signal }), alertsInterval);
  scope.signal.addEventListener('abort', () => { [cluster, alerts] = [{}, {}]; });
}
