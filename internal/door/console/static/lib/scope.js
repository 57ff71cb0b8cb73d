import { redraw } from './dom.js';

/** A Scope is the life of a page or a dialog. What it loads or polls ends with it. */
export class Scope {
  #ending = new AbortController();

  get signal() {
    return this.#ending.signal;
  }

  end() {
    this.#ending.abort();
  }

  /**
   * Returns { value, error, busy, refresh } for what fetch(signal) gives, now and then every so many
   * milliseconds, if any are given. A failure keeps the last value. A hidden tab asks nothing.
   */
  poll(fetch, interval) {
    let timer;
    let latest = 0;
    const resource = {
      value: undefined,
      error: null,
      busy: false,
      refresh: async () => {
        clearTimeout(timer);
        const turn = ++latest;
        resource.busy = true;
        const outcome = await (async () => fetch(this.signal))().then((value) => ({ value, error: null }), (error) => ({ error }));
        if (turn !== latest || this.signal.aborted) return;
        Object.assign(resource, outcome, { busy: false });
        redraw();
        if (interval) timer = setTimeout(() => document.hidden || resource.refresh(), interval);
      },
    };
    if (interval) document.addEventListener('visibilitychange', () => document.hidden || resource.refresh(), { signal: this.signal });
    this.signal.addEventListener('abort', () => clearTimeout(timer));
    resource.refresh();
    return resource;
  }
}
