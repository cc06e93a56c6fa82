"""Apply memory and process limits to a Docker container, and detect whether it hit one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from docker.utils import version_gte

from cudabox.context.cancellation import in_background
from cudabox.engine import cgroups
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.interface import Exit
from cudabox.model.errors import EngineError
from cudabox.model.limits import Limits

_PAUSE_SECONDS = 1.0
_MAX_REPORT_BYTES = 1 << 16


def enforceable(daemon: Daemon) -> Limits:
    """Return those of the settings' limits that this daemon can hold a container to."""
    wanted = daemon.store.context.settings.limits(daemon.info["MemTotal"])
    has_systemd = daemon.info.get("CgroupDriver") == "systemd"
    if daemon.is_rootless and not (has_systemd and daemon.info.get("CgroupVersion") != "1"):
        # Rootless limits need systemd and cgroup v2, although Podman claims to support them anyway.
        return replace(wanted, memory=None, processes=None)
    return replace(
        wanted,
        memory=wanted.memory if daemon.info.get("MemoryLimit") else None,
        processes=wanted.processes if daemon.info.get("PidsLimit") else None,
    )


def host_options(limits: Limits) -> dict[str, int]:
    options: dict[str, int] = {}
    if limits.memory:
        options |= {"mem_limit": limits.memory, "memswap_limit": limits.memory}
    if limits.processes:
        # Add a quarter, or a fork bomb would hover below the limit and `Guard` would not notice.
        options["pids_limit"] = limits.processes + limits.processes // 4
    return options


def report_script(limits: Limits) -> str:
    """Return bash that prints the container's cgroup counters, and starts no process.

    It runs after the step: the daemon reports no refused fork, and may notice an OOM kill late.
    """
    limited = {"memory": limits.memory, "pids": limits.processes}
    return "".join(
        f"for file in /sys/fs/cgroup/{{,{controller}/}}{name}; do [ -r $file ] && "
        f'while read -r line; do echo "{controller}: $line"; done <$file >&2; done; '
        for controller, limit in limited.items()
        if limit
        for name in cgroups.EVENTS[controller]
    )


class Guard:
    """Watches a container's process count, and reads `report_script`'s output as a `Sink`."""

    def __init__(self, daemon: Daemon, container: str, limits: Limits) -> None:
        self._daemon = daemon
        self._container = container
        self._process_limit = limits.processes
        self._report = b""
        self._has_killed = False

    def write(self, chunk: bytes, /) -> None:
        self._report = (self._report + chunk)[-_MAX_REPORT_BYTES:]

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Kill a step that has too many processes, since it might retry a refused fork for ever."""
        has_ended = threading.Event()

        def watch() -> None:
            while self._process_limit and not has_ended.wait(_PAUSE_SECONDS):
                with suppress(EngineError), self._daemon.faults("watch a container"):
                    if self._processes() > self._process_limit and not has_ended.is_set():
                        self._has_killed = True
                        self._daemon.api.kill(self._container)

        in_background(watch)
        try:
            yield
        finally:
            has_ended.set()

    def completed(self, ended: Exit) -> Exit:
        """Return `ended`, with the limits that the container is known to have hit."""
        memory, processes = self._events("memory: "), self._events("pids: ")
        return replace(
            ended,
            out_of_memory=ended.out_of_memory or cgroups.ran_out_of_memory(memory),
            out_of_processes=self._has_killed or cgroups.ran_out_of_processes(processes),
        )

    def _events(self, prefix: str) -> str:
        lines = self._report.decode(errors="replace").splitlines()
        return "\n".join(line.removeprefix(prefix) for line in lines if line.startswith(prefix))

    def _processes(self) -> int:
        # Without `one_shot`, the daemon takes two samples, a second apart.
        at_once = {"one_shot": True} if version_gte(self._daemon.api.api_version, "1.41") else {}
        stats = self._daemon.api.stats(self._container, stream=False, **at_once)
        return int((stats.get("pids_stats") or {}).get("current", 0))
