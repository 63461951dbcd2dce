"""Secrets that the text around them gives away: ``password=...``, "the token is ...", a URL, a header.

Everything that is tried after a label is of bounded length, and the search goes on from the end of each
secret found, so the whole is linear.
"""

from __future__ import annotations

import base64
import heapq
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from airflow_agent_memory.core.secrets.formats import SecretMatch, looks_random
from airflow_agent_memory.core.secrets.values import (
    is_example,
    is_name,
    is_passphrase,
    is_plain_word,
    is_remark,
    is_stand_in,
    is_title,
    looks_like_password,
    looks_like_token,
)

_JUDGED_LENGTH = 200
_SHORTEST = 3
_CONTEXT = 60
_PASSWORD = "a password"

# Labels and links are matched against the text in lower case.
_FOREIGN_PASSWORDS = (
    *("kennwort", "mot de passe", "contraseña", "contrasena", "senha", "wachtwoord", "lösenord", "salasana"),
    *("adgangskode", "hasło", "haslo", "heslo", "jelszó", "şifre", "sifre", "parola", "пароль"),
    *("密码", "密碼", "パスワード", "비밀번호"),
)
_TURKISH_SUFFIX = "(?:s[i\u0131]|miz|m)?"
# How each label starts, and what may follow. A search for each literal is faster than one for all of them.
_LABEL_ENDINGS = {
    **dict.fromkeys(("secret", "token", "key", "login", "bearer", "identified by", *_FOREIGN_PASSWORDS), ""),
    **dict.fromkeys(("şifre", "sifre", "parola"), _TURKISH_SUFFIX),
    "pass": "(?:word|wd|phrase|code|wort|ord)?",
    "pw": "d?",
    "cred": "(?:entials?|s)",
    "auth": "(?:orization)?",
}
_LABELS = {start: re.compile(start + ending) for start, ending in _LABEL_ENDINGS.items()}
_FOREIGN_LABEL = re.compile(f"(?:passwort|passord|{'|'.join(_FOREIGN_PASSWORDS)}){_TURKISH_SUFFIX}")
_ALWAYS_PASSWORD = re.compile(rf"pass\w+|pwd|identified by|{_FOREIGN_LABEL.pattern}")
# As in "checks_pass" or "first_pass".
_OTHER_PASS = re.compile(
    r"(?:checks?|tests|all|first|second|last|single|next|did|does|must|should|is|can|to|validation|quality)_$"
)
_LOGIN_LABELS = ("login", "creds", "credential", "credentials")
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|private|account|fernet|signing|encryption|master|license|subscription|auth|app"
    r"|application|client|routing|integration|admin|service|storage|aws|openai|anthropic)[ _.-]?$"
)
_NOT_SECRET = re.compile(
    r"(?:page|next|continuation|pagination|sync|cursor|idempotency|request|resume|cancellation|unexpected"
    r"|public|pub|partition|primary|foreign|sort|dedup|object|surrogate|unique)[ _.-]?$"
)
_SPACE = r"[^\S\r\n]"
_FOREIGN_VERB = "ist|lautet|heißt|est|sera|es|è|é|jest|brzmi|je|är|это"
_VERB = (
    rf"(?:is|was|are|will be|should be|remains|(?:re)?set to|(?:changed|rotated|updated) to|{_FOREIGN_VERB})"
)
_PREPOSITION = "for|of|to|on|in|at|für|von|zum|zur|de[sr]?|pour|du|para|del|d[ao]|dla|voor|van|per|от|для|к"
_ENDS_IN_FOREIGN_VERB = re.compile(rf" (?:{_FOREIGN_VERB})\W*$")
# What ties a label to its value. The last group that matched says how sure the tie is:
# named (a name and value pair), assigned (x=), listed (x:), stated (x is), introduced (x for y:),
# loose (x, or x to), below (on the next line), basic (an HTTP scheme), or none for a space.
_LINK = re.compile(
    rf"""
    (?:_?[0-9]|_(?:prod|dev|test|staging|old|new|value))?+ (?![a-z0-9]) (?:(?='s\ )|[\\"'`*_\]]{{0,4}}+)
    (?: (?P<named>,?\s{{1,40}}+"?value"?:)
      | {_SPACE}{{0,40}}+ (?P<assigned>:=|=>|=(?!=)|>(?=[^<\s]{{1,200}}</))
      | {_SPACE}{{0,40}}+ (?P<listed>[:\uff1a是为は는]|\||->|→|[\u2013\u2014-](?=\ ))
      | (?:(?:\ (?:{_PREPOSITION})(?:\ [^\s;,=]{{0,59}}[^\s;,=.:!?]){{1,6}}?
           | \ (?:that\ )?(?:we|i|they|you)\ use | \ \([^()\n]{{1,40}}\))?)
        (?: (?P<stated>(?:\ (?:has\ been|was|is|got))?\ {_VERB.replace(" ", "[ ]")}
                       (?:\ (?:now|still|just|currently|always))?(?:{_SPACE}?:|(?=\s)))
          | (?P<introduced>{_SPACE}?:|\ [\u2013\u2014](?=\ )|\ =) )
      | (?P<loose>['\u2019]s|,|\ to)?(?=\ )
    )
    (?:[*_]{{1,2}}(?=\ ))?+ {_SPACE}{{0,40}}+
    (?P<below>[\r\n]\s{{0,40}}+(?:```[a-z]{{0,12}}+\s{{1,40}}+)?)?
    (?:(?P<basic>basic\ )|(?:bearer|token|apikey)\ )?
    """,
    re.VERBOSE,
)
_QUOTES = {'"': '"', "'": "'", "`": "`", '\\"': '\\"', "**": "**", "“": "”", "\u2018": "\u2019", "«": "»"}
_OPENING_QUOTE = re.compile(r"""(?:\*\*(?=`))?(\*\*(?!\*)|\\"|["'`“\u2018«])(?:(?<=«)[^\S\r\n])?""")
_UNQUOTED = re.compile(r"""(?:(?![&;,]\w{1,30}+=|</|\]\(|\\[nr"]|["'`](?!\w))[^\s。\uff0c]){0,200}""")
_REST_OF_WORD = re.compile(r"""[^\s"'`]*""")
_PUNCTUATION = ".,;:!?)]}>|"
_ENDS_CLAUSE = re.compile(rf"""{_SPACE}{{0,40}}+(?:$|[\r\n]|[.!;,](?:\s|$)|["'`)}}]|\# )""")
# The rest of a name such as "com.example:shop-auth:jar:2.1.0:compile" or "shop-auth:2.1-slim".
_VERSION = re.compile(
    r"(?:[a-z][a-z0-9.-]*:){0,3}v?[0-9]{1,4}\.[0-9]{1,4}(?:[.+-][A-Za-z0-9]{1,10})*(?::[a-z]+)*"
)
_NEXT_SETTING = re.compile(r"[\w.-]+[=:].|[-#]")
_SQL_USER = re.compile(r"(?:(?:create|alter) user \S+|@\S+) $")
# As in "the owner of the password is Dana".
_IN_PASSING = re.compile(r"\b(?:of|with|for|about|in|on) (?:the|a|this|that) $")
_FLAG = re.compile(r"(?:^|\s)--[\w-]*$")
_STARTS_LINE = re.compile(r"(?:^|[\r\n,{])[\s*>`\"'-]*(?:[\w.-]*|[\w-]+ )$")

