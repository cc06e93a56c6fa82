"""Parses and tests a diagnosis rule's `when`, such as `framework=jax, gpu_arch<75, !cuda`."""

import operator
import re
from dataclasses import dataclass

from cudabox.logs.scene import FACT_NAMES, Scene
from cudabox.model.errors import suggest
from cudabox.model.versions import parse_version

_TERM = re.compile(r"(?P<absent>!)?(?P<fact>\w+) *(?:(?P<sign>!=|=|<|>=) *(?P<value>.+))?")
_COMPARISONS = {"<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    fact: str
    sign: str  # =, !=, < or >=; or `known` for a bare fact, and `unknown` for `!fact`
    value: str = ""

    def holds(self, scene: Scene) -> bool:
        found = scene.fact(self.fact)
        if self.sign in _COMPARISONS:
            version, bound = parse_version(found), parse_version(self.value)
            return bool(version and bound and _COMPARISONS[self.sign](version, bound))
        if self.sign in ("=", "!="):
            # `a|b` matches a fact that is a or b, or that has a or b among its words.
            matches = not set(self.value.split("|")).isdisjoint([found, *found.split()])
            return matches == (self.sign == "=")
        return bool(found) == (self.sign == "known")


def parse_conditions(text: str) -> tuple[Condition, ...]:
    """Return the conditions, which must all hold. Raise ValueError with a hint if one is wrong."""
    conditions = []
    for term in map(str.strip, text.split(",")):
        if not (parts := _TERM.fullmatch(term)):
            raise ValueError("write terms such as `framework=jax, gpu_arch<75`")
        if parts["fact"] not in FACT_NAMES:
            raise ValueError(suggest(parts["fact"], FACT_NAMES))
        sign = parts["sign"] or ("unknown" if parts["absent"] else "known")
        conditions.append(Condition(parts["fact"], sign, parts["value"] or ""))
    return tuple(conditions)
