#!/usr/bin/env python3
"""Run a command, and record it and this machine's CUDA set-up in one file for a bug report.

    python3 capture.py -- make

Secrets and the names of users and hosts stay out of the file. Nothing is sent anywhere.
This is cudabox's `capture` (MIT licence). It needs only the standard library of Python 3.6.
"""

# These rules ask for a newer Python.
# ruff: noqa: B905, UP006, UP035, UP037, UP045

import argparse
import base64
import errno
import glob
import itertools
import json
import os
import platform
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from typing import (
    Any,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    Match,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
)
from urllib.parse import quote, quote_plus, unquote

FORMAT = 1
FIRST_LINE = "cudabox capture, format"
LAST_LINE = "end of cudabox capture"
DEFAULT_NAME = "cudabox-capture.txt"  # GitHub takes .txt as an attachment

# What stands for the things that stay out. All are plain words, so paths and commands stay valid.
SECRET = "REDACTED"
USER = "USER"
HOME = "/home/USER"
HOST = "HOST"
EMAIL = "EMAIL"

PROBE_SECONDS = 10
# Importing PyTorch takes long, and may be the very thing that fails.
_ASK_PYTHON = """
import sys
sys.path[:] = [each for each in sys.path if each]
import importlib.util, os
print("python %d.%d.%d" % sys.version_info[:3])
torch = importlib.util.find_spec("torch")
if torch and torch.origin:
    print(open(os.path.dirname(torch.origin) + "/version.py").read())
"""

Variables = Mapping[str, str]
Section = Tuple[str, Mapping[str, Any]]


class Refusal(Exception):
    """A usage error, raised before anything has run."""


# ---- Text ----

_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b|\\(?:033|e|x1b|u001b)\[(?=[\d;]*[mK]))[0-?]*[ -/]*[@-~]"
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]"
)
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]")


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def plain(text: str) -> str:
    """Return text without colours and control characters, the same in every locale."""
    return _UNSEEN.sub("", _ESCAPE.sub("", decoded(text.encode("utf-8", "surrogateescape"))))


def read(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(200_000))
    return ""


def find(pattern: str, text: str) -> Optional[str]:
    match = re.search(pattern, text, re.MULTILINE)
    return match.group(1) if match else None


def unique(items: Iterable[str]) -> List[str]:
    return list(dict.fromkeys(items))


def matches(folder: str, *patterns: str) -> List[str]:
    return [p for each in patterns for p in sorted(glob.glob(f"{glob.escape(folder)}/{each}"))]


def ancestors(path: str) -> Iterator[str]:
    """A path and the folders above it, without the root."""
    while path != os.path.dirname(path):
        yield path
        path = os.path.dirname(path)


def say(message: str) -> None:
    with suppress(OSError):
        os.write(2, f"capture: {plain(message)}\n".encode())


# ---- Redaction ----

# User and host names that are also ordinary words of a build, and so identify nobody.
_COMMON = re.compile(
    r"(?i).?.?|\d{1,5}|root|users?|admin|guest|home|host|local(host)?|default|docker|container|runner"
    r"|ubuntu|debian|fedora|centos|rocky|arch(linux)?|linux|alpine|gentoo|darwin|apple|intel"
    r"|cuda(box)?|nvidia|nvcc|gpus?|cpu|jetson|tegra|tesla|kepler|maxwell|pascal|volta|turing"
    r"|ampere|hopper|blackwell|thrust|(ana|mini)?conda|python|(py)?torch|tensorflow|c?make|ninja"
    r"|gcc|clang|git(hub|lab)?|build(er)?|tests?|dev(el|eloper|ice)?|debug|release|work(er|space)?"
    r"|main|master|server|node|compute|kernel|driver|system|data|code|project|source|src|lib(64)?"
    r"|bin|usr|opt|tmp|var|etc|app|include|share|target|error|warning|unknown|password|secret"
    r"|[abhlptv]\d{1,3}|(g[bh]|[gr]tx)\d+|dgx|orin|nano"
)
_SETTING = re.compile(  # a value that is plainly no secret
    r"(?i)[\d.]{0,5}|true|false|yes|no|on|off|none|null|auto|(en|dis)abled?"
    r"|u?int(\d+_t)?|unsigned|size_t|char|short|long|half|float|double"
)
_SURELY_SECRET = re.compile(  # this and the next two match a name in snake_case
    r"(passw(or)?d|passphrase|secrets?|token|credentials?|creds|cookie|authorization|webhook"
    r"|(api|access|private|secret|license)_?key|sshpass|connection_string)(_|\d|$)"
    r"|._(key|pass|pwd|pw|auth|pat|dsn|jwt)_?\d*$"
    r"|..(?<!by)(?<!com)(?<!low)(?<!high)(?<!band)(?<!multi)(?<!render)(?<!ask)(?<!old)"
    r"(pass|pwd)\d*$"
)
_PERHAPS_SECRET = re.compile(r"key|pass|auth|token|secret|sig|jwt|bearer|session|private|salt")
_ABOUT_A_SECRET = re.compile(
    r"^no_|_(file|path|dir|stdin|type|size|len|length|count|limit|name|helper|[cho]|[ch]pp|cc|cuh?)$"
)
_ALSO_PROSE = ("PASS", "KEY", "AUTH", "PAT", "PW", "token", "Token")  # secrets' names, or words

