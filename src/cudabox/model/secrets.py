"""Secrets that are typed on the command line, as in `--set password=...`.

Each is swapped for a stand-in, such as ***1a2b3c4d, before anything else sees it. So cell ids,
keys, records and saved recipes cannot hold it, and two secrets still make two cells. The secret
waits in an environment variable, which a cluster's jobs inherit, until a step starts.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache

from cudabox.model.addresses import tokens_in
from cudabox.model.errors import UsageError

STAND_IN = re.compile(r"\*\*\*[0-9a-f]{8}")

_SECRET_NAME = re.compile(
    r"(pass_?w(or)?d|passphrase|secret|token|credentials?|creds|cookie"
    r"|(api|access|private|secret|license)_?key|(_|db|ssh)pass|(^|_)(pwd?|pat|jwt))_?\d*$"
)
_NAME_OF_A_SETTING = re.compile(r"(max|min|num|n|use|with|enable|eos|bos|pad|unk)_")
_SWITCH = re.compile(r"(?i)\d?|true|false|yes|no|on|off|none|null|auto")
# `pass=forward` and `key=uint32` hold no secret, and `pass=hunter2` does.
_AMBIGUOUS_NAME = re.compile(r"(^|_)(pass|key|auth|login)\d*$")
_ORDINARY_VALUE = re.compile(r".{,5}|[a-z_ ,-]{,12}|(u?int|b?float)\d+(_t)?|\.?/.*")
_VARIABLE = re.compile(r"\$[A-Z_]+|\$\{.*\}")

# Each finds a `secret` within a longer value. Where there is a `name`, that decides.
_WITHIN_A_VALUE = (
    r"://[^/\s:@]*:(?!\d+/)(?P<secret>\S+)@",
    r"https?://(?P<secret>[^/\s:@]+)@",
    r"^[\w.-]+:(?!//)(?P<secret>\S+)@[\w.-]+(?:[:/]|$)(?<!@sha256:)",
    r"(?:^|\s)(?:-u ?|--user[ =])[\w.@-]+:(?P<secret>\S+)",
    r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +(?P<secret>[^\s'\"]+)",
    r"(?:(?<![\w-])(?P<name>[\w-]+)(?::[A-Z]+)?(?:=|['\"]?: *))"
    r"(?=(?P<quote>['\"])?(?P<secret>(?(quote)[^'\"]+|[^\s;&]+)))",
    r"(?<!\S)--(?P<name>[\w-]+) +(?!-)(?=(?P<quote>['\"])?(?P<secret>(?(quote)[^'\"]+|\S+)))",
    r"\b(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|hf_|nvapi-|sk-|pypi-|AKIA)[\w-]{16,})",
)


def _is_secret(name: str, value: str) -> bool:
    words = re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if _SWITCH.fullmatch(value) or _NAME_OF_A_SETTING.match(words):
        return False
    if _AMBIGUOUS_NAME.search(words) and not _ORDINARY_VALUE.fullmatch(value):
        return True
    return bool(_SECRET_NAME.search(words))


def _secrets_within(value: str) -> Iterator[tuple[int, int]]:
    for pattern in _WITHIN_A_VALUE:
        for match in re.finditer(pattern, value):
            name = match.groupdict().get("name")
            if name is None or _is_secret(name, match["secret"]):
                yield match.span("secret")
    for token in tokens_in(value):
        if not re.match(r"[0-9a-f]{40}(\.|$)", token):  # a commit
            yield from (each.span() for each in re.finditer(re.escape(token), value))


def with_stand_ins(name: str, value: str) -> str:
    """Return the value of this axis or variable with a stand-in for each secret in it."""
    spans = [(0, len(value))] if _is_secret(name, value) else _secrets_within(value)
    pieces, done = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        text = value[max(start, done) : end]
        if text and not (STAND_IN.search(value[start:end]) or _VARIABLE.fullmatch(text)):
            secret = text.replace("$$", "$")  # as in any other value
            os.environ[_variable_of(_stand_in_for(secret))] = secret
            pieces += [value[done:start], _stand_in_for(secret)]
            done = end
    return "".join([*pieces, value[done:]])


@cache
def _stand_in_for(secret: str) -> str:
    """It is the same on every machine, and as slow to guess from as a password file."""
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
