"""Apply a recipe's patch to a scratch folder with `git apply`, whatever the user's git settings."""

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
class Diff:
    """A patch's content, and the numbers of leading folders that its paths may have."""

    text: bytes
    depths: tuple[int, ...]


class PatchError(Exception):
    """The patch cannot be read, or git refuses it. The message says why."""


def read_diff(patch: Patch, source: Source) -> Diff:
    try:
        text = patch.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise PatchError(f"it cannot be read ({error.strerror})") from None
    # In a checkout's subfolder, `git diff` writes its paths from the top of the checkout.
    versioned = in_git(source)
    folders = Path(versioned.subdir).parts if versioned else ()
    from_top = rb'(?m)^diff --git "?\w/' + re.escape(os.fsencode("/".join(folders))) + b"/"
    if folders and re.search(from_top, text):
        return Diff(text, (1 + len(folders), 1))
    # Paths may lack `a/` and `b/`. Only a change to a file that is there can show that they do.
    changes_a_file = re.search(rb"(?m)^@@ -[1-9]", text)
    return Diff(text, (1, 0) if changes_a_file else (1,))


@lru_cache(maxsize=64)
def touched_names(diff: Diff) -> frozenset[str]:
    """Return every path that the diff may read or write, from the source's folder."""
    names: set[str] = set()
    for depth in diff.depths:
        # Git lists a renamed or copied file by its new name, so the reverse gives the old one.
        for direction in ([], ["--reverse"]):
            listing = _git_apply(diff.text, Path("/"), f"-p{depth}", "--numstat", "-z", *direction)
            rows = filter(None, os.fsdecode(listing.stdout).split("\0"))
            names |= {row.split("\t", 2)[2] for row in rows}
    inside = [name for name in names if not name.startswith("/") and ".." not in name.split("/")]
    # Attributes tell git in which files to convert line ends.
    attributes = [str(each / ".gitattributes") for name in inside for each in Path(name).parents]
    return frozenset(inside + attributes)


def apply_diff(diff: Diff, folder: Path, *options: str) -> None:
    """`folder` needs only the files that `touched_names` lists. A refusal leaves it as it was."""
    complaints = []
    for text in _with_each_line_end(diff.text):
        for depth in diff.depths:
            done = _git_apply(text, folder, f"-p{depth}", *options)
            if done.returncode == 0:
                return
            complaints += re.findall(r"(?m)^(?:error|fatal): (.*)", os.fsdecode(done.stderr))
    reason = complaints[0] if complaints else "git gives no reason"
    raise PatchError("it is not a unified diff" if "No valid patches" in reason else reason)


def _with_each_line_end(text: bytes) -> Iterator[bytes]:
    """An editor or a checkout on Windows may have converted either the patch or the source."""
    unix = text.replace(b"\r\n", b"\n")
    windows = re.sub(rb"\n(?!\\ )", b"\r\n", unix)  # but for a last line that has no end
    yield from dict.fromkeys([text, unix, windows])


def _git_apply(text: bytes, folder: Path, *options: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "apply", "--whitespace=nowarn", *options]
    try:
        # Git reads .gitattributes only in a repository, and must not find one around the folder.
        with tempfile.TemporaryDirectory(prefix="cudabox-") as repository:
            for name in ("objects", "refs"):
                Path(repository, name).mkdir()
            Path(repository, "HEAD").write_text("ref: refs/heads/none\n")
            places = {"GIT_DIR": repository, "GIT_WORK_TREE": "."}
            return subprocess.run(
                command,
                input=text,
                cwd=folder,
                env=plain_git_environment() | places,
                capture_output=True,
                check=False,
                umask=0o022,
            )
    except FileNotFoundError:
        raise UnavailableError("`patches` need git", hint="install it") from None


def plain_git_environment() -> dict[str, str]:
    """Return variables under which git reads none of the user's or the machine's settings."""
    path = os.environ.get("PATH", os.defpath)
    return {"PATH": path, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
