"""The Docker engine: each job runs in a container of its own.

If the daemon sees this file system (`is_shared`), /work, /usr and the toolkit are bind mounts. If
not (Docker Desktop, a remote or rootless daemon, a socket in a CI job), they are copied by its API.
"""

import os
import re
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

from cudabox.engine import nvidia, terminal
from cudabox.engine.docker import limits as docker_limits
from cudabox.engine.docker.account import SETPRIV
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.install import install
from cudabox.engine.docker.pulls import DockerPulls
from cudabox.engine.docker.system_views import Contents, SystemViews, bind_option
from cudabox.engine.docker.trial import try_container
from cudabox.engine.interface import Engine, Exit, Folder, Gpu, Job, System
from cudabox.engine.ulimits import Ulimits
from cudabox.engine.view import LOOPBACK_NAMES, OWN_NAME
from cudabox.engine.wrapper import job_command
from cudabox.model.environment import HOME, HOSTNAME
from cudabox.model.errors import EngineError
from cudabox.model.limits import Limits
from cudabox.store.archives import unpack_tar
from cudabox.store.store import Store, digest_of
from cudabox.store.usage import Item


class Docker(Engine):
    name = "docker"

    def __init__(self, store: Store, daemon: Daemon | None = None) -> None:
        self._store = store
        self._daemon = daemon or Daemon(store)
        self._account, info = self._daemon.account, self._daemon.info
        # A marker for each run that may have containers here, so that leftovers can be removed.
        self._runs = store.path("docker-runs", digest_of(self._daemon.identity))
        self._runs.mkdir(parents=True, exist_ok=True)
        (self._runs / store.run_id).touch()
        self._views = SystemViews(self._daemon)
        self._images = self._views.images
        self.images = DockerPulls(self._daemon, self._images)
        self.limits = docker_limits.enforceable(self._daemon)
        self.memory = info["MemTotal"]
        rootless = ", rootless" if self._daemon.is_rootless else ""
        self.description = f"{info.get('ServerVersion')} on {info.get('Driver')}{rootless}"
        self.gpu_route = _gpu_route(info)
        self._known_ulimits: Ulimits | None = None
        self._lock = threading.RLock()
        self._hosts = store.new_path()
        self._hosts.write_bytes(LOOPBACK_NAMES + OWN_NAME)
        self._hosts.chmod(0o644)

    def try_sandbox(self) -> None:
        try_container(self._daemon, self._images)

    def inherited(self, system: System) -> list[str]:
        """List the daemon's low limits. A container inherits nothing from this process."""
        return self._ulimits(system).shortfall

    def run(self, job: Job) -> Exit:
        with self._container(job) as (container, copy_back):
            guard = docker_limits.Guard(self._daemon, container, job.limits)
            with closing(job.open_log()) as log, guard.watching():
                ended = self._daemon.execute(container, log, job.timeout, guard)
            # The step had ended before the kill.
            if ended.timed_out and ended.code != 128 + signal.SIGKILL:
                message = f"{self._daemon.product} was too slow to pass a step's output on"
                raise EngineError(message, hint="run again")
            if copy_back:
                copy_back()
            ended = replace(ended, left_out=log.left_out, folders_were_copied=bool(copy_back))
            return guard.completed(ended)

    def attach(self, job: Job) -> int:
        has_terminal, job = terminal.is_terminal(), replace(job, limits=Limits())
        with self._container(job, 2, stdin_open=True, tty=has_terminal) as (container, _):
            return self._daemon.attach(container, has_terminal)

    def publish(self, system: System, variables: Mapping[str, str], name: str) -> str:
        return self._images.publish(system, variables, name)

    def stored_items(self) -> list[Item]:
        return list(self._images.ledger.items())

    @contextmanager
    def _container(
        self, job: Job, errors_to: int = 1, **options: Any
    ) -> Iterator[tuple[str, Callable[[], None] | None]]:
        """Yield the job's container, and a function that copies its folders back if need be."""
        via = job.gpus[0].via if job.gpus else None
        daemon_adds_gpus = via in ("runtime", "cdi")
        gpu = nvidia.Access(job.system)
        if via == "devices":
            gpu = nvidia.direct_access(job.system, job.gpus)
        contents = self._views.contents(job.system, gpu.system, as_image=daemon_adds_gpus)
        image, is_shared = contents.image, contents.is_shared
        host: dict[str, Any] = {
            **self._account.host_options,
            "network_mode": "host" if job.network else "none",
            "extra_hosts": {HOSTNAME: "127.0.0.1"},
            "tmpfs": {"/var/tmp": "exec,mode=1777"},
            "shm_size": job.shm or self.memory // 2,  # as much as any tmpfs may take
            "mounts": [
                bind_option(bind.source, bind.target, read_only=not bind.is_writable)
                for bind in contents.binds
            ],
            "devices": list(gpu.nodes),
            **docker_limits.host_options(job.limits),
        }
        options |= {"user": self._account.user, "hostname": HOSTNAME}
        if is_shared and not job.network:
            # Setting up an unused network takes half of a container's start. Without one, the
            # container still has its loopback interface, and lacks only /etc/hosts.
            options["network_disabled"] = True
            host["mounts"].append(bind_option(self._hosts, "/etc/hosts"))
        if via and daemon_adds_gpus:
            _request_gpus(via, job.gpus, host, options)
        with job.writable_folders(self._store) as folders:
            home = next(folder.source for folder in folders if folder.target == HOME)
            for name in filter(None, (folder.below(HOME) for folder in job.folders)):
                (home / name).mkdir(parents=True)  # else the daemon makes them, owned by root
            host["mounts"] += [
                bind_option(folder.source, folder.target, read_only=False)
                if is_shared
                else {"Type": "volume", "Target": folder.target}
                for folder in folders
            ]
            report = docker_limits.report_script(job.limits)
            command = job_command(job, gpu.variables, self._ulimits(job.system), errors_to, report)
            if job.privileged_profiling:
                self._require_setpriv(contents)
                granted = self._account.with_capability("sys_admin", command)
                command, options["user"], host["cap_add"] = granted
            with self._daemon.container(image, command, host=host, **options) as container:
                if is_shared:
                    yield container, None
                    return
                owner = self._account.ids
                for folder in folders:
                    if os.listdir(folder.source):
                        self._images.send(container, folder.source, folder.target, owner)
                yield container, partial(self._copy_folders_back, image, container, folders)

    def _require_setpriv(self, contents: Contents) -> None:
        if self._account.uid == 0:
            return
        query = ["/bin/bash", "-c", f"{SETPRIV} --help"]
        if "--ambient-caps" not in self._views.output_as_step(contents, query):
            message = "this system has no setpriv, which passes the profiling capability on"
            raise EngineError(message, hint="add util-linux 2.31 or later to `packages`")

    def install(self, root: Path, script: str, inputs: Path, log: Path) -> int:
        return install(self._views, root, script, inputs, log)

    def gpus(self, system: System) -> list[Gpu]:
        local = nvidia.host_gpus()
        is_shared = self._views.contents(system).is_shared
        if is_shared and not local:
            return local
        if system.is_host:
            why = "it adds the driver's files to the system, which `os: host` does not allow"
            return nvidia.without_runtime(local, why) if self.gpu_route else local
        image, reasons = self._views.contents(system, as_image=True).image, []
        # A runtime puts nvidia-smi where this machine has it, which the image's PATH may lack.
        folder = os.path.dirname(os.path.realpath(shutil.which("nvidia-smi") or "/"))
        query = ["/bin/sh", "-c", 'PATH=$PATH:$0; exec nvidia-smi "$@" 2>&1', folder, *nvidia.QUERY]
        for via in ("runtime", "cdi"):
            host: dict[str, Any] = {}
            options: dict[str, Any] = {}
            _request_gpus(via, (), host, options)
            # The GPUs are there for the other cells, even if this image's CUDA is too new for them.
            options.setdefault("environment", {})["NVIDIA_DISABLE_REQUIRE"] = "1"
            try:
                listing = self._daemon.output(image, query, host, **options)
            except EngineError as error:
                reasons.append(error.message)
                continue
            # Podman drops a request that it does not know, silently.
            if found := nvidia.parse_gpus(listing, via):
                return found
            reasons.append(f"nvidia-smi lists no GPU in its containers: {listing.strip()[-200:]}")
        why = reasons[-1] if self.gpu_route == "CDI" else reasons[0]
        return nvidia.without_runtime(local, why) if self.gpu_route else local

    def grants_capabilities(self) -> bool:
        return not self._daemon.maps_users

    def remove_leftovers(self) -> None:
        for marker in self._runs.iterdir():
            if not self._store.is_running(marker.name):
                self._clear(marker.name)

    def _clear(self, run_id: str) -> None:
        if self._daemon.remove_containers(run_id):
            (self._runs / run_id).unlink(missing_ok=True)

    def close(self) -> None:
        self._clear(self._store.run_id)
        self._daemon.api.close()

    def _ulimits(self, system: System) -> Ulimits:
        """Return the resource limits that the daemon gives, as read once inside a container."""
        with self._lock:
            if self._known_ulimits is None:
                contents = self._views.contents(replace(system, places=()))
                command = ["/bin/bash", "-c", 'echo "$(</proc/self/limits)"']
                if not (table := self._views.output_as_step(contents, command)).strip():
                    self.try_sandbox()  # which may know why
                    product = self._daemon.product
                    raise EngineError(f"{product} could not read a container's resource limits")
                self._known_ulimits = Ulimits.parse(table)
            return self._known_ulimits

    def _copy_folders_back(self, image: str, container: str, folders: Sequence[Folder]) -> None:
        host = {"volumes_from": [f"{container}:ro"]}
        for folder in (each for each in folders if each.comes_back):
            inner = filter(None, (each.below(folder.target) for each in folders))
            left_out = [re.sub(r"[*?[\\]", r"\\\g<0>", name) for name in inner]
            # The API's own archives cut times to whole seconds, which would mislead make.
            command = ["tar", "--create", "--format=posix", "--directory", folder.target]
            command += ["--anchored", *(f"--exclude=./{name}/*" for name in left_out), "."]
            with self._store.temporary_folder() as staging, (staging / "tar").open("w+b") as file:
                with self._daemon.container(image, command, host=host, user="0") as packer:
                    if self._daemon.execute(packer, file).code != 0:
                        raise EngineError(f"could not copy {folder.target} out of the container")
                file.seek(0)
                # Unpack elsewhere and rename, so that a cache folder is never left half written.
                unpack_tar(file, staging / "files", self._daemon.stop.check)
                (staging / "files").chmod(0o755)
                self._store.discard(folder.source)
                (staging / "files").rename(folder.source)


