"""Trim a conda environment to its programs, so that builds do not find its libraries.

CMake searches the prefix that it runs from, and Python puts its own on every extension's link line.
As packaged, both would find the libraries that the tools happen to need, and conda's linker.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from cudabox.fetch.conda import link_files
from cudabox.model.supplies import COMMANDS, FALLBACKS, TOOLS_HOME

# Part of an environment's identity: raise it when the arrangement changes.
LAYOUT_VERSION = 4

Files = Mapping[str, Sequence[str]]  # each package's paths, relative to the prefix

_COMPILERS = r"nvcc|ptxas|gcc|g\+\+|cc|c\+\+|clang|clang\+\+"
# Programs that get no command, so that the cell's own compiler and binutils stay in use.
_WITHHELD = re.compile(
    rf"({_COMPILERS}|cpp|clang-cpp|gcov|gcc-(ar|nm|ranlib))(-[0-9.]+)?|ld(\.bfd|\.gold)?|as|ar|nm"
    r"|ranlib|cicc|nvlink|fatbinary|cudafe\+\+|.*-linux-gnu-.*"
)
# As packaged, Go calls conda's compilers unless these name others.
_WRAPPER_PREAMBLES = {"go": 'export CC="${CC:-gcc}" CXX="${CXX:-g++}"\n'}
COMPILER = re.compile(rf"(.*/)?bin/({_COMPILERS})")
CUDA_LIBRARY = re.compile(
    r"(.*/)?lib(cuda|cudart|cublas\w*|cudnn\w*|cufft\w*|cufile|cupti|curand|cusolver\w*|cusparse\w*"
    r"|nccl|npp\w+|nvjpeg|nvJitLink|nvrtc|nvvm)(-[0-9a-f]+|\.[0-9a-f]{8})?\.so[.0-9]*"
)
_FOR_BUILDS = re.compile(r"include/.*|(lib|share)/(cmake|pkgconfig|aclocal)/.*|lib/[^/]+\.l?a")
_LINK_NAME = re.compile(r"lib/lib[^/]+\.so")
_DISTRIBUTION = re.compile(r"lib/python[^/]+/site-packages/([^/-]+)-[^/]+\.(dist|egg)-info(/.*)?")


def family(files: Files, named: Collection[str]) -> set[str]:
    """Return the named packages, and those that their makers split off, such as libpython."""

    def stem(name: str) -> str:
        return re.split("[-_]", name.removeprefix("lib"))[0]

    stems = set(map(stem, named)) - {"python", "cuda"}  # these begin the names of many others
    return {*named, *(n for n in files if stem(n) in stems or n == "libpython")} & set(files)


def trim(prefix: Path, files: Files, wanted: Collection[str]) -> None:
    """Remove conda's linker, and the headers and link names of packages that nobody asked for."""
    for name, paths in files.items():
        for path in paths:
            is_incidental = name not in wanted and name != "python" and _is_for_builds(prefix, path)
            if is_incidental or path == "compiler_compat/ld":
                remove(prefix, path)


def _is_for_builds(prefix: Path, path: str) -> bool:
    file = prefix / path
    if not _LINK_NAME.fullmatch(path):
        return bool(_FOR_BUILDS.fullmatch(path))
    if file.is_symlink():
        return ".so." in os.readlink(file)
    with file.open("rb") as content:  # a linker's script, or a library with no version
        return content.read(4) != b"\x7fELF"


def remove(prefix: Path, path: str) -> None:
    """Remove a file and the folders that this empties, which Python would take for packages."""
    file, root = prefix / path, prefix.resolve()
    if (folder := file.parent.resolve()).is_relative_to(root):  # a link may lead anywhere
        file.unlink(missing_ok=True)
        while folder != root and folder.is_dir() and not os.listdir(folder):
            folder.rmdir()
            folder = folder.parent


def link_packages(prefix: Path, folder: Path, files: Files, without: Collection[str]) -> None:
    """Link a prefix into a folder, less some packages and the folders that only they fill."""
    left_out = {path for name in without for path in files[name]}
    link_files(prefix, folder, skip=left_out)
    for path in left_out:
        if not os.path.lexists(folder / path):
            remove(folder, path)


def providers_of(files: Files, projects: Collection[str]) -> list[str]:
    """Return the conda packages that hold one of these Python packages."""

    def holds_one(paths: Sequence[str]) -> bool:
        found = filter(None, map(_DISTRIBUTION.fullmatch, paths))
        return any(canonicalize_name(each[1]) in projects for each in found)

    return [name for name, paths in files.items() if name != "python" and holds_one(paths)]


def programs(files: Files, names: Collection[str]) -> Iterator[str]:
    for name in names:
        yield from (Path(path).name for path in files[name] if re.fullmatch("bin/[^/]+", path))


def add_commands(prefix: Path, wanted: Collection[str]) -> None:
    """Write a wrapper for each program of bin/: in COMMANDS if wanted, else in FALLBACKS."""
    for folder in (COMMANDS, FALLBACKS):
        (prefix / folder).mkdir()
    for program in sorted(prefix.glob("bin/*")):
        name, is_wanted = program.name, program.name in wanted
        # curl-config and its like would describe libraries that builds cannot have.
        is_misleading = not is_wanted and name.endswith("-config") and "python" not in name
        if not (_WITHHELD.fullmatch(name) or is_misleading or program.is_dir()):
            command = prefix / (COMMANDS if is_wanted else FALLBACKS) / name
            # Not a link: Python and many scripts find their files by the path that started them.
            path = shlex.quote(f"{TOOLS_HOME}/bin/{name}")
            script = f'#!/bin/sh\n{_WRAPPER_PREAMBLES.get(name, "")}exec {path} "$@"\n'
            command.write_text(script, errors="surrogateescape")
            command.chmod(0o755)


def holding(files: Files, pattern: re.Pattern[str]) -> list[str]:
    """Return the packages that have a file whose path matches."""
    return [name for name, paths in files.items() if any(map(pattern.fullmatch, paths))]
