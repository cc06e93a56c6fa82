"""Builds the JSON for the HTML report's script.

To keep the page small, most values are stored once in `shared`, and cells hold their indexes.
"""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from cudabox.model.record import CellRecord, RunRecord, StepRecord
from cudabox.report import facts
from cudabox.report.grid import verdict
from cudabox.report.logs import excerpt
from cudabox.report.text import duration, printable, spans, varying_axes

# Log budgets in characters: the total for all logs, and the minimum and maximum for each.
_ROOM_FOR_FAILED = (2_000_000, 1500, 100_000)
_ROOM_FOR_OTHERS = (1_000_000, 400, 20_000)


def page_data(record: RunRecord) -> dict[str, object]:
    shared: dict[str, tuple[int, object]] = {}  # each distinct value and its index, by its JSON

    def index_of(value: object) -> int:
        return shared.setdefault(json.dumps(value), (len(shared), value))[0]

    logs = {path: index_of(log) for path, log in _logs(record.cells)}
    axes = varying_axes([cell.axes for cell in record.cells]) or ["cuda"]
    positions = {cell.id: position for position, cell in enumerate(record.cells)}

    def share(value: object) -> int:
        return index_of(_all_printable(value))

    def steps(each: Sequence[StepRecord]) -> list[int]:
        return [share(_step(step) | {"log": logs.get(step.log or "")}) for step in each]

    cells = [
        {
            "id": printable(cell.id),
            "values": [share(cell.axes.get(axis)) for axis in axes],
            "rerun": printable(cell.rerun),
            "result": share(_result(cell)),
            "toolchain": share(_in_spans(_toolchain(cell))),
            "builtFrom": share(_in_spans(facts.built_from([cell]))),
            "predictions": share(_in_spans(facts.predictions(cell))),
            "attempts": list(map(steps, facts.steps_of_attempts(cell))),
        }
        for cell in record.cells
    ]
    return {
        "axes": list(map(printable, axes)),
        "cells": cells,
        "findings": [[positions[c] for c in f.cells if c in positions] for f in record.findings],
        "shared": [value for _, value in shared.values()],
    }


def _logs(cells: Sequence[CellRecord]) -> Iterator[tuple[str, object]]:
    failed: dict[str, Sequence[str]] = {}
    others: dict[str, Sequence[str]] = {}
    for cell in cells:
        for step in (step for steps in facts.steps_of_attempts(cell) for step in steps):
            if step.log and step.status == "failed":
                failed[step.log] = facts.evidence(cell)
            elif step.log:
                others[step.log] = ()
    for logs, (total, least, most) in ((others, _ROOM_FOR_OTHERS), (failed, _ROOM_FOR_FAILED)):
        for path, evidence in logs.items():
            log = excerpt(path, evidence, max(least, min(most, total // len(logs))))
            yield path, asdict(log) if log else None


def _result(cell: CellRecord) -> dict[str, object]:
    return {
        "standing": facts.standing(cell),
        "verdict": verdict(cell).plain,
        "fields": [(name, list(spans(text))) for name, text in facts.explanation(cell).items()],
        "evidence": facts.evidence(cell),
    }


def _toolchain(cell: CellRecord) -> list[str]:
    if not cell.toolchain:
        return []
    return [facts.toolchain_in_words(cell.toolchain), *facts.toolchain_notes(cell.toolchain)]


def _in_spans(sentences: Sequence[str]) -> list[list[tuple[str, bool]]]:
    return [list(spans(each)) for each in sentences]


def _step(step: StepRecord) -> dict[str, object]:
    gpu = f"on {facts.gpu_in_words(step.gpu)}" if step.gpu else None
    timing = step.log and ("cached" if step.cached else duration(step.seconds))
    return {
        "name": step.name,
        "status": step.status,
        "remarks": ", ".join(filter(None, (step.reason, gpu, timing))),
        "file": step.log and f"logs/{os.path.basename(step.log)}",
        "artifacts": [f"{each.name}  sha256 {each.sha256[:12]}" for each in step.artifacts],
    }


def _all_printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _all_printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_all_printable, value))
    return printable(value) if isinstance(value, str) else value
