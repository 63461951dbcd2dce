"""
English words that tell a lasting lesson from the rest of a report.

A small model finds a "fix" in every record, so its drafts are judged by these. Text in another language
matches few of them, and is then taken on the model's word.
"""

from __future__ import annotations

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


_ENGLISH = _any_of(r"(?:the|is|are|were|it|and|of|with|has|have|not|this|that|for|from|what|how|we|you)\b")
# English prose has about one such word in four. An English error message within other prose adds few.
_WORDS_PER_ENGLISH_CUE = 14
ERROR = re.compile(
    r"\b(?:ERROR|CRITICAL|FATAL|FAILED|\w*(?:Error|[Ee]xception|Timeout)|[Ff]ail(?:ed|s|ing)|timed out|"
    r"crash(?:ed|es)|refused|denied|killed|evicted|hangs|hung|died|dying|broke|aborted)\b"
)
LOG_LINE = re.compile(r"\b(?:INFO|DEBUG|WARNING|ERROR)\b|^[A-Z]{4,}:|\bexit(?:ed)?\b.*\bcode\b")
NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['\u2019]t\b", re.IGNORECASE)
REFERS_BACK = re.compile(r"(?:\S+ ){0,5}(?:it|that|this|there|them|over)\b", re.IGNORECASE)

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
#: Tells of one event: it has a date, the past tense or the first person.
EVENT = re.compile(
    r"\d{4}-\d\d-\d\d|\b(?:I|[Mm]y|was|were|had|again|[Yy]esterday|[Tt]oday|[Tt]onight|last \w+)\b"
    r"|(?<!\bis )(?<!\bare )(?<!\bbe )\b(?:\w{2,}[^e\W]ed|ran|took) (?:at|in|on|for|after|with(?:out)?) \d"
)
REQUEST = re.compile(
    r"(?:please )?(?:call the \w+ tool|use the \w+ tool|confirm|write|draft|reply|answer|explain|"
    r"summari[sz]e|sum up|describe|triage|diagnose|"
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
    r"fix(?:ed|es)?\b|(?:re)?solve[ds]|resolution|solution|workaround|(?<!the )work(?:s|ed)\b",
    r"cure[ds]|repaired|passe[ds]|succe|green|finished|complete[ds]\b|out complete|recovered|cleanly",
    r"did it|did the trick|sorted it",
    r"(?:went|goes|got|came) (?:through|out|away)|gone\b|disappeared|back to normal|no more|ran fine",
    r"(?:helped|unblocked|healthy|stable|since then|ever since|with that|after (?:that|which)|at once)\b",
    r"(?:looks?|loads?|loaded|runs?|is|are|was|were) (?:now |all )?"
    r"(?:right|fine|correct|ok|delivered|accepted)",
    r"(?:errors?|failures?|alerts?|timeouts?|problem) (?:has |have )?(?:stopped|cleared|ended)|arrived\b",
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
_MEANS = _any_of(
    r"(?:with|by|via|after|once|since|when|from|using|as)\b|(?:fix|solution|resolution|workaround)\b",
    r"(?:fixed|solved|cured|repaired|did|sorted) (?:it|this|that|the)\b|\w+ing\b.*\b(?:worked|helped)",
)
_EXPLANATION = _any_of(
    r"cause|because|due to|turned out|confirmed|verified|advised|require|must|ha(?:s|ve) to",
    r"needs? (?!(?:it|them|this|that|help)\b)",
)


def says_it_worked(sentence: str) -> bool:
    """Whether the last outcome that the sentence reports is a success."""
    failures = [found.end() for found in _DID_NOT_WORK.finditer(sentence)]
    return bool(_WORKED.search(sentence, max(failures, default=0)))


def says_it_failed(sentence: str) -> bool:
    return bool(_DID_NOT_WORK.search(sentence)) and not says_it_worked(sentence)


def says_what_was_done(sentence: str) -> bool:
    """Whether it has a change or a cause. "It works again" and "the load failed, using role X" have none."""
    if says_it_worked(sentence):
        return any(cue.search(sentence) for cue in (_ACTION, _MEANS, _EXPLANATION))
    if says_it_failed(sentence):
        return False
    return bool(_EXPLANATION.search(sentence) or (_ACTION.search(sentence) and not ERROR.search(sentence)))


def offers_remedy(text: str) -> bool:
    """Whether it holds a fix, a rule or a cause, and not only a report of what went wrong."""
    return bool(RULE.search(text)) or says_what_was_done(text)


def is_english(text: str) -> bool:
    return len(_ENGLISH.findall(text)) * _WORDS_PER_ENGLISH_CUE >= len(text.split())


def is_question(sentence: str) -> bool:
    return sentence.rstrip("\"'\u201d)").endswith("?")
