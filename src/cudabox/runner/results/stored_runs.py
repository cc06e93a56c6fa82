"""Open stored runs for `cudabox report`: validate them, and complete old or unfinished ones."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cudabox.analysis.matrix.changes import place_of
from cudabox.analysis.matrix.findings import find
from cudabox.model.errors import UsageError
from cudabox.model.record import CellRecord, RunRecord
from cudabox.runner.results.run_folder import RECORD_FILE, read_record
from cudabox.runner.results.verdicts import conclude


def open_runs(path: Path) -> list[RunRecord]:
    """Open one run, or all that are anywhere in a folder, the oldest first."""
    if not os.path.isdir(path):
        return [open_run(path)]
    runs = []
    for folder, subfolders, files in os.walk(path, onerror=_raise_unreadable):
        if RECORD_FILE in files:
            subfolders.clear()  # an artifact below a run may be named run.json too
            runs.append(open_run(Path(folder)))
    if not runs:
        hint = f"give a run's folder, its {RECORD_FILE}, or a folder that holds runs"
        raise UsageError("there is no run in this folder", hint=hint, where=str(path))
    return sorted(runs, key=lambda run: (run.started, run.path))


def _raise_unreadable(error: OSError) -> None:
    raise UsageError(f"cannot read the folder ({error.strerror})", where=error.filename)


def open_run(path: Path) -> RunRecord:
    """Open a run, adding the findings and exit code that an old or an unfinished record lacks."""
    try:
        record = read_record(path)
    except (OSError, ValueError, RecursionError):
        raise UsageError("not a run's record", where=str(path)) from None
    if damage := damage_in(record):
        raise UsageError(f"the record is damaged: {damage}", where=record.path)
    if record.exit_code is None:
        code, error = conclude(record.cells, interrupted=False, require_gpu=False)
        notes = (*record.notes, "this run was killed, or is still going on")
        record = replace(record, exit_code=int(code), error=error, notes=notes)
    return replace(_with_untried_axes(record), findings=record.findings or find(record.cells))


def _with_untried_axes(record: RunRecord) -> RunRecord:
    """Fill in `untried_axes` for a record of the first release, which has them only in a note."""
    if any(cell.untried_axes or cell.built_from for cell in record.cells):
        return record
    # A comma follows if the note is about all cells; otherwise "in 2 of 6 cells" does.
    notes = (re.match(r"the axis `(.+?)` reaches no step(,?)", note) for note in record.notes)
    is_everywhere = {note[1]: bool(note[2]) for note in notes if note}

    def untried(cell: CellRecord) -> Iterator[str]:
        for axis in (each for each in cell.axes if each in is_everywhere):
            alike = {other.axes.get(axis) for other in record.cells if other.steps == cell.steps}
            if is_everywhere[axis] or len(alike) > 1:
                yield axis

    cells = tuple(replace(cell, untried_axes=tuple(untried(cell))) for cell in record.cells)
    return replace(record, cells=cells)


def damage_in(record: RunRecord) -> str | None:
    """Return what is wrong with a record whose fields have the right types, if anything is."""
    cells = record.cells
    for split in record.splits:
        if not split.present or not all(1 <= n <= len(split.shards) for n in split.present):
            return "it has a shard that its matrix does not"
    shards_with_cells = [any(split.shards[n - 1] for n in split.present) for split in record.splits]
    if not cells and (any(shards_with_cells) or not record.splits):
        return "it has no cells"
    if min(len({cell.id for cell in cells}), len(set(map(place_of, cells)))) < len(cells):
        return "it has the same cell twice"
    times = [record.seconds, *(step.seconds for cell in cells for step in cell.steps)]
    times += [step.seconds for cell in cells for each in cell.attempts for step in each.steps]
    if not math.isfinite(sum(times)):
        return "a duration is not a number"
    for cell in cells:
        if "cuda" not in cell.axes:
            return f"`{cell.id}` has no CUDA version"
        if record.recipes and next(iter(cell.axes.values())) not in record.recipes:
            return f"`{cell.id}` is of none of its recipes"
        if record.gpu_axis and next(reversed(cell.axes)) != record.gpu_axis:
            return f"`{cell.id}` is of none of its GPUs"
        if not all(math.isfinite(n) for each in cell.metrics for n in (each.value, *each.samples)):
            return f"a metric of `{cell.id}` is not a number"
        if cell.status == "failed" and all(step.status != "failed" for step in cell.steps):
            return f"`{cell.id}` failed, but none of its steps did"
    return None
