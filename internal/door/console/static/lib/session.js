// Who is logged in.

import { call, credentials, events } from './api.js';
import { encodeText } from './base64.js';
import { redraw } from './dom.js';

/** After so long, the node counts as unreachable. */
const silence = 6000;

export const session = {
  /** The response of Identity/GetCaller, or null until there is one. */
  caller: null,
  needsLogin: false,
  /** Set if the node stopped taking credentials that it took before. */
  expired: false,
  /** Why the node cannot say who we are. */
  error: null,

  get isAdmin() {
    return Boolean(this.caller?.rights?.admin);
  },
  get mayMonitor() {
    return this.isAdmin || Boolean(this.caller?.rights?.monitor);
  },
  mayWrite(namespace) {
    return this.isAdmin || (this.caller?.rights?.write ?? []).some((name) => name === namespace || name === '*');
  },
};

/** Returns its content to an administrator, and nothing to others. */
export const forAdmins = (...content) => session.isAdmin && content;

function become(state) {
  Object.assign(session, { caller: null, needsLogin: false, expired: false, error: null }, state);
  redraw();
}

events.addEventListener('rejected', () => {
  if (session.needsLogin) return;
  const expired = credentials.get() !== null;
  credentials.clear();
  become({ needsLogin: true, expired });
});

/** Asks the node again, since rights change. */
export async function identify() {
  const asked = credentials.get();
  try {
    const caller = await call('Identity/GetCaller', {}, { timeout: silence });
    if (asked === credentials.get()) become({ caller });
  } catch (error) {
    if (error.code !== 'unauthenticated') session.error = error;
    redraw();
  }
}

/** Takes a user and a password, or a token alone. */
export async function logIn(user, secret) {
  const authorization = `Basic ${encodeText(`${user}:${secret}`)}`;
  const caller = await call('Identity/GetCaller', {}, { authorization });
  credentials.set(authorization);
  become({ caller });
}

export function logOut() {
  credentials.clear();
  become({ needsLogin: true });
}
