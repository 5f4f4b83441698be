// Selecting jobs, and sending forms without leaving the page.

import { refresh, showState } from "./live.js";

const boxes = () => [...document.querySelectorAll("[type=checkbox][name=id]")];

function selection() {
  if (document.querySelector("[name=all]:checked")) return "every job that matches";
  const count = boxes().filter((box) => box.checked).length;
  return count === 1 ? "1 job" : `${count} jobs`;
}

export function noteSelection({ target }) {
  const wholePage = document.getElementById("pick-page");
  if (!wholePage || target.type !== "checkbox") return;
  if (target === wholePage || (target.name === "all" && target.checked)) {
    for (const box of boxes()) box.checked = target.checked;
  }
  wholePage.checked = boxes().every((box) => box.checked);
  wholePage.indeterminate = !wholePage.checked && boxes().some((box) => box.checked);
  const allPages = document.querySelector("[name=all]");
  if (allPages && !wholePage.checked) allPages.checked = false;
  document.getElementById("picked").textContent = `Selected: ${selection()}`;
  showState();
}

export async function submit(event) {
  const { target: form, submitter: button } = event;
  if (!form.hasAttribute("data-action")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  const url = button.getAttribute("formaction") ?? form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form));
  if (button.dataset.ask && !(await agrees(button))) return;
  form.setAttribute("aria-busy", "true");
  const answer = await send(url, body);
  if (answer.location) return location.assign(answer.location);
  toast(answer);
  if (answer.ok) {
    for (const box of form.querySelectorAll("[type=checkbox]")) box.checked = box.indeterminate = false;
  }
  await refresh({ force: answer.ok });
  form.removeAttribute("aria-busy");
  showState();
}

async function send(url, body) {
  try {
    const response = await fetch(url, { method: "POST", body, headers: { Accept: "application/json" } });
    return { ...(await response.json()), ok: response.ok };
  } catch {
    return { message: "The dashboard did not answer. Check whether it was done before you try again.", ok: false };
  }
}

function agrees(button) {
  const dialog = document.getElementById("confirm");
  const { ask } = button.dataset;
  dialog.querySelector("p").textContent = button.closest("#bulk") ? ask.replace("{}", selection()) : ask;
  dialog.querySelector("[value=yes]").textContent = `Yes, ${button.textContent.toLowerCase()}`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => dialog.addEventListener("close", () => answer(dialog.returnValue === "yes"), { once: true }));
}

function toast({ message, ok, link }) {
  const note = Object.assign(document.createElement("p"), {
    className: ok ? "succeeded" : "failed",
    textContent: message[0].toUpperCase() + message.slice(1),
  });
  if (link) note.append(" ", Object.assign(document.createElement("a"), { href: link, textContent: "Watch it" }));
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), ok ? 8000 : 15000);
}
