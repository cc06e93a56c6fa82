"""Notice that a folder of the cache is no longer as it was built, and build it again.

A seal is a JSON entry. Its `files` maps each path to [mode, size, checksum], `checked` is the time
of the last check, and `read` is when all files were last read. A check compares every mode and
size, but reads only the files whose ctime is later than `checked`.
"""

import hashlib
import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from cudabox.context.cancellation import Stop
from cudabox.context.context import Context
from cudabox.model.errors import CudaboxError
from cudabox.model.once import Once
from cudabox.store.kinds import KINDS, SEALS

_IN_SANDBOXES = {name for name, kind in KINDS.items() if kind.enters_sandboxes}

# A disk can spoil bytes with no trace in a file's status.
_READ_ALL_EVERY_SECONDS = 24 * 3600
_BETWEEN_CHECKS_SECONDS = 2
_WORTH_RESEALING_BYTES = 16 << 20
_MIN_BYTES_FOR_MEMO = 1 << 20
_LENT_MEMO_KEY = hashlib.sha256(b"lent checksums").hexdigest()
# The bits of a mode that are compared: the type, and those that survive a copy under any umask.
_MODE_BITS = 0o170500


class Damage(NamedTuple):
    what: str
    since: int  # when it happened, in nanoseconds


def seal_name(entry: Path) -> str:
    return f"{entry.parent.name}-{entry.name}"


class SealedStore(Protocol):
    """The part of the store that its seals use."""

    context: Context
    root: Path

    def clock(self) -> int: ...

    def discard(self, path: Path) -> None: ...

    def lock(self, name: str) -> AbstractContextManager[None]: ...

    def own_entries(self, kind: str) -> list[Path]: ...

    def path(self, kind: str, key: str) -> Path: ...

    def read_json(self, kind: str, key: str) -> Any: ...

    def write_json(self, kind: str, key: str, value: object) -> None: ...


