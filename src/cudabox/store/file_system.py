"""Identify the cache's file system, and lock files on it. On a cluster, hosts share it."""

import fcntl
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

_SHARED = re.compile(r"nfs4?|lustre|gpfs|beegfs|ceph|panfs|wekafs|gfs2|ocfs2|cifs|smb3|fuse\b.*")
# Mount options with which a lock stays on its host, or fails: nfs(5), mount.lustre(8), gfs2(5).
_OPTIONS_THAT_BREAK_LOCKS = {
    *("nolock", "local_lock=all", "local_lock=flock"),
    *("localflock", "noflock", "localflocks"),
}


@dataclass(frozen=True)
class FileSystem:
    kind: str = ""
    options: frozenset[str] = frozenset()

    @property
    def is_shared(self) -> bool:
        return bool(_SHARED.fullmatch(self.kind))

    @property
    def option_against_locks(self) -> str | None:
        return min(self.options & _OPTIONS_THAT_BREAK_LOCKS, default=None)

    @contextmanager
    def try_lock(self, file: Path) -> Iterator[bool]:
        if self.kind == "gpfs":  # its flock stays on one host, and its fcntl locks do not
            with file.open("ab") as opened:
                yield _lock_by_fcntl(opened.fileno())
            return
        lock = FileLock(file, thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def catch_up(self, folder: Path) -> None:
        """Make the files that other hosts have added to this folder's subfolders visible here.

        NFS remembers for up to a minute that a name is absent, unless its folder is opened.
        """
        if self.is_shared and folder.is_dir():
            for subfolder in folder.iterdir():
                with suppress(OSError):
                    os.close(os.open(subfolder, os.O_RDONLY | os.O_DIRECTORY))


def _lock_by_fcntl(descriptor: int) -> bool:
    """Try for a lock that belongs to the open file, as flock's does, and so excludes threads."""
    whole_file = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)  # a struct flock
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, whole_file)
    except (BlockingIOError, PermissionError):
        return False
    return True


@cache
def file_system_of(path: Path) -> FileSystem:
    try:
        return find_file_system(path, os.fsdecode(Path("/proc/self/mounts").read_bytes()))
    except OSError:
        return FileSystem()


def find_file_system(path: Path, mounts: str) -> FileSystem:
    """Find the path's deepest mount in /proc/self/mounts. Of stacked mounts, the last wins."""
    found, depth = FileSystem(), 0
    # A space is written \040.
    for escaped, kind, options in re.findall(r"(?m)^\S* (\S+) (\S+) (\S+)", mounts):
        point = re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), escaped).rstrip("/")
        if f"{path}/".startswith(f"{point}/") and len(point) >= depth:
            found, depth = FileSystem(kind, frozenset(options.split(","))), len(point)
    return found
