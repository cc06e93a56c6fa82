"""Fingerprints a log's failure, so that two logs compare whatever their paths and versions."""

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

# The regex groups of rules that name what failed. Other groups, such as a limit or a version,
# change with the toolchain.
_NAMING_GROUPS = (
    *("name", "header", "library", "file", "flag", "architecture", "program", "target"),
    *("warning", "type", "part", "module"),
)


@dataclass(frozen=True)
class Signature:
    root: str  # the `identity` of the error that is most likely the cause
    errors: frozenset[str]  # the identities of all errors, including the root

    def is_same(self, other: "Signature") -> bool:
        """Tell whether each has the other's root. A parallel build's errors come in any order."""
        return self.root in other.errors and other.root in self.errors

    @classmethod
    def of(cls, words: str) -> "Signature":
        return cls(words, frozenset([words]))


def signature(log: Log, rules: Sequence[Rule]) -> Signature | None:
    """Use only the log and not the toolchain, so that logs from different machines compare."""
    found = ranked(list(matches(log, rules, Witness())), keep_all=True)
    if found:
        return Signature(identity(found[0]), frozenset(map(identity, found)))
    error = first_error(log)
    # This may be any line, even one that names the toolkit's build, so mask every digit.
    return Signature.of(re.sub(r"\d+", "N", essence(error.line))) if error else None


def identity(found: Found) -> str:
    """Return a text that identifies a rule's match, and is the same on any machine."""
    diagnosis, groups = found.diagnosis, found.groups
    if "symbol" in groups:  # Prefer the library, since any of its symbols may be reported first.
        return f"{diagnosis.rule}: {diagnosis.subject or groups['symbol']}"
    if names := [groups[each] for each in _NAMING_GROUPS if each in groups]:
        name = re.sub(r"\.so[.\d]*$|(\.\d+)*\.dylib$", ".so", names[0])
        return f"{family_of(diagnosis)}: {name}"
    if has_trait(diagnosis, Trait.TOLD_BY_ITS_WORDS):
        return f"{diagnosis.rule}: {essence(diagnosis.evidence[0])}"
    return diagnosis.rule
