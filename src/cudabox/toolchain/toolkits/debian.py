"""Build a CUDA 11 toolkit in NVIDIA's layout from Debian's packages, which spread it over /usr."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cudabox.fetch.download import Download
from cudabox.fetch.unpacked import UnpackedArchives
from cudabox.model.lock import PackageFile, Release, packages_from_json, packages_to_json
from cudabox.model.once import Once
from cudabox.model.processors import X86_64
from cudabox.model.versions import is_within, series
from cudabox.store.archives import unpack_deb
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.systems.debian_archive import Archive, deb_of
from cudabox.toolchain.toolkits.layout import finish, target_folder

NAME = "Debian's packages of CUDA"

# For each series, the suite that has it and the keys that sign that suite's index.
_SUITES = {
    "11.2": (
        "bullseye",
        ("1F89983E0081FDE018F3CC9673A4F27B8DD47936", "A4285295FC7B1A81600062A9605C66F00D6C9793"),
    ),
    "11.8": (
        "bookworm",
        ("B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8", "4D64FEC119C2029067D6E791F8D2585B8783D481"),
    ),
}
_TOOLKIT = "nvidia-cuda-toolkit"
_CORE_PACKAGES = (
    rf"{_TOOLKIT}|nvidia-cuda-dev|libcudart11\.0|libnvvm4|libthrust-dev|libcub-dev|libcu\+\+-dev"
)


@dataclass(frozen=True)
class _Part:
    """The files and packages that belong to one component."""

    files: str  # globs for its names in bin, include and lib; the core packages mix components
    packages: str = ""  # a regular expression for the further packages that it needs
    needs: tuple[str, ...] = ()  # the other components that it depends on


_PARTS = {
    "cublas": _Part("cublas* nvblas.h libcublas* libnvblas*", r"lib(cublas|cublaslt|nvblas)\d+"),
    "cufft": _Part("cufft* cudalibxt.h libcufft*", r"libcufftw?\d+"),
    "cufile": _Part("cufile* libcufile*", r"libcufile(-dev|\d+|-rdma\d+)"),
    "cuobjdump": _Part("cuobjdump"),
    "cupti": _Part("cupti* libcupti*", r"libcupti(-dev|[\d.]+)"),
    "curand": _Part("curand* libcurand*", r"libcurand\d+"),
    "cusolver": _Part("cusolver* libcusolver*", r"libcusolver(mg)?\d+", ("cublas", "cusparse")),
    "cusparse": _Part("cusparse* libcusparse*", r"libcusparse\d+"),
    "cuxxfilt": _Part("cu++filt nv_decode.h libcufilt*"),
    "npp": _Part("npp* libnpp*", r"libnpp[a-z]+\d+"),
    "nvdisasm": _Part("nvdisasm"),
    "nvjpeg": _Part("nvjpeg* libnvjpeg*", r"libnvjpeg\d+"),
    "nvml": _Part("nvml.h libnvidia-ml*", "libnvidia-ml-dev"),
    "nvprune": _Part("nvprune"),
    "nvptxcompiler": _Part(""),  # comes with nvcc, as it does from conda-forge
    "nvrtc": _Part("nvrtc* libnvrtc*", r"libnvrtc(-builtins)?[\d.]+"),
    "nvtx": _Part("nvToolsExt* nvtx3 libnvToolsExt*", r"libnvtoolsext\d+"),
    "profiler-api": _Part("cuda_profiler_api.h cudaProfiler.h"),
    "sanitizer": _Part("compute-sanitizer TreeLauncher*"),
}
# Debian's wrappers for the host compiler, and parts of tools that no component stands for.
_LEFT_OUT = ("gcc", "g++", "cuda-gdb", "cuda-memcheck", "libaccinj64*", "libcuinj64*", "pkgconfig")
# These are 2 GB, and conda-forge's packages and the wheels come without them too.
_LARGE_STATIC = re.compile(r"/lib(?!cudart|nvptxcompiler)\w+_static\w*\.a$")

_DEBIAN_HOME = "usr/lib/nvidia-cuda-toolkit"
_SANITIZER = "compute-sanitizer"
# Where each of Debian's folders goes. The real nvcc comes before the script that calls it.
_FOLDER_MOVES = {
    f"{_DEBIAN_HOME}/bin": "bin",
    f"{_DEBIAN_HOME}/libdevice": "nvvm/libdevice",
    f"{_DEBIAN_HOME}/{_SANITIZER}": _SANITIZER,
    "usr/bin": "bin",
    "usr/include": "{target}/include",
    "usr/lib/x86_64-linux-gnu": "{target}/lib",
    "usr/share/cmake": "{target}/lib/cmake",
}
# The files that go elsewhere than the rest of their folder.
_FILE_MOVES = {
    "cicc": "nvvm/bin",
    "nvvm.h": "nvvm/include",
    "libnvvm.so*": "nvvm/lib64",
    _SANITIZER: _SANITIZER,  # it looks for its libraries beside itself
    "TreeLauncher*": _SANITIZER,
}


class DebianToolkits:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._once = Once()
        self.files = UnpackedArchives(store, self._locate, self._extract)

    def series(self) -> list[str]:
        """Return the series that Debian is known to have, without asking a mirror."""
        return list(_SUITES) if self._store.context.processor == X86_64 else []

    def find(self, requested: str, components: Sequence[str]) -> Release | None:
        if series(requested) not in self.series() or not set(components) <= set(_PARTS):
            return None
        listed = self._once(series(requested), lambda: self._packages(series(requested)))
        # The release is the 11.8.0 of a version such as 11.8.89~11.8.0-5~deb12u1.
        versions = " ".join(deb.version for deb in listed if deb.name == _TOOLKIT)
        release = re.search(r"(\d+\.\d+\.\d+)-", versions)
        if release is None or not is_within(release[1], requested):
            return None
        wanted = [_CORE_PACKAGES, *(_PARTS[name].packages for name in _with_needs(components))]
        groups = [_matching(listed, pattern) for pattern in wanted if pattern]
        if not all(groups):
            return None
        return Release(release[1], tuple(deb for group in groups for deb in group))

    def _packages(self, cuda: str) -> tuple[PackageFile, ...]:
        """Return every package of the suite that some component needs."""
        # Thrust, CUB and libcu++ are free software, and so in another part of the archive.
        parts = [Archive(self._store, *_SUITES[cuda], component=c) for c in ("non-free", "main")]
        wanted = "|".join([_CORE_PACKAGES, *(each.packages for each in _PARTS.values())])
        key = digest_of("toolkit packages", [part.current for part in parts], wanted)
        listed = self._store.read_json("memos", key)
        if listed is None:
            listed = packages_to_json(
                deb_of(index, name)
                for index in (part.index(*part.current) for part in parts)
                for name in sorted(index.packages)
                if re.fullmatch(wanted, name)
            )
            self._store.write_json("memos", key, listed)
        return packages_from_json(listed)

    def _locate(self, deb: PackageFile) -> Download:
        # All suites share one pool of files, so any of them knows the address.
        return Archive(self._store, *_SUITES["11.8"]).download(deb)

    def _extract(self, deb: Path, folder: Path) -> None:
        def is_wanted(member: str) -> bool:
            self._store.context.stop.check()
            return not _LARGE_STATIC.search(member)

        unpack_deb(deb, folder, is_wanted)


def _matching(debs: Sequence[PackageFile], pattern: str) -> list[PackageFile]:
    return [deb for deb in debs if re.fullmatch(pattern, deb.name)]


def _with_needs(components: Sequence[str]) -> list[str]:
    known = [name for name in components if name in _PARTS]
    return sorted({*known, *(need for name in known for need in _PARTS[name].needs)})


def arrange_debs(
    debs: Sequence[Path], folder: Path, version: str, components: Sequence[str]
) -> None:
    """Lay the packages out as NVIDIA does, without the components that the recipe did not name.

    Otherwise a recipe that forgot a component would pass on CUDA 11, and fail from 12.0 on.
    """
    target = target_folder(X86_64)
    unwanted = _PARTS.keys() - _with_needs(components)
    left_out = [*_LEFT_OUT, *(each for name in unwanted for each in _PARTS[name].files.split())]
    for debian_folder, nvidia_folder in _FOLDER_MOVES.items():
        if _is_among(Path(debian_folder).name, left_out):
            continue
        for top in (deb / debian_folder for deb in debs):
            for file in (each for each in top.rglob("*") if each.is_symlink() or each.is_file()):
                relative = file.relative_to(top)
                name = relative.name if relative.parts[0] == "stubs" else relative.parts[0]
                moved = (place for each, place in _FILE_MOVES.items() if fnmatchcase(name, each))
                path = folder / next(moved, nvidia_folder).format(target=target) / relative
                if not _is_among(name, left_out) and not os.path.lexists(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    os.link(file, path, follow_symlinks=False)
    if (folder / _SANITIZER / _SANITIZER).exists():
        (folder / "bin" / _SANITIZER).symlink_to(f"../{_SANITIZER}/{_SANITIZER}")
    finish(folder, version, target)


def notes(release: Release) -> tuple[str, ...]:
    """Say how a toolkit from Debian differs from NVIDIA's of the same version."""
    return tuple(
        f"CUDA {release.version} is from Debian's packages, whose Thrust and CUB "
        f"({deb.version.partition('-')[0]}) are not the versions that NVIDIA ships with it"
        for deb in _matching(release.packages, "libthrust-dev")
    )


def _is_among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
