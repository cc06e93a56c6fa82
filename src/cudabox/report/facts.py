"""Sentences and counts about a run, shared by the report formats so that they agree."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from cudabox.analysis.matrix.findings import has_left_cuda_out, no_cuda_note
from cudabox.model.errors import ExitCode
from cudabox.model.record import (
    NOT_UNDERSTOOD,
    CellRecord,
    Comparison,
    Diagnosis,
    GpuRecord,
    RunRecord,
    SourceOrigin,
    StepRecord,
    ToolchainRecord,
)
from cudabox.model.wording import MIXED_SOURCES
from cudabox.report.text import at_most, counted, duration, grouped, varying_axes

# A cell's standing is its status combined with whether that was expected. These are the standings,
# the most urgent first, each with its name in a tally.
STANDINGS = {
    "failed": "failed",
    "flaky": "flaky",
    "unexpected": "did not fail as known",
    "error": "could not be tried",
    "known": "failed as known",
    "not-run": "not run",
    "built": "built, not passed",
    "passed": "passed",
}
SURPRISES = ("failed", "flaky", "unexpected")

_MOST_CELLS_NAMED = 8
_MOST_LINES = 8  # on the sources of a run, or on what it did not check
_NO_CAUSE = (NOT_UNDERSTOOD, "unknown")  # Old records have the second.
_PREDICTED = {
    "runs": "predicted to run",
    "fails": "predicted to fail",
    "unknown": "cannot be predicted",
}


def standing(cell: CellRecord) -> str:
    """Return a key of STANDINGS: the cell's status, together with whether it was expected."""
    if cell.status in ("error", "not-run"):
        return cell.status
    if cell.flaky:
        return "flaky"
    if cell.status == "failed":
        return "known" if cell.expected else "failed"
    return "unexpected" if cell.expected is False else cell.status


def tally(record: RunRecord) -> dict[str, int]:
    counts = Counter(map(standing, record.cells))
    return {name: counts[name] for name in STANDINGS if counts[name]}


def conclusion(record: RunRecord) -> str:
    surprises = sum(standing(cell) in SURPRISES for cell in record.cells)
    return concluded(record, [counted(surprises, "unexpected result")] if surprises else [])


def concluded(record: RunRecord, surprises: Sequence[str]) -> str:
    """Join the counts of what was unexpected, and say if the run did not get to its end."""
    parts = list(surprises)
    if record.exit_code == ExitCode.INTERRUPTED:
        parts.append("interrupted")
    elif record.exit_code == ExitCode.INCOMPLETE:
        parts.append("the answer is incomplete")
    return ", and ".join(parts) or "nothing unexpected"


def is_faulty_merge(record: RunRecord) -> bool:
    """Tell whether the error is about merging runs, and so does not show in any cell."""
    return bool(record.missing_shards) or MIXED_SOURCES in (record.error or "")


def provenance(record: RunRecord) -> str:
    started = record.started.replace("T", " ").replace("+00:00", " UTC")
    return f"cudabox {record.cudabox} on {record.engine}, {started}, {duration(record.seconds)}"


def notes(record: RunRecord) -> list[str]:
    return [record.error, *remarks(record)] if record.error else remarks(record)


def remarks(record: RunRecord) -> list[str]:
    """Return the notes on a run's shards, on uncompiled CUDA code, and those in its record."""
    return [*shard_notes(record), *filter(None, [no_cuda_note(record.cells)]), *record.notes]


