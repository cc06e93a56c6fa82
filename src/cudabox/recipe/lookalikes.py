"""What word processors, mail and web pages put in the place of quotes, spaces and hyphens."""

import re
from dataclasses import dataclass

from cudabox.model.errors import UsageError


@dataclass(frozen=True)
class Lookalike:
    name: str
    characters: str
    meant: str  # the ASCII character that each of them stands for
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
# Within prose each of them is harmless, so only where it would be syntax does it count.
_MISPLACED = (
    (CURLY_QUOTES, re.compile(f"^[{CURLY_QUOTES.characters}]")),
    (_SPACES, re.compile(rf"^(-|[\w-]+:)?{_SPACE}|{_SPACE}$")),
    (_DASHES, re.compile(rf"^[{_DASHES.characters}]( ?[A-Za-z][\w-]*$|[A-Za-z])")),
)
# Skips escapes, quoted text, comments and here-documents, to find a curly quote but no apostrophe.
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
