"""Replace secrets by *** in a stream of output, however a tool has quoted or encoded them.

Each secret becomes regular expressions for its spellings: `a&b` also matches `a%26b`, `a&amp;b`
and its base64. A secret may span chunks, so the end of the stream is buffered until more comes.
"""

import base64
import os
import re
from collections.abc import Collection, Iterator
from functools import lru_cache

MASK = b"***"
# No spelling of a secret is more than this many times as long as the secret.
MOST_GROWTH = 48

_MIN_PREFIX_LENGTH = 4  # of a secret that the end of the output cuts short
_MIN_LINE_LENGTH = 4  # shorter ones, such as a brace, are in much output by chance
_MIN_WORD_LENGTH = 6
_MIN_WRAPPED_LENGTH = 8  # a secret this long is also found with a `_BREAK` inside it
# What a tool may put between two characters: a line break with its indentation, or a colour.
_BREAK = rb"(?:\\?\r?\n {0,16}|\x1b\[[0-9;]{0,9}m(?:\x1b\[K)?)?"
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


def _character_pattern(character: str) -> bytes:
    """Return a pattern for a character as shells, make, URLs, JSON, C and XML write it."""
    raw, number = os.fsencode(character), ord(character)
    if raw.isalnum():
        return raw
    utf_16 = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = (  # for "&", the rows match %26 or \x26; \u0026; \U00000026; and &#38; or &amp;
        "".join(rf"(?:%(?:25)?{byte:02x}|\\\\?(?:x{byte:02x}|{byte:03o}))" for byte in raw),
        "".join(rf"\\\\?u{unit}" for unit in utf_16),
        rf"\\(?:x{number:02x}|u{number:08x})",
        rf"&(?:#0?{number}|#x{number:x}|{_ENTITIES.get(character, number)});",
    )
    # The character itself may be doubled, as in make and SQL, or follow backslashes.
    plain = rb"\\{0,7}(?:%b){1,2}" % re.escape(raw)
    if character == "'":  # a shell ends its quotes, writes the apostrophe, and opens them again
        plain = rb"""["'\\]{0,7}'["'\\]{0,7}"""
    elif character == "\\":
        plain = rb"\\(?:\\\\\\|\\)?"
    elif character.isspace() or number < ord(" "):
        # A shell that splits the secret into words may quote each of them by itself.
        plain += rb"""|\r?\n|\+|['"]? \$?['"]?|(?:\\r)?\\\\?[abefnrtvE]"""
    return b"(?:(?i:%b)|%b)" % ("|".join(escapes).encode(), plain)


def _in_base64(secret: bytes) -> Iterator[bytes]:
    """Yield the secret's base64, alone and at each alignment within a longer text."""
    if len(secret) < _MIN_WRAPPED_LENGTH:
        yield from (base64.b64encode(secret), base64.b64encode(secret + b"\n"))
    if len(secret) < _MIN_LINE_LENGTH:
        return
    for before in range(3):
        # The characters at either end also depend on the secret's neighbours, so they are cut.
        first, end = (before * 4 + 2) // 3, (before + len(secret)) * 4 // 3
        yield base64.b64encode(bytes(before) + secret)[first:end]


@lru_cache(maxsize=256)
def quoted(secret: bytes) -> re.Pattern[bytes]:
    """Return a pattern for the secret as it is, and with any of its characters escaped."""
    between = _BREAK if len(secret) >= _MIN_WRAPPED_LENGTH else b""
    return re.compile(between.join(map(_character_pattern, os.fsdecode(secret))))


@lru_cache(maxsize=256)
def spellings(secret: bytes) -> tuple[re.Pattern[bytes], ...]:
    """Return patterns for the secret when it is quoted, in base64 and in hexadecimal."""
    in_urls = {"+": "(?:[+-]|%2B)", "/": "(?:[/_]|%2F)"}  # URL-safe or percent-encoded
    encoded = [
        r"\s{0,2}".join(in_urls.get(each, each) for each in text.decode())
        for text in _in_base64(secret)
    ]
    if len(secret) >= _MIN_LINE_LENGTH:
        in_hex = {secret.hex(" "), secret.hex(" ").upper()}
        encoded += [each.replace(" ", r"[\s:]{0,2}") for each in in_hex]
    return (quoted(secret), *(re.compile(each.encode()) for each in encoded))


class Masker:
    """Masks secrets in a stream. It holds back what may be the start of one."""

    def __init__(self, secrets: Collection[bytes]) -> None:
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        lines = {line for line in lines if len(line) >= _MIN_LINE_LENGTH}
        # Mask each word of a passphrase too, unless it is all letters and so may occur by chance.
        words = {word for line in lines for word in re.split(rb"[\s\\]", line)}
        lines |= {word for word in words if len(word) >= _MIN_WORD_LENGTH and not word.isalpha()}
        self._texts = {*secrets, *lines}
        self._patterns = set(map(quoted, lines)).union(*map(spellings, secrets))
        # An unquoted `echo $SECRET` squeezes its blanks.
        self._patterns |= {quoted(re.sub(rb"[ \t]+", b" ", secret)) for secret in secrets}
        self._margin = MOST_GROWTH * max(map(len, secrets), default=0)
        self._buffer = b""
        self._already_masked = 0  # how many buffered bytes the last *** already stands for

    def feed(self, chunk: bytes) -> bytes:
        """Return the masked output so far, except for a margin in which a secret may begin."""
        self._buffer += chunk
        if len(self._buffer) < 2 * self._margin:  # avoids searching the margin for every chunk
            return b""
        return self._release(len(self._buffer) - self._margin, list(self._spans()))

    def finish(self) -> bytes:
        """Return the rest. A secret's start at the very end is masked, as a kill may cut one."""
        end = len(self._buffer)
        truncated = [
            (end - length, end)
            for text in self._texts
            for length in range(_MIN_PREFIX_LENGTH, len(text))
            if self._buffer.endswith(text[:length])
        ]
        return self._release(end, [*self._spans(), *truncated])

    def _spans(self) -> Iterator[tuple[int, int]]:
        for pattern in self._patterns:
            start = 0
            while match := pattern.search(self._buffer, start):
                yield match.span()
                start = match.start() + 1  # so that overlapping matches are found

    def _release(self, end: int, spans: list[tuple[int, int]]) -> bytes:
        """Mask, remove and return the buffer up to `end`. Overlapping secrets get one mask."""
        text, pieces, position = self._buffer, [], self._already_masked
        for start, stop in sorted(span for span in spans if span[0] < end):
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, stop)
        self._buffer, self._already_masked = text[end:], max(0, position - end)
        return b"".join([*pieces, text[position:end]])
