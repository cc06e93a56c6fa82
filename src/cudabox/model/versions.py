"""Parse and compare dotted versions such as 12.4.1, and ranges such as `>=12.4,<13`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

Version = tuple[int, ...]

_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})*"
_CLAUSE = re.compile(rf"\s*(<=|>=|==|!=|<|>)\s*({_NUMBER})\s*")
_OPERATORS: dict[str, Callable[[Version, Version], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def parse_version(text: str) -> Version | None:
    return tuple(map(int, text.split("."))) if re.fullmatch(_NUMBER, text) else None


def version_order(text: str) -> Version:
    return parse_version(text) or ()


def series(version: str) -> str:
    """Return the X.Y of X.Y.Z."""
    return ".".join(version.split(".")[:2])


def is_within(version: str, prefix: str) -> bool:
    """Whether `version` is `prefix` or one of its patch releases."""
    return version == prefix or version.startswith(prefix + ".")


@dataclass(frozen=True)
class Range:
    """Clauses such as `>=12.4,<13`. A version is padded or cut to each bound: 12.4.1 is <=12.4."""

    clauses: tuple[tuple[str, Version], ...]

    @classmethod
    def parse(cls, text: str) -> "Range | None":
        clauses = []
        for piece in text.split(","):
            match = _CLAUSE.fullmatch(piece)
            if match is None:
                return None
            clauses.append((match[1], version_order(match[2])))
        return cls(tuple(clauses))

    @property
    def has_lower_bound(self) -> bool:
        return any(sign in (">", ">=", "==") for sign, _ in self.clauses)

    def __contains__(self, text: str) -> bool:
        version = parse_version(text)
        return version is not None and all(
            _OPERATORS[sign]((version + (0,) * len(bound))[: len(bound)], bound)
            for sign, bound in self.clauses
        )
