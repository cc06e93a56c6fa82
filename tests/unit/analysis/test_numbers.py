"""What is said of the numbers of a matrix, and of two runs."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from cudabox.analysis.binaries.kernel_names import readable_names
from cudabox.analysis.matrix.changes import compare
from cudabox.analysis.matrix.findings import find
from cudabox.analysis.matrix.numbers import parse_threshold, pooled
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.record import (
    CellRecord,
    Metric,
    RecipeRecord,
    RunRecord,
    StepRecord,
    ToolchainRecord,
)
from cudabox.report.formats import CHANGE_RENDERERS, RENDERERS


def cell(*metrics, status="passed", **axes):
    name = ",".join(f"{axis}={value}" for axis, value in axes.items())
    steps = (StepRecord("build", "passed"),)
    return CellRecord(name, axes, status, steps, "", metrics=metrics, expected=True)


def run_of(*cells):
    recipe = RecipeRecord("r<&>", "", "")
    return RunRecord(1, "1", recipe, "", "2026", 1, "e", 0, None, cells, {}, find(cells))


def registers(value, kernel="render"):
    return Metric("registers", kernel, "sm_80", value)


def timing(*samples, **fields):
    return pooled([Metric("ms", None, None, each, None, (each,), **fields) for each in samples])


def told(*cells):
    return [each.text for each in find(cells) if each.outcome == "metric"]


def test_a_change_is_told_among_hundreds_of_unchanged_kernels():
    same = [registers(32, f"k{n}") for n in range(500)]
    cells = [cell(registers(r), *same, cuda=v) for v, r in (("12.6", 62), ("12.4", 48))]
    assert told(*cells) == ["`render` goes from 48 to 62 registers with CUDA 12.6, against 12.4"]
    page = RENDERERS["html"](run_of(*cells))
    assert (page.count("<figure>"), "k499" in page) == (1, False)


def test_a_change_that_takes_another_axis_says_so():
    cells = [
        cell(registers(62 if (cuda, opt) == ("13.0", "O3") else 48), cuda=cuda, opt=opt)
        for cuda in ("12.9", "13.0")
        for opt in ("O2", "O3")
    ]
    assert told(*cells)[0].endswith("with CUDA 13.0, against 12.9, for opt O3")


def test_timings_that_overlap_are_no_finding():
    assert told(cell(timing(10, 11, 14), cuda="12.9"), cell(timing(12, 13, 13), cuda="13.0")) == []
    assert told(cell(timing(10, 11, 11), cuda="12.9"), cell(timing(12, 13, 13), cuda="13.0"))


@pytest.mark.parametrize(
    ("before", "after", "threshold", "code"),
    [
        (registers(48), registers(62), None, 0),
        (registers(48), registers(62), "10%", 1),
        (registers(50), registers(55), "10", 0),
        (registers(62), registers(48), "0", 0),
        (registers(0), registers(8), "500%", 1),
        (timing(9, higher_is_better=True), timing(8, higher_is_better=True), "5%", 1),
        (timing(10, 10, 13), timing(12, 12, 12), "5%", 3),
        (timing(10, 10, 13), timing(10.2, 10.2, 12), "5%", 0),
    ],
)
def test_a_comparison_fails_past_its_threshold(before, after, threshold, code):
    runs = run_of(cell(before, cuda="12.4")), run_of(cell(after, cuda="12.6"))
    changes = compare(*runs, threshold and parse_threshold(threshold))
    assert (changes.exit_code, changes.numbers[0].earlier_cell) == (code, "cuda=12.4")


def ms(value, step=None, command=None):
    return replace(timing(value), step=step, command=command)


def unnamed(**values_by_command):
    return [ms(v, f"step-{n}", command) for n, (command, v) in enumerate(values_by_command.items())]


def static(**values_by_file):
    """Kernels that are all called `k`, as a step records them."""
    files = {}
    for file, value in values_by_file.items():
        files.setdefault(value, []).append(file)
    return [
        Metric(
            "registers", f"k #{n}" if n > 1 else "k", "sm_80", value, step="build", places=tuple(at)
        )
        for n, (value, at) in enumerate(files.items(), 1)
    ]


def as_released(metrics):
    return [replace(each, step=None, places=()) for each in metrics]


SAME = registers(32, "other")


@pytest.mark.parametrize(
    ("before", "after", "code", "said"),
    [
        (
            [ms(10, "a"), ms(100, "b")],
            [ms(90, "a"), ms(100, "b")],
            1,
            "`ms` of step `a` goes from 10",
        ),
        ([ms(10, "a"), ms(100, "b")], [ms(100, "b"), ms(10, "a")], 0, "1 with the same result\n"),
        ([ms(10, "a")], [ms(90, "renamed")], 1, "`ms` goes from 10 to 90"),
        ([ms(10, "step-1"), ms(99, "step-2")], [ms(10, "step-2"), ms(99, "step-3")], 0, "result\n"),
        ([ms(10, "a"), ms(100, "b")], [ms(90, "c"), ms(100, "d")], 3, "not known which"),
        (unnamed(gemm=100, fft=10), unnamed(fft=50, axpy=5), 1, "from 10 to 50"),
        (unnamed(gemm=100, fft=10), unnamed(fft=10, axpy=5), 3, "not known which"),
        (unnamed(gemm=100, fft=10), unnamed(fft=10, gemm=100), 0, "result\n"),
        (unnamed(gemm=100, fft=10), unnamed(gemm=100, edited=50), 1, "from 10 to 50"),
        (unnamed(gemm=100, fft=10), unnamed(edited=50, axpy=5), 3, "not known which"),
        ([ms(9, "a"), ms(1, "b", "x")], [ms(9, "a"), ms(5, "c", "x")], 1, "from 1 to 5"),
        ([ms(9, "a"), ms(9, "b", "x")], [ms(9, "a"), ms(5, "c", "y")], 3, "not known which"),
        ([ms(10)], [ms(90, "a")], 1, "from 10 to 90"),
        ([ms(100)], [ms(90, "a"), ms(100, "b")], 3, "not known which"),
        ([ms(100)], [ms(90, "a"), ms(200, "b")], 1, "from 100 to 200"),
        (static(a=10, b=10), static(a=10, b=50), 1, "`k #2` of b for sm_80 goes from 10 to 50"),
        (static(a=10, b=10, c=50), static(a=10, b=50, c=50), 1, "from 10 to 50"),
        (static(a=10, b=50), static(a=50, b=50), 1, "from 10 to 50"),
        (static(a=10, b=50), static(b=10, a=45), 1, "from 10 to 45"),
        (static(a=10, b=50), static(b=50, a=10), 0, "result\n"),
        (static(b=10), static(a=50, b=10), 0, "only the later run has `k`"),
        (static(a=10, b=50), static(c=10, d=45), 3, "several kernels share a name"),
        (as_released(static(a=10, b=50)), static(a=10, b=50), 0, "result\n"),
        (as_released(static(a=10, b=50)), static(a=10, b=90), 1, "from 50 to 90"),
        (as_released(static(a=10, b=10)), static(a=10, b=50), 3, "from 10 to 50"),
        (as_released(static(a=10, b=50)), static(a=50, b=50), 3, "from 10 to 50"),
        ([registers(10, "old")], [registers(90, "new")], 3, "`new` may be a new name for `old`"),
        ([registers(10)], [replace(registers(90), arch="sm_75")], 3, "with -arch"),
        ([], [registers(90)], 0, "only the later run has `render`"),
        ([registers(90)], [], 0, "only the earlier run has `render`"),
    ],
)
def test_no_number_passes_a_threshold_in_silence(before, after, code, said):
    runs = (run_of(cell(SAME, *each, cuda="12.9")) for each in (before, after))
    changes = compare(*runs, 0.05)
    assert changes.exit_code == code
    assert said in CHANGE_RENDERERS["terminal"](changes)


@pytest.mark.parametrize(("value", "code"), [(10, 0), (15, 3), (900, 1)])
def test_a_cell_is_held_to_each_that_it_may_replace(value, code):
    before = run_of(cell(ms(10), cuda="12.4"), cell(ms(20), cuda="12.6"))
    assert compare(before, run_of(cell(ms(value), cuda="12.9")), 0.05).exit_code == code


def test_a_cell_with_no_close_predecessor_is_not_passed_over():
    kept, old = cell(ms(10), cuda="12.1", gcc="9"), cell(ms(10), cuda="12.4", gcc="11")
    after = run_of(kept, cell(ms(900), cuda="13.2", gcc="13"))
    assert compare(run_of(kept, old), after, 0.05).exit_code == 3
    [added] = compare(run_of(kept), after, 0.05).uncompared
    assert (added.cell, added.leaves_threshold_open) == ("cuda=13.2,gcc=13", False)


def test_a_cell_is_not_held_to_an_unrelated_one():
    small, large = (cell(ms(n), cuda="12.9", n=str(n)) for n in (10, 100))
    new = cell(ms(50), cuda="13.2", n="10")
    changes = compare(run_of(small, large), run_of(small, new), 0.05)
    assert (changes.numbers, [each.cell for each in changes.uncompared]) == ([], [new.id])
    assert compare(run_of(large), run_of(new), 0.05).exit_code == 3


def test_a_timing_that_one_run_had_no_gpu_for_leaves_the_threshold_open():
    timed = run_of(cell(SAME, ms(10, "run"), cuda="12.9"))
    built = run_of(cell(SAME, cuda="12.9", status="built"))
    assert [compare(*each, 0.05).exit_code for each in ((timed, built), (built, timed))] == [3, 3]
    assert compare(timed, built).exit_code == 0


def test_both_steps_numbers_are_shown_and_followed_along_an_axis():
    cells = [cell(ms(a, "a"), ms(100, "b"), cuda=v) for v, a in (("12.4", 10), ("12.6", 90))]
    assert told(*cells)[0].startswith("`ms` of step `a` goes from 10 to 90")
    page = RENDERERS["html"](run_of(*cells))
    assert (page.count("<figure>"), "<th>ms (a)<th>ms (b)" in page) == (2, True)


def test_a_threshold_with_nothing_to_hold_to_it_is_no_pass():
    with pytest.raises(CudaboxError, match="no numbers in common"):
        compare(run_of(cell(cuda="12.4")), run_of(cell(cuda="12.4")), 0.1)
    with pytest.raises(UsageError, match="not a percentage"):
        parse_threshold("-3")


def test_names_lose_what_belongs_to_one_build():
    names = {
        "_ZN3cub16_V_300200_SM_8006detail11EmptyKernelIvEEvv": "cub::detail::EmptyKernel<void>",
        "__nv_static_28__4576ec35_4_a_cu_ca656a32_35__Z5localPi": "local",
        "_ZN36_GLOBAL__N__4576ec35_4_a_cu_fae0ffd26hiddenEPi": "hidden",
        "_Z3addPi": "add(int*)",
        "_Z3addPf": "add(float*)",
        "_Znonsense": "_Znonsense",
    }
    assert readable_names(names) == names


def test_what_a_project_supports():
    toolchain = ToolchainRecord("", "slim", "13.2.2", "13.2.51", "gcc 12", "debian12", "bare")
    run = run_of(
        cell(cuda="12.9"), replace(cell(cuda="latest", status="built"), toolchain=toolchain)
    )
    table = RENDERERS["table"](run).splitlines()
    assert "CUDA 13.2 (latest)" in table[0].replace("\\", "")
    picture = ElementTree.fromstring(RENDERERS["svg"](run))
    boxes = [each for each in picture if each.tag.endswith("rect")][1:]
    assert [each.text for each in picture if each.text in ("passed", "built")] == [
        "passed",
        "built",
    ]
    assert boxes[0].get("stroke") != boxes[1].get("stroke")


def test_findings_of_a_subset_claim_only_its_cells():
    cells = [
        cell(cuda="12.9", a="x"),
        cell(cuda="12.9", a="y"),
        cell(cuda="13.0", a="x", status="built"),
    ]
    texts = [each.text for each in find(cells, is_subset=True)]
    assert texts == [
        "the 2 cells tried with CUDA 12.9 passed; the others were not run",
        "the one cell tried with CUDA 13.0 only built; the others were not run",
    ]