def which(group: Sequence[CellRecord], cells: Sequence[CellRecord]) -> str:
    """Name the group as a `--cell` selector where one fits it exactly, or else as a list."""
    if len(group) == 1:
        return group[0].id
    values = {
        axis: list(dict.fromkeys(cell.axes.get(axis) for cell in group))
        for axis in varying_axes([cell.axes for cell in cells])
    }
    # Keep the axes on which the group lacks some value, and see whether they select only the group.
    narrowed = {a: v for a, v in values.items() if any(c.axes.get(a) not in v for c in cells)}
    selected = [c for c in cells if all(c.axes.get(a) in v for a, v in narrowed.items())]
    if len(selected) == len(group):
        terms = [f"{axis}={' or '.join(v or '-' for v in each)}" for axis, each in narrowed.items()]
        return f"{len(group)} cells with {', '.join(terms)}" if terms else f"all {len(group)} cells"
    return "; ".join(at_most([cell.id for cell in group], _MOST_CELLS_NAMED))


def built_from(cells: Sequence[CellRecord]) -> list[str]:
    """Name the code that these cells built: each source's commit, its edits and its patches."""
    prepared = [cell for cell in cells if cell.built_from]
    return _by_line(prepared, lambda cell: map(_origin_in_words, cell.built_from))


def _origin_in_words(origin: SourceOrigin) -> str:
    words = "the project" if origin.name == "." else f"`{origin.name}`"
    words += f" at commit {origin.commit[:12]}" if origin.commit else ""
    changes = ["uncommitted edits"] if origin.has_edits else []
    if origin.patches:
        noun = "patches" if len(origin.patches) > 1 else "patch"
        changes.append(f"the {noun} " + ", ".join(f"`{each}`" for each in origin.patches))
    return f"{words}, with {' and '.join(changes)}" if changes else words


def not_checked(cells: Sequence[CellRecord]) -> list[str]:
    """Return a line for each kind of fault that could have gone unnoticed in these cells."""
    return _by_line(cells, lambda cell: cell.not_checked)


def not_tried(cells: Sequence[CellRecord]) -> list[str]:
    """Name the axes whose values made no difference to what these cells ran."""
    return _by_line(
        cells, lambda cell: (f"the value of `{axis}` reached no step" for axis in cell.untried_axes)
    )


def _by_line(
    cells: Sequence[CellRecord], lines_of: Callable[[CellRecord], Iterable[str]]
) -> list[str]:
    """Return each distinct line once, naming the cells that it is about unless it is about all."""
    groups = grouped((line, cell) for cell in cells for line in dict.fromkeys(lines_of(cell)))
    lines = list(groups)
    if len(cells) > 1:  # cut first, since naming a group takes a pass over all cells
        lines = at_most(lines, _MOST_LINES, "and {} more, which the record has")
    subset = {line: group for line, group in groups.items() if len(group) < len(cells)}
    return [f"{line} ({which(subset[line], cells)})" if line in subset else line for line in lines]


def shard_notes(record: RunRecord) -> list[str]:
    """Say which shards a run has, so that one is not taken for the whole matrix."""
    if record.missing_shards:
        return []
    lines = []
    for split in record.splits:
        count, first = len(split.shards), split.present[0]
        if len(split.present) < count:
            why = ", which is empty: there are more shards than toolchains"
            lines.append(f"this is shard {first}/{count}{'' if record.cells else why}")
        elif count > 1:
            lines.append(f"all {count} shards of {split.recipe} are here")
    return list(dict.fromkeys(lines))


def evidence(cell: CellRecord) -> tuple[str, ...]:
    return cell.diagnosis.evidence if cell.diagnosis else ()


def cause(diagnosis: Diagnosis | None) -> str:
    """Return the cause in words, or "" for a failure that nothing explains."""
    return worded_cause(diagnosis) if diagnosis and diagnosis.cause not in _NO_CAUSE else ""


def worded_cause(diagnosis: Diagnosis) -> str:
    is_guess = diagnosis.confidence == "guess" and diagnosis.kind != "unknown"
    return f"a guess: {diagnosis.cause}" if is_guess else diagnosis.cause


def labelled_cause(diagnosis: Diagnosis) -> str:
    proved = "proved" if diagnosis.confidence == "proved" else None
    labels = filter(None, [diagnosis.kind, diagnosis.phase, proved])
    return f"{worded_cause(diagnosis)} ({', '.join(labels)})"


