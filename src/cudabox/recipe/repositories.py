"""Check whether a stranger's git repository would make git read outside the allowed folder."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MAX_FILE_BYTES = 1 << 20
_READ_BY_GIT = ("objects", "refs", "packed-refs", "HEAD")
_UNKNOWN_PLACE = Path("/")  # stands for a quoted path, whose escapes are not decoded here


def first_place_outside(repository: Path, allowed: Path) -> Path | None:
    """Follow `.git` files, links and alternates, and return the first path outside `allowed`."""
    # git tries these names for an address, in this order.
    names = [f"{repository}{suffix}" for suffix in ("/.git", "", ".git/.git", ".git")]
    pending = [
        Path(each) for each in names if os.path.isfile(each) or os.path.lexists(f"{each}/HEAD")
    ]
    seen = set()
    for path in pending:  # the list grows as redirections are found
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(allowed):
            return real
        if real not in seen:
            seen.add(real)
            pending += _folder_targets(real) if real.is_dir() else _gitdir_target(path, allowed)
    return None


def _gitdir_target(file: Path, allowed: Path) -> Iterator[Path]:
    if (text := _read(file)).startswith("gitdir:"):
        git_folder = Path(os.path.realpath(file.parent / text.removeprefix("gitdir:").strip()))
        if git_folder.is_relative_to(allowed) or not _claims_worktree(git_folder, file):
            yield git_folder


def _claims_worktree(git_folder: Path, file: Path) -> bool:
    """Whether the git folder points back to this worktree, which a download cannot forge."""
    worktrees = re.findall(r"(?m)^\s*worktree = (.+)", _read(git_folder / "config"))
    worktrees += map(os.path.dirname, _read(git_folder / "gitdir").splitlines())
    worktree = os.path.realpath(file.parent)
    return any(os.path.realpath(git_folder / each) == worktree for each in worktrees)


def _folder_targets(folder: Path) -> Iterator[Path]:
    """Yield the places to which a git folder, or a folder of objects, leads git."""
    yield from (folder / each for each in _read(folder / "commondir").splitlines())
    for line in _read(folder / "info/alternates").splitlines():
        if line and not line.startswith("#"):
            yield _UNKNOWN_PLACE if line.startswith('"') else folder / line
    # A partial clone fetches the objects that it lacks from its remote.
    config = _read(folder / "config")
    if re.search(r"(?i)promisor|partialclone|\[include", config):
        for address in re.findall(r"(?im)^\s*(?:url|partialclone)\s*=\s*\"?([^\"\n]*)", config):
            if address.startswith("file:") or ("/" in address and ":" not in address):
                yield folder.parent / os.path.expanduser(address.removeprefix("file://"))
    is_repository = os.path.lexists(folder / "HEAD")
    with os.scandir(folder) as entries:
        for entry in entries:
            git_reads_it = not is_repository or entry.name in _READ_BY_GIT
            if git_reads_it and (entry.is_symlink() or entry.is_dir()):
                yield Path(entry.path)


def _read(file: Path) -> str:
    with suppress(OSError):  # git could not read the file either
        if file.is_file():
            with file.open("rb") as stream:
                return os.fsdecode(stream.read(_MAX_FILE_BYTES))
    return ""
