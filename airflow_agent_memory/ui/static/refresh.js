// Brings a page up to date in place after a refusal or a partial success, and keeps what was typed into it.
import { showTimes } from "./airflow.js";

const main = document.querySelector("main");
// As the server sent it. Modules run before any of them has changed the page.
let shown = main.innerHTML;

// Some ids are only a row's number, and some forms share their action, so it takes both to know a form again.
function keyOf(form) {
  return `${(form.closest("dialog") ?? form).getAttribute("id")} ${form.getAttribute("action")}`;
}

function isTicked({ type }) {
  return type === "checkbox" || type === "radio";
}

function twinOf(control, form) {
  const isSame = (one) => one.name === control.name && one.type === control.type;
  return [...form.elements].find((one) => isSame(one) && (!isTicked(one) || one.value === control.value));
}

// Those that a person changed. Hidden fields describe the page, so they are never carried over.
function edited(form) {
  return [...form.elements].filter((one) => {
    if (isTicked(one)) return one.checked !== one.defaultChecked;
    if (one.matches("select")) return [...one.options].some((option) => option.selected !== option.defaultSelected);
    return one.matches("input, textarea") && one.value !== one.defaultValue;
  });
}

function carryOver(old, controls, form) {
  for (const control of controls) {
    const twin = twinOf(control, form);
    if (!twin) continue;
    if (isTicked(control)) twin.checked = control.checked;
    else if (control.type === "file") twin.files = control.files;
    // With the text that the edit began from: a save is merged against that.
    else if (control.matches("textarea")) Object.assign(twin, { defaultValue: control.defaultValue, value: control.value });
    else twin.value = control.value;
  }
  form.hidden = old.hidden;
  if (controls.some((one) => one.matches("textarea"))) form.dataset.restored = "";
}

// What the form was about has gone from the page, but its text and its message must not.
function keepOrphan(form, controls) {
  const dialog = form.closest("dialog");
  if (dialog) return main.append(dialog);
  if (!controls.some((one) => one.matches("textarea"))) {
    form.replaceChildren(Object.assign(document.createElement("div"), { className: "feedback" }));
  }
  form.className = "stack";
  form.dataset.restored = "";
  main.prepend(form);
}

// Returns the form that now stands for the one that was sent.
export async function refresh(sent) {
  // The chat's script holds on to its elements, and keeps them up to date itself.
  if (main.querySelector(".chat")) return sent;
  const html = await fetch(location.href).then((response) => (response.ok ? response.text() : "")).catch(() => "");
  const page = new DOMParser().parseFromString(html, "text/html");
  const latest = page.querySelector("main");
  if (!latest || latest.innerHTML === shown) return sent;
  shown = latest.innerHTML;

  // Read first: a control outside its form's element loses its form when it leaves the page.
  const before = [...main.querySelectorAll("form")].map((form) => [form, edited(form)]);
  const focused = document.activeElement;
  const dialog = sent.closest("dialog");
  const wasOpen = dialog?.open;
  document.querySelector(".tabs").replaceWith(page.querySelector(".tabs"));
  main.replaceChildren(...latest.childNodes);
  const forms = new Map([...main.querySelectorAll("form")].map((form) => [keyOf(form), form]));
  const current = forms.get(keyOf(sent)) ?? sent;
  for (const [old, controls] of before) {
    const form = forms.get(keyOf(old));
    if (form) carryOver(old, controls, form);
    else if (old === sent || controls.some((one) => one.matches("textarea"))) keepOrphan(old, controls);
  }
  if (wasOpen) {
    dialog.removeAttribute("open"); // Taken out of the page, it is still open but no longer modal.
    current.closest("dialog").showModal();
  }
  (focused.form === sent && twinOf(focused, current))?.focus?.({ preventScroll: true });
  showTimes();
  return current;
}