def gist(cell: CellRecord) -> str:
    """Return the best single line on why a cell did not pass."""
    return cause(cell.diagnosis) or next(iter(evidence(cell)), cell.reason or "")


def explanation(cell: CellRecord) -> dict[str, str]:
    """Return labelled sentences on a cell's result, without those that are empty."""
    diagnosis, known = cell.diagnosis, cell.known_failure
    if known is not None:
        known = known or "no reason given"
        if standing(cell) == "unexpected":
            known = f"did not happen, so take it out of `known-failures` ({known})"
        elif standing(cell) == "failed":
            known = f"to fail, but not in this way ({known})"
    attempts = (f"{each.status} {each.failed_step or ''}".strip() for each in cell.attempts)
    fields = {"Cause": cause(diagnosis)}
    if diagnosis:
        is_classified = diagnosis.kind != "unknown"
        fields["Advice"] = diagnosis.advice
        fields["Kind"] = diagnosis.kind if is_classified else ""
        fields["Phase"] = diagnosis.phase or ""
        fields["Confidence"] = (diagnosis.confidence or "") if is_classified else ""
    fields |= {
        "Reason": cell.reason or "",
        "Known failure": known or "",
        "Beware": "no CUDA code was compiled" if has_left_cuda_out(cell) else "",
        "Not checked": " ".join(cell.not_checked),
        "Not tried": "; ".join(not_tried([cell])),
        "In turn": ", ".join(attempts) if cell.flaky else "",
        "Not reproducible": ", ".join(each.name for each in cell.artifacts if not each.identical),
    }
    return {label: text for label, text in fields.items() if text}


def steps_of_attempts(cell: CellRecord) -> list[Sequence[StepRecord]]:
    return [each.steps for each in cell.attempts] or [cell.steps]


def gpus(cells: Sequence[CellRecord]) -> list[str]:
    used = dict.fromkeys(step.gpu for cell in cells for step in cell.steps if step.gpu)
    return list(map(gpu_in_words, used))


def gpu_in_words(gpu: GpuRecord) -> str:
    return f"{gpu.name} ({gpu.arch}), driver {gpu.driver}"


def unsteady_artifacts(cells: Sequence[CellRecord]) -> dict[Comparison, list[CellRecord]]:
    """Return each artifact that differs between attempts, with the cells in which it does."""
    compared = ((each, cell) for cell in cells for each in dict.fromkeys(cell.artifacts))
    return grouped((artifact, cell) for artifact, cell in compared if not artifact.identical)


def predictions(cell: CellRecord) -> list[str]:
    return [
        f"`{each.artifact}` on {each.target}: {_PREDICTED[each.verdict]}"
        + (f" ({each.reason})" if each.reason else "")
        for each in cell.predictions
    ]


def toolchain_in_words(toolchain: ToolchainRecord) -> str:
    origin = toolchain.image or f"{toolchain.toolkits} toolkit"
    unusual_machine = [] if toolchain.machine == "x86_64" else [toolchain.machine]
    origin = ", ".join([origin, *toolchain.libraries, *unusual_machine])
    return (
        f"CUDA {toolchain.cuda} (nvcc {toolchain.nvcc}) with {toolchain.compiler} "
        f"on {toolchain.os}; {origin}, {toolchain.setup} setup"
        + (f"; {toolchain.tools}" if toolchain.tools else "")
    )


def toolchain_notes(toolchain: ToolchainRecord) -> list[str]:
    clash = [f"does not build even an empty kernel: {toolchain.clash}"] if toolchain.clash else []
    return [*clash, *toolchain.notes]


def toolchains(record: RunRecord) -> dict[str, list[str]]:
    """Return each toolchain of a run in words, with its notes."""
    used = dict.fromkeys(cell.toolchain for cell in record.cells if cell.toolchain)
    return {toolchain_in_words(each): toolchain_notes(each) for each in used}
