/** Make `old` like `fresh`, changing only what differs, so that a click or typing goes on. Scripts fill a `data-own`. */
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return old.data === fresh.data || (old.data = fresh.data);
  if (old.hasAttribute("data-own")) return;
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, at) => (had[at] ? morph(had[at], child) : old.append(child)));
  had.slice(wanted.length).forEach((child) => child.remove());
}
