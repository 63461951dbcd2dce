"""Whether the value after a label such as "password" is the secret itself, or only talks about it."""

from __future__ import annotations

import re

from airflow_agent_memory.core.secrets.formats import looks_random

# Callers pass values of bounded length, so nothing here needs to be linear.
_STAND_IN = re.compile(
    r"""
    # Blanked out
      [\W_]* | [xX*•.\#_-]+ | .{0,8}(?:\*{3}|•{3}|…|\.{3}|[xX]{4}).{0,4} | .*(?:\.{3}|…)
    # Placeholders
    | <[^<>]*>? | \[[A-Za-z _-]*\]? | &lt;.*
    | (?i:pass|password|passwd|pwd|pw|token|str|string|secretstr|placeholder|example|value)
    | (?i:(?:your|the|insert|enter|example)[_ -]?(?:[a-z]+[_ -])*(?:password|token|key|secret|here))
    | (?i:(?:[a-z]+\ )+(?:password|token|key|secret))
    # Templates and variables
    | .*(?:\{\{|\{%|\$\{|\$\().* | \{[A-Za-z_][\w.()\[\]'"]*(?:\}.*)? | %s | %\(.* | %\w+% | :[a-z_]+
    | \$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[A-Za-z_]+|[0-9]) | [A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*|__[A-Z0-9]+)+
    | (?:[a-z][\w.-]*[:/])? (?:\$[A-Z_][A-Z0-9_]*+[:/@._-]?)++ | (?:\$[a-z_]++[:/@]?){2,}+
    | ![A-Za-z]+
    # Code, as in a traceback
    | \(?(?=[\w.]{3})[A-Za-z_.]+(?:[0-9]{1,2}[a-z_.]{3,})?[(\[][\w.,=:*/{}()\[\]"'-]* | [fbr{]["'].*
    | \(?(?i:(?:self|conn\w*|os|var|config|cfg|settings|args|params|secrets?|creds|env)\.[\w.]+)
    | (?i:_?(?:[a-z][a-z0-9]*[_.])+(?:password|passwd|pwd|token|key|default|conn|id)(?:\.[a-z_]+)*)
    # Where it is kept. No top folder has a name like /k3x9q2.
    | (?!/(?:[a-z]++[0-9]++){2})(?:~|\.{1,2})?(?:/[a-z_.][a-z0-9_.-]*)+(?:/[\w.-]*)? | /Users/.* | [A-Z]:\\.*
    | (?:[a-z][a-z0-9+]*:)?//.* | (?:arn|vault|ssm|env|file|secret|ref\+\w+):.*
    | [a-z][a-z0-9_-]*(?:/[a-z][a-z0-9_.-]*){2,}(?:\#\w+)?
    # Encrypted or hashed
    | ENC[(\[].* | \$(?:2[aby]|argon2\w*|[56]|pbkdf2[\w-]*)\$.*
    """,
    re.VERBOSE | re.DOTALL,
)
# What manuals write for a password, and the defaults that products ship with.
_EXAMPLE = re.compile(
    r"""(?ix)
      (?:(?:my|your|some|test|dummy|fake|sample|example|demo|new|old|user|owner|admin|root|db|api)[_-]?){1,2}
      (?:secret[_-]?)?(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)
    | change[_-]?(?:me|it|this) | replace[_-]?me | secret | test | testing | dummy | demo | foo | foobar
    | airflow | postgres | mysql | mariadb | redis | mongo | rabbitmq | minio | minioadmin | grafana | elastic
    | admin | root | guest | user
    """
)
_SETTING = re.compile(
    r"(?i)true|false|yes|no|none|null|nil|n/a|tbd|todo|on|off|empty|unset|required|optional|redacted|masked"
    r"|hidden|removed|omitted|filtered|enabled|disabled|[01]"
)
# What a sentence may say of a password in one word.
_PREDICATE = re.compile(
    r"""(?ix)
      [a-z-]+(?:ed|ing|ly|able|ible|ive|ous|ful|less|ent|ant|ary|ory|ical|ic|where|days?|specific)
    | .{1,3} | wrong|(?:in)?correct|(?:in)?valid|stale|blank|weak|strong|long|short|fine|okay|good|same|gone
    | lost|known|unknown|forgotten|stolen|broken|given|taken|chosen|shown|written|reset|sent|kept|held|read
    | here|there|above|below|secret|private|public|confidential|safe|unsafe|(?:in)?secure|random|unique
    | simple|complex|easy|hard|plain|plaintext|cleartext|default|obsolete|overdue|ready|live|dead|fresh|next
    | ours|yours|mine|theirs|manual|external|internal|local|global|personal|what|that|this|which|right|done
    | too|also|still|again|never|always|now|absent|numeric|lowercase|uppercase|unclear|legacy|literal|fake
    | vault|keychain|keyring|lastpass|1password|bitwarden|keepass|cyberark|unusual|normal|crucial|essential
    """
)
# Words with digits or punctuation that are still not a password.
_DESCRIPTION = re.compile(
    r"""(?x)
      (?i:(?:base|sha|md|aes|utf|rsa|pbkdf|argon|pkcs|oauth|scram-sha|v)[-\#]?[0-9]{1,4}(?:[/-][a-z]+)*)
    | (?i:[\w]+-(?:[a-z]+ed|only|safe|sensitive|specific|free|less)) | (?i:1password|2fa|k8s|s3|ec2|auth0)
    | [<>=~]*[0-9]{1,3}(?:[.,-][0-9]{1,3})?[+%]?(?:-?(?:[a-z]{1,2}|char\w*|digits?|bytes?|bits?|days?))?
    | [0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?:T[0-9:.+Z-]+)?)? | [0-9]{1,4}(?:[/.:][0-9]{1,4}){1,3}
    | [A-Z]{2,8}-[0-9]{1,6} | [\w.+-]+@[a-z0-9-]+(?:\.[a-z]{2,})+ | [@\#][a-z][a-z_-]+
    | [\w-]+\.(?:txt|json|ya?ml|env|cfg|conf|ini|pem|p8|py|md|sh|com|net|org|io)
    """
)
_WORDS = re.compile(r"[^\W\d_]+(?:(?:[_./'\u2019\u2013\u2014-]|__)[^\W\d_]+)*")
_PASSPHRASE = re.compile(r"[a-z]{3,}(?:[.-][a-z]{3,}){3,}|[a-z]{20,}")
_NAME = re.compile(r"(?:[a-z]+[0-9]{0,2}|k8s|[0-9]{1,4})(?:[_./:-]+(?:[a-z]+[0-9]{0,2}|k8s|[0-9]{1,8}))+")
_TITLE = re.compile(
    r"(?=.*(?:[_./-]|[a-z][A-Z]))"
    r"(?:(?:(?:[A-Z][a-z]++|[a-z]{2,}+)++|[A-Z]{1,4}+|v|[0-9]{1,4}+[a-z]*+)[0-9]{0,2}+(?:[_./-]|$))+"
)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,14}|[A-Z]{1,12}")
_UNPRONOUNCEABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}")


