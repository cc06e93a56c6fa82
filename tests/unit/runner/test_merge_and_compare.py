from dataclasses import replace

import pytest
from records import NO_LIBCUDA, TOOLCHAIN, cell, store_run

from cudabox.analysis.matrix.changes import compare
from cudabox.model.record import Artifact, Diagnosis, Package, Part, RecipeRecord, StepRecord
from cudabox.runner.results.merge import merge
from cudabox.runner.results.run_folder import to_json
from cudabox.runner.results.stored_runs import open_run
from cudabox.runner.results.verdicts import conclude


@pytest.fixture
def run(tmp_path):
    return lambda *cells, **changes: store_run(tmp_path, cells, **changes)


def statuses(record):
    return {each.id: each.status for each in record.cells}


def test_shards_make_one_matrix_with_findings_of_its_own(run):
    merged = merge([run(cell("failed", cuda="13.2")), run(cell())])
    assert statuses(merged) == {"cuda=13.2": "failed", "cuda=12.9": "passed"}
    assert [f.text for f in merged.findings] == [
        "CUDA 13.2 fails to link in step `build`",
        "works: CUDA 12.9",
    ]
    assert (merged.exit_code, merged.notes) == (1, ("merged from 2 runs",))


@pytest.mark.parametrize(
    ("earlier", "later", "kept", "code"),
    [
        ("failed", "passed", "passed", 0),
        ("passed", "failed", "failed", 1),
        ("passed", "not-run", "passed", 0),
        ("failed", "error", "failed", 1),
        ("error", "not-run", "error", 3),
        ("not-run", "built", "built", 0),
    ],
)
def test_the_later_run_wins_unless_it_did_not_run_the_cell(run, earlier, later, kept, code):
    merged = merge([run(cell(earlier)), run(cell(later))])
    assert (statuses(merged), merged.exit_code) == ({"cuda=12.9": kept}, code)


def test_a_machine_with_no_gpu_does_not_undo_a_failure_on_one(run):
    on_a_gpu = run(cell("failed", changes={"failed_step": "run"}))
    assert merge([on_a_gpu, run(cell("built"))]).exit_code == 1
    assert merge([run(cell("failed")), run(cell("built"))]).exit_code == 0


def test_the_order_of_axes_does_not_make_another_cell(run):
    merged = merge([run(cell("failed", a="1", b="2")), run(cell(b="2", a="1"))])
    assert statuses(merged) == {"cuda=12.9,b=2,a=1": "passed"}


@pytest.mark.parametrize(
    ("recipe", "label"),
    [
        (("other", "recipe.yaml", "c" * 64), "other"),
        (("demo", "b.yaml", "c" * 64), "demo@cccccccc"),
    ],
)
def test_cells_of_different_recipes_are_kept_apart(run, recipe, label):
    merged = merge([run(cell("failed")), run(cell(), recipe=RecipeRecord(*recipe))])
    assert statuses(merged) == {
        "recipe=demo,cuda=12.9": "failed",
        f"recipe={label},cuda=12.9": "passed",
    }
    assert "different recipes" in merged.notes[1]


def test_a_recipes_own_axis_named_recipe_stays(run):
    merged = merge([run(cell(recipe="x")), run(cell(recipe="x"), name="other")])
    assert merged.cells[1].axes == {"from-recipe": "other", "cuda": "12.9", "recipe": "x"}


def test_an_edited_recipe_and_other_sources_are_noted(run):
    edited = RecipeRecord("demo", "recipe.yaml", "c" * 64)
    runs = [run(cell("failed")), run(cell(changes={"source": "d"}), recipe=edited)]
    assert merge(runs).notes == (
        "merged from 2 runs; results replaced by a later run's: 1",
        "these runs are of different versions of the recipe demo",
        "these runs of demo are of different sources",
    )
    assert len(compare(*runs).notes) == 2


def test_a_source_axis_is_no_reason_for_a_note(run):
    runs = [run(cell(source="v1")), run(cell(source="v2", changes={"source": "d"}))]
    assert merge(runs).notes == ("merged from 2 runs",)


def test_a_required_gpu_is_still_required(run):
    code, error = conclude([cell("built")], interrupted=False, require_gpu=True)
    strict = run(cell("built"), exit_code=code, error=error)
    assert merge([strict, run(cell(cuda="13.2"))]).exit_code == 3
    assert merge([strict, run(cell())]).exit_code == 0


