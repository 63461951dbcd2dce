"""Secrets that are recognised by their format: vendors' keys, tokens, webhooks and private keys.

Each pattern starts with a literal, which ``re`` finds many times faster than a character class, so the
check that a word starts there comes after it. Each is linear: a repeat is bounded, or cannot fail once
it is long enough, or stops where the next attempt would start.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple


class SecretMatch(NamedTuple):
    """Where a secret is, and what to call it in a refusal."""

    start: int
    end: int
    kind: str


_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/]"
_HEX = "[0-9a-f]"
# Random enough not to be a hyphenated name such as "sk-learn-pipeline-for-2024".
_RANDOM = rf"(?={_URLSAFE}{{0,60}}{_ALNUM}{{16}})(?={_URLSAFE}{{0,60}}[A-Z0-9]){_URLSAFE}{{16,}}"
_BREAK = r"(?:[\r\n]|\\[rn])[\s>]{0,40}"
_PEM_BODY = (
    rf"(?=[ \t]{{0,9}}{_BREAK}{_BASE64}{{3}}|.{{0,9}}?{_BASE64}{{20}})"
    r"(?:(?:(?!-----BEGIN ).){0,20000}?-----END [A-Z0-9 ]{1,40}-----"
    rf"|(?:(?:{_BREAK}|[ \t]){{0,4}}[A-Za-z0-9+/=]{{16,}})+|{_BREAK}\S*+)?"
)

# What it is, the literals that it starts with, and the rest. If only a part is secret, that is group 1.
_FORMATS = (
    ("a private key", "-----BEGIN", rf" [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_PEM_BODY}"),
    ("a private key", "Private-Lines:", r" [0-9]{1,3}((?:\s{1,40}[A-Za-z0-9+/=]{16,})+)"),
    ("a private key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    ("a private key", "LS0tLS1CRUdJTiB", rf"(?:QUklWQVRF|SU0EgUFJJVkFU|PUEVOU1NIIFBSSVZB){_BASE64}{{20,}}=*"),
    (
        "a JSON Web Token",
        "eyJ",
        rf"(?<![_-]eyJ){_URLSAFE}{{8,}}+\.{_URLSAFE}{{3,}}+(?:\.{_URLSAFE}*+){{1,3}}",
    ),
    ("an AWS access key", "AKIA ASIA", rf"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    (
        "an AWS secret key",
        "AKIA ASIA",
        rf"[A-Z0-9]{{16}}.{{0,60}}?[\s:=,\"'`]({_BASE64}{{40}})(?![\w/+.-]\w)",
    ),
    ("a Google API key", "AIza", rf"{_URLSAFE}{{30,}}"),
    ("a Google OAuth secret", "ya29. GOCSPX- 1//0", _RANDOM + r"(?:\.[\w-]{16,})*"),
    ("an Azure client secret", "Q~", r"(?<=[\w~.]{3}[0-9]Q~)[\w~.-]{31,}"),
    ("a task's memory token", "amtask_", rf"[0-9a-f-]{{36}}\.{_URLSAFE}{{40,}}"),
    ("a GitHub token", "gh", rf"[pousr]_{_ALNUM}{{20,}}"),
    ("a GitHub token", "github_pat_", r"[A-Za-z0-9_]{22,}"),
    ("a GitLab token", "gl", r"(?:pat|ptt|dt|rt|cbt|soat|agent|oas)-(?=[\w-]{0,20}[A-Z0-9])[\w-]{20,}"),
    ("a Slack token", "xox", r"[abeoprs]-[0-9][A-Za-z0-9-]{9,}"),
    ("a Slack token", "xapp-", r"[0-9][A-Za-z0-9-]{16,}"),
    ("a Stripe key", "sk_ rk_", rf"(?:live|test)_{_ALNUM}{{10,}}"),
    ("a webhook signing secret", "whsec_", rf"{_BASE64}{{20,}}=*"),
    ("a model provider's API key", "sk- gsk_ xai- pplx- r8_ nvapi- pcsk_ lsv2_ tvly-", _RANDOM),
    ("a model provider's API key", "sk-", rf"(?:ant-[a-z]{{3,5}}[0-9]{{2}}|proj|svcacct)-{_URLSAFE}{{32,}}"),
    ("a model provider's API key", "sk-", rf"{_ALNUM}{{32,}}"),
    ("a Hugging Face token", "hf_", rf"{_ALNUM}{{30,}}"),
    ("a Databricks token", "dapi", rf"{_HEX}{{32,}}(?:-[0-9])?"),
    ("a Vault token", "hvs. hvb.", rf"{_URLSAFE}{{24,}}"),
    ("a package registry token", "npm_", rf"{_ALNUM}{{36,}}"),
    ("a package registry token", "pypi-AgE dckr_pat_", rf"{_URLSAFE}{{20,}}"),
    ("a SendGrid key", "SG.", rf"{_URLSAFE}{{16,32}}\.{_URLSAFE}{{16,}}"),
    ("a Telegram bot token", ":AA", rf"(?<=[0-9]{{8}}:AA){_URLSAFE}{{32,}}"),
    ("an API token", "shpat_ shpss_ dop_v1_ sbp_", rf"{_HEX}{{32,}}"),
    ("an API token", "ATATT3 glsa_ lin_api_ ntn_ dbtc_ dbtu_ sntrys_ NRAK- PMAK- dp.pt. dp.st.", _RANDOM),
    ("a session cookie", "Cookie: cookie:", rf" [^\r\n]{{0,200}}?=({_RANDOM}[\w.%=-]*)"),
    ("a webhook URL", "hooks.slack.com/", r"(?:services|workflows|triggers)/(\w{1,20}/\w{1,20}/[\w/]{8,})"),
    ("a webhook URL", "/api/webhooks/", rf"[0-9]{{10,24}}/({_URLSAFE}{{20,}})"),
    ("a webhook URL", "webhook.office.com/ outlook.office.com/", r"webhook(?:b2)?/([\w@/-]{40,})"),
    (
        "a signed URL",
        "sig= Signature= signature=",
        r"(?:(?<=[?&;-]sig=)|(?<=[?&;-].ignature=))([\w%+/=~-]{16,})",
    ),
)
# These continue a word, so nothing is asked of the character before them.
_MID_WORD = ("Q~", ":AA", "/api/webhooks/", "-----BEGIN")
_BLANKED_OUT = re.compile(r"[^xX]{0,16}[xX_-]{12,}")
# Too little of a key, or a JWT without its signature, before an ellipsis. An AWS key id is whole at 20.
_ABRIDGED = re.compile(r"(?:(?!A[KS]IA)[\w-]{1,31}+|eyJ[\w-]{1,500}+\.[\w-]{1,2000}+)(?:\.{3}|…)")
_FERNET_KEY = re.compile(rf"=(?<={_URLSAFE}{{43}}=)(?<![\w+/:-].{{44}})(?![\"']?[\w=$])")
_FERNET_LENGTH = 44


def _compile(prefix: str, rest: str) -> re.Pattern[str]:
    literal = re.escape(prefix)
    # A word also starts after an escape, as in a JSON string or a URL.
    starts_word = rf"(?:(?<!{_ALNUM}{literal})|(?<=\\[nrt]{literal})|(?<=%[0-9][0-9A-F]{literal}))"
    return re.compile(literal + ("" if prefix in _MID_WORD else starts_word) + rest, re.DOTALL)


_PATTERNS = [
    (kind, prefix, _compile(prefix, rest)) for kind, prefixes, rest in _FORMATS for prefix in prefixes.split()
]


def find_formats(text: str) -> Iterator[SecretMatch]:
    """Every secret of a known shape, in no particular order."""
    for kind, prefix, pattern in _PATTERNS:
        for match in pattern.finditer(text) if prefix in text else ():
            start, end = match.span(match.lastindex or 0)
            if not (_BLANKED_OUT.fullmatch(text, start, end) or _ABRIDGED.match(text, start)):
                yield SecretMatch(start, end, kind)
    for match in _FERNET_KEY.finditer(text):
        key = text[match.end() - _FERNET_LENGTH : match.end()]
        # Without "-" or "_" it could as well be a SHA-256 in base64, so it takes a label to tell.
        if ("-" in key or "_" in key) and looks_random(key) and not key.startswith("sha"):
            yield SecretMatch(match.end() - _FERNET_LENGTH, match.end(), "a Fernet key")


_CHANGE_OF_CLASS = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")


def looks_random(value: str) -> bool:
    """Whether letters' cases and digits alternate more than they do in a name."""
    return len(value) >= 16 and 6 * len(_CHANGE_OF_CLASS.findall(value)) >= len(value)
