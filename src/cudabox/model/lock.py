"""What a lock file holds. Its fields are a stored format: see docs/locking.md before changing one.

Each section maps a lookup, such as an image's tag, to its pinned result, such as a digest.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cudabox.model.record import Package

LOCK_FORMAT = 1

DIGEST = r"sha256:[0-9a-f]{64}"


def lock_path(recipe: Path) -> Path:
    return recipe.with_suffix(".lock") if recipe.suffix != ".lock" else Path(f"{recipe}.lock")


def _require(pattern: str, text: str, what: str) -> None:
    # Lock files are untrusted, and their values become paths, URLs and arguments.
    if not re.fullmatch(pattern, text) or ".." in text:
        raise ValueError(f"`{text}` is not {what}")


@dataclass(frozen=True)
class PackageFile:
    name: str
    version: str
    file: str  # without the server's address, so that the pin works behind any mirror
    sha256: str
    size: int

    def __post_init__(self) -> None:
        _require(r"\w[\w.+-]*", self.name, "a package's name")
        _require(r"\w[\w.+:~^!-]*", self.version, "a version")
        _require(r"\w[\w.+:~^!%/-]*", self.file, "a file's name")
        _require(r"[0-9a-f]{64}", self.sha256, "a SHA-256 digest")

    @property
    def identity(self) -> Package:
        return Package(self.name, self.version, self.file, self.sha256)


@dataclass(frozen=True)
class Release:
    """A toolkit or a compiler, as a set of packages."""

    version: str
    packages: tuple[PackageFile, ...]
    # Where a toolkit came from, for people to read. Older locks lack it, so it is not compared.
    source: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        _require(r"[0-9]+(\.[0-9]+)*", self.version, "a version")


@dataclass(frozen=True)
class SystemPackages:
    unpacked: tuple[PackageFile, ...] = ()  # unpacked by cudabox, since dpkg needs them to run
    base: tuple[PackageFile, ...] = ()
    added: tuple[PackageFile, ...] = ()  # for the recipe's `packages`


@dataclass(frozen=True)
class Lock:
    format: int = LOCK_FORMAT
    date: str = ""
    toolchains: tuple[str, ...] = ()  # the toolchains that are fully pinned
    versions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    toolkits: dict[str, Release] = field(default_factory=dict)
    compilers: dict[str, Release] = field(default_factory=dict)
    systems: dict[str, SystemPackages] = field(default_factory=dict)
    tools: dict[str, tuple[PackageFile, ...]] = field(default_factory=dict)
    pip: dict[str, tuple[PackageFile, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for digest in self.images.values():
            _require(DIGEST, digest, "an image's digest")
        for pin in self.sources.values():
            _require(r"[0-9a-f]{40}|[0-9a-f]{64}", pin, "a commit or a digest")
        for answers in self.versions.values():
            for answer in answers:
                _require(r"\w[\w.-]*", answer, "a version or a system")


def packages_to_json(packages: Iterable[PackageFile]) -> list[list[Any]]:
    return [[each.name, each.version, each.file, each.sha256, each.size] for each in packages]


def packages_from_json(packages: Iterable[Sequence[Any]]) -> tuple[PackageFile, ...]:
    return tuple(PackageFile(*fields) for fields in packages)
