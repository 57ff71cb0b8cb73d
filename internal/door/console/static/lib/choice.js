import { Scope } from './scope.js';

/**
 * For a part of a page that starts afresh when a choice changes, such as one in the address.
 * Returns (...choice) => what start(scope, ...choice) gave. That scope ends with the choice.
 */
export function perChoice(parent, start) {
  let current = {};
  parent.signal.addEventListener('abort', () => current.scope?.end());
  return (...choice) => {
    const key = JSON.stringify(choice);
    if (key !== current.key) {
      current.scope?.end();
      const scope = new Scope();
      current = { key, scope, started: start(scope, ...choice) };
    }
    return current.started;
  };
}
