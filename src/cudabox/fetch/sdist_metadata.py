"""Read a source distribution's requirements from its files, without running any of its code."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomli
from packaging.requirements import Requirement

from cudabox.model.errors import UnavailableError

_WANTED = re.compile(r"[^/]+/(PKG-INFO|pyproject\.toml|(?:src/)?[^/]+\.egg-info/requires\.txt)")
_MOST_BYTES = 4 << 20


def sdist_metadata(archive: Path, file_name: str) -> str:
    """Return PKG-INFO with the Requires-Dist lines that old setuptools has only in requires.txt."""
    texts = _metadata_files(archive, file_name)
    requires = _parse_requires_txt(texts.get("requires.txt", ""))
    return "".join(f"Requires-Dist: {each}\n" for each in requires) + texts.get("PKG-INFO", "")


def build_requirements(archive: Path, file_name: str) -> list[str]:
    try:
        settings = tomli.loads(_metadata_files(archive, file_name).get("pyproject.toml", ""))
        requires = settings.get("build-system", {}).get("requires", ())
        return [str(Requirement(text)) for text in requires]
    except (ValueError, TypeError, AttributeError):
        raise UnavailableError(f"{file_name} has a malformed pyproject.toml") from None


def _metadata_files(archive: Path, file_name: str) -> dict[str, str]:
    try:
        if file_name.endswith(".zip"):
            with zipfile.ZipFile(archive) as zipped:
                return _read_wanted(zipped.namelist(), zipped.open)
        with tarfile.open(archive) as tar:
            return _read_wanted([each.name for each in tar if each.isfile()], tar.extractfile)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
        raise UnavailableError(f"{file_name} is not a source distribution") from None


def _read_wanted(names: list[str], open_member: Callable[[str], Any]) -> dict[str, str]:
    paths = {path.rpartition("/")[2]: path for path in filter(_WANTED.fullmatch, names)}
    contents = {name: open_member(path).read(_MOST_BYTES) for name, path in paths.items()}
    return {name: content.decode(errors="replace") for name, content in contents.items()}


def _parse_requires_txt(text: str) -> Iterator[str]:
    """Yield the requirements of a requires.txt, each with its markers.

    A heading such as `[socks:python_version<"3.8"]` names an extra, a condition or both.
    """
    conditions: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            conditions = [f'extra == "{extra}"'] if extra else []
            if marker:
                conditions.append(f"({marker})")
        else:
            yield f"{line}; {' and '.join(conditions)}" if conditions else line
