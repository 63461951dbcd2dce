"""The words of an error line that stay the same from one failure to the next."""

from __future__ import annotations

import re

_QUOTED = r"""(?:b?'[^']*'|"[^"]*"|`[^`]*`)"""
_NAME = rf"""(?:{_QUOTED}|[^\s,;()'"]+)"""
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DOMAINS = (
    "com|net|org|io|co|ai|dev|app|cloud|gov|edu|info|biz|internal|intern|local|localdomain|lan|corp|svc|test"
    "|example|invalid|prod|uk|de|fr|nl|eu|us|jp|cn|in|au|ca|ch|se|br"
)
_EXTENSIONS = (
    "csv|tsv|jsonl?|parquet|avro|orc|txt|xml|xlsx?|gz|zip|tar|tgz|sql|py|sh|log|tmp|ya?ml|pdf|dat|pkl|done"
)

# Each match is dropped, except for its group "keep".
_VARYING = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # The module of an exception, which a traceback has and a report does not.
        r"(?<![\w.])(?:[a-z_][\w$]*\.)+(?=(?-i:[A-Z]\w*[a-z]\w*)(?::|\)|\(|$))",
        # Airflow's run ids.
        r"\b(?:scheduled|manual|backfill|asset_triggered|dataset_triggered)__\S+",
        # Paths, URLs and addresses. In quotes they may have spaces.
        r"""(?<!\w)(['"`])(?:[\w.~-]*:?[/\\])[^'"`]*\1""",
        r"""(?<![^\s'"`(\[<=,])[^\s'"`(\[<=,]*(?:[/@]|\\(?![n'"]))[^\s'"`]*""",
        r"\barn:\S+",
        # Names of files that have no folder.
        rf"(?P<keep>\[Errno \d+\] [a-z ]+: |\b(?:file|directory|folder|path|bucket|blob"
        rf"|(?:cannot|can't) (?:stat|open|access|remove|move)):? ){_QUOTED}",
        r"(?<=: )[^\s:]+(?=: (?:No such file|Permission denied|Is a directory|Cannot open))",
        rf"""(?<!\w)(['"`])[^'"`]*\.(?:{_EXTENSIONS})\1""",
        rf"(?<![\w.*-])[\w.*-]+\.(?:{_EXTENSIONS}|{_DOMAINS})\b(?!\.\w)",
        # Hosts: before a port, or after a word that announces one.
        r"""(?<![\w.-])[\w.-]+:\d{2,5}\b|\(['"][\w.:-]+['"], \d{2,5}\)"""
        r"|(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b",
        r"(?P<keep>\b(?:host ?name|host|server at|server on|connect(?:ing|ion)? to|resolve|lookup|node|broker"
        rf"|pod|(?<=port \d\d )on)\b(?: host| server(?: at| on)?| name)?)[ :=]{{1,2}}"
        rf"(?!(?:refused|failed|timed|not|is|was|has|the|key)\b){_NAME}",
        # Ids, which do not always have a digit.
        r"(?P<keep>(?<!conn_)(?<!conn )(?<!dag_)(?<!task_)(?:\b|_|(?-i:(?=I))|(?<=request)|(?<=trace))id)"
        rf"""(?:['"]?(?: ?[:=] ?)| (?=['"]|(?-i:\S*[A-Z\d]))){_NAME}""",
        # Values from the data.
        r"(?P<keep>\b(?:value|entry|literal|time data|string|token|base \d+|to (?:float|int|date\w*)"
        rf"|for (?:type )?\w+(?: \w+){{0,3}}(?=:)|input_value|got|received))[ :=]{{1,2}}{_QUOTED}",
        r"(?P<keep>\))=\([^)]*\)|value is \([^)]*\)",
        # Dates in words, and the units of amounts.
        rf"\b(?:(?:{_MONTHS})[a-z]*\.?(?=,? \d)|(?<=\d )(?:{_MONTHS})[a-z]*\b)",
        r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun|utc|gmt|[ap]m)\b",
        r"(?<=\d)\.? ?(?:[kmgt]i?b?|bytes?|m?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h(?:our)?s?|days?|[ap]m"
        r"|(?-i:[A-Z]{1,2}[SD]?T))\b",
    )
]
_TOKEN = re.compile(r"\w+(?:[-+]+\w+)*")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[^\W\d])\w{6,}|[a-f]{7,}|(?:.*?[a-z][A-Z](?![a-z]{2})){3}.*")
_TYPE_OR_PRODUCT = re.compile(r"(?:u?int|float|utf|s|ec|py|psycopg|urllib|boto|sqlite|oauth|log)\d{1,2}j?")
# They change with a count: "1 row was", "3 rows were", "on one address or another".
_GRAMMAR = frozenset(("a", "an", "the", "is", "are", "was", "were", "has", "have", "s", "and", "or"))


def steady_words(line: str) -> list[str]:
    """In order and in their own case, without times, ids, paths, hosts, amounts, values or codes."""
    for pattern in _VARYING:
        line = pattern.sub(_kept, line)
    words = (_without_numbers(token) for token in _TOKEN.findall(line.replace("\\n", " ")))
    return [word for word in words if word and word.lower() not in _GRAMMAR]


def _kept(match: re.Match[str]) -> str:
    # The mark is no word. Without it, a later pattern would take the next word for the name of a host.
    return f"{match.groupdict().get('keep') or ''}§ "


def _without_numbers(token: str) -> str:
    """``orders_20260301`` is still about orders. Nothing is left of ``job_9f8e7d`` or ``worker-3``."""
    if _TYPE_OR_PRODUCT.fullmatch(token):
        return token
    if "-" in token or "+" in token:
        return "" if any(map(str.isdigit, token)) else token
    parts = token.split("_")
    if any(_RANDOM.fullmatch(part) and not part.endswith(("Error", "Exception")) for part in parts):
        return ""
    return "_".join(part for part in parts if part.endswith("Error") or not any(map(str.isdigit, part)))
