"""Clear away the processes and files of runs that were killed."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from cudabox.store.store import Store, remove_tree


def clear_dead_runs(store: Store) -> None:
    for scratch in store.dead_runs():
        _kill_sandboxes(scratch)
        for folder in Path("/dev/shm").glob(f"cudabox-{scratch.name}-*"):  # PRoot's /dev/shm
            remove_tree(folder)
        store.clear_run(scratch)


def _kill_sandboxes(scratch: Path) -> None:
    """Kill each bwrap that names the scratch folder. One that is setting up outlives its parent."""
    scratch_prefix = os.fsencode(f"{scratch}/")
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            program, *arguments = (process / "cmdline").read_bytes().split(b"\0")
            is_sandbox = os.path.basename(program) == b"bwrap"
            if is_sandbox and any(word.startswith(scratch_prefix) for word in arguments):
                os.kill(int(process.name), signal.SIGKILL)
