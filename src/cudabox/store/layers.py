"""Unpack a container image's layers into a folder, with no daemon and no root."""

import os
import posixpath
import stat
from collections.abc import Callable
from pathlib import Path
from typing import IO

from cudabox.model.errors import UnavailableError
from cudabox.store.archives import Unpacker, unpack_tar
from cudabox.store.store import remove_tree

# In a layer, `.wh.NAME` deletes NAME, and this "opaque" marker hides its folder's earlier content.
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_SYMLINK_HOPS = 40  # as in Linux


def resolve_in(root: Path, path: str) -> str:
    """Resolve the symlinks among a path's parents as a chroot in `root` would."""
    resolved, pending, hops = "/", path.split("/"), 0
    while pending:
        candidate = posixpath.normpath(posixpath.join(resolved, pending.pop(0)))
        on_host = root / candidate.lstrip("/")
        if pending and os.path.islink(on_host):
            hops += 1
            if hops > _MOST_SYMLINK_HOPS:
                raise UnavailableError(f"the links that lead to {path} go in a circle")
            target = os.readlink(on_host)
            pending[:0] = target.split("/")
            resolved = "/" if target.startswith("/") else resolved
        else:
            resolved = candidate
    return resolved


def apply_layer(layer: Path, root: Path, checkpoint: Callable[[], None]) -> None:
    with layer.open("rb") as file:
        is_zstd = file.read(len(_ZSTD_MAGIC)) == _ZSTD_MAGIC
        file.seek(0)
        unpack_tar(unzstd(file) if is_zstd else file, root, checkpoint, _LayerUnpacker)


def unzstd(file: IO[bytes]) -> IO[bytes]:
    import zstandard

    return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)


class _LayerUnpacker(Unpacker):
    """Unpacks a layer over the earlier ones. Its `.wh.` members ("whiteouts") delete files."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._added: set[str] = set()  # the paths that this layer has written, with their parents

    def _destination(self, name: str) -> str:
        parent, base = posixpath.split(posixpath.normpath(f"/{name.lstrip('/')}"))
        if parent not in self._real_parents:
            self._real_parents[parent] = self._root + resolve_in(Path(self._root), f"{parent}/.")
        return os.path.normpath(os.path.join(self._real_parents[parent], base))

    def _cleared_path(self, name: str) -> str:
        path = self._destination(name)
        if path == self._root:
            raise UnavailableError("a layer of the image replaces its root")
        self._remove(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self._mark_added(path)
        return path

    def _mark_added(self, path: str) -> None:
        while path != self._root and path not in self._added:
            self._added.add(path)
            path = os.path.dirname(path)

    def _remove(self, path: str) -> None:
        if not os.path.lexists(path):
            return
        if stat.S_ISDIR(os.lstat(path).st_mode):
            remove_tree(Path(path))
            for folder in list(self._folders):
                if f"{folder}/".startswith(f"{path}/"):
                    del self._folders[folder]
        else:
            os.unlink(path)
        self._real_parents.clear()

    def _remove_earlier_layers(self, folder: str) -> None:
        for path in (f"{folder}/{name}" for name in os.listdir(folder)):
            if path not in self._added:
                self._remove(path)
            elif stat.S_ISDIR(os.lstat(path).st_mode):
                self._remove_earlier_layers(path)

    def folder(self, name: str, mode: int, mtime: int) -> None:
        path = self._destination(name)
        if os.path.lexists(path) and not stat.S_ISDIR(os.lstat(path).st_mode):
            self._remove(path)
        self._mark_added(path)
        # One user owns it all, and must be able to read and to remove it.
        super().folder(name, mode | stat.S_IRWXU, mtime)

    def file(self, name: str, content: IO[bytes], mode: int, mtime: int) -> None:
        parent, base = os.path.split(self._destination(name))
        if base == _OPAQUE:
            if os.path.isdir(parent):
                self._remove_earlier_layers(parent)
        elif base.startswith(_WHITEOUT):
            if (hidden := base.removeprefix(_WHITEOUT)) not in ("", ".", ".."):
                self._remove(f"{parent}/{hidden}")
        else:
            super().file(name, content, mode | stat.S_IRUSR, mtime)
