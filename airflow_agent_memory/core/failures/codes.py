"""Tells the error codes in a line from its other numbers, by their shape and the words around them."""

from __future__ import annotations

import re
from http import HTTPStatus

_END = r"(?![\w%]|[-.:/,]\d|-[0-9a-f]{4})"
# "3 rows", "2 of 5" and "30 s" are amounts, whatever stands before them.
_NOT_AN_AMOUNT = (
    r"(?! (?-i:(?:[a-z]+ )?(?!(?:wa|i|ha|doe|thi|a|it|statu|mean)s\b)[a-z]*[a-rt-z]s\b)"
    r"| (?:of|out of|row|record|file|item|line|second|minute|byte|[kmgt]i?b|s)\b)"
)
_NUMBER = rf"(-?\d{{1,10}}){_END}{_NOT_AN_AMOUNT}"
_REASONS = "|".join(re.escape(status.phrase) for status in HTTPStatus if status >= 300)

_NUMBERED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # Error 111, [Errno 28], "status_code": 429, exit status 2, SQLCODE=-911, HTTP/1.1 503
        r"(?:(?<![a-z])(?:error|err|errno|winerror|(?<!zip )(?<!postal )code|status|sqlstate|signal|rc|msg"
        r"|http(?:/[\d.]+)?|httperror(?= \d)|response|exit|exited|(?:exited|responded|failed|replied) with"
        r"|returned|answered)|(?:error|status|exit|return|sql|response|result)(?:code|number))"
        rf"(?: number| is| was| of)?[\s:=#'\"(\[<\\]{{1,6}}{_NUMBER}",
        rf"^SystemExit: {_NUMBER}",
        # At the start of a message: `Forbidden: 403 POST`, `(1045, "Access denied`, `002003 (42S02):`
        rf"(?:^|(?<!['\"]): |\) )\(?'?(\d{{3,6}}){_END}(?='?, b?['\"]| ?[:(\[]| - | (?-i:[A-Z])| \d\.\d\.\d)",
        # In brackets: `curl: (7)`, `An error occurred (404)`, `[08001]`, `... for user. (18456) (SQL`
        r"(?:[:\].\d'\"]|error|occurred|failed|exception) ?(?<![\w'\"]\[)[(\[](-?\d{1,6})[)\]]",
        r" \((\d{3,6})\)(?=:| \()",
        rf"(?<![\w.:/-])([345]\d\d)\W{{1,3}}(?:{_REASONS}|(?:client |server )?error\b|response\b|status\b)",
    )
]
# ORA-01555, SQL0911N, E11000, 42P01 and 0x80070005.
_LETTERED = re.compile(
    r"(?<![\w/.=@-])([A-Z][A-Z\d]{1,7}[-_]\d{3,6}|[A-Z]{1,8}\d{3,7}[A-Z]?|\d[\dA-Z][A-Z][\dA-Z]\d|HYT\d\d"
    r"|0x[8cC][\dA-Fa-f]{7})(?![\w/@]|[-.]\w)"
)
_CODE_LABEL = re.compile(
    r"(?:code|sqlstate|errno)\W{1,4}((?=[a-z_-]*\d)[a-z\d_-]{2,12})(?![\w-]|\.\d)", re.IGNORECASE
)
_THINGS = (
    r"id|order|invoice|ticket|customer|account|user|batch|job|run|record|row|request|item|sku|product|key"
    r"|shipment|payment|transaction|employee|case|number|no|ref|reference|host|server|node|partition|file"
)
_AFTER_A_THING = re.compile(rf"(?<![a-z])(?:{_THINGS})s?[\s#'\"=]{{1,3}}$|id: ?['\"]?$", re.IGNORECASE)
_ID_PREFIX = re.compile(r"(?:ORD|INV|CUST?|REQ|TXN?|JOB|ID|SKU|PO|ACCT?|USR|EMP|INC|SHA|ISO|FY|RFC)[-_\d]")


def codes_in(line: str) -> set[str]:
    """In upper case. A number has no leading zeros, so that ``002003`` and ``2003`` are one code."""
    found = {str(int(match[1])) for pattern in _NUMBERED for match in pattern.finditer(line)}
    found |= {match[1].upper() for match in _CODE_LABEL.finditer(line) if match[1][0].isalpha()}
    return found | {
        match[1].upper()
        for match in _LETTERED.finditer(line)
        if not _ID_PREFIX.match(match[1]) and not _AFTER_A_THING.search(line[: match.start()][-20:])
    }
