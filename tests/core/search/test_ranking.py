from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.query import parse_query
from airflow_agent_memory.core.search.ranking import closest, rank_texts, search
from airflow_agent_memory.core.search.vectors import Meaning, pack
from tests.core.search.searching import NOW, found, index_of, note

TASK_LOG = (Path(__file__).parents[3] / "benchmarks/data/task-log.txt").read_text()
OTHERS = ("The owner is the payments team.", "Backups run on Sundays.", "库存数据不更新")


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Retries are failing", "retry failed"),
        ("The job wrote twice", "write"),
        ("dw.stg_orders has duplicates", "stg_orders"),
        ("stg_orders has duplicates", "order"),
        ("stg_orders has duplicates", "StgOrders"),
        ("RecordTooLargeException on images", "large record"),
        ("We use PostgreSQL", "postgresql"),
        ("ORA-01555 means undo wrapped", "ora-01555"),
        ("ORA-01555 means undo wrapped", "01555"),
        ("ORA-01555 means undo wrapped", "ORA01555"),
        ("See s3://lake/raw/clicks", "clicks"),
        ("Le café ferme", "cafe"),
        ("The cafe closes", "CAFÉ"),
        ("Le cafe\u0301 ferme", "café"),
        ("Straße in Łódź", "strasse lodz"),
        ("ＦＵＬＬ width", "full"),
        ("The US warehouse", "US"),
        ("Globex's export", "globex"),
        ("订单表每天同步", "订单"),
        ("订单表每天同步", "表"),
        ("每天同步stg_orders表", "stg_orders"),
        ("バックアップは日曜日", "バックアップ"),
        ("배송이 늦어요", "배송"),
        ("रिपोर्ट सोमवार को आती है", "सोमवार"),
    ],
)
def test_finds_a_note_however_its_word_is_written(text, query):
    assert found(index_of(*OTHERS, text), query) == [text]


@pytest.mark.parametrize("query", ["", "  ", "%_*", "penguin", "is the", "ORA-99999", "库房"])
def test_a_query_that_matches_nothing_returns_nothing(query):
    assert found(index_of(*OTHERS, "ORA-01555 means undo wrapped"), query) == []


def test_a_whole_identifier_outranks_its_parts():
    index = index_of("stg_orders has duplicates in it", "orders and stg", "stg_users")
    assert found(index, "stg_orders")[0] == "stg_orders has duplicates in it"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("DatabaseError: ORA-01555: snapshot too old", "ORA-01555"),
        ("[2025-06-02T02:14:00] INFO - the driver said ORA-01555", "ORA-01555"),
        ("    raise Stop(codes.SQL0911N)", "SQL0911N"),
        ("ProgrammingError: 000630 (57014): canceled", "000630"),
        ("deadlock detected (40P01)", "40P01"),
        ("access denied, 0x80070005", "0x80070005"),
    ],
)
@pytest.mark.parametrize("is_log", [True, False])
def test_a_rare_error_code_wins_inside_a_long_trace(line, code, is_log):
    trace = TASK_LOG if is_log else TASK_LOG.replace("INFO", "").replace("File", "")
    wanted = f"On {code}, ask the DBA."
    echo = "The statsd exporter, watermark, priority weight, secrets backends and temporary directory."
    index = index_of(wanted, echo, *(f"Task {n} failed with an exception in execute" for n in range(200)))
    assert found(index, trace.replace("$error", line))[0] == wanted


def test_the_end_of_a_very_long_query_counts():
    assert found(index_of(*OTHERS), "filler words\n" * 100_000 + "backups") == [OTHERS[1]]


def test_a_note_is_found_by_its_heading():
    index = NoteIndex([note(0, "Keeps seven days", heading="Snowflake"), note(1, "Keeps 3", heading="Kafka")])
    assert found(index, "snowflake") == ["Keeps seven days"]


@pytest.mark.parametrize("label", ["", "Note: ", "table_{}: "])
def test_notes_saved_side_by_side_lend_each_other_nothing(label):
    texts = [
        "Vendor files are late",
        "Vendor invoices arrive late on Mondays and on Fridays",
        "Backups run daily",
    ]
    texts += ["Check the vendor portal", *(f"Filler {n}" for n in range(9)), "Vendor portal"]
    texts = [label.format(n) + text for n, text in enumerate(texts)]
    assert found(index_of(*texts), "vendor files late") == [texts[0], texts[1], texts[-1], texts[3]]


def test_a_reply_is_ranked_by_the_question_before_it():
    chatter = [f"{name}: Nothing new, item {n}." for n in range(10) for name in ("Ana", "Bo")]
    index = index_of("Ana: Why did the export stop?", "Bo: The disk was full.", *chatter)
    hits = found(index, "What did Bo say about the export?")
    assert hits[:2] == ["Ana: Why did the export stop?", "Bo: The disk was full."]
    assert found(index, "export") == ["Ana: Why did the export stop?"]


def test_skips_expired_notes():
    notes = [note(0, "old fact", expires_at=NOW), note(1, "new fact", expires_at=NOW + timedelta(seconds=1))]
    assert found(NoteIndex(notes), "fact") == ["new fact"]


def test_of_equal_matches_the_narrower_scope_and_the_later_note_come_first():
    indexes = [index_of("fact one", scope=GLOBAL), NoteIndex(), index_of("fact two", "fact three")]
    assert [hit.text for hit in search(indexes, "fact", 2, NOW)] == ["fact three", "fact two"]


