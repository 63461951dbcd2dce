"""A stand-in model whose replies tests script."""

import uuid
from dataclasses import dataclass, field

from dev.model_server import Call, Failure, ModelServer, Request

__all__ = ["Call", "Failure", "Request", "Script", "ScriptedModel"]


@dataclass
class Script:
    prompt: str
    replies: tuple
    requests: list[Request] = field(default_factory=list)

    @property
    def tool_results(self):
        """What the tools had answered by the latest request."""
        return self.requests[-1].texts("tool")


class ScriptedModel(ModelServer):
    """
    Answers a request from the script whose ``prompt`` stands last in its system and user messages.

    The reply is chosen by how many the model has given since that message. No position is kept, so
    concurrent tasks and retries each play a script from its start.
    """

    def __init__(self):
        super().__init__(self._respond)
        self.requests = []
        self._scripts = []

    def script(self, *replies, when=None):
        """
        Script the replies to prompts that hold ``when``, by default a unique text (the result's ``prompt``).

        A reply is a text, a ``Call``, a list of them, a ``Failure``, an iterator of streamed pieces, or a
        function from the ``Request`` to one of those. After the last, the model says "Done.".
        """
        script = Script(when or f"script{uuid.uuid4().hex[:10]}", replies)
        self._scripts.append(script)
        return script

    def _respond(self, request):
        self.requests.append(request)
        step = 0
        for message in reversed(request.messages):
            if message.role == "assistant":
                step += 1
            elif message.role != "tool" and (script := self._find(message.text)):
                script.requests.append(request)
                reply = script.replies[step] if step < len(script.replies) else "Done."
                return reply(request) if callable(reply) else reply
        return "No script matches this prompt."

    def _find(self, text):
        found = [script for script in reversed(self._scripts) if script.prompt in text]
        return max(found, key=lambda script: text.rindex(script.prompt), default=None)
