"""The base class of the engines that need no daemon: bubblewrap, Apptainer and PRoot."""

import io
import os
import shutil
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from cudabox.engine import nvidia, terminal
from cudabox.engine.cgroups import Cgroups, usable_memory
from cudabox.engine.daemonless.images import FolderImages
from cudabox.engine.daemonless.inheritance import lasting_traits, own_ulimits
from cudabox.engine.daemonless.launch import Launch, Layout
from cudabox.engine.daemonless.process import run_attached, run_watched
from cudabox.engine.daemonless.watchdog import Watchdog
from cudabox.engine.interface import Engine, Exit, Gpu, Job, Mount, Sink, System
from cudabox.engine.step_log import StepLog
from cudabox.engine.view import LOOPBACK_NAMES, OWN_NAME, View, Views
from cudabox.engine.wrapper import install_command, job_command
from cudabox.model.environment import HOME
from cudabox.model.errors import EngineError
from cudabox.model.limits import Limits
from cudabox.store.layers import resolve_in
from cudabox.store.store import Store
from cudabox.store.usage import Item

_RESOLVER_FILES = ("/etc/hosts", "/etc/resolv.conf")
_NEEDED_BY_BASH = ("bin", "lib", "lib64", "usr")
_TRIAL_SECONDS = 120


class DaemonlessEngine(Engine):
    gpu_route = None

    def __init__(self, store: Store, program: str, version: str) -> None:
        self._store = store
        self._program, self._version = program, version
        self.description = f"{self._version} at {program}"
        self.images = FolderImages(store, partial(self.install, network=True))
        self.memory = usable_memory()
        self.limits = store.context.settings.limits(self.memory)
        self.cgroups = Cgroups(store)
        self._views = Views(store)

    @abstractmethod
    def _launch(self, layout: Layout, command: Sequence[str], cleanup: ExitStack) -> Launch:
        """Return how to start a command in this sandbox. `cleanup` is closed when it has ended."""

    def _try_bash(self, hint: str) -> None:
        """Raise unless this machine's own bash starts in a sandbox."""
        others = frozenset(f"/{name}" for name in os.listdir("/") if name not in _NEEDED_BY_BASH)
        view = self._view(System(Path("/"), "trial", hidden=others))
        layout = Layout(view.skeleton, view.binds)
        command = ["/bin/bash", "-c", f"test -d {HOME}"]  # which exists only in a sandbox
        try:
            code = self._run(layout, command, io.BytesIO(), Limits(), _TRIAL_SECONDS).code
        except EngineError as error:
            reason = error.message.partition(": ")[2] or error.message
            raise EngineError(f"{self.name} does not work here ({reason})", hint=hint) from None
        if code != 0:
            raise EngineError(f"{self.name} does not work here (exit code {code})", hint=hint)

    @property
    def has_cgroups(self) -> bool:
        """Whether cgroups enforce all the limits, and not only the watchdog."""
        return self.cgroups.can_hold(self.limits)

    def inherited(self, system: System) -> list[str]:
        return lasting_traits()

    def run(self, job: Job) -> Exit:
        with self._sandbox(job, errors_to=1) as (layout, command), closing(job.open_log()) as log:
            ended = self._run(layout, command, log, job.limits, job.timeout)
        return replace(ended, left_out=log.left_out)

    def attach(self, job: Job) -> int:
        has_terminal = terminal.is_terminal()
        with self._sandbox(job, errors_to=2) as (layout, command), ExitStack() as cleanup:
            launch = self._launch(replace(layout, has_terminal=has_terminal), command, cleanup)
            code = run_attached(launch, has_terminal, self._store.context.stop)
        if code is None:
            raise EngineError(f"{self.name} did not run the command")
        return code

    def install(
        self, root: Path, script: str, inputs: Path, log: Path, network: bool = False
    ) -> int:
        for name in ("inputs", "proc", "dev"):  # Apptainer makes no mount point in a writable root
            (root / name).mkdir(exist_ok=True)
        mounts = [Mount(inputs, "/inputs")]
        for name in _resolver_files(network):
            place = resolve_in(root, name)  # or an image's link could lead to this machine's file
            mount_point = root / place.lstrip("/")
            if mount_point.is_symlink():
                mount_point.unlink()
            mount_point.parent.mkdir(parents=True, exist_ok=True)
            mount_point.touch()
            mounts.append(Mount(Path(name), place))
        layout = Layout(root, tuple(mounts), network=network, is_installation=True)
        with closing(StepLog(log)) as output:
            return self._run(layout, install_command(script), output, Limits(), None).code

    def gpus(self, system: System) -> list[Gpu]:
        if shutil.which("nvidia-container-runtime"):
            return nvidia.without_runtime(nvidia.host_gpus(), f"{self.name} cannot call it")
        return nvidia.host_gpus()

    def grants_capabilities(self) -> bool:
        return os.getuid() == 0

    def remove_leftovers(self) -> None:
        """Remove the cgroups of killed runs. Their sandboxes died with them."""
        self.cgroups.remove_leftovers()

    def stored_items(self) -> list[Item]:
        return []

    def close(self) -> None:
        """Nothing is held open between jobs."""

    def _run(
        self, layout: Layout, command: list[str], log: Sink, limits: Limits, timeout: float | None
    ) -> Exit:
        with ExitStack() as cleanup:
            launch = self._launch(layout, command, cleanup)
            watchdog = Watchdog(launch, limits, self.cgroups)
            return run_watched(self._store, self.name, launch, watchdog, log, timeout)

    @contextmanager
    def _sandbox(self, job: Job, errors_to: int) -> Iterator[tuple[Layout, list[str]]]:
        """Yield the job's sandbox and its command. `errors_to` is the descriptor for stderr."""
        gpu = nvidia.direct_access(job.system, job.gpus) if job.gpus else nvidia.Access(job.system)
        # These are the files that Docker gives to every container.
        files = {name: Path(name).read_bytes() for name in _resolver_files(job.network)}
        files["/etc/hosts"] = files.get("/etc/hosts", LOOPBACK_NAMES) + OWN_NAME
        view = self._view(gpu.system.with_files(files))
        with job.writable_folders(self._store) as folders:
            layout = Layout(
                view.skeleton,
                view.binds,
                tuple(Mount(folder.source, folder.target, is_writable=True) for folder in folders),
                devices=gpu.nodes,
                network=job.network,
                shm=job.shm,
                privileged_profiling=job.privileged_profiling,
            )
            yield layout, job_command(job, gpu.variables, own_ulimits(), errors_to)

    def _view(self, system: System) -> View:
        return self._views.of(system)

    def _new_folder(self, cleanup: ExitStack) -> Path:
        return cleanup.enter_context(self._store.temporary_folder())

    def _new_file(self, cleanup: ExitStack, content: bytes = b"") -> int:
        """Return the descriptor of a temporary file, which is open at its start."""
        descriptor = cleanup.enter_context(self._store.temporary_file()).fileno()
        os.pwrite(descriptor, content, 0)
        return descriptor


def _resolver_files(network: bool) -> list[str]:
    """Return this machine's files for resolving names, if the sandbox is to have them."""
    return [name for name in _RESOLVER_FILES if network and os.path.exists(name)]
