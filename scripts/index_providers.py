"""Write the table of which package or component has each header, library, module and program.

It reads the Contents files of the default system's Debian, and those components of the toolkit
that the index of CUDA does not cover. knowledge/providers.py describes the format.
"""

import gzip
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from cudabox.context.context import Context
from cudabox.context.settings import load_settings
from cudabox.fetch.conda import Channel
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.providers import TABLE_FILE, Missing, shard_of
from cudabox.model.components import COMPONENTS, CORE
from cudabox.model.systems import DEFAULT_SYSTEM, system_definition
from cudabox.store.store import Store
from cudabox.toolchain.systems.debian_archive import Archive
from cudabox.toolchain.systems.debian_packages import Index
from cudabox.toolchain.toolkits.slim import SlimToolkits

TOOLKIT = "12.9"  # the newest that has every component, each with its static libraries

# These would give a cell a second toolkit, another vendor's, or a PyTorch with no CUDA.
BARRED = re.compile(
    r"nvidia-.*|libnvidia-.*|libcud(a|nn).*|lib(cub|thrust|cutlass|nccl|cu\+\+)-dev"
    r"|hipcc|libamdhip.*|lib(hip|roc)(blas|cub|fft|prim|rand|solver|sparse|thrust).*|rocm.*"
    r"|libtorch.*|python3-torch.*"
)
# Other C libraries and other systems' compilers have files under the names of the usual ones.
FOREIGN = re.compile(r".*(-cross|mingw|musl|dietlibc|newlib|wine|android|klibc|wasi|emscripten).*")

_LIB = r"(?:usr/)?lib(?:/[\w]+-linux-gnu)?"
_PLACES = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("header", r"usr/include/(?:\w+-linux-gnu/)?(?:c\+\+/\d+/)?(.+)"),
        ("header", r"usr/lib/gcc/\w+-linux-gnu/\d+/include/(.+)"),
        ("library", rf"{_LIB}(?:/gcc/\w+-linux-gnu/\d+)?/lib([^/]+)\.(?:so|a)"),
        ("pkg-config", rf"(?:{_LIB}|usr/share)/pkgconfig/([^/]+)\.pc"),
        ("cmake", rf"(?:{_LIB}|usr/share)/(?:[^/]+/){{1,3}}([^/]+?)(?:Config|-config)\.cmake"),
        ("program", r"(?:usr/)?s?bin/([^/]+)"),
    )
]
# Such as eigen3, opencv4 and glib-2.0: a build names the folder with -I, and not in its #include.
_VERSIONED_FOLDER = re.compile(r"([A-Za-z][\w+-]*?)[-_]?\d[\d.]*")

Offer = tuple[str, str]  # a package or component, and the folder that a build must be told of


def things_at(path: str) -> Iterator[tuple[Missing, str]]:
    """Yield each name by which a build may ask for this file, with the folder that -I needs."""
    for kind, pattern in _PLACES:
        if match := pattern.fullmatch(path):
            yield Missing(kind, match[1].lower() if kind == "cmake" else match[1]), ""
            top, _, rest = match[1].partition("/")
            versioned = _VERSIONED_FOLDER.fullmatch(top) if kind == "header" and rest else None
            # Of the files at the top of such a folder, only the main one has a name that tells.
            if versioned and ("/" in rest or Path(rest).stem.lower() == versioned[1].lower()):
                yield Missing(kind, rest), "/" + path.removesuffix(f"/{rest}")


