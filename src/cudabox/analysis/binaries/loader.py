"""For `inspect`: find the libraries that a binary would load, by the search order of ld.so(8)."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.model.errors import UsageError
from cudabox.model.processors import Processor

_DEFAULT_FOLDERS = "/lib/{0}-linux-gnu:/usr/lib/{0}-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib"
_DRIVER = re.compile(r"libcuda\.so|libnvidia-")
_HAS_A_STUB = re.compile(r"lib(cuda|nvidia-ml)\.so")
_LIBRARY_DIR = re.compile(r"(/extras/CUPTI|/targets/[^/]+|(?<=/nvidia)/\w+)?/lib(64)?(/stubs)?$")
_LARGEST_STUB = 500_000  # the driver's libraries have megabytes
_MOST_LIBRARIES = 2000
_MOST_SEARCH_COST = 50 << 20  # bounds the work on a malformed file; a path's length adds to it
_COST_PER_PATH = 100
# The loader's own trace tells its $LIB and $PLATFORM, and the subfolders (glibc-hwcaps, and older
# ones such as tls) that it tries on this processor, best first.
_ASK_LOADER = "LD_DEBUG=libs LD_LIBRARY_PATH='/@/$LIB/@/$PLATFORM/@' env true 2>&1"
_TRACED_FOLDER = re.compile(r"/@/([^@]+)/@/([^@]+)/@([^:\s]*)(?=:|\s+\()")


@dataclass(frozen=True)
class Elf:
    real_path: str
    size: int
    needed: tuple[str, ...] = ()
    rpath: str = ""
    runpath: str = ""
    soname: str = ""


class Files(Protocol):
    """A system on which a binary might run."""

    processor: Processor

    def read(self, paths: Sequence[str]) -> Mapping[str, Elf]:
        """Return those of the paths that are ELF files for this system's processor."""

    def run(self, script: str, /) -> str: ...


@dataclass(frozen=True)
class Library:
    name: str
    needed_by: str
    path: str | None = None  # None if it is missing
    real_path: str | None = None
    found_by: str | None = None  # LD_PRELOAD, RPATH, LD_LIBRARY_PATH, RUNPATH, the cache, and so on
    is_stub: bool = False


@dataclass(frozen=True)
class _Loaded:
    path: str
    elf: Elf
    loaded_by: tuple["_Loaded", ...] = ()  # the chain up to the program, whose RPATHs apply too


def parse_loader_cache(listing: str, processor: Processor, subfolders: list[str]) -> dict[str, str]:
    """Return each library's path from `ldconfig -p`: the first listed in the best subfolder."""
    entries = re.findall(rf"(?mi)^\s+(\S+) \([^)]*?{processor.loader}([^)]*)\) => (.*)$", listing)
    return {
        name: path
        for subfolder in reversed(subfolders)
        for name, remarks, path in reversed(entries)
        if ("hwcap" in remarks) == bool(subfolder) and path.endswith(f"{subfolder}/{name}")
    }


