"""Store a source folder as a tree, without what git ignores and without cudabox's own output."""

import os
import posixpath
import shlex
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cudabox.fetch.git.command import git_output
from cudabox.fetch.sources.files import read_files
from cudabox.fetch.sources.own_reports import is_own_report
from cudabox.store.store import Store
from cudabox.store.trees import Status, Statuses, Tree, entry_for

# Marks the folder of a stored run.
RUN_MARKER = ".cudabox-run"

Ignores = Callable[[str, bool], bool]  # given a path and whether it is a folder

_IN_EVERY_SANDBOX = ("usr", "bin", "sbin", "lib", "lib64", "etc", "dev", "proc", "work", "cudabox")


@dataclass(frozen=True)
class Omission:
    """A file or folder that the user has in the source, and that steps do not find in /work."""

    path: Path
    why: str
    remedy: str
    is_surprising: bool = True  # False if git ignores it, since a fresh clone lacks it too


def read_folder(
    store: Store,
    folder: Path,
    leave_out: Collection[Path],
    reads_all: bool = False,
    on_omission: Callable[[Omission], object] = lambda omission: None,
) -> Tree:
    """Store a source folder. `reads_all` reads even files unchanged since the last run."""
    tree: Tree = {}
    files: Statuses = {}
    for name, status in walk_folder(folder, leave_out, on_omission):
        store.context.stop.check()
        if stat.S_ISREG(status.st_mode):
            files[name] = status
            continue
        path = folder / name
        with suppress(FileNotFoundError):
            if entry := entry_for(str(path), status):
                tree[name] = entry
                if entry.kind == "link" and _leads_outside(name, entry.content) and path.exists():
                    why = f"it is a link to {entry.content}, which is outside the sandbox"
                    remedy = "Link to a file inside the source, or add the target to `source`."
                    on_omission(Omission(path, why, remedy))
    return tree | read_files(store, folder, files, reads_all)


def _leads_outside(name: str, target: str) -> bool:
    if posixpath.isabs(target):
        return target.split("/")[1] not in _IN_EVERY_SANDBOX
    return posixpath.normpath(f"{name}/../{target}").split("/")[0] == ".."


def walk_folder(
    folder: Path,
    leave_out: Collection[Path],
    on_omission: Callable[[Omission], object] = lambda omission: None,
) -> Iterator[tuple[str, Status]]:
    """Yield every file and folder that belongs to the source, by its name below `folder`."""
    left_out = set(map(str, leave_out))  # a Path for each file would cost more than reading it
    # (folder, rules, if git's).
    pending: list[tuple[str, Ignores | None, bool]] = [("", None, False)]
    for prefix, ignores, by_git in pending:
        current = folder / prefix
        if ignores is None or (current / ".git").exists():
            from_git = _ignored_by_git(current)
            by_git = from_git is not None
            ignores = from_git or ignores or (lambda *_: False)
        if not by_git:
            ignores = _with_ignore_file(current, ignores)
        for child in list(os.scandir(current)):
            with suppress(FileNotFoundError):  # such as an editor's, gone since it was listed
                path, status = child.path, Status.of(os.lstat(child.path))
                is_folder, is_file = stat.S_ISDIR(status.st_mode), stat.S_ISREG(status.st_mode)
                if child.name in (".git", ".cudabox") or path in left_out:
                    continue
                if not prefix and is_file and is_own_report(Path(path)):
                    continue
                if not is_file and _holds_runs(Path(path)):
                    continue
                if ignores(path, is_folder):
                    on_omission(_omission_of_ignored(Path(path), by_git=by_git))
                    continue
                yield prefix + child.name, status
                if is_folder:
                    pending.append((f"{prefix}{child.name}/", ignores, by_git))


def _omission_of_ignored(path: Path, *, by_git: bool) -> Omission:
    if by_git:
        remedy = "Make it in a step, or track it with `git add --force`."
        return Omission(path, "git ignores it", remedy, is_surprising=False)
    checkout = next((parent for parent in path.parents if os.path.exists(parent / ".git")), None)
    if checkout and checkout.stat().st_uid != os.getuid():
        why = ".gitignore names it, and git will not say what it tracks in another user's"
        trust = shlex.join(["git", "config", "--global", "--add", "safe.directory", str(checkout)])
        return Omission(path, f"{why} {checkout}", f"If you trust that checkout, run `{trust}`.")
    why = ".gitignore names it, and there is no git checkout to say whether it is tracked"
    remedy = "Take it out of .gitignore, or use the archive or commit as `source`."
    return Omission(path, why, remedy)


def _holds_runs(path: Path) -> bool:
    """Whether this is a stored run, or a folder of nothing else."""
    if not os.path.isdir(path) or not os.access(path, os.R_OK):
        return False
    names = os.listdir(path)
    return RUN_MARKER in names or (
        bool(names) and all(os.path.exists(path / name / RUN_MARKER) for name in names)
    )


def _ignored_by_git(folder: Path) -> Ignores | None:
    """Ask git what it ignores. Only git knows its global rules, and which files are tracked."""
    listing = git_output(
        folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    # Ignore an enclosing checkout that itself ignores this whole folder.
    if listing is None or git_output(folder, "check-ignore", "-q", ".") is not None:
        return None
    ignored = {str(folder / name) for name in listing.split("\0") if name}
    return lambda path, is_folder: path in ignored


def _with_ignore_file(folder: Path, outer: Ignores) -> Ignores:
    if not (folder / ".gitignore").is_file():
        return outer
    from pathspec import GitIgnoreSpec

    lines = []
    for line in (folder / ".gitignore").read_text("utf-8-sig", "surrogateescape").splitlines():
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            continue  # git, too, passes over a malformed pattern
        lines.append(line)
    rules = GitIgnoreSpec.from_lines(lines)

    start = len(os.path.join(folder, ""))

    def ignores(path: str, is_folder: bool) -> bool:
        verdict = rules.check_file(path[start:] + ("/" if is_folder else "")).include
        return outer(path, is_folder) if verdict is None else verdict

    return ignores
