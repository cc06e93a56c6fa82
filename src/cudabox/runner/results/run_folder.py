"""Write and read a run's output folder: run.json, and the steps' logs and artifacts."""

import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from cudabox.fetch.sources.folders import RUN_MARKER
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.record import RECORD_FORMAT, Artifact, CellRecord, RunRecord, StepRecord
from cudabox.runner.step.files import files_matching
from cudabox.store.store import Store
from cudabox.store.trees import Tree, copy_out, read_listing

RECORD_FILE = "run.json"


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._=,+-]+", "_", text).strip("._-")[:100]


def _portable(path: str) -> str:
    """Percent-encode the characters that Windows and GitHub's artifacts refuse in a name."""
    # A % that looks like an escape is encoded too, so that no two names become the same.
    refused = r'["<>:|*?\r\n]|%(?=[0-9A-F]{2})'
    return re.sub(refused, lambda found: f"%{ord(found[0]):02X}", path)


class RunFolder:
    def __init__(self, store: Store, recipe_name: str) -> None:
        self._store = store
        out = store.context.settings.out
        # The end is random, since one command may make two folders within a second.
        name = f"{_slug(recipe_name)}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self.path = out / name
        self._last_step_number = 0
        with self._writing():
            (self.path / "logs").mkdir(parents=True)
            (self.path / RUN_MARKER).touch()
            (self.path / ".gitignore").write_text("*\n")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot write the results ({error.strerror})"
            where = str(self.path.parent)
            raise CudaboxError(message, hint="choose a folder with --out", where=where) from None

    def take_over(self, earlier: Tree) -> None:
        """For `resume`: copy in the earlier run's logs and artifacts, and number on from them."""
        for name, entry in sorted(earlier.items()):
            with self._writing():
                if entry.kind == "folder":
                    (self.path / name).mkdir(exist_ok=True)
                else:
                    copy_out(self._store, entry._replace(mode=entry.mode | 0o600), self.path / name)
            if number := re.match(r"\w+/([0-9]{1,9})-", name):  # as in logs/007-build.log
                self._last_step_number = max(self._last_step_number, int(number[1]))

    def keep_step(
        self, label: str, log: Path, tree: str | None, patterns: Sequence[str]
    ) -> tuple[str, tuple[Artifact, ...]]:
        """Copy a step's log and artifacts out of the cache, which may be pruned."""
        self._last_step_number += 1
        name = f"{self._last_step_number:03}-{_slug(label)}"
        with self._writing():
            kept = shutil.copyfile(log, self.path / "logs" / f"{name}.log")
        files = read_listing(self._store, tree) if tree and patterns else None
        artifacts = []
        for path, entry in sorted(files_matching(files or {}, patterns).items()):
            target = self.path / "artifacts" / name / _portable(path)
            with self._writing():
                target.parent.mkdir(parents=True, exist_ok=True)
                copy_out(self._store, entry._replace(mode=entry.mode | 0o600), target)
            artifacts.append(Artifact(path, str(target), entry.content))
        return str(kept), tuple(artifacts)

    def save(self, record: RunRecord) -> None:
        draft = self.path / f".{RECORD_FILE}"
        with self._writing():
            # Indenting takes ten times as long, and a run under way is saved again and again.
            draft.write_text(to_json(record, indent=None if record.exit_code is None else 2))
            os.replace(draft, self.path / RECORD_FILE)


def to_json(record: RunRecord, indent: int | None = 2) -> str:
    return json.dumps(record, default=_fields_of, indent=indent) + "\n"


def _fields_of(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields. Unlike `asdict`, this copies nothing."""
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def read_record(path: Path) -> RunRecord:
    """Read a run from its folder or its file, with paths that open from the current folder."""
    from pydantic import TypeAdapter

    file = path / RECORD_FILE if path.is_dir() else path
    try:
        fields = json.loads(b"" if file.is_char_device() else file.read_bytes())
        if fields["format"] > RECORD_FORMAT:
            message = f"this record has format {fields['format']}"
            raise UsageError(message, hint="upgrade cudabox", where=str(file))
        record = TypeAdapter(RunRecord).validate_python(fields)
    except OSError as error:
        raise UsageError(f"cannot read the run ({error.strerror})", where=str(file)) from None
    except (ValueError, KeyError, TypeError):
        hint = f"give a run's folder or its {RECORD_FILE}"
        raise UsageError("not a run's record", hint=hint, where=str(file)) from None

    def relocate(old: str) -> str:
        new = file.parent / os.path.relpath(old, os.path.dirname(record.path))
        return str(new) if new.exists() else old

    cells = tuple(with_paths(cell, relocate) for cell in record.cells)
    return replace(record, path=str(file), cells=cells)


def with_paths(cell: CellRecord, relocate: Callable[[str], str]) -> CellRecord:
    """Return the cell with `relocate` applied to the path of each log and artifact."""

    def with_moved_files(steps: Sequence[StepRecord]) -> tuple[StepRecord, ...]:
        return tuple(
            replace(
                step,
                log=step.log and relocate(step.log),
                artifacts=tuple(replace(a, path=relocate(a.path)) for a in step.artifacts),
            )
            for step in steps
        )

    return replace(
        cell,
        steps=with_moved_files(cell.steps),
        attempts=tuple(replace(a, steps=with_moved_files(a.steps)) for a in cell.attempts),
    )
