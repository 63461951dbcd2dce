"""
English words that tell a lasting lesson from the rest of a report.

A small model finds a "fix" in every record, so its drafts are judged by these. Text in another language
matches few of them, and is then taken on the model's word.
"""

from __future__ import annotations

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


ENGLISH = _any_of(r"(?:the|is|are|were|it|and|of|with|has|have|not|this|that|for|from)\b")
ERROR = re.compile(
    r"\b(?:ERROR|CRITICAL|FATAL|FAILED|\w*(?:Error|[Ee]xception)|[Ff]ail(?:ed|s|ing)|timed out|crashed|"
    r"refused|denied|killed|evicted|hangs)\b"
)
LOG_LINE = re.compile(r"\b(?:INFO|DEBUG|WARNING|ERROR)\b|^[A-Z]{4,}:|\bexit(?:ed)?\b.*\bcode\b")
NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['\u2019]t\b", re.IGNORECASE)
REFERS_BACK = re.compile(r"(?:\S+ ){0,5}(?:it|that|this|there|them)\b", re.IGNORECASE)

RULE = _any_of(r"always|never|remember|from now on|prefer|in future|going forward")
GUESS = _any_of(
    r"(?:maybe|perhaps|probably|possibly|might|could (?:also )?be|may be|suspects?|thinks?|guess(?:es)?)\b",
    r"(?:wonders?|not sure|unconfirmed|untested|unverified|no idea|hunch|not checked)\b",
)
ONE_OFF = _any_of(
    r"(?:just|only) (?:for )?(?:today|tonight|this (?:once|time|run|one))\b",
    r"for (?:today|once)\b|(?:today|this time|this run) only\b",
)
SMALL_TALK = _any_of(r"I(?: am|'m| only| just| need| have)\b|nothing (?:was |has been )?changed\b")
REQUEST = re.compile(
    r"(?:please )?(?:write|draft|reply|answer|explain|summari[sz]e|sum up|describe|triage|diagnose|"
    r"analy[sz]e|investigate|review|report|suggest|advise|tell|say|give|thanks?|look up|find out)\b"
    r"(?!.*\b(?:always|never|every|from now on)\b)",
    re.IGNORECASE,
)
#: Says that something which used to hold is gone or has changed.
SUPERSEDES = _any_of(
    r"no longer|any ?more|retired|shut down|decommissioned|deprecated|discontinued|obsolete|removed|renamed",
    r"replaced|instead of|rather than|moved|changed|used to|outdated|stopped working|now\b",
)

_WORKED = _any_of(
    r"fix(?:ed|es)?\b|(?:re)?solve[ds]|resolution|solution|workaround|work(?:s|ed)\b|cure[ds]|repaired",
    r"passe[ds]|succe|green|finished|completed?\b|recovered|cleanly|did it|did the trick|sorted it",
    r"(?:went|goes|got|came) (?:through|out|away)|gone\b|disappeared|back to normal|no more|ran fine",
)
_DID_NOT_WORK = _any_of(
    r"(?:not|never|nothing|nobody|no|\w+n['\u2019]t)(?: \w+){0,3} (?:help|work|fix|resol|solv|succe|finish)",
    r"(?:not|\w+n['\u2019]t) (?:enough|pass|complete)|(?:changed|did) nothing|no (?:effect|difference|luck)",
    r"still (?:fail|happen|hang|time|get)|(?:the )?same (?:result|error|way)",
)
_ACTION = _any_of(
    r"(?:sett?|us|rais|lower|increas|reduc|switch|mov|add|remov|delet|dropp|renam|pinn|chang|updat|upgrad"
    r"|downgrad|restart|point|enabl|disabl|replac|grant|rotat|refresh|runn|turn)(?:ed|ing)\b(?! yesterday)",
    r"(?:set|use|raise|lower|add|pin|pass|enable|disable|switch|reran|ran)\b",
)
_EXPLANATION = _any_of(r"cause|because|due to|turned out|confirmed|verified|need|require|must|ha(?:s|ve) to")


def says_it_worked(sentence: str) -> bool:
    """Whether the last outcome that the sentence reports is a success."""
    failures = [found.end() for found in _DID_NOT_WORK.finditer(sentence)]
    return bool(_WORKED.search(sentence, max(failures, default=0)))


def says_it_failed(sentence: str) -> bool:
    return bool(_DID_NOT_WORK.search(sentence)) and not says_it_worked(sentence)


def offers_remedy(sentence: str) -> bool:
    """Whether it holds a fix, a rule or a cause, and not only a report of what went wrong."""
    if says_it_worked(sentence) or RULE.search(sentence):
        return True
    return not says_it_failed(sentence) and bool(_ACTION.search(sentence) or _EXPLANATION.search(sentence))
