"""What is kept of an exception and of a process's output."""

import subprocess
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.failures.report import MAX_REPORT_LENGTH, OUTPUT, describe
from airflow_agent_memory.core.text import check_text

EXITED = RuntimeError("The command returned a non-zero exit code 1.")


def report(error, *output):
    return describe(error, output, lambda text: text.replace("hunter2hunter2", "***"))


def chained(*errors):
    for outer, inner in pairwise(errors):
        outer.__cause__ = inner
    return errors[0]


def test_a_long_chain_keeps_what_the_task_was_doing_and_the_root_cause():
    lines = report(chained(*(ValueError(name) for name in "abcdef"))).splitlines()
    assert lines == ["ValueError: a", *(f"Caused by: ValueError: {name}" for name in "def")]


def test_a_context_counts_unless_it_was_suppressed():
    error = ValueError("outer")
    error.__context__ = KeyError("inner")
    assert report(error) == "ValueError: outer\nCaused by: KeyError: 'inner'"
    error.__suppress_context__ = True
    assert report(error) == "ValueError: outer"


def test_a_group_a_cycle_and_an_unprintable_error_are_described():
    class Unprintable(Exception):
        def __str__(self):
            raise TypeError

    first = ValueError("first")
    assert report(chained(first, KeyError(), first)) == "ValueError: first\nCaused by: KeyError"
    assert "Unprintable: (its message cannot be printed)" in report(ExceptionGroup("all", [Unprintable()]))


def test_output_is_kept_only_of_a_process_and_without_airflows_own_lines():
    output = ["Running command: ['bash']", "Output:", "cp: no such file", "Command exited with return code 1"]
    assert report(EXITED, *output).splitlines()[1:] == [OUTPUT, "cp: no such file"]
    assert report(KeyError("sku"), *output) == "KeyError: 'sku'"


def test_captured_output_is_kept():
    error = subprocess.CalledProcessError(2, "tar", stderr=b"tar: disk full\xff\n")
    assert report(error).endswith("tar: disk full\ufffd")


def test_of_a_pod_its_ending_and_output_are_kept_and_not_its_environment():
    pod = "{'env': [{'name': 'DB', 'value': 'private'}], 'exit_code': 137, 'reason': 'OOMKilled'}"
    error = RuntimeError(f"Pod load-x1 returned a failure.\nremote_pod: {pod}")
    assert report(error, "Building pod", "[base] reading", "Deleting pod: load-x1").splitlines()[1:] == [
        "'exit_code': 137 'reason': 'OOMKilled'",
        OUTPUT,
        "reading",
    ]


@given(st.sampled_from([1000, 1500, 20_000]), st.integers(0, 30), st.sampled_from([" ", "\n"]))
def test_no_cut_leaves_a_part_of_a_secret(limit, shift, gap):
    text = gap * (limit - shift) + "hunter2hunter2"
    captured = subprocess.CalledProcessError(1, "load", stderr=text)
    printed = "hunter2hunter2" + gap * (limit - shift) + "x"
    for kept in (report(ValueError(text)), report(captured), report(EXITED, printed)):
        assert "hun" not in kept
        assert "er2" not in kept


@given(st.lists(st.text(st.characters()), min_size=1, max_size=6), st.integers(1, 2000))
def test_any_report_is_one_that_the_server_takes(texts, times):
    long = [text * times for text in texts]
    kept = report(chained(EXITED, *map(ValueError, long)), *long)
    check_text(kept, "The error")
    assert 0 < len(kept) <= MAX_REPORT_LENGTH
