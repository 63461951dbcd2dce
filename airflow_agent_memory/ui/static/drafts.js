// Keeps typed text in this browser tab until it is saved, so that it outlasts a reload or a new login.
function keyOf(field) {
  // Parsed, because the server and the browser spell some characters of a query differently.
  const { pathname, searchParams } = new URL(field.form.getAttribute("action"), location.href);
  return JSON.stringify(["agent-memory", document.documentElement.dataset.user, pathname, [...searchParams], field.name]);
}

// False if the browser has no room for it.
export function keep(field) {
  sessionStorage.removeItem(keyOf(field));
  if (field.value === field.defaultValue) return true;
  try {
    // With the text that the edit began from: a save is merged against that, not against today's.
    sessionStorage.setItem(keyOf(field), JSON.stringify([field.defaultValue, field.value]));
    return true;
  } catch {
    return false;
  }
}

// True if there was a draft.
export function restore(field) {
  const draft = JSON.parse(sessionStorage.getItem(keyOf(field)));
  if (draft) [field.defaultValue, field.value] = draft;
  return Boolean(draft);
}

export function drop(form) {
  for (const field of form.querySelectorAll("textarea")) sessionStorage.removeItem(keyOf(field));
}
