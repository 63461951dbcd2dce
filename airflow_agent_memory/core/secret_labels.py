"""Secrets that the text around them gives away: ``password=...``, "the token is ...", a URL, a header.

Everything that is tried after a label is of bounded length, and the search goes on from the end of each
secret found, so the whole is linear.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Iterator

from airflow_agent_memory.core.secret_formats import Finding, looks_random
from airflow_agent_memory.core.secret_values import (
    is_plain_word,
    is_remark,
    is_stand_in,
    looks_like_password,
    looks_like_token,
)

_JUDGED_LENGTH = 200
_PASSWORD = "a password"

# Labels and links are matched against the text in lower case.
_LABEL = re.compile(
    r"pass(?:word|wd|phrase|code|wort)?|pwd?|secret|token|key|credentials?|creds|login|auth(?:orization)?"
    r"|bearer|identified by|kennwort|contraseña|senha|пароль|密码|密碼|パスワード"
)
_ALWAYS_PASSWORD = re.compile(r"pass\w+|pwd|identified by|kennwort|contraseña|senha|.*[^a-z ].*")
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
      | (?P<aside>(?:\ (?:for|of|to|on|in|at)(?:\ [^\s;,=]{{0,59}}[^\s;,=.:!?]){{1,6}}?|\ \([^()\n]{{1,40}}\))?)
        (?: (?P<stated>(?:\ (?:has\ been|was|is|got))?\ {_VERB.replace(" ", "[ ]")}
                       (?:\ (?:now|still|just|currently|always))?(?::|(?=\s)))
          | (?P<introduced>:|\ =) )
      | (?=\ )
    )
    (?:[*_]{{1,2}}(?=\ ))?+ {_SPACE}{{0,40}}+
    (?P<scheme>(?:bearer|basic|token|apikey)\ )?
    """,
    re.VERBOSE,
)
_QUOTES = {'"': '"', "'": "'", "`": "`", '\\"': '\\"', "**": "**", "“": "”", "\u2018": "\u2019", "«": "»"}
_OPENING_QUOTE = re.compile(r"""\*\*(?=`)|\*\*(?!\*)|\\"|["'`“\u2018«]""")
_UNQUOTED = re.compile(r"""(?:(?![&;,]\w{1,30}+=|</|\\[nr"]|["'`](?!\w))[^\s。\uff0c]){0,200}""")
_REST_OF_WORD = re.compile(r"""[^\s"'`]*""")
_PUNCTUATION = ".,;:!?)]}>|"
_ENDS_CLAUSE = re.compile(rf"""{_SPACE}{{0,40}}+(?:$|[\r\n]|[.!;,](?:\s|$)|["'`)}}]|\# )""")
_STARTS_LINE = re.compile(r"(?:^|[\r\n,{])[\s*>`\"'-]*(?:[\w.-]*|[\w-]+ )$")

_URL_PASSWORD = re.compile(
    r"://[^\s:/?#\"'<>]{0,100}+:(?![0-9]{1,5}[/?#,\"'])((?:(?!://)[^\s\"<>])+)@(?=[\w\[/$<{])"
)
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


def find_labelled(text: str, weak: Collection[str]) -> Iterator[Finding]:
    """Every value that the text presents as a secret, in no particular order.

    :param weak: real passwords that are ordinary words, and so count only where they are presented as one.
    """
    for pattern in (_URL_PASSWORD, *_COMMANDS):
        for match in pattern.finditer(text):
            value = match.group(1)[:_JUDGED_LENGTH]
            if value in weak or not is_stand_in(value):
                yield Finding(
                    *match.span(1), "a password in a URL" if pattern is _URL_PASSWORD else _PASSWORD
                )
    for match in _NAMED_AFTER.finditer(text):
        word = _LAST_WORD.search(text, max(0, match.start() - _JUDGED_LENGTH), match.start())
        if word and not is_stand_in(word[1]) and looks_like_token(word[1]):
            yield Finding(*word.span(1), _PASSWORD)

    # "İ" is the one letter whose lower case is longer, which would shift every offset.
    lowered = text.replace("İ", "I").lower()
    position = 0
    while label := _LABEL.search(lowered, position):
        position = label.end()
        link = _LINK.match(lowered, position)
        if link and (finding := _value_after(text, label, link, weak)):
            yield finding
            position = finding.end


