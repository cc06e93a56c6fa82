"""Which libraries a binary would load and why, by the search order of ld.so(8)."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.model.errors import UsageError
from cudabox.model.processors import Processor

_DEFAULT_FOLDERS = (
    *("/lib/{}-linux-gnu", "/usr/lib/{}-linux-gnu"),
    *("/lib64", "/usr/lib64", "/lib", "/usr/lib"),
)
_DRIVER = re.compile(r"libcuda\.so|libnvidia-")
_LARGEST_STUB = 500_000  # the driver's libraries have megabytes
_MOST_LIBRARIES = 2000
_MOST_PLACES = 50 << 20  # characters in the paths that are tried
_COST_OF_A_PLACE = 100


@dataclass(frozen=True)
class Elf:
    real_path: str
    size: int
    needed: tuple[str, ...] = ()
    rpath: str = ""
    runpath: str = ""


class Files(Protocol):
    """A system on which a binary might run."""

    processor: Processor

    def read(self, paths: Sequence[str]) -> Mapping[str, Elf]:
        """Those of the paths that are ELF files for its processor."""

    def loader_cache(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class Library:
    name: str
    needed_by: str
    path: str | None = None  # None if it is missing
    real_path: str | None = None
    found_by: str | None = None  # RPATH, LD_LIBRARY_PATH, RUNPATH, the cache, and so on
    is_stub: bool = False


@dataclass(frozen=True)
class _Loaded:
    path: str
    elf: Elf
    rpaths: tuple[str, ...] = ()  # its own and those of what loaded it, which RPATH passes on


def parse_loader_cache(listing: str, processor: Processor) -> dict[str, str]:
    """From `ldconfig -p`, where the first of a name wins."""
    line = rf"(?mi)^[ \t]+(\S+) \([^)]*{processor.loader}[^)]*\) => (.*)$"
    return dict(reversed(re.findall(line, listing)))


def _folders(text: str, origin: str) -> list[str]:
    if not text:
        return []
    return [
        re.sub(r"\$(ORIGIN\b|\{ORIGIN\})", lambda _: origin, each) or "."
        for each in re.split("[:;]", text)
    ]


def _loaded(path: str, elf: Elf, inherited: tuple[str, ...]) -> _Loaded:
    own = [] if elf.runpath else _folders(elf.rpath, posixpath.dirname(path) or ".")
    return _Loaded(path, elf, (*own, *inherited))


def would_load(binary: Elf, files: Files, loader_path: str) -> list[Library]:
    """Breadth first, as the loader goes. What the program opens later by dlopen is not seen."""
    cache, origin = files.loader_cache(), posixpath.dirname(binary.real_path)
    defaults = [each.format(files.processor.name) for each in _DEFAULT_FOLDERS]

    def candidates(name: str, user: _Loaded) -> Iterator[tuple[str, str]]:
        if "/" in name:
            yield name, "its path"
            return
        for found_by, folders in (
            ("RPATH", () if user.elf.runpath else user.rpaths),
            ("LD_LIBRARY_PATH", _folders(loader_path, origin)),
            ("RUNPATH", _folders(user.elf.runpath, posixpath.dirname(user.path) or ".")),
        ):
            yield from ((f"{folder.rstrip('/')}/{name}", found_by) for folder in folders)
        if name in cache:
            yield cache[name], "the cache"
        yield from ((f"{folder}/{name}", "a default folder") for folder in defaults)

    libraries: dict[str, Library] = {}
    level = [_loaded(binary.real_path, binary, ())]
    tried = 0
    while level and len(libraries) < _MOST_LIBRARIES:
        wanted = [
            (name, user) for user in level for name in user.elf.needed if name not in libraries
        ]
        places = []
        for path, _ in (place for each in wanted for place in candidates(*each)):
            places.append(path)
            tried += _COST_OF_A_PLACE + len(path)
            if tried > _MOST_PLACES:
                message = "it names more libraries and folders than can be searched"
                raise UsageError(message, hint="it may be damaged", where=binary.real_path)
        present = files.read(places)
        level = []
        for name, user in wanted:
            if name in libraries:
                continue
            libraries[name] = Library(name, posixpath.basename(user.path))
            for path, found_by in candidates(name, user):
                if elf := present.get(path):
                    is_stub = "/stubs/" in elf.real_path or (
                        bool(re.match(r"lib(cuda|nvidia-ml)\.so", name))
                        and elf.size < _LARGEST_STUB
                        and "wsl" not in path
                    )
                    libraries[name] = replace(
                        libraries[name],
                        path=path,
                        real_path=elf.real_path,
                        found_by=found_by,
                        is_stub=is_stub,
                    )
                    level.append(_loaded(path, elf, user.rpaths))
                    break
    return list(libraries.values())


@dataclass(frozen=True)
class Problem:
    kind: str  # missing, stub, mixed or no-driver
    text: str


def problems(libraries: Sequence[Library], static_runtime: str | None) -> list[Problem]:
    found = []
    homes: dict[str, list[str]] = {}
    majors: dict[str, str] = (
        {static_runtime.partition(".")[0]: "the static runtime"} if static_runtime else {}
    )
    for each in libraries:
        short = each.name.removeprefix("lib").partition(".so")[0]
        is_drivers = _DRIVER.match(each.name)
        if each.real_path is None and is_drivers:
            found.append(
                Problem(
                    "no-driver", f"{each.name} comes with NVIDIA's driver, and none is found here"
                )
            )
        elif each.real_path is None:
            found.append(
                Problem("missing", f"{each.name}, which {each.needed_by} needs, is not found")
            )
        elif each.is_stub:
            found.append(
                Problem(
                    "stub",
                    f"{each.name} is a stub that is for linking only, found through "
                    f"{each.found_by}",
                )
            )
        if not is_drivers and short != "OpenCL" and cuda_index().library(short):
            made_for = {
                v.partition(".")[0] for v in cuda_index().versions_with_soname(short, each.name)
            }
            if len(made_for) == 1:
                majors.setdefault(made_for.pop(), each.name)
            if each.real_path:
                homes.setdefault(_toolkit_home(each.real_path), []).append(each.name)
    if len(majors) > 1:
        which = ", ".join(f"{name} is of CUDA {major}" for major, name in majors.items())
        found.append(Problem("mixed", f"toolkits are mixed: {which}"))
    elif len(homes) > 1:
        which = "; ".join(f"{', '.join(names)} from {home}" for home, names in homes.items())
        found.append(Problem("mixed", f"toolkits may be mixed: {which}"))
    return found


def _toolkit_home(library: str) -> str:
    return re.sub(
        r"(/extras/CUPTI|/targets/[^/]+|(?<=/nvidia)/\w+)?/lib(64)?(/stubs)?$",
        "",
        posixpath.dirname(library),
    )