def is_stand_in(value: str) -> bool:
    """A placeholder, a template, a setting such as ``None``, or the place where the secret is kept."""
    return bool(_STAND_IN.fullmatch(value) or _SETTING.fullmatch(value))


def is_example(value: str) -> bool:
    """A value as manuals show it, such as ``mypassword`` or ``airflow``."""
    return bool(_EXAMPLE.fullmatch(value))


def is_weak(value: str) -> bool:
    """So ordinary that finding it in a text says nothing, such as ``postgres`` or ``5432``."""
    if len(value) < 5 or (value.isdigit() and len(value) < 8):
        return True
    return len(value) <= 13 and is_plain_word(value)


def is_plain_word(value: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(value)) and not _UNPRONOUNCEABLE.search(value)


def is_name(value: str) -> bool:
    """An identifier such as ``s3_default`` or ``db-creds-v2``."""
    return bool(_NAME.fullmatch(value))


def is_title(value: str) -> bool:
    """A name with capitals, such as ``MyApp/Prod/DB1``. People make passwords like that, but not tokens."""
    return bool(_TITLE.fullmatch(value)) and not looks_random(value) and not is_passphrase(value)


def is_passphrase(value: str) -> bool:
    return bool(_PASSPHRASE.fullmatch(value))


def is_remark(value: str) -> bool:
    """Whether it describes a password, as in "the password is wrong" or "is base64-encoded"."""
    return bool(_PREDICATE.fullmatch(value) or _DESCRIPTION.fullmatch(value))


def looks_like_password(value: str) -> bool:
    """Whether it is so unlike a word that it counts as a password even in the middle of a sentence."""
    value = value.strip("(*")  # an aside, or emphasis
    if len(value) < 5 or _DESCRIPTION.fullmatch(value):
        return False
    if _WORDS.fullmatch(value):
        return is_passphrase(value) or bool(_UNPRONOUNCEABLE.search(value)) or looks_random(value)
    return any(character.isascii() and character.isalnum() for character in value)


def looks_like_token(value: str) -> bool:
    """Stricter, for labels with everyday meanings: a "secret" or a "token" often has a name."""
    if len(value) < 8 or " " in value or not value.isascii() or is_name(value):
        return False
    return looks_like_password(value) and (any(map(str.isalpha, value)) or len(value) >= 16)
