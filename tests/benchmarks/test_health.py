import pytest

from benchmarks import upkeep
from benchmarks.health import pairs, scale
from benchmarks.health.pairs import Pair, Score
from dev.model_server import ModelServer


def test_a_finding_of_the_wrong_kind_is_both_false_and_missed():
    early, late = "The feed is at 02:00.", "The feed is at 03:00."
    labelled = [Pair(label, early, late) for label in ("conflict", "duplicate", "neither")]
    assert pairs.score(labelled) == scale.found_among(labelled, 20) == Score(right=1, found=3, labelled=2)


def test_no_held_out_pair_was_tuned_on():
    held_out = pairs.read(pairs.HELD_OUT)
    assert len(held_out) >= 200
    assert set(held_out).isdisjoint(pairs.read(pairs.TUNING))


def test_a_line_that_is_no_pair_is_named(tmp_path):
    (tmp_path / "pairs.txt").write_text("[conflict]\nOne note alone.\n")
    with pytest.raises(ValueError, match=r"pairs\.txt:2"):
        pairs.read(tmp_path / "pairs.txt")


def test_each_upkeep_case_is_one_finding_and_a_model_that_keeps_the_first_note_is_scored(monkeypatch):
    def respond(request):
        if "same_subject" in request.prompt:
            return '{"merged": "", "same_subject": false}'
        return '{"current": 1, "all_can_be_true": false}'

    with ModelServer(respond) as server:
        monkeypatch.setenv("AIRFLOW_CONN_PYDANTICAI_DEFAULT", server.connection)
        report, results = upkeep.run()
    assert report["findings"] == len(upkeep.CASES)
    wrong = "wrong, flagged"
    verdicts = [upkeep.judge(*result) for result in results]
    assert verdicts == ["not proposed"] * 6 + [wrong, wrong, wrong, "right", wrong, wrong]