def debian_files(lists: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yield each path that may interest a build, with each package that has it."""
    interesting = re.compile(r"(usr/)?(include|s?bin)/|.*(\.(so|a|pc|cmake)\s|/include/)")
    for file in lists:
        with gzip.open(file, "rt", errors="replace") as lines:
            for line in filter(interesting.match, lines):
                path, owners = line.rsplit(None, 1)
                if " " not in path:
                    yield from ((path, each.rpartition("/")[2]) for each in owners.split(","))


def debian_offers(store: Store) -> dict[Missing, Offer]:
    definition = system_definition(DEFAULT_SYSTEM)
    archive = Archive(store, definition["suite"], definition["keys"])
    index = archive.index(*archive.current)
    base = set(index.closure([*index.essential(), *definition["packages"]]))
    offers: dict[Missing, set[Offer]] = defaultdict(set)
    for path, package in debian_files(archive.contents()):
        if package in index.packages and not FOREIGN.fullmatch(package):
            for thing, folder in things_at(path):
                offers[thing].add((package, folder))
    barred = barred_packages(index)
    chosen = {}
    for thing, each in offers.items():
        allowed = [offer for offer in each if offer[0] not in barred]
        is_in_base = any(package in base and not folder for package, folder in each)
        if allowed and not is_in_base and not is_of_cuda(thing):
            package, folder = min(allowed, key=lambda offer: rank(thing, offer))
            chosen[thing] = without_version(package, index), folder
    return chosen


def without_version(package: str, index: Index) -> str:
    """Return libboost-dev for libboost1.74-dev, since other releases have that name too."""
    plain = re.sub(r"-?\d[\d.]*(?=-dev$)", "", package)
    depends = index.packages.get(plain, {}).get("Depends", "")
    return plain if package in re.split(r"[ ,]+", depends) else package


def barred_packages(index: Index) -> set[str]:
    """Return those that are barred by name, and all that cannot be installed without one."""
    barred = set(filter(BARRED.fullmatch, index.packages))
    needs = {
        name: {
            group.split()[0].partition(":")[0]
            for group in stanza.get("Depends", "").split(",")
            if group and "|" not in group
        }
        for name, stanza in index.packages.items()
    }
    while more := {name for name in needs if name not in barred and needs[name] & barred}:
        barred |= more
    return barred


def is_of_cuda(thing: Missing) -> bool:
    if thing.kind == "header":
        return thing.name.startswith(("thrust/", "cub/", "cuda/")) or bool(
            cuda_index().header(thing.name)
        )
    return thing.kind == "library" and bool(cuda_index().library(thing.name))


def rank(thing: Missing, offer: Offer) -> tuple[object, ...]:
    """Prefer what needs no -I, then a package that is named after the thing, then a plain name."""
    package, folder = offer
    stem = re.split(r"[/.]", thing.name.lower())[0]
    is_for_builds = thing.kind == "program" or package.endswith("-dev")
    return bool(folder), not is_for_builds, stem not in package, len(package), package, folder


def component_offers(store: Store) -> dict[Missing, Offer]:
    channel = Channel(store)

    def things_of(*components: str) -> set[Missing]:
        toolkits = SlimToolkits(store, channel, components)
        folder = toolkits.provide(toolkits.find(TOOLKIT)).folder
        places = {"include": "usr/include", "lib64": "usr/lib", "bin": "usr/bin"}
        return {
            thing
            for own, usual in places.items()
            for file in (folder / own).resolve().rglob("*")
            if file.is_file()
            for thing, _ in things_at(f"{usual}/{file.relative_to((folder / own).resolve())}")
        }

    core = things_of()
    return {
        thing: (f"+{component}", "")
        for component in COMPONENTS
        if component not in CORE and component not in cuda_index().components
        for thing in things_of(component) - core
    }


def write(offers: dict[Missing, Offer]) -> None:
    shards: dict[str, list[str]] = defaultdict(list)
    for thing, (provider, folder) in offers.items():
        shards[shard_of(thing)].append(f"\n{thing.name} {provider} {folder}")
    with zipfile.ZipFile(TABLE_FILE, "w") as table:
        for name, lines in sorted(shards.items()):
            # With no date, the same contents give the same file.
            table.writestr(zipfile.ZipInfo(name), "".join(sorted(lines)), zipfile.ZIP_LZMA)
    print(f"wrote {TABLE_FILE}: {len(offers)} names, {TABLE_FILE.stat().st_size // 1000} kB")


def main() -> None:
    with Store(Context(load_settings({"redist-mirror": "none"}))) as store:
        write(debian_offers(store) | component_offers(store))


if __name__ == "__main__":
    main()
