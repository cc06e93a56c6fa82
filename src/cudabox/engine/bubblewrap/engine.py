"""The bubblewrap engine, which needs no daemon and no root: it builds bwrap's command line."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from cudabox.context.machine import require_this_machine
from cudabox.engine.bubblewrap.program import find_bwrap, try_bwrap
from cudabox.engine.daemonless import as_root
from cudabox.engine.daemonless.engine import DaemonlessEngine
from cudabox.engine.daemonless.inheritance import has_inherited_state
from cudabox.engine.daemonless.launch import Launch, Layout, in_utf_8
from cudabox.engine.interface import Mount, System
from cudabox.engine.programs import version_of
from cudabox.engine.seccomp import ignore_chown_and_sync
from cudabox.engine.view import View
from cudabox.model.environment import HOSTNAME
from cudabox.model.versions import version_order
from cudabox.store.store import Store

_ISOLATION = [
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--hostname", HOSTNAME, "--die-with-parent"),
]
_FIRST_VERSION_WITH_SIZE = (0, 7)


class _Bwrap(Launch):
    """One start of bubblewrap, which reports in the status file, a line of JSON at a time."""

    folders_in_memory = ("/dev", "/dev/shm", "/var/tmp")  # /dev/shm may be part of /dev

    def needs_preparing(self) -> bool:
        return has_inherited_state()

    def first_process(self) -> int | None:
        return self._reported("child-pid")

    def exit_code(self, stderr: str) -> int | None:
        """Return the exit code, which bubblewrap reports only if it started the command."""
        return self._reported("exit-code")

    def _reported(self, name: str) -> int | None:
        for line in self.read_status().splitlines():
            with suppress(ValueError, KeyError):
                return int(json.loads(line)[name])
        return None


class Bubblewrap(DaemonlessEngine):
    name = "bubblewrap"

    def __init__(self, store: Store) -> None:
        require_this_machine(store.context.machine, "bubblewrap", "use --engine docker")
        program = find_bwrap(store)
        super().__init__(store, program, version_of(program))

    def try_sandbox(self) -> None:
        try_bwrap(self._program)

    def _view(self, system: System) -> View:
        """Use the fewest mounts: bubblewrap rereads the mount table for each one that it adds."""
        view = super()._view(system)
        return view.direct or view

    def _launch(self, layout: Layout, command: Sequence[str], cleanup: ExitStack) -> Launch:
        status, descriptors = self._new_file(cleanup), []
        options = [*_ISOLATION, "--json-status-fd", str(status)]
        # A new session cuts the sandbox off from the user's terminal. A sandbox that has its own
        # pseudo-terminal must stay in that terminal's session, or job control would not work.
        if not layout.has_terminal:
            options.append("--new-session")
        if not layout.network:
            options.append("--unshare-net")
        root = Mount(layout.root, "/", is_writable=layout.is_installation)
        options += [*_bind_options([root, *layout.system]), "--proc", "/proc", "--dev", "/dev"]
        # Keep root from changing /proc/sys. bwrap itself protects /proc/irq, bus and sysrq-trigger.
        options += _bind_options([Mount(Path(path), path) for path in as_root.kernel_settings()])
        if layout.is_installation:
            descriptors.append(rules := self._new_file(cleanup, ignore_chown_and_sync()))
            options += ["--unshare-user-try", "--uid", "0", "--gid", "0", "--seccomp", str(rules)]
        else:
            options += self._step_options(layout, cleanup)
        return _Bwrap([self._program, *options, "--", *in_utf_8(command)], {}, status, descriptors)

    def _step_options(self, layout: Layout, cleanup: ExitStack) -> list[str]:
        options = ["--ro-bind-try", "/sys", "/sys", "--tmpfs", "/var/tmp"]
        if layout.shm and version_order(self._version) >= _FIRST_VERSION_WITH_SIZE:
            options += ["--perms", "1777", "--size", str(layout.shm), "--tmpfs", "/dev/shm"]
        options += _bind_options(layout.folders)
        for node in layout.devices:
            options += ["--dev-bind", node, node]
        for node, copy in as_root.own_devices(self._new_folder(cleanup)).items():
            options += ["--dev-bind", str(copy), node]
        if os.getuid() == 0:
            options += ["--cap-drop", "ALL"]
        # Profiling gets no user namespace, since NVIDIA's driver ignores capabilities inside one.
        if layout.privileged_profiling:
            return [*options, "--cap-add", "CAP_SYS_ADMIN"]
        return [*options, "--unshare-user-try"]


def _bind_options(mounts: Sequence[Mount]) -> Iterator[str]:
    for mount in mounts:
        yield from ("--bind" if mount.is_writable else "--ro-bind", str(mount.source), mount.target)
