"""Connect to a Docker or Podman daemon, and run containers that are always removed afterwards."""

import io
import re
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from typing import Any

import docker
import docker.errors
from docker.auth import INDEX_NAME
from docker.utils.socket import frames_iter

from cudabox.context.cancellation import POLL_SECONDS, in_background
from cudabox.context.machine import is_this_machine
from cudabox.engine import terminal
from cudabox.engine.docker.account import Account
from cudabox.engine.docker.client import FAULTS, Client, DaemonHungError
from cudabox.engine.interface import Exit, Sink
from cudabox.engine.nvidia import driver_too_old
from cudabox.engine.programs import require_new_enough
from cudabox.engine.stopwatch import Stopwatch
from cudabox.model.errors import EngineError, NoSuchEngineError
from cudabox.model.processors import usual_name
from cudabox.store.store import Store

LABEL = "cudabox"
RUN_LABEL = "cudabox.run"

_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "no_proxy")
_CONNECT_SECONDS = 10
_SLOW_CALL_SECONDS = 1800  # importing a toolkit on a slow disk


class Daemon:
    def __init__(self, store: Store, own_podman: str | None = None) -> None:
        """Connect to Docker, or to the Podman service of this run at the address `own_podman`."""
        self.store = store
        self.stop = store.context.stop
        self.product = "Podman" if own_podman else "Docker"
        environment = {"DOCKER_HOST": own_podman} if own_podman else None
        try:
            client = self.stop.call(
                lambda: docker.from_env(timeout=_CONNECT_SECONDS, environment=environment)
            )
            # A socket has no proxy and no login, and looking for them slows each call down.
            client.api.trust_env = not client.api.base_url.startswith("http+docker://")
            self.info: dict[str, Any] = self.stop.call(client.api.info)
        except (*FAULTS, OSError, ValueError) as error:
            if own_podman:
                message = f"Podman does not work here ({error})"
                raise EngineError(message, hint="see `podman info`") from None
            denied = "Permission denied" in str(error)
            message = "you may not use the Docker daemon" if denied else "no Docker daemon answers"
            hint = "join the `docker` group" if denied else "start it, or check DOCKER_HOST"
            if is_this_machine(store.context.machine):
                hint += "; or use --engine bubblewrap"
            raise NoSuchEngineError(message, hint=hint) from None
        self.is_podman = "BuildahVersion" in self.info
        security = self.info.get("SecurityOptions") or ()
        # Podman before 4.6 reports this only in the field `Rootless`.
        self.is_rootless = bool(self.info.get("Rootless")) or "name=rootless" in security
        self.maps_users = self.is_rootless or "name=userns" in security  # into a user namespace
        keeps_ids = self.is_rootless and own_podman is not None
        self.account = Account.of_user(is_mapped=self.maps_users, keeps_ids=keeps_ids)
        try:
            self._check_processor_and_version()
        except EngineError:
            client.close()
            raise
        client.api.timeout = _SLOW_CALL_SECONDS
        self.api: Any = Client(client.api, self.stop)

    def _check_processor_and_version(self) -> None:
        expected = self.store.context.machine
        if (machine := usual_name(self.info.get("Architecture", expected))) != expected:
            raise EngineError(
                f"the Docker daemon runs on {machine}, where {expected} was expected",
                hint="name it in DOCKER_HOST by an ssh:// or tcp:// address",
            )
        product = "Podman" if self.is_podman else "Docker"
        require_new_enough(product, self.info.get("ServerVersion", ""))

    @property
    def identity(self) -> object:
        """A value that tells this daemon from any other that uses the same cache."""
        if self.is_podman:  # Podman invents a new ID for each request
            return self.info["Name"], self.info["DockerRootDir"]
        return self.info.get("ID")

    @property
    def gives_every_image_a_digest(self) -> bool:
        """Whether local builds have digests too. In Docker's older store they have none."""
        return self.is_podman or "io.containerd.snapshotter" in str(self.info.get("DriverStatus"))

    def short_names(self, names: Sequence[str] | None) -> list[str]:
        """Return an image's tags or digests without the default registry that Podman adds."""
        real_names = [name for name in names or () if name != "<none>:<none>"]
        if not self.is_podman:
            return real_names
        default_registry = rf"^(localhost|{re.escape(INDEX_NAME)}(/library)?)/"
        return [re.sub(default_registry, "", name) for name in real_names]

    @contextmanager
    def faults(self, doing: str) -> Iterator[None]:
        """Turn the SDK's exceptions into an `EngineError` that says what it was `doing`."""
        try:
            yield
        except docker.errors.APIError as error:
            reason = str(error.explanation)
            if needed := re.search(r"unsatisfied condition: cuda>=([\d.]*\d)", reason):
                raise driver_too_old(needed[1], "this machine's driver") from None
            raise EngineError(f"{self.product} could not {doing}: {reason}") from None
        except DaemonHungError:
            message = f"the {self.product} daemon has stopped answering"
            raise EngineError(message, hint="restart it, or use --engine bubblewrap") from None
        except (*FAULTS, ConnectionError):
            message = f"the {self.product} daemon went away when asked to {doing}"
            raise EngineError(message, hint="check that it is running, and run again") from None

    @contextmanager
    def container(
        self, image: str, command: Sequence[str], *, host: dict[str, Any], **options: Any
    ) -> Iterator[str]:
        """Create a container, yield its id, and remove it. `host` has the SDK's host options."""
        self.stop.check()
        host = {"network_mode": "none", "log_config": {"type": "none"}} | host
        # An image's NVIDIA_VISIBLE_DEVICES=all would bring GPUs in where `nvidia` is the default
        # runtime. The step itself starts from an empty environment.
        overrides = {"NVIDIA_VISIBLE_DEVICES": "void", "BASH_ENV": "", "LD_PRELOAD": ""}
        if self.is_podman:
            # Podman would otherwise wait ten seconds before it removes a running container.
            options["stop_signal"] = "SIGKILL"
            # Podman passes proxy logins on, and a step could read them in /proc/1/environ.
            overrides |= dict.fromkeys((*_PROXIES, *map(str.upper, _PROXIES)), "")
            # Under SELinux, a container could not read the folders that are bound into it.
            host["security_opt"] = [*host.get("security_opt", ()), "label=disable"]
        options["environment"] = overrides | options.get("environment", {})
        with self.faults("create a container"):
            # Bypass the SDK for this option, since it rejects Podman's value `keep-id`.
            users = {"UsernsMode": host.pop("userns_mode")} if "userns_mode" in host else {}
            created = self.api.create_container(
                image,
                entrypoint=list(command[:1]),
                command=list(command[1:]),
                labels={LABEL: "", RUN_LABEL: self.store.run_id},
                host_config=self.api.create_host_config(**host) | users,
                use_config_proxy=False,
                working_dir="/",
                healthcheck={"test": ["NONE"]},
                **options,
            )
        try:
            yield created["Id"]
        finally:
            self._remove(created["Id"])

    def output(
        self, image: str, command: Sequence[str], host: dict[str, Any], **options: Any
    ) -> str:
        """Return what a command prints in a container that has no network."""
        output, options = io.BytesIO(), options | {"network_disabled": True}
        with self.container(image, command, host=host, **options) as container:
            self.execute(container, output)
        return output.getvalue().decode(errors="replace")

    def inspect_image(self, reference: str) -> dict[str, Any] | None:
        with self.faults("look for an image"), suppress(docker.errors.NotFound):
            return dict(self.api.inspect_image(reference))
        return None

    def _remove(self, container: str) -> None:
        with suppress(*FAULTS):
            self.api.remove_container(container, force=True, v=True)

    def remove_containers(self, run_id: str) -> bool:
        """Remove a run's containers and temporary images. Return whether none is left."""
        label = {"label": f"{RUN_LABEL}={run_id}"}
        with suppress(*FAULTS):
            found = self.api.containers(all=True, filters=label)
            for container in found:
                self._remove(container["Id"])
            if run_id != self.store.run_id:  # a killed run may have left a temporary image
                for image in self.api.images(filters=label):
                    # Ours have one layer and no tag. The user's `docker commit` has the label too.
                    is_import = len(self.api.history(image["Id"])) == 1
                    if is_import and not self.short_names(image["RepoTags"]):
                        self.api.remove_image(image["Id"])
            return not (found and self.api.containers(all=True, filters=label))
        return False

    def execute(
        self, container: str, output: Sink, timeout: float | None = None, errors: Sink | None = None
    ) -> Exit:
        """Start a container, and copy its standard output and error until it ends."""
        with self.faults("run a container"):
            with self.api.output(container, stderr=bool(errors), demux=True) as stream:
                self.api.start(container)
                stopwatch = Stopwatch(timeout)
                in_time = self._copy(stream, (output, errors), stopwatch)
            if not in_time:
                with suppress(docker.errors.APIError):  # it may just have ended
                    self.api.kill(container)
            self.stop.call(lambda: self.api.wait(container))
            state = self.api.inspect_container(container)["State"]
        # An older Podman says "stopped" until it has cleared up after a container.
        if state["Error"] or state["Status"] not in ("exited", "stopped"):
            reason = state["Error"] or state["Status"]
            raise EngineError(f"{self.product} lost the container: {reason}")
        return Exit(
            state["ExitCode"],
            stopwatch.seconds,
            timed_out=not in_time,
            out_of_memory=state["OOMKilled"],
            was_suspended=in_time and stopwatch.is_over_in_wall_time,
        )

    def attach(self, container: str, has_terminal: bool) -> int:
        """Start a container on this process's standard streams."""

        def send(chunk: bytes) -> None:
            connection = getattr(stream, "_sock", stream)
            if chunk:
                connection.sendall(chunk)
            elif not has_terminal:  # an empty chunk is the end of the input
                # Call the plain socket's method, since a TLS socket's would also stop reading.
                kind = socket.socket if isinstance(connection, socket.socket) else type(connection)
                kind.shutdown(connection, socket.SHUT_WR)

        def resize(rows: int, columns: int) -> None:
            with suppress(docker.errors.APIError):  # it may just have ended
                self.api.resize(container, rows, columns)

        with self.faults("run a container"):
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            stream = self.api.attach_socket(container, streams)
            self.api.start(container)
            output = frames_iter(stream, has_terminal)  # type: ignore[no-untyped-call]
            terminal.relay(output, send, resize if has_terminal else None, self.stop)
            return int(self.stop.call(lambda: self.api.wait(container))["StatusCode"])

    def _copy(self, stream: Iterator[Any], sinks: Sequence[Sink | None], timer: Stopwatch) -> bool:
        """Write each of a container's streams to its sink. Return whether they ended in time."""
        # The copying thread may outlive this call, and must not write to a closed sink then.
        writing, abandoned = threading.Lock(), False

        def copy() -> None:
            for chunks in stream:
                for sink, chunk in zip(sinks, chunks, strict=True):
                    with writing:
                        if sink and chunk and not abandoned:
                            sink.write(chunk)

        copying = in_background(copy)
        try:
            while not wait([copying], POLL_SECONDS).done:
                self.stop.check()
                if timer.has_run_out():
                    return False
        finally:
            with writing:
                abandoned = True
        copying.result()
        timer.tick()
        return True
