"""Holds a sandbox to its limits, by looking at its processes now and then.

Moving a process into a cgroup takes the kernel as long as a whole trivial step. So a sandbox gets
its cgroup, if one can be had, at the first look, which such a step does not live to see.
"""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.engine import cgroups
from cudabox.engine.cgroups import Cgroup, Cgroups, read_or_nothing
from cudabox.engine.daemonless.launch import Launch
from cudabox.engine.proot.keeper import children_of, descendants_of
from cudabox.model.limits import Limits

_LONGEST_PAUSE_SECONDS = 1.0
_PAUSE_PER_EFFORT = 20  # so that looking takes a twentieth of a core
_MOVING_ROUNDS = 3


def machine_kills() -> int:
    """Return how many processes the kernel's OOM killer has ended on this whole machine."""
    return _number(read_or_nothing("/proc/vmstat"), "oom_kill")


class Watchdog:
    def __init__(self, launch: Launch, limits: Limits, run_cgroups: Cgroups) -> None:
        self._launch = launch
        self._limits = limits
        self._cgroups = run_cgroups
        self._cgroup: Cgroup | None = None
        self._next_look = time.monotonic() + POLL_SECONDS
        self._was_over = False
        self.out_of_memory = self.out_of_processes = False

    def must_end(self) -> bool:
        is_limited = self._limits.memory or self._limits.processes
        if is_limited and time.monotonic() >= self._next_look:
            before = time.thread_time()
            with suppress(OSError):  # it has not begun, or has just ended
                self._look()
            pause = min(_PAUSE_PER_EFFORT * (time.thread_time() - before), _LONGEST_PAUSE_SECONDS)
            self._next_look = time.monotonic() + max(POLL_SECONDS, 0 if self._was_over else pause)
        return self.out_of_memory or self.out_of_processes

    @property
    def sees_every_kill(self) -> bool:
        """Whether the sandbox has a memory cgroup, which counts all of its OOM kills."""
        return self._cgroup is not None and "memory" in self._cgroup.folders

    def close(self) -> None:
        """Read the cgroup a last time and remove it, once the sandbox's processes are gone."""
        if self._cgroup:
            self._read_events(self._cgroup)
            self._cgroup.remove()

    def _look(self) -> None:
        first = self._launch.first_process()
        root = f"/proc/{first}/root"
        has_namespace = first != self._launch.process.pid
        # Until the sandbox is set up, its root is the host's.
        if first is None or (has_namespace and os.path.samefile(f"{root}/proc", "/proc")):
            return
        if self._cgroup is None and children_of(first):
            self._cgroup = self._cgroups.new(self._limits)
            if self._cgroup.folders:
                _move_into(self._cgroup, first)
        if self._cgroup:
            self._read_events(self._cgroup)
        most, memory = self._limits.processes, self._limits.memory
        listed = os.listdir(f"{root}/proc") if has_namespace else map(str, descendants_of(first))
        names = [name for name in listed if name.isdecimal() and name != "1"]
        if most and len(names) > most:  # too many to read each one's status
            self.out_of_processes = True
            return
        statuses = {name: read_or_nothing(f"{root}/proc/{name}/status") for name in names}
        if most and sum(_number(text, "Threads:") for text in statuses.values()) > most:
            self.out_of_processes = True
        # Between vfork and exec, a child seems to have all of its parent's memory a second time.
        in_memory = self._launch.folders_in_memory
        is_over = memory is not None and _uses_more(root, in_memory, statuses, memory)
        self.out_of_memory |= is_over and self._was_over
        self._was_over = is_over

    def _read_events(self, cgroup: Cgroup) -> None:
        self.out_of_memory |= cgroups.ran_out_of_memory(cgroup.events("memory"))
        self.out_of_processes |= cgroups.ran_out_of_processes(cgroup.events("pids"))


def _move_into(cgroup: Cgroup, first: int) -> None:
    """Move a sandbox's processes into the cgroup, parents first. Later rounds find orphans."""
    moved: set[int] = set()
    for _ in range(_MOVING_ROUNDS):
        processes = [child for child in children_of(first) if child not in moved]
        for process in processes:
            cgroup.add(process)
            moved.add(process)
            processes += children_of(process)


def _uses_more(
    root: str, folders_in_memory: Sequence[str], statuses: dict[str, str], limit: int
) -> bool:
    by_device = {}
    for folder in folders_in_memory:
        with suppress(FileNotFoundError):  # a step may remove /dev/shm
            by_device[os.stat(root + folder).st_dev] = os.statvfs(root + folder)
    in_files = sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in by_device.values())

    def is_over(texts: list[str], private: str, shared: str) -> bool:
        own = 1024 * sum(_number(text, private) for text in texts)
        common = 1024 * sum(_number(text, shared) for text in texts)
        return own + max(common, in_files) > limit  # shared memory may be those very files

    if not is_over(list(statuses.values()), "RssAnon:", "RssShmem:"):
        return False
    # That counted a page once for each process that has it. The exact shares are slow to read.
    shares = [read_or_nothing(f"{root}/proc/{name}/smaps_rollup") for name in statuses]
    is_itemised = any("Pss_Anon:" in share for share in shares)  # since Linux 5.3
    return is_over(shares, "Pss_Anon:" if is_itemised else "Pss:", "Pss_Shmem:")


def _number(text: str, name: str) -> int:
    found = re.search(rf"\n{name}\s+(\d+)", text)
    return int(found[1]) if found else 0
