"""Improves a failing cell's diagnosis with the results of its siblings in the matrix.

Siblings differ in one axis only. If a step fails here and passes in a sibling, that axis is the
cause: code that builds with another toolchain is not simply wrong.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.model.recipe import TOOLCHAIN_AXES
from cudabox.model.record import CellRecord, Diagnosis

# The kind of diagnosis that blames each axis.
_KINDS = {"cuda": "toolkit", **dict.fromkeys(("gcc", "clang", "os"), "host-compiler")}


class Siblings:
    def __init__(self, cells: Sequence[CellRecord]) -> None:
        # For each `_key`, the values of its axis with which its step passes.
        self._passing: dict[Hashable, list[str]] = defaultdict(list)
        self._kinds = _KINDS | dict.fromkeys(_dependency_axes(cells), "environment")
        for cell in cells:
            for axis in self._kinds.keys() & cell.axes:
                for step in cell.steps:
                    if step.status == "passed":
                        self._passing[_key(cell, axis, step.name)].append(cell.axes[axis])

    def refine(self, cell: CellRecord, weak: Diagnosis) -> Diagnosis:
        """Confirm or correct a weak diagnosis, if the failed step passes in a sibling."""
        if weak.phase not in ("compile", "link", "configure"):
            return weak
        for axis, kind in self._kinds.items():
            passing = self._passing.get(_key(cell, axis, cell.failed_step))
            if axis not in cell.axes or not passing:
                continue
            if weak.kind == kind:
                return replace(weak, confidence="proved")
            if weak.kind in ("project", "unknown"):
                cause = f"the same step passes with {axis.replace('cuda', 'CUDA')} "
                cause += ", ".join(passing)
                if weak.rule and not has_trait(weak, Trait.ANY_COMPILE_ERROR):
                    cause, advice = f"{cause}, but here {weak.cause}", weak.advice
                else:
                    cause += ", and the code does not build with this one"
                    advice = "Port the code, or keep to those."
                return replace(weak, kind=kind, confidence="proved", cause=cause, advice=advice)
        return weak


def _dependency_axes(cells: Sequence[CellRecord]) -> list[str]:
    """Return the recipe's own axes that, changed alone, give a cell other tools or libraries."""
    installed = [(c, (c.toolchain.tools, c.toolchain.libraries)) for c in cells if c.toolchain]
    if len({dependencies for _, dependencies in installed}) < 2:
        return []
    variants: dict[tuple[str, Hashable], set[Hashable]] = defaultdict(set)
    for cell, dependencies in installed:
        for axis in cell.axes.keys() - set(TOOLCHAIN_AXES):
            variants[axis, _key(cell, axis, None)].add(dependencies)
    return sorted({axis for (axis, _), found in variants.items() if len(found) > 1})


def _key(cell: CellRecord, axis: str, step: str | None) -> Hashable:
    """Return a key that is the same for one step of all cells that differ only in `axis`."""
    return axis, step, frozenset(pair for pair in cell.axes.items() if pair[0] != axis)
