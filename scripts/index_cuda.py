"""Write the index of CUDA's headers, names and symbols that `cudabox explain` works from.

It downloads every slim toolkit, and keeps nothing of them but names and parameter types. The large
libraries are read only at the first and last release of each major version.
"""

import itertools
import json
import lzma
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import cuda_headers
from elftools.elf.elffile import ELFFile

from cudabox.context.context import Context
from cudabox.context.settings import load_settings
from cudabox.fetch.conda import Channel
from cudabox.fetch.wheels import PipIndex
from cudabox.knowledge.cuda_index import INDEX_FILE
from cudabox.model.versions import version_order
from cudabox.store.store import Store, remove_tree
from cudabox.toolchain.toolkits.slim import DEBIAN, SlimToolkits

# A component comes after those that it brings with it.
SMALL = (
    "profiler-api",
    "cupti",
    "nvml",
    "nvtx",
    "nvrtc",
    "nvjitlink",
    "nvfatbin",
    "nvjpeg",
    "cufile",
)
LARGE = ("cublas", "cusparse", "cusolver", "cufft", "curand", "npp")

# Many reports name this one, so its large libraries are read too.
MUCH_USED = "12.1"
# Debian has another Thrust than NVIDIA shipped with this version. NVIDIA's own is in a wheel.
CCCL_VERSION, CCCL_WHEEL = "11.8", "nvidia-cuda-cccl-cu11"

_CCCL = re.compile(r"(thrust|cub|cuda|nv)/")
_INTERNAL = re.compile(
    r"(^|/)(__\w+|detail|agent|system|dispatch|specializations|nvtxDetail|\w+\.py)(/|$)"
)
_HEADER = re.compile(r".*\.(h|hpp|cuh)|(cuda|nv)/[\w/]+")
_DEVICE_HEADER = re.compile(
    r"sm_\d+|crt/|device_|cuda_(fp|bf)|(texture|surface)_|cuda_(pipeline|awbarrier)"
)
_EXPORTED = re.compile(r"(__)?(cu|nv|NV|npp|CU)\w+")


def _precedence(path: Path) -> tuple[bool, bool, int, int]:
    """A name goes with the first header that has it, which should be the one that declares it."""
    is_built_in = re.match(r"sm_\d+|crt/|device_|cuda_runtime", str(path))
    return (
        not is_built_in,
        path.name not in ("cuda_fp16.h", "cublas_v2.h"),
        len(path.parts),
        len(path.name),
    )


def _differ(name: str, old: str, new: str) -> bool:
    """The libraries' headers respell types too often for anything but the count to tell."""
    is_core = re.match("cu(da)?[A-Z]", name)
    return old != new if is_core else old.count(",") != new.count(",")


