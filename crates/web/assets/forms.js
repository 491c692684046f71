// Sends a form without leaving the page, so that an error appears beside it and nothing typed is lost.

const CONFIRMATION_MS = 6000;
/** Carries a confirmation to the next page. */
const SAID = "said";

/** @typedef {{ page: string, stays: boolean, said: string | null }} Done */

/** @type {number | undefined} */
let fading;

/**
 * @param {() => Promise<void>} refresh Brings the page up to date.
 * @returns {void}
 */
export function takeOverForms(refresh) {
  addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
    event.preventDefault();
    if (!form.hasAttribute("aria-busy")) void send(form, event.submitter, refresh);
  });
  addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
    if (key !== "Enter" || !(ctrlKey || metaKey) || !(target instanceof HTMLTextAreaElement)) return;
    if (target.form?.matches(".ask")) target.form.requestSubmit();
  });
  // A page that comes back from the history was left while its form was busy.
  addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => form.removeAttribute("aria-busy")));
  acceptDrops();
  confirm(sessionStorage.getItem(SAID));
  sessionStorage.removeItem(SAID);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @param {() => Promise<void>} refresh
 * @returns {Promise<void>}
 */
async function send(form, button, refresh) {
  const data = new FormData(form, button);
  const hasFiles = form.getAttribute("enctype") === "multipart/form-data";
  const body = hasFiles ? data : new URLSearchParams([...data].map(([name, text]) => [name, String(text)]));
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  form.setAttribute("aria-busy", "true");
  form.querySelector("[data-local]")?.remove();
  try {
    const response = await fetch(address, { method: "POST", body, headers: { Accept: "application/json" } });
    if (response.ok) {
      /** @type {Done} */
      const done = await response.json();
      if (!done.stays) return leave(done);
      await refresh();
      form.reset();
      confirm(done.said);
    } else {
      const said = await response.text();
      complain(form, new DOMParser().parseFromString(said, "text/html").querySelector(".problem") ?? problem(said));
    }
  } catch {
    complain(form, problem("Crewbook did not answer. What you typed is still here, so try again when it is back."));
  }
  form.removeAttribute("aria-busy");
}

/**
 * @param {Done} done
 * @returns {void}
 */
function leave({ page, said }) {
  if (said) sessionStorage.setItem(SAID, said);
  const address = new URL(page, document.baseURI);
  const isSamePage = address.pathname === location.pathname && address.search === location.search;
  location.assign(address);
  // A change of the fragment alone loads nothing.
  if (isSamePage && address.hash) location.reload();
}

/**
 * @param {string} words
 * @returns {Element}
 */
function problem(words) {
  return Object.assign(document.createElement("p"), { className: "notice bad problem", role: "alert", textContent: words });
}

/**
 * @param {HTMLFormElement} form
 * @param {Element} notice
 * @returns {void}
 */
function complain(form, notice) {
  if (!form.isConnected) return confirm(notice.textContent);
  notice.setAttribute("data-local", "");
  form.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

/**
 * @param {string | null} words
 * @returns {void}
 */
function confirm(words) {
  const toast = document.getElementById("confirmation");
  if (!toast || !words) return;
  toast.textContent = words;
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), CONFIRMATION_MS);
}

/** @returns {void} Files that are dropped anywhere go to the page's form for them. */
function acceptDrops() {
  const chooser = () => /** @type {HTMLInputElement | null} */ (document.querySelector("form[data-drop] input[type=file]"));
  addEventListener("dragover", (event) => {
    if (!chooser() || !event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    const input = chooser();
    document.body.classList.remove("dragging");
    if (!input || !event.dataTransfer?.files.length) return;
    event.preventDefault();
    input.files = event.dataTransfer.files;
    input.form?.requestSubmit();
  });
  addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && target.matches("[data-drop] [type=file]")) target.form?.requestSubmit();
  });
}
