"""Arrange conda's CUDA packages, or NVIDIA's wheels or archives, as NVIDIA's installer would."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cudabox.fetch.conda import link_files
from cudabox.model.environment import CUDA_HOME
from cudabox.model.processors import Processor
from cudabox.toolchain.toolkits.stubs import write_stubs

# Part of a toolkit's identity: raise it when the arrangement changes.
LAYOUT_VERSION = 1

# Not copied: conda's own files, its second view of the libraries, and an nvcc link that does not
# work. `{}` stands for the target folder.
_CONDA_ONLY = ("info", "etc", "lib", "include", "bin/nvcc.profile", "{}/bin", "{}/nvvm")


def target_folder(processor: Processor) -> str:
    return f"targets/{processor.cuda}"


def arrange_conda(
    packages: Sequence[Path],
    folder: Path,
    version: str,
    processor: Processor,
    wheels: Sequence[Path] = (),
) -> None:
    """Lay conda's packages out as a toolkit. `wheels` add the components that they lack."""
    target = target_folder(processor)
    for package in packages:
        link_files(package, folder, skip=[each.format(target) for each in _CONDA_ONLY])
        for config in package.glob("lib/pkgconfig/*.pc"):
            text = re.sub(r"(?m)^cudaroot=.*\n?", f"cudaroot={CUDA_HOME}\n", config.read_text())
            (folder / "pkgconfig").mkdir(exist_ok=True)
            (folder / "pkgconfig" / config.name).write_text(text)
    for top in (top for wheel in wheels for top in wheel.glob("nvidia/*") if top.is_dir()):
        _link_component(top, folder, target)
        add_linker_names(folder / target / "lib" / each.name for each in top.glob("lib/*.so.*"))
    if wheels:  # NVML's wheel has only the header, and no stub
        write_stubs(folder / target / "include", folder / target / "lib/stubs", processor)
    finish(folder, version, target)


def arrange_archives(
    archives: Sequence[Path], folder: Path, version: str, processor: Processor
) -> None:
    target = target_folder(processor)
    for top in (top for archive in archives for top in archive.iterdir() if top.is_dir()):
        _link_component(top, folder, target)
    finish(folder, version, target)


def _link_component(top: Path, folder: Path, target: str) -> None:
    """Hard-link a component's files into the toolkit, with `include` and `lib` under `target`."""
    places = {"include": "include", "lib": "lib", "lib64": "lib"}
    link_files(top, folder, skip=(*places, "__init__.py"))
    for name, place in places.items():
        link_files(top / name, folder / target / place, skip=("__init__.py",))


def arrange_wheels(
    wheels: Sequence[Path], folder: Path, version: str, processor: Processor
) -> None:
    target = target_folder(processor)
    libraries = folder / target / "lib"
    for top in (top for wheel in wheels for top in wheel.glob("nvidia/cu[0-9]*")):
        link_files(top, folder, skip=("include", "lib", "cccl"))
        for name, place in (("include", "include"), ("lib", "lib"), ("cccl/lib", "lib")):
            link_files(top / name, folder / target / place, skip=())
    for library in libraries.glob("libnvvm.so*"):
        (folder / "nvvm/lib64").mkdir(parents=True, exist_ok=True)
        library.rename(folder / "nvvm/lib64" / library.name)
    add_linker_names([*libraries.iterdir(), *folder.glob("nvvm/lib64/*")])
    write_stubs(folder / target / "include", libraries / "stubs", processor)
    finish(folder, version, target)


def add_linker_names(libraries: Iterable[Path]) -> None:
    """Link libX.so to each libX.so.N, since a wheel cannot hold the links that a linker needs."""
    for library in sorted(libraries):
        unversioned = library.with_name(re.sub(r"(?<=\.so)[.\d]+$", "", library.name))
        if not unversioned.exists():
            unversioned.symlink_to(library.name)


def finish(folder: Path, version: str, target: str) -> None:
    """Add what NVIDIA's installer makes to a toolkit whose files are in place."""
    (folder / "include").symlink_to(f"{target}/include")
    (folder / "lib64").symlink_to(f"{target}/lib")
    if (folder / "include/cupti.h").exists():
        # NVIDIA's packages put CUPTI with the rest, and its runfile here. Projects expect either.
        (folder / "extras/CUPTI").mkdir(parents=True, exist_ok=True)
        for name in ("include", "lib64"):
            (folder / "extras/CUPTI" / name).symlink_to(f"../../{name}")
    for name in ("bin/nvcc.profile", "version.json"):  # never write through a hard link
        (folder / name).unlink(missing_ok=True)
    profile = _profile(f"$(TOP)/{target}", (folder / "include/cccl").is_dir())
    (folder / "bin/nvcc.profile").write_text(profile)
    stated = {"cuda": {"name": "CUDA SDK", "version": version}}
    (folder / "version.json").write_text(json.dumps(stated, indent=2) + "\n")


def _profile(target: str, has_cccl: bool) -> str:
    lines = [
        "TOP = $(_HERE_)/..",
        "CICC_PATH = $(TOP)/nvvm/bin",
        "NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice",
        "PATH += $(CICC_PATH):$(_HERE_):",
        f'INCLUDES += "-I{target}/include" $(_SPACE_)',
    ]
    if has_cccl:
        lines.append(f'SYSTEM_INCLUDES += "-isystem" "{target}/include/cccl" $(_SPACE_)')
    lines.append(f'LIBRARIES =+ $(_SPACE_) "-L{target}/lib/stubs" "-L{target}/lib"')
    return "\n".join(lines) + "\n"