def _value_after(
    text: str, label: re.Match[str], link: re.Match[str], weak: Collection[str]
) -> Finding | None:
    start, end, is_quoted = _value_span(text, link.end())
    value = text[start:end]
    if len(value) < 3:
        return None
    before = label.string[max(0, label.start() - 30) : label.start()]
    word = label.group()
    is_password = bool(_ALWAYS_PASSWORD.fullmatch(word)) or (
        word in ("pass", "pw") and bool(link["assigned"] or link["listed"]) and before.endswith(("_", "db"))
    )
    if is_password:
        is_final = is_quoted or bool(_ENDS_CLAUSE.match(text, end))
        is_known = value in weak and (is_final or not link["listed"]) and not link["introduced"]
        if not (is_known or _is_password(value, before, link, is_quoted=is_quoted, is_final=is_final)):
            return None
    elif not _is_token(value, word, before, link):
        return None
    if rest := len(value) >= _JUDGED_LENGTH - 10 and _REST_OF_WORD.match(text, end):
        end = rest.end()
    return Finding(start, end, _PASSWORD if is_password else "a key or token")


def _value_span(text: str, start: int) -> tuple[int, int, bool]:
    closer = ""
    for _ in range(2):  # bold around code
        if quote := _OPENING_QUOTE.match(text, start):
            start, closer = quote.end(), _QUOTES[quote.group()]
    if closer:
        end = text.find(closer, start, start + _JUDGED_LENGTH)
        if end >= 0 and "\n" not in text[start:end] and not text[start].isspace():
            return start, end, True
    match = _UNQUOTED.match(text, start)
    value = match.group() if match else ""
    return start, start + len(value.rstrip(_PUNCTUATION)), False


def _is_password(value: str, before: str, link: re.Match[str], *, is_quoted: bool, is_final: bool) -> bool:
    is_bare = link.lastgroup is None
    is_flag = is_bare and bool(re.search(r"(?:^|\s)--[\w-]*$", before)) and not value.startswith("-")
    if link["assigned"] or (is_flag and (is_final or not is_plain_word(value))):
        verdict = True
    elif is_bare:
        # 'the password "hunter"' or SQL, but not "the password `db_pw`", which names one.
        is_literal = is_quoted and link.string[link.end()] in "'\"" and not is_remark(value)
        verdict = (
            is_literal
            or (looks_like_token(value) and not value.isupper())
            or (looks_like_password(value) and value.isalnum() and not value.isalpha())
        )
    elif " " in value:
        verdict = not link["introduced"]
    elif looks_like_password(value):
        verdict = True
    else:
        # A word is the password only if nothing else is said, as in YAML or "the password is swordfish."
        is_entry = link["listed"] == ":" and (is_quoted or bool(_STARTS_LINE.search(before)))
        is_told = bool(link["stated"]) and (is_plain_word(value) or (is_quoted and "_" not in value))
        verdict = (
            is_final and (is_entry or is_told) and (value == "secret" and is_entry or not is_remark(value))
        )
    return verdict and not is_stand_in(value)


def _is_token(value: str, word: str, before: str, link: re.Match[str]) -> bool:
    if link["scheme"] == "basic ":
        return _is_basic_login(value)
    if word in ("login", "creds", "credential", "credentials") and not looks_random(value):
        # "admin/hunter22"
        _, _, value = value.replace("/", ":", 1).partition(":")
        return (
            link.lastgroup is not None
            and "/" not in value
            and looks_like_token(value)
            and not is_stand_in(value)
        )
    if not looks_like_token(value) or is_stand_in(value) or _NOT_SECRET.search(before):
        return False
    if word == "key" and not _SECRET_KEY.search(before):
        is_variable = before.endswith("_") and bool(link["assigned"])
        return is_variable and looks_random(value) and "/" not in value
    if word in ("pass", "pw", "auth") and before[-1:].isalpha():
        return False
    return word == "bearer" or link.lastgroup is not None or looks_random(value)


def _is_basic_login(value: str) -> bool:
    try:
        return b":" in base64.b64decode(value + "=" * (-len(value) % 4), validate=True) and not is_plain_word(
            value
        )
    except ValueError:
        return False
