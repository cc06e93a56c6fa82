"""Secrets that are typed on the command line, as in `--set password=...`.

Each is swapped for a stand-in, such as ***1a2b3c4d, before anything else sees it. So cell ids,
keys, records and saved recipes cannot hold it, and two secrets still make two cells. The secret
waits in an environment variable, which a cluster's jobs inherit, until a step starts.

Secrets are recognised by heuristics. A false positive changes a cell's id, but never its result.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache

from cudabox.model.addresses import looks_random, tokens_in
from cudabox.model.errors import UsageError

STAND_IN = re.compile(r"\*\*\*[0-9a-f]{8}")

# These are matched against a name in lower case, with _ between its words.
_SECRET_NAME = re.compile(
    r"pass_?w(or)?d|passphrase|(^|_)secret(_|$)|(api|access|private|license)_?key(?![a-z])"
    r"|(secret|secretkey|token|credentials?|creds|cookie|(^|_)(pwd?|jwt)"
    r"|(db|ssh|user|admin|proxy|registry)_?pass)_?\d*$"
)
_NAME_OF_A_SETTING = re.compile(  # such as max_token or password_file, which hold no secret
    r"^(max|min|num|n|per|use|with|enable|eos|bos|pad|unk)_|.+_(file|path|dir|name|id|type|mode"
    r"|len|length|size|bits|bytes|count|list|hash|algo|algorithm|format|policy|version)$"
)
# `key=double2` and `pass=backward_data` hold no secret, so with these names the value decides.
_AMBIGUOUS_NAME = re.compile(r"(^|_)(token|pass|key|pat|auth|login|sig|signature)\d*(_|$)")
_SWITCH = re.compile(r"(?i)\d?|true|false|yes|no|on|off|none|null|auto")
_PATH = re.compile(r"(\.{,2}|\$[A-Z_]+|\$\{\w+\})/[\w./-]*")
_VARIABLE = re.compile(r"\$[A-Z_]+|\$\{.*\}")
# Only in URLs such as these is a random segment a token. In others it may be a commit or an id.
_ADDRESS_WITH_TOKENS = re.compile(r"(?i)/\+?simple\b|(index|mirror|channel|hook)[\w-]*[ =]|/token/")

# The value after a name: quoted (perhaps with escapes), or up to a space or the next NAME=.
_VALUE = (
    r"""(?=(?:\\*['"])*(?P<secret>(?<=')[^']+?(?=(?:\\?")?\\?')|(?<=").+?(?=\\*")"""
    r"""|(?:\\ |(?![;&,][\w-]+=|[;'"](?!\S))\S)+))"""
)
# Each finds a `secret` within a longer value. If it finds a `name` too, `_is_secret` decides.
_WITHIN_A_VALUE = (
    r"://[^/\s:@]*:(?!\d+/)(?P<secret>\S+)@",  # https://user:SECRET@host
    r"^[\w.-]+:(?P<secret>[^/\s]+)@(?!sha256:)[A-Za-z]",  # user:SECRET@host
    # user:SEC/RET@host.org, or user/SECRET@host:1521
    r"^[\w.-]+[:/](?!/)(?P<secret>\S+)@(?!sha256:)(?:[\w.-]+\.[a-z]{2,}(?:[:/]|$)|[\w.-]+:\d)",
    r"(?:^|\s)(?:-u ?|--user[ =])(?!\d+:)[\w.@-]+:(?P<secret>\S+)",  # curl -u user:SECRET
    r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +(?P<secret>[^\s'\"]+)",  # Bearer SECRET
    r"(?<![\w-])(?P<name>[\w-]+)(?::[A-Z]+)?(?:=|['\"]?: *)" + _VALUE,  # name=SECRET, name: SECRET
    r"(?<!\S)--(?P<name>[\w-]+) +(?!-)" + _VALUE,  # --name SECRET
)
# These count only if the match looks random: it may be a user's name, or `hf_bert_base_uncased`.
_IF_RANDOM = (
    r"https?://(?P<secret>[^/\s:@]+)@",
    r"\b(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|hf_|nvapi-|sk-|pypi-|AKIA)[\w-]{16,})",
)


def _is_secret(name: str, value: str) -> bool:
    words = re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if _SWITCH.fullmatch(value) or _NAME_OF_A_SETTING.match(words):
        return False
    if _SECRET_NAME.search(words):
        return True
    if words.endswith("pass") and re.fullmatch(r"[A-Za-z]{6,}\d+\W?", value):  # like summer2024!
        return True
    if not _AMBIGUOUS_NAME.search(words):
        return False
    return looks_random(value) and not _PATH.fullmatch(value)


def _secret_spans(name: str, value: str) -> Iterator[tuple[int, int]]:
    for pattern in _WITHIN_A_VALUE:
        for match in re.finditer(pattern, value):
            if "name" not in match.groupdict() or _is_secret(match["name"], match["secret"]):
                yield match.span("secret")
    for pattern in _IF_RANDOM:
        matches = re.finditer(pattern, value)
        yield from (each.span("secret") for each in matches if looks_random(each["secret"]))
    if _ADDRESS_WITH_TOKENS.search(f"{name} {value}"):
        for token in tokens_in(value):
            if not re.match(r"[0-9a-f]{40}(\.|$)", token):  # a commit is no secret
                yield from (each.span() for each in re.finditer(re.escape(token), value))


def with_stand_ins(name: str, value: str) -> str:
    """Return the value of this axis or variable with a stand-in for each secret in it."""
    spans = [(0, len(value))] if _is_secret(name, value) else _secret_spans(name, value)
    pieces, position = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        text = value[max(start, position) : end]
        if text and not (STAND_IN.search(value[start:end]) or _VARIABLE.fullmatch(text)):
            secret = text.replace("$$", "$")  # $$ stands for a dollar, as in any other value
            os.environ[_variable_of(_stand_in_for(secret))] = secret
            pieces += [value[position:start], _stand_in_for(secret)]
            position = end
    return "".join([*pieces, value[position:]])


@cache
def _stand_in_for(secret: str) -> str:
    """Return a hash that is the same on every machine, and as slow to crack as a password's."""
    digest = hashlib.pbkdf2_hmac("sha256", os.fsencode(secret), b"cudabox --set", 600_000, 4)
    return f"***{digest.hex()}"


def _variable_of(stand_in: str) -> str:
    return f"CUDABOX_SECRET_{stand_in.lstrip('*').upper()}"


def secret_behind(stand_in: str) -> str:
    secret = os.environ.get(_variable_of(stand_in))
    if not secret or _stand_in_for(secret) != stand_in:
        raise UsageError(
            f"{stand_in} stands for a secret that was given to --set, and was not stored",
            hint=f"put that secret into the environment variable {_variable_of(stand_in)}",
        )
    return secret


def revealed(text: str) -> str:
    """Return the text with the secrets in place of their stand-ins."""
    return STAND_IN.sub(lambda match: secret_behind(match[0]), text)