_TOKEN = re.compile(  # the known formats of access tokens: GitHub's, GitLab's, AWS's, JWTs...
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|dt|rt|cbt|ptt)-[\w.-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|xox[a-z]-[\w-]{10,}|nvapi-[\w-]{20,}"
    r"|(?<![A-Za-z0-9])(?:(?:hf|npm|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}|sk-[\w-]{20,}"
    r"|pypi-Ag[\w-]{20,}|dckr_pat_[\w-]{16,}|ya29\.[\w.-]{20,}|AKCp\w{40,}|SG\.[\w.-]{40,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
# Group 1 is a line without the indentation, frame or backslash that a tool adds when it wraps.
_CONTENT_OF_LINE = re.compile(r"(?s)[\s|>#\u2502\u2503]*(.*[^\s|\\\u2502\u2503]|)")
# Joins the words of a command, so that a flag is seen with its value. It counts as white space.
_BETWEEN_WORDS = "\x1f"
_VALUE = (
    r"(?:\\?[\"'])?(?P<value>(?<=\x1f)[^\x1f]+|(?<=\")[^\"\x1f\n]*[^\"\x1f\n\\]|(?<=')[^'\x1f\n]+"
    r"|[^\s\"'\\](?:[^\s\"']*[^\s\"';,)&|])?)"
)
# In each pattern the group `value` is a secret. If there is a group `name`, `is_secret` decides.
_LABELLED = [
    re.compile(pattern)
    for pattern in (
        # In a URL: the account, a password that holds / or @, the path, the query.
        r"://(?!git@)(?P<value>[^\s/\"']+)@",
        r"://(?P<value>[^\s/\"'@:]*:(?!\d+/)[^\s\"'@]*(?:@[\w-]*/[^\s\"'@]*)?)@(?![\w-]*/\S*@)",
        r"(?:/t/(?=\w\w-)|hooks\.slack\.com/services/|/api/webhooks/)(?P<value>[\w/-]{20,}?)"
        r"(?=/[a-z-]+\b|[^\w/-]|$)",
        r"://[^\s\"']*/(?P<value>(?=[\w-]*\d[A-Za-z])[\w-]{12,})(?:/[\w-]+){0,4}/simple\b",
        r"(?i)[?&](?:key|sig|code|auth|pass|pwd|[\w-]{0,30}signature)=(?P<value>[^\s&\"']+)",
        r"[?&](?P<name>[\w.-]{1,60})=(?=(?P<value>[^\s&\"']+))",
        # In a header.
        r"(?i)(?:authorization|cookie)\\?[\"']?[ \t]*[:=][ \t]*\\?[\"']?"
        r"(?:(?:basic|bearer|token) +)?(?P<value>[^\s\"':][^\n\x1f\"']*)",
        r"(?i)\bbearer +(?P<value>(?=[\w.~+/-]*\d)[\w.~+/=-]{8,})",
        # After a flag.
        r"\b(?:curl|wget)\b.{0,500}?\s(?:-[a-zA-Z]*[uU]|--(?:proxy-)?user)[\s=]?[\"']?"
        r"(?P<value>[^\s:\"']*:[^\s\"']+)",
        r"\b(?:sshpass|login|mysql\w*|twine)\s(?:[^\n;&|]{0,200}?\s)??-p\s?" + _VALUE,
        r"(?i)(?:\blogin\s+\S+\s+password|(?<![\w-])--?pass)[\s=]" + _VALUE,
        r"(?<![\w-])--?(?P<name>[A-Za-z][\w-]{0,60})[ \t\x1f]+(?!-)(?=" + _VALUE + ")",
        r"-pass(?:in|out)?\spass:(?P<value>[^\s\"']+)",
        # In a setting: XML, NAME=value, and the `loose` forms `name: value` and `name = value`.
        r"<(?P<name>[\w.-]{1,60})>(?P<value>[^<\n\x1f]+)</",
        r"(?<![\w.?&-])(?P<name>[\w.-]{1,80})(?::[A-Z]+)?=(?![=\x1f])(?=" + _VALUE + ")",
        r"(?<![\w.-])(?<!://)(?![Aa]uthorization)(?P<name>[\w.-]{1,80})(?!:[A-Z]+=)\\?[\"']?"
        r"(?P<loose> *:[ \t]*| +:?= *)(?![:=\x1f])(?=" + _VALUE + ")",
    )
]
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----[^\x1f]*?(?:-----END [A-Z0-9 ]*-----|(?=\x1f)|\Z)"
)
# Not `git@github.com`, a versioned symbol such as `cudaFree@libcudart.so.12`, or a file.
_EMAIL = re.compile(
    r"(?<![\w.+%-])(?!git@|REDACTED@)[\w.+%-]{1,64}(?:@|%40)(?!lib[\w+-]*\.so\b)(?:[\w-]+\.)+"
    r"(?!(?:rsp|txt|cu|cpp|service)\b)[A-Za-z]{2,}(?![\w-]|\.\w)"
)
_ANY_HOME = re.compile(r"(?:(?<![\w.])|(?<=-[IL]))/(?:home|Users)/(\w(?:[\w.-]*\w)?)")
_WINDOWS_USER = re.compile(r"(/mnt/[a-z]/Users/)(?:\w[\w. -]{0,40}(?=/)|\w[\w.-]*)")  # in WSL
_IMPERSONAL_HOMES = (USER, "linuxbrew", "conda", "Shared")
_SHARED_FOLDER = re.compile(r"/*|/(tmp|var/tmp|home|opt|usr(/.*)?|s?bin|dev(/.*)?|work(space)?)")


def is_secret(name: str, value: str) -> bool:
    """Whether a variable, a flag or a key of this name and value holds a secret."""
    words = re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", name.lstrip("-")).lower()
    is_sure = name in _ALSO_PROSE or _SURELY_SECRET.search(words)
    if not is_sure and not _PERHAPS_SECRET.search(words):
        return False
    if _SETTING.fullmatch(value) and not re.search(r"passw(or)?d$", words):
        return False
    if re.fullmatch(r"\$[({]?[A-Z_]+[)}]?", value) or (
        value.startswith("/") and os.path.exists(value.encode("utf-8", "surrogateescape"))
    ):
        return False  # a reference to a variable or a file is not itself the secret
    return bool(value) if is_sure and not _ABOUT_A_SECRET.search(words) else _looks_random(value)


def _looks_random(value: str) -> bool:
    is_one_word = re.fullmatch(r"[\w+=-][\w+/=-]{11,}", value)
    mixes = re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z][^a-z])", value)
    return bool(is_one_word) and len(mixes) >= 3


def _labelled_secrets(text: str) -> Iterator[Tuple[int, int]]:
    for pattern in _LABELLED:
        for match in pattern.finditer(text):
            parts = match.groupdict()
            name, value = parts.get("name") or "", parts["value"]
            if name and not is_secret(name, value):
                continue
            is_quoted = text[match.start("value") - 1] in "\"'"
            if not (parts.get("loose") and _is_code_or_prose(name, value, is_quoted)):
                yield match.span("value")


def _is_code_or_prose(name: str, value: str, is_quoted: bool) -> bool:
    """Tell whether a `name: value` is ordinary output, as `sort_key = next();` or `PASS: sum`."""
    if name in _ALSO_PROSE:
        return not re.fullmatch(r"(?=.*\d)[\w.+/=-]{8,}", value) or name == "PASS"
    if is_quoted or re.fullmatch(r"[A-Z_]+|(?i:.*passw(or)?d)", name):
        return False
    return bool(re.search(r"[(\[]|^[A-Za-z_.:>&*-]{1,20}$", value))


