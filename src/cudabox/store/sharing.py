"""Save space by hard-linking the files that the cache's base systems have in common.

An installation that wrote into a shared file would change every system that has it. So it works on
a copy, whose files become hard links afterwards, when nothing writes to them any more.
"""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from cudabox.store.store import Store

# The modification time given to all that an installation wrote: 2020, in nanoseconds.
_INSTALLED_AT = 1_577_836_800 * 10**9


def copy_system(
    store: Store, source: Path, target: Path, may_link: Callable[[str], object]
) -> None:
    """Copy a system to install in. Hard-link the files whose path in it `may_link` accepts."""

    def copy(file: str, copied: str) -> None:
        store.context.stop.check()
        if may_link(file.removeprefix(str(source))):
            os.link(file, copied)
        elif os.path.isfile(file):
            shutil.copy2(file, copied)

    shutil.copytree(source, target, symlinks=True, copy_function=copy)


def share_files(store: Store, root: Path, started: int, others: Sequence[Path] = ()) -> None:
    """Link each file of a new system to its equal in another system of the cache, or in `others`.

    Folders, and files written since `started` on the store's clock, get one fixed time. So equal
    installations give equal files, and what a step sees does not depend on which are shared.
    """
    started -= started % 10**9  # Docker exports whole seconds
    temporary_name = store.new_name()

    def share_folder(folder: str, same_folders: Sequence[str]) -> None:
        store.context.stop.check()
        for entry in list(os.scandir(folder)):
            status = entry.stat(follow_symlinks=False)
            is_new = status.st_mtime_ns >= started
            same_paths = (f"{other}/{entry.name}" for other in same_folders)
            if stat.S_ISDIR(status.st_mode):
                share_folder(entry.path, list(filter(_is_real_folder, same_paths)))
                _set_fixed_time(entry.path)  # linking has changed it
            elif is_new and status.st_nlink == 1:  # a linked file may be another system's too
                _set_fixed_time(entry.path)
            if stat.S_ISREG(status.st_mode):
                for same_path in same_paths:
                    if _link_if_equal(entry.path, same_path, temporary_name):
                        break

    share_folder(str(root), [str(each) for each in (*others, *store.own_entries("systems"))])


def _set_fixed_time(path: str) -> None:
    os.utime(path, ns=(_INSTALLED_AT, _INSTALLED_AT), follow_symlinks=False)


def _is_real_folder(path: str) -> bool:
    """Whether this is a folder and no link, which might lead to this machine's own files."""
    return os.path.isdir(path) and not os.path.islink(path)


def _link_if_equal(file: str, other: str, temporary_name: str) -> bool:
    """Replace `file` with a hard link to `other` if they are equal. Return whether it is one."""
    # The other may be absent, or have as many links as the file system allows.
    with suppress(OSError):
        ours, theirs = os.lstat(file), os.lstat(other)
        if os.path.samestat(ours, theirs):
            return True
        if _metadata(ours) == _metadata(theirs) and filecmp.cmp(file, other, shallow=False):
            os.link(other, temporary_name)
            os.replace(temporary_name, file)
            return True
    return False


def _metadata(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_uid
