// The node's public API, as Connect's JSON. In it, names are in camel case, 64-bit numbers are
// strings, bytes are in base64, and what is zero or empty is left out.
//
// Every call is a POST, and so has an Origin, by which the node knows its own page behind a proxy.

const storageKey = 'patchouli.authorization';
const patience = 15_000;

/** The outcome is 'refused' or 'not-applied' if nothing changed, and otherwise 'unknown'. */
class ApiError extends Error {
  constructor(message, { code, outcome, redisCode }) {
    super(message);
    Object.assign(this, { code, outcome: outcome ?? 'unknown', redisCode });
  }

  get unreachable() {
    return this.code === 'unreachable';
  }
}

/** The Authorization header. It lasts as long as the tab, and is no cookie, so no other site can use it. */
export const credentials = {
  get: () => sessionStorage.getItem(storageKey),
  set: (header) => sessionStorage.setItem(storageKey, header),
  clear: () => sessionStorage.removeItem(storageKey),
};

/** Fires 'rejected' when the node no longer takes the credentials. */
export const events = new EventTarget();

/** Calls a method such as 'Admin/GetStatus', and returns its response or throws an ApiError. */
export async function call(method, request = {}, { signal, timeout = patience, authorization } = {}) {
  const limited = AbortSignal.any([AbortSignal.timeout(timeout), signal].filter(Boolean));
  const response = await post(method, 'application/json', JSON.stringify(request), limited, authorization);
  return response.json().catch(lost);
}

/** Yields the responses of a streaming method. */
export async function* stream(method, request, { signal } = {}) {
  const message = new TextEncoder().encode(JSON.stringify(request));
  const head = new DataView(new ArrayBuffer(5));
  head.setUint32(1, message.length);
  const response = await post(method, 'application/connect+json', new Blob([head, message]), signal);
  const read = exactReader(response.body);
  for (;;) {
    const frame = new DataView((await read(5)).buffer);
    const body = JSON.parse(new TextDecoder().decode(await read(frame.getUint32(1))));
    const isLast = frame.getUint8(0) & 2;
    if (isLast && body.error) throw new ApiError(body.error.message, { code: body.error.code, outcome: body.metadata?.['Patchouli-Outcome']?.[0] });
    if (isLast) return;
    yield body;
  }
}

function exactReader(body) {
  const reader = body.getReader();
  let rest = new Uint8Array();
  return async (size) => {
    const bytes = new Uint8Array(size);
    for (let filled = 0; filled < size;) {
      if (rest.length === 0) rest = (await reader.read().catch(lost)).value ?? lost();
      const part = rest.subarray(0, size - filled);
      bytes.set(part, filled);
      filled += part.length;
      rest = rest.subarray(part.length);
    }
    return bytes;
  };
}

async function post(method, type, body, signal, trial) {
  const authorization = trial ?? credentials.get();
  const headers = { 'Content-Type': type, ...(authorization && { Authorization: authorization }) };
  // The address is relative, so a proxy may serve us under a path.
  const response = await fetch(`patchouli.v1.${method}`, { method: 'POST', headers, body, signal }).catch(lost);
  if (response.ok) return response;
  const { code, message } = await response.json().catch(() => ({}));
  if (!code && response.status >= 500) lost(); // a proxy's answer
  if (code === 'unauthenticated' && !trial && authorization === credentials.get()) events.dispatchEvent(new Event('rejected'));
  throw new ApiError(message ?? `the node answered with status ${response.status}`, {
    code, outcome: response.headers.get('Patchouli-Outcome'), redisCode: response.headers.get('Patchouli-Code'),
  });
}

function lost(cause) {
  if (cause?.name === 'AbortError') throw new ApiError('the request was cancelled', { code: 'canceled' });
  throw new ApiError('the node does not answer', { code: 'unreachable' });
}
