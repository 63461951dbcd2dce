"""Random sequences of changes must leave what a plain list of notes, with a log of its states, would hold."""

from dataclasses import dataclass
from itertools import count, pairwise

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.notes import documents, history, reading, writing
from airflow_agent_memory.service.runs import task_identity, undo
from airflow_agent_memory.service.search import retrieval
from tests.harness.api import start_task

ADMIN = Trusted("admin")
WORDS = ["apple", "birch", "cedar", "daisy", "elder", "fern"]
RUNS = ["monday", "tuesday"]
words, runs = st.sampled_from(WORDS), st.sampled_from(RUNS)
dag_numbers = count()


@dataclass
class State:
    """The notes after one change, as {identity: text}."""

    notes: dict
    by: str
    revision: int
    time: object


class Memory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scope = Scope(f"dag_{next(dag_numbers)}")
        started = {run: start_task(self.scope.dag_id, run_id=run) for run in RUNS}
        self.tasks = {
            run: task_identity.authenticate(str(task.id), task.secret) for run, task in started.items()
        }
        self.log = [State({}, "nobody", 0, clock.now())]
        self.documents = {0: ""}

    @property
    def current(self):
        return self.log[-1].notes

    def identity_of(self, text):
        return next((identity for identity, word in self.current.items() if word == text), None)

    def without(self, text):
        return {identity: word for identity, word in self.current.items() if word != text}

    def becomes(self, expected, by):
        document = documents.get(ADMIN, self.scope)
        self.documents[document.revision] = document.content
        self.log.append(State(expected, by, document.revision, clock.now()))

    @rule(texts=st.lists(words, unique=True), heading=st.sampled_from(["", "# Notes\n\n"]))
    def put(self, texts, heading):
        content = heading + "".join(f"- {text}\n" for text in texts)
        documents.put(ADMIN, self.scope, content)
        assert documents.get(ADMIN, self.scope).content == content
        self.becomes({self.identity_of(text) or object(): text for text in texts}, "admin")

    @rule(run=runs, text=words)
    def remember(self, run, text):
        is_new = self.identity_of(text) is None
        assert (writing.remember(self.tasks[run], self.scope, text).outcome == "created") == is_new
        assert not is_new or self.stored()[-1] == text
        self.becomes(self.current | {object(): text} if is_new else self.current, run)

    @precondition(lambda self: self.current)
    @rule(run=runs, text=words, data=st.data())
    def correct(self, run, text, data):
        old = data.draw(st.sampled_from(sorted(self.current.values())))
        writing.remember(self.tasks[run], self.scope, text, replaces=old)
        is_twin = text != old and self.identity_of(text)
        self.becomes(self.without(old) if is_twin else self.current | {self.identity_of(old): text}, run)

    @rule(run=runs, text=words)
    def forget(self, run, text):
        if self.identity_of(text):
            writing.forget(self.tasks[run], self.scope, text)
        else:
            with pytest.raises(NotFound):
                writing.forget(self.tasks[run], self.scope, text)
        self.becomes(self.without(text), run)

    @precondition(lambda self: self.log[-1].revision)
    @rule(data=st.data())
    def rollback(self, data):
        state = data.draw(st.sampled_from([state for state in self.log if state.revision]))
        history.rollback(ADMIN, self.scope, state.revision)
        assert documents.get(ADMIN, self.scope).content == self.documents[state.revision]
        self.becomes(state.notes, "admin")

    @rule(run=runs)
    def undo(self, run):
        """A note goes back to what it was before the run's last spell on it, if it is as the run left it."""
        spells = []
        for identity in {identity for state in self.log for identity in state.notes}:
            before = after = in_spell = ended = None
            for step, (old, new) in enumerate(pairwise(self.log)):
                if old.notes.get(identity) != new.notes.get(identity):
                    if new.by == run:
                        before = before if in_spell else old.notes.get(identity)
                        after, ended = new.notes.get(identity), step
                    in_spell = new.by == run
            if before != after == self.current.get(identity):
                spells.append((ended, identity, before))
        # No text comes back twice, or beside a note that says it already.
        restore = {}
        for _, identity, text in sorted(spells, key=lambda spell: spell[0]):
            if text is None or text not in restore.values():
                restore[identity] = text
        while doubled := [i for i, text in restore.items() if self.identity_of(text) not in (None, *restore)]:
            del restore[doubled[0]]
        undo.undo_run(ADMIN, self.scope.dag_id, run)
        self.becomes({identity: text for identity, text in (self.current | restore).items() if text}, "admin")

    @rule(data=st.data())
    def as_of(self, data):
        state = data.draw(st.sampled_from(self.log))
        assert documents.get(ADMIN, self.scope, state.time).content == self.documents[state.revision]
        loaded = retrieval.load(ADMIN, self.scope, as_of=state.time)
        assert sorted(note.text for note in loaded.notes) == sorted(state.notes.values())

    def stored(self):
        page = reading.page(ADMIN, self.scope, 100)
        assert page.total_entries == len(page.notes)
        return [note.text for note in page.notes]

    @invariant()
    def notes_document_prompt_and_search_agree_with_the_model(self):
        stored = self.stored()
        assert sorted(stored) == sorted(self.current.values())
        lines = documents.get(ADMIN, self.scope).content.splitlines()
        assert [line[2:] for line in lines if line.startswith("- ")] == stored
        assert [note.text for note in retrieval.load(ADMIN, self.scope).notes] == stored
        assert {note.text for note in retrieval.search(ADMIN, self.scope, " ".join(WORDS), 100)} == set(
            stored
        )


def test_random_changes_match_a_plain_model(any_database):
    examples = settings().max_examples // (3 if any_database.dialect == "sqlite" else 15)
    run_state_machine_as_test(Memory, settings=settings(max_examples=examples, stateful_step_count=30))
