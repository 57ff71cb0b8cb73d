// A page's address is in the fragment, as #/shards?node=a, so that the server has one page to serve.

/** Returns the path, and the query as URLSearchParams. */
export function here() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { path: path || '/', query: new URLSearchParams(query) };
}

/** Returns an href. Parameters that are empty are left out. */
export function link(path, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== '')));
  return `#${path}${search && `?${search}`}`;
}

/** Goes to a page. If only the query changes, the page stays and is drawn again. */
export function go(path, query) {
  location.hash = link(path, query);
}
