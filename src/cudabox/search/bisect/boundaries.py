"""The algorithm of `cudabox bisect`: find where results change, and which positions to try next."""

import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

# The result at each tried position in an ordered list of versions. None means inconclusive.
Results = Mapping[int, Hashable | None]

# Each probe costs a download and a build. More than this in one gap would save few rounds.
_MAX_PROBES_PER_GAP = 3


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
    results: Results, max_parallel: int = 1, is_cached: Callable[[int], bool] = lambda _: False
) -> list[int]:
    """Return cached positions if any help, or else up to `max_parallel`. Empty ends the search."""
    untried = [[each for each in gap.inside if each not in results] for gap in gaps(results)]
    untried = [positions for positions in untried if positions]
    nearest_cached = (next(filter(is_cached, _from_the_middle(each)), None) for each in untried)
    if cached := [position for position in nearest_cached if position is not None]:
        return cached
    chosen = []
    for index, positions in enumerate(untried[:max_parallel]):
        slots = math.ceil((max_parallel - index) / len(untried))  # dealt to the gaps round-robin
        chosen += _evenly_spaced(_longest_run(positions), min(slots, _MAX_PROBES_PER_GAP))
    return chosen


def likely_next_round(results: Results, probes: Sequence[int], max_parallel: int) -> list[int]:
    """Return what the next round would try for each outcome of `probes`, to prefetch toolkits."""
    likely = []
    for gap in gaps(results):
        inside = [each for each in probes if each in gap.inside]
        for left, right in itertools.pairwise([gap.left, *inside, gap.right]):  # each outcome
            inconclusive = {each: None for each in results if left < each < right}
            likely += next_probes({**inconclusive, left: False, right: True}, max_parallel)
    return [each for each in dict.fromkeys(likely) if each not in probes]


def _from_the_middle(positions: Sequence[int]) -> list[int]:
    middle = (positions[0] + positions[-1]) / 2
    return sorted(positions, key=lambda each: abs(each - middle))


def _longest_run(positions: Sequence[int]) -> list[int]:
    """Return the longest consecutive run, to keep away from the inconclusive positions between."""
    runs = itertools.groupby(enumerate(positions), key=lambda pair: pair[1] - pair[0])  # by offset
    return max(([position for _, position in pairs] for _, pairs in runs), key=len)


def _evenly_spaced(positions: Sequence[int], count: int) -> list[int]:
    count = min(count, len(positions))
    return [positions[(n + 1) * (len(positions) + 1) // (count + 1) - 1] for n in range(count)]