def would_load(binary: Elf, files: Files, variables: Mapping[str, str]) -> list[Library]:
    """List what the loader would load, breadth first. Libraries opened by dlopen are not seen."""
    traced = _TRACED_FOLDER.findall(files.run(_ASK_LOADER)) or [("lib", files.processor.name, "")]
    subfolders = list(dict.fromkeys(subfolder for _, _, subfolder in traced))
    cache = parse_loader_cache(files.run("ldconfig -p"), files.processor, subfolders)
    defaults = _DEFAULT_FOLDERS.format(files.processor.name)
    loader_path = variables.get("LD_LIBRARY_PATH", "")
    system_preloads = files.run("grep -sv '^#' /etc/ld.so.preload || :")
    preloads = re.findall(r"[^\s:]+", f"{variables.get('LD_PRELOAD', '')} {system_preloads}")

    def expanded(text: str, owner: str) -> str:
        origin = posixpath.dirname(owner) or "."
        tokens = {"ORIGIN": origin, "LIB": traced[0][0], "PLATFORM": traced[0][1]}
        return re.sub(r"\$(\{)?(\w+)(?(1)\})", lambda token: tokens.get(token[2], token[0]), text)

    def search_path(found_by: str, text: str, owner: str, name: str) -> Iterator[tuple[str, str]]:
        for folder, subfolder in product(re.split("[:;]", text) if text else (), subfolders):
            yield f"{expanded(folder or '.', owner).rstrip('/')}{subfolder}/{name}", found_by

    def candidates(name: str, needer: _Loaded) -> Iterator[tuple[str, str]]:
        if "/" in name:
            yield expanded(name, needer.path), "its path"
            return
        if not needer.elf.runpath:  # a file's RUNPATH turns its RPATH off
            for each in (needer, *needer.loaded_by):
                if not each.elf.runpath:
                    yield from search_path("RPATH", each.elf.rpath, each.path, name)
        yield from search_path("LD_LIBRARY_PATH", loader_path, binary.real_path, name)
        yield from search_path("RUNPATH", needer.elf.runpath, needer.path, name)
        if name in cache:
            yield cache[name], "the cache"
        yield from search_path("a default folder", defaults, "", name)

    libraries: dict[str, Library] = {}
    level = [_Loaded(binary.real_path, binary)] if binary.needed else []
    cost = 0
    while level and len(libraries) < _MOST_LIBRARIES:
        wanted = [(name, level[0]) for name in preloads]
        for needer in level:
            wanted += [(name, needer) for name in needer.elf.needed if name not in libraries]
        places = []
        for path, _ in (place for each in wanted for place in candidates(*each)):
            places.append(path)
            cost += _COST_PER_PATH + len(path)
            if cost > _MOST_SEARCH_COST:
                message = "it names more libraries and folders than can be searched"
                raise UsageError(message, hint="it may be damaged", where=binary.real_path)
        present = files.read(places)
        level = []
        for number, (name, needer) in enumerate(wanted):
            usable = (place for place in candidates(name, needer) if place[0] in present)
            path, found_by = next(usable, ("", ""))
            elf, needed_by = present.get(path), posixpath.basename(needer.path)
            if elf and number < len(preloads):  # a preload stands in for its soname
                name, found_by = elf.soname or name, "LD_PRELOAD"
            if name in libraries:
                continue
            if elf:
                is_like_a_stub = _HAS_A_STUB.match(name) is not None and elf.size < _LARGEST_STUB
                is_stub = "/stubs/" in elf.real_path or (is_like_a_stub and "wsl" not in path)
                libraries[name] = Library(name, needed_by, path, elf.real_path, found_by, is_stub)
                level.append(_Loaded(path, elf, (needer, *needer.loaded_by)))
            elif number >= len(preloads):  # the loader goes on without a missing preload
                libraries[name] = Library(name, needed_by)
        preloads = []
    return list(libraries.values())


@dataclass(frozen=True)
class Problem:
    kind: str  # missing, stub, mixed or no-driver
    text: str


def problems(libraries: Sequence[Library], static_runtime: str | None) -> list[Problem]:
    """Return the libraries that are missing or are stubs, and any mixture of toolkits."""
    found = []
    by_toolkit: dict[str, list[str]] = {}  # the CUDA libraries from each toolkit's folder
    majors = {static_runtime.partition(".")[0]: "the static runtime"} if static_runtime else {}
    for library in libraries:
        name = library.name
        short = name.removeprefix("lib").partition(".so")[0]
        is_driver_library = _DRIVER.match(name)
        if library.real_path is None and is_driver_library:
            text = f"{name} comes with NVIDIA's driver, and none is found here"
            found.append(Problem("no-driver", text))
        elif library.real_path is None:
            text = f"{name}, which {library.needed_by} needs, is not found"
            found.append(Problem("missing", text))
        elif library.is_stub:
            text = f"{name} is a stub that is for linking only, found through {library.found_by}"
            found.append(Problem("stub", text))
        if not is_driver_library and short != "OpenCL" and cuda_index().library(short):
            versions = cuda_index().versions_with_soname(short, name)
            cuda_majors = {version.partition(".")[0] for version in versions}
            if len(cuda_majors) == 1:
                majors.setdefault(cuda_majors.pop(), name)
            if library.real_path:
                home = _LIBRARY_DIR.sub("", posixpath.dirname(library.real_path))
                by_toolkit.setdefault(home, []).append(name)
    if len(majors) > 1:
        which = ", ".join(f"{name} is of CUDA {major}" for major, name in majors.items())
        found.append(Problem("mixed", f"toolkits are mixed: {which}"))
    elif len(by_toolkit) > 1:
        which = "; ".join(f"{', '.join(names)} from {home}" for home, names in by_toolkit.items())
        found.append(Problem("mixed", f"toolkits may be mixed: {which}"))
    return found
