import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.text import check_text, decode, fingerprint, text_key

WIDE_ENCODINGS = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\r\nb\rc\n\0", r"The note has a NUL .* line 4"), ("a\n\ud83d", r"surrogate \(U\+D83D\) on line 2")],
)
def test_a_character_that_cannot_be_stored_is_named_with_its_line(text, message):
    with pytest.raises(InvalidInput, match=message):
        check_text(text, "The note")


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_other_text_can_be_stored(text):
    assert check_text(text, "The note") is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The  Feed\nis late ", "the feed is\xa0late"),
        ("CAFÉ", "cafe\u0301"),
        ("ＯＲＡ－０１５５５", "ora-01555"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("the ﬁ\u200ble", "the file"),
    ],
)
def test_case_spacing_and_unicode_form_do_not_change_a_fingerprint(one, other):
    assert fingerprint(one) == fingerprint(other)
    assert text_key(one) == text_key(other)


@pytest.mark.parametrize(
    "text",
    [
        *["Dates are %d.%m.%Y", "Use %Y", "Use yyyy-MM-dd", "At HH:mm", "Run `git branch D`", "Use ls -R"],
        *["See /data/Orders", r"See C:\Data", "Load Orders.csv", "Set DB_HOST", "Do\n```\nSELECT A\n```"],
    ],
)
def test_case_counts_in_formats_code_and_paths_but_not_in_the_words_around_them(text):
    first_word_lowered = text[0].lower() + text[1:]
    assert text_key(text) == text_key(first_word_lowered) != text_key(text.lower())
    assert fingerprint(text) == fingerprint(text.lower())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("limit is 10", "limit is 20"),
        ("x²", "x2"),
        ("1½", "11⁄2"),
        ("résumé", "resume"),
        ("offset -5", "offset 5"),
        ("etl_a", "etl-a"),
        ("now here", "nowhere"),
    ],
)
def test_texts_that_differ_in_meaning_differ_in_fingerprint(one, other):
    assert fingerprint(one) != fingerprint(other)


def test_fingerprints_stay_as_they_are_stored():
    assert fingerprint("É") == "d4b1b0202b21bb84e60a3d272ecab0db"


@pytest.mark.parametrize("text", ["- Café 🙂\n- ok\n", "- 订单每天一点到达\n", "Загрузка падает\n", "ok", ""])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", *WIDE_ENCODINGS])
def test_every_unicode_encoding_gives_the_same_text(text, bom, encoding):
    for newline in ("\n", "\r\n", "\r"):
        assert decode((bom + text.replace("\n", newline)).encode(encoding), "notes.md") == text


@pytest.mark.parametrize(
    "text",
    [
        "• Café – “quoted”, it’s 5 € at 20°C…",
        "Größe prüfen: „groß“",
        "« Où ? » La tâche a été créée\xa0: l’été",
        "¿Configuração? ¡Mañana! JOSÉ’s 10 m² ±5 µs",
        "- Café",
        "- Très bien",
        "- Ask Søren",
        "- Mañana",
        "La città è così, però",
        "Miljøet er på plass",
        "- Ask Zoë.\n" + "- The feed is late.\n" * 200,
    ],
)
def test_western_text_is_read_as_windows_1252_with_a_warning(text, caplog):
    assert decode(text.encode("cp1252"), "notes.md") == text
    assert "notes.md is not UTF-8 (line 1), so it was read as Windows-1252" in caplog.text


@pytest.mark.parametrize(
    "data",
    [
        "Загрузка падает".encode("cp1251"),
        "Η φόρτωση".encode("cp1253"),
        "Yükleme başarısız".encode("cp1254"),
        "İstanbul".encode("cp1254"),
        "Načtení selhalo".encode("cp1250"),
        "Děkuji".encode("cp1250"),
        "Večer".encode("cp1250"),
        "Počkej na soubor.".encode("cp1250"),
        "Będzie dobrze".encode("cp1250"),
        "The nightly load prints Ошибка when the feed is late".encode("cp1251"),
        "Błąd połączenia".encode("cp1250"),
        "注文は遅れる".encode("shift_jis"),
        "订单每天到达".encode("gbk"),
        "주문이 늦습니다".encode("euc_kr"),
        "café prüfen".encode("mac_roman"),
        "café prüfen".encode("cp850"),
        "café ".encode() + "café".encode("cp1252"),
    ],
)
def test_another_code_page_is_refused_rather_than_misread(data):
    with pytest.raises(InvalidInput, match=r"notes.md is not valid UTF-8 on line 2.*Save it as UTF-8"):
        decode(b"# Notes\n" + data, "notes.md")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "looks binary"),
        (b"PK\x03\x04\x14\0\x06\0", "looks binary"),
        (b"- one\n- two\n\0\n", r"NUL character \(U\+0000\) on line 3"),
        (b"- a note\n\0", r"NUL character \(U\+0000\) on line 2"),
        ("\ufeff- one\n- two".encode("utf-16-le")[:-1], "is not valid UTF-16-LE on line 2"),
    ],
)
def test_a_binary_or_damaged_file_is_refused_by_name(data, message):
    with pytest.raises(InvalidInput, match=f"notes.md .*{message}"):
        decode(data, "notes.md")


@given(st.binary())
def test_any_bytes_give_storable_text_or_a_refusal(data):
    try:
        text = decode(data, "notes.md")
    except InvalidInput:
        return
    check_text(text, "The file")
    assert "\r" not in text