_URL_PASSWORD = re.compile(
    r"://[^\s:/?#\"'<>]{0,100}+:(?![0-9]{1,5}[/?#,\"'])((?:(?!://)[^\s\"<>]){1,4000})@(?=[\w\[/$<{])"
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
    re.compile(r"sqlplus(?: -[A-Za-z]){0,3} \w{1,40}+/([^\s@]{1,200})"),
    re.compile(rf"sqlcmd{_OPTIONS} -P ?{_ARGUMENT}"),
]
_NAMED_AFTER = re.compile(r" (?:as|is) (?:the|its|your|my|our) (?:[\w-]{1,20} )?password(?![\w-]| [a-z]+ing)")
_LAST_WORD = re.compile(r"""(?<!\S)["'`]?([^\s"'`]+)["'`]?$""")


class _Mention(NamedTuple):
    """A label and the value after it.

    :param before: the few characters before the label, in lower case.
    :param link: the group of ``_LINK`` that ties the two together; ``None`` if only a space does.
    :param between: the text between the label and the value, in lower case.
    :param quote: what closes the value, if it is quoted.
    :param is_final: whether the clause ends with the value.
    """

    before: str
    label: str
    link: str | None
    value: str
    quote: str
    is_final: bool
    between: str


def find_labelled(text: str, weak: Collection[str]) -> Iterator[SecretMatch]:
    """Every value that the text presents as a secret, in no particular order.

    :param weak: real passwords that are ordinary words, and so count only where they are presented as one.
    """
    yield from _in_urls_and_commands(text, weak)
    for match in _NAMED_AFTER.finditer(text):
        word = _LAST_WORD.search(text, max(0, match.start() - _JUDGED_LENGTH), match.start())
        if word and not is_stand_in(word[1]) and looks_like_token(word[1]):
            yield SecretMatch(*word.span(1), _PASSWORD)
    yield from _after_labels(text, weak)


