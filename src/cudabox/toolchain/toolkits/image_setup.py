"""Check that a container image has what a cell asks for, and apply the cell's `setup` to it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cudabox.engine.interface import System
from cudabox.model.environment import CUDA_HOME
from cudabox.model.errors import UnavailableError
from cudabox.model.versions import is_within, series
from cudabox.toolchain.interface import Foundation, Spec
from cudabox.toolchain.survey import CUPTI_FOLDERS, Survey
from cudabox.toolchain.systems.system_files import with_user


def adapt_image(
    image: Foundation, system: System, found: Survey, spec: Spec, components: Sequence[str]
) -> tuple[System, tuple[str, ...]]:
    """Return the system and its ld.so.conf folders, without CUDA's unless `setup: as-shipped`."""
    check_version(str(image.image), image.image_variables or {}, found, spec.cuda)
    if lacking := found.lacking(components):
        hint = "add its package to `packages`, or use --toolkits slim"
        raise UnavailableError(f"{image.image} has no {', '.join(lacking)}", hint=hint)
    system = with_user(system, found.passwd, found.group)
    if spec.setup == "as-shipped":
        return system, found.loader_folders
    if "include/cupti.h" in found.toolkit_files:  # projects expect it in either place
        absent = [each for each in CUPTI_FOLDERS if each not in found.toolkit_files]
        links = {f"{found.home}/{each}": f"../../{each.rpartition('/')[2]}" for each in absent}
        system = replace(system, links=links)
    folders = (each for each in found.loader_folders if not re.search("/(cuda|nvidia)", each))
    return system, tuple(folders)


def check_version(image: str, variables: Mapping[str, str], found: Survey, cuda: str) -> None:
    """Raise unless the image really has this CUDA version, since a tag can name any image."""
    if found.nvcc is None:
        hint = f"use a devel image, or `setup: as-shipped` if nvcc is elsewhere than {CUDA_HOME}"
        raise UnavailableError(f"{image} has no nvcc that runs", hint=hint)
    stated = variables.get("CUDA_VERSION", "")
    patch = re.match(rf"{re.escape(series(found.nvcc))}\.\d{{1,2}}(?!\d)", stated)
    actual = patch[0] if patch else series(found.nvcc)
    if not (is_within(actual, cuda) or is_within(cuda, actual)):
        hint = f"ask for {actual}, or put {{cuda}} into the image's tag"
        raise UnavailableError(f"{image} has CUDA {actual}, not {cuda}", hint=hint)