def _gpu_route(info: Mapping[str, Any]) -> str | None:
    """Return how the daemon says that it provides GPUs. `gpus` finds out by trying."""
    if "nvidia" in (info.get("Runtimes") or {}):
        return "NVIDIA's runtime"
    devices = info.get("DiscoveredDevices") or ()
    return "CDI" if any("nvidia.com/gpu" in device.get("ID", "") for device in devices) else None


def _request_gpus(
    via: str, gpus: Sequence[Gpu], host: dict[str, Any], options: dict[str, Any]
) -> None:
    """Ask the NVIDIA runtime or CDI for some GPUs, or for all."""
    if via == "cdi":
        names = [gpu.uuid if gpu.uuid.startswith(nvidia.MIG) else gpu.index for gpu in gpus]
        devices = [f"nvidia.com/gpu={name}" for name in names or ["all"]]
        request = DeviceRequest(driver="cdi", device_ids=devices)
    else:
        uuids = [gpu.uuid for gpu in gpus]
        which: dict[str, Any] = {"device_ids": uuids} if gpus else {"count": -1}
        request = DeviceRequest(capabilities=[["gpu", "compute", "utility"]], **which)
        options["environment"] = {"NVIDIA_VISIBLE_DEVICES": ",".join(uuids) or "all"}
    host["device_requests"] = [request]
