import json
import unicodedata
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.conversations.cleaning import blanker
from airflow_agent_memory.core.phrases import Phrase

ESCAPES = [
    str,
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: json.dumps(unicodedata.normalize("NFD", text)),
    quote,
]


@pytest.mark.parametrize(
    ("text", "content", "expected"),
    [
        ("Ann", "Ann, ANN's, ann_lee.md, ann@example.com", "#, #'s, #_lee.md, #@example.com"),
        ("Ann", "Anna, Joann, Ann2, Anné, Ann\\u00e9, \\u00e9Ann", None),
        ("Ann", "one\\nAnn\\tand \\u201cAnn\\u201d", "one\\n#\\tand \\u201c#\\u201d"),
        ("Zoe", "Zoë and Zoe\u0308", None),
        ("Ann Lee", "Ann\n  Lee, Ann\\nLee, Ann%20Lee, Ann Leeds", "#, #, #, Ann Leeds"),
        ("O'Brien", "O\u2019Brien, 'O''Brien', O\\'Brien, O&#x27;Brien", "#, '#', #, #"),
        ("J. R. (Bob) Smith*", "J. R. (Bob) Smith* and JX RX Bob Smith", "# and JX RX Bob Smith"),
        ("a+b@example.com", "<a+b@example.com>, aab@example.com", "<#>, aab@example.com"),
        ("Strauß", "STRAUSS", "#"),
        ("Ali", "AL\u0130", "#"),
        ("Иван", "ИВАН, Иванов", "#, Иванов"),
        ("山田太郎", "担当は山田太郎です", "担当は#です"),
        ("김민수", "김민수는", "#는"),
        ("Ann", "担当はAnnです", "担当は#です"),
        ("राम", "राम, रामायण", "#, रामायण"),
        ("4711", "7,4711,12 and 4711. Not 47110 or 4711.5", "7,#,12 and #. Not 47110 or 4711.5"),
        ("a a", "aa a a", "aa #"),
    ],
)
def test_a_text_is_found_as_whole_words(text, content, expected):
    assert Phrase(text).replace(content, "#") == (expected or content)


def test_a_name_that_is_a_common_word_leaves_that_word_in_sentences():
    content = 'Will will ask WILL, as he will. Mail will@example.com, see "will" and people/will.md'
    expected = '# will ask #, as he will. Mail #@example.com, see "#" and people/#.md'
    assert Phrase("Will", is_common_word=True).replace(content, "#") == expected


def test_a_text_is_left_inside_a_longer_name():
    phrase = Phrase("acme", match_case=True, longer_names=["acme-eu", "süd acme"])
    content = "acme, Acme, acme-eu, acme-daily, süd acme, s\\u00fcd acme"
    assert phrase.replace(content, "#") == "#, Acme, acme-eu, #-daily, süd acme, s\\u00fcd acme"


@given(
    st.lists(st.text("abZéÖßя山'\"\\.+(%&😀1", min_size=1, max_size=5), min_size=1, max_size=3),
    st.sampled_from(ESCAPES),
)
def test_any_text_is_found_however_it_is_escaped_and_nothing_else_changes(words, escape):
    text = "k" + " ".join(words) + "k"
    assert Phrase(text).replace(escape(f"one\n{text} two"), "X") == escape("one\nX two")
    assert not Phrase(text).is_in(escape(f"one é{text} {text}s"))


@pytest.mark.parametrize(
    ("note", "other"),
    [
        *(
            ("limit is 10", f"limit is 10{more}")
            for more in ("00", ".5", ",000", ":30", "-20", "_0", "k", "%")
        ),
        *(("limit is 10", f"{more}limit is 10") for more in ("un", "rate_", "rate-", "job.")),
        ("Limit is 10.", "Limit is 10.5"),
        ("10 retries at most", "110 retries at most"),
        ("Deploy to eu-west", "Deploy to eu-west-1"),
        ("Read from /data/in", "Read from /data/in/old"),
        ("Ask the cafe", "Ask the cafe\u0301"),
        ("ファイルの上限は10", "ファイルの上限は1000"),
    ],
)
def test_purge_leaves_a_text_that_only_starts_or_ends_like_the_note(note, other):
    for escape in (str, json.dumps):
        assert blanker(note)(escape(f"{other}\n{note}, ({note})")) == escape(f"{other}\n[purged], ([purged])")
