import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from cudabox.search.bisect.boundaries import gaps, likely_next_round, next_probes

widths = st.integers(1, 8)


def search(row, width=1, free=()):
    """The results that were asked for, and the rounds in which they were."""
    results, rounds = {0: row[0], len(row) - 1: row[-1]}, []
    while probes := next_probes(results, width, free.__contains__):
        assert len(set(probes)) == len(probes)
        assert not set(probes) & set(results)
        rounds.append(probes)
        results |= {each: row[each] for each in probes}
    return results, rounds


def true_boundaries(row):
    known = [n for n, each in enumerate(row) if each is not None]
    return [(a, b) for a, b in itertools.pairwise(known) if row[a] != row[b]]


@st.composite
def histories(draw, holes=True):
    """A good stretch, and then one stretch for each failure. None cannot be tested."""
    lengths = draw(st.lists(st.integers(1, 300), min_size=2, max_size=4))
    row = [number for number, length in enumerate(lengths) for _ in range(length)]
    hidden = draw(st.sets(st.integers(1, len(row)), max_size=12 * holes))
    return [None if n in hidden and n < len(row) - 1 else each for n, each in enumerate(row)]


@given(histories(), widths, st.sets(st.integers(0, 600), max_size=40))
def test_it_finds_every_boundary_of_a_history_that_never_goes_back(row, width, free):
    results, _ = search(row, width, free)
    assert [(gap.left, gap.right) for gap in gaps(results)] == true_boundaries(row)


@given(st.lists(st.sampled_from([0, 1, 2, None]), max_size=60), widths)
def test_no_boundary_is_wrong_in_any_history(middle, width):
    row = [0, *middle, 1]
    found = [(gap.left, gap.right) for gap in gaps(search(row, width)[0])]
    assert found
    assert set(found) <= set(true_boundaries(row))


@given(histories(holes=False), widths)
def test_rounds_are_logarithmic(row, width):
    _, rounds = search(row, width)
    most = len(true_boundaries(row)) * math.ceil(math.log2(len(row) - 1))
    assert len(rounds) <= most
    assert sum(map(len, rounds)) <= most * min(width, 3)
    assert all(len(each) <= width for each in rounds)


@given(histories())
def test_each_point_that_cannot_be_tested_costs_little(row):
    _, rounds = search(row)
    assert len(rounds) <= (len(true_boundaries(row)) + 1) * math.log2(len(row)) + 3 * row.count(
        None
    )


def test_a_long_untestable_stretch_away_from_the_boundary_is_not_walked():
    row = [0] * 100 + [1] * 200 + [None] * 400 + [1] * 300
    assert len(search(row)[1]) < 20


@given(histories(holes=False), widths, widths)
def test_a_search_that_was_made_before_costs_nothing(row, width, other_width):
    earlier, _ = search(row, width)
    assert set(search(row, other_width, set(earlier))[0]) <= set(earlier)


@given(st.integers(3, 200), st.integers(1, 200), widths)
def test_what_is_fetched_ahead_holds_the_next_round(count, first_bad, width):
    row = [n >= min(first_bad, count - 1) for n in range(count)]
    _, rounds = search(row, width)
    likely = likely_next_round({0: False, count - 1: True}, rounds[0], width)
    assert set(itertools.chain(*rounds[1:2])) <= set(likely)
