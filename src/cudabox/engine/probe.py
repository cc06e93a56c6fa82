"""Probes: short commands that cudabox itself runs in a sandbox, to learn about a toolchain."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cudabox.engine.interface import Gpu, Job, RunJob, System
from cudabox.engine.surroundings import Surroundings
from cudabox.model.environment import SANDBOX_VERSION, sandbox_variables
from cudabox.model.errors import EngineError
from cudabox.store.store import Store, digest_of

T = TypeVar("T")

_TIMEOUT_SECONDS = 600
_SIGKILLED = 128 + 9  # a shell's exit code after SIGKILL


@dataclass(frozen=True)
class Answer:
    ok: bool
    output: str
    work: Path

    def reason(self, pattern: str) -> str:
        """Return the first line of output that matches a pattern, or else the last line."""
        lines = self.output.splitlines() or ["no output"]
        return next((line for line in lines if re.search(pattern, line)), lines[-1])


@contextmanager
def probe(
    store: Store,
    run_job: RunJob,
    system: System,
    script: str,
    gpus: tuple[Gpu, ...] = (),
    variables: Mapping[str, str] | None = None,
    timeout: float = _TIMEOUT_SECONDS,
) -> Iterator[Answer]:
    """Run a script in a sandbox, and yield its result. Its `work` folder lasts for the block."""
    with store.temporary_folder() as folder:
        work, log = folder / "work", folder / "log"
        work.mkdir()
        variables = {**(variables or sandbox_variables("", "bare")), "JOBS": "1"}
        job = Job(system, script, variables, work, log, timeout=timeout, gpus=gpus)
        with Surroundings(store, system) as surroundings:
            ended = run_job(job)
        surroundings.confirm(has_failed=ended.code != 0)
        output = log.read_text(errors="replace").strip()
        was_killed = ended.machine_ran_short and (ended.code == _SIGKILLED or "Kill" in output)
        if ended.code != 0 and (ended.out_of_memory or was_killed):
            # Raise, or the caller would cache this failure as a fact about the toolchain.
            raise EngineError("the machine ran out of memory", hint="free some, or lower --jobs")
        yield Answer(ended.code == 0, output, work)


def memoised(store: Store, system: System, question: object, ask: Callable[[], T]) -> T:
    """Cache `ask()` on disk by question and system. The host may change, so is never cached."""
    if system.is_host:
        return ask()
    key = digest_of(question, SANDBOX_VERSION, system.identity)
    answer: T | None = store.read_json("memos", key)
    if answer is None:
        answer = ask()
        store.write_json("memos", key, answer)
    return answer
