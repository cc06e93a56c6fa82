"""`--cover pairs`: few cells, among which every two values of different axes still meet."""

import heapq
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
    included = {at for at, cell in enumerate(cells) if cell.is_included}
    covered = set[Hashable]().union(*(pairs[at] for at in included))
    used = {toolchains[at] for at in included}
    unused: dict[Spec, list[int]] = {}  # the cells of each other toolchain
    for at, toolchain in enumerate(toolchains):
        if toolchain not in used:
            unused.setdefault(toolchain, []).append(at)

    def merit(at: int) -> tuple[int, bool, int]:
        """Return a key that prefers the most new pairs, then a toolchain that is needed anyway."""
        return -len(pairs[at] - covered), toolchains[at] in unused, at

    # A cell's new pairs only get fewer, so they are counted again only when it leads the queue.
    queue = sorted(map(merit, range(len(cells))))  # a heap
    added = []
    while queue:
        *_, at = queued = heapq.heappop(queue)
        if pairs[at] <= covered:
            continue
        if merit(at) != queued:
            heapq.heappush(queue, merit(at))
            continue
        added.append(at)
        covered |= pairs[at]
        for promoted in unused.pop(toolchains[at], ()):
            heapq.heappush(queue, merit(promoted))
    chosen = {*included, *added}
    counts = Counter(pair for at in chosen for pair in pairs[at])
    for at in reversed(added):
        if all(counts[pair] > 1 for pair in pairs[at]):  # later ones have made it needless
            counts.subtract(pairs[at])
            chosen.remove(at)
    return [cells[at] for at in sorted(chosen)]


def _pairs_of(cell: Cell) -> frozenset[Hashable]:
    """Return a cell's pairs of values. Each also pairs with itself, for a matrix of one axis."""
    values = sorted((axis, value.name) for axis, value in cell.axes.items())
    return frozenset(itertools.combinations_with_replacement(values, 2))
