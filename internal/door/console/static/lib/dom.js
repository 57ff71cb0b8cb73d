// Views are plain functions that describe elements with h. After every event and every answer
// the whole page is described again, and only what differs is changed in the document. So
// focus, selection, scrolling and what is being typed all survive. A string is always text.

const svgNamespace = 'http://www.w3.org/2000/svg';

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/**
 * Describes an element: h('p.muted', { title }, 'text', [more]). The props may be left out,
 * and so may a child, as null, undefined or false. Props are attributes, except for:
 *   key             which item of a list this is
 *   class           a string, or a list in which what is falsy is dropped
 *   style           an object of CSS properties
 *   value, checked  set only when they differ from the last drawing, so typing is left alone
 *   mounted         called with the element once it is in the document
 *   onclick, ...    listeners, after which the page is drawn again
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const props = children[0]?.constructor === Object ? { ...children.shift() } : {};
  props.class = [classes, props.class].flat().filter(Boolean).join(' ') || null;
  return new Description(tag, props, children);
}

let draw = () => {};
let due = false;

/** Makes container show view(), from now on. */
export function mount(container, view) {
  const root = { node: container, children: new Map() };
  draw = () => {
    const created = [];
    patchChildren(root, [view()], created);
    for (const { node, props } of created) props.mounted?.(node);
  };
  draw();
}

/** Draws the page again, once the running code has finished. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}

// A child is known by its key or else its place, in which absent siblings count too.
function* identify(children, path = '') {
  for (const [i, child] of children.entries()) {
    if (Array.isArray(child)) yield* identify(child, `${path}${i}.`);
    else if (child instanceof Description) yield [`${path}${child.props.key === undefined ? i : `=${child.props.key}`}:${child.tag}`, child];
    else if (child != null && child !== false && child !== '') yield [`${path}${i}`, String(child)];
  }
}

function patchChildren(parent, children, created) {
  const wanted = new Map(identify(children));
  for (const [id, { node }] of parent.children) {
    if (wanted.has(id)) continue;
    parent.children.delete(id);
    node.remove();
  }
  let next = parent.node.firstChild;
  for (const [id, description] of wanted) {
    if (!parent.children.has(id)) parent.children.set(id, create(description, parent.node, created));
    const child = parent.children.get(id);
    if (child.node === next) next = next.nextSibling;
    // Unlike insertBefore, moveBefore keeps the focus.
    else if (child.node.isConnected && parent.node.moveBefore) parent.node.moveBefore(child.node, next);
    else parent.node.insertBefore(child.node, next);
    patch(child, description, created);
  }
}

function create(description, parentNode, created) {
  if (typeof description === 'string') return { node: document.createTextNode(description) };
  const { tag } = description;
  const isSVG = tag === 'svg' || parentNode.namespaceURI === svgNamespace;
  const drawn = { node: isSVG ? document.createElementNS(svgNamespace, tag) : document.createElement(tag), props: {}, children: new Map() };
  created.push(drawn);
  return drawn;
}

function patch(drawn, description, created) {
  if (typeof description === 'string') {
    if (drawn.node.data !== description) drawn.node.data = description;
    return;
  }
  // Children first: a select cannot take a value before it has the option.
  patchChildren(drawn, description.children, created);
  const old = drawn.props;
  drawn.props = description.props;
  for (const name of Object.keys({ ...old, ...drawn.props })) {
    if (old[name] !== drawn.props[name]) setProp(drawn, name, drawn.props[name], old[name]);
  }
}

function setProp(drawn, name, value, old) {
  const { node } = drawn;
  if (name === 'key' || name === 'mounted') return;
  if (name.startsWith('on')) listen(drawn, name);
  else if (name === 'style') for (const property of Object.keys({ ...old, ...value })) node.style.setProperty(property, value?.[property] ?? '');
  else if (name === 'checked') node.checked = Boolean(value);
  else if (name === 'value') { if (node.value !== String(value ?? '') || node.localName === 'option') node.value = value ?? ''; }
  else if (value == null || (value === false && !name.startsWith('aria-'))) node.removeAttribute(name);
  else node.setAttribute(name, value === true && !name.startsWith('aria-') ? '' : value);
}

function listen(drawn, name) {
  drawn.listener ??= async (event) => {
    const result = drawn.props[`on${event.type}`]?.(event);
    redraw();
    if (result instanceof Promise) await result.finally(redraw);
  };
  drawn.node.addEventListener(name.slice(2), drawn.listener);
}
