// Makes a part of the page match a fresh copy of it, and touches only what differs. That keeps
// what is typed, selected, scrolled, opened and focused.

/** What the owner or a script has set, and a fresh copy knows nothing of. */
const LOCAL_ATTRIBUTES = new Set(["open", "style", "aria-busy", "aria-disabled"]);

/**
 * Nodes with the same key are the same thing. What acts is known by what it does, so one button
 * never turns into another.
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const said = (/** @type {string} */ name) => node.getAttribute(name) ?? "";
  const parts = [node.tagName, said("id")];
  if (node.matches("form")) parts.push(said("action").replace(/[?&]once=\w+$/, ""));
  if (node.matches("button")) parts.push(said("name"), said("value"), node.textContent ?? "");
  if (node.matches("input, textarea, select")) parts.push(said("name"), said("type"));
  if (node.matches("option")) parts.push(said("value") || (node.textContent ?? ""));
  if (node.matches("a")) parts.push(said("href"));
  if (node.matches("div, p, section, details")) parts.push(node.classList[0] ?? "");
  return parts.join(" ");
}

/**
 * @param {Node} old
 * @param {Node} fresh
 * @returns {void}
 */
export function patch(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    patchAttributes(old, fresh);
    // A running clock has its own text.
    if (!old.matches("time[data-since]")) patchChildren(old, fresh);
  } else if (old instanceof Text && fresh instanceof Text && old.data !== fresh.data) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 * @returns {void}
 */
function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (LOCAL_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 * @returns {void}
 */
function patchChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (const child of [...old.childNodes].filter((child) => !isLocal(child))) {
    const key = keyOf(child);
    (unmatched.get(key) ?? unmatched.set(key, []).get(key))?.push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, match: unmatched.get(keyOf(child))?.shift() }));
  // What is gone goes first, so that what stays need not be moved, which would take its focus.
  for (const gone of [...unmatched.values()].flat()) gone.remove();
  let next = old.firstChild;
  for (const { child, match } of pairs) {
    while (next && isLocal(next)) next = next.nextSibling;
    if (match) patch(match, child);
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? child, next);
  }
}

/**
 * @param {Node} node
 * @returns {boolean} Whether a script put it there, as it does a form's error.
 */
function isLocal(node) {
  return node instanceof Element && node.hasAttribute("data-local");
}