OTHER_CAUSE = {"diagnosis": replace(NO_LIBCUDA, subject="cublas")}
OTHER_WORDS = {"diagnosis": replace(NO_LIBCUDA, evidence=("undefined reference to `cuFree'",))}
OLD_RELEASE = {"diagnosis": Diagnosis("unknown", "unknown", "link", NO_LIBCUDA.evidence, "")}
ON_THE_GPU = {"failed_step": "run"}


@pytest.mark.parametrize(
    ("before", "after", "kind", "code"),
    [
        (cell("failed"), cell(), "fixed", 0),
        (cell("failed"), cell("built"), "fixed", 0),
        (cell("failed", changes=ON_THE_GPU), cell("built"), "not_tried", 3),
        (cell(), cell("failed"), "newly_failing", 1),
        (cell("failed"), cell("failed", changes=OTHER_CAUSE), "other_cause", 1),
        (cell("failed"), cell("failed", changes=OTHER_WORDS), None, 0),
        (cell("failed", changes=OLD_RELEASE), cell("failed"), None, 0),
        (
            cell("failed", changes=OLD_RELEASE),
            cell("failed", changes=OTHER_WORDS),
            "other_cause",
            1,
        ),
        (cell("failed"), cell("error"), "not_tried", 3),
        (cell("built"), cell(), "other_status", 0),
        (cell(), cell(), None, 0),
    ],
)
def test_each_change_of_a_cell_has_its_kind(run, before, after, kind, code):
    changes = compare(run(before), run(after))
    assert [name for name, cells in changes.cells.items() if cells] == ([kind] if kind else [])
    assert (changes.unchanged, changes.exit_code) == (int(kind is None), code)


def test_cells_come_and_go(run):
    changes = compare(run(cell()), run(cell(cuda="13.2")))
    assert [changes.cells[kind][0].id for kind in ("removed", "added")] == [
        "cuda=12.9",
        "cuda=13.2",
    ]


def test_toolchains_are_compared_by_version_and_else_by_package(run):
    def built_with(name, libc, **versions):
        parts = {name: {"os": Part("debian12", name, (Package("libc6", libc, "", ""),))}}
        toolchain = replace(TOOLCHAIN, id=name, **versions)
        return run(cell(changes={"toolchain": toolchain}), toolchains=parts)

    def differences(later):
        found = compare(built_with("t1", "2.36-1"), later).toolchains
        return [(each.what, each.before, each.after) for each in found]

    assert differences(built_with("t2", "2.36-2", cuda="12.9.2")) == [("cuda", "12.9.1", "12.9.2")]
    assert differences(built_with("t2", "2.36-2")) == [("os package libc6", "2.36-1", "2.36-2")]
    assert differences(built_with("t1", "2.36-1")) == []


def test_only_artifacts_whose_digests_differ_are_named(run):
    def making(**digests):
        files = tuple(Artifact(name, name, digest) for name, digest in digests.items())
        return run(cell(changes={"steps": (StepRecord("build", "passed", artifacts=files),)}))

    found = compare(making(app="1", stamp="2"), making(app="1", stamp="3", new="4")).artifacts
    assert [(each.what, each.before, each.after) for each in found] == [
        ("stamp of build", "2", "3"),
        ("new of build", None, "4"),
    ]


def resumed(result, gpu, /, **axes):
    return cell(result, changes={"bundle": "b1", "resumed_on": gpu}, **axes)


@pytest.mark.parametrize("result", ["passed", "error"])
def test_a_packed_cell_gives_way_to_its_resumed_self_in_any_order(run, result):
    packed = run(*(cell("built", changes={"bundle": "b1"}, cuda=v) for v in ("12.9", "13.2")))
    merged = merge([run(resumed(result, "A100")), packed])
    assert statuses(merged) == {"cuda=12.9": result, "cuda=13.2": "built"}


def test_gpus_become_an_axis_that_a_saved_merge_keeps(run, tmp_path):
    merged = merge([run(resumed("failed", "A100")), run(resumed("passed", "H100, new"))])
    assert statuses(merged) == {
        "cuda=12.9,gpu=A100": "failed",
        "cuda=12.9,gpu=H100%2C new": "passed",
    }
    assert "gpu A100" in merged.findings[0].text
    (tmp_path / "merged.json").write_text(to_json(merged))
    again = merge([open_run(tmp_path / "merged.json"), run(resumed("passed", "A100"))])
    assert statuses(again) == dict.fromkeys(statuses(merged), "passed")


def test_the_gpu_axis_takes_no_name_that_the_recipe_has(run):
    merged = merge([run(resumed("passed", name, gpu="on")) for name in "ab"])
    assert list(statuses(merged)) == ["cuda=12.9,gpu=on,from-gpu=a", "cuda=12.9,gpu=on,from-gpu=b"]
