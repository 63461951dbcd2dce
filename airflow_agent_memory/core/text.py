"""Text helpers: decoding files, line endings, validation for storage, and fingerprints of duplicates."""

from __future__ import annotations

import codecs
import hashlib
import logging
import re
import unicodedata

from charset_normalizer import from_bytes

from airflow_agent_memory.core.errors import InvalidInput

log = logging.getLogger(__name__)

_NEWLINE = re.compile(r"\r\n?|\n")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\u00ad\u200b\u2060\ufeff]")
# Ligatures, Arabic presentation forms, full and half widths, the ellipsis. NFKC on everything would also
# turn "10²" into "102".
_SAME_LETTERS = re.compile(r"[\u2026\ufb00-\ufdff\ufe70-\ufefc\uff00-\uffef]+")

# Code in backticks or a fence, or a word with a sign of a format, path, flag, identifier or file name.
_CODE_OR_WORD = re.compile(r"`++[^`]*+`*+|~~~.*|[^\s`]++", re.DOTALL)
_TECHNICAL = re.compile(
    r"[`/\\_$=]|^~~~|%[-#]?[a-z]|^\W*-[a-z]|\w[.(][a-z]|\(\)|yy(?:yy|\W?mm)|hh\W?mm|mm\W?(?:dd|ss)|dd\W?mm",
    re.IGNORECASE,
)
QUOTES = "'\u2018\u2019\u201a\u2039\u203a\u02bc" + '"\u201c\u201d\u201e\u00ab\u00bb'
_STRAIGHT = str.maketrans(QUOTES, "'" * 7 + '"' * 6)

# UTF-32's little-endian BOM starts with UTF-16's, so it comes first.
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Control characters, except whitespace and the terminal codes that pasted logs contain.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
# charset_normalizer gives the Latin code pages equal scores, so it cannot rule these out. In order, they are
# how Turkish, Polish or Czech, Cyrillic or Greek, Mac Roman, and UTF-8 within a file read as Windows-1252.
_MISREAD = re.compile(r"[ðýþÐÝÞ\ufffd]|[^\W\d][¹³¿¾][^\W\d]|èk|ê[bdkz]|[À-ÿ]{4}|[a-z][ŽŸ]|Ã[¡-¿]|â€")
# Czech č, ř, ě, ů and ň read as è, ø, ì, ù and ò, but in places where Western languages do not put them.
_CZECH = re.compile(r"[èø][aeiouáí]|[ìùò][^\W\d]", re.IGNORECASE)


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
    folded = " ".join(unicodedata.normalize("NFC", _decomposed(text).casefold()).split())
    return hashlib.blake2b(folded.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


def case_sensitive_parts(text: str) -> tuple[str, ...]:
    """The code, formats and paths in a text. A fingerprint ignores their case, but ``%y`` is not ``%Y``."""
    parts = filter(_TECHNICAL.search, _CODE_OR_WORD.findall(_decomposed(text)))
    return tuple(word for part in parts for word in part.split())


def text_key(text: str) -> tuple[str, tuple[str, ...]]:
    """Equal for texts that say the same. Look a text up by its fingerprint, then compare this."""
    return fingerprint(text), case_sensitive_parts(text)


def with_straight_quotes(text: str) -> str:
    return text.translate(_STRAIGHT)


def decode(data: bytes, name: str, encoding: str | None = None, *, advice: str = "Save it as UTF-8.") -> str:
    """Decode a text file, and return it with LF line endings and no BOM.

    :param encoding: If left out, the file must be UTF-8, UTF-16, UTF-32 or Windows-1252.
    :param advice: What the error tells the user to do about an unknown encoding.
    """
    text, _ = decode_exactly(data, name, encoding, advice=advice)
    # DOS tools end a file with Ctrl-Z.
    return with_lf(text.lstrip("\ufeff").removesuffix("\x1a"))


def decode_exactly(
    data: bytes, name: str, encoding: str | None = None, *, advice: str = "Save it as UTF-8."
) -> tuple[str, str]:
    """As ``decode``, but with the BOM and line endings as they are. Also returns the encoding."""
    encoding = encoding or next((codec for bom, codec in _BOMS.items() if data.startswith(bom)), None)
    used = encoding or (b"\0" in data and _detect_wide(data)) or "utf-8"
    try:
        text = data.decode(used)
    except LookupError:
        raise InvalidInput(f"{encoding!r} is not a text encoding. Use a name such as cp1250.") from None
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding or "utf-8", "replace")
        line = line_at(before, len(before))
        problem = f"{name} is not valid {(encoding or 'utf-8').upper()} on line {line}"
        if encoding:
            raise InvalidInput(f"{problem}. {advice}") from None
        text, used = data.decode("cp1252", "replace"), "cp1252"
        _refuse_binary(text, name)
        if not _is_windows_1252(text):
            raise InvalidInput(f"{problem}, and its encoding cannot be told for sure. {advice}") from None
        log.warning(
            "%s is not UTF-8 (line %d), so it was read as Windows-1252. Check its accents.", name, line
        )
    _refuse_binary(text, name)
    return text, used


def encoded_like(old: bytes, text: str) -> bytes:
    """Encode LF text as UTF-8, with the line endings and BOM of the file that it replaces."""
    if 2 * old.count(b"\r\n") > old.count(b"\n"):
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")


def _decomposed(text: str) -> str:
    if text.isascii():
        return text
    text = _SAME_LETTERS.sub(lambda match: unicodedata.normalize("NFKC", match.group()), text)
    return unicodedata.normalize("NFD", _INVISIBLE.sub("", text))


def _refuse_binary(text: str, name: str) -> None:
    if match := _CONTROL.search(text):
        what = "a NUL character" if match.group() == "\0" else "a control character"
        raise InvalidInput(
            f"{name} looks binary: it has {what} (U+{ord(match.group()):04X}) on line "
            f"{line_at(text, match.start())}. Save it as plain text in UTF-8."
        )


def _detect_wide(data: bytes) -> str | None:
    """Detect UTF-16 or UTF-32 that has no BOM."""
    # UTF-8 with a stray NUL also decodes as UTF-16, but loses its spaces and line breaks.
    spaces = sum(map(data.count, b" \r\n"))
    for match in from_bytes(data, cp_isolation=["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]):
        text = str(match)
        if text.isascii() or 2 * sum(map(text.count, " \r\n")) > spaces:
            return match.encoding
    return None


def _is_windows_1252(text: str) -> bool:
    """Whether text decoded as Windows-1252 is plausible, and not another code page misread."""
    letters = set(text.lower())
    has_czech_accents = letters & set("èøìùò") and letters & set("áíúšžì")
    is_czech = letters.isdisjoint("àêåæñã") and (has_czech_accents or _CZECH.search(text))
    if is_czech or _MISREAD.search(text):
        return False
    # The library reads only samples, so give it the lines in doubt. Its default threshold refuses French.
    doubtful = "\n".join(line for line in text.splitlines() if not line.isascii())
    return bool(from_bytes(doubtful.encode("cp1252"), cp_isolation=["cp1252"], threshold=1.0))
