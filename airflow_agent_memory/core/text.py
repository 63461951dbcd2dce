"""Text as it arrives: decoding files, refusing what no database can hold, recognising repeats."""

from __future__ import annotations

import codecs
import hashlib
import logging
import re
import unicodedata

from airflow_agent_memory.core.errors import InvalidInput

log = logging.getLogger(__name__)

_NEWLINE = re.compile(r"\r\n?|\n")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\u00ad\u200b\u2060\ufeff]")
# Ligatures, Arabic presentation forms, full and half widths, the ellipsis. NFKC on everything would also
# turn "10²" into "102".
_SAME_LETTERS = re.compile(r"[\u2026\ufb00-\ufdff\ufe70-\ufefc\uff00-\uffef]+")

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Control characters other than those of layout and of terminal output, which pasted logs hold.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_ASCII_SPACE = re.compile(r"[ \r\n]")
# Latin letters, punctuation or two characters in a row. Other single ones occur in Windows-1252 by chance.
_UTF8_CHARACTER = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|[\xe2\xf0][\x80-\xbf]{2}|(?:[\xc6-\xef][\x80-\xbf]{1,2}){2}"
)
# What other code pages look like when read as Windows-1252, and Western languages do not.
_NOT_WESTERN = re.compile(
    r"""
      [À-ÿ]{4}                                       # Cyrillic, Greek, Hebrew, Arabic
    | (?<![A-Za-zÀ-ÿ])[À-ÿ]{3}(?![A-Za-zÀ-ÿ])
    | [\x80-\xbf\u0100-\uffff][À-ÿ][\x80-\xbf\u0100-\uffff][À-ÿ]   # Chinese, Korean
    | [\u0192\u201a\u02c6\u02dc¤¦¨¯\u00b8]           # Japanese, DOS, and rare in any prose
    | [a-z][À-ÖØ-ÞŠŽŒŸ]                              # Mac Roman, whose letters are capitals here
    | [A-Za-z][¡-¬¯-³¶¹-¿†‡‰„]{1,2}[a-z]            # Central European
    | [\ufffd]
    """,
    re.VERBOSE,
)


def check_text(text: str, what: str) -> None:
    """Refuse the characters that a database or a JSON answer cannot hold."""
    if (nul := text.find("\0")) >= 0:
        raise InvalidInput(f"{what} has a NUL character (U+0000) on line {line_at(text, nul)}. Remove it.")
    if not text.isascii() and (match := _SURROGATE.search(text)):
        raise InvalidInput(
            f"{what} has a lone surrogate (U+{ord(match.group()):04X}) on line "
            f"{line_at(text, match.start())}, which is half of a character. Remove it."
        )


def line_at(text: str, offset: int) -> int:
    """The number of the line that holds ``offset``, from 1, with any kind of line ending."""
    return 1 + text.count("\n", 0, offset) + text.count("\r", 0, offset) - text.count("\r\n", 0, offset)


def newline_of(text: str) -> str:
    """The line ending that the text uses first; LF if it has none."""
    match = _NEWLINE.search(text)
    return match.group() if match else "\n"


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fingerprint(text: str) -> str:
    """32 hex digits, the same for texts that differ only in case, spacing or Unicode form.

    Fingerprints are stored, so a change here needs a migration.
    """
    if not text.isascii():
        text = _SAME_LETTERS.sub(lambda match: unicodedata.normalize("NFKC", match.group()), text)
        text = unicodedata.normalize("NFD", _INVISIBLE.sub("", text))
    folded = " ".join(unicodedata.normalize("NFC", text.casefold()).split())
    return hashlib.blake2b(folded.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


def decode(data: bytes, name: str) -> str:
    """Read a text file as people save it, and return it with LF line endings and no BOM.

    It may be UTF-8, UTF-16, UTF-32 or, if it reads as a Western language, Windows-1252. Anything else is
    refused rather than guessed at.
    """
    encoding = next((encoding for bom, encoding in _BOMS.items() if data.startswith(bom)), None)
    encoding = encoding or (b"\0" in data and _wide_encoding(data)) or None
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding or "utf-8")
        line = line_at(before, len(before))
        if encoding:
            raise InvalidInput(
                f"{name} starts as {encoding.upper()} but is damaged on line {line}. Save it again as UTF-8."
            ) from None
        return _tidy(_windows_1252(data, name, line))
    _refuse_binary(text, name)
    return _tidy(text)


def _tidy(text: str) -> str:
    # Ctrl-Z is how DOS tools end a file.
    return with_lf(text.lstrip("\ufeff").removesuffix("\x1a"))


def _refuse_binary(text: str, name: str) -> None:
    if match := _CONTROL.search(text):
        what = "a NUL character" if match.group() == "\0" else "a control character"
        raise InvalidInput(
            f"{name} looks binary: it has {what} (U+{ord(match.group()):04X}) on line "
            f"{line_at(text, match.start())}. Save it as plain text in UTF-8."
        )


def _wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32 without a BOM: the reading in which the zero bytes make spaces and ASCII."""
    best, best_score = None, (0, 0)
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        ascii_count = len(text.encode("ascii", "ignore"))
        score = (len(_ASCII_SPACE.findall(text)), ascii_count)
        # UTF-8 with a stray NUL decodes too, as ideographs, but its own spaces then outnumber these.
        spaces_explained = 2 * score[0] >= sum(map(data.count, (b" ", b"\r", b"\n")))
        is_plausible = (score[0] and spaces_explained) or 2 * ascii_count > len(text)
        if is_plausible and score > best_score and not _CONTROL.search(text):
            best, best_score = encoding, score
    return best


def _windows_1252(data: bytes, name: str, line: int) -> str:
    text = data.decode("cp1252", "replace")
    _refuse_binary(text, name)
    if _UTF8_CHARACTER.search(data) or _NOT_WESTERN.search(text):
        raise InvalidInput(
            f"{name} is not valid UTF-8 on line {line}, and its encoding cannot be told for sure. "
            "Save it as UTF-8."
        )
    log.warning("%s is not UTF-8 (line %d), so it was read as Windows-1252. Check its accents.", name, line)
    return text
