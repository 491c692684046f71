// Keeps the page up to date. Every page also works without it.

import { takeOverForms } from "./forms.js";
import { patch } from "./patch.js";
import { steadily } from "./steady.js";

const INTERVAL_MS = 700;

/** Refreshes go one after another, so that an older page never follows a newer one. */
let refreshed = Promise.resolve();

/** @returns {Promise<void>} */
function refresh() {
  refreshed = refreshed.then(fetchAndPatch, fetchAndPatch);
  return refreshed;
}

/** @returns {Promise<void>} */
async function fetchAndPatch() {
  const response = await fetch(document.body.dataset.refresh ?? location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // A page that is only an error, as while a file is half saved, does not replace a good one.
  if (!fresh.body.dataset.pulse) return;
  document.title = fresh.title;
  document.body.dataset.pulse = fresh.body.dataset.pulse;
  steadily(() => {
    for (const part of ["#sections", "main"]) {
      const [old, next] = [document.querySelector(part), fresh.querySelector(part)];
      if (old && next) patch(old, next);
    }
    tick();
  });
}

/** @returns {void} Moves the clocks that count up. */
function tick() {
  for (const clock of document.querySelectorAll("time[data-since]")) {
    const since = Date.parse(clock.getAttribute("data-since") ?? "");
    const seconds = Math.max(0, Math.floor((Date.now() - since) / 1000));
    const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
    const words = hours ? `${hours} h ${minutes} min` : minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
    if (clock.textContent !== words) clock.textContent = words;
  }
}

/** @returns {Promise<void>} */
async function look() {
  const response = await fetch("pulse");
  if (!response.ok) throw new Error(response.statusText);
  if ((await response.text()) !== document.body.dataset.pulse) await refresh();
}

/** @returns {Promise<void>} */
async function watch() {
  const isUp = await look().then(() => true, () => false);
  document.querySelector(".offline")?.toggleAttribute("hidden", isUp);
  tick();
  setTimeout(watch, INTERVAL_MS);
}

takeOverForms(refresh);
steadily(tick);
for (const feed of document.querySelectorAll("[data-follow]")) feed.scrollTop = feed.scrollHeight;
// The token stays out of the address bar and the history.
if (location.pathname === "/") history.replaceState(null, "", "board");
if (document.body.dataset.pulse) setTimeout(watch, INTERVAL_MS);
