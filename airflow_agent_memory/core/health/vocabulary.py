"""The English words that the comparison of notes knows. Any other word matches only its own stem."""

from __future__ import annotations


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split(",")]


COPULAS = _set("is are was were be been am = equals remains stays")
AUXILIARIES = COPULAS | _set("has have had must should shall will would can could may might do does did")
DETERMINERS = _set("the a an our their its his her your my this that these those all any each every")
PREPOSITIONS = _set(
    "at in on to by via as with into onto through within under over above below around between until "
    "for of from about per before after during without than against"
)
#: A phrase after one of these says what the note is about, and not what it claims.
TOPIC_PREPOSITIONS = _set("for of from about per before after during without against")
CONDITIONS = _set("if when whenever unless except while once where")
#: What follows one of these explains the claim.
EXPLANATIONS = _set("because since so otherwise which but though although hence therefore")
NEGATIONS = _set(
    "not no never none nothing nobody neither without avoid avoids avoided forbidden prohibited banned "
    "disallowed unsafe refuses nicht kein keine nie niemals pas jamais nunca niet geen não"
)
TITLES = _set("corp inc ltd llc gmbh co mr mrs ms dr")
#: They add nothing that would make two notes differ.
FILLERS = _set(
    """
    always usually normally typically generally currently now still already actually really simply please note
    remember fyi reminder important make sure ensure every approximately roughly around
    about exactly sharp only just ever again anymore anything longer get gets got getting set sets configured
    take takes happen happens occur occurs done performed scheduled expect expected expects tends tend via
    within into onto through out per using use uses used go goes going allowed allow allows permitted
    safe ok okay fine need needs needed required requires require mandatory necessary
    located lives live resides sits found comes come given gives give known called named
    value total time times o'clock one ones like likes want wants prefer prefers preferred
    preference preferably wish wishes ask asks asked requested insists favours favors anyone someone
    everything else yet even quite way able often frequently commonly stay remain lasts sometimes whether http
    """
)

#: A note may open with one of these and a colon or a comma.
PREAMBLES = _set("update updated correction tip warning caveat lesson fact rule however also nb")
#: What follows one of these and "that" is the note's claim: "We noticed that ...".
REPORTING = _set(
    "noticed learned learnt found observed confirmed said says reported discovered mentioned seems turns"
)
#: After a comma, one of these starts a remark on the claim.
REMARKS = _set("as confirmed according sometimes especially based even")

#: Phrases that are read as one word. An empty replacement drops the phrase.
PHRASES = {
    tuple(phrase.split()): word
    for word, phrases in {
        "max": "at most, no more than, not more than, up to, not exceed, never exceed, upper limit, "
        "no larger than, no longer than, no bigger than, rate limit, rate limited",
        "min": "at least, no less than, no fewer than, lower limit",
        "by": "no later than",
        "not": "no longer, opted out of, opts out of",
        "since": "as of",
        "update": "heads up",
        "due": "deadline for",
        "cutoff": "cut off",
        "supports": "works with, compatible with",
        "workdays": "working days, business days",
        "checkin": "check in",
        "checkout": "check out",
        "login": "log in, logs in, sign in, signs in",
        "logout": "log out, logs out, sign out, signs out",
        "manually": "by hand",
        "local_time": "local time",
        "instead": "instead of, rather than, as opposed to, used to be, up from, down from",
        "above": "more than, greater than, larger than, bigger than, higher than",
        "below": "less than, fewer than, smaller than, lower than",
        "approves": "signs off on, signs off",
        "because": "due to, or else, as it, as they, to avoid, to prevent",
        "before": "prior to, ahead of",
        "if": "in case, as long as, in the event",
        "to": "in order to",
        "arrives": "comes in, shows up, turns up",
        "arrive": "come in, show up, turn up",
        "starts": "kicks off",
        "timeout": "times out, time out, timed out, time limit",
        "enabled": "turned on, switched on",
        "disabled": "turned off, switched off",
        "enable": "turn on, switch on",
        "disable": "turn off, switch off",
        "backup": "backed up, back up, backs up",
        "contact": "point of contact, contact person, reach out to, get in touch with",
        "owns": "responsible for, in charge of, looks after, belongs to",
        "oncall": "on call",
        "email": "e mail",
        "timezone": "time zone",
        "hourly": "every hour, each hour, once an hour, once per hour",
        "daily": "every day, each day, once a day, once per day, every night, each night, every morning, "
        "each morning, every evening",
        "weekly": "every week, each week, once a week, once per week",
        "monthly": "every month, each month, once a month, once per month, of the month, "
        "of each month, of every month",
        "quarterly": "every quarter, each quarter, once a quarter",
        "yearly": "every year, each year, once a year",
        "weekdays": "monday to friday, monday through friday",
        "30min": "half an hour",
        "1h": "an hour",
        "usd": "us dollars",
        "percent": "per cent",
        "": "keep in mind, be aware, as of now, from now on, right now, these days, number of, in size, "
        "valid for, that are, that is, takes place, take place",
    }.items()
    for phrase in phrases.split(", ")
}

