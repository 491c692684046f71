// Keeps the page up to date. Every page also works without it.

const INTERVAL_MS = 700;

/** @returns {boolean} Whether replacing the page would lose what the owner is typing or reading. */
function isInUse() {
  const isEdited = (/** @type {Element} */ field) =>
    (field instanceof HTMLInputElement && field.checked !== field.defaultChecked) ||
    ((field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) &&
      field.type !== "checkbox" &&
      field.value !== field.defaultValue);
  const fields = [...document.querySelectorAll("main input, main textarea")];
  return fields.some(isEdited) || document.activeElement?.tagName === "SELECT" || Boolean(String(getSelection()));
}

/**
 * @param {Document} fresh
 * @param {string} selector
 * @returns {void}
 */
function replace(fresh, selector) {
  const [old, next] = [document, fresh].map((page) => page.querySelector(selector));
  if (!old || !next) return;
  for (const open of old.querySelectorAll("details[open]")) fresh.getElementById(open.id)?.setAttribute("open", "");
  // The focus goes back only to the same thing, never to whatever has taken its place.
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const holder = focused?.closest("[id]") ?? old;
  const place = [holder, ...holder.querySelectorAll("*")].findIndex((element) => element === focused);
  old.replaceWith(next);
  const again = holder === old ? next : document.getElementById(holder.id);
  const target = again && [again, ...again.querySelectorAll("*")][place];
  if (target instanceof HTMLElement && target.tagName === focused?.tagName) target.focus({ preventScroll: true });
}

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch("pulse");
  if (!response.ok) throw new Error(response.statusText);
  if ((await response.text()) === document.body.dataset.pulse) return;
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  document.title = fresh.title;
  replace(fresh, "nav");
  if (isInUse()) {
    // The board's own box is left alone, and the rest goes on.
    if (document.querySelector(".ask")) replace(fresh, ".columns");
    return;
  }
  document.body.dataset.pulse = fresh.body.dataset.pulse;
  replace(fresh, "main");
}

/** @returns {Promise<void>} */
async function watch() {
  const isUp = document.hidden || (await refresh().then(() => true, () => false));
  document.querySelector(".offline")?.toggleAttribute("hidden", isUp);
  setTimeout(watch, INTERVAL_MS);
}

// The token stays out of the address bar and the history.
if (location.pathname === "/") history.replaceState(null, "", "board");
if (document.body.dataset.pulse) setTimeout(watch, INTERVAL_MS);
