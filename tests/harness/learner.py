"""A stand-in model that tells the learning request from the agent's own requests."""

import json

from airflow_agent_memory.core.lessons.checks import check
from airflow_agent_memory.core.lessons.quotes import Source
from dev.model_server import ModelServer

ERROR = "DatabaseError: ORA-01555: snapshot too old"
FIX = "Raising undo_retention to 7200 fixed it."
LOG = f"The load failed:\n02:14:07 ERROR {ERROR}\n{FIX}\nWhat happened?"
LESSON = {"problem": ERROR, "fix": FIX}
# How a note is worded is tested with the check itself.
NOTE = check(ERROR, FIX, "", [Source("prompt", LOG)]).text


class Learner(ModelServer):
    """
    ``replies`` answer the agent, by how many it has had so far. Then it hears "Done.".

    ``lessons`` answers the learning request: a list of lessons, or any other reply. Each may be a function.
    """

    def __init__(self):
        super().__init__(self._respond)
        self.replies, self.lessons = [], [LESSON]
        self.requests, self.questions = [], []

    def _respond(self, request):
        if '"lessons"' in json.dumps([request.body.get("response_format"), request.body.get("tools")]):
            self.questions.append(request.texts("user")[-1])
            answer = self.lessons(request) if callable(self.lessons) else self.lessons
            return json.dumps({"lessons": answer}) if isinstance(answer, list) else answer
        self.requests.append(request)
        step = len(request.texts("assistant"))
        reply = self.replies[step] if step < len(self.replies) else "Done."
        return reply(request) if callable(reply) else reply
