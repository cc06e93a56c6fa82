"""cudabox's own patterns for logs. Compiling them all takes longer than reading a short log."""

import re
from functools import cached_property, lru_cache

_ESCAPE_OR_SET = re.compile(r"\\(x..|u....|\d+|.)|\[\^?\]?(\\.|[^]\\])*\]")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_OPTIONAL = re.compile(r"[^|]([?*]|\{[\d,]*\})")
_PLAIN_TEXT = re.compile(r"[\w !\"#%&',/:;<=>@`~-]+", re.ASCII)


class LazyPattern:
    """A pattern that is compiled only when a text has all the plain parts of one alternative."""

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self._pattern, self._flags = pattern, flags
        # A dot takes the place of everything that a match need not have letter for letter.
        outline, count = _ESCAPE_OR_SET.sub(".", pattern), 1
        while count:
            outline, count = _INNERMOST_GROUP.subn(".", outline)
        alternatives = _OPTIONAL.sub(".", outline).lower().split("|")
        self._plain_parts = list(map(_PLAIN_TEXT.findall, alternatives))

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._pattern, self._flags)

    def may_match(self, text: str) -> bool:
        """Tell whether a search of the text, or of any part of it, could find something."""
        has = _in_lower_case(text).__contains__
        return any(all(map(has, parts)) for parts in self._plain_parts)

    def search(self, text: str) -> re.Match[str] | None:
        is_compiled = "_compiled" in vars(self)
        return self._compiled.search(text) if is_compiled or self.may_match(text) else None

    def matches(self, text: str) -> list[re.Match[str]]:
        return list(self._compiled.finditer(text)) if self.may_match(text) else []


@lru_cache(maxsize=4)
def _in_lower_case(text: str) -> str:
    """Also replace the letters outside ASCII that `(?i)` takes for an i or an s."""
    return text.replace("\u0130", "i").lower().replace("\u0131", "i").replace("\u017f", "s")
