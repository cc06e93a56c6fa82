"""Limit a step's memory and processes with a cgroup (v1 or v2), where the user may create one."""

import os
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cudabox.model.limits import Limits
from cudabox.store.store import Store, digest_of

_ROOT = Path("/sys/fs/cgroup")
_CONTROLLERS = ("memory", "pids")

# These files count the OOM kills and the refused forks. v1 and v2 name the first differently.
EVENTS = {"memory": ("memory.events", "memory.oom_control"), "pids": ("pids.events",)}


def ran_out_of_memory(events: str) -> bool:
    return re.search(r"(?m)^oom_kill [1-9]", events) is not None


def ran_out_of_processes(events: str) -> bool:
    return re.search(r"(?m)^max [1-9]", events) is not None


def read_or_nothing(path: Path | str) -> str:
    """Read a file of the kernel's, which may be absent, or vanish with its process."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def usable_memory(membership: str | None = None, root: Path = _ROOT) -> int:
    """Return the machine's memory, or the lower limit that a container or batch system sets."""
    membership = read_or_nothing("/proc/self/cgroup") if membership is None else membership
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for controller, path in re.findall(r"(?m)^\d+:(memory|):/(.*)$", membership):
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for cgroup in (Path(path), *Path(path).parents):
            if (limit := read_or_nothing(root / controller / cgroup / name).strip()).isdecimal():
                sizes.append(int(limit))
    return min(sizes)


def find_parents(membership: str, root: Path = _ROOT) -> dict[str, Path]:
    """Return for each controller a writable parent cgroup that keeps this process's own limits."""
    parents = {}
    # `membership` is /proc/self/cgroup, with lines such as "4:memory:/a" (v1) or "0::/a" (v2).
    for names, path in re.findall(r"(?m)^\d+:([^:]*):/(.*)$", membership):
        if names in _CONTROLLERS:
            parents[names] = root / names / path
        elif not names:
            # In v2 only the root may have both processes and limited children, so prefer a sibling.
            own = root / path
            parent = own.parent if _may_have_a_sibling(own) else own
            enabled = read_or_nothing(parent / "cgroup.subtree_control").split()
            parents |= {name: parent for name in _CONTROLLERS if name in enabled}
    return {name: path for name, path in parents.items() if os.access(path, os.W_OK)}


def _may_have_a_sibling(own: Path) -> bool:
    """Whether a cgroup beside this one would be the user's too, and would escape no limit."""
    is_delegated = any(re.fullmatch(r"user@\d+\.service", parent.name) for parent in own.parents)
    limits = (read_or_nothing(own / name) for name in ("memory.max", "memory.high", "cpu.max"))
    return is_delegated and not any(limit[:1].isdigit() for limit in limits)


class Cgroup:
    """One step's cgroup, with whichever of its limits the kernel accepts."""

    def __init__(self, parents: Mapping[str, Path], prefix: str, limits: Limits) -> None:
        name = prefix + uuid.uuid4().hex[:8]
        self._created: set[Path] = set()
        self.folders: dict[str, Path] = {}  # by controller, for the limits that were set
        for controller, limit in zip(_CONTROLLERS, (limits.memory, limits.processes), strict=True):
            if controller in parents and limit is not None:
                with suppress(OSError):
                    folder = parents[controller] / name
                    folder.mkdir(exist_ok=True)
                    self._created.add(folder)
                    _set_limit(folder, controller, limit)
                    self.folders[controller] = folder

    def add(self, process: int) -> None:
        for folder in set(self.folders.values()):
            with suppress(OSError):  # the process may just have ended
                (folder / "cgroup.procs").write_text(str(process))

    def events(self, controller: str) -> str:
        if (folder := self.folders.get(controller)) is None:
            return ""
        return "".join(read_or_nothing(folder / name) for name in EVENTS[controller])

    def remove(self) -> None:
        for folder in self._created:
            with suppress(OSError):
                folder.rmdir()


class Cgroups:
    """Creates a run's cgroups. Their names identify the cache, which knows the runs still alive."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.parents = find_parents(read_or_nothing("/proc/self/cgroup"))
        self.prefix = f"cudabox-{digest_of(str(store.root))[:8]}-"

    def new(self, limits: Limits) -> Cgroup:
        return Cgroup(self.parents, f"{self.prefix}{self._store.run_id}-", limits)

    def can_hold(self, limits: Limits) -> bool:
        cgroup = self.new(limits)
        cgroup.remove()
        wanted = {"memory": limits.memory, "pids": limits.processes}
        return all(controller in cgroup.folders for controller in wanted if wanted[controller])

    def remove_leftovers(self) -> None:
        for parent in self.parents.values():
            for folder in parent.glob(f"{self.prefix}*"):
                run_id = folder.name.removeprefix(self.prefix).partition("-")[0]
                if not self._store.is_running(run_id):
                    with suppress(OSError):
                        folder.rmdir()


def _set_limit(folder: Path, controller: str, limit: int) -> None:
    if controller == "pids":
        (folder / "pids.max").write_text(str(limit))
        return
    is_version_2 = (folder / "memory.max").exists()
    (folder / ("memory.max" if is_version_2 else "memory.limit_in_bytes")).write_text(str(limit))
    with suppress(OSError):  # not every kernel accounts for swap
        if is_version_2:
            (folder / "memory.swap.max").write_text("0")
        else:
            (folder / "memory.memsw.limit_in_bytes").write_text(str(limit))
