"""Describes a set of matrix cells by a short condition, such as "CUDA 11.8 or 12.0 with gcc 13".

A condition is an OR of terms. A term, or box, is an AND over axes, each with a set of values.
The search takes the fewest axes that separate the cells from the others, and then covers the
cells greedily with boxes on those axes.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

Axes = Mapping[str, str | None]
# A term maps each axis to its allowed values. None stands for a cell that lacks the axis.
Term = dict[str, tuple[str | None, ...]]
Point = tuple[str | None, ...]  # a cell's values on the chosen axes

# Past this many axes, trying every subset of them takes too long.
_MOST_AXES_FOR_EXACT = 10
_MOST_SUBSETS_COMPARED = 8
# Past this many alternatives there is no pattern to find, and the rest are listed as they are.
_MOST_BOXES = 24
_MOST_TERMS_IN_WORDS = 6


def holds(condition: Sequence[Term], cell: Axes) -> bool:
    return any(all(cell.get(axis) in values for axis, values in term.items()) for term in condition)


def shortest_condition(
    inside: Sequence[Axes], outside: Sequence[Axes], axes: Sequence[str]
) -> tuple[Term, ...]:
    """Return a condition that holds for every cell of `inside`, and for none of `outside`."""

    def project(cells: Sequence[Axes], chosen: Sequence[str]) -> dict[Point, None]:
        return dict.fromkeys(tuple(cell.get(axis) for axis in chosen) for cell in cells)

    def separates(chosen: Sequence[str]) -> bool:
        return project(inside, chosen).keys().isdisjoint(project(outside, chosen))

    def cover(chosen: Sequence[str]) -> tuple[Term, ...]:
        points = list(project(inside, chosen))
        outsiders = list(project(outside, chosen))
        boxes = itertools.islice(_cover(points, outsiders, chosen), _MOST_BOXES)
        return _trimmed(list(boxes), [dict(zip(chosen, point, strict=True)) for point in points])

    needed = [axis for axis in axes if not separates([other for other in axes if other != axis])]
    optional = [axis for axis in axes if axis not in needed]
    if len(optional) > _MOST_AXES_FOR_EXACT:
        chosen = list(axes)
        for axis in reversed(optional):
            fewer = [other for other in chosen if other != axis]
            if separates(fewer):
                chosen = fewer
        return cover(chosen)
    for count in range(len(optional) + 1):
        subsets = (
            [a for a in axes if a in needed or a in more]
            for more in itertools.combinations(optional, count)
        )
        separating = itertools.islice(filter(separates, subsets), _MOST_SUBSETS_COMPARED)
        if conditions := list(map(cover, separating)):
            return min(conditions, key=_length)
    raise ValueError("the same cell is both inside and outside")


def _length(condition: Sequence[Term]) -> tuple[int, int]:
    return len(condition), sum(len(values) for term in condition for values in term.values())


def _trimmed(terms: list[Term], inside: Sequence[Axes]) -> tuple[Term, ...]:
    """Sort the terms, simplest first, and drop the values that earlier terms already cover."""
    kept: list[Term] = []
    for term in sorted(terms, key=len):
        if covered := [cell for cell in inside if holds([term], cell)]:
            used = {(axis, cell[axis]) for cell in covered for axis in term}
            kept.append({axis: tuple(v for v in term[axis] if (axis, v) in used) for axis in term})
            inside = [cell for cell in inside if not holds([term], cell)]
    return (*kept, *listed_condition(inside))


def listed_condition(cells: Sequence[Axes]) -> tuple[Term, ...]:
    return tuple({axis: (value,) for axis, value in cell.items()} for cell in cells)


def _cover(inside: list[Point], outside: list[Point], axes: Sequence[str]) -> Iterator[Term]:
    """Yield boxes that together contain every point of `inside`, and none of `outside`."""
    # For each axis and value, a bit mask of the outside points that have that value.
    outsiders: list[dict[str | None, int]] = [{} for _ in axes]
    for number, point in enumerate(outside):
        for by_value, value in zip(outsiders, point, strict=True):
            by_value[value] = by_value.get(value, 0) | 1 << number

    def has_no_outsider(box: Mapping[int, set[str | None]]) -> bool:
        contained = (1 << len(outside)) - 1
        for at, values in box.items():
            contained &= sum(outsiders[at].get(value, 0) for value in values)
        return not contained

    uncovered = inside
    while uncovered:
        # Start from one point, widen the box to take in others, and then drop needless axes.
        box = {at: {value} for at, value in enumerate(uncovered[0])}
        for point in uncovered:
            if any(point[at] not in values for at, values in box.items()):
                wider = {at: values | {point[at]} for at, values in box.items()}
                box = wider if has_no_outsider(wider) else box
        for at in reversed(range(len(axes))):
            fewer = {other: values for other, values in box.items() if other != at}
            box = fewer if has_no_outsider(fewer) else box
        uncovered = [p for p in uncovered if any(p[at] not in values for at, values in box.items())]
        yield {
            axes[at]: tuple(dict.fromkeys(point[at] for point in inside if point[at] in values))
            for at, values in box.items()
        }


def in_words(condition: Sequence[Term]) -> str:
    def clause(axis: str, values: Sequence[str | None]) -> str:
        names = ["(none)" if value is None else value or '""' for value in values]
        return f"{title_of(axis)} {joined_with('or', names)}"

    def words(term: Term) -> str:
        first, *rest = [clause(*each) for each in term.items()] or ["every cell that ran"]
        return f"{first} with {' and '.join(rest)}" if rest else first

    if len(condition) == 1:
        return words(condition[0])
    more = len(condition) - _MOST_TERMS_IN_WORDS
    named = [f"({words(term)})" for term in condition[:_MOST_TERMS_IN_WORDS]]
    if more > 0:
        named.append(f"one of {more} more")
    return " or ".join(named)


def title_of(axis: str) -> str:
    return "CUDA" if axis == "cuda" else axis


def joined_with(conjunction: str, words: Sequence[str]) -> str:
    """Return, for example, `a, b or c`."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]
