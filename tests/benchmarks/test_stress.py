"""The stress script's audit notices each fault that it reports as absent."""

import pytest

from benchmarks.stress import Writer, audit


@pytest.mark.parametrize(
    ("stored", "fault"),
    [
        (["kept", "A"], None),
        (["kept", "B"], None),
        (["A"], "Acknowledged writes lost"),
        (["kept", "kept", "A"], "Notes doubled"),
        (["kept", "A", "B"], "Corrections that left both or neither"),
        (["kept"], "Corrections that left both or neither"),
        (["kept", "A", "older"], "Corrected notes that came back"),
    ],
)
def test_the_audit_of_a_scope_whose_server_died_during_a_correction(stored, fault):
    writer = Writer(0, 3, acknowledged={"kept": "kept", "A": "A"}, pending={"text": "B", "replaces": "A"})
    faults = audit([writer], [{"id": text, "text": text} for text in stored])
    assert +faults == ({fault: 1} if fault else {})
