"""Which package, component or tool supplies something that a build lacks.

The preferences of data/third_party.yaml go first, then the index of CUDA, then the table that
scripts/index_providers.py writes. That is a zip file of small shards, so a look-up reads little.
A shard has a line `NAME PROVIDER FOLDER` for each name. `+` marks a component of the toolkit.
"""

import bisect
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import DATA, cuda_index
from cudabox.model.components import COMPONENTS, CORE

Kind = Literal["header", "library", "pkg-config", "cmake", "program", "python"]
Key = Literal["components", "packages", "tools", "pip"]

TABLE_FILE = DATA / "providers.zip"
_HEADER_SHARDS = 32

_KINDS_IN_WORDS = {
    "pkg-config": "pkg-config module",
    "cmake": "CMake package",
    "python": "Python module",
}
_COMMON_WORDS = (
    r"conf(ig)?|version|utils?|utility|utilities|common|types|def(s|ines)|macros|helpers?|platform"
    r"|export|settings|options|params|constants|debug|log(ger|ging)?|errors?|timer|kernels?|tests?"
)
UNITS = (".cu", ".cpp", ".cc", ".cxx", ".c")  # the files that are compiled, unlike headers
# Any project may have a file of such a name.
COMMON_FILE_NAME = re.compile(rf"({_COMMON_WORDS})\.\w+")
# That some package has a file, folder or program with one of these names means nothing.
_GENERIC_NAME = re.compile(
    rf"(?i){_COMMON_WORDS}|api|app|base|bench(mark)?|build|client|core|cuda|data|demo|detail|device"
    r"|engine|example|generated|gpu|graph|image|include|internal|io|lib|main|math|matrix|model|net"
    r"|parser|proto|random|run|runtime|server|shared|solver|src|support|system|tensor|tools?|vector"
)


@dataclass(frozen=True)
class Missing:
    """Something that a build asks for by name: `zlib.h`, the library `z`, or the program `nasm`."""

    kind: Kind
    name: str
    # Whether it is included in quotes, as a project's own headers are.
    is_quoted: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"the {_KINDS_IN_WORDS.get(self.kind, self.kind)} `{self.name}`"

    @property
    def own_files(self) -> list[str]:
        """Return the file names which show that a project has this thing, or generates it."""
        name, stem = self.name, self.name.rpartition("/")[2].partition(".")[0]
        if self.kind == "header":
            templates = [f"{name}{ending}" for ending in (".in", ".cmake", ".cmake.in")]
            sources = [f"{stem}.proto"] if name.endswith(".pb.h") else []
            return [name, *templates, *sources]
        if self.kind == "library":
            return [f"lib{name}.so", f"lib{name}.a"]
        if self.kind == "python":
            return [f"{name}.py", f"{name}/__init__.py"]
        return [name] if self.kind == "program" and preferred_providers(self) is None else []

    def is_among(self, paths: Iterable[str]) -> bool:
        """Tell whether a project with these files has this thing itself, or makes it."""
        endings = tuple(f"/{each}" for each in self.own_files)
        return any(f"/{path}".endswith(endings) for path in paths)


@dataclass(frozen=True)
class Provider:
    key: Key  # the recipe key under which to list it
    name: str
    folder: str = ""  # the file's folder, if compilers do not search there by default
    is_certain: bool = True  # False if the package may only happen to have a file of that name

    @property
    def in_a_recipe(self) -> str:
        return f"`{self.key}: [{self.name}]`"


def providers_of(missing: Missing) -> list[Provider]:
    """Return the best provider, then fallbacks for systems on which it is not available.

    There is none for what every sandbox has, such as <stdio.h> or -lcudart.
    """
    preferred = preferred_providers(missing)
    if preferred is not None:
        return preferred
    if component := _component_with(missing):
        return [] if component in CORE else [Provider("components", component)]
    provider = _from_table(missing)
    if provider and provider.key == "packages" and missing.is_quoted and "/" not in missing.name:
        # A quoted "event.h" is more often a lost file of the project than libevent's header.
        return [replace(provider, is_certain=False)] if provider.is_certain else []
    return [provider] if provider else []


def preferred_providers(missing: Missing) -> list[Provider] | None:
    """Return what the hand-written list says, which may be that nothing should be installed."""
    row = third_party.with_thing(missing.kind, missing.name)
    if row is None:
        return None
    folder = {"header": row.include_folder, "library": row.library_folder}.get(missing.kind, "")
    providers = [
        Provider("components", row.component),
        Provider("packages", row.package, folder),
        Provider("tools", row.tool),
        Provider("pip", row.pip),
    ]
    return [each for each in providers if each.name]


def _component_with(missing: Missing) -> str | None:
    name = missing.name
    if missing.kind == "program":
        return next((key for key, each in COMPONENTS.items() if f"bin/{name}" in each.files), None)
    if missing.kind == "header":
        entry = cuda_index().header(name)
        return entry.component if entry else None
    if missing.kind != "library":
        return None
    if entry := cuda_index().library(name) or cuda_index().library(name.lower()):
        return entry.component
    target = re.sub(r"(3|_static)$", "", name.lower())  # CMake's nvtx3, nvml and others
    return target if target in COMPONENTS else None


def shard_of(missing: Missing) -> str:
    """Return a name's shard. Headers with the same start share one, as they compress well."""
    if missing.kind != "header":
        return missing.kind
    return f"header-{zlib.crc32(missing.name[:3].encode()) % _HEADER_SHARDS}"


@cache
def _shard(name: str) -> list[str]:
    """Return a shard's lines, which are sorted."""
    import zipfile

    with zipfile.ZipFile(TABLE_FILE) as table:
        return table.read(name).decode().split("\n")


def _from_table(missing: Missing) -> Provider | None:
    if missing.kind == "python" or _GENERIC_NAME.fullmatch(re.split(r"[/.]", missing.name)[0]):
        return None
    name = missing.name.lower() if missing.kind == "cmake" else missing.name
    lines, start = _shard(shard_of(missing)), f"{name} "
    line = lines[bisect.bisect_left(lines, start, hi=len(lines) - 1)]
    if not line.startswith(start):
        # A project's own FindFoo.cmake mostly looks for libfoo, but Foo may be anything.
        guess = _from_table(Missing("library", name)) if missing.kind == "cmake" else None
        return guess and replace(guess, is_certain=guess.key != "packages")
    provider, _, folder = line.removeprefix(start).partition(" ")
    if provider.startswith("+"):
        return Provider("components", provider[1:])
    return Provider("packages", provider, folder, _is_specific(missing, provider))


def _is_specific(missing: Missing, package: str) -> bool:
    """Tell whether a name is specific enough to mean this package's file and no other."""
    if missing.kind in ("pkg-config", "cmake") or "/" in missing.name:
        return True
    stem = re.sub(r"^lib|\.\w+$|[\W_]", "", missing.name.lower())
    project = re.sub(r"^lib|-dev$|[\W_]", "", package)
    # Only a version may follow: libuv1-dev is named after -luv, but libfoo-bar-dev not after -lfoo.
    is_named_after_it = re.fullmatch(rf"{stem}(\d\w*)?", project) is not None
    return is_named_after_it or (len(project) > 2 and stem.startswith(project))