#: Each group is read as its first word.
SYNONYMS = _groups(
    """
    arrive arrival land deliver delivery receive, start begin launch trigger, finish end complete completion,
    delete remove purge deletion removal erase wipe prune, keep retain retention preserve,
    send forward route post, store save write, own owner maintain maintainer ownership,
    fail failure crash break, retry reattempt, restart reboot bounce, rerun reprocess, run execute,
    max maximum limit cap ceiling capacity, min minimum, refresh update reload rebuild, check verify validate,
    notify alert inform tell warn notification, contact reach, customer client, supplier vendor,
    invoice bill, pay payment, approve approval signoff, deploy deployment, large big huge, small tiny,
    largest biggest, short brief concise terse, detailed verbose lengthy, reply response answer respond,
    delimiter separator delimited separated delimit, duplicate dupe, empty blank, slow sluggish, fast quick,
    error exception, issue problem, fix resolve solve, ignore skip disregard, contain include hold inclusive,
    database db, directory folder dir, config configuration, production prod, development dev,
    repository repo, documentation docs, environment env, column field, row record, job dag pipeline workflow,
    increase raise bump, decrease reduce lower, expire expiry expiration, ship shipment shipping,
    buy purchase, choose pick select, show display, change modify edit alter switch,
    mean indicate signify denote, price cost, memory ram,
    authenticate authentication auth, kubernetes k8s, postgres postgresql, late delayed, encode encoding,
    lead led, build built, sell sold, meet met, draw drawn, drive driven, speak spoken, freeze frozen
    """
)

#: The second of each pair, and any after it, is read as the negation of the first.
OPPOSITES = _groups(
    """
    enable disable, include exclude omit ignore exclusive, accept reject decline, support unsupported,
    available unavailable offline,
    encrypt unencrypted, compress uncompressed, active inactive, valid invalid, reliable unreliable,
    stable unstable, sensitive insensitive, formal informal casual, true false, public private,
    ascending descending, pause unpaused, correct incorrect wrong, possible impossible,
    sort unsorted, open closed, short detailed, synchronous asynchronous, gross net,
    shared dedicated
    """
)
#: They negate a word that is a filler.
NEGATED_FILLERS = _set("non optional unnecessary dislikes hates lacks lack")

