"""The shortest condition on axes that holds for some cells and for no others."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

Axes = Mapping[str, str | None]
# For each axis that it names, the values of which one must hold. None stands for an absent axis.
Term = dict[str, tuple[str | None, ...]]
Point = tuple[str | None, ...]

# Past this many axes, trying every subset of them takes too long.
_MOST_AXES_FOR_EXACT = 10
# Past this many alternatives there is no pattern to find, and the rest are listed as they are.
_MOST_BOXES = 24
_MOST_TERMS_IN_WORDS = 6


def holds(condition: Sequence[Term], cell: Axes) -> bool:
    return any(all(cell.get(axis) in values for axis, values in term.items()) for term in condition)


def shortest_condition(
    inside: Sequence[Axes], outside: Sequence[Axes], axes: Sequence[str]
) -> tuple[Term, ...]:
    """Return terms on the fewest axes that tell `inside` from `outside`, by the values inside."""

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
            chosen = fewer if separates(fewer) else chosen
        return cover(chosen)
    for count in range(len(optional) + 1):
        subsets = (
            [a for a in axes if a in needed or a in more]
            for more in itertools.combinations(optional, count)
        )
        if conditions := [cover(each) for each in itertools.islice(filter(separates, subsets), 8)]:
            return min(conditions, key=_length)
    raise ValueError("the same cell is both inside and outside")


def _length(condition: Sequence[Term]) -> tuple[int, int]:
    return len(condition), sum(len(values) for term in condition for values in term.values())


def _trimmed(terms: list[Term], inside: Sequence[Axes]) -> tuple[Term, ...]:
    """Sort the terms, simplest first, and drop the values that earlier terms already cover."""
    kept: list[Term] = []
    for term in sorted(terms, key=len):
        if own := [cell for cell in inside if holds([term], cell)]:
            used = {(axis, cell[axis]) for cell in own for axis in term}
            kept.append({axis: tuple(v for v in term[axis] if (axis, v) in used) for axis in term})
            inside = [cell for cell in inside if not holds([term], cell)]
    return (*kept, *listed_condition(inside))


def listed_condition(cells: Sequence[Axes]) -> tuple[Term, ...]:
    return tuple({axis: (value,) for axis, value in cell.items()} for cell in cells)


def _cover(inside: list[Point], outside: list[Point], axes: Sequence[str]) -> Iterator[Term]:
    """Grow a box around a point that is not yet covered, for as long as no outsider falls in."""
    outsiders: list[dict[str | None, int]] = [{} for _ in axes]  # as bits, by axis and value
    for number, point in enumerate(outside):
        for by_value, value in zip(outsiders, point, strict=True):
            by_value[value] = by_value.get(value, 0) | 1 << number

    def is_clean(box: Mapping[int, set[str | None]]) -> bool:
        caught = (1 << len(outside)) - 1
        for at, values in box.items():
            caught &= sum(outsiders[at].get(value, 0) for value in values)
        return not caught

    left = inside
    while left:
        box = {at: {value} for at, value in enumerate(left[0])}
        for point in left:
            if any(point[at] not in values for at, values in box.items()):
                wider = {at: values | {point[at]} for at, values in box.items()}
                box = wider if is_clean(wider) else box
        for at in reversed(range(len(axes))):
            fewer = {other: values for other, values in box.items() if other != at}
            box = fewer if is_clean(fewer) else box
        left = [p for p in left if any(p[at] not in values for at, values in box.items())]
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
    return " or ".join(named + ([f"one of {more} more"] if more > 0 else []))


def title_of(axis: str) -> str:
    return "CUDA" if axis == "cuda" else axis


def joined_with(conjunction: str, words: Sequence[str]) -> str:
    """Return, for example, `a, b or c`."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]
