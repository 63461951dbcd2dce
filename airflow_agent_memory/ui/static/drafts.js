// Keeps typed text in this browser tab until it is saved, so that it outlasts a reload or a new login.
function keyOf(form, name) {
  // Parsed, because the server and the browser spell some characters of a query differently.
  const { pathname, searchParams } = new URL(form.getAttribute("action"), location.href);
  return JSON.stringify(["agent-memory", document.documentElement.dataset.user, pathname, [...searchParams], name]);
}

// What goes with the text, such as a chat's DAG. Without it, a restored text could be sent to the wrong place.
function choices(form) {
  return [...form.querySelectorAll("input:not([type=hidden], [type=file]), select")];
}

// The radio buttons of one group share their name.
function nameOf({ type, name, value }) {
  return type === "radio" ? `${name}=${value}` : name;
}

// False if the browser has no room for it.
export function keep(form) {
  drop(form);
  const chosen = Object.fromEntries(choices(form).map((one) => [nameOf(one), { value: one.value, checked: one.checked }]));
  try {
    for (const { name, value, defaultValue } of form.querySelectorAll("textarea")) {
      // With the text that the edit began from: a save is merged against that, not against today's.
      if (value !== defaultValue) sessionStorage.setItem(keyOf(form, name), JSON.stringify({ defaultValue, value, chosen }));
    }
    return true;
  } catch {
    return false;
  }
}

// True if there was a draft.
export function restore(field) {
  const draft = JSON.parse(sessionStorage.getItem(keyOf(field.form, field.name)));
  if (!draft) return false;
  Object.assign(field, { defaultValue: draft.defaultValue, value: draft.value });
  for (const input of choices(field.form)) Object.assign(input, draft.chosen[nameOf(input)]);
  return true;
}

export function drop(form) {
  for (const field of form.querySelectorAll("textarea")) sessionStorage.removeItem(keyOf(form, field.name));
}
