"""Choose the image and the bind mounts that give a Docker container a system (its root files).

If the daemon shares this file system, the image is a small stub, and /usr and the toolkit are bound
from the cache. A remote daemon cannot see those folders, so they are copied into the image.
"""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.images import Images
from cudabox.engine.interface import DaemonImage, Mount, System
from cudabox.engine.view import Views
from cudabox.model.environment import WORK
from cudabox.model.errors import EngineError
from cudabox.store.store import digest_of

# Binding /usr saves copying nearly all of a system, and is faster than the storage driver.
_USR = "usr"
# dpkg's database is most of the rest, and it changes with every package that is added.
_PACKAGE_DATABASE = "var/lib/dpkg"


@dataclass(frozen=True)
class Contents:
    """What a container is made of."""

    image: str
    binds: Sequence[Mount] = ()
    is_shared: bool = True  # whether the daemon sees the cache


class SystemViews:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.images = Images(daemon)
        self._store = daemon.store
        self._visible: dict[Path, bool] = {}
        self._views = Views(daemon.store)
        self._host_contents: dict[str, Contents] = {}
        self._lock = threading.RLock()

    def contents(
        self, system: System, with_driver: System | None = None, *, as_image: bool = False
    ) -> Contents:
        """Return the image and the binds that give a container this system.

        `with_driver` is the system plus the mounts of the GPU driver's libraries. `as_image` keeps
        /usr in the image, for NVIDIA's runtime and CDI, which write the driver's files there.
        """
        with_driver = with_driver or system
        if system.is_host:
            return self._contents_for_host(replace(with_driver, places=()))
        # `places` are mount points. Only volumes need them in the image, to inherit their owner.
        places, system = system.places, replace(system, places=())
        # This is lazy, because `sees` caches its answers and then needs no container.
        bare_contents = partial(self._without_mounts, system)
        if is_shared := self.sees(self._store.root, bare_contents):
            root = self._store.root
            outside = [mount for mount in system.mounts if not mount.source.is_relative_to(root)]
            copied = [mount for mount in outside if not self.sees(mount.source, bare_contents)]
        else:
            copied = list(system.mounts)
        if is_shared and not (copied or as_image) and _can_bind_usr(system):
            binds = [*_package_database(system), *self._usr_and_mounts(with_driver)]
            return Contents(bare_contents().image, binds)
        binds = [mount for mount in with_driver.mounts if mount not in copied]
        image = self.images.of_system(system, [mount for mount in copied if not mount.is_writable])
        if places and not is_shared:  # a layer of its own, so that the toolkit is copied once
            image = self.images.of_system(System(DaemonImage(image), image, places=places))
        return Contents(image, binds, is_shared)

    def sees(self, path: Path, bare_contents: Callable[[], Contents]) -> bool:
        """Whether a bind of this path has the same inode and owner in a container as here."""
        with self._lock:
            if path not in self._visible:
                target = WORK if path.is_dir() else "/tmp/file"
                command = ["/bin/sh", "-c", f"ls {target} >/dev/null && stat -c %d:%i:%u {target}"]
                contents = bare_contents()
                contents = replace(contents, binds=(*contents.binds, Mount(path, target)))
                try:
                    in_container = self.output_as_step(contents, command)
                except EngineError:
                    with self.daemon.faults("run a container"):
                        self.daemon.api.ping()  # raises if the daemon failed, and not the bind
                    in_container = ""
                on_host = os.stat(path)
                expected = f"{on_host.st_dev}:{on_host.st_ino}:{on_host.st_uid}"
                self._visible[path] = in_container.strip() == expected
            return self._visible[path]

    def output_as_step(self, contents: Contents, command: Sequence[str]) -> str:
        """Return the output of a command that has a step's user and privileges."""
        mounts = [bind_option(bind.source, bind.target) for bind in contents.binds]
        host = {**self.daemon.account.host_options, "mounts": mounts}
        return self.daemon.output(contents.image, command, host, user=self.daemon.account.user)

    def _without_mounts(self, system: System) -> Contents:
        if not _can_bind_usr(system):
            return Contents(self.images.of_system(system))
        binds = [Mount(system.folder / _USR, f"/{_USR}"), *_package_database(system)]
        emptied = [bind.target.lstrip("/") for bind in binds]
        return Contents(self.images.of_system(system, emptied=emptied), binds)

    def _usr_and_mounts(self, system: System) -> list[Mount]:
        """Return the binds that make up /usr with what is laid over it, and the system's own."""
        view, usr = self._views.of(system), f"/{_USR}"
        split = len(view.binds) - len(system.mounts)  # the system's own mounts come last
        binds = [bind for bind in view.binds[:split] if Path(bind.target).is_relative_to(usr)]
        if all(mount.target != usr for mount in binds):  # /usr was rebuilt from mount points
            binds.insert(0, Mount(view.skeleton / _USR, usr))
        return [*binds, *view.binds[split:]]

    def _contents_for_host(self, system: System) -> Contents:
        key = digest_of(system.identity)
        with self._lock:
            if key not in self._host_contents:
                view = self._views.of(system)
                contents = Contents(self.images.of_skeleton(view.skeleton), view.binds)
                needed = (self._store.root, Path("/usr"))
                if not all(self.sees(path, lambda: contents) for path in needed):
                    message = "`os: host` needs a Docker daemon that sees this file system"
                    raise EngineError(message, hint="use --engine bubblewrap")
                self._host_contents[key] = contents
            return self._host_contents[key]


def _can_bind_usr(system: System) -> bool:
    return isinstance(system.root, Path) and not (system.root / _USR).is_symlink()


def _package_database(system: System) -> list[Mount]:
    """Return the bind for dpkg's database, unless it is absent or behind a symbolic link."""
    folder = system.folder.resolve() / _PACKAGE_DATABASE
    is_real = folder.is_dir() and os.path.realpath(folder) == str(folder)
    return [Mount(system.folder / _PACKAGE_DATABASE, f"/{_PACKAGE_DATABASE}")] if is_real else []


def bind_option(source: Path, target: str, *, read_only: bool = True) -> dict[str, object]:
    return {"Type": "bind", "Source": str(source), "Target": target, "ReadOnly": read_only}
