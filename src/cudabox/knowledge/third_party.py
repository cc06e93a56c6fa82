"""Well-known libraries that are not the toolkit's, and so not the project's own either."""

import re
from dataclasses import dataclass
from functools import cache

import yaml

from cudabox.knowledge.cuda_index import DATA


@dataclass(frozen=True)
class Library:
    name: str
    flags: str = ""
    symbols: str = "(?!)"
    headers: str = "(?!)"
    names: str = "(?!)"
    component: str = ""

    @property
    def in_a_recipe(self) -> str:
        """Return how a recipe gets the library, to follow the advice to install it."""
        return f" In a recipe, add `components: [{self.component}]`." if self.component else ""

    @property
    def supply(self) -> str:
        """The fix for its absence."""
        return self.component and f"component {self.component}"

    @property
    def fix(self) -> str:
        """Return the remedy that adds its `flags`, if those are flags and not a description."""
        flags = self.flags.partition(" (")[0]
        if not flags.startswith("-"):
            return ""
        return f"{'link' if '-l' in flags else 'linker'} {flags}"


@cache
def _libraries() -> list[Library]:
    return [Library(**each) for each in yaml.safe_load((DATA / "third_party.yaml").read_text())]


def with_symbol(symbol: str) -> Library | None:
    return next((each for each in _libraries() if re.match(each.symbols, symbol)), None)


def with_name(name: str) -> Library | None:
    return next((each for each in _libraries() if re.match(each.names, name)), None)


def with_file(name: str) -> Library | None:
    """A component, by the name that -l takes for any of its libraries."""
    return next(
        (each for each in _libraries() if name.partition("_")[0] == each.component != ""), None
    )


def with_header(path: str) -> Library | None:
    return next((each for each in _libraries() if re.fullmatch(each.headers, path)), None)
