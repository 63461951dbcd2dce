// What a page shares with the Airflow page around it.
const { admin, login } = document.documentElement.dataset;
const outer = window.frameElement?.ownerDocument ?? document;

// Airflow's frame may not navigate the window or open another, so a link of Airflow's own page does.
function leave(href, target) {
  Object.assign(outer.createElement("a"), { href, target, rel: "noopener noreferrer" }).click();
}

export function followLinks() {
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || outer === document) return;
    const toAdmin = "admin" in link.dataset && document.documentElement.classList.contains("in-tab");
    if (!(toAdmin || "leave" in link.dataset || link.target)) return;
    event.preventDefault();
    const href = toAdmin ? admin + link.getAttribute("href") : link.href;
    leave(href, event.ctrlKey || event.metaKey ? "_blank" : link.target);
  });
}

export function signInLink(inNewTab) {
  const link = document.createElement("a");
  link.href = `${login}?${new URLSearchParams({ next: outer.location.href })}`;
  link.textContent = "Sign in again";
  link.dataset.leave = "";
  if (inNewTab) link.target = "_blank";
  return link;
}

function timeFormat() {
  // Swedish writes times as Airflow does: 2026-03-01 14:00:00.
  const format = (timeZone) => new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "medium", timeZone });
  try {
    return format(JSON.parse(localStorage.getItem("timezone")) ?? undefined);
  } catch {
    return format();
  }
}

// Times are typed in the zone in which they are shown.
export function zone() {
  return timeFormat().resolvedOptions().timeZone;
}

export function showTimes(within = document) {
  const format = timeFormat();
  for (const field of within.querySelectorAll("input[type=date], input[type=datetime-local]")) {
    if (!field.nextElementSibling?.matches(".zone")) {
      field.after(Object.assign(document.createElement("span"), { className: "zone meta", ariaHidden: "true" }));
    }
    // Drawn by the style sheet, so that it is no part of the field's label.
    field.nextElementSibling.dataset.zone = field.title = format.resolvedOptions().timeZone;
  }
  for (const time of within.querySelectorAll("time")) {
    time.textContent = format.format(new Date(time.dateTime));
    time.title = format.resolvedOptions().timeZone;
  }
}
