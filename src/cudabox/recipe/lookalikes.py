"""Detect Unicode lookalikes of quotes, spaces and hyphens, which pasted recipes often contain."""

import re
from dataclasses import dataclass

from cudabox.model.errors import UsageError


@dataclass(frozen=True)
class Lookalike:
    name: str
    characters: str
    replacements: str  # for each of `characters`, the ASCII character that was meant
    hint: str

    def error(self, where: str) -> UsageError:
        return UsageError(self.name, hint=self.hint, where=where)


CURLY_QUOTES = Lookalike(
    "curly quotes",
    "\u201c\u201d\u201e\u2018\u2019\u201a",
    "\"\"\"'''",
    "use straight ones, \" or ' (or, if these are meant, put straight ones around them)",
)
_SPACES = Lookalike(
    "a no-break or invisible space",
    "\u00a0\u2007\u202f\u3000\u200b\u2060\ufeff",
    " " * 7,
    "type this line again with plain spaces",
)
_DASHES = Lookalike("a dash in place of a hyphen", "\u2013\u2014\u2212", "---", "type `-`")
LOOKALIKES = (CURLY_QUOTES, _SPACES, _DASHES)

_SPACE = f"[{_SPACES.characters}]"
# They are harmless inside prose, so look only where they would be syntax: at a value's edges.
_MISPLACED = (
    (CURLY_QUOTES, re.compile(f"^[{CURLY_QUOTES.characters}]")),
    (_SPACES, re.compile(rf"^(-|[\w-]+:)?{_SPACE}|{_SPACE}$")),
    (_DASHES, re.compile(rf"^[{_DASHES.characters}]( ?[A-Za-z][\w-]*$|[A-Za-z])")),
)
# This skips escapes, quoted text, comments and here-documents. U+2019 may be an apostrophe.
_SHELL = re.compile(
    r"""(?s)\\.|'[^']*'?|"(?:[^"\\]|\\.)*"?|(?<!\S)#[^\n]*|<<<|<<.*"""
    "|(?P<curly>[\u201c\u201d\u201e\u2018\u201a])"
)


def misplaced(unquoted: str) -> Lookalike | None:
    if unquoted.isascii():
        return None
    return next((kind for kind, pattern in _MISPLACED if pattern.search(unquoted)), None)


def curly_quote_in(script: str) -> int | None:
    """Find the first curly quote outside quotes and comments, and before any here-document."""
    return next((each.start() for each in _SHELL.finditer(script) if each["curly"]), None)
