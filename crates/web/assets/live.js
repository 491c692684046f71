// Keeps the page up to date. Every page also works without it.

const INTERVAL_MS = 700;

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/**
 * @param {string} within
 * @returns {Field[]}
 */
function fieldsIn(within) {
  return /** @type {Field[]} */ ([...document.querySelectorAll(`${within} :is(input, textarea, select)`)]);
}

/**
 * @param {Field} field
 * @returns {boolean}
 */
function isEdited(field) {
  if (field instanceof HTMLSelectElement) return field.selectedIndex > 0;
  return "checked" in field && field.type === "checkbox"
    ? field.checked !== field.defaultChecked
    : field.value !== field.defaultValue;
}

/** @returns {boolean} Whether replacing the page would lose what the owner is typing or reading. */
function isInUse() {
  const isChoosing = document.activeElement?.tagName === "SELECT";
  // An item's drafts are restored, so only the one that is being typed holds the page.
  const isKept = (/** @type {Field} */ field) => field.closest(".item") && field !== document.activeElement;
  return fieldsIn("main").some((field) => isEdited(field) && !isKept(field)) || isChoosing || Boolean(String(getSelection()));
}

/** @returns {void} Keeps what is typed into one item of the inbox while another is answered. */
function restoreDrafts() {
  for (const field of fieldsIn(".item")) {
    const key = `${field.form?.id}/${field.name}`;
    const box = field instanceof HTMLInputElement && field.type === "checkbox" ? field : null;
    const draft = sessionStorage.getItem(key);
    if (draft !== null && box) box.checked = draft === "true";
    else if (draft !== null) field.value = draft;
    if (isEdited(field)) field.closest("details")?.setAttribute("open", "");
    field.oninput = () => sessionStorage.setItem(key, String(box?.checked ?? field.value));
  }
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
  restoreDrafts();
}

/** @returns {Promise<void>} */
async function watch() {
  const isUp = document.hidden || (await refresh().then(() => true, () => false));
  document.querySelector(".offline")?.toggleAttribute("hidden", isUp);
  setTimeout(watch, INTERVAL_MS);
}

restoreDrafts();
document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key !== "Enter" || !(ctrlKey || metaKey) || !(target instanceof Element)) return;
  target.closest("form.ask")?.querySelector("button")?.click();
});
// The token stays out of the address bar and the history.
if (location.pathname === "/") history.replaceState(null, "", "board");
if (document.body.dataset.pulse) setTimeout(watch, INTERVAL_MS);