def test_meaning_finds_a_note_with_other_words_only_past_the_threshold():
    index = index_of("near", "far", "not embedded")
    index.add_vectors({0: pack([1, 0.2]), 1: pack([0.2, 1]), 99: pack([1, 0])})
    assert found(index, "query", meaning=Meaning(pack([1, 0]), 0.5)) == ["near"]
    assert found(index, "query", meaning=Meaning(pack([1, 0]), 0.1)) == ["near", "far"]
    assert found(index, "embedded", meaning=Meaning(pack([-1, 0]), 0.5)) == ["not embedded"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("limit is 10", "limit is 20"),
        ("The owner is team A", "The owner is team B"),
        ("The owner is Ana", "The owner is Bo"),
        ("Vendor files arrive at 06:00 UTC", "The vendor file arrives at 07:30 UTC"),
        ("Reruns are safe", "Reruns are not safe"),
        ("订单表每天两点同步", "订单表每天三点同步"),
    ],
)
def test_closest_names_a_note_that_the_new_one_contradicts(old, new):
    assert closest(index_of("Backups run on Sundays.", old, new), new, NOW).text == old


@pytest.mark.parametrize(
    "new", ["Sundays have 35% fewer orders than weekdays", "It is the one", "Backups: ask Bo"]
)
def test_closest_passes_over_notes_that_only_share_a_word(new):
    assert closest(index_of(*OTHERS), new, NOW) is None


def test_rank_texts_answers_places_best_first():
    assert rank_texts(["disk", "other", "disk full"], "the disk is full", 5) == [2, 0]
    assert rank_texts([], "disk", 5) == []


@given(st.lists(st.text(), max_size=5), st.text())
def test_any_text_can_be_indexed_and_searched(texts, query):
    assert set(rank_texts(texts, query, 10)) <= set(range(len(texts)))


def test_the_times_of_a_log_are_not_terms():
    log = "[2026-03-01T02:15:30.123+00:00] feed late since 23:59:01Z, 04:05:06 and port 8080:80"
    numbers = {term for term in parse_query(log).weights if term.isdigit()}
    assert numbers == {"20260301", "2026", "03", "01", "8080", "80"}


BOILERPLATE = "\nUser agent: Gecko on Windows x64\nSteps to reproduce: see above\nExpected: it works"


@pytest.mark.parametrize("lead_in", ["", "Triage this report:\n"])
def test_the_first_line_outweighs_the_boilerplate_below_it(lead_in):
    index = index_of("Printing crashes", "Gecko agent on Windows", *OTHERS)
    assert found(index, f"{lead_in}Printing crashes{BOILERPLATE}")[0] == "Printing crashes"


@pytest.mark.parametrize("line", ["INFO - Loading feed", "[2026-03-01 02:15:30] Loading feed"])
def test_the_first_line_of_a_log_is_no_subject(line):
    assert parse_query(f"{line}\nmore").weights["feed"] == parse_query(line).weights["feed"]


def test_a_word_that_the_query_repeats_counts_more():
    assert found(index_of("kafka", "redis"), "kafka stalls, and kafka is behind redis")[0] == "kafka"


def test_a_report_finds_the_prefix_of_a_code_that_no_note_has():
    assert found(index_of("CVE fixes", *OTHERS), "Library problem\nSee CVE-2022-42003") == ["CVE fixes"]


@pytest.mark.parametrize(
    ("first", "second", "end"),
    [
        ("Problem", "Fix", "?"),
        ("**Symptoms**", "**Root cause**", "?"),
        ("Q", "A", "?"),
        ("Staging", "Prod", "."),
    ],
)
def test_labels_that_alternate_are_not_speakers(first, second, end):
    pairs = [("disk full", "disk cleanup"), ("late feed", "check the disk"), ("slow disk", "wait")]
    pairs += [(f"case {n}", f"action {n}") for n in range(9)] + [("a disk", "none")]
    index = index_of(
        *(text for one, other in pairs for text in (f"{first}: {one}{end}", f"{second}: {other}"))
    )
    scores = np.arange(1, len(index) + 1, dtype=np.float32)
    index.dialogue().rescore(scores, np.empty(0, np.int64))
    assert scores.tolist() == list(range(1, len(index) + 1))


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("german", "Rechnungen kommen montags", "Rechnung"),
        ("german", "Die Aufträge fehlen", "auftrage"),
        ("russian", "Таблица пуста", "таблицу"),
        ("russian", "Новый отчёт", "новая"),
        ("french", "Les données manquent", "donnees"),
        ("spanish", "Las facturaciones fallan", "facturación"),
    ],
)
def test_the_language_picks_the_stemmer(language, text, query):
    assert rank_texts([*OTHERS, text], query, 5, language) == [len(OTHERS)]


@given(st.lists(st.text(), max_size=5), st.text(), st.sampled_from(["turkish", "hindi", "greek"]))
def test_any_text_can_be_searched_in_another_language(texts, query, language):
    assert set(rank_texts(texts, f"{query}\n{query}", 10, language)) <= set(range(len(texts)))


def test_a_large_scope_finds_the_nearest_embeddings_and_scores_matches_by_words_in_full():
    random = np.random.default_rng(0)
    vectors, query = random.normal(size=(4000, 100)), random.normal(size=100)
    vectors[7] += query
    # Far by its signs, and near by the few dimensions that are large.
    vectors[8] = np.where(np.abs(query) > 1.5, query * 9, -query)
    index = index_of(*("rare" if n in (8, 9) else f"n{n}" for n in range(4000)))
    index.add_vectors(dict(enumerate(map(pack, vectors))))
    meaning = Meaning(pack(query), 0.5)
    assert found(index, "other", meaning=meaning) == ["n7"]
    assert search([index], "rare", 1, NOW, meaning)[0].version == 8
