"""A rule's `when`: terms such as `framework=jax`, `gpu_arch<75` or `!cuda`, which must all hold."""

import operator
import re
from dataclasses import dataclass

from cudabox.logs.scene import FACT_NAMES, Scene
from cudabox.model.errors import suggest
from cudabox.model.versions import parse_version

_TERM = re.compile(r"(?P<absent>!)?(?P<fact>\w+) *(?:(?P<sign>!=|=|<|>=) *(?P<value>.+))?")
_ORDERS = {"<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    fact: str
    sign: str  # one of = != < >=, or `known` or `unknown`
    value: str = ""

    def holds(self, scene: Scene) -> bool:
        found = scene.fact(self.fact)
        if self.sign in _ORDERS:
            version, bound = parse_version(found), parse_version(self.value)
            return bool(version and bound and _ORDERS[self.sign](version, bound))
        if self.sign in ("=", "!="):
            has_it = not set(self.value.split("|")).isdisjoint([found, *found.split()])
            return has_it == (self.sign == "=")
        return bool(found) == (self.sign == "known")


def parse_conditions(text: str) -> tuple[Condition, ...]:
    """Raises ValueError with the remedy."""
    conditions = []
    for term in map(str.strip, text.split(",")):
        if not (parts := _TERM.fullmatch(term)):
            raise ValueError("write terms such as `framework=jax, gpu_arch<75`")
        if parts["fact"] not in FACT_NAMES:
            raise ValueError(suggest(parts["fact"], FACT_NAMES))
        sign = parts["sign"] or ("unknown" if parts["absent"] else "known")
        conditions.append(Condition(parts["fact"], sign, parts["value"] or ""))
    return tuple(conditions)
