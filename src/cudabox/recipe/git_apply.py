"""Apply a recipe's patch to a scratch folder with `git apply`, whatever the user's git settings."""

import codecs
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import Patch, Source
from cudabox.recipe.revisions import in_git


@dataclass(frozen=True)
class PathStyle:
    """One guess at where a patch's paths start, and whether they begin with `a/` and `b/`."""

    subfolder: str  # the source's folder, seen from where the paths start; git skips other paths
    options: tuple[str, ...] = ()  # -p0, for paths without `a/` and `b/`


@dataclass(frozen=True)
class Diff:
    """A patch's content, and the styles to try in turn."""

    text: bytes
    styles: tuple[PathStyle, ...]


class PatchError(Exception):
    """The patch cannot be read, or git refuses it. The message says why."""


def read_diff(patch: Patch, source: Source) -> Diff:
    try:
        text = patch.path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise PatchError(f"it cannot be read ({error.strerror})") from None
    # In a checkout's subfolder, `git diff` writes its paths from the top of the checkout.
    versioned = in_git(source)
    subfolder = os.path.normpath(f"/{versioned.subdir if versioned else ''}").lstrip("/")
    # Try -p0 only if a hunk changes an existing file: a new file would apply at any depth.
    strip_options = [(), ("-p0",)] if re.search(rb"(?m)^@@ -[1-9]", text) else [()]
    subfolders = dict.fromkeys([subfolder, ""])
    styles = [PathStyle(folder, options) for folder in subfolders for options in strip_options]
    # Git reports success for a patch of which it skips every file, so drop such a style.
    usable = (each for each in styles if not each.subfolder or _paths_in_patch(text, each))
    return Diff(text, tuple(usable))


@lru_cache(maxsize=256)
def _paths_in_patch(text: bytes, style: PathStyle, *options: str) -> frozenset[str]:
    """Return the paths in git's rows of "added, deleted, path", relative to the source's folder."""
    with tempfile.TemporaryDirectory(prefix="cudabox-") as scratch:
        (empty := Path(scratch, "empty")).mkdir()
        listing = _git_apply(text, empty, style, "--numstat", "-z", *options)
    paths = (row.split("\t", 2)[2] for row in os.fsdecode(listing.stdout).split("\0") if row)
    return frozenset(each.removeprefix(os.path.join(style.subfolder, "")) for each in paths)


def touched_names(diff: Diff) -> frozenset[str]:
    """Return every path that the diff may read or write, from the source's folder."""
    names: set[str] = set()
    for style in diff.styles:
        # Git lists a renamed or copied file by its new name, so the reverse gives the old one.
        names |= _paths_in_patch(diff.text, style) | _paths_in_patch(diff.text, style, "--reverse")
    inside = [name for name in names if not name.startswith("/") and ".." not in name.split("/")]
    # Attributes tell git in which files to convert line ends.
    attributes = [str(each / ".gitattributes") for name in inside for each in Path(name).parents]
    return frozenset(inside + attributes)


def apply_diff(diff: Diff, folder: Path, only: str | None = None) -> None:
    """Patch `folder`, which needs only the files of `touched_names`. A refusal changes nothing."""
    errors = []
    for text in _with_each_line_end(diff.text):
        for style in diff.styles:
            options = [f"--include={os.path.join(style.subfolder, only)}"] if only else []
            result = _git_apply(text, folder, style, *options)
            if result.returncode == 0:
                return
            errors += re.findall(r"(?m)^(?:error|fatal): (.*)", os.fsdecode(result.stderr))
    reason = errors[0] if errors else "git gives no reason"
    raise PatchError("it is not a unified diff" if "No valid patches" in reason else reason)


def _with_each_line_end(text: bytes) -> Iterator[bytes]:
    """Yield the patch with each kind of line end: Windows may have converted it or the source."""
    unix = text.replace(b"\r\n", b"\n")
    windows = re.sub(rb"\n(?!\\ )", b"\r\n", unix)  # not before "\ No newline at end of file"
    yield from dict.fromkeys([text, unix, windows])


def _git_apply(
    text: bytes, folder: Path, style: PathStyle, *options: str
) -> subprocess.CompletedProcess[bytes]:
    """Run `git apply` on the folder, which moves into a scratch repository meanwhile."""
    command = ["git", "apply", "--whitespace=nowarn", *style.options, *options]
    # Git reads .gitattributes only in a repository, and must not find one of the user's.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        repository, top = Path(scratch, "repository"), Path(scratch, "top")
        for name in ("objects", "refs"):
            (repository / name).mkdir(parents=True)
        (repository / "HEAD").write_text("ref: refs/heads/none\n")
        variables = {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(top)}
        (moved := top / style.subfolder).parent.mkdir(parents=True, exist_ok=True)
        folder.rename(moved)
        try:
            return subprocess.run(
                command,
                input=text,
                cwd=moved,
                env=plain_git_environment() | variables,
                capture_output=True,
                umask=0o022,
            )
        except FileNotFoundError:
            raise UnavailableError("`patches` need git", hint="install it") from None
        finally:
            moved.mkdir(parents=True, exist_ok=True)  # an older git removes it once it is empty
            moved.rename(folder)


def plain_git_environment() -> dict[str, str]:
    """Return variables under which git reads none of the user's or the machine's settings."""
    path = os.environ.get("PATH", os.defpath)
    return {"PATH": path, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
