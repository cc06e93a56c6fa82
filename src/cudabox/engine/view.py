"""Build a root file system with some paths hidden and others added, without copying it.

An overlay mount would do this, but many clusters and CI containers allow none. So each folder whose
listing must change is rebuilt in a "skeleton" of empty mount points, and its unchanged entries are
bind-mounted there. For example, hiding /usr/local/cuda rebuilds /, /usr and /usr/local, and binds
/etc, /usr/bin and the rest. A path is "masked" by mounting an empty file or folder over it.
"""

import os
import posixpath
import stat
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from cudabox.engine.interface import Mount, System
from cudabox.model.environment import HOME, HOSTNAME, WORK
from cudabox.store.layers import resolve_in
from cudabox.store.store import Store, digest_of

# The lines of a sandbox's /etc/hosts.
LOOPBACK_NAMES = b"127.0.0.1 localhost\n::1 localhost"
OWN_NAME = f"\n127.0.0.1 {HOSTNAME}\n".encode()

WRITABLE = (WORK, HOME, "/tmp")
_ENGINE_FOLDERS = (*WRITABLE, "/var/tmp", "/proc", "/dev", "/sys")

# Every mount slows the sandbox's start. Past this many, a folder's files are links to one mount.
_MAX_FILE_MOUNTS = 24
_HELPER_FOLDER = "/.cudabox"


@dataclass(frozen=True)
class View:
    """A system as a sandbox mounts it: a root folder of mount points, and the binds over it."""

    skeleton: Path
    binds: tuple[Mount, ...]  # in mounting order, which ends with the system's own mounts
    # If no folder had to be rebuilt, this is the same view with the root in place of the skeleton.
    direct: "View | None" = None


class Views:
    """Composes each system once in a run, in the run's scratch folder."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._composed: dict[str, View] = {}
        self._lock = threading.Lock()

    def of(self, system: System) -> View:
        key = digest_of(system.identity)
        with self._lock:
            if key not in self._composed:
                self._composed[key] = _Composer(system, self._store.new_folder()).view()
            return self._composed[key]


class _Composer:
    """Builds one `View`: rebuilds the folders that must differ, and binds all the others."""

    def __init__(self, system: System, skeleton: Path) -> None:
        root = self._root = system.folder
        self._skeleton = skeleton
        self._mounts = [
            replace(mount, target=resolve_in(root, mount.target)) for mount in system.mounts
        ]
        self._files = {resolve_in(root, path): content for path, content in system.files.items()}
        self._links = {resolve_in(root, path): target for path, target in system.links.items()}
        self._hidden = {resolve_in(root, path) for path in system.hidden}
        # Mask hidden programs: rebuilding bin may change the real paths by which others find data.
        self._masked = {path for path in self._hidden if Path(path).parent.name in ("bin", "sbin")}
        self._places = (*_ENGINE_FOLDERS, *(resolve_in(root, path) for path in system.places))
        added = {*self._places, *self._files, *(mount.target for mount in self._mounts)}
        self._not_from_root = added | set(self._links) | (self._hidden - self._masked)
        changed = self._not_from_root - {path for path in added if self._can_mount_over(path)}
        self._rebuilt = {str(parent) for path in changed for parent in Path(path).parents}

    def view(self) -> View:
        root_binds, binds = self._rebuild("/"), []
        for path in self._places:  # the empty folders over which a job's own are mounted
            self._mount_point(path, is_folder=True)
        for mount in self._mounts:
            self._mount_point(mount.target, mount.source.is_dir())
        for path, target in self._links.items():
            link = self._mount_point(posixpath.dirname(path), is_folder=True) / Path(path).name
            link.symlink_to(target)
        for path, content in self._files.items():
            self._mount_point(path, is_folder=False).write_bytes(content)
            if str(Path(path).parent) not in self._rebuilt:
                binds.append(Mount(self._skeleton / path.lstrip("/"), path))
        for path in filter(self._is_non_link, sorted(self._masked)):
            binds.append(self._mask(self._on_host(path), path))
        for folder, _, _ in os.walk(self._skeleton):
            os.chmod(folder, 0o755)
        binds += self._mounts
        can_bind_root = self._root != Path("/") and stat.S_IMODE(self._root.stat().st_mode) == 0o755
        direct = View(self._root, tuple(binds)) if can_bind_root and not self._rebuilt else None
        return View(self._skeleton, (*root_binds, *binds), direct)

    def _on_host(self, path: str) -> Path:
        return self._root / path.lstrip("/")

    def _is_non_link(self, path: str) -> bool:
        return os.path.exists(self._on_host(path)) and not self._on_host(path).is_symlink()

    def _can_mount_over(self, path: str) -> bool:
        return self._is_non_link(path) and not any(map(Path(path).is_relative_to, self._hidden))

    def _rebuild(self, folder: str) -> list[Mount]:
        """Recreate a folder's listing in the skeleton, and return the binds that fill it."""
        original, copy = self._on_host(folder), self._mount_point(folder, is_folder=True)
        binds, files, changed = [], [], []
        for name in sorted(os.listdir(original)):
            path, entry = posixpath.join(folder, name), original / name
            if path in self._not_from_root:
                if self._is_non_link(path):
                    changed.append(name)
            elif entry.is_symlink():
                (copy / name).symlink_to(os.readlink(entry))
            elif entry.is_dir() and path in self._rebuilt:
                changed.append(name)
                binds += self._rebuild(path)
            elif entry.is_dir():
                (copy / name).mkdir()
                binds.append(Mount(entry, path))
            elif entry.is_file():
                files.append(name)
        if self._root != Path("/"):  # a root in the cache can be hard-linked, which needs no mount
            for name in files:
                os.link(original / name, copy / name)
            return binds
        if len(files) <= _MAX_FILE_MOUNTS:
            for name in files:
                (copy / name).touch()
            return binds + [Mount(original / name, posixpath.join(folder, name)) for name in files]
        # Bind the whole folder elsewhere, link to its files, and mask there what must not be seen.
        whole_folder = f"{_HELPER_FOLDER}/{folder.replace('/', '-')}"
        self._mount_point(whole_folder, is_folder=True)
        for name in files:
            (copy / name).symlink_to(f"{whole_folder}/{name}")
        masks = [self._mask(original / name, f"{whole_folder}/{name}") for name in changed]
        return [*binds, Mount(original, whole_folder), *masks]

    def _mask(self, original: Path, target: str) -> Mount:
        name = "empty-folder" if original.is_dir() else "empty-file"
        return Mount(self._mount_point(f"{_HELPER_FOLDER}/{name}", original.is_dir()), target)

    def _mount_point(self, path: str, is_folder: bool) -> Path:
        point = self._skeleton / path.lstrip("/")
        (point if is_folder else point.parent).mkdir(parents=True, exist_ok=True)
        if not is_folder:
            point.touch()
            point.chmod(0o644)
        return point