def _in_urls_and_commands(text: str, weak: Collection[str]) -> Iterator[SecretMatch]:
    for pattern in (_URL_PASSWORD, *_COMMANDS):
        for match in pattern.finditer(text):
            value = match[1][:_JUDGED_LENGTH]
            if value in weak or not (is_stand_in(value) or is_example(value)):
                yield SecretMatch(
                    *match.span(1), "a password in a URL" if pattern is _URL_PASSWORD else _PASSWORD
                )
    for match in _URL_TOKEN.finditer(text):
        if looks_random(match[1]):
            yield SecretMatch(*match.span(1), "a token in a URL")


def _after_labels(text: str, weak: Collection[str]) -> Iterator[SecretMatch]:
    # "İ" is the one letter whose lower case is longer, which would shift every offset.
    lowered = text.replace("İ", "I").lower()
    position = 0
    searches = [pattern.finditer(lowered) for start, pattern in _LABELS.items() if start in lowered]
    for label in heapq.merge(*searches, key=lambda match: match.start()):
        if label.start() < position:
            continue
        position = label.end()
        link = _LINK.match(lowered, position)
        if not link:
            continue
        start, end, quote = _value_span(text, link.end())
        if end - start < _SHORTEST:
            continue
        before = lowered[max(0, label.start() - _CONTEXT) : label.start()]
        is_final = bool(quote or _ENDS_CLAUSE.match(text, end))
        if kind := _kind_of(
            _Mention(before, label.group(), link.lastgroup, text[start:end], quote, is_final, link.group()),
            weak,
        ):
            rest = _REST_OF_WORD.match(text, end) if end - start > _JUDGED_LENGTH // 2 and not quote else None
            position = rest.end() if rest else end
            yield SecretMatch(start, position, kind)


def _value_span(text: str, start: int) -> tuple[int, int, str]:
    closer = ""
    if quote := _OPENING_QUOTE.match(text, start):
        start, closer = quote.end(), _QUOTES[quote[1]]
    if closer:
        end = text.find(closer, start, start + _JUDGED_LENGTH)
        if end >= 0 and "\n" not in text[start:end] and not text[start].isspace():
            return start, start + len(text[start:end].rstrip()) if closer == "»" else end, closer
    match = _UNQUOTED.match(text, start)
    word = match.group() if match else ""
    value = word.rstrip(_PUNCTUATION)
    if word.startswith("...", len(value)) and not is_plain_word(value):
        return start, start + len(value) + len("..."), ""
    if not value.isalpha():  # "!" ends many a password, and few sentences about one
        value = word.rstrip(_PUNCTUATION.replace("!", ""))
    return start, start + len(value), ""


def _kind_of(mention: _Mention, weak: Collection[str]) -> str | None:
    if _continues_a_name(mention):
        return None
    if mention.link == "below" and not _stands_alone(mention):
        return None
    if mention.label == "identified by" and not _SQL_USER.search(mention.before):
        return None
    if _ALWAYS_PASSWORD.fullmatch(mention.label) or _is_abbreviated_password(mention):
        is_presented = mention.is_final or mention.link not in ("listed", "introduced")
        is_known = mention.value in weak and is_presented and mention.link != "loose"
        return _PASSWORD if is_known or (_is_password(mention) and not _is_harmless(mention)) else None
    if mention.link == "basic":
        return _PASSWORD if _is_basic_login(mention.value) else None
    is_secret = _is_token(mention) and (mention.value in weak or not _is_harmless(mention))
    return "a key or token" if is_secret else None


