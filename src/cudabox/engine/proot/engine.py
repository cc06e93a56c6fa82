"""The PRoot engine, which needs no namespaces: it traces a step and rewrites its paths."""

import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudabox.context.machine import require_this_machine
from cudabox.engine.daemonless.engine import DaemonlessEngine
from cudabox.engine.daemonless.launch import Launch, Layout, in_utf_8
from cudabox.engine.interface import Exit, Job, Mount, System
from cudabox.engine.programs import find_program, version_of
from cudabox.engine.proot.calls import keeper_settings
from cudabox.engine.seccomp import as_if_root
from cudabox.engine.view import View
from cudabox.model.errors import EngineError
from cudabox.model.versions import version_order
from cudabox.store.store import Store, digest_of

_NEEDS_HINT = "it needs Linux 5.5 or later, ptrace, and a /tmp from which programs can run"
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
_HOST_PATHS = ("/proc", "/sys", *(f"/dev/{name}" for name in _DEVICES))
_LINKS_IN_DEV = {"fd": "", "stdin": "0", "stdout": "1", "stderr": "2"}  # to /proc/self/fd
# PRoot's exit code is that of whichever process ends last, so write the command's to a file, and
# then signal keeper.py. `set -m` gives the command a process group, so `kill 0` spares this shell.
_LAUNCHER = 'trap : INT; set -m; "$@" {status}>&-; echo $? >&{status}; kill -USR1 $KEEPER'
# PRoot itself can make a correct step fail with one of these messages, for the reason given.
_SIDE_EFFECTS = {
    rb"LeakSanitizer does not work": "it traces the step (ASAN_OPTIONS=detect_leaks=0 avoids it)",
    rb"Interrupted system call": "a signal can interrupt a call that writes",
    rb"Address already in use": "steps share the machine's ports",
    rb"cd(: \.\.: No such file| to \.\.$)": "it loses a working folder that is moved or removed",
}


class _Keeper(Launch):
    """One start of PRoot under keeper.py. It has no `folders_in_memory`: /dev/shm is shared."""

    def first_process(self) -> int | None:
        return self.process.pid if self.process.returncode is None else None

    def exit_code(self, stderr: str) -> int | None:
        code = self.read_status()
        return int(code) if code and self.process.returncode == 0 else None


class Proot(DaemonlessEngine):
    name = "proot"

    def __init__(self, store: Store, fetch_program: Callable[[], str]) -> None:
        require_this_machine(store.context.machine, "proot", "use --engine docker")
        if version_order(".".join(platform.release().split(".")[:2])) < (5, 5):
            raise EngineError(f"Linux {platform.release()} is too old for proot", hint=_NEEDS_HINT)
        program = find_program("proot", fetch_program)
        super().__init__(store, program, version_of(program))

    def try_sandbox(self) -> None:
        self._try_bash(_NEEDS_HINT)

    def grants_capabilities(self) -> bool:
        return False

    def run(self, job: Job) -> Exit:
        """Run a job. Raise if its failure may be PRoot's doing, so the project is not blamed."""
        ended = super().run(job)
        hit_a_limit = ended.timed_out or ended.out_of_memory or ended.out_of_processes
        if ended.code == 0 or hit_a_limit:
            return ended
        output = job.log.read_bytes()
        for pattern, why in _SIDE_EFFECTS.items():
            if found := re.search(pattern, output, re.MULTILINE):
                message = f"the step failed with `{found[0].decode()}`, which proot can cause"
                log = self._store.keep_log(job.log, digest_of(str(job.log)))
                raise EngineError(f"{message}: {why}", hint=f"see {log}, or try another engine")
        return ended

    def _view(self, system: System) -> View:
        """Empty resolv.conf, so that a step that did not ask for the network resolves no name."""
        files = {"/etc/resolv.conf": b"", "/etc/hosts": b"", **system.files}
        files["/etc/hosts"] += f"127.0.0.1 {platform.node()}\n".encode()
        return super()._view(replace(system, files=files))

    def _launch(self, layout: Layout, command: Sequence[str], cleanup: ExitStack) -> Launch:
        mounts, options = self._mounts(layout, cleanup), ["--verbose=-1", "--pwd=/"]
        for mount in mounts:
            if ":" in str(mount.source) or not mount.source.exists():  # PRoot would skip it
                raise EngineError(f"proot cannot bind {mount.source}, which is gone or has a `:`")
            options.append(f"--bind={mount.source}:{mount.target}!")  # `!`: do not dereference
        writable = [os.path.realpath(mount.source) for mount in mounts if mount.is_writable]
        settings = {"writable": writable, **keeper_settings(platform.machine() == "aarch64")}
        keeper = [sys.executable, "-IS", str(Path(__file__).with_name("keeper.py"))]
        status = self._new_file(cleanup)
        launcher = ["/bin/bash", "--norc", "-c", _LAUNCHER.format(status=status), "bash"]
        encoded_command = in_utf_8(as_if_root(command) if layout.is_installation else command)
        return _Keeper(
            [*keeper, json.dumps(settings), self._program, *options, *launcher, *encoded_command],
            {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},  # Python may need it
            status,
        )

    def _mounts(self, layout: Layout, cleanup: ExitStack) -> list[Mount]:
        if (layout.shm or 0) > shutil.disk_usage("/dev/shm").total:
            message = "proot shares this machine's /dev/shm, which is smaller than the step's `shm`"
            raise EngineError(message, hint="ask for less, or give the container more (--shm-size)")
        dev, prefix = self._new_folder(cleanup), f"cudabox-{self._store.run_id}-"
        for name, descriptor in _LINKS_IN_DEV.items():
            (dev / name).symlink_to(Path("/proc/self/fd", descriptor))
        shm = Path(cleanup.enter_context(TemporaryDirectory(prefix=prefix, dir="/dev/shm")))
        private = {"/dev": dev, "/dev/shm": shm, "/var/tmp": self._new_folder(cleanup)}
        host_paths = filter(os.path.exists, (*_HOST_PATHS, *layout.devices))
        return [
            Mount(layout.root, "/", is_writable=layout.is_installation),
            *layout.system,
            *(Mount(source, target, is_writable=True) for target, source in private.items()),
            *(Mount(Path(path), path) for path in host_paths),
            *layout.folders,
        ]
