"""cudabox's own short commands in a sandbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cudabox.engine.interface import Engine, Gpu, Job, System
from cudabox.model.environment import sandbox_variables
from cudabox.store.store import Store

_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Answer:
    ok: bool
    output: str
    work: Path


@contextmanager
def probe(
    store: Store, engine: Engine, system: System, script: str, gpu: Gpu | None = None
) -> Iterator[Answer]:
    with store.temporary_folder() as folder:
        work, log = folder / "work", folder / "log"
        work.mkdir()
        variables = sandbox_variables("", "bare") | {"JOBS": "1"}
        ended = engine.run(
            Job(system, script, variables, work, log, timeout=_TIMEOUT_SECONDS, gpu=gpu)
        )
        yield Answer(ended.code == 0, log.read_text(errors="replace").strip(), work)