def _is_harmless(mention: _Mention) -> bool:
    # A command or a setting may be a manual's. "The password is admin" tells of a real one.
    return is_stand_in(mention.value) or (mention.link != "stated" and is_example(mention.value))


def _continues_a_name(mention: _Mention) -> bool:
    """Whether label and value are parts of a package's coordinates, or alternatives of a search pattern."""
    if mention.between == ":":
        return bool(_VERSION.fullmatch(mention.value))
    if mention.between in ("|", "\\|") and not mention.before.rpartition("\n")[2].lstrip().startswith("|"):
        following = mention.value.partition("|")[0].rstrip("\\")
        return is_stand_in(following) or not looks_like_token(following)
    return False


def _is_abbreviated_password(mention: _Mention) -> bool:
    if mention.label not in ("pass", "pw") or not mention.link or not mention.before.endswith(("_", "db")):
        return False
    is_code = (
        mention.between == " = " and not mention.quote and "_" in mention.value and is_name(mention.value)
    )
    return not (is_code or _OTHER_PASS.search(mention.before)) or looks_like_token(mention.value)


def _stands_alone(mention: _Mention) -> bool:
    """On the next line, a value has to be told from the next setting or sentence."""
    return mention.is_final and looks_like_token(mention.value) and not _NEXT_SETTING.match(mention.value)


def _is_password(mention: _Mention) -> bool:
    before, label, link, value, quote, is_final, between = mention
    if link in ("assigned", "named"):
        return True
    if link is None:
        return _is_password_after_space(mention)
    if link == "loose":
        is_label = before.endswith(" ") or (between == " to " and label in ("hasło", "haslo"))
        return is_label and "=" not in value and looks_like_token(value) and not is_title(value)
    if " " in value:
        return link != "introduced"
    if is_name(value) and (quote == "`" or not is_final) and not is_passphrase(value):
        return False
    if looks_like_password(value):
        return True
    # Only English remarks are known, so in "Das Passwort ist abgelaufen" a word cannot be judged.
    if not quote and (_FOREIGN_LABEL.fullmatch(label) or _ENDS_IN_FOREIGN_VERB.search(between)):
        return False
    # A word is the password only if nothing else is said, as in YAML or "the password is swordfish."
    if link == "listed" and is_final and (quote or _STARTS_LINE.search(before)):
        return not is_remark(value)
    is_word = bool(quote) or (value.isalpha() and value.isascii() and not _IN_PASSING.search(before))
    return link == "stated" and is_final and is_word and not is_remark(value)


def _is_password_after_space(mention: _Mention) -> bool:
    before, _, _, value, quote, is_final, _ = mention
    if _FLAG.search(before):
        return not value.startswith("-") and (is_final or not is_plain_word(value))
    if before.endswith("_") or "=" in value or (not value[0].isalnum() and not quote):
        return False
    if quote in ("'", '"'):
        return not is_remark(value)
    return looks_like_password(value) and not is_name(value) and not value.isdigit()


def _is_token(mention: _Mention) -> bool:
    before, label, link, value, *_ = mention
    if link == "loose":
        return False
    if label in _LOGIN_LABELS and not looks_random(value):
        password = value.replace("/", ":", 1).partition(":")[2]  # of "user/password"
        return bool(link) and "/" not in password and looks_like_token(password) and not is_stand_in(password)
    is_made_up = link == "assigned" and len(value) >= 12 and value.isalpha() and value.islower()
    if not (is_made_up or looks_like_token(value)) or (link != "assigned" and is_title(value)):
        return False
    # After a colon, the label is one field of a name such as an ARN.
    if _NOT_SECRET.search(before) or before.endswith(":"):
        return False
    if label == "key" and not _SECRET_KEY.search(before):
        is_variable = link == "assigned" and before.endswith("_")
        is_the_key = link == "stated" and before.endswith(("the ", "my ", "our ")) and not value.islower()
        return (is_variable or is_the_key) and looks_random(value) and "/" not in value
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
