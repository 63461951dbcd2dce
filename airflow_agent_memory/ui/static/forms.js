// Sends forms without leaving the page, so that a refusal loses nothing that was typed.
import { showTimes, signInLink, zone } from "./airflow.js";
import * as drafts from "./drafts.js";
import { refresh } from "./refresh.js";

const AFTER_LOAD = "agent-memory-after-load";
let toastTimer;

function toast(failed, ...content) {
  const box = document.getElementById("toast");
  box.replaceChildren(...content);
  box.classList.toggle("failed", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 4000 + 60 * box.textContent.length);
}

export function tell(form, kind, ...content) {
  const slot = form.querySelector(".feedback");
  if (!slot) return toast(kind === "danger", ...content);
  const alert = Object.assign(document.createElement("div"), { className: `alert ${kind}` });
  alert.append(...content);
  slot.replaceChildren(alert);
  slot.scrollIntoView({ block: "nearest" });
}

// Shows why a request failed. There is no response if the server could not be reached.
export function tellFailure(form, response, answer) {
  if (response?.status === 401) {
    // Text that is too large for a draft is kept only while this page stays open.
    const link = signInLink(!drafts.keep(form));
    return tell(form, "danger", "Your login has expired, so this was not done. Your text is kept. ", link);
  }
  const cause = response ? `Airflow answered ${response.status}.` : "Airflow could not be reached.";
  tell(form, "danger", answer?.message ?? `${cause} Your text is kept; try again.`);
}

// Loads a page, and shows the message there.
export function proceed(address, message, focus) {
  sessionStorage.setItem(AFTER_LOAD, JSON.stringify({ message, focus }));
  const next = new URL(address ?? location.href, location.href);
  if (next.pathname + next.search !== location.pathname + location.search) return location.assign(next);
  history.replaceState(null, "", next);
  location.reload();
}

export function resume() {
  const { message, focus } = JSON.parse(sessionStorage.getItem(AFTER_LOAD)) ?? {};
  sessionStorage.removeItem(AFTER_LOAD);
  if (message) toast(false, message);
  // The control may have gone with what it removed.
  if (focus) (document.getElementById(focus) ?? document.querySelector("main")).focus({ preventScroll: true });
}

// What is typed while a request is under way would be lost when it succeeds.
export function hold(form, isHeld) {
  form.ariaBusy = String(isHeld);
  if ("atOnce" in form.dataset) return; // Its page stays.
  for (const field of form.querySelectorAll("textarea")) field.readOnly = isHeld;
}

function bodyOf(form, button) {
  const body = new FormData(form, button);
  const edited = form.querySelector("[data-before]");
  if (edited) body.set("before", edited.defaultValue);
  // Text boxes of other forms that this one acts on, such as the rewording of a proposal that it approves.
  for (const field of form.dataset.with ? document.querySelectorAll(form.dataset.with) : []) {
    if (field.value !== field.defaultValue) body.set(field.dataset.as, field.value);
  }
  body.set("zone", zone());
  return body;
}

export async function send(form, button) {
  if (form.ariaBusy === "true") return;
  const body = bodyOf(form, button);
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  hold(form, true);
  const response = await fetch(address, { method: "POST", body, headers: { "X-Agent-Memory": "1" } }).catch(() => null);
  const answer = await response?.json().catch(() => null);

  if (response?.ok && answer && !answer.html) {
    drafts.drop(form);
    const panel = form.closest("dialog") ?? form;
    return proceed(answer.location, answer.message, button?.id || `open-${panel.getAttribute("id")}`);
  }
  discardFinished(answer?.html ?? "");
  // A refusal may have done a part of the work, or have met someone else's change.
  if (response && response.status !== 401 && !("atOnce" in form.dataset)) form = await refresh(form);
  hold(form, false);
  if (!answer?.html) return tellFailure(form, response, answer);
  const slot = form.querySelector(".feedback");
  slot.innerHTML = answer.html;
  showTimes(slot);
  if (!response.ok) slot.scrollIntoView({ block: "nearest" });
  if (slot.querySelector("[data-final]")) {
    form.querySelector(".row.end > button:not([type])").remove();
    Object.assign(form.querySelector("[data-cancel]"), { textContent: "Close" }).focus();
    // Also when Escape closes it.
    form.closest("dialog").addEventListener("close", () => location.reload());
  }
}

// After a partial success, the texts that were taken are no longer drafts.
function discardFinished(html) {
  const listed = new DOMParser().parseFromString(html, "text/html").querySelector("[data-finished-forms]");
  for (const id of listed?.dataset.finishedForms.match(/\S+/g) ?? []) {
    const form = document.getElementById(id);
    form?.reset();
    if (form) drafts.drop(form);
  }
}
