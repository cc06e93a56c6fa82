"""For `cudabox report`: merge shards, reruns, and runs of other recipes or GPUs into one record.

Cells of different recipes or GPUs are kept apart by an added axis. An earlier merge is first taken
apart again. Runs of different sources make the result incomplete.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from cudabox.analysis.matrix.changes import place_of
from cudabox.analysis.matrix.findings import find
from cudabox.model.errors import ExitCode
from cudabox.model.record import CellRecord, RecipeRecord, RunRecord
from cudabox.model.versions import Version, version_order
from cudabox.model.wording import MIXED_SOURCES
from cudabox.runner.plan.shards import joined, with_missing_shards
from cudabox.runner.results.verdicts import conclude

# In a merge, a cell is never replaced by one with a less informative status.
_INFORMATIVENESS = {"not-run": 0, "error": 1, "built": 2, "passed": 2, "failed": 2}


def merge(runs: Sequence[RunRecord]) -> RunRecord:
    """Return the union of the runs' cells. Of two that are the same, the later run's wins."""
    return with_missing_shards(runs[0] if len(runs) == 1 else _union(runs))


def _union(given: Sequence[RunRecord]) -> RunRecord:
    runs = [each for run in given for each in _split_by_recipe(_without_gpu_axis(run))]
    labels = _recipe_labels([run.recipe for run in runs])
    recipes = list(dict.fromkeys(labels))
    is_mixed, notes = len(recipes) > 1, []
    axis = _unused_axis_name(runs, "recipe")
    if is_mixed:
        runs = [_with_axis(run, axis, label) for run, label in zip(runs, labels, strict=True)]
        notes.append(
            f"these runs are of different recipes ({', '.join(recipes)}), "
            f"so the axis `{axis}` keeps their cells apart"
        )
    runs = _without_what_was_resumed(runs)
    gpus = {cell.resumed_on for run in runs for cell in run.cells} - {None}
    gpu_axis = _unused_axis_name(runs, "gpu") if len(gpus) > 1 else None
    if gpu_axis:
        runs = [_with_gpu_axis(run, gpu_axis) for run in runs]
    cells, replaced, ignored = _latest(cell for run in runs for cell in run.cells)
    if any(run.splits for run in runs):  # shards come in whatever order their jobs started
        cells = tuple(sorted(cells, key=_toolkit_order))
    origin = f"merged from {len(given)} runs"
    if results := [cell for cell in replaced if cell.status != "not-run"]:
        origin += f"; results replaced by a later run's: {len(results)}"
    if ignored:
        origin += f"; kept because a later run did not try the cell: {len(ignored)}"
    for label in recipes:
        of_recipe = [run for run, each in zip(runs, labels, strict=True) if each == label]
        notes += _comparability_notes(label, of_recipe)
    code, error = conclude(cells, interrupted=False, require_gpu=any(map(_required_gpu, given)))
    if mixed_error := _mixed_sources_error(cells, [*replaced, *ignored], axis):
        code, error = ExitCode.INCOMPLETE, "; ".join(filter(None, [mixed_error, error]))
    last = runs[-1]
    cover = next((run.cover for run in runs if run.cover), None)
    return replace(
        last,
        recipe=RecipeRecord(" + ".join(recipes), "", "") if is_mixed else last.recipe,
        started=min(run.started for run in runs),
        seconds=round(sum(run.seconds for run in given), 3),
        engine=", ".join(dict.fromkeys(run.engine for run in runs if run.cells)) or last.engine,
        exit_code=int(code),
        error=error,
        cells=cells,
        toolchains={name: parts for run in runs for name, parts in run.toolchains.items()},
        findings=find(cells, is_subset=bool(cover)),
        cover=cover,
        lock=last.lock if all(run.lock == last.lock for run in runs) else None,
        notes=tuple(dict.fromkeys([origin, *notes, *(note for run in runs for note in run.notes)])),
        splits=joined(split for run in runs for split in run.splits),
        missing_shards=(),
        recipes=dict(zip(labels, (run.recipe for run in runs), strict=True)) if is_mixed else {},
        bundle=last.bundle if all(run.bundle == last.bundle for run in runs) else None,
        gpu_axis=gpu_axis,
    )


def _latest(
    cells: Iterable[CellRecord],
) -> tuple[tuple[CellRecord, ...], list[CellRecord], list[CellRecord]]:
    """Return the cells to keep, those that a later one replaced, and ignored later ones."""
    chosen: dict[Hashable, CellRecord] = {}
    replaced, ignored = [], []
    for cell in cells:
        earlier = chosen.get(place_of(cell))
        if earlier and _is_less_informative(cell, earlier):
            ignored.append(cell)
            continue
        if earlier:
            replaced.append(earlier)
        chosen[place_of(cell)] = cell
    return tuple(chosen.values()), replaced, ignored


def _is_less_informative(cell: CellRecord, earlier: CellRecord) -> bool:
    """Tell whether a rerun tells less, as when it had no GPU for the step that failed before."""
    if cell.status == "built" and earlier.status == "failed" and cell.source == earlier.source:
        return any(s.name == earlier.failed_step and s.status == "not-run" for s in cell.steps)
    return _INFORMATIVENESS[cell.status] < _INFORMATIVENESS[earlier.status]


def _mixed_sources_error(
    cells: Sequence[CellRecord], overruled: Sequence[CellRecord], recipe_axis: str
) -> str | None:
    """Return an error if the cells were built from different versions of the source."""

    def group(cell: CellRecord) -> Hashable:  # along a `source` axis, sources differ on purpose
        return cell.axes.get(recipe_axis), cell.axes.get("source"), cell.row

    sources: dict[Hashable, dict[str, CellRecord]] = {}
    for cell in cells:
        if cell.source:
            sources.setdefault(group(cell), {}).setdefault(cell.source, cell)
    hint = "name only the runs of one source, or run the matrix again"
    if mixed := [each for each in sources.values() if len(each) > 1]:
        one, other, *_ = mixed[0].values()
        return f"{MIXED_SOURCES}, so {one.id} and {other.id} do not complete each other: {hint}"
    for cell in (each for each in overruled if each.source):
        is_bad_news = cell.expected is False or cell.status in ("error", "not-run")
        if is_bad_news and cell.source not in sources.get(group(cell), {}):
            return f"{MIXED_SOURCES}, and one hides that {cell.id} did not pass in another: {hint}"
    return None


def _without_what_was_resumed(runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Drop each cell as it was packed in a bundle, if any of the runs resumed it on a GPU."""
    resumed = {(c.bundle, place_of(c)) for run in runs for c in run.cells if c.resumed_on}

    def stays(cell: CellRecord) -> bool:
        return bool(cell.resumed_on) or (cell.bundle, place_of(cell)) not in resumed

    return [replace(run, cells=tuple(filter(stays, run.cells))) for run in runs]


