// Keeps the page fresh.

import { morph } from "./morph.js";
import { followOutput } from "./output.js";
import { localize } from "./times.js";

const INTERVAL = 2000;
const main = document.querySelector("main");
const light = document.getElementById("live");
let isPaused = false;
let isLost = false;
let latest = 0;

// Rows must not move or vanish while someone is choosing among them, or acting on them.
const isChoosing = () => Boolean(document.querySelector("[name=id]:checked, dialog[open], form[aria-busy]"));

export function showState() {
  const isHeld = isPaused || isChoosing();
  light.dataset.state = isLost ? "lost" : isHeld ? "held" : "live";
  light.textContent = isLost ? "Reconnecting" : isHeld ? "Paused" : "Live";
}

export async function refresh({ force = false } = {}) {
  const ticket = ++latest;
  const response = await fetch(location.href, {
    headers: { Accept: "text/html" },
    signal: AbortSignal.timeout(15000),
  }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (ticket !== latest) return;
  if (response?.status === 401) return location.reload();
  const page = html && response.status < 500 && new DOMParser().parseFromString(html, "text/html");
  const fresh = page && page.querySelector("main#main");
  isLost = !fresh;
  if (fresh && (force || !isChoosing())) {
    localize(fresh);
    morph(main, fresh);
    document.title = page.title;
    followOutput();
  }
  showState();
}

async function loop() {
  const began = performance.now();
  if (!document.hidden && !isPaused && !isChoosing()) await refresh();
  // A server that is slow to answer is asked less often.
  if (main.hasAttribute("data-live")) setTimeout(loop, INTERVAL + Math.min(5 * (performance.now() - began), 20000));
  else light.hidden = true;
}

export function keepFresh() {
  localize(main);
  followOutput();
  if (!main.hasAttribute("data-live")) return;
  light.hidden = false;
  light.addEventListener("click", () => {
    isPaused = !isPaused;
    showState();
  });
  showState();
  setTimeout(loop, INTERVAL);
}
