"""What an engine does. Both engines are held to tests/engines/test_contract.py."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cudabox.model.environment import WORK


@dataclass(frozen=True)
class Mount:
    """A read-only folder or file. `key` changes whenever its content does."""

    source: Path
    target: str
    key: str = ""


@dataclass(frozen=True)
class System:
    """The read-only part of a sandbox."""

    root: Path
    key: str  # of the root's content
    hidden: frozenset[str] = frozenset()
    files: Mapping[str, bytes] = field(default_factory=dict)  # laid over the root
    mounts: tuple[Mount, ...] = ()

    @property
    def is_host(self) -> bool:
        return self.root == Path("/")

    @property
    def identity(self) -> tuple[object, ...]:
        files = {name: content.hex() for name, content in self.files.items()}
        mounts = [(mount.target, mount.key or str(mount.source)) for mount in self.mounts]
        return (self.key, sorted(self.hidden), files, mounts)


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    name: str
    arch: str
    driver: str
    via: str = "devices"  # how it reaches a sandbox: runtime, cdi or devices


@dataclass(frozen=True)
class Job:
    system: System
    script: str
    variables: Mapping[str, str]
    work: Path  # becomes /work
    log: Path  # receives standard output and standard error
    directory: str = "."
    timeout: float | None = None
    network: bool = False
    gpu: Gpu | None = None
    privileged_profiling: bool = False


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    timed_out: bool = False
    out_of_memory: bool = False


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, job: Job) -> Exit:
        """Run a job to its end, leaving no process. Raises EngineError if it did not run."""

    def install(self, root: Path, script: str, inputs: Path, log: Path) -> int:
        """Change a system in place by a script that runs as its root, with `inputs` at /inputs."""

    def gpus(self, system: System) -> list[Gpu]:
        """The GPUs that this engine can give to a job."""

    def grants_capabilities(self) -> bool:
        """Whether a job can be given a capability that the driver honours."""

    def remove_leftovers(self, run_id: str) -> None:
        """End whatever a killed run left running."""

    def close(self) -> None: ...


# The wrapper stays as the step's parent, so the step is never process 1, and a broken PATH or
# LD_PRELOAD in the step's variables cannot break it.
_WRAPPER = 'umask 022; ulimit -c 0; exec 3>&1; cd -- "$1" 2>&3 || exit; shift; "$@" 2>&3 3>&-; exit'


def command_line(script: str, variables: Mapping[str, str], directory: str) -> list[str]:
    assignments = [f"{name}={value}" for name, value in variables.items()]
    step = ["/usr/bin/env", "-i", *assignments, "/bin/bash", "-eo", "pipefail", "-c", "--", script]
    return ["/bin/bash", "-c", _WRAPPER, "cudabox", directory, *step, "bash"]


def job_command(job: Job, extra_variables: Mapping[str, str]) -> list[str]:
    return command_line(job.script, {**extra_variables, **job.variables}, f"{WORK}/{job.directory}")


INSTALL_VARIABLES = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C", "HOME": "/root"}
