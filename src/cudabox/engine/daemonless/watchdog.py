"""Enforce a daemonless sandbox's memory and process limits, by polling /proc and with a cgroup.

Moving a process into a cgroup takes the kernel as long as a whole trivial step. So the sandbox is
moved into one, where the user may create one, only at the first poll, when such a step has ended.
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
_PAUSE_FACTOR = 20  # times a poll's CPU time, so that polling takes a twentieth of a core
_MOVE_PASSES = 3


def machine_kills() -> int:
    """Return how many processes the kernel's OOM killer has ended on this whole machine."""
    return _field(read_or_nothing("/proc/vmstat"), "oom_kill")


class Watchdog:
    def __init__(self, launch: Launch, limits: Limits, run_cgroups: Cgroups) -> None:
        self._launch = launch
        self._limits = limits
        self._cgroups = run_cgroups
        self._cgroup: Cgroup | None = None
        self._next_poll = time.monotonic() + POLL_SECONDS
        self._was_over = False  # over the memory limit at the last poll; the next one comes soon
        self.out_of_memory = self.out_of_processes = False

    def has_hit_a_limit(self) -> bool:
        is_limited = self._limits.memory or self._limits.processes
        if is_limited and time.monotonic() >= self._next_poll:
            before = time.thread_time()
            with suppress(OSError):  # the sandbox has not begun, or has just ended
                self._poll()
            pause = min(_PAUSE_FACTOR * (time.thread_time() - before), _LONGEST_PAUSE_SECONDS)
            self._next_poll = time.monotonic() + max(POLL_SECONDS, 0 if self._was_over else pause)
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

    def _poll(self) -> None:
        first = self._launch.first_process()
        root = f"/proc/{first}/root"
        has_namespace = first != self._launch.process.pid
        # Until the sandbox is set up, its root is the host's.
        if first is None or (has_namespace and os.path.samefile(f"{root}/proc", "/proc")):
            return
        if self._cgroup is None and children_of(first):  # process 1 itself stays outside it
            self._cgroup = self._cgroups.new(self._limits)
            if self._cgroup.folders:
                _move_into(self._cgroup, first)
        if self._cgroup:
            self._read_events(self._cgroup)
        max_processes, max_memory = self._limits.processes, self._limits.memory
        listed = os.listdir(f"{root}/proc") if has_namespace else map(str, descendants_of(first))
        pids = [pid for pid in listed if pid.isdecimal() and pid != "1"]
        if max_processes and len(pids) > max_processes:  # too many to read each one's status
            self.out_of_processes = True
            return
        statuses = {pid: read_or_nothing(f"{root}/proc/{pid}/status") for pid in pids}
        threads = sum(_field(text, "Threads:") for text in statuses.values())
        if max_processes and threads > max_processes:
            self.out_of_processes = True
        tmpfs = self._launch.folders_in_memory
        is_over = max_memory is not None and _exceeds_memory(root, tmpfs, statuses, max_memory)
        # Require two polls in a row: between vfork and exec, the parent's memory is counted twice.
        self.out_of_memory |= is_over and self._was_over
        self._was_over = is_over

    def _read_events(self, cgroup: Cgroup) -> None:
        self.out_of_memory |= cgroups.ran_out_of_memory(cgroup.events("memory"))
        self.out_of_processes |= cgroups.ran_out_of_processes(cgroup.events("pids"))


def _move_into(cgroup: Cgroup, first: int) -> None:
    """Move a sandbox's processes into the cgroup, parents first. Later passes find orphans."""
    moved: set[int] = set()
    for _ in range(_MOVE_PASSES):
        processes = [child for child in children_of(first) if child not in moved]
        for process in processes:  # the list grows as children are found
            cgroup.add(process)
            moved.add(process)
            processes += children_of(process)


def _exceeds_memory(
    root: str, folders_in_memory: Sequence[str], statuses: dict[str, str], limit: int
) -> bool:
    """Whether processes and tmpfs files exceed the limit. `statuses` has /proc/PID/status."""
    tmpfs = {}  # by device, so that none counts twice
    for folder in folders_in_memory:
        with suppress(FileNotFoundError):  # a step may remove /dev/shm
            tmpfs[os.stat(root + folder).st_dev] = os.statvfs(root + folder)
    tmpfs_bytes = sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in tmpfs.values())

    def is_over(texts: list[str], private_field: str, shared_field: str) -> bool:
        private = 1024 * sum(_field(text, private_field) for text in texts)
        shared = 1024 * sum(_field(text, shared_field) for text in texts)
        return private + max(shared, tmpfs_bytes) > limit  # shared pages may be the tmpfs files

    if not is_over(list(statuses.values()), "RssAnon:", "RssShmem:"):
        return False
    # RSS counts a shared page once for each process. PSS is exact but slow, so it only confirms.
    rollups = [read_or_nothing(f"{root}/proc/{pid}/smaps_rollup") for pid in statuses]
    has_pss_anon = any("Pss_Anon:" in rollup for rollup in rollups)  # since Linux 5.3
    return is_over(rollups, "Pss_Anon:" if has_pss_anon else "Pss:", "Pss_Shmem:")


def _field(text: str, name: str) -> int:
    found = re.search(rf"\n{name}\s+(\d+)", text)
    return int(found[1]) if found else 0
