"""
English words that tell a lasting lesson from the rest of a report.

A small model finds a "fix" in every record, so its drafts are judged by these. Text in another language
matches few of them, and is then taken on the model's word.
"""

from __future__ import annotations

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


# Errors and logs have few English words either, so another language must show itself.
_FOREIGN = _any_of(
    r"(?:der|das|und|nicht|ist|wurde|wir|mit|für|auf|immer|les?|des|est|une?|nous|avec|pour|el|los|las|que|para|con)\b",
    r"(?:il|di|che|het|een|van|niet|não|uma|och|att|jest|nie|się|bir|yang)\b|\w*[^\W\x00-\x7f]",
)
_ENGLISH = _any_of(r"(?:the|is|are|were|it|and|of|with|has|have|not|this|that|for|from|what|how|we|you)\b")
# In characters.
_BESIDE = 32
ERROR = re.compile(
    r"\b(?:ERROR|CRITICAL|FATAL|FAILED|\w*(?:Error|[Ee]xception|Timeout)|[Ff]ail(?:ed|s|ing)|timed out|"
    r"crash(?:ed|es)|refused|denied|killed|evicted|hangs|hung|died|dying|broke|aborted)\b"
)
_LOG_LINE = re.compile(r"\b(?:INFO|DEBUG|WARNING|ERROR)\b|^[A-Z]{4,}:|\bexit(?:ed)?\b.*\bcode\b")
#: Starts as the line of an exception does, such as "psycopg2.errors.UniqueViolation: ".
_EXCEPTION = re.compile(
    r"(?:[\w.]*(?:[a-z0-9][A-Z][a-z]|Error|Exception)\w*|panic|fatal|error):"
    r"|Caused by:? [\w.$]*(?:[a-z0-9][A-Z][a-z]|Error|Exception)|Traceback|Exception in|\w+: [45]\d\d "
)
_LOG_PREFIX = re.compile(
    r"[-*>\s]*(?:\[?(?:\d{4}-\d\d-\d\d[T, ]*)?\d\d:\d\d[\d:.,+]*(?:Z| UTC)?\]?[\s-]+)?(?:\{[\w.:]+\} )?"
    r"(?:\[?(?:ERROR|CRITICAL|WARNING|WARN|INFO|DEBUG)\]?[\s:-]+)?"
)
# Weaker signs than ``ERROR`` that a text is about a problem.
_TROUBLE = _any_of(
    r"(?:reject|stuck|hang|segfault|truncated|crash|fail|error|timing out|times? ?out|blew up|fell over)",
    r"(?:missing|blank|empty|broken|wrong|garbled|twice|stop(?:s|ped)|red|oom\w*|cannot|can't|incident)\b",
    r"(?-i:[45]\d\d [A-Z])",
)
_NO_TROUBLE = _any_of(r"(?:no|zero|0|without(?: any?)?|not an?)(?: \w+)? (?:error|failure|incident)s?\b")
_PAIR = re.compile(r"""\w["']: ?["'\d{]""")
NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['\u2019]t\b", re.IGNORECASE)
REFERS_BACK = re.compile(r"(?:\S+ ){0,5}(?:it|that|this|there|them|over)\b", re.IGNORECASE)

RULE = _any_of(
    r"always|never|whenever|remember|from (?:now|here) on|prefer|in future|going forward",
    r"^(?:do not|don't) ",
)
CURE = _any_of(r"fix(?:ed)?\b|(?:re)?solved|cured|workaround|did (?:it|the trick)")
GUESS = _any_of(
    r"(?:maybe|perhaps|probably|possibly|might|could (?:also )?be|may be|suspects?|thinks?|guess(?:es)?)\b",
    r"(?:wonders?|not sure|unconfirmed|untested|unverified|no idea|hunch|not checked)\b",
    r"(?:unknown(?=\.|$)|theor(?:y|ies))\b",
    r"hop(?:e|es|ing)\b|(?:will|going to|plans? to|could|should) (?:try|give it|test|help)\b",
)
ONE_OFF = _any_of(
    r"(?:just|only) (?:for )?(?:today|tonight|this (?:once|time|run|one))\b",
    r"for (?:today|once)\b|(?:today|this time|this run) only\b",
)
SMALL_TALK = _any_of(
    r"sorry\b|I(?: am|'m| only| just| need| have)\b",
    r"nobody (?:touched|changed)|nothing (?:was |has been )?changed\b",
)
#: Tells of one event: it has a date, the past tense or the first person.
EVENT = re.compile(
    r"\d{4}-\d\d-\d\d|\b(?:I|[Mm]y|was|were|had|again|[Yy]esterday|[Tt]oday|[Tt]onight|last \w+)\b"
    r"|(?<!\bis )(?<!\bare )(?<!\bbe )\b(?:\w{2,}[^e\W]ed|ran|took) (?:at|in|on|for|after|with(?:out)?) \d"
)
REQUEST = re.compile(
    r"(?:please )?(?:call the \w+ tool|use the \w+ tool|confirm|write|draft|reply|answer|explain|"
    r"summari[sz]e|sum up|describe|triage|diagnose|"
    r"analy[sz]e|investigate|review|report|suggest|advise|tell|say|give|thanks?|look up|find out|"
    r"close the ticket|can you|pls|log it|rewrite|redo|shorten|(?:put|turn|tidy up) this)\b"
    r"(?!.*\b(?:always|never|every|from now on)\b)",
    re.IGNORECASE,
)
#: Says that something is gone.
GONE = _any_of(
    r"no longer (?!fail|time|hang|crash)|any ?more|retired|shut down|decommissioned|deprecated|discontinued",
    r"obsolete|outdated|withdrawn|frozen|revoked|stopped working|switched off for good",
)
#: Says that something which used to hold is gone or has changed.
SUPERSEDES = _any_of(
    GONE.pattern,
    r"removed|renamed|replace[ds]|superseded|instead of|rather than|used to|although",
    r"(?:cut|down|up) (?:to|from)|(?:moved|changed|raised|lowered|switched)(?: \S+)? from|, not\b",
)
#: Says how things are from now on.
NEWS = _any_of(SUPERSEDES.pattern, r"now\b|from here on|moved|changed")

_WORKED = _any_of(
    r"fix(?:ed|es)?\b|(?:re)?solve[ds]|resolution\b|solution|workaround|(?<!the )work(?:s|ed)\b",
    r"cure[ds]|repaired|passe[ds]|succe|green|finished|complete[ds]\b(?! with)|out complete|recovered",
    r"cleanly|did it|did the trick|sorted it",
    r"(?:went|goes|got|came) (?:through|out|away)|gone\b|disappeared|back to normal|no more|ran fine",
    r"(?:helped|unblocked|healthy|stable|since then|ever since|with that|after (?:that|which)|at once)\b",
    r"(?:looks?|loads?|loaded|runs?|is|are|was|were) (?:now |all )?"
    r"(?:right|fine|correct|ok|delivered|accepted)",
    r"(?:errors?|failures?|alerts?|timeouts?|problem) (?:has |have )?(?:stopped|cleared|ended)|arrived\b",
    r"remed(?:y|iation)|clean run|(?:cleared|stopped|ended) the (?:error|problem|failure)|exit(?: code)? 0\b",
    r"(?:no|zero|without an?y?) (?:recurrence|failure|error|duplicate)|no longer (?:fail|time|hang|crash)",
)
_DID_NOT_WORK = _any_of(
    r"(?:not|never|nothing|nobody|no|\w+n['\u2019]t)(?: \w+){0,3} (?:help|work|fix|resol|solv|succe|finish)",
    r"(?:not|\w+n['\u2019]t) (?:enough|pass|complete)|(?:changed|did) nothing|no (?:effect|difference|luck)",
    r"still (?:fail|happen|hang|time|get|broken|red|\d)|same (?:result|error|way|time ?out|failure|thing)",
    r"it did(?: not|n['\u2019]t)\b|nowhere\b|(?:cannot|could not|n['\u2019]t) reproduce",
    r"(?:until|but) (?:then )?(?:it|they|the \w+) (?:died|failed|broke|crashed|hung|came back)|out of ideas",
)
_ACTION = _any_of(
    r"(?:sett?|us|rais|lower|increas|reduc|switch|mov|add|remov|delet|dropp|renam|pinn|chang|updat|upgrad"
    r"|downgrad|restart|point|enabl|disabl|replac|grant|rotat|refresh|runn|turn)(?:ed|ing)\b(?! yesterday)",
    r"(?:set|use|raise|lower|add|pin|pass|enable|disable|switch|reran|ran)\b",
)
# A verb in the past tense whose subject is a person or is left out, as in "On-call: gave it more memory".
_DID = re.compile(
    r"(?:^|: |\b(?:[Ww]e|I|[Tt]hen \w+) )(?:[A-Za-z]\w+[^e\W]ed|[Gg]ave|[Ss]ent|[Pp]ut|[Mm]ade|[Tt]ook) "
    r"|\binstead\b|^(?:Since|With)\b"
)
# A setting, path, host or other identifier, or a number that is no date, time or duration.
_NAME = re.compile(
    r"(?<![\w-])(?!(?i:on|off|post|pre|re|non|sign|read|one|follow|first|second|hand|e)-)"
    r"(?=[\w./=-]*[A-Za-z])(?:/?\w+(?:[./=-]+\w+)+|\w*_\w*|[A-Za-z]+\d\w*)"
    r"|(?:(?<=\bto )|(?<=\bat )|(?<=size ))\d+\b(?![:,.-]\d)"
)
_ASKS = _any_of(r"asks\b|^(?:what|how|why|which|where)\b(?! did\b)|(?:what|how|why|which|where|should)\b.*\?")
_MEANS = _any_of(
    r"(?:with|by|via|after|once|since|when|from|using|as)\b|(?:fix|solution|resolution|workaround)\b",
    r"(?:fixed|solved|cured|repaired|did|sorted) (?:it|this|that|the)\b|\w+ing\b.*\b(?:worked|helped)",
)
_EXPLANATION = _any_of(
    r"cause|because|due to|turned out|confirmed|verified|advised|require|must|ha(?:s|ve) to",
    r"all it (?:needed|took)|needs? (?!(?:it|them|this|that|help)\b)",
)


def says_it_worked(sentence: str) -> bool:
    """Whether the last outcome that the sentence reports is a success."""
    failures = [found.end() for found in _DID_NOT_WORK.finditer(sentence)]
    return bool(_WORKED.search(sentence, max(failures, default=0)))


def says_it_failed(sentence: str) -> bool:
    return bool(_DID_NOT_WORK.search(sentence)) and not says_it_worked(sentence)


def _says_what_was_done(sentence: str) -> bool:
    """Whether it has a change or a cause. "It works again" and "the load failed, using role X" have none."""
    if says_it_worked(sentence):
        return any(cue.search(sentence) for cue in (_ACTION, _MEANS, _EXPLANATION))
    if says_it_failed(sentence):
        return False
    return bool(_EXPLANATION.search(sentence) or (_ACTION.search(sentence) and not ERROR.search(sentence)))


def offers_remedy(text: str) -> bool:
    """Whether it holds a fix, a rule or a cause, and not only a report of what went wrong."""
    return bool(RULE.search(text)) or _says_what_was_done(text)


def tells_of_trouble(sentence: str) -> bool:
    unnegated = _NO_TROUBLE.sub("", sentence)
    return bool(ERROR.search(unnegated) or _TROUBLE.search(unnegated))


def is_printed(line: str) -> bool:
    """Whether a program wrote the line. Some people write into a log, and they give a fix or a cause."""
    if _EXCEPTION.match(without_log_prefix(line)):
        return not (CURE.search(line) and says_it_worked(line) and _says_what_was_done(line))
    return bool(_LOG_LINE.search(line) or len(_PAIR.findall(line)) > 1) and not _gives_reason(line)


def _gives_reason(log_line: str) -> bool:
    is_confirmed = says_it_worked(log_line) and _ACTION.search(log_line)
    return bool(is_confirmed or CURE.search(log_line) or _EXPLANATION.search(log_line)) and not ERROR.search(
        log_line
    )


def tells_of_action(sentence: str) -> bool:
    """Looser than :func:`offers_remedy`: enough beside a name, in a report that asks for no help."""
    plain = without_log_prefix(sentence)
    return not says_it_failed(plain) and bool(_DID.search(plain) or _says_what_was_done(plain))


def names_in(text: str) -> set[str]:
    """The identifiers and values, which are what a later run cannot guess."""
    return set(_NAME.findall(without_log_prefix(text)))


def names_beside(cue: re.Pattern[str], sentence: str, names: re.Pattern[str] = _NAME) -> set[str]:
    """The names within a few words of a cue."""
    spans = [found.span() for found in cue.finditer(sentence)]
    return {
        name[0]
        for name in names.finditer(sentence)
        if any(name.end() >= start - _BESIDE and name.start() <= end + _BESIDE // 2 for start, end in spans)
    }


def asks_for_help(sentence: str) -> bool:
    return bool(_ASKS.search(sentence))


def without_log_prefix(text: str) -> str:
    prefix = _LOG_PREFIX.match(text)
    return text[prefix.end() :] if prefix else text


def is_english(text: str) -> bool:
    return len(_ENGLISH.findall(text)) >= len(_FOREIGN.findall(text))


def is_question(sentence: str) -> bool:
    return sentence.rstrip("\"'\u201d)").endswith("?")
