"""`--cover pairs`: choose few cells in which every two values of different axes still meet."""

import heapq
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence

from cudabox.model.recipe import Cell
from cudabox.toolchain.interface import Spec

PAIRS = "pairs"


def cover_pairs(cells: Sequence[Cell]) -> list[Cell]:
    """Choose greedily: always the cell that covers the most new pairs.

    The choice depends only on the cells and their order, so every machine makes the same.
    """
    pairs = list(map(_pairs_of, cells))
    toolchains = list(map(Spec.of, cells))
    included = {index for index, cell in enumerate(cells) if cell.is_included}  # named by `include`
    covered = set[Hashable]().union(*(pairs[index] for index in included))
    used = {toolchains[index] for index in included}
    unused: dict[Spec, list[int]] = {}  # the cells of each toolchain not yet chosen
    for index, toolchain in enumerate(toolchains):
        if toolchain not in used:
            unused.setdefault(toolchain, []).append(index)

    def priority(index: int) -> tuple[int, bool, int]:
        """Return a key that prefers the most new pairs, then a toolchain that is needed anyway."""
        return -len(pairs[index] - covered), toolchains[index] in unused, index

    # A cell's new pairs only get fewer, so they are counted again only when it leads the queue.
    queue = sorted(map(priority, range(len(cells))))  # a heap
    added = []
    while queue:
        *_, index = queued = heapq.heappop(queue)
        if pairs[index] <= covered:
            continue
        if priority(index) != queued:
            heapq.heappush(queue, priority(index))
            continue
        added.append(index)
        covered |= pairs[index]
        for promoted in unused.pop(toolchains[index], ()):
            heapq.heappush(queue, priority(promoted))
    chosen = {*included, *added}
    counts = Counter(pair for index in chosen for pair in pairs[index])
    for index in reversed(added):
        if all(counts[pair] > 1 for pair in pairs[index]):  # later choices cover all its pairs
            counts.subtract(pairs[index])
            chosen.remove(index)
    return [cells[index] for index in sorted(chosen)]


def _pairs_of(cell: Cell) -> frozenset[Hashable]:
    """Return a cell's pairs of values. Each also pairs with itself, for a matrix of one axis."""
    values = sorted((axis, value.name) for axis, value in cell.axes.items())
    return frozenset(itertools.combinations_with_replacement(values, 2))
