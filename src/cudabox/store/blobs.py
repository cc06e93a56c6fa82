"""Blobs: the cache's files, each stored under its SHA-256 and checked against it before use."""

import fcntl
import hashlib
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from cudabox.context.cancellation import Stop
from cudabox.model.errors import CudaboxError
from cudabox.store.store import Store

_CHUNK_BYTES = 1 << 20
# Up to this size, a file is read once and written from memory. A reflink would save little.
_SMALL_FILE_BYTES = 1 << 14
_FICLONE = 0x40049409  # the ioctl for a reflink, which fcntl names only from Python 3.12


class DamagedError(CudaboxError):
    """A blob is gone, or was damaged and has been removed."""

    def __init__(self, store: Store, digest: str) -> None:
        super().__init__(
            "this file of the cache is lost or damaged",
            hint="run again, and it is made anew",
            where=blob_path(store, digest),
        )


def blob_path(store: Store, digest: str) -> str:
    return f"{store.root}/blobs/{digest[:2]}/{digest}"


def has_blob(store: Store, digest: str, size: int) -> bool:
    """Whether a blob of this size is there. This is quick, and misses other damage."""
    try:
        return os.stat(blob_path(store, digest)).st_size == size
    except OSError:
        return False


def is_intact(store: Store, digest: str) -> bool:
    """Whether a blob matches its digest. A damaged one is removed, so that it is stored again."""
    path = blob_path(store, digest)
    try:
        mark = _change_mark_of(path)
    except OSError:
        return False
    if store.verified_blobs.get(digest) == mark:  # verified earlier, and untouched since
        return True
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        if _digest(store.context.stop, file) == digest:
            store.verified_blobs[digest] = mark
            return True
    with suppress(OSError):
        if _change_mark_of(path) == mark:  # otherwise another run has just replaced it
            os.unlink(path)
    return False


def read_blob(store: Store, digest: str) -> bytes | None:
    return Path(blob_path(store, digest)).read_bytes() if is_intact(store, digest) else None


def move_in(store: Store, path: Path | str) -> str:
    """Move a file from the scratch folder into the store, and return its digest."""
    os.chmod(path, 0o644)
    with open(path, "rb", buffering=0) as file:
        digest = _digest(store.context.stop, file)
    # Checking an existing copy is cheaper than replacing it, which makes ext4 flush the file.
    if is_intact(store, digest):
        os.unlink(path)
        return digest
    _rename_into_place(store, path, digest)
    store.verified_blobs[digest] = _change_mark_of(blob_path(store, digest))
    return digest


def _rename_into_place(store: Store, draft: Path | str, digest: str) -> None:
    target = blob_path(store, digest)
    try:
        os.replace(draft, target)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(draft, target)


def copy_in(store: Store, file: BinaryIO) -> tuple[str, int]:
    """Store a copy of the file. Return the copy's digest and size, even if the file changes."""
    if (content := _read_if_small(file.fileno())) is not None:
        digest = hashlib.sha256(content).hexdigest()
        if not has_blob(store, digest, len(content)):
            _write_new(draft := store.new_name(), content, 0o644)
            _rename_into_place(store, draft, digest)
        return digest, len(content)
    file.seek(0)
    digest, size = _digest(store.context.stop, file), file.tell()
    if has_blob(store, digest, size):
        return digest, size
    copy = store.new_path()
    _copy(file, copy)
    size = copy.stat().st_size
    return move_in(store, copy), size


def copy_blob(store: Store, digest: str, path: Path | str, mode: int, mtime: int) -> None:
    if (content := _read_small_blob(store, digest)) is not None:
        _write_new(path, content, mode, mtime)
        return
    if not is_intact(store, digest):
        raise DamagedError(store, digest)
    with open(blob_path(store, digest), "rb", buffering=0) as blob:
        _copy(blob, path)
    os.chmod(path, mode)
    os.utime(path, ns=(mtime, mtime))


def _read_small_blob(store: Store, digest: str) -> bytes | None:
    """Return a blob's bytes, or None if it is large, absent or damaged."""
    try:
        descriptor = os.open(blob_path(store, digest), os.O_RDONLY)
        try:
            content = os.read(descriptor, _SMALL_FILE_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == digest else None


def _read_if_small(descriptor: int) -> bytes | None:
    content = os.pread(descriptor, _SMALL_FILE_BYTES, 0)
    # A short read need not be the file's end.
    return None if os.pread(descriptor, 1, len(content)) else content


def _write_new(path: Path | str, content: bytes, mode: int, mtime: int | None = None) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    try:
        os.fchmod(descriptor, mode)
        while content:
            content = content[os.write(descriptor, content) :]
        if mtime is not None:
            os.utime(descriptor, ns=(mtime, mtime))
    finally:
        os.close(descriptor)


def _copy(file: BinaryIO, path: Path | str) -> None:
    """Copy by a reflink where the file system has them, which takes no space until a write."""
    with open(path, "wb") as copy:
        with suppress(OSError):
            if sys.platform == "linux":
                fcntl.ioctl(copy, _FICLONE, file.fileno())
                return
        file.seek(0)
        shutil.copyfileobj(file, copy, _CHUNK_BYTES)


def _digest(stop: Stop, file: BinaryIO) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(_CHUNK_BYTES):
        digest.update(chunk)
        if len(chunk) == _CHUNK_BYTES:
            stop.check()
    return digest.hexdigest()


def _change_mark_of(path: str) -> int:
    status = os.stat(path)
    return change_mark(status.st_ino, status.st_ctime_ns)


def change_mark(inode: int, change_time: int) -> int:
    """Pack inode and ctime into one number, which changes whenever the file is touched."""
    return change_time << 64 | inode  # one int takes less memory than a tuple


def add_blob(store: Store, content: bytes) -> str:
    (draft := store.new_path()).write_bytes(content)
    return move_in(store, draft)