class Seals:
    """Writes and checks the seals of one run's cache entries, and rebuilds damaged entries."""

    def __init__(self, store: SealedStore) -> None:
        self._store = store
        self._builders: dict[Path, Callable[[], object]] = {}
        self._once = Once()
        self._open_folders: list[int] = []
        self._unconfirmed: set[Path] = set()
        self._trusted_until: dict[Path, float] = {}
        self._lent_checksums: dict[tuple[int, int, int], object] = {}  # by `_identity`

    def close(self) -> None:
        while self._open_folders:
            os.close(self._open_folders.pop())

    def has(self, entry: Path) -> bool:
        return entry.exists() and self._store.path(SEALS, seal_name(entry)).exists()

    def seal(self, entry: Path, folder: Path) -> None:
        """Write the entry's seal from `folder`, which is the entry or is about to become it."""
        now, files = self._store.clock(), {}
        for name, status in _walk(folder):
            self._store.context.stop.check()
            known = self._lent_checksums.pop(_identity(status), None)
            files[name] = [*_mode_and_size(status), known or _checksum(f"{folder}/{name}", status)]
        seal = {"checked": now, "read": time.time(), "files": files}
        self._store.write_json(SEALS, seal_name(entry), seal)

    def lend(self, entries: Iterable[Path], checked_since: int) -> None:
        """Reuse these entries' checksums for a new entry into which their files were hard-linked.

        A new link changes a file's ctime, which would make the next check read gigabytes. Unlike a
        write, it leaves the mtime alone. A memo keeps the checksums of large files for any other
        entry that links to them.
        """
        lent = self._store.read_json("memos", _LENT_MEMO_KEY) or {}
        for entry in entries:
            now, seal = self._store.clock(), self._store.read_json(SEALS, seal_name(entry))
            files = {name: status for name, status in _walk(entry) if stat.S_ISREG(status.st_mode)}
            is_unwritten = all(status.st_mtime_ns < checked_since for status in files.values())
            if seal and is_unwritten and files.keys() <= seal["files"].keys():
                for name, status in files.items():
                    _, _, checksum = seal["files"][name]
                    self._lent_checksums[_identity(status)] = checksum
                    if status.st_size >= _MIN_BYTES_FOR_MEMO and status.st_ctime_ns < now:
                        lent[str(status.st_ino)] = [*_identity(status), checksum]
                self._store.write_json(SEALS, seal_name(entry), seal | {"checked": now})
        self._store.write_json("memos", _LENT_MEMO_KEY, lent)

    def can_rebuild(self, entry: Path, rebuild: Callable[[], object]) -> None:
        """Note how to build an entry again, should it turn out to be damaged."""
        self._builders[entry] = rebuild

    def require(self, paths: Iterable[Path]) -> None:
        """Raise if an entry that holds one of these paths was removed or replaced in this run.

        The first call for an entry also checks its files, and rebuilds it if it is damaged.
        """
        for entry in self._entries(paths):
            opened = self._once(entry, partial(self._repair_and_open, entry))
            if not (entry.exists() and os.path.samestat(opened, entry.stat())):
                raise _damaged_error(entry)

    def confirm(self, paths: Iterable[Path], may_wait: bool = False) -> None:
        """After a step fails, raise if one of these is damaged, so the project is not blamed."""
        entries = self._entries(paths)
        for entry in entries:
            if may_wait and time.monotonic() < self._trusted_until.get(entry, 0):
                self._unconfirmed.add(entry)  # failures in quick succession share a later check
            else:
                self.discard_if_damaged(entry, is_suspect=True)
                self._trusted_until[entry] = time.monotonic() + _BETWEEN_CHECKS_SECONDS
        self.require(entries)

    def confirm_later(self, paths: Iterable[Path]) -> None:
        """After a step passes, note these entries for one shared check in `confirm_passes`."""
        entries = self._entries(paths)
        self._unconfirmed.update(entries)
        self.require(entries)

    def confirm_passes(self) -> dict[Path, CudaboxError]:
        """Check the entries that `confirm_later` noted. Return an error for each damaged one."""
        errors = {}
        while self._unconfirmed:
            entry = self._unconfirmed.pop()
            try:
                self.discard_if_damaged(entry)
                self.require([entry])
            except CudaboxError as error:
                errors[entry] = error
        return errors

    def _entries(self, paths: Iterable[Path]) -> list[Path]:
        """Return the cache entries that hold these paths, of the kinds that sandboxes use."""
        return list(filter(None, (_entry_of(self._store.root, path) for path in paths)))

    def _repair_and_open(self, entry: Path) -> os.stat_result:
        self.discard_if_damaged(entry)
        if not entry.exists():
            if entry not in self._builders:
                raise _damaged_error(entry)
            self._builders[entry]()
        # Keeping the folder open reserves its inode, so a replacement is told by its own.
        self._open_folders.append(descriptor := os.open(entry, os.O_RDONLY))
        return os.fstat(descriptor)

    def discard_unless_sealed(self, entry: Path) -> None:
        """Discard an unsealed or damaged package, as what is built from it shares its files."""
        if os.path.lexists(entry) and not self.has(entry):
            with self._store.lock(seal_name(entry)):
                if not self.has(entry):
                    self._store.discard(entry)
        self.discard_if_damaged(entry)

    def discard_if_damaged(self, entry: Path, is_suspect: bool = False) -> None:
        """Discard a damaged entry, and the step results stored since.

        `is_suspect` says that a step has failed in it. Then, once a day, every file is read.
        """
        store = self._store
        with store.lock(seal_name(entry)):
            damage = self._find_damage(entry, is_suspect) if os.path.lexists(entry) else None
            if damage is None:
                return
            # Results first: if this run is killed in between, the damage is found again.
            results = store.own_entries("steps") if self._entries([entry]) else []
            for result in results:
                with suppress(FileNotFoundError):
                    if result.lstat().st_mtime_ns >= damage.since:
                        store.discard(result)
            store.discard(entry)
        where = f"{entry.parent.name}/{entry.name[:12]}"
        store.context.observer.note(f"dropped {where} from the cache, since {damage.what}")

    def _find_damage(self, entry: Path, is_suspect: bool) -> Damage | None:
        store = self._store
        if not entry.is_dir():
            return Damage("it is no longer a folder", entry.lstat().st_ctime_ns)
        if not self.has(entry):  # restored without it, as from a CI service's cache
            self.seal(entry, entry)
            return None
        now, seal = store.clock(), store.read_json(SEALS, seal_name(entry))
        if seal is None:
            return Damage("the list of its files is damaged", now)
        if is_suspect and time.time() - seal["read"] > _READ_ALL_EVERY_SECONDS:
            seal |= {"checked": 0, "read": time.time()}
        lent = store.read_json("memos", _LENT_MEMO_KEY) if seal["checked"] else None
        damage, bytes_touched = _compare(entry, seal, lent or {}, store.context.stop)
        if not damage and (bytes_touched > _WORTH_RESEALING_BYTES or not seal["checked"]):
            with suppress(OSError):  # it only spares the next check some reading
                store.write_json(SEALS, seal_name(entry), seal | {"checked": now})
        return damage


