"""The interface of an engine (Docker, bubblewrap, PRoot and others), which runs sandboxes.

A `Job` is a script, its read-only `System` and its writable `Folder`s. Running it gives an `Exit`.
tests/runs/engine/test_contract.py holds every engine to this interface.
"""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from cudabox.engine.step_log import StepLog
from cudabox.model.environment import HOME, PRIVATE, WORK
from cudabox.model.images import Reference
from cudabox.model.limits import Limits
from cudabox.store.store import Store
from cudabox.store.usage import Item


@dataclass(frozen=True)
class Mount:
    """A folder or file of this machine, shown in a sandbox at `target`."""

    source: Path
    target: str
    key: str = ""  # identifies a read-only mount's content, for cache keys
    is_writable: bool = False  # an engine that could only copy such a mount omits it


@dataclass(frozen=True)
class Folder:
    """A folder of the cache that one job writes to. Where it cannot be bound, it is copied."""

    source: Path
    target: str  # if it is under /work, an empty folder must exist there
    comes_back: bool = True  # if it was copied in, whether it is copied back afterwards

    def below(self, place: str) -> str | None:
        """Return this folder's path relative to `place`, or None if it is not below it."""
        path = PurePosixPath(self.target)
        return str(path.relative_to(place)) if PurePosixPath(place) in path.parents else None


@dataclass(frozen=True)
class DaemonImage:
    """A root file system that exists only as an image in the Docker daemon."""

    name: str


@dataclass(frozen=True)
class System:
    """The read-only part of a sandbox."""

    root: Path | DaemonImage
    key: str  # identifies the root's content
    hidden: frozenset[str] = frozenset()  # paths of the root that the sandbox does not see
    files: Mapping[str, bytes] = field(default_factory=dict)  # contents by path, laid over the root
    links: Mapping[str, str] = field(default_factory=dict)  # symlinks' targets by path, likewise
    mounts: tuple[Mount, ...] = ()
    libraries: str = "/usr/lib/x86_64-linux-gnu"  # a folder that its loader always searches
    places: tuple[str, ...] = ()  # empty folders, as mount points for a job's folders

    @property
    def folder(self) -> Path:
        assert isinstance(self.root, Path)
        return self.root

    @property
    def is_host(self) -> bool:
        return self.root == Path("/")

    @property
    def identity(self) -> tuple[object, ...]:
        files = {name: content.hex() for name, content in self.files.items()}
        mounts = [(mount.target, mount.key or str(mount.source)) for mount in self.mounts]
        return (self.key, sorted(self.hidden), files, dict(self.links), mounts, *self.places)

    def with_mounts(self, *mounts: Mount) -> "System":
        return replace(self, mounts=(*self.mounts, *mounts))

    def with_links(self, links: Mapping[str, str]) -> "System":
        return replace(self, links={**self.links, **links})

    def with_files(self, files: Mapping[str, bytes]) -> "System":
        return replace(self, files={**self.files, **files})


@dataclass(frozen=True)
class Image:
    system: System
    variables: Mapping[str, str]  # the image's ENV


def image_variables(config: Mapping[str, Any] | None) -> dict[str, str]:
    assignments = (text.partition("=") for text in (config or {}).get("Env") or ())
    return {name: value for name, _, value in assignments}


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    name: str
    arch: str
    driver: str
    via: str = "devices"  # how it reaches a sandbox: runtime, cdi or devices
    loaded_driver: str = ""  # the branch of the libraries that a job gets, if newer than `driver`
    why_not_runtime: str = ""  # set where NVIDIA's runtime is installed, and `via` is devices


