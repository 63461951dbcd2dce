"""Replies in the forms that the providers' API references give, and a server on loopback that sends them."""

import json
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from select import select
from zlib import crc32

from dev.processes import LOOPBACK

DECLINING = "I can't help with that."


def openai_chat(text, finish="stop", refusal=None):
    """The whole body, and the events of its stream. The last event is the one that says how it ended."""
    head = {"id": "chatcmpl-1", "created": 1, "model": "stand-in"}
    message = {"role": "assistant", "content": text, "refusal": refusal}

    def body(kind, **choice):
        return {**head, "object": kind, "choices": [{"index": 0, **choice}]}

    return body("chat.completion", message=message, finish_reason=finish), [
        body("chat.completion.chunk", delta=message, finish_reason=None),
        body("chat.completion.chunk", delta={}, finish_reason=finish),
    ]


def openai_responses(text, incomplete=None, refusal=None):
    status = "incomplete" if incomplete else "completed"
    kind, field, said = ("refusal", "refusal", refusal) if refusal else ("output_text", "text", text)
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": status}
    part = {"type": kind, field: said, "annotations": []}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "stand-in", "tools": []}
    whole = {
        **head,
        "status": status,
        "incomplete_details": incomplete and {"reason": incomplete},
        "output": [{**item, "content": [part]}] if said else [],
    }
    at = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    content = [
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        {"type": f"response.{kind}.delta", **at, "delta": said, "logprobs": []},
        {"type": f"response.{kind}.done", **at, field: said, "logprobs": []},
    ]
    events = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        *(content if said else []),
        {"type": f"response.{status}", "response": whole},
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def anthropic(text, stop="end_turn"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in", "usage": usage}
    content = [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
    ]
    return {**head, "content": [{"type": "text", "text": text}] if text else [], "stop_reason": stop}, [
        {"type": "message_start", "message": {**head, "content": [], "stop_reason": None}},
        *(content if text else []),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
    ]


def google(text, finish="STOP", block=None):
    head = {"responseId": "1", "modelVersion": "stand-in", "usageMetadata": {"promptTokenCount": 1}}
    if block:
        blocked = {**head, "promptFeedback": {"blockReason": block}}
        return blocked, [blocked]
    content = {"content": {"role": "model", "parts": [{"text": text}]}} if text else {}
    return {**head, "candidates": [{**content, "finishReason": finish}]}, [
        *([{**head, "candidates": [content]}] if text else []),
        {**head, "candidates": [{"finishReason": finish}]},
    ]


def bedrock(text, stop="end_turn"):
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    message = {"role": "assistant", "content": [{"text": text}]}
    return {"output": {"message": message}, "stopReason": stop, "usage": usage}, [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}},
        {"contentBlockStop": {"contentBlockIndex": 0}},
        {"messageStop": {"stopReason": stop}},
    ]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        (whole, events), fault = self.server.reply, self.server.fault
        if fault == "hangs":
            # The socket becomes readable when the client closes it.
            if select([self.connection], [], [], 15)[0]:
                self.server.abandoned.set()
            else:
                self.send_error(400)
            return
        if fault:
            events = events[:-1]
        elif events[-1].get("type") == "message_delta":
            events = [*events, {"type": "message_stop"}]
        if self.path.endswith("/converse-stream"):
            kind, data = "application/vnd.amazon.eventstream", b"".join(map(_amazon_frame, events))
        elif request.get("stream") or "streamGenerateContent" in self.path:
            kind, data = "text/event-stream", "".join(map(_server_sent, events)).encode()
        else:
            kind, data = "application/json", json.dumps(whole).encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data) + (fault == "drops")))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _amazon_frame(event):
    [(name, body)] = event.items()
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key, 7, len(value)) + value  # 7 is the type of a string.
        for key, value in {b":message-type": b"event", b":event-type": name.encode()}.items()
    )
    payload = json.dumps(body).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))


def _server_sent(event):
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


@contextmanager
def serving():
    """Set its ``reply``. Its ``fault`` may be "hangs", "drops" or "ends early"."""
    with ThreadingHTTPServer((LOOPBACK, 0), _Handler) as server:
        server.url, server.abandoned = f"http://{LOOPBACK}:{server.server_port}", threading.Event()
        server.requests, server.reply, server.fault = [], openai_chat("Hello."), None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
