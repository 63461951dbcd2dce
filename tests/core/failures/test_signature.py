"""Which errors are one kind."""

import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.failures.report import CAUSE, OUTPUT
from airflow_agent_memory.core.failures.signature import headline, signature

BASH = f"AirflowException: Bash command failed. The command returned a non-zero exit code 1.\n{OUTPUT}\n"

_names = st.text(string.ascii_lowercase, min_size=1, max_size=10)
_counts = st.integers(0, 10**9)
DETAILS = {
    "TimeoutError: nothing arrived by {}, giving up": st.one_of(
        st.datetimes().map(str),
        st.datetimes().map(lambda time: f"{time.isoformat()}+00:00"),
        st.datetimes().map(lambda time: f"{time:%a, %d %b %Y %H:%M:%S} GMT"),
        st.datetimes().map(lambda time: f"{time:%A %d %B %Y %I:%M %p}"),
    ),
    "RuntimeError: export {} was cancelled": st.one_of(
        st.uuids().map(str), st.uuids().map(lambda one: one.hex), _counts.map(str)
    ),
    "FileNotFoundError: [Errno 2] No such file or directory: '{}'": st.lists(_names, min_size=1).map(
        "/".join
    ),
    "OSError: cannot read {} any more": st.builds(
        "{}/{}/{}".format, st.sampled_from(["", "s3:/", "https://example.com", "."]), _names, _names
    ),
    "ConnectionError: could not connect to {} in time": st.one_of(
        st.ip_addresses(v=4).map(str),
        st.builds("{}.{}.internal".format, _names, _names),
        st.builds("{}-{}:{}".format, _names, st.integers(0, 99), st.integers(10, 65535)),
    ),
    "ValueError: {} rows were rejected": _counts.map(str) | _counts.map("{:,}".format),
    "ValueError: the check failed with {} bad rows": _counts.map(str),
    "MemoryError: unable to allocate {}": st.builds(
        "{:.2f} {}".format, st.floats(0, 999), st.sampled_from(["KiB", "MB", "GiB", "bytes"])
    ),
}
CODES = {
    "DatabaseError: ORA-{:05}: the statement failed": st.integers(1, 99_999),
    "OperationalError: ({}, 'The server said no')": st.integers(1000, 9999),
    "OSError: [Errno {}] the call failed": st.integers(1, 133),
    "HTTPError: {} Server Error: for url: https://example.com/orders": st.integers(400, 599),
    "ApiError: the request failed with status {}": st.integers(400, 599),
    'ApiError: {{"code": {}, "message": "refused"}}': st.integers(-99_999, 99_999),
    "AirflowException: Bash command failed. The command returned a non-zero exit code {}.": st.integers(
        1, 255
    ),
    "ClientError: An error occurred ({}) when calling the HeadObject operation": st.integers(400, 599),
    "ProgrammingError: {:06} (42000): SQL compilation error": st.integers(1, 999_999),
    "OperationalError: SQLSTATE {}": st.builds(
        "{:02}{}{:02}".format, st.integers(0, 99), st.sampled_from("05P"), st.integers(0, 99)
    ),
}
#: An error on its own, as the cause of another, and as a process's last word.
PLACES = st.sampled_from(["", f"RuntimeError: The load failed\n{CAUSE}", f"{BASH}Loading\n"])


@pytest.mark.parametrize("message", DETAILS)
@given(st.data(), PLACES)
def test_times_ids_paths_hosts_and_counts_do_not_split_a_kind(message, data, before):
    one, other = (before + message.format(data.draw(DETAILS[message])) for _ in range(2))
    assert signature(one) == signature(other)


@pytest.mark.parametrize("message", CODES)
@given(st.data(), PLACES)
def test_different_codes_never_merge(message, data, before):
    one, other = data.draw(st.lists(CODES[message], min_size=2, max_size=2, unique=True))
    assert signature(before + message.format(one)) != signature(before + message.format(other))


@given(st.text())
def test_any_text_has_a_signature_that_blank_lines_and_colours_do_not_change(text):
    assert len(signature(text)) == 32
    assert signature(f"\x1b[31m\n\n{text}\n\x1b[0m") == signature(text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("KeyError: 'price'", "KeyError: 'sku'"),
        ("TypeError: bad order", "ValueError: bad order"),
        (f"RuntimeError: No load\n{CAUSE}TimeoutError", f"RuntimeError: No load\n{CAUSE}PermissionError"),
        (f"{BASH}gzip: a.gz: unexpected end of file", f"{BASH}gzip: a.gz: not in gzip format"),
    ],
)
def test_another_name_class_cause_or_last_word_is_another_kind(one, other):
    assert signature(one) != signature(other)


def test_what_a_process_printed_on_its_way_does_not_split_a_kind():
    error = "psql: error: FATAL: too many clients already"
    one, other = f"{BASH}Loading apples\n{error}\nCleaning up", f"{BASH}Loading pears\nand plums\n{error}"
    assert signature(one) == signature(other)
    assert headline(one) == error


def test_a_killed_process_is_one_kind_wherever_it_was():
    killed = BASH.replace("code 1.", "code 137.")
    assert signature(f"{killed}Reading apples") == signature(f"{killed}Sorting pears")


def test_a_pasted_traceback_is_the_kind_of_its_report():
    pasted = (
        "Traceback (most recent call last):\n"
        '  File "/opt/dags/etl.py", line 12, in load\n'
        "    cursor.execute(query)\n"
        "psycopg2.errors.DeadlockDetected: deadlock detected\n"
    )
    assert signature(pasted) == signature("DeadlockDetected: deadlock detected")


@pytest.mark.parametrize("piece", ["a", "1.", "'", "a/", "aA"])
def test_only_the_start_of_a_huge_line_counts(piece):
    line = piece * 30_000
    assert signature(f"ValueError: {line} one") == signature(f"ValueError: {line} other")
