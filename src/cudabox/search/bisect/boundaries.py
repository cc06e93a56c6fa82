"""Find where a row of results changes, and which positions to try next. It knows no CUDA."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

# By position in the row. None stands for one that was tried and told nothing.
Results = Mapping[int, Hashable | None]

# More at once would cost more downloads and builds than they save rounds.
_MOST_AT_ONCE_IN_A_GAP = 3


@dataclass(frozen=True)
class Gap:
    """Two positions with different results, and none with a known result between them."""

    left: int
    right: int

    @property
    def inside(self) -> range:
        return range(self.left + 1, self.right)


def gaps(results: Results) -> list[Gap]:
    known = sorted(position for position, result in results.items() if result is not None)
    return [Gap(a, b) for a, b in itertools.pairwise(known) if results[a] != results[b]]


def next_probes(
    results: Results, width: int = 1, is_free: Callable[[int], bool] = lambda position: False
) -> list[int]:
    """Return free positions to try, or else up to `width` others. Empty ends the search."""
    untried = [[each for each in gap.inside if each not in results] for gap in gaps(results)]
    untried = [positions for positions in untried if positions]
    nearest_free = (next(filter(is_free, _from_the_middle(each)), None) for each in untried)
    if free := [position for position in nearest_free if position is not None]:
        return free
    chosen = []
    for number, positions in enumerate(untried[:width]):
        share = len(range(number, width, len(untried)))
        chosen += _spread(_longest_stretch(positions), min(share, _MOST_AT_ONCE_IN_A_GAP))
    return chosen


def likely_after(results: Results, probes: Sequence[int], width: int) -> list[int]:
    """Return what the round after `probes` may try, by the side that each of them falls on."""
    likely: dict[int, None] = {}
    for gap in gaps(results):
        inside = [each for each in probes if each in gap.inside]
        for left, right in itertools.pairwise([gap.left, *inside, gap.right]):
            unknown = {each: None for each in results if left < each < right}
            likely |= dict.fromkeys(next_probes({**unknown, left: False, right: True}, width))
    return [each for each in likely if each not in probes]


def _from_the_middle(positions: Sequence[int]) -> list[int]:
    return sorted(positions, key=lambda each: abs(2 * each - positions[0] - positions[-1]))


def _longest_stretch(positions: Sequence[int]) -> list[int]:
    """Return the longest run of consecutive positions, which keeps away from untestable ones."""
    stretches = itertools.groupby(enumerate(positions), key=lambda pair: pair[1] - pair[0])
    return max(([position for _, position in pairs] for _, pairs in stretches), key=len)


def _spread(positions: Sequence[int], count: int) -> list[int]:
    count = min(count, len(positions))
    return [positions[(n + 1) * (len(positions) + 1) // (count + 1) - 1] for n in range(count)]
