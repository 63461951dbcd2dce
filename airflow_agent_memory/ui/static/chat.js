// Sends a message to the API and shows the reply as it comes. The server renders its Markdown afterwards.
import { showTimes } from "./airflow.js";
import * as drafts from "./drafts.js";
import { hold, proceed, tellFailure } from "./forms.js";

const POLL_MILLISECONDS = 2000;
const log = document.getElementById("messages");
const form = document.getElementById("composer");

function append(kind, parts) {
  const element = document.getElementById(`${kind}-message`).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(parts)) element.querySelector(selector).textContent = text;
  element.classList.add("live");
  log.append(element);
  return element;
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

async function showReply(response) {
  for await (const [type, data] of events(response)) {
    if (type === "text") {
      const message = log.querySelector(".live.assistant:last-child") ?? append("assistant", {});
      message.querySelector(".prose").append(data.content);
    } else if (type === "tool_call") {
      append("tool", { span: `Called ${data.name}`, pre: JSON.stringify(data.arguments, null, 2) });
    } else if (type === "tool_result") {
      append("tool", { span: `${data.name} answered: ${data.content}`, pre: data.content });
    }
    log.scrollTop = log.scrollHeight;
  }
}

async function say(event) {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  hold(form, true);
  const { content, session, dag_id } = Object.fromEntries(new FormData(form));
  const response = await fetch(`${form.dataset.api}/${encodeURIComponent(session)}/messages`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Accept: "text/event-stream" },
    body: JSON.stringify({ content, dag_id: dag_id.trim() || null }),
  }).catch(() => null);
  if (!response?.ok) {
    hold(form, false);
    return tellFailure(form, response, await response?.json().catch(() => null));
  }

  // The server has the message now, and stores the reply or its failure even if this page is gone.
  drafts.drop(form);
  // What is typed during the reply is a draft of this conversation, whose page comes next.
  const address = new URL(form.getAttribute("action"), location.href);
  address.searchParams.set("session", session);
  form.setAttribute("action", address);
  Object.assign(form.elements.content, { value: "", readOnly: false });
  form.querySelector(".feedback").replaceChildren();
  log.querySelector(".empty")?.remove();
  append("user", { ".prose": content });
  await showReply(response).catch(() => null);
  proceed(address, null, "message");
}

// A reply that another page asked for is still being written.
async function poll() {
  if (!log.querySelector("[data-running]") || form?.ariaBusy === "true") return;
  const html = await fetch(location.href).then((response) => response.text(), () => "");
  const latest = new DOMParser().parseFromString(html, "text/html").getElementById("messages");
  if (latest && !latest.querySelector("[data-running]") && form?.ariaBusy !== "true") {
    log.replaceChildren(...latest.childNodes);
    showTimes(log);
    log.scrollTop = log.scrollHeight;
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

form?.addEventListener("submit", say);
form?.elements.content.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
log.scrollTop = log.scrollHeight;
poll();
