"""Which notes are clearly about an error."""

import pytest

from airflow_agent_memory.core.failures.matching import is_specific, strength
from airflow_agent_memory.core.failures.signature import key_lines

SNAPSHOT = "DatabaseError: ORA-01555: snapshot too old: rollback segment number 9"
MODULE = "ModuleNotFoundError: No module named 'openpyxl'"
LIMITED = "HTTPError: 429 Client Error: Too Many Requests for url: https://example.com/orders"
EXITED = "AirflowException: Bash command failed. The command returned a non-zero exit code 1."


@pytest.mark.parametrize(
    ("error", "note"),
    [
        (SNAPSHOT, "On ORA-01555, rerun after the purge."),
        (MODULE, "No module named 'openpyxl': use the reporting image."),
        (LIMITED, "429 Too Many Requests from the orders API: lower the pool to 2."),
        ("OSError: [Errno 28] No space left on device", "No space left on device: empty /scratch."),
    ],
)
def test_a_note_that_names_the_error_matches(error, note):
    assert strength(key_lines(error), note)


@pytest.mark.parametrize(
    ("error", "note"),
    [
        (SNAPSHOT, "ORA-01652 is no snapshot too old: add temp space."),
        (SNAPSHOT, "The snapshot of orders is taken at night."),
        (MODULE, "No module named 'pandas': use the science image."),
        (LIMITED, "A 503 for too many requests means that the vendor is down."),
        (LIMITED, "429 Too Many Requests from Slack: post one message a second."),
        (EXITED, "If a Bash command failed with exit code 1, read its log."),
        ("ValueError: Orders load failed", "The orders load runs at 02:00."),
    ],
)
def test_a_note_on_the_same_subject_or_a_like_error_does_not(error, note):
    assert not strength(key_lines(error), note)


def test_an_exit_code_alone_says_too_little_to_borrow_another_tasks_fix():
    assert (is_specific(key_lines(EXITED)), is_specific(key_lines(SNAPSHOT))) == (False, True)