def _spellings(secret: str) -> Iterator[str]:
    """Yield a secret as programs may print it: quoted, escaped, encoded, or in pieces."""
    yield from (secret, unquote(secret), quote(secret, safe=""), quote_plus(secret))
    yield from (json.dumps(secret)[1:-1], secret.replace("'", "'\\''"))
    yield from (repr(secret)[1:-1], secret.replace("'", "'\"'\"'"), secret.replace("'", "\\'"))
    yield re.sub(r"([^\w/.-])", r"\\\1", secret)
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= 8)
    # Programs shorten and wrap long values, so any 12 random-looking characters count too.
    pieces = (secret[at : at + 12] for at in range(min(len(secret), 200) - 11))
    yield from filter(_looks_random, pieces)
    data = secret.encode()
    for skipped in range(3):  # inside a longer text, base64 has three ways to cut it
        whole = data[skipped : skipped + (len(data) - skipped) // 3 * 3]
        if len(whole) >= 6:
            yield base64.b64encode(whole).decode()


class Redactor:
    """Replaces secrets, and the names of users and hosts, with placeholders.

    Secrets are found by their label (`token=...`), by their format, or because the `learn_` methods
    have seen them before. The same path always gets the same placeholder.
    """

    def __init__(self, users: Iterable[str], homes: Iterable[str], hosts: Iterable[str]) -> None:
        self._secrets: Set[str] = set()
        self._other_homes: Dict[str, str] = {}
        self._homes = []
        for home in sorted({plain(each).rstrip("/") for each in homes}, key=len, reverse=True):
            if home.startswith("/") and not _SHARED_FOLDER.fullmatch(home):
                # `/root` is a home only at the start of a path, which may follow a flag.
                start = r"((?<![\w./+})-])(?:-[A-Za-z]+|//)?)" if home.count("/") == 1 else "()"
                self._homes.append(re.compile(start + re.escape(home) + r"(?![\w-]|\.\w)"))
        names = [(plain(each), HOST) for each in hosts] + [(plain(each), USER) for each in users]
        self._names = [
            (re.compile(pattern), placeholder)
            for name, placeholder in sorted(set(names), key=lambda pair: (-len(pair[0]), pair))
            if name
            for pattern in self._patterns_for(name, placeholder)
        ]

    @staticmethod
    def _patterns_for(name: str, placeholder: str) -> Iterator[str]:
        """Yield patterns for a name, whose group 1 is kept. A common word gets fewer patterns."""
        word, end = re.escape(name), r"(?![\w-]|\.\w)"
        if placeholder == HOST:
            word += r"(?:(?:\.[A-Za-z][\w-]*){2,}|\.local|\.lan)?"
            yield r"(\w@|://|\b(?i:host(?:name)?|node)(?: *[=:] *| ))" + word + end
        else:
            yield r"(\b(?i:user(?:name)?|logname)(?: *[=:] *| )['\"]?|\bid=\d+\()" + word + end
            yield r"(^|[\s\[(<'\"])" + word + r"(?=@[A-Za-z])(?!@lib|@GLIBC|@plt)"
            yield "(~)" + word + "(?=/)"
        if _COMMON.fullmatch(name):
            return
        if len(name) > 4 or not name.isalpha():
            yield r"(?i)((?<![A-Za-z0-9])|%2F)" + word + r"(?![A-Za-z]|(?<=\d)\d)"
        else:  # such as `max`
            yield r"(/(?:[\w.-]{0,40}[-_])?)" + word + r"(?![A-Za-z(]|\.\w)"
            yield r"(^|\b(?:by|as|for|on|from|[Hh]ello,?) )" + word + r"(?=$|[\s,.]( |$)| on )"

    def learn_secret(self, secret: str) -> None:
        """Redact this value wherever it appears, with or without its label."""
        secret = plain(secret).strip()
        if len(secret) >= 4 and not _SETTING.fullmatch(secret) and not _COMMON.fullmatch(secret):
            self._secrets.update(_spellings(secret))

    def learn_from(self, words: Sequence[str]) -> None:
        """Learn the secrets of a command, of a URL, or of variables given as NAME=value."""
        words = [plain(word) for word in words]
        for before, word in zip(["", *words], words):
            match = re.fullmatch(r"(?s)([\w.-]+)(?::[A-Z]+)?=(.*)", word)
            is_line_of_shell = re.fullmatch(r"-[a-z]*c", before)
            if match and not is_line_of_shell and is_secret(*match.groups()):
                self.learn_secret(match.group(2))
        text = _BETWEEN_WORDS.join(words)
        for start, end in _labelled_secrets(text):
            value = text[start:end]
            account, _, password = value.partition(":")
            if password:
                self.learn_secret(password)
                self.learn_secret(account if _looks_random(account) else "")
            if password or text[end : end + 1] != "@" or _looks_random(value):
                self.learn_secret(value)
                self.learn_secret(re.split(r"[;|]|&&", value)[0])  # in a line of shell

    def learn_from_variable(self, name: str, value: str) -> None:
        """Learn a variable's secrets, by the look of its value as well as by its name."""
        self.learn_from([f"{name}={value}"])
        for token in _TOKEN.findall(value):
            self.learn_secret(token)
        if re.search(r"(?i)index|mirror|channel|find_links", name) and "://" in value:
            for part in filter(_looks_random, re.split(r"[/?&=\s]", value)):
                self.learn_secret(part)
        is_mixed = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s/:]{8,}", value)
        if is_mixed and re.search(r"(?i)(key|pw|auth|jwt|sig|pat)\d*$", name):
            self.learn_secret(value)
        if re.fullmatch(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9]{24,}", value):
            self.learn_secret(value)

    def without_wrapped_secrets(self, lines: Sequence[str]) -> List[str]:
        """Take out the secrets that a tool has broken over several of these lines."""
        spans = [_CONTENT_OF_LINE.match(line).span(1) for line in lines]  # type: ignore[union-attr]
        joined = "".join(line[start:end] for line, (start, end) in zip(lines, spans))
        ends = list(itertools.accumulate(end - start for start, end in spans))
        starts = [0, *ends]
        found = [
            match.span()
            for secret in self._secrets
            if len(secret) >= 8 and secret in joined
            for match in re.finditer(re.escape(secret), joined)
        ]
        for match in _TOKEN.finditer(joined):
            # A token has no fixed length, so it ends with a line unless more of its like follows.
            cuts = [end for end in ends if match.start() < end < match.end()]
            for cut, after in zip(cuts, [*cuts[1:], match.end()]):
                is_word = re.fullmatch(r"[A-Z]?[a-z_.-]*|[A-Z]+[a-z]*", joined[cut:after])
                if is_word and _TOKEN.fullmatch(joined[match.start() : cut]):
                    found.append((match.start(), cut))
                    break
            else:
                found.append(match.span())
        is_secret_at = bytearray(len(joined))
        for start, end in found:
            is_secret_at[start:end] = b"\1" * (end - start)
        result = []
        for line, (offset, _), start, end in zip(lines, spans, starts, ends):
            for run in reversed(list(re.finditer(b"\1+", is_secret_at[start:end]))):
                line = line[: offset + run.start()] + SECRET + line[offset + run.end() :]
            result.append(line)
        return result

    def learn_from_output(self, line: str) -> None:
        """Learn only random-looking secrets from output: a wrong guess would spoil other lines."""
        for start, end in _labelled_secrets(line):
            value = line[start:end].rpartition(":")[2]
            if _looks_random(value) and len(self._secrets) < 5000:
                self.learn_secret(value)

    def text(self, text: str) -> str:
        return self._redacted(plain(text))

    def words(self, words: Sequence[str]) -> List[str]:
        return self._redacted(_BETWEEN_WORDS.join(map(plain, words))).split(_BETWEEN_WORDS)

    def _redacted(self, text: str) -> str:
        text = _EMAIL.sub(EMAIL, self._without_secrets(text))
        for home in self._homes:
            text = home.sub(r"\g<1>" + HOME, text)
        text = _WINDOWS_USER.sub(r"\g<1>" + USER, _ANY_HOME.sub(self._other_home, text))
        for pattern, placeholder in self._names:
            text = pattern.sub(r"\g<1>" + placeholder, text)
        return text

    def _without_secrets(self, text: str) -> str:
        # Find all secrets before replacing any, or a part of an overlapping one would remain.
        spans = list(_labelled_secrets(text))
        spans += [match.span() for each in (_TOKEN, _PRIVATE_KEY) for match in each.finditer(text)]
        for secret in (each for each in self._secrets if each in text):
            is_like_a_word = len(secret) < 6
            pattern = r"(?<![A-Za-z0-9]){}(?![A-Za-z0-9])" if is_like_a_word else "{}"
            found = re.finditer(pattern.format(re.escape(secret)), text)
            spans += [match.span() for match in found]
        pieces: List[str] = []
        done = 0
        for start, end in sorted(spans):
            if start > done or not pieces:
                pieces += [text[done:start], SECRET]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _other_home(self, match: Match[str]) -> str:
        if match.group(1) in _IMPERSONAL_HOMES:
            return match.group()
        placeholder = f"{HOME}{len(self._other_homes) + 2}"
        return self._other_homes.setdefault(match.group(1), placeholder)


