// Sends a message to the API and shows the reply as it comes. The server renders its Markdown afterwards.
import { showTimes } from "./airflow.js";
import * as drafts from "./drafts.js";
import { hold, proceed, tell, tellFailure } from "./forms.js";

const POLL_MILLISECONDS = 2000;
const TYPING_MILLISECONDS = 400;
const LOST = "The connection to Airflow was lost. Your message is saved. Reconnecting…";
const log = document.getElementById("messages");
const form = document.getElementById("composer");
const waiting = document.getElementById("waiting");
let clock;

function append(kind, parts) {
  const element = document.getElementById(`${kind}-message`).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(parts)) element.querySelector(selector).textContent = text;
  element.classList.add("live");
  log.append(element);
  log.scrollTop = log.scrollHeight;
  return element;
}

// Shows what the reply is waiting for, and for how long. With no text, the reply has ended.
function showWaiting(text) {
  const label = waiting?.querySelector("[aria-live]");
  if (!label || label.textContent === text) return;
  const since = Date.now();
  const seconds = waiting.querySelector("[data-seconds]");
  clearInterval(clock);
  seconds.textContent = "";
  if (text) clock = setInterval(() => (seconds.textContent = `${Math.round((Date.now() - since) / 1000)} s`), 1000);
  label.textContent = text;
  waiting.hidden = !text;
  if (!text) document.getElementById("stop").textContent = "Stop";
  log.scrollTop = log.scrollHeight;
}

function post(path, body) {
  const query = form.dataset.key ? `?key=${encodeURIComponent(form.dataset.key)}` : "";
  return fetch(`${form.dataset.api}/${encodeURIComponent(form.elements.session.value)}/${path}${query}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Accept: "text/event-stream" },
    body: JSON.stringify(body),
  }).catch(() => null);
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const blocks = (pending + piece.value).split("\n\n");
    pending = blocks.pop();
    for (const block of blocks) {
      const event = /^event: (\w+)\ndata: (.*)$/s.exec(block);
      if (event) yield [event[1], JSON.parse(event[2])];
    }
  }
}

// True if the stream came to its last event.
async function showReply(response) {
  for await (const [type, data] of events(response)) {
    if (type === "done" || type === "error") return true;
    if (type === "text") {
      const message = log.querySelector(".live.assistant:last-child") ?? append("assistant", {});
      message.querySelector(".prose").append(data.content);
      log.scrollTop = log.scrollHeight;
    } else if (type === "tool_call") {
      append("tool", { span: `Called ${data.name}`, pre: JSON.stringify(data.arguments, null, 2) });
    } else if (type === "tool_result") {
      append("tool", { span: `${data.name} answered: ${data.content}`, pre: data.content });
    }
    showWaiting(type === "text" ? "Writing…" : "Waiting for the model…");
  }
  return false;
}

// The stored messages, once no reply is being written. Until then this page stays, also if the server is away.
async function whenEnded(address) {
  for (;;) {
    const response = await fetch(address).catch(() => null);
    const html = (await response?.text().catch(() => "")) ?? "";
    const latest = new DOMParser().parseFromString(html, "text/html").getElementById("messages");
    // After an answer with no messages, such as for an expired login, the next page says what is wrong.
    if (latest ? !latest.querySelector("[data-running]") : html && response.status < 500) return latest;
    showWaiting(latest ? "Waiting for the reply to end…" : LOST);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

async function say(event) {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  hold(form, true);
  const { content, session, dag_id } = Object.fromEntries(new FormData(form));
  const response = await post("messages", { content, dag_id: dag_id.trim() || null });
  // An error with a reason is stored with the message, and so the conversation shows both.
  if (!response?.ok && !response?.headers.has("X-Agent-Memory-Reason")) {
    hold(form, false);
    return tellFailure(form, response, await response?.json().catch(() => null));
  }

  // The server has the message now, and stores the reply or its failure even if this page is gone.
  drafts.drop(form);
  // What is typed during the reply is a draft of this conversation, whose page comes next.
  const address = new URL(form.getAttribute("action"), location.href);
  address.searchParams.set("session", session);
  form.setAttribute("action", address);
  Object.assign(form.elements.session, { value: session, readOnly: true });
  if (!response.ok) {
    drafts.keep(form); // To be sent again, which replaces the stored copy.
  } else {
    Object.assign(form.elements.content, { value: "", readOnly: false });
    form.querySelector(".feedback").replaceChildren();
    log.querySelector(".empty")?.remove();
    append("user", { ".prose": content });
    showWaiting("Waiting for the model…");
    if (!(await showReply(response).catch(() => false))) showWaiting(LOST);
  }
  await whenEnded(address);
  proceed(address, null, "message");
}

async function stop() {
  const button = document.getElementById("stop");
  button.textContent = "Stopping…";
  if ((await post("stop", {}))?.ok) return form.querySelector(".feedback").replaceChildren();
  button.textContent = "Stop";
  tell(form, "danger", "The reply was not stopped, because Airflow did not take the request. Try again.");
}

// A reply that another page asked for is still being written.
async function follow() {
  const latest = await whenEnded(location.href);
  if (form?.ariaBusy === "true") return;
  if (!latest) return location.reload();
  log.replaceChildren(...latest.childNodes);
  showTimes(log);
  showWaiting("");
  log.scrollTop = log.scrollHeight;
}

async function checkDag() {
  const field = form.elements.dag_id;
  const typed = field.value.trim();
  const response = typed && (await fetch(`${field.dataset.check}?${new URLSearchParams({ typed })}`).catch(() => null));
  const html = response?.ok ? await response.text() : "";
  if (typed === field.value.trim()) document.getElementById("dag-warning").innerHTML = html;
}

if (form) {
  let typing;
  form.addEventListener("submit", say);
  document.getElementById("stop").addEventListener("click", stop);
  form.elements.content.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.elements.dag_id.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(checkDag, TYPING_MILLISECONDS);
  });
  form.addEventListener("click", ({ target }) => {
    if (!target.dataset.dag) return;
    form.elements.dag_id.value = target.dataset.dag;
    form.elements.dag_id.dispatchEvent(new Event("input", { bubbles: true }));
    form.elements.content.focus();
  });
  checkDag();
}
log.scrollTop = log.scrollHeight;
if (log.querySelector("[data-running]")) follow();
