"""Tell cudabox's cache entries from files that the user keeps in the same folder.

If the chosen folder already holds other files, the cache goes into a subfolder. But the user may
also add files later, so no entry is counted or removed without proof that cudabox made it. The
proof for a large entry is a "receipt": its seal (the record of its files) or its lock file.
"""

import os
import re
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cudabox.model.processors import PROCESSORS
from cudabox.store.entries import is_intact_entry
from cudabox.store.kinds import BLOBS, DIGEST, KINDS, LOCKS, RECIPE_CACHES, SCRATCH, SEALS, Proof

SUBFOLDER = "cudabox-cache"
TAG = "CACHEDIR.TAG"
_TAG_TEXT = (
    b"Signature: 8a477f597d28d172789f06886806bc55\n"
    b"# This folder is a cache of cudabox, which backups may skip: https://bford.info/cachedir/\n"
)
_LARGE_KINDS = {BLOBS, *(name for name, kind in KINDS.items() if kind.proof is Proof.SEAL)}


def cache_root(folder: Path) -> Path:
    """Return the folder itself if it is a cache or holds nothing else, or else a subfolder."""
    if _has_been_a_cache(folder) or all(_ownership_by_name(folder, is_new=True).values()):
        return folder
    # Check again: another run may have started a cache here during the listing.
    return folder if _has_been_a_cache(folder) else cache_root(folder / SUBFOLDER)


def own_entries(root: Path, kind: str) -> list[Path]:
    """Return the entries of one kind that cudabox is known to have made."""
    paths = (root / kind / name for name in _names_in(root / kind))
    return [path for path in paths if is_own(path)]


def is_own(entry: Path) -> bool:
    root, kind = entry.parent.parent, KINDS[entry.parent.name]
    if kind.proof is Proof.NAME:
        return bool(re.fullmatch(kind.names, entry.name)) and not entry.is_symlink()
    if kind.proof is Proof.CHECKSUM:
        return is_intact_entry(entry)
    seal, lock = _receipts(entry)
    has_lock = bool(re.fullmatch(DIGEST, entry.name)) and is_lock_file(root / LOCKS / lock)
    return has_lock or is_intact_entry(root / SEALS / seal)


def is_lock_file(path: Path) -> bool:
    """Whether this is an empty file, as cudabox's locks are. Locking would empty any other."""
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def update_tags(root: Path) -> None:
    """Put a CACHEDIR.TAG, which makes backups skip a folder, only where the user has no files."""
    is_ours = _ownership_by_name(root, is_new=False)
    is_all_ours = os.access(root, os.R_OK) and all(is_ours.values())
    _set_tag(root, is_wanted=is_all_ours)
    for kind in _LARGE_KINDS & is_ours.keys():
        is_in_use = bool(_names_in(root / kind) - {TAG})
        _set_tag(root / kind, is_wanted=is_ours[kind] and is_in_use and not is_all_ours)


def _has_been_a_cache(folder: Path) -> bool:
    """Whether it has a tag, the two locks that every command leaves, or the memos of a run."""
    has_locks = all(is_lock_file(folder / LOCKS / name) for name in ("pruning", "asking"))
    return has_locks or _has_tag(folder) or bool(own_entries(folder, "memos"))


def _ownership_by_name(root: Path, *, is_new: bool) -> dict[str, bool]:
    """Map each name in the folder to whether all that it holds seems to be cudabox's.

    Every command asks this, so it lists folders and reads no entry. `is_new` says that no command
    is known to have used the folder yet.
    """
    listings = {name: _names_in(root / name) for name in _names_in(root) & KINDS.keys()}
    # List the receipts after the entries, since a concurrent run makes a receipt first.
    receipts = None if is_new else _names_in(root / SEALS) | _names_in(root / LOCKS)
    verdicts = {name: _is_own_extra(root / name) for name in _names_in(root) - KINDS.keys()}
    for name, listing in listings.items():
        folder = root / name
        verdicts[name] = (
            not folder.is_symlink()
            and folder.is_dir()
            and os.access(folder, os.R_OK)
            and all(_seems_own(folder, entry, receipts) for entry in listing)
        )
    return verdicts


def _seems_own(folder: Path, name: str, receipts: Collection[str] | None) -> bool:
    """Judge an entry by its name and by the `receipts`: the names of all seals and locks."""
    kind = KINDS[folder.name]
    if name == TAG:
        return _has_tag(folder)
    if not re.fullmatch(kind.names, name):
        return False
    if receipts is None:
        # A CI service restores toolchains without their seals, and another run may be starting.
        return kind.enters_sandboxes or (folder.name == LOCKS and is_lock_file(folder / name))
    if folder.name == SCRATCH:  # a run that has just ended removed both folder and lock
        return f"run-{name}" in receipts or not os.path.lexists(folder / name)
    if kind.proof is Proof.SEAL:
        return any(receipt in receipts for receipt in _receipts(folder / name))
    return True


def _is_own_extra(path: Path) -> bool:
    """Whether this top-level name is cudabox's tag, or its cache for another processor."""
    if path.name == TAG:
        return _has_tag(path.parent)
    is_for_a_processor = path.name in (processor.name for processor in PROCESSORS)
    return is_for_a_processor and not path.is_symlink() and _has_tag(path)


def _receipts(entry: Path) -> tuple[str, str]:
    """Return the names of an entry's seal and of its lock."""
    seal = f"{entry.parent.name}-{entry.name}"
    return seal, f"cache-{entry.name}" if entry.parent.name == RECIPE_CACHES else seal


def _names_in(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def _has_tag(folder: Path) -> bool:
    """Whether it has cudabox's own tag. Any other is the user's file."""
    tag = folder / TAG
    with suppress(OSError):
        status = tag.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size == len(_TAG_TEXT):
            return tag.read_bytes() == _TAG_TEXT
    return False


def _set_tag(folder: Path, *, is_wanted: bool) -> None:
    if folder.is_symlink() or is_wanted == _has_tag(folder):
        return
    with suppress(OSError):  # the cache works without it
        if is_wanted:
            with (folder / TAG).open("xb") as file:
                file.write(_TAG_TEXT)
        else:
            (folder / TAG).unlink()
