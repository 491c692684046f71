// Nothing moves under the pointer or the focus, and a click goes only to what the owner aimed at.

const CONTROLS = "a, button, summary, input, select";
/** How long a control that has come under a resting pointer takes no click. */
const UNARMED_MS = 1500;
/** The pointer aims anew once it has gone this many pixels. */
const AIM_PX = 12;

/** @type {{ x: number, y: number } | null} */
let pointer = null;

/** @returns {Element | null} */
function pointedAt() {
  return pointer && document.elementFromPoint(pointer.x, pointer.y);
}

/**
 * @param {() => void} change
 * @returns {void}
 */
export function steadily(change) {
  const [pointed, focused] = [pointedAt(), document.activeElement];
  const aimedAt = pointed?.closest(CONTROLS);
  const anchors = [...lineOf(pointed), ...lineOf(isInView(focused) ? focused : null)];
  const tops = anchors.map((anchor) => anchor.getBoundingClientRect().top);
  const focusHolders = lineOf(focused);
  const followed = [...document.querySelectorAll("[data-follow]")].filter((feed) => !isAtEnd(feed));
  holdHeights();

  change();

  for (const feed of document.querySelectorAll("[data-follow]")) {
    if (!followed.includes(feed)) feed.scrollTop = feed.scrollHeight;
  }
  const held = anchors.findIndex((anchor) => anchor.isConnected);
  if (held >= 0) scrollBy(0, anchors[held].getBoundingClientRect().top - tops[held]);
  keepFocus(focusHolders);
  const now = pointedAt()?.closest(CONTROLS);
  if (now && now !== aimedAt) unarm(now);
}

/**
 * @param {Element | null} element
 * @returns {Element[]} It and what holds it, inside the page's content.
 */
function lineOf(element) {
  return element?.matches("main *") ? [element, ...lineOf(element.parentElement)] : [];
}

/**
 * @param {Element | null} element
 * @returns {boolean}
 */
function isInView(element) {
  const box = element?.getBoundingClientRect();
  return Boolean(box && box.bottom > 0 && box.top < innerHeight);
}

/**
 * @param {Element} feed
 * @returns {boolean} Whether it is at its end, with nothing in it selected.
 */
function isAtEnd(feed) {
  const selection = getSelection();
  const isRead = selection?.isCollapsed === false && feed.contains(selection.anchorNode);
  return !isRead && feed.scrollHeight - feed.scrollTop - feed.clientHeight < 8;
}

/** @returns {void} */
function holdHeights() {
  const steady = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-steady]")]);
  const heights = steady.map((element) => element.getBoundingClientRect().height);
  steady.forEach((element, at) => (element.style.minHeight = `${heights[at]}px`));
}

/**
 * When what had the focus is gone, what held it takes it. No other button ever does.
 * @param {Element[]} holders
 * @returns {void}
 */
function keepFocus(holders) {
  const holder = holders.find((element) => element.isConnected);
  if (!(holder instanceof HTMLElement) || holder === document.activeElement) return;
  if (holder !== holders[0]) holder.tabIndex = -1;
  holder.focus({ preventScroll: true });
}

/**
 * @param {Element} control
 * @returns {void}
 */
function unarm(control) {
  const [from, ended] = [pointer, new AbortController()];
  const arm = () => {
    control.removeAttribute("aria-disabled");
    ended.abort();
  };
  control.setAttribute("aria-disabled", "true");
  setTimeout(arm, UNARMED_MS);
  addEventListener(
    "pointermove",
    ({ x, y }) => from && Math.hypot(x - from.x, y - from.y) > AIM_PX && arm(),
    { signal: ended.signal },
  );
}

addEventListener("pointermove", ({ x, y, pointerType }) => (pointer = pointerType === "touch" ? null : { x, y }));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
addEventListener(
  "click",
  (event) => {
    if (!(event.target instanceof Element) || event.detail === 0) return;
    // The second half of a double click may fall on the next page.
    const isRepeat = event.detail > 1 && event.target.closest("button");
    if (isRepeat || event.target.closest("[aria-disabled]")) event.preventDefault();
  },
  { capture: true },
);
