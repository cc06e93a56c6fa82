"""Parse Debian's package index, compare its versions, and resolve dependencies."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cudabox.model.errors import UnavailableError, closest

Stanza = dict[str, str]

# A search for a line feed is several times as quick as one for `^`.
_FIELD = re.compile(
    r"\n(Package|Version|Essential|Priority|Provides|Depends|Pre-Depends"
    r"|Filename|Size|SHA256): (.*)"
)
# A dependency such as `libc6:any (>= 2.34)`: its name, operator and version.
_RELATION = re.compile(r"\s*([^\s:(]+)(?::\w+)?\s*(?:\(\s*([<=>]+)\s*([^)\s]+)\s*\))?")
_SIGNS = {"<<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">>": (1,)}
_PREFERRED = ("required", "important", "standard")


@dataclass(frozen=True)
class Relation:
    name: str
    sign: str | None = None
    version: str | None = None

    def accepts(self, version: str | None) -> bool:
        if self.sign is None or self.version is None:
            return True
        return version is not None and compare_versions(version, self.version) in _SIGNS[self.sign]


def compare_versions(left: str, right: str) -> int:
    """Return -1, 0 or 1, as `left` is older, equal or newer by the rules of deb-version(7)."""
    for ours, theirs in zip(_sections(left), _sections(right), strict=True):
        for one, other in itertools.zip_longest(_parts(ours), _parts(theirs), fillvalue=([0], 0)):
            if one != other:
                return -1 if one < other else 1
    return 0


def _sections(version: str) -> tuple[str, str, str]:
    epoch, _, rest = version.partition(":") if ":" in version else ("0", "", version)
    upstream, _, revision = rest.rpartition("-") if "-" in rest else (rest, "", "0")
    return epoch, upstream, revision


def _parts(section: str) -> Iterator[tuple[list[int], int]]:
    for text, digits in re.findall(r"(\D*)(\d*)", section):
        yield [*map(_weight, text), 0], int(digits or 0)


def _weight(character: str) -> int:
    """Sort a tilde before the end of the text (0), and letters before other characters."""
    if character == "~":
        return -1
    return ord(character) if character.isalpha() else ord(character) + 256


def _relations(field: str) -> list[list[Relation]]:
    """Parse a field such as `a, b | c (>= 1)` into groups of alternatives."""
    return [
        [Relation(*match.groups()) for match in map(_RELATION.match, group.split("|")) if match]
        for group in field.split(",")
        if group.strip()
    ]


class Index:
    def __init__(self, text: str) -> None:
        self.packages: dict[str, Stanza] = {}
        for block in text.split("\n\n"):
            if stanza := dict(_FIELD.findall(f"\n{block}")):
                other = self.packages.get(stanza["Package"])
                if other is None or compare_versions(stanza["Version"], other["Version"]) > 0:
                    self.packages[stanza["Package"]] = stanza
        self._providers: dict[str, list[tuple[str, str | None]]] = {}
        for name, stanza in self.packages.items():
            for [provided] in _relations(stanza.get("Provides", "")):
                self._providers.setdefault(provided.name, []).append((name, provided.version))

    def essential(self) -> list[str]:
        return [name for name, each in self.packages.items() if each.get("Essential") == "yes"]

    def closure(self, wanted: Sequence[str], installed: Iterable[str] = ()) -> list[str]:
        """Return the packages to add for `wanted`, dependencies included. apt checks them later."""
        before = set(installed)
        chosen = set(before)
        for name in wanted:
            if not self._candidates(Relation(name)):
                meant = closest(name, self.packages)
                hint = f"did you mean `{meant}`?" if meant else "check `packages` in the recipe"
                raise UnavailableError(f"Debian has no package `{name}`", hint=hint)
        # Each need is a list of packages, any one of which satisfies it.
        needs = [
            [name] if name in self.packages else self._candidates(Relation(name)) for name in wanted
        ]
        while needs := [options for options in needs if chosen.isdisjoint(options)]:
            # Add what has no alternative first, since that may settle the other needs.
            certain = [options[0] for options in needs if len(options) == 1]
            for name in dict.fromkeys(certain or [needs[0][0]]):
                chosen.add(name)
                needs += self._dependencies(name)
        return sorted(chosen - before)

    def _dependencies(self, name: str) -> Iterator[list[str]]:
        stanza = self.packages[name]
        for group in _relations(f"{stanza.get('Pre-Depends', '')},{stanza.get('Depends', '')}"):
            options = [each for relation in group for each in self._candidates(relation)]
            if not options:
                raise UnavailableError(f"`{name}` needs `{group[0].name}`, which the mirror lacks")
            yield list(dict.fromkeys(options))

    def _candidates(self, relation: Relation) -> list[str]:
        """Return the packages that satisfy a relation: its namesake first, then its providers."""
        real = self.packages.get(relation.name)
        offers = self._providers.get(relation.name, ())
        providers = [name for name, version in offers if relation.accepts(version)]
        providers.sort(key=lambda name: self.packages[name].get("Priority") not in _PREFERRED)
        return ([relation.name] if real and relation.accepts(real["Version"]) else []) + providers
