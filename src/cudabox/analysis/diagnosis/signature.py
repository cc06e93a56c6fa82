"""Whether two logs show the same failure, whatever their paths, line numbers and versions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cudabox.analysis.diagnosis.diagnose import Found, matches, ranked
from cudabox.analysis.diagnosis.rules import Rule
from cudabox.analysis.diagnosis.traits import Trait, family_of, has_trait
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.logs.faults import essence
from cudabox.logs.first_error import first_error
from cudabox.logs.log import Log

# What a rule's other groups hold, such as a limit or a version, changes with the toolchain.
_NAMING_GROUPS = (
    *("name", "header", "library", "file", "flag", "architecture", "program", "target"),
    *("warning", "type", "part"),
)


@dataclass(frozen=True)
class Signature:
    root: str
    errors: frozenset[str]  # the root and those after it

    def is_same(self, other: "Signature") -> bool:
        """A parallel build may give its errors in any order."""
        return self.root in other.errors and other.root in self.errors

    @classmethod
    def of(cls, words: str) -> "Signature":
        return cls(words, frozenset([words]))


def signature(log: Log, rules: Sequence[Rule]) -> Signature | None:
    """From the log alone, so that one from a stranger's machine compares with one from here."""
    found = ranked(list(matches(log, rules, Witness())), keep_all=True)
    if found:
        return Signature(identity(found[0]), frozenset(map(identity, found)))
    error = first_error(log)
    # This may be any line at all, such as one that names the toolkit's build.
    return Signature.of(re.sub(r"\d+", "N", essence(error.line))) if error else None


def identity(found: Found) -> str:
    said, groups = found.diagnosis, found.groups
    if "symbol" in groups:  # which of a library's symbols comes first is chance
        return f"{said.rule}: {said.subject or groups['symbol']}"
    if names := [groups[each] for each in _NAMING_GROUPS if each in groups]:
        name = re.sub(r"\.so[.\d]*$|(\.\d+)*\.dylib$", ".so", names[0])
        return f"{family_of(said)}: {name}"
    if has_trait(said, Trait.TOLD_BY_ITS_WORDS):
        return f"{said.rule}: {essence(said.evidence[0])}"
    return said.rule
