// How the tests find their way in a page: by what a person sees, or a screen reader says.
(() => {
  const squeezed = (text) => text.replace(/\s+/g, ' ').trim();
  const front = () => [...document.querySelectorAll('dialog:modal')].at(-1) ?? document.body;
  const visible = (selector) => [...front().querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const controls = 'a, button, summary, input, select, textarea';

  function nameOf(control) {
    if (control.ariaLabel) return control.ariaLabel;
    const source = (control.labels?.[0] ?? control).cloneNode(true);
    for (const extra of source.querySelectorAll('.hint, .count, select, textarea')) extra.remove();
    return squeezed(source.textContent);
  }

  // The last, since a page comes after the menu.
  const find = (selector, name) => visible(selector).findLast((control) => !control.disabled && nameOf(control) === name);

  return {
    text: () => squeezed(front()?.innerText ?? ''),

    height: () => (front() === document.body ? document.documentElement.scrollHeight : Math.max(innerHeight, front().scrollHeight + 64)),

    aim(name) {
      const control = find(controls, name);
      if (!control) return [];
      if (!control.closest('[popover]')) control.scrollIntoView({ block: 'center' });
      // The page hears of the scrolling in the next frame.
      return new Promise((done) => requestAnimationFrame(() => {
        const { x, y, width, height } = control.getClientRects()[0] ?? {};
        const middle = [x + width / 2, y + height / 2];
        done(width && control.contains(document.elementFromPoint(...middle)) ? middle : []);
      }));
    },

    enter(label, text) {
      const control = find('input, select, textarea', label);
      if (!control) return '';
      control.focus();
      if (!control.options) {
        control.select();
        return 'type';
      }
      const option = [...control.options].find((other) => other.text === text);
      if (!option) return '';
      option.selected = true;
      for (const type of ['input', 'change']) control.dispatchEvent(new Event(type, { bubbles: true }));
      return 'chosen';
    },

    flaws: () => [
      ...[document.documentElement, front()].filter((box) => box.scrollWidth > box.clientWidth).map((box) => `${box.localName} scrolls sideways`),
      ...visible(controls).filter((control) => !nameOf(control)).map((control) => `a control has no name: ${control.outerHTML}`),
      ...(front().innerText.match(/.*(\bundefined\b|\bNaN\b|\[object ).*/g) ?? []).map((line) => `it shows ${line}`),
    ],
  };
})()