#: Words of which a thing usually has only one, so that two of a kind contradict each other.
CHOICES = {
    "weekday": "monday mon, tuesday tue tues, wednesday wed, thursday thu thurs, friday fri, saturday, "
    "sunday, weekday, weekend",
    "month": "january, february, march, april, june, july, august, september, october, november, december",
    "frequency": "hourly, daily nightly, weekly, fortnightly biweekly, monthly, quarterly, "
    "yearly annually annual",
    "part of the day": "morning, afternoon, evening, night overnight",
    "time zone": "utc gmt, cet, cest, bst, est, edt, cst, cdt, pst, pdt, ist, jst, aest, local_time",
    "format": "csv, tsv, json, jsonl, xml, yaml, parquet, avro, orc, pdf, excel xlsx, html, markdown",
    "separator": "comma, semicolon, tab, pipe",
    "channel": "email, phone telephone, sms, slack, fax, whatsapp",
    "currency": "usd dollar, eur euro, gbp sterling, jpy yen, chf, cad, aud, inr rupee, cent",
    "language": "english, german, french, spanish, italian, portuguese, dutch, japanese, chinese, korean",
    "unit": "metric, imperial, celsius, fahrenheit, seconds, milliseconds, kilograms kg, grams, pounds lbs, "
    "miles, kilometres kilometers km, metres meters, feet, litres liters, gallons",
    "type": "integer int bigint, string varchar, float, boolean bool, uuid",
    "case": "lowercase, uppercase, camelcase, snake_case",
    "mode": "full, incremental",
    "manner": "automatically, manually",
    "direction": "up, down",
    "colour": "red, green, blue, yellow, black, white",
    "rank": "first, second, third, fourth, last",
    "compression": "gzip, zstd, snappy, bzip2, lz4",
    "level": "low, medium, high, critical",
}
#: Hours ahead of UTC.
ZONE_OFFSETS = {"utc": 0, "cet": 1, "cest": 2, "bst": 1, "est": -5, "edt": -4, "pst": -8, "pdt": -7, "jst": 9}

#: Nouns for a kind of thing. "The orders table" is "orders", so one note may lack them.
GENERIC = _set(
    "job task table file data customer team service system process run column server format size count "
    "amount account company person address window period level setting parameter option step database api "
    "queue pool bucket channel cluster warehouse schema branch region directory tier plan language currency "
    "timezone version environment port term zone main primary"
)
#: The word before one of these names one of its kind: "the platform team", "the heavy queue".
CATEGORIES = _set(
    "team queue pool bucket channel cluster warehouse schema branch region folder directory tier plan format "
    "database connection role office squad group mode desk"
)
#: The word after one of these names one of its kind: "on host alpha".
NAMED_AFTER = CATEGORIES | _set("host server node level")
#: A number after one of these is a value, where after another noun it is a name: "port 22", but "store 12".
VALUE_LABELS = _set("port version priority level tier net size limit max min timeout weight extension floor")
#: A number after one of these is always a name.
NUMBERED = _set("order ticket invoice issue incident case customer account request id")
#: Whoever is named with one of these is a value, even as the subject: "Alice owns the billing DAG".
ROLES = _set("own lead manage manager contact oncall approve approver administer")
#: These hold for several objects at once, so another object is no contradiction.
MANY_OBJECTS = _set(
    "has have can may also support contain depend need require read accept offer buy sell fail cause "
    "affect handle cover provide feed join call produce speak like know ship"
)
#: With one of these as its verb, a request names a value: "Use Postgres for the ledger".
CHOOSING_VERBS = _set("use prefer choose pick page contact ask notify email call cc tell assign pin")
CHANGE_VERBS = _set(
    "moved changed switched raised increased lowered reduced decreased rescheduled migrated renamed bumped "
    "shifted extended upgraded cut shortened downgraded"
)

#: Verbs that are seldom nouns, in their base form.
VERBS = _set(
    """
    use prefer want need require expect arrive land come go get take keep retain send deliver receive own
    maintain manage approve begin finish fail contain include exclude accept reject allow support depend
    live belong expire pay give make write delete remove ignore skip avoid enable disable notify inform tell
    ask escalate verify validate choose put add apply speak like dislike hate handle happen occur close open
    provide produce generate create exceed treat convert compress encrypt rotate publish buy sell listen
    connect wait respond greet mention attach truncate refuse become mean hold set pause do insist consume
    """
)
#: Verbs that are as often nouns.
NOUN_VERBS = _set(
    """
    run start end load export import report store save retry restart rerun refresh update check alert page
    call email contact ship bill invoice deploy release return read process schedule trigger sync copy move
    archive purge drop limit cap cost work reply answer route post log filter sort join merge review test
    clear raise increase lower pin round quote address charge offer lead cover cause break crash stop show
    upload download backfill partition vacuum scale flag mark sign cc last point request order query
    """
)
