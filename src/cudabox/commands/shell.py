"""`cudabox shell`: open a shell, or run a command, in the sandbox of one step of one cell."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace

from cudabox.runner.plan.workload import Workload
from cudabox.runner.session import Session
from cudabox.runner.stop_in_cell import stop_in_cell


def open_shell(session: Session, work: Workload, step: str | None, command: Sequence[str]) -> int:
    """Run a shell or the command in the cell, and return its exit code."""
    with stop_in_cell(session, work, step) as point:
        note = work.store.context.observer.note
        note(f"{work.plan.cells[0].id}, {point.why}" + (f": {point.error}" if point.error else ""))
        if not command:
            note("the step's commands are in the history; changes here are not kept")
        script = f"exec {shlex.join(command)}" if command else _interactive(point.job.script)
        return work.engine().attach(replace(point.job, script=script))


def _interactive(commands: str) -> str:
    history, terminal = shlex.quote(commands.strip()), shlex.quote(os.environ.get("TERM", "dumb"))
    return (
        f"printf '%s\\n' {history} > /tmp/.history\n"
        f"TERM={terminal} HISTFILE=/tmp/.history PS1='cudabox:\\w\\$ ' exec /bin/bash --norc"
    )