def redactor_for(machine: "Machine") -> Redactor:
    import pwd  # Windows has none, and must get as far as being told so

    variables = machine.variables
    users = [variables.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")]
    users += [variables.get("GIT_AUTHOR_NAME", ""), machine.git_setting("user.name")]
    homes = [variables.get("HOME", "")]
    with suppress(KeyError):
        account = pwd.getpwuid(os.getuid())
        full_name = account.pw_gecos.partition(",")[0]
        users += [account.pw_name, full_name if " " in full_name else ""]
        homes.append(account.pw_dir)
    homes += [os.path.realpath(home) for home in homes if home]
    hosts = [platform.node(), variables.get("HOSTNAME", ""), variables.get("SLURM_SUBMIT_HOST", "")]
    redactor = Redactor(users, homes, hosts + [host.partition(".")[0] for host in hosts])
    for name, value in [*os.environ.items(), *variables.items()]:
        redactor.learn_from_variable(name, value)
    redactor.learn_from(machine.command)
    redactor.learn_from([machine.git.get("remote") or ""])
    return redactor


# ---- The machine ----

_ALLOWED = re.compile(
    r"PATH|CC|CXX|CPP|FC|LD|AR|AS|LIBS|LDLIBS|LOADLIBES|INCLUDES?|TMPDIR|LANG|LC_ALL|LC_MESSAGES"
    r"|CPATH|(C|CPLUS)_INCLUDE_PATH|(DYLD_|DYLD_FALLBACK_|LD_)?LIBRARY_PATH|COMPILER_PATH"
    r"|LD_(PRELOAD|RUN_PATH|BIND_NOW)|GCC_EXEC_PREFIX|PKG_CONFIG_(PATH|LIBDIR)|\w*FLAGS(_\w+)?"
    r"|(NVCC|CUDA(?!BOX_)|CMAKE_|CUDNN|CUPTI|NVHPC|PTXAS)\w*|\w+_CUDA(_\w+)?|\w*CCBIN|HOST_?C(C|XX)"
    r"|HOST_COMPILER|(GPU_|SM_)?ARCH(S|ITECTURES)?|SMS?|GENCODE\w*|(CXX_?)?STD|BUILD_TYPE|(MAX_)?JOBS"
    r"|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES)|NCCL_(ROOT|HOME)|OMP_NUM_THREADS"
    r"|C?MAKE|CONDA_(PREFIX|BUILD_SYSROOT)|VIRTUAL_ENV|LOADEDMODULES|SDKROOT|MACOSX_DEPLOYMENT_TARGET"
)
_TOOLKIT_VARIABLES = (
    *("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_INSTALL_PATH"),
    *("CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "PAPI_CUDA_ROOT"),
)
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_SEARCH_VARIABLES = (*_LOADER_VARIABLES, "LIBRARY_PATH", "CPATH", "CPLUS_INCLUDE_PATH")
_COMPILERS = ("gcc", "g++", "cc", "c++", "clang", "clang++")
_COMPILER_NAME = re.compile(r"([\w.]+-)*(gcc|g\+\+|cc|c\+\+|clang(\+\+)?)(-[\d.]+)?")
_TOOLS = ("cmake", "make", "ninja", "ld")
_USUAL_PLACES = (
    *("usr/local/cuda*", "opt/cuda*", "usr/lib/cuda", "usr", "Developer/NVIDIA/CUDA-*"),
    "opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*",
)
# A file of each component that a recipe can name.
COMPONENTS = {
    "nvcc": "bin/nvcc",
    "cudart": "include/cuda_runtime.h",
    "cccl": "include/thrust include/cccl",
    "driver-stubs": "lib*/stubs/libcuda.so lib/*/stubs/libcuda.so",
    "cublas": "include/cublas_v2.h",
    "cufft": "include/cufft.h",
    "cufile": "include/cufile.h",
    "cuobjdump": "bin/cuobjdump",
    "cupti": "include/cupti.h extras/CUPTI/include/cupti.h",
    "curand": "include/curand.h",
    "cusolver": "include/cusolverDn.h",
    "cusparse": "include/cusparse.h",
    "cuxxfilt": "bin/cu++filt",
    "npp": "include/npp.h",
    "nvdisasm": "bin/nvdisasm",
    "nvfatbin": "include/nvFatbin.h",
    "nvjitlink": "include/nvJitLink.h",
    "nvjpeg": "include/nvjpeg.h",
    "nvml": "include/nvml.h",
    "nvprune": "bin/nvprune",
    "nvptxcompiler": "include/nvPTXCompiler.h",
    "nvrtc": "include/nvrtc.h",
    "nvtx": "include/nvtx3 include/nvToolsExt.h",
    "profiler-api": "include/cuda_profiler_api.h",
    "sanitizer": "bin/compute-sanitizer",
}


class Program(NamedTuple):
    name: str
    path: str
    real_path: str
    family: Optional[str]
    version: Optional[str]
    banner: Optional[str]


class Nvcc(NamedTuple):
    path: str
    real_path: str
    version: Optional[str]
    on_path: bool
    has_profile: bool
    toolkit: Optional[str]


class Toolkit(NamedTuple):
    path: str
    aliases: List[str]
    layout: str
    version: Optional[str]
    nvcc_version: Optional[str]
    components: List[str]
    named_by: List[str]


def _in_toolkit(root: str, *patterns: str) -> List[str]:
    """Glob in a toolkit, also under conda's targets/ and in the folders of CUDA 12's wheels."""
    places = ["", "targets/*/"]
    if root.endswith("-packages/nvidia"):
        places = ["[!c]*/", "cu[!0-9]*/"]  # cu13 is a toolkit of its own
    return matches(root, *(place + pattern for pattern in patterns for place in places))


def _is_wheels(root: str) -> bool:
    return bool(re.search(r"-packages/nvidia(/cu\d+)?$", root))


def _toolkit_around(path: str) -> Optional[str]:
    """Return the root of the toolkit that a path lies in, without resolving links."""
    for folder in ancestors(os.path.abspath(path)):
        if re.search(r"/targets/[^/]+$|-packages/nvidia/(?!cu\d+$)[^/]+$", folder):
            continue
        if folder == "/usr" and not re.match(r"/usr/?$|.*/(nvcc$|nvidia-cuda-toolkit)", path):
            return None  # /usr may hold a toolkit, but most paths under it are unrelated
        marks = ("include/cuda_runtime.h", "nvvm/libdevice", "lib*/libcudart.*")
        if _in_toolkit(folder, *marks):
            return folder
    return None


def _layout(root: str) -> str:
    if _is_wheels(root):
        return "wheels"
    if os.path.isdir(f"{root}/conda-meta"):
        return "conda"
    if "/hpc_sdk/" in root:
        return "hpc-sdk"
    if root in ("/usr", "/usr/lib/cuda"):
        return "distribution"
    return "nvidia" if matches(root, "bin/nvcc", "targets", "version.json") else "other"


def _toolkit_version(root: str) -> Optional[str]:
    """X.Y.Z where the toolkit says which release it is, and otherwise X.Y."""
    release = r"(\d+\.\d+(?:\.\d{1,2}(?!\d))?)"  # a longer third number is a build's
    around = root.rpartition("/nvidia")[0] if _is_wheels(root) else root
    packages = matches(around, "conda-meta/cuda*toolkit-[0-9]*", "cuda_toolkit-*.dist-info")
    stated = (
        find(r'"cuda"\s*:\s*\{[^}]*"version"\s*:\s*"' + release, read(f"{root}/version.json"))
        or find("CUDA Version " + release, read(f"{root}/version.txt"))
        or find("toolkit-" + release, " ".join(map(os.path.basename, packages)))
    )
    for header in _in_toolkit(root, "include/cuda_runtime_api.h"):
        number = int(find(r"define\s+CUDART_VERSION\s+(\d+)", read(header)) or 0)
        series = f"{number // 1000}.{number % 1000 // 10}"
        if number and series != _series(stated):
            return series
    libraries = " ".join(_in_toolkit(root, "lib*/libcudart.so.*"))
    return stated or find(r"libcudart\.so\.(\d+\.\d+)", libraries)


def _series(version: Optional[str]) -> str:
    return ".".join((version or "").split(".")[:2])


def _paths_in(text: str) -> List[str]:
    """Return the likely paths in a variable or an argument, which may be a list or a flag."""
    parts = [text, *text.split(":"), text.partition("=")[2], *re.split(r"[\s:;,=\"']+", text)]
    paths = (re.sub(r"^-(?:[IL]|[A-Za-z]+(?=[/.]))", "", part) for part in parts)
    return unique(p for p in paths if re.match("/[^/]", p) or ("/" in p and os.path.exists(p)))


class Machine:
    """The compilers, toolkits and driver that the command would find. Nothing is redacted yet."""

    def __init__(self, variables: Variables, command: Sequence[str]) -> None:
        self.variables = variables
        self.command = command
        self.unanswered: List[str] = []
        self._results: Dict[Tuple[str, ...], Tuple[bool, str]] = {}
        self._folders = [each or "." for each in variables.get("PATH", os.defpath).split(":")]
        settings = [value for name, value in variables.items() if _ALLOWED.fullmatch(name)]
        self._words = re.split(r"[\s;=\"']+", " ".join([*command, *settings]))
        self.system = self._system()
        self.git = self._git()
        self.compilers = self._compilers()
        self.tools = [self._tool(name, path) for name in _TOOLS for path in self._which(name)[:1]]
        self.python = self._python()
        self.nvccs = self._nvccs()
        self.toolkits = self._toolkits()
        self.loader = self._loader()
        self.driver, self.gpus = self._driver_and_gpus()

    def _query(self, *words: str) -> Tuple[bool, str]:
        """Return whether a program succeeded, and its output. One that hung is not run again."""
        if words not in self._results:
            self._results[words] = False, ""
            if words[0] not in self.unanswered:
                with suppress(OSError):
                    self._results[words] = self._probe(words)
        return self._results[words]

    def _probe(self, words: Sequence[str]) -> Tuple[bool, str]:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**self.variables, "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"},
            start_new_session=True,
        )
        try:
            output = process.communicate(timeout=PROBE_SECONDS)[0]
            return process.returncode == 0, os.fsdecode(output)
        except subprocess.TimeoutExpired:
            self.unanswered.append(words[0])
            return False, ""
        finally:
            if process.returncode is None:  # no waiting: a wedged driver makes it unkillable
                os.killpg(process.pid, signal.SIGKILL)

    def _output(self, *words: str) -> str:
        succeeded, output = self._query(*words)
        return output.rstrip() if succeeded else ""

    def _which(self, name: str) -> List[str]:
        paths = [name] if "/" in name else [os.path.join(each, name) for each in self._folders]
        return unique(os.path.abspath(path) for path in paths if shutil.which(path))

    def _system(self) -> Dict[str, Any]:
        release = read("/etc/os-release") or read("/usr/lib/os-release")
        name, distribution, version = (
            find(f"^{key}=[\"']?([^\"'\n]+)", release)
            for key in ("PRETTY_NAME", "ID", "VERSION_ID")
        )
        if platform.system() == "Darwin":
            distribution, version = "macos", platform.mac_ver()[0]
            name = f"macOS {version}"
        glibc = None
        with suppress(ValueError, OSError):
            glibc = find(r"glibc (\S+)", os.confstr("CS_GNU_LIBC_VERSION") or "")
        return {
            "name": name or platform.system(),
            "id": distribution,
            "version": version,
            "kernel": f"{platform.system()} {platform.release()}",
            "architecture": platform.machine(),
            "glibc": glibc,
        }

    def _python(self) -> Dict[str, Any]:
        """The Python that the command names or lies beside, or else the first on PATH."""
        programs = self._which(self.command[0])[:1] if self.command else []
        own = [path for path in programs if os.path.basename(path).startswith("python")]
        beside = [f"{os.path.dirname(path)}/python3" for path in programs if "/pip" in path]
        found = [path for name in (*own, *beside, "python3") for path in self._which(name)]
        answer = self._output(found[0], "-c", _ASK_PYTHON) if found else ""
        return {
            "version": find(r"^python (\S+)", answer),
            "torch": find(r"^__version__.*= *.([\w.+]+)", answer),
            "torch_cuda": find(r"^cuda\b.*= *.([\d.]+)", answer),
        }

    def git_setting(self, name: str) -> str:
        return self._output("git", "config", name).rpartition("\n")[2]  # after any warnings

    def _git(self) -> Dict[str, Any]:
        root = next((each for each in ancestors(os.getcwd()) if matches(each, ".git")), None)
        if root is None:
            return {}
        branch = self._output("git", "symbolic-ref", "-q", "--short", "HEAD")
        remotes = self._output("git", "remote").split()
        tracked = self.git_setting(f"branch.{branch}.remote")
        remote = next((each for each in (tracked, "origin", *remotes) if each in remotes), "origin")
        is_known, status = self._query("git", "status", "--porcelain")
        changed = re.findall(r"(?m)^[ A-Z]{2} (.+)", status)
        untracked = re.findall(r"(?m)^\?\? (?!.*cudabox-capture)(.+)", status)
        return {
            "root": root,
            "commit": find(r"^([0-9a-f]{40,})$", self._output("git", "rev-parse", "HEAD")),
            "remote": self.git_setting(f"remote.{remote}.url") or None,
            "dirty": bool(changed) if is_known else None,
            "changed": changed[:20],
            "untracked": len(untracked) if is_known else None,
        }

    def _compilers(self) -> List[Program]:
        named = [word for word in self._words if _COMPILER_NAME.fullmatch(os.path.basename(word))]
        names = unique([*_COMPILERS, *named, self.host_compiler_name()])
        return [self._compiler(name, path) for name in names for path in self._which(name)[:1]]

    def host_compiler_name(self) -> str:
        """The compiler that nvcc is told to use."""
        flags = ("-ccbin", "--compiler-bindir", "-DCMAKE_CUDA_HOST_COMPILER")
        chosen = [value for flag, value in zip(self._words, self._words[1:]) if flag in flags]
        chosen += [self.variables.get(name, "") for name in ("CUDAHOSTCXX", "NVCC_CCBIN")]
        name = next(filter(None, chosen), "gcc")
        return os.path.join(name, "gcc") if os.path.isdir(name) else name

    def _compiler(self, name: str, path: str) -> Program:
        """Identify a compiler by its macros, since `gcc` may be clang, and `cc` anything."""
        macros = self._output(path, "-dM", "-E", "-x", "c", os.devnull)
        family = version = None
        for candidate, names in (
            ("nvhpc", "NVCOMPILER_MAJOR NVCOMPILER_MINOR"),
            ("clang", "clang_major clang_minor clang_patchlevel"),
            ("gcc", "GNUC GNUC_MINOR GNUC_PATCHLEVEL"),
        ):
            numbers = [find(rf"define __{each}__ (\d+)", macros) or "" for each in names.split()]
            if all(numbers):
                family = "apple-clang" if "__apple_build_version__" in macros else candidate
                version = ".".join(numbers)
                break
        tool = self._tool(name, path)
        return tool._replace(family=family, version=version or tool.version)

    def _tool(self, name: str, path: str) -> Program:
        banner = self._output(path, "--version").strip().partition("\n")[0][:200]
        version = find(r"(\d+(?:\.\d+)+)", re.sub(r"\(.*?\)", "", banner))
        return Program(name, path, os.path.realpath(path), None, version, banner or None)

    def _nvccs(self) -> List[Nvcc]:
        on_path = self._which("nvcc")
        words = [*self.command, *self._words]
        named = [p for w in words if w.endswith("/nvcc") for p in self._which(w)]
        by_place: Dict[str, str] = {}  # /bin is often /usr/bin
        for path in on_path + named:
            by_place.setdefault(os.path.realpath(os.path.dirname(path)), path)
        return [self._nvcc(path, path in on_path) for path in by_place.values()]

    def _nvcc(self, path: str, on_path: bool) -> Nvcc:
        # nvcc looks for its profile where it was called, without following a link.
        called = path
        real = os.path.realpath(path)
        if read(real).startswith("#!") or os.path.basename(real) != "nvcc":  # a wrapper, or ccache
            steps = self._query(path, "--dryrun", "-E", "-x", "cu", os.devnull)[1]
            here = find(r"^#\$ _HERE_=(.+)", steps)
            called = f"{here}/nvcc" if here else find(r"(/[^\s\"']+/nvcc)\b", read(real)) or path
            real = os.path.realpath(called)
        toolkit = _toolkit_around(real)
        has_profile = os.path.isfile(os.path.join(os.path.dirname(called), "nvcc.profile"))
        return Nvcc(path, real, self._nvcc_version(path), on_path, has_profile, toolkit)

    def _nvcc_version(self, path: str) -> Optional[str]:
        return find(r"release [\d.]+, V(\d[\d.]*)", self._output(path, "--version"))

    def _toolkits(self) -> List[Toolkit]:
        # Collect paths that may lie in a toolkit, each with the variable or "command" that has it.
        pointers = [("", each.toolkit) for each in self.nvccs if each.toolkit]
        pointers += [("command", path) for word in self.command for path in _paths_in(word)]
        for name, value in sorted(self.variables.items()):
            if name not in ("PWD", "OLDPWD", "HOME", "_") and not is_secret(name, value):
                pointers += [(name, path) for path in _paths_in(value)]
        pythons = self._which("python3")[:1] + self._which("python")[:1]
        prefixes = [os.path.dirname(os.path.dirname(python)) for python in pythons]
        for prefix in [*prefixes, os.path.expanduser("~/.local"), "/usr/local"]:
            wheels = ("lib/python3*/*-packages/nvidia" + end for end in ("", "/cu[0-9]*"))
            pointers += [("", path) for path in matches(prefix, *wheels)]
        pointers += [("", path) for path in matches("", *_USUAL_PLACES)]
        found: Dict[str, Toolkit] = {}
        for name, path in pointers:
            spelled = _toolkit_around(path)
            if spelled:
                root = os.path.realpath(spelled)
                toolkit = found[root] = found.get(root) or self._toolkit(root)
                if spelled not in (root, *toolkit.aliases):
                    toolkit.aliases.append(spelled)
                if name and name not in toolkit.named_by:
                    toolkit.named_by.append(name)
        return list(found.values())

    def _toolkit(self, root: str) -> Toolkit:
        nvcc = self._nvcc_version(f"{root}/bin/nvcc")
        components = [
            name for name, files in COMPONENTS.items() if _in_toolkit(root, *files.split())
        ]
        version = _toolkit_version(root) or _series(nvcc) or None
        return Toolkit(root, [], _layout(root), version, nvcc, components, [])

    def toolkit_of(self, path: str) -> Optional[Toolkit]:
        root = _toolkit_around(path) if path else None
        return next((t for t in self.toolkits if root and t.path == os.path.realpath(root)), None)

    def _loader(self) -> Dict[str, List[str]]:
        programs = self._which("ldconfig") + self._which("/sbin/ldconfig")
        is_known, cache = self._query(programs[0], "-p") if programs else (False, "")
        return {
            name: unique(re.findall(rf"(?m)^\s*{name}\.so\S* .*=> (.+)", cache))
            for name in ("libcudart", "libcuda")
            if is_known
        }

    def _driver_and_gpus(self) -> Tuple[Dict[str, Any], List[Dict[str, Any]]]:
        works, table = self._query("nvidia-smi")
        module = find(r"Module.*?\s(\d+\.\d+[\d.]*)\s", read("/proc/driver/nvidia/version"))
        rows = ""
        if works:  # old drivers do not know compute_cap
            query = "--query-gpu=driver_version,name,memory.total"
            rows = self._output("nvidia-smi", query + ",compute_cap", "--format=csv,noheader")
            rows = rows or self._output("nvidia-smi", query, "--format=csv,noheader")
        fields = re.findall(r"(?m)^([\d.]+), ([^,\n]+), ([^,\n]+)(?:, (\d+\.\d+))?", rows)
        driver = {
            "version": fields[0][0] if fields else module,
            "supports_cuda": find(r"CUDA (?:UMD )?Version *: *(\d+\.\d+)", table),
            "error": None if works else table.strip().partition("\n")[0][:300] or None,
        }
        gpus = [
            {"name": name, "memory": memory, "compute_capability": capability or None}
            for _, name, memory, capability in fields
        ]
        return driver, gpus

    def recorded_variables(self, wanted: Sequence[str]) -> Dict[str, str]:
        """Return the variables that are allow-listed, asked for, or set to a toolkit's folder."""
        folders = {path for each in self.toolkits for path in (each.path, *each.aliases)} - {"/usr"}
        return {
            name: SECRET if is_secret(name, value) else value
            for name, value in sorted(self.variables.items())
            if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
            and (
                _ALLOWED.fullmatch(name)
                or name in wanted
                or (value.rstrip("/") in folders and name not in ("PWD", "OLDPWD", "HOME"))
            )
        }

    def mentions(self, flag: str) -> bool:
        return any(word.endswith(flag) for word in self._words)


