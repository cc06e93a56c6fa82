import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from cudabox.analysis.matrix.conditions import holds
from cudabox.analysis.matrix.findings import find, outcome_of
from cudabox.model.record import CellRecord, Diagnosis


def cell(axes, result):
    name = ",".join(map("=".join, axes.items()))
    if result in ("passed", "built", "error", "not-run"):
        return CellRecord(name, axes, result, (), "")
    said = Diagnosis(result, "toolkit", result, (), "", rule=result)
    return CellRecord(name, axes, "failed", (), "", failed_step="build", diagnosis=said)


def matrix(result, **axes):
    mixes = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return [cell(mix, result(**mix)) for mix in mixes]


def test_papis_findings():
    def result(cuda, ldflags, env):
        return "compile" if cuda == "13.2" else "built" if ldflags == "stubs" else "link"

    cells = matrix(
        result, cuda=["12.4", "12.9", "13.2"], ldflags=["none", "lcuda", "stubs"], env="ab"
    )
    assert [finding.text for finding in find(cells)] == [
        "CUDA 12.4 or 12.9 with ldflags none or lcuda fails to link in step `build`",
        "CUDA 13.2 fails to compile in step `build`, whatever the ldflags",
        "env makes no difference",
        "builds, with GPU steps not run: CUDA 12.4 or 12.9 with ldflags stubs",
    ]


def test_alternatives_are_each_as_short_as_they_can_be():
    cells = matrix(
        lambda a, b, c: "passed" if a == "1" or b == "1" else "link", a="123", b="123", c="12"
    )
    assert find(cells)[-1].text == "works: (a 1) or (b 1)"


def test_an_alternative_names_only_what_the_simpler_ones_leave():
    def result(link, env, launcher):
        return (
            "passed" if link == "rpath" or (link, env, launcher) == ("shared", "1", "1") else "load"
        )

    cells = matrix(result, link=["none", "shared", "rpath"], env="12", launcher="12")
    assert find(cells)[-1].text == "works: (link rpath) or (link shared with env 1 and launcher 1)"


def test_axes_that_only_move_together_are_not_said_to_change_nothing():
    cells = [cell({"cuda": "12", "gcc": "11"}, "passed"), cell({"cuda": "13", "gcc": "14"}, "link")]
    assert [finding.outcome for finding in find(cells)] == ["failed", "passed"]


def test_a_matrix_with_no_pattern_still_gets_true_findings():
    generator = random.Random(1)
    results = ["passed"] * 60 + [f"link{n}" for n in range(60)]
    cells = matrix(lambda **_: generator.choice(results), a="01234567", b="01234567", c="01234567")
    for finding in find(cells):
        assert [each.id for each in cells if holds(finding.when, each.axes)] == list(finding.cells)


def test_no_finding_speaks_for_a_combination_that_could_not_be_tried():
    results = {"12.8": {"old": "built", "new": "link"}, "13.2": {"old": "compile", "new": "error"}}
    cells = matrix(lambda torch, cuda: results[cuda][torch], torch=["old", "new"], cuda=results)
    [untried] = [each for each in cells if each.status == "error"]
    assert not any(holds(finding.when, untried.axes) for finding in find(cells))
    assert any(each.text.startswith("torch old with CUDA 13.2 fails") for each in find(cells))


AXES = st.fixed_dictionaries(
    {"cuda": st.sampled_from("123")}, optional={name: st.sampled_from("123") for name in "abc"}
)
RESULTS = st.sampled_from(["passed", "built", "compile", "link", "error", "not-run"])
WITH_HOLES = st.lists(
    st.builds(cell, AXES, RESULTS), max_size=40, unique_by=lambda c: frozenset(c.axes.items())
)


@given(cells=WITH_HOLES)
def test_each_finding_holds_for_every_cell_that_ran(cells):
    ran, findings = [each for each in cells if outcome_of(each)], find(cells)
    assert sorted(name for finding in findings for name in finding.cells) == sorted(
        c.id for c in ran
    )
    for finding in findings:
        selected = [each for each in ran if holds(finding.when, each.axes)]
        assert [each.id for each in selected] == list(finding.cells)
        assert len(set(map(outcome_of, selected))) <= 1
        for axis, (one, other) in itertools.product(finding.axes, itertools.combinations(ran, 2)):
            if {**one.axes, axis: ""} == {**other.axes, axis: ""}:
                assert outcome_of(one) == outcome_of(other)


def with_only_tried_values(cells):
    """Those that ran, and those that did not though each of their values did."""
    tried = {a: {c.axes.get(a) for c in cells if outcome_of(c)} for a in ["cuda", *"abc"]}
    return [c for c in cells if all(c.axes.get(a) in values for a, values in tried.items())]


@given(cells=WITH_HOLES)
def test_no_finding_takes_in_an_untried_combination_of_tried_values(cells):
    untried = [each for each in with_only_tried_values(cells) if not outcome_of(each)]
    findings = [each for each in find(cells) if each.cells]
    assert not any(holds(finding.when, each.axes) for finding in findings for each in untried)


@given(cells=WITH_HOLES)
def test_no_finding_could_do_with_fewer_axes(cells):
    known = with_only_tried_values(cells)
    for finding in find(cells):
        named = {axis for term in finding.when for axis in term}
        for fewer in itertools.combinations(["cuda", *"abc"], len(named) - 1) if named else ():
            inside, outside = (
                {tuple(map(c.axes.get, fewer)) for c in known if (c.id in finding.cells) == side}
                for side in (True, False)
            )
            assert inside & outside