class Index:
    """A set of versions is a number, with a bit for each."""

    def __init__(self, versions: list[str]) -> None:
        self.versions = versions
        self.components: dict[str, int] = defaultdict(int)
        self.headers: dict[str, list] = {}
        self.names: dict[str, list] = {}
        self.libraries: dict[str, dict] = {}
        self.signatures: dict[str, dict[str, str]] = defaultdict(dict)
        self.architectures: dict[str, set[int]] = defaultdict(set)
        self._seen: set[tuple[str, str]] = set()

    def add(
        self, version: str, component: str, includes: Path, libraries: Path, has_cccl: bool = True
    ) -> None:
        bit = 1 << self.versions.index(version)
        self.components[component] |= bit
        for file in sorted(includes.rglob("*"), key=lambda f: _precedence(f.relative_to(includes))):
            path = str(file.relative_to(includes)).removeprefix("cccl/")
            is_wanted = file.is_file() and _HEADER.fullmatch(path) and not _INTERNAL.search(path)
            if is_wanted and (has_cccl or not _CCCL.match(path)) and self._is_new(version, path):
                self._add_header(version, bit, component, path, file.read_text(errors="replace"))
        for file in sorted([*libraries.glob("lib*.so*"), *libraries.glob("stubs/lib*.so")]):
            name = file.name.removeprefix("lib").partition(".so")[0]
            if file.is_file() and self._is_new(version, name):
                self._add_library(version, bit, component, name, file)

    def _is_new(self, version: str, name: str) -> bool:
        return not ((version, name) in self._seen or self._seen.add((version, name)))

    def _add_header(self, version: str, bit: int, component: str, path: str, text: str) -> None:
        if _CCCL.match(path):
            component = "cccl"
            self.components[component] |= bit
        self.headers.setdefault(path, [component, 0])[1] |= bit
        if path.startswith(("cuda/", "nv/", "generated_")) or path.endswith(
            ("_cbid.h", "Typedefs.h")
        ):
            return  # these name every function that there ever was
        code, is_device = cuda_headers.without_comments(text), bool(_DEVICE_HEADER.match(path))
        for name in cuda_headers.names(path, code, is_device):
            entry = self.names.setdefault(name, [path, 0])
            if self.headers[entry[0]][0] == component:
                entry[1] |= bit
        for name, types in cuda_headers.signatures(code).items():
            self.signatures[name].setdefault(version, types)
        for name, oldest in (
            cuda_headers.architectures(code) if is_device and path.endswith(".h") else ()
        ):
            self.architectures[name].add(oldest)

    def _add_library(self, version: str, bit: int, component: str, name: str, file: Path) -> None:
        library = self.libraries.setdefault(
            name, {"component": component, "sonames": {}, "symbols": {}}
        )
        with file.open("rb") as stream:
            elf = ELFFile(stream)
            tags = elf.get_section_by_name(".dynamic").iter_tags("DT_SONAME")
            library["sonames"][version] = next((tag.soname for tag in tags), file.name)
            for symbol in elf.get_section_by_name(".dynsym").iter_symbols():
                if symbol["st_shndx"] != "SHN_UNDEF" and _EXPORTED.fullmatch(symbol.name):
                    library["symbols"][symbol.name] = library["symbols"].get(symbol.name, 0) | bit

    def document(self) -> dict[str, object]:
        by_header: dict[str, dict[str, int]] = defaultdict(dict)
        for name, (header, versions) in self.names.items():
            by_header[header][name] = versions
        changes = {}
        for name, seen in self.signatures.items():
            ordered = sorted(seen.items(), key=lambda pair: version_order(pair[0]))
            steps = ordered[:1] + [
                new for old, new in itertools.pairwise(ordered) if _differ(name, old[1], new[1])
            ]
            if steps[1:]:
                changes[name] = steps
        return {
            "versions": self.versions,
            "components": self.components,
            "headers": self.headers,
            "names": by_header,
            "libraries": self.libraries,
            "changes": changes,
            "architectures": {n: sorted(a) for n, a in self.architectures.items() if max(a) > 50},
        }


def add_cccl_wheel(index: Index, store: Store) -> None:
    wheels = PipIndex(store)
    newest = max(wheels.wheels(CCCL_WHEEL), key=lambda wheel: version_order(wheel.version))
    [folder] = wheels.unpack(CCCL_WHEEL, [newest])
    for top in folder.glob("nvidia/*/include"):
        index.add(CCCL_VERSION, "cudart", top, top.with_name("lib"))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as cache,
        # Without NVIDIA's archives, so that any network with the usual mirrors gives this index.
        Store(Context(load_settings({"cache": cache, "redist-mirror": "none"}))) as store,
    ):
        channel = Channel(store)
        core = SlimToolkits(store, channel, ())
        versions = [each for each in core.series() if core.find(each)]
        majors = [
            [v for v in versions if v.startswith(f"{major}.")]
            for major in {v[:2] for v in versions}
        ]
        ends = {MUCH_USED, *(each for series in majors for each in (series[0], series[-1]))}
        index = Index(versions)
        for version in reversed(versions):  # a name goes with its newest header
            for component in ("cudart", *SMALL, *(LARGE if version in ends else ())):
                toolkits = SlimToolkits(store, channel, [component])
                if release := toolkits.find(version):
                    print(f"CUDA {release}: {component}", flush=True)
                    toolkit = toolkits.provide(release)
                    includes, libraries = toolkit.folder / "include", toolkit.folder / "lib64"
                    has_cccl = toolkit.part.source != DEBIAN
                    index.add(version, component, includes.resolve(), libraries, has_cccl)
            if version == CCCL_VERSION:
                add_cccl_wheel(index, store)
            for kind in ("toolkits", "conda", "wheels", "archives"):
                remove_tree(store.root / kind)
    text = json.dumps(index.document(), sort_keys=True, separators=(",", ":"))
    INDEX_FILE.write_bytes(lzma.compress(text.encode(), preset=9))
    print(f"wrote {INDEX_FILE}: {INDEX_FILE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