# ---- What is plainly wrong ----

# The first driver of each major version, for when nvidia-smi does not say what it supports.
FIRST_DRIVERS = {9: 384, 10: 410, 11: 450, 12: 525, 13: 580}


def _major(version: Optional[str]) -> int:
    return int(find(r"^(\d+)", version or "") or 0)


def warnings_about(machine: Machine) -> List[str]:
    # An nvcc that the command or a variable names is used in place of the first on PATH.
    named = [each for each in machine.nvccs if machine.mentions(each.path) or not each.on_path]
    nvcc = next(iter(named + machine.nvccs), None)
    found = list(_nvcc_warnings(machine, nvcc))
    found += _path_warnings(machine, nvcc)
    if nvcc and nvcc.version:
        found += _compiler_warnings(machine, nvcc)
        found += _driver_warnings(machine, nvcc)
    if machine.driver["error"]:
        found.append(f"nvidia-smi fails: {machine.driver['error']}")
    return found + [f"{each} gave no answer in {PROBE_SECONDS} s" for each in machine.unanswered]


def _nvcc_warnings(machine: Machine, nvcc: Optional[Nvcc]) -> Iterator[str]:
    if nvcc is None:
        toolkit = next((each for each in machine.toolkits if each.nvcc_version), None)
        if toolkit:
            yield f"nvcc is not on PATH, though there is one in {toolkit.path}/bin"
        return
    if not nvcc.version:
        yield f"{nvcc.path} does not run: `nvcc --version` gives no version"
    elif not nvcc.has_profile:
        is_link = os.path.isfile(f"{nvcc.real_path}.profile")
        folder = os.path.dirname(nvcc.real_path) if is_link else "the toolkit's own bin folder"
        yield (
            f"{nvcc.path} is cut off from its toolkit: with no nvcc.profile beside it, it finds "
            f"neither headers nor libdevice. Put {folder} first on PATH"
        )
    if nvcc.on_path and nvcc is machine.nvccs[0]:
        for other in machine.nvccs[1:]:
            if other.on_path and other.version and other.version != nvcc.version:
                yield (
                    f"{nvcc.path} ({nvcc.version or 'broken'}) shadows {other.path} "
                    f"({other.version}), which comes later on PATH"
                )


