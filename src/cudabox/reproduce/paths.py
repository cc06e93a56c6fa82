"""Translate the paths in a bug report (checkout, home, toolkits) into the sandbox's paths."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.model.environment import CUDA_HOME, HOME, WORK
from cudabox.project.readers.shell import words_of
from cudabox.reproduce.bug_report import BugReport, Installation

# A path starts after a separator, or straight after -I, -L, -B or -isystem.
_STARTS = r"(?:(?<![\w./~$}+-])|(?<=^-[ILB])|(?<=[\s,='\"]-[ILB])|(?<=-isystem))"
_ENDS = r"(?![\w.+-])"
_ABSOLUTE = re.compile(rf"{_STARTS}(?:/[\w.+@<>-]+)+")
_HOMES = re.compile(rf"{_STARTS}(?:/(?:home|Users)/[\w.<>-]+|/root{_ENDS}|~(?=[/:]|$))")
_SANDBOX_TOOLKIT = rf"({CUDA_HOME}|/opt/cuda-[\d.]+)"
# What any sandbox has, or a build may make.
_KNOWN = re.compile(
    rf"({_SANDBOX_TOOLKIT}|{WORK}|/tmp|/dev|/s?bin|/lib(64)?|/usr/(local/)?(s?bin|include))(/.*)?"
    r"|/usr(/local)?(/lib(64|/(x86_64|aarch64)-linux-gnu.*)?)?"
)
_COMPILER = re.compile(  # such as /usr/bin/x86_64-linux-gnu-g++-12
    r"(?<![^\s='\"])(?:/[\w./+-]*/)?(?:(?:x86_64|aarch64)-[\w-]+-)?(?P<name>gcc|cc|g\+\+|c\+\+|clang\+*)"
    r"(?:-\d+(?:\.\d+)*)?(?![^\s'\";])"
)
_MOST_LEVELS = 4


def inside(folder: Path, relative: str) -> Path | None:
    """Return the path of `relative` if it exists within `folder`, with links resolved."""
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(os.path.realpath(folder / relative))
        if path.is_relative_to(folder.resolve()) and path.exists():
            return path
    return None


def path_endings(path: str) -> list[str]:
    """Return `a/b/c`, `b/c` and `c`: a reporter's path begins in a folder that is unknown."""
    parts = posixpath.normpath(path).strip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def find_checkout(report: BugReport, source: Path | None) -> str | None:
    """Return the folder on the reporter's machine that corresponds to the source folder."""
    texts = [*(each.text for each in report.commands), *report.environment.values()]
    if report.folder is None:
        return _checkout_from_paths(" ".join(texts), source) if source else None
    folder, usual = report.folder, report.checkout or report.folder
    if source is None:
        return usual
    arguments = (each for command in report.commands for each in words_of(command.text))
    words = [word for each in arguments for word in each.split()]

    def fit(root: str) -> tuple[int, bool, bool]:
        named = (posixpath.relpath(posixpath.join(folder, word), root) for word in words)
        found = sum(inside(source, each) is not None for each in named)
        below = posixpath.relpath(folder, root)
        is_likely = inside(source, below) is not None or "build" in below.lower()
        return found, is_likely and posixpath.basename(root) == source.name, root == usual

    above = [folder, *map(str, Path(folder).parents)][:_MOST_LEVELS]
    return max(dict.fromkeys([usual, *(each for each in above if each != "/")]), key=fit)


def _checkout_from_paths(text: str, source: Path) -> str | None:
    """Return the start of an absolute path in the text whose remainder exists in the source."""
    for path in _ABSOLUTE.findall(text)[:200]:
        parts = path.split("/")[:20]
        for cut in range(3, len(parts) + 1):
            rest = inside(source, "/".join(parts[cut:]))
            if rest and (rest.is_file() or parts[cut - 1] == source.name):
                return "/".join(parts[:cut])
    return None


class PathMap:
    def __init__(
        self, report: BugReport, checkout: str | None, others: Mapping[Installation, str]
    ) -> None:
        """Calling the map translates a text. `others` gives further toolkits' sandbox folders."""
        self.checkout = checkout
        self._places: dict[str, str] = {}
        for toolkit, target in [*others.items(), (report.toolkit, CUDA_HOME)]:
            self._places |= dict(_toolkit_places(toolkit, target)) if toolkit else {}
        if checkout and checkout.strip("/"):
            self._places[checkout.rstrip("/")] = WORK
        self._is_in_system = bool(report.toolkit and report.toolkit.is_in_system)
        self._keeps_compilers = report.error_has(Trait.LACKS_HOST_COMPILER)
        roots = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"{_STARTS}(?:{roots}){_ENDS}|{_HOMES.pattern}")

    def __call__(self, text: str) -> str:
        if self._is_in_system and text.rstrip("/") == "/usr":
            return CUDA_HOME
        if not self._keeps_compilers:
            text = _COMPILER.sub(_plain_compiler, text)
        text = self._pattern.sub(lambda match: self._places.get(match[0], HOME), text)
        text = re.sub(rf"{_SANDBOX_TOOLKIT}/targets/[\w-]+", r"\1", text)
        return re.sub(rf"{_SANDBOX_TOOLKIT}/lib{_ENDS}", r"\1/lib64", text)

    def is_known(self, path: str) -> bool:
        """Whether the sandbox has something for a path of the reporter's."""
        return _KNOWN.fullmatch(self(path).rstrip("/")) is not None

    def unknown_in(self, text: str) -> list[str]:
        return [path for path in _ABSOLUTE.findall(text) if not self.is_known(path)]


def _toolkit_places(toolkit: Installation, target: str) -> Iterator[tuple[str, str]]:
    for root in toolkit.roots:
        if root.count("/") > 1 or root.strip("/") not in ("", "usr"):
            yield root.rstrip("/"), target
    if toolkit.is_in_system:
        yield from (("/usr/lib/cuda", target), ("/usr/lib/nvidia-cuda-toolkit", target))
        yield "/usr/bin/nvcc", f"{target}/bin/nvcc"


def _plain_compiler(match: re.Match[str]) -> str:
    """Turn a compiler with a path or version into the sandbox's plain `gcc` or `g++`."""
    name = match["name"]
    plain = "g++" if "++" in name else "gcc"
    return name if match[0] == name else plain
