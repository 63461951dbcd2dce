// Gives every page its behaviour.
import { followLinks, showTimes } from "./airflow.js";
import * as drafts from "./drafts.js";
import { resume, send, tell } from "./forms.js";

function open(panel) {
  if (panel.showModal) return panel.showModal();
  panel.hidden = false;
  panel.querySelector("textarea, input:not([type=hidden])").focus();
}

function cancel(form) {
  drafts.drop(form);
  form.reset();
  form.querySelector(".feedback").replaceChildren();
  if (form.closest("dialog")) return form.closest("dialog").close();
  const opener = document.getElementById(`open-${form.getAttribute("id")}`);
  // A restored draft began from an older text than the one that is stored now.
  if (!opener || "restored" in form.dataset) return location.reload();
  form.hidden = true;
  opener.focus();
}

// Takes a suggestion in place of what was typed.
function fill({ form, dataset, value }) {
  Object.assign(form.elements[dataset.fill], { value }).focus();
  form.querySelector(".feedback").replaceChildren();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-open], [data-cancel], [data-fill]");
  if (button?.dataset.open) open(document.getElementById(button.dataset.open));
  else if (button?.dataset.fill) fill(button);
  else if (button) cancel(button.form);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  send(event.target, event.submitter);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.querySelector("textarea") && !drafts.keep(target.form)) {
    tell(target.form, "warning", "This text is too large to keep as a draft. Save it before you leave the page.");
  }
  if (target.matches("[data-select-all]")) {
    for (const field of target.form.elements) if (field.type === "checkbox") field.checked = target.checked;
  } else if (target.type === "checkbox" && !target.checked) {
    for (const all of target.form?.querySelectorAll("[data-select-all]") ?? []) all.checked = false;
  }
});

document.addEventListener("keydown", (event) => {
  const { key, ctrlKey, metaKey, target } = event;
  // It would press the form's first button, which under Review rejects.
  if (key === "Enter" && target.matches("[type=checkbox], [data-no-enter]")) event.preventDefault();
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
});

// Another window of this origin, such as the Airflow page around this one, may change the time zone.
addEventListener("storage", () => showTimes());

for (const field of document.querySelectorAll("form textarea")) {
  if (!drafts.restore(field)) continue;
  field.form.dataset.restored = "";
  field.form.hidden = false;
  if (field.form.querySelector("[data-before], [data-cancel]")) tell(field.form, "info", "This is your unsaved text from earlier.");
}
for (const form of document.querySelectorAll("form[data-at-once]")) send(form);
followLinks();
showTimes();
resume();
