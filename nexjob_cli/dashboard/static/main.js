import { noteSelection, submit } from "./actions.js";
import { keepFresh } from "./live.js";
import { explainChart } from "./times.js";

function moveBy(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const current = rows.indexOf(document.activeElement.closest("[data-row]"));
  rows[current < 0 ? 0 : current + step]?.querySelector("a.name").focus();
}

const KEYS = {
  "/": () => document.getElementById("find").focus(),
  j: () => moveBy(1),
  k: () => moveBy(-1),
  x: () => document.activeElement.closest("[data-row]")?.querySelector("[type=checkbox]")?.click(),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input:not([type=checkbox]), select, dialog");
  if (KEYS[event.key] && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
document.addEventListener("change", noteSelection);
document.addEventListener("submit", submit);
document.addEventListener("pointerover", explainChart);
keepFresh();
document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
document.querySelector(".graph [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
