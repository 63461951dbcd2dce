"""Secrets that the text around them gives away: ``password=...``, "the token is ...", a URL, a header.

Everything that is tried after a label is of bounded length, and the search goes on from the end of each
secret found, so the whole is linear.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from airflow_agent_memory.core.secret_formats import Finding, looks_random
from airflow_agent_memory.core.secret_values import (
    is_name,
    is_plain_word,
    is_remark,
    is_stand_in,
    looks_like_password,
    looks_like_token,
)

_JUDGED_LENGTH = 200
_SHORTEST = 3
_PASSWORD = "a password"

# Labels and links are matched against the text in lower case.
_LABEL = re.compile(
    r"pass(?:word|wd|phrase|code|wort)?|pwd?|secret|token|key|credentials?|creds|login|auth(?:orization)?"
    r"|bearer|identified by|kennwort|contraseña|senha|пароль|密码|密碼|パスワード"
)
_ALWAYS_PASSWORD = re.compile(r"pass\w+|pwd|identified by|kennwort|contraseña|senha|.*[^a-z ].*")
_LOGIN_LABELS = ("login", "creds", "credential", "credentials")
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|private|account|fernet|signing|encryption|master|license|subscription|auth|app"
    r"|application|client|routing|integration|admin|service|storage|aws|openai|anthropic)[ _.-]?$"
)
_NOT_SECRET = re.compile(
    r"(?:page|next|continuation|pagination|sync|cursor|idempotency|request|resume|cancellation|unexpected"
    r"|public|pub|partition|primary|foreign|sort|cache|dedup|object|s3|row|hash|surrogate|unique)[ _.-]?$"
)
_SPACE = r"[^\S\r\n]"
_VERB = r"(?:is|was|are|ist|est|es|will be|should be|remains|(?:re)?set to|(?:changed|rotated|updated) to)"
_LINK = re.compile(
    rf"""
    (?:_?[0-9]|_(?:prod|dev|test|staging|old|new|value))?+ (?![a-z0-9]) [\\"'`*_\]]{{0,4}}+
    (?: {_SPACE}{{0,40}}+ (?P<assigned>:=|=>|=(?!=)|>(?=[^<\s]{{1,200}}</))
      | {_SPACE}{{0,40}}+ (?P<listed>[:\uff1a是为は]|\||->|→|[\u2013\u2014-](?=\ ))
      | (?:(?:\ (?:for|of|to|on|in|at)(?:\ [^\s;,=]{{0,59}}[^\s;,=.:!?]){{1,6}}?|\ \([^()\n]{{1,40}}\))?)
        (?: (?P<stated>(?:\ (?:has\ been|was|is|got))?\ {_VERB.replace(" ", "[ ]")}
                       (?:\ (?:now|still|just|currently|always))?(?::|(?=\s)))
          | (?P<introduced>:|\ =) )
      | (?=\ )
    )
    (?:[*_]{{1,2}}(?=\ ))?+ {_SPACE}{{0,40}}+
    (?:(?P<basic>basic\ )|(?:bearer|token|apikey)\ )?
    """,
    re.VERBOSE,
)
_QUOTES = {'"': '"', "'": "'", "`": "`", '\\"': '\\"', "**": "**", "“": "”", "\u2018": "\u2019", "«": "»"}
_OPENING_QUOTE = re.compile(r"""\*\*(?=`)|\*\*(?!\*)|\\"|["'`“\u2018«]""")
_UNQUOTED = re.compile(r"""(?:(?![&;,]\w{1,30}+=|</|\\[nr"]|["'`](?!\w))[^\s。\uff0c]){0,200}""")
_REST_OF_WORD = re.compile(r"""[^\s"'`]*""")
_PUNCTUATION = ".,;:!?)]}>|"
_ENDS_CLAUSE = re.compile(rf"""{_SPACE}{{0,40}}+(?:$|[\r\n]|[.!;,](?:\s|$)|["'`)}}]|\# )""")
_FLAG = re.compile(r"(?:^|\s)--[\w-]*$")
_STARTS_LINE = re.compile(r"(?:^|[\r\n,{])[\s*>`\"'-]*(?:[\w.-]*|[\w-]+ )$")

_URL_PASSWORD = re.compile(
    r"://[^\s:/?#\"'<>]{0,100}+:(?![0-9]{1,5}[/?#,\"'])((?:(?!://)[^\s\"<>])+)@(?=[\w\[/$<{])"
)
_URL_TOKEN = re.compile(r"://([A-Za-z0-9_-]{20,200}+)@")
_ARGUMENT = r"""["']?([^\s"'`]{1,200})"""
_OPTIONS = r"(?: [^\s|;&]{1,200}+){0,12}?"
_COMMANDS = [
    re.compile(rf"""curl{_OPTIONS} (?:-u ?|--user[ =])["']?[^\s:]{{0,100}}+:{_ARGUMENT}"""),
    re.compile(rf"mysql(?:dump|admin)?{_OPTIONS} -p{_ARGUMENT}"),
    re.compile(rf"sshpass -p ?{_ARGUMENT}"),
    re.compile(rf" login(?= -| \S{{1,100}} -){_OPTIONS} -p {_ARGUMENT}"),
    re.compile(rf"redis-cli{_OPTIONS} -a {_ARGUMENT}"),
    re.compile(rf"sqlcmd{_OPTIONS} -P ?{_ARGUMENT}"),
]
_NAMED_AFTER = re.compile(r" (?:as|is) (?:the|its|your|my|our) (?:[\w-]{1,20} )?password(?![\w-]| [a-z]+ing)")
_LAST_WORD = re.compile(r"""(?<!\S)["'`]?([^\s"'`]+)["'`]?$""")


class _Mention(NamedTuple):
    """A label and the value after it.

    :param before: the few characters before the label, in lower case.
    :param link: the group of ``_LINK`` that ties the two together; ``None`` if only a space does.
    :param quote: what closes the value, if it is quoted.
    :param is_final: whether the clause ends with the value.
    """

    before: str
    label: str
    link: str | None
    value: str
    quote: str
    is_final: bool


def find_labelled(text: str, weak: Collection[str]) -> Iterator[Finding]:
    """Every value that the text presents as a secret, in no particular order.

    :param weak: real passwords that are ordinary words, and so count only where they are presented as one.
    """
    yield from _in_urls_and_commands(text, weak)
    for match in _NAMED_AFTER.finditer(text):
        word = _LAST_WORD.search(text, max(0, match.start() - _JUDGED_LENGTH), match.start())
        if word and not is_stand_in(word[1]) and looks_like_token(word[1]):
            yield Finding(*word.span(1), _PASSWORD)
    yield from _after_labels(text, weak)


def _in_urls_and_commands(text: str, weak: Collection[str]) -> Iterator[Finding]:
    for pattern in (_URL_PASSWORD, *_COMMANDS):
        for match in pattern.finditer(text):
            value = match[1][:_JUDGED_LENGTH]
            if value in weak or not is_stand_in(value):
                yield Finding(
                    *match.span(1), "a password in a URL" if pattern is _URL_PASSWORD else _PASSWORD
                )
    for match in _URL_TOKEN.finditer(text):
        if looks_random(match[1]):
            yield Finding(*match.span(1), "a token in a URL")


def _after_labels(text: str, weak: Collection[str]) -> Iterator[Finding]:
    # "İ" is the one letter whose lower case is longer, which would shift every offset.
    lowered = text.replace("İ", "I").lower()
    position = 0
    while label := _LABEL.search(lowered, position):
        position = label.end()
        link = _LINK.match(lowered, position)
        if not link:
            continue
        start, end, quote = _value_span(text, link.end())
        if end - start < _SHORTEST:
            continue
        before = lowered[max(0, label.start() - 30) : label.start()]
        is_final = bool(quote or _ENDS_CLAUSE.match(text, end))
        if kind := _kind_of(
            _Mention(before, label.group(), link.lastgroup, text[start:end], quote, is_final), weak
        ):
            rest = _REST_OF_WORD.match(text, end) if end - start > _JUDGED_LENGTH // 2 and not quote else None
            position = rest.end() if rest else end
            yield Finding(start, position, kind)


def _value_span(text: str, start: int) -> tuple[int, int, str]:
    closer = ""
    for _ in range(2):  # bold around code
        if quote := _OPENING_QUOTE.match(text, start):
            start, closer = quote.end(), _QUOTES[quote.group()]
    if closer:
        end = text.find(closer, start, start + _JUDGED_LENGTH)
        if end >= 0 and "\n" not in text[start:end] and not text[start].isspace():
            return start, end, closer
    match = _UNQUOTED.match(text, start)
    value = match.group() if match else ""
    return start, start + len(value.rstrip(_PUNCTUATION)), ""


def _kind_of(mention: _Mention, weak: Collection[str]) -> str | None:
    is_abbreviated = mention.label in ("pass", "pw") and mention.before.endswith(("_", "db"))
    if _ALWAYS_PASSWORD.fullmatch(mention.label) or (is_abbreviated and mention.link):
        is_presented = mention.is_final or mention.link not in ("listed", "introduced")
        is_known = mention.value in weak and is_presented
        return _PASSWORD if is_known or (_is_password(mention) and not is_stand_in(mention.value)) else None
    if mention.link == "basic":
        return _PASSWORD if _is_basic_login(mention.value) else None
    return "a key or token" if _is_token(mention) and not is_stand_in(mention.value) else None


def _is_password(mention: _Mention) -> bool:
    before, _, link, value, quote, is_final = mention
    if link == "assigned":
        return True
    if link is None:
        return _is_password_after_space(mention)
    if " " in value:
        return link != "introduced"
    if looks_like_password(value):
        return True
    # A word is the password only if nothing else is said, as in YAML or "the password is swordfish."
    if link == "listed" and is_final and (quote or _STARTS_LINE.search(before)):
        return value == "secret" or not is_remark(value)
    is_word = is_plain_word(value) or (bool(quote) and "_" not in value)
    return link == "stated" and is_final and is_word and not is_remark(value)


def _is_password_after_space(mention: _Mention) -> bool:
    before, _, _, value, quote, is_final = mention
    if _FLAG.search(before):
        return not value.startswith("-") and (is_final or not is_plain_word(value))
    if before.endswith("_") or "=" in value:
        return False
    if quote in ("'", '"'):
        return not is_remark(value)
    return looks_like_password(value) and not is_name(value) and not value.isdigit()


def _is_token(mention: _Mention) -> bool:
    before, label, link, value, _, _ = mention
    if label in _LOGIN_LABELS and not looks_random(value):
        password = value.replace("/", ":", 1).partition(":")[2]  # of "user/password"
        return bool(link) and "/" not in password and looks_like_token(password) and not is_stand_in(password)
    # After a colon, the label is one field of a name such as an ARN.
    if not looks_like_token(value) or _NOT_SECRET.search(before) or before.endswith(":"):
        return False
    if label == "key" and not _SECRET_KEY.search(before):
        return link == "assigned" and before.endswith("_") and looks_random(value) and "/" not in value
    if label in ("pass", "pw", "auth") and before[-1:].isalpha():
        return False
    return label == "bearer" or bool(link) or looks_random(value)


def _is_basic_login(value: str) -> bool:
    try:
        return b":" in base64.b64decode(value + "=" * (-len(value) % 4), validate=True) and not is_plain_word(
            value
        )
    except ValueError:
        return False
