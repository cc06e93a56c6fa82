"""A recipe's `caches`: folders that persist between runs, and that one step at a time may use."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path, PurePosixPath

from cudabox.engine.interface import Folder
from cudabox.model.environment import WORK
from cudabox.model.errors import CudaboxError
from cudabox.runner.plan.tree import Cache
from cudabox.store.kinds import RECIPE_CACHES
from cudabox.store.store import Store, digest_of, file_digest

_MICROSECOND_NS = 1000


@contextmanager
def hold_caches(
    store: Store, caches: Sequence[Cache], work: Path, built_with: str = ""
) -> Iterator[list[Folder]]:
    """Lock a step's caches, and yield their folders to mount.

    `built_with` is a digest of the toolchain and variables. If it changes, all files count as new.
    """
    with ExitStack() as stack:
        folders, keys = [], []
        for cache in sorted(caches):  # a fixed order of locking prevents deadlock
            _make_mount_point(work, cache.place)
            key = digest_of(cache.owner, cache.place)
            if not stack.enter_context(store.try_lock(f"cache-{key}")):
                with store.context.observer.activity(f"waiting for the cache {cache.place}"):
                    stack.enter_context(store.lock(f"cache-{key}"))
            (store.root / RECIPE_CACHES).mkdir(stat.S_IRWXU, exist_ok=True)
            folder = store.ensure(RECIPE_CACHES, key, Path.mkdir)
            folder.chmod(0o755)
            stack.callback(store.mark_used, RECIPE_CACHES, key)
            folders.append(Folder(folder, cache.place))
            keys.append(key)
        if keys:
            _set_source_mtimes(store, keys, work, built_with)
        yield folders


def _set_source_mtimes(store: Store, keys: Sequence[str], work: Path, built_with: str) -> None:
    """Set the mtimes in /work so that make rebuilds what changed since a cache was last used.

    A file's own mtime will not do: it goes back when a patch is removed or an older commit is
    built. So each cache records every file's content and the mtime it was given. A file with the
    same content gets that mtime again, and any other gets the present time.
    """
    record_keys = [digest_of("files seen by a cache", key) for key in keys]
    records = {key: store.read_json("memos", key) or {} for key in record_keys}
    now, earliest = time.time_ns(), 0
    # Keep the order of the mtimes, so that make does not repeat an earlier step's work.
    for old_mtime, files in groupby(sorted(_files_in(work)), key=itemgetter(0)):
        latest = earliest
        for _, name, digest in files:
            store.context.stop.check()
            content, new_mtime = digest_of(built_with, digest), max(old_mtime, earliest)
            for seen in records.values():
                recorded_content, recorded_mtime = seen.get(name, (None, 0))
                new_mtime = max(new_mtime, recorded_mtime if recorded_content == content else now)
            for seen in records.values():
                seen[name] = (content, new_mtime)
            os.utime(work / name, ns=(new_mtime, new_mtime))
            latest = max(latest, new_mtime)
        earliest = latest + _MICROSECOND_NS
    for key, seen in records.items():
        store.write_json("memos", key, seen)


def _files_in(work: Path) -> Iterator[tuple[int, str, str]]:
    """Yield the mtime, relative path and digest of each readable file."""
    for folder, _, names in os.walk(work):
        for path in (Path(folder, name) for name in names):
            with suppress(PermissionError):
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    yield status.st_mtime_ns, str(path.relative_to(work)), file_digest(path)


def _make_mount_point(work: Path, place: str) -> None:
    """Make a cache's empty mount point in /work. Refuse links, which an engine would follow."""
    if not PurePosixPath(place).is_relative_to(WORK):
        return
    point, hint = work, "name a folder that the source and the earlier steps leave empty"
    for name in PurePosixPath(place).relative_to(WORK).parts:
        point /= name
        if not os.path.lexists(point):
            point.mkdir()
            point.chmod(0o755)
        elif point.is_symlink() or not point.is_dir():
            what = f"{WORK}/{point.relative_to(work)}"
            raise CudaboxError(f"the cache {place} has no room: {what} is no folder", hint=hint)
    if names := os.listdir(point):
        raise CudaboxError(f"the cache {place} would hide {place}/{min(names)}", hint=hint)