def _path_warnings(machine: Machine, nvcc: Optional[Nvcc]) -> Iterator[str]:
    def differs_from_nvcc(toolkit: Toolkit) -> bool:
        versions = (toolkit.nvcc_version or toolkit.version, nvcc and nvcc.version)
        return len({_series(each) for each in versions if each}) == 2

    but = f"but nvcc is {nvcc.version} ({nvcc.path})" if nvcc else ""
    for name in _TOOLKIT_VARIABLES:
        value = machine.variables.get(name, "")
        toolkit = machine.toolkit_of(value)
        if value and not toolkit:
            problem = "holds no CUDA toolkit" if os.path.exists(value) else "does not exist"
            yield f"{name} is {value}, which {problem}"
        elif toolkit and differs_from_nvcc(toolkit):
            yield f"{name} is CUDA {toolkit.version} ({value}), {but}"
    for name in _SEARCH_VARIABLES:
        folders = list(filter(None, machine.variables.get(name, "").split(":")))
        toolkits = list(filter(None, map(machine.toolkit_of, folders)))
        versions = unique(_series(each.version) for each in toolkits if each.version)
        if len(versions) > 1:
            yield f"{name} mixes toolkits: CUDA {' and '.join(versions)}"
        elif toolkits and differs_from_nvcc(toolkits[0]):
            yield f"{name} leads to CUDA {toolkits[0].version} ({toolkits[0].path}), {but}"
        for folder in folders:
            if name in _LOADER_VARIABLES and any(map(_is_stub, matches(folder, "libcuda.*"))):
                yield f"{name} has the driver's stub ({folder}), which is only for linking"
    library = next(filter(_is_stub, machine.loader.get("libcuda", [])), None)
    if library:
        yield f"the loader's cache has the driver's stub ({library}), which is only for linking"


def _is_stub(library: str) -> bool:
    return "/stubs/" in library or "/stubs/" in os.path.realpath(library)