class BorrowedSeals(Seals):
    """The seals as a job on another host sees them.

    The run that sent the job checks and mends the entries. So jobs do not queue for a lock, and a
    host with a bad mount discards nothing for the rest.
    """

    def discard_if_damaged(self, entry: Path, is_suspect: bool = False) -> None:
        if is_suspect and self._find_damage(entry, is_suspect=False):
            raise _damaged_error(entry)


@lru_cache(maxsize=1024)  # every step asks several times
def _entry_of(root: Path, path: Path) -> Path | None:
    parts = path.relative_to(root).parts if path.is_relative_to(root) else ()
    return root.joinpath(*parts[:2]) if len(parts) >= 2 and parts[0] in _IN_SANDBOXES else None


def _damaged_error(entry: Path) -> CudaboxError:
    return CudaboxError(f"{entry} was damaged or removed", hint="run again to rebuild it")


def _compare(
    folder: Path, seal: dict[str, Any], lent: dict[str, Any], stop: Stop
) -> tuple[Damage | None, int]:
    """Return a folder's earliest damage, if it has any, and how many bytes were touched."""
    found, unseen, bytes_touched = [], dict(seal["files"]), 0
    for name, status in _walk(folder):
        expected = unseen.pop(name, None)  # its mode, size and checksum
        is_same = expected is not None and _mode_and_size(status) == expected[:2]
        if is_same and status.st_ctime_ns >= seal["checked"]:
            stop.check()
            bytes_touched += expected[1]
            is_vouched_for = lent.get(str(status.st_ino)) == [*_identity(status), expected[2]]
            is_same = is_vouched_for or _checksum(f"{folder}/{name}", status) == expected[2]
        if not is_same:
            verb = "changed" if expected else "added"
            found.append(Damage(f"{name} was {verb}", status.st_ctime_ns))
    for name in unseen:
        with suppress(OSError):  # if the parent is lost too, that is reported instead
            found.append(Damage(f"{name} is lost", (folder / name).parent.lstat().st_ctime_ns))
    if unseen and not found:
        found.append(Damage(f"{min(unseen)} is lost", seal["checked"]))
    return min(found, key=lambda damage: damage.since, default=None), bytes_touched


def _walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    prefixes = [""]
    for prefix in prefixes:
        with (
            suppress(FileNotFoundError, NotADirectoryError, PermissionError),
            os.scandir(f"{folder}/{prefix}") as entries,
        ):
            for child in entries:
                status = child.stat(follow_symlinks=False)
                yield prefix + child.name, status
                if stat.S_ISDIR(status.st_mode):
                    prefixes.append(f"{prefix}{child.name}/")


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_ctime_ns


def _mode_and_size(status: os.stat_result) -> list[int]:
    return [status.st_mode & _MODE_BITS, status.st_size if stat.S_ISREG(status.st_mode) else 0]


def _checksum(path: str, status: os.stat_result) -> int | str | None:
    """Return a link's target or a file's CRC. A CRC will do, as seals only detect accidents."""
    with suppress(FileNotFoundError, PermissionError):
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(path)
        if stat.S_ISREG(status.st_mode):
            checksum = 0
            with open(path, "rb", buffering=0) as file:
                while chunk := file.read(1 << 18):
                    checksum = zlib.crc32(chunk, checksum)
            return checksum
    return None