@dataclass(frozen=True)
class Job:
    """One script to run in a sandbox, with all that it may use."""

    system: System
    script: str
    variables: Mapping[str, str]
    work: Path  # becomes /work
    log: Path  # receives standard output and standard error
    directory: str = "."
    timeout: float | None = None
    network: bool = False
    gpus: tuple[Gpu, ...] = ()  # all with the same `via`
    shm: int | None = None  # the size of /dev/shm
    privileged_profiling: bool = False
    limits: Limits = field(default_factory=Limits)
    listener: Callable[[bytes], None] | None = None  # gets all output, even what the log omits
    folders: tuple[Folder, ...] = ()
    masked: frozenset[bytes] = field(default=frozenset(), repr=False)  # kept out of all output
    has_private_variables: bool = False
    scratch: Path | None = None  # if given, its `home` and `tmp` become $HOME and /tmp, and stay

    def with_folders(self, *folders: Folder) -> "Job":
        places = (new.target for new in folders if not (new.below(WORK) or new.below(HOME)))
        system = replace(self.system, places=(*self.system.places, *places))
        return replace(self, system=system, folders=(*self.folders, *folders))

    def open_log(self) -> StepLog:
        return StepLog(self.log, self.limits.log, self.listener, self.masked)

    @contextmanager
    def writable_folders(self, store: Store) -> Iterator[list[Folder]]:
        """Yield all that the job writes to. With no `scratch`, $HOME and /tmp are temporary."""
        with nullcontext(self.scratch) if self.scratch else store.temporary_folder() as scratch:
            home, tmp = scratch / "home", scratch / "tmp"
            for folder in (home, tmp):
                folder.mkdir(0o700, exist_ok=True)
            own = [Folder(home, HOME, comes_back=False), Folder(tmp, "/tmp", comes_back=False)]
            yield [*own, Folder(self.work, WORK), *self.folders]


def with_private_variables(job: Job, variables: Mapping[str, str], folder: Path) -> Job:
    """Pass these variables in a file, which is emptied before the step's first command.

    Anyone can read a command line, and Docker keeps a container's variables.
    """
    script = "".join(f"export {name}={shlex.quote(text)}\n" for name, text in variables.items())
    (folder / "variables").touch(0o600)
    (folder / "variables").write_bytes(os.fsencode(script))
    job = job.with_folders(Folder(folder, PRIVATE, comes_back=False))
    return replace(job, has_private_variables=True)


@dataclass(frozen=True)
class Exit:
    """How a job ended."""

    code: int
    seconds: float
    timed_out: bool = False
    out_of_memory: bool = False  # in any process, so the exit code may even be 0
    out_of_processes: bool = False
    machine_ran_short: bool = False  # the OOM killer struck meanwhile, perhaps elsewhere
    left_out: int = 0  # bytes of output that the log lacks
    folders_were_copied: bool = False  # so nothing that the job did could be watched from here
    was_suspended: bool = False  # it outlasted its timeout, but cudabox was suspended meanwhile


class Sink(Protocol):
    def write(self, chunk: bytes, /) -> object: ...


class ImageStore(Protocol):
    """Where an engine keeps container images."""

    def local_tags(self, image: Reference) -> dict[str, str]:
        """Return the tags of this name that were built or loaded here, with their digests."""

    def digest(self, image: Reference) -> str:
        """Return the digest that the image's tag stands for now."""

    def has(self, image: Reference) -> bool: ...

    def pull(self, image: Reference) -> Image:
        """Return the image with this digest, and download it if need be."""

    def derive(
        self, base: System, script: str, inputs: Path, log: Path, name: Callable[[], str]
    ) -> System | None:
        """Copy an image and run a script in it as root, with the network. None if that fails.

        If the script succeeds, the copy is kept under the key that `name` then gives.
        """

    def derived(self, key: str) -> System | None: ...


RunJob = Callable[[Job], Exit]


class Engine(Protocol):
    name: str
    description: str  # its version and set-up, for `doctor`
    gpu_route: str | None  # what gives its jobs a GPU; None if cudabox binds the device nodes
    images: ImageStore
    limits: Limits  # those of the configured limits that it can enforce
    memory: int  # the bytes available to all its jobs together

    def try_sandbox(self) -> None:
        """Start a sandbox as a job's would be, with no download. Raises EngineError if it fails."""

    def inherited(self, system: System) -> list[str]:
        """List what jobs inherit here that could change a result, such as a low ulimit."""

    def run(self, job: Job) -> Exit:
        """Run a job to its end, leaving no process. Raises EngineError if it did not run."""

    def attach(self, job: Job) -> int:
        """Run a job on this process's standard streams, with no limits. Returns its exit code."""

    def install(self, root: Path, script: str, inputs: Path, log: Path) -> int:
        """Change a system in place by a script that runs as its root, with `inputs` at /inputs."""

    def gpus(self, system: System) -> list[Gpu]:
        """Return the GPUs that this engine can give to a job."""

    def grants_capabilities(self) -> bool:
        """Whether a job can be given a capability that the driver honours."""

    def remove_leftovers(self) -> None:
        """End whatever killed runs left running."""

    def stored_items(self) -> list[Item]:
        """Return what the engine keeps outside the cache folder, such as a daemon's images."""

    def close(self) -> None: ...