def _compiler_warnings(machine: Machine, nvcc: Nvcc) -> Iterator[str]:
    name = machine.host_compiler_name()
    compiler = next((each for each in machine.compilers if each.name == name), None)
    if name == "gcc" and (nvcc.toolkit == "/usr" or matches(os.path.dirname(nvcc.real_path), name)):
        return  # this nvcc comes with its own gcc
    if compiler is None:
        if not re.search(r"[$`~]", name):  # or else a shell has yet to work it out
            yield f"nvcc needs the host compiler {name}, which is not here"
    elif nvcc.toolkit and not machine.mentions("-allow-unsupported-compiler"):
        headers = _in_toolkit(nvcc.toolkit, "include/crt/host_config.h", "include/host_config.h")
        limits = "".join(map(read, headers))
        newest = {
            "gcc": _major(find(r"^#if __GNUC__ > (\d+)", limits)),
            "clang": _major(find(r"__clang_major__ >= (\d+)", limits)) - 1,
        }.get(compiler.family or "", 0)
        if 0 < newest < _major(compiler.version):
            yield (
                f"{compiler.family} {compiler.version} is too new for nvcc {nvcc.version}, "
                f"which takes up to {compiler.family} {newest}. Name an older one with -ccbin"
            )


def _driver_warnings(machine: Machine, nvcc: Nvcc) -> Iterator[str]:
    version, supported = machine.driver["version"], machine.driver["supports_cuda"]
    needed = _major(nvcc.version)
    if supported:
        is_too_old = _major(supported) < needed
    else:
        is_too_old = 0 < _major(version) < FIRST_DRIVERS.get(needed, 0)
    if is_too_old:
        limit = f": it supports up to CUDA {supported}" if supported else ""
        yield f"driver {version} is too old to run what CUDA {_series(nvcc.version)} builds{limit}"


# ---- The command and its output ----

# Characters kept from the start, around errors and from the end. They fit in a GitHub comment.
_START, _ERRORS, _END = 6_000, 20_000, 14_000
_LONGEST_LINE = 2_000
_LONGEST_READ = 32_000
_BEFORE_ERROR, _AFTER_ERROR = 4, 8
_FAILURE = re.compile(
    r"(?i)(?<![\w/=.-])(?:error|fatal|failed|fehler|erreur)(?![\w/.-])|undefined (?:ref|sym)"
    r"|cannot (?:find|open)|not found|no such file|multiple definition|\*\*\*|traceback"
    r"|segmentation fault|terminate called|assertion|\wError:|CUDA_ERROR|cudaError[A-Z]"
)
_HARMLESS = re.compile(r"^-- |^checking |\bwarning\b|^\s*\d* +\| ")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{20,}=*")
_LAST_KEY_LINE = re.compile(r"(?<![^\s>])(?:[A-Za-z0-9+/=]{4})+$")
_KEY_GAP_LINES = 5  # after this many lines that are not base64, a private key is over

Line = Tuple[int, str]


def _cost(text: str) -> int:
    return min(len(text), _LONGEST_LINE) + 3


class Output:
    """Keeps the start, the first errors and the end, in whole lines and in bounded memory."""

    def __init__(self) -> None:
        self.count = 0
        self._unfinished: Dict[int, bytes] = {}
        self._in_key: Dict[int, int] = {}  # lines still to redact, for a stream in a private key
        self._kept: Dict[int, str] = {}
        self._room_at_start, self._room_for_errors = _START, _ERRORS
        self._keep_until = 0  # the number of the last line of an error's context
        self._end: "deque[Line]" = deque()
        self._end_size = 0

    def feed(self, stream: int, data: bytes) -> None:
        *lines, rest = (self._unfinished.get(stream, b"") + data).split(b"\n")
        for line in lines:
            self._add(stream, line)
        self._unfinished[stream] = self._shown(rest)[: _LONGEST_READ + 1]

    @staticmethod
    def _shown(line: bytes) -> bytes:
        """Return a line without the text that a progress bar wrote over."""
        return line[line.rstrip(b"\r").rfind(b"\r") + 1 :]

    def _add(self, stream: int, line: bytes) -> None:
        line = self._shown(line)
        text = plain(decoded(line[:_LONGEST_READ])).rstrip()
        if len(line) > _LONGEST_READ:  # the cut may have halved a secret, which would not be known
            text = text[:-_LONGEST_LINE].rpartition(" ")[0] + " [...]"
        self.count += 1
        self._keep(self._without_key(stream, text))

    def _without_key(self, stream: int, text: str) -> str:
        """Redact a private key as its lines arrive, since its BEGIN line may not be kept."""
        lines_left = self._in_key.pop(stream, 0)
        if "PRIVATE KEY" in text and "-----BEGIN" in text.rpartition("-----END")[2]:
            self._in_key[stream] = _KEY_GAP_LINES
        elif lines_left and "-----END" not in text:
            self._in_key[stream] = _KEY_GAP_LINES if _KEY_LINE.search(text) else lines_left - 1
        return _LAST_KEY_LINE.sub(SECRET, _KEY_LINE.sub(SECRET, text)) if lines_left else text

    def _keep(self, text: str) -> None:
        wanted = []
        self._end.append((self.count, text))
        self._end_size += _cost(text)
        if self._room_at_start > 0:
            self._room_at_start -= _cost(text)
            self._kept[self.count] = text
        if self._room_for_errors > 0 and _FAILURE.search(text) and not _HARMLESS.search(text):
            wanted = list(itertools.islice(reversed(self._end), _BEFORE_ERROR + 1))
            self._keep_until = self.count + _AFTER_ERROR
        elif self._room_for_errors > 0 and self.count <= self._keep_until:
            wanted = [(self.count, text)]
        for number, each in wanted:
            if number not in self._kept:
                self._kept[number] = each
                self._room_for_errors -= _cost(each)
        while self._end_size > _END + max(self._room_for_errors, 0):
            self._end_size -= _cost(self._end.popleft()[1])

    def finish(self) -> None:
        for stream, rest in sorted(self._unfinished.items()):
            if rest:
                self._add(stream, rest)
        self._unfinished.clear()

    def kept(self) -> List[Line]:
        return sorted({**self._kept, **dict(self._end)}.items())

    def lines(self, redactor: Redactor) -> Iterator[str]:
        previous, kept = 0, self.kept()
        whole = redactor.without_wrapped_secrets([text for _, text in kept])
        for (number, _), text in zip(kept, whole):
            if number > previous + 1:
                yield f"... {number - previous - 1} lines left out"
            previous = number
            text = redactor.text(text)  # before it is cut
            if len(text) > _LONGEST_LINE:
                text = f"{text[: _LONGEST_LINE - 500]} [...] {text[-500:]}"
            yield f"| {text}".rstrip()


