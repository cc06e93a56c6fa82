"""The cache folder: entries at KIND/KEY, locks, and a scratch folder for each running command.

An entry is built in the scratch folder and renamed into place, so it is whole or absent. It gets a
seal, a record of its files by which later damage is noticed.
"""

import hashlib
import itertools
import json
import os
import re
import shutil
import stat
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.context.context import Context
from cudabox.model.errors import CudaboxError, UnavailableError
from cudabox.model.once import Once
from cudabox.model.processors import X86_64
from cudabox.store.disk import DiskWatch
from cudabox.store.entries import decode, encode
from cudabox.store.file_system import FileSystem, file_system_of
from cudabox.store.kinds import LOCKS, RUN_ID, SCRATCH
from cudabox.store.ownership import cache_root, is_lock_file, own_entries, update_tags
from cudabox.store.seals import BorrowedSeals, Seals, seal_name

PRUNING = "pruning"  # no run starts while this lock is held


def digest_of(*parts: object) -> str:
    """Return a cache key for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def folder_for(machine: str) -> str:
    """Return a processor's subfolder of the cache, as unlike machines may share a home folder."""
    return "" if machine == X86_64.name else machine


def file_digest(path: Path | str, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def state_of(path: Path) -> str:
    """Return a digest that changes with every write under this path, without reading files."""
    below = (f"{at}/{name}" for at, folders, files in os.walk(path) for name in (*folders, *files))
    statuses = ((file, os.lstat(file)) for file in (str(path), *below))
    stamps = [(file, status.st_size, status.st_ctime_ns) for file, status in statuses]
    return digest_of(sorted(stamps))


def remove_tree(path: Path) -> None:
    """Remove a folder, whatever modes and depth a step left in it."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if os.path.islink(path) or not os.path.isdir(path):
        return
    with suppress(OSError):
        os.chmod(path, stat.S_IRWXU)
    # Move every subfolder to the top, so that no path is too deep or too long to remove.
    folders = [str(path)]
    for folder in folders:
        below = []
        with suppress(OSError), os.scandir(folder) as entries:
            below = [child.path for child in entries if child.is_dir(follow_symlinks=False)]
        for child in below:
            with suppress(OSError):
                os.chmod(child, stat.S_IRWXU)
                os.rename(child, moved := f"{path}/{uuid.uuid4().hex}")
                folders.append(moved)
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)


class Store:
    """One run's handle on the cache, with a scratch folder that lasts as long as the run."""

    def __init__(self, context: Context, *, borrows_seals: bool = False) -> None:
        """With `borrows_seals`, as in a Slurm job, repairing entries is left to the main run."""
        self.context = context
        self.started = time.time()
        self.has_grown = False  # a large entry was added, so the cache's size should be checked
        self.once = Once()  # for work that all parts of this run share
        self.verified_blobs: dict[str, int] = {}  # each blob's `change_mark` when last checked
        self.root = cache_root(context.settings.cache / folder_for(context.machine))
        self.run_id = uuid.uuid4().hex[:16]
        self._scratch = self.root / SCRATCH / self.run_id
        self._numbers = itertools.count()
        self._exit = ExitStack()
        self.seals = BorrowedSeals(self) if borrows_seals else Seals(self)

    def __enter__(self) -> "Store":
        try:
            for name in (SCRATCH, LOCKS, "memos"):
                (self.root / name).mkdir(parents=True, exist_ok=True)
            # Take the run's lock first: its file marks a killed run, and proves that the scratch
            # folder of that name is cudabox's.
            with self.lock(PRUNING), self.lock("asking"):
                self._exit.callback(self._lock_file(f"run-{self.run_id}").unlink, missing_ok=True)
                self._exit.enter_context(self.lock(f"run-{self.run_id}"))
                self._scratch.mkdir(mode=0o700)
                update_tags(self.root)
        except OSError as error:
            self._exit.close()
            raise CudaboxError(
                f"cannot write to the cache ({error.strerror})",
                hint="set CUDABOX_CACHE to a folder of yours with a few GB free",
                where=str(self.root),
            ) from None
        self._exit.callback(remove_tree, self._scratch)
        self._exit.callback(self.seals.close)
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit.close()

    @property
    def file_system(self) -> FileSystem:
        return file_system_of(self.root)

    def dead_runs(self) -> list[Path]:
        """Return the scratch folders that killed runs left."""
        return [self.path(SCRATCH, run) for run in self._other_runs() if not self.is_running(run)]

    def _other_runs(self) -> list[str]:
        """Return the ids of the other runs that have not cleared up, whether live or dead."""
        locks = filter(is_lock_file, (self.root / LOCKS).glob("run-*"))
        ids = (lock.name.removeprefix("run-") for lock in locks)
        return [run for run in ids if re.fullmatch(RUN_ID, run) and run != self.run_id]

    def clear_run(self, scratch: Path) -> None:
        remove_tree(scratch)
        self._lock_file(f"run-{scratch.name}").unlink(missing_ok=True)

    def is_running(self, run_id: str) -> bool:
        """Whether a run still has its scratch folder and holds its lock."""
        # Checking takes the run's lock briefly, so two checks at once would see a live run.
        with self.lock("asking"):
            return self.seems_running(run_id)

    def seems_running(self, run_id: str) -> bool:
        """Like `is_running`, for polling: it waits for no lock, and may notice a death late."""
        # Trying a lock creates its file, which would make a user's folder pass for a run's.
        has_lock_file = is_lock_file(self._lock_file(f"run-{run_id}"))
        if not (has_lock_file and self.path(SCRATCH, run_id).exists()):
            return False
        with self.try_lock(f"run-{run_id}") as is_dead:
            return not is_dead

    def is_alone(self) -> bool:
        return not any(map(self.is_running, self._other_runs()))

    def _lock_file(self, name: str) -> Path:
        return self.root / LOCKS / name

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        return self.file_system.try_lock(self._lock_file(name))

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a lock against other threads and runs. Entries made on other hosts show after it."""
        while True:
            with self.try_lock(name) as acquired:
                if acquired:
                    self.file_system.catch_up(self.root)
                    yield
                    return
            self.context.stop.check()
            time.sleep(POLL_SECONDS)

    def new_folder(self) -> Path:
        """Make an empty folder that is removed when the run ends."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def new_path(self) -> Path:
        return Path(self.new_name())

    def new_name(self) -> str:
        """Return an unused path in the scratch folder, as text, which is quicker to make."""
        return f"{self._scratch}/{next(self._numbers):08x}"

    @contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        folder = self.new_folder()
        try:
            yield folder
        finally:
            remove_tree(folder)

    def temporary_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._scratch, buffering=0)

    def path(self, kind: str, key: str) -> Path:
        return self.root / kind / key

    def own_entries(self, kind: str) -> list[Path]:
        """Return cudabox's entries of one kind. All else in that folder is the user's."""
        return own_entries(self.root, kind)

    def clock(self) -> int:
        """Return the time that a file written now would get, which a file server may set."""
        os.utime(self._scratch)
        return self._scratch.stat().st_ctime_ns

    def ensure(
        self, kind: str, key: str, build: Callable[[Path], None], *, check: bool = True
    ) -> Path:
        """Return an entry's path. If it is absent, `build` first makes it at the path it is given.

        A damaged folder is built again: now with `check`, or else when a sandbox first needs it.
        """
        path = self.path(kind, key)
        self.seals.can_rebuild(path, lambda: self._build(path, build))
        if not path.exists():
            self._build(path, build)
        if check:
            self.seals.require([path])
        self.mark_used(kind, key)
        return path

    def _build(self, path: Path, build: Callable[[Path], None]) -> None:
        with self.lock(seal_name(path)), self.temporary_folder() as folder:
            if path.exists():
                return
            draft, disk = folder / "entry", DiskWatch(self.root)
            try:
                with disk:
                    build(draft)
            except UnavailableError:
                if not disk.was_full:
                    raise
            if disk.was_full:  # an installer may ignore failed writes
                raise disk.error()
            self.seals.seal(path, draft)  # a single file's seal only shows that it is cudabox's
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)  # there may be a dangling symlink
            os.rename(draft, path)
            self.has_grown = True

    def discard(self, path: Path) -> None:
        """Remove an entry, whether it is a folder, a file or a link."""
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(path.lstat().st_mode):
                os.rename(path, doomed := self.new_path())  # atomic, unlike the removal
                remove_tree(doomed)
            else:
                path.unlink()

    def keep_log(self, log: Path, key: str) -> Path:
        """Keep the log of a failed installation past this run."""
        kept = self.path("failed-installs", f"{key[:16]}.log")
        kept.parent.mkdir(exist_ok=True)
        os.replace(log, kept)
        return kept

    def mark_used(self, kind: str, key: str) -> None:
        """Set an entry's modification time, since pruning removes the least recently used."""
        with suppress(OSError):
            os.utime(self.path(kind, key))

    def read_json(self, kind: str, key: str) -> Any:
        """Return an entry's value, or None if it is absent or damaged."""
        value = decode(self.path(kind, key))
        if value is not None:
            self.mark_used(kind, key)
        return value

    def write_json(self, kind: str, key: str, value: object) -> None:
        draft, path = self.new_path(), self.path(kind, key)
        draft.write_bytes(encode(path, value))
        path.parent.mkdir(exist_ok=True)
        if path.is_dir():
            self.discard(path)
        os.replace(draft, path)
