"""`--cover pairs`: few cells, among which every two values of different axes still meet."""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence

from cudabox.model.recipe import Cell
from cudabox.toolchain.interface import Spec

PAIRS = "pairs"


def cover_pairs(cells: Sequence[Cell]) -> list[Cell]:
    """Choose among these cells alone, so a pair that `exclude` rules out is not asked for.

    The choice depends on nothing but the cells and their order, so every machine makes the same.
    """
    pairs = list(map(_pairs_of, cells))
    toolchains = list(map(Spec.of, cells))
    included = [at for at, cell in enumerate(cells) if cell.is_included]
    chosen = list(included)
    covered = set[Hashable]().union(*(pairs[at] for at in chosen))
    used = {toolchains[at] for at in chosen}

    def merit(at: int) -> tuple[int, bool, int]:
        """Return a key that prefers the most new pairs, then a toolchain that is needed anyway."""
        return -len(pairs[at] - covered), toolchains[at] not in used, at

    candidates = list(range(len(cells)))
    while candidates := [at for at in candidates if not pairs[at] <= covered]:
        best = min(candidates, key=merit)
        chosen.append(best)
        covered |= pairs[best]
        used.add(toolchains[best])
    counts = Counter(pair for at in chosen for pair in pairs[at])
    for at in [each for each in reversed(chosen) if each not in included]:
        if all(counts[pair] > 1 for pair in pairs[at]):  # later ones have made it needless
            counts.subtract(pairs[at])
            chosen.remove(at)
    return [cells[at] for at in sorted(chosen)]


def _pairs_of(cell: Cell) -> frozenset[Hashable]:
    """Return a cell's pairs of values. Each also pairs with itself, for a matrix of one axis."""
    values = sorted((axis, value.name) for axis, value in cell.axes.items())
    return frozenset(itertools.combinations_with_replacement(values, 2))