class Run:
    """The command, with this process's input, and its output passed on as it comes."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command = command
        self.output = Output()
        self.exit_code = 0
        self.signal: Optional[str] = None
        self.started = False
        self.interrupted = False
        self._process: "Optional[subprocess.Popen[bytes]]" = None

    def on_signal(self, number: int, _frame: object) -> None:
        self.interrupted = True
        is_from_keyboard = number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()
        if self._process and not is_from_keyboard:  # a terminal signals the command directly
            self._process.send_signal(number)

    def execute(self) -> None:
        try:
            process = self._process = self._start()
        except OSError as error:
            is_missing = error.errno == errno.ENOENT
            self.exit_code = 127 if is_missing else 126
            reason = "command not found" if is_missing else error.strerror
            self._pass_on(2, os.fsencode(f"{self.command[0]}: {reason}\n"))
            if is_missing and re.search(r"[\s|&;<>]", self.command[0]):
                say("for a line of shell, use: -- sh -c 'LINE'")
            return
        self.started = True
        self._relay(process)
        self.output.finish()
        code = process.wait()
        self.exit_code = code if code >= 0 else 128 - code
        if code < 0:
            self.signal = {int(each): each.name for each in signal.Signals}.get(-code, str(-code))

    def _start(self) -> "subprocess.Popen[bytes]":
        errors = subprocess.PIPE
        with suppress(OSError):  # one pipe keeps the order of the two streams
            errors = subprocess.STDOUT if os.path.sameopenfile(1, 2) else errors

        def start(*words: str) -> "subprocess.Popen[bytes]":
            return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, close_fds=False)

        try:
            return start(*self.command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return start("/bin/sh", "-c", 'exec "$@"', "sh", *self.command)  # a script with no #!

    def _relay(self, process: "subprocess.Popen[bytes]") -> None:
        pipes = {p.fileno(): to for p, to in ((process.stdout, 1), (process.stderr, 2)) if p}
        # A daemon of the command may hold the pipes for ever, so limit the reads after its exit.
        reads_left = 64
        while pipes and reads_left:
            has_ended = process.poll() is not None
            ready = select.select(list(pipes), [], [], 0.2)[0]
            if has_ended:
                reads_left = reads_left - 1 if ready else 0
            for pipe in ready:
                data = os.read(pipe, 65536)
                if data:
                    self._pass_on(pipes[pipe], data)
                else:
                    del pipes[pipe]

    def _pass_on(self, stream: int, data: bytes) -> None:
        self.output.feed(stream, data)
        with suppress(OSError):  # with nobody reading, the capture is still wanted
            while data:
                select.select([], [stream], [])
                data = data[os.write(stream, data) :]


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


# ---- The file ----

# These fields hold fixed words or a hash, which a user's name could happen to match.
_NEVER_REDACTED = ("toolkit.layout", "toolkit.components", "compiler.family", "git.commit")


def _entry(section: str, key: str, value: Any, redactor: Redactor) -> str:
    def safe(text: str) -> str:
        return text if f"{section}.{key}" in _NEVER_REDACTED else redactor.text(text)

    if isinstance(value, bool):
        return f"{key}: {'yes' if value else 'no'}"
    if isinstance(value, list):
        return f"{key}: {json.dumps(list(map(safe, value)), ensure_ascii=False)}"
    if isinstance(value, tuple):  # a command
        text = " ".join(map(shlex.quote, redactor.words(value)))
    else:
        text = safe(str(value))
    is_bare = re.fullmatch(r"[^\s\"\[](.*\S)?", text) and text.isprintable()
    return f"{key}: {text if is_bare else json.dumps(text)}"


def _sections(machine: Machine, run: Run, folder: str, wanted: Sequence[str]) -> Iterator[Section]:
    yield (
        "command",
        {
            "argv": tuple(run.command),
            "folder": folder,
            "relative_folder": os.path.relpath(folder, machine.git.get("root", folder)),
            "exit_code": run.exit_code,
            "signal": run.signal,
            "started": run.started,
            "interrupted": run.interrupted,
        },
    )
    yield "git", machine.git
    yield "system", machine.system
    yield from (("compiler", each._asdict()) for each in machine.compilers)
    yield from (("tool", each._asdict()) for each in machine.tools)
    yield "python", machine.python
    yield from (("nvcc", each._asdict()) for each in machine.nvccs)
    yield from (("toolkit", each._asdict()) for each in machine.toolkits)
    yield "loader", machine.loader
    yield "driver", machine.driver
    yield from (("gpu", each) for each in machine.gpus)
    yield "variables", machine.recorded_variables(wanted)


def _document(
    warnings: Sequence[str], sections: Iterable[Section], output: Output, redactor: Redactor
) -> str:
    for _, line in output.kept():
        redactor.learn_from_output(line)
    lines = [
        f"{FIRST_LINE} {FORMAT}",
        f"# Made on {time.strftime('%Y-%m-%d', time.gmtime())}. `cudabox repro` replays it.",
        f"# {SECRET}, {EMAIL}, {USER} and {HOST} stand for what was taken out.",
    ]
    if warnings:
        lines += ["", "[warnings]", *(f"| {' '.join(redactor.text(w).split())}" for w in warnings)]
    for name, fields in sections:
        entries = [_entry(name, k, v, redactor) for k, v in fields.items() if v is not None]
        if entries:
            lines += ["", f"[{name}]", *entries]
    return "\n".join([*lines, "", "[output]", *output.lines(redactor), "", LAST_LINE, ""])


def _check_destination(path: str, force: bool) -> None:
    if os.path.isdir(path):
        raise Refusal(f"{path} is a folder: give --out the name of a file")
    if os.path.lexists(path) and not force:
        raise Refusal(f"{path} exists: choose another name, or add --force")
    if not os.access(path if os.path.exists(path) else os.path.dirname(path) or ".", os.W_OK):
        raise Refusal(f"cannot write {path}: choose a folder that exists and is yours")


def _save(text: str, wanted: str, force: bool) -> str:
    """Write to the wanted name, or the next unused one, or else a temporary file. Return it."""
    stem, suffix = os.path.splitext(wanted)
    for number in itertools.count(1):
        path = wanted if number == 1 else f"{stem}-{number}{suffix}"
        try:
            with open(path, "wb" if force else "xb") as file:
                file.write(text.encode())
            return path
        except FileExistsError:
            continue
        except OSError as error:
            say(f"cannot write {path} ({error.strerror})")
            break
    descriptor, path = tempfile.mkstemp(".txt", "cudabox-capture-")
    with open(descriptor, "wb") as file:
        file.write(text.encode())
    return path


def _with_assignments(command: Sequence[str]) -> Tuple[List[str], Variables]:
    """The command to run and the variables that it sees, where it begins with NAME=value."""
    words = command[1:] if command[0] == "env" else command
    assigned = list(itertools.takewhile(re.compile(r"[A-Za-z_]\w*=").match, words))
    variables = {**os.environ, **dict(each.split("=", 1) for each in assigned)}
    return ["env", *words] if assigned else list(command), variables


def capture(
    command: Sequence[str], out: Optional[str], force: bool, wanted_variables: Sequence[str]
) -> int:
    """Run the command, write its capture, and give the exit code to end with."""
    if os.name != "posix":
        raise Refusal("this works on Linux and macOS: on Windows, use it inside WSL")
    if not command:
        raise Refusal("no command to run: give it after --, as in `-- make`")
    if out:
        _check_destination(out, force)
    try:
        folder = os.getcwd()
    except OSError:
        raise Refusal("the current folder is gone: change to one that exists") from None
    command, variables = _with_assignments(command)
    machine = Machine(variables, command)
    warnings = warnings_about(machine)
    for warning in warnings:
        say(f"warning: {warning}")
    redactor = redactor_for(machine)
    run = Run(command)
    sections = _sections(machine, run, folder, wanted_variables)
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    handlers = {
        number: signal.signal(number, run.on_signal)
        for number in stops
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        run.execute()
        text = _document(warnings, sections, run.output, redactor)
        path = _save(text, out or DEFAULT_NAME, force)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    ending = f"was ended by {run.signal}" if run.signal else f"exited with {run.exit_code}"
    noun = "warnings" if len(warnings) > 1 else "warning"
    noted = f", with {len(warnings)} {noun}" if warnings else ""
    say(f"the command {ending if run.started else 'did not start'}; wrote {path}{noted}")
    say("nothing was sent. Read the file, then attach it to your report")
    return run.exit_code


def main() -> int:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [--out FILE] [--force] [--variable NAME] -- COMMAND...",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--out", metavar="FILE", help=f"where to write; {DEFAULT_NAME} by default")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument(
        "--variable", metavar="NAME", action="append", default=[], help="record this variable too"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    given = parser.parse_args()
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    try:
        return capture(command, given.out, given.force, given.variable)
    except Refusal as refusal:
        say(str(refusal))
        return 2
    except OSError as error:
        say(f"no capture was written: {error}")
        return 3
    except KeyboardInterrupt:
        say("interrupted before the command started")
        return 130


if __name__ == "__main__":
    sys.exit(main())