def _with_gpu_axis(run: RunRecord, axis: str) -> RunRecord:
    def placed(cell: CellRecord) -> CellRecord:
        value = cell.resumed_on or cell.gpu or "none"
        cell_id = f"{cell.id},{axis}={_escaped(value)}"
        return replace(cell, id=cell_id, axes={**cell.axes, axis: value})

    return replace(run, cells=tuple(map(placed, run.cells)))


def _without_gpu_axis(run: RunRecord) -> RunRecord:
    def plain(cell: CellRecord) -> CellRecord:
        axes = {axis: value for axis, value in cell.axes.items() if axis != run.gpu_axis}
        return replace(cell, id=cell.id.rpartition(",")[0], axes=axes)

    return replace(run, cells=tuple(map(plain, run.cells))) if run.gpu_axis else run


def _split_by_recipe(run: RunRecord) -> list[RunRecord]:
    """Split a saved merge by recipe, so that a later run of one recipe finds its cells."""
    if not run.recipes:
        return [run]
    cells: dict[str, list[CellRecord]] = {label: [] for label in run.recipes}
    for cell in run.cells:
        (_, label), *axes = cell.axes.items()
        cells[label].append(replace(cell, id=cell.id.partition(",")[2], axes=dict(axes)))
    return [
        replace(run, recipe=recipe, cells=tuple(cells[label]), recipes={})
        for label, recipe in run.recipes.items()
    ]


def _toolkit_order(cell: CellRecord) -> Version:
    return version_order(cell.toolchain.cuda if cell.toolchain else cell.axes["cuda"])


def _recipe_labels(recipes: Sequence[RecipeRecord]) -> list[str]:
    """Label each recipe. One that was only moved, or only edited, keeps its label."""
    labels: list[str] = []
    for recipe in recipes:
        same = (
            label
            for other, label in zip(recipes, labels, strict=False)
            if other.name == recipe.name
            and (other.sha256 == recipe.sha256 or other.path == recipe.path)
        )
        new = f"{recipe.name}@{recipe.sha256[:8]}" if recipe.name in labels else recipe.name
        labels.append(next(same, new))
    return labels


def _unused_axis_name(runs: Sequence[RunRecord], axis: str) -> str:
    taken = {axis for run in runs for cell in run.cells for axis in cell.axes}
    while axis in taken:
        axis = f"from-{axis}"
    return axis


def _escaped(value: str) -> str:
    return value.replace("%", "%25").replace(",", "%2C").replace("=", "%3D")


def _with_axis(run: RunRecord, axis: str, value: str) -> RunRecord:
    cells = tuple(
        replace(cell, id=f"{axis}={_escaped(value)},{cell.id}", axes={axis: value, **cell.axes})
        for cell in run.cells
    )
    return replace(run, cells=cells)


def _comparability_notes(label: str, runs: Sequence[RunRecord]) -> Iterator[str]:
    """Yield what makes the results of one recipe's runs less than comparable."""
    if len({run.recipe.sha256 for run in runs}) > 1:
        yield f"these runs are of different versions of the recipe {label}"
    sources: dict[str | None, set[str]] = {}
    for cell in (cell for run in runs for cell in run.cells):
        if cell.source:
            sources.setdefault(cell.axes.get("source"), set()).add(cell.source)
    if len(runs) > 1 and any(len(digests) > 1 for digests in sources.values()):
        yield f"these runs of {label} are of different sources"


def _required_gpu(run: RunRecord) -> bool:
    """Tell whether a run had `--require-gpu`, which its record shows only by the effect."""
    lenient, strict = (
        conclude(run.cells, interrupted=False, require_gpu=required)[1]
        for required in (False, True)
    )
    return strict is not None and strict != lenient and (run.error or "").endswith(strict)
