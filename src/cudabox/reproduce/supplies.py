"""The components, packages and tools that `cudabox repro` adds to a sandbox before it builds."""

import re
from collections.abc import Iterable, Iterator

from cudabox.knowledge.providers import Missing, preferred_providers, providers_of
from cudabox.logs.faults import missing_in_text
from cudabox.mend.edits import Edit, ToolchainEdit
from cudabox.model.components import COMPONENTS
from cudabox.model.supplies import DRIVER
from cudabox.project.readers.shell import simple_commands, words_of
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.builds import Build
from cudabox.reproduce.python import USES_PYTHON


def components_among(supplies: Iterable[Edit]) -> set[str]:
    entries = (each for each in supplies if isinstance(each, ToolchainEdit))
    return {each.value for each in entries if each.key == "components"} & set(COMPONENTS)


def components_named(text: str) -> set[str]:
    """Return the components whose headers, libraries, CMake targets or programs a text names."""
    return components_among(_providing(_things_named(text)))


def _things_named(text: str) -> list[Missing]:
    # As in -lcublas, CUDA::cublas, libcublas.so and CUDA_cublas_LIBRARY.
    library = r"(?:(?<![\w-])-l|\bCUDA::|\blib(?=\w+\.(?:so|a|dylib))|\bCUDA_)(\w+)"
    libraries = re.findall(library, text)
    libraries += ["nvtx"] if re.search(r"(?i)nvToolsExt|nvtx3", text) else []
    headers = re.findall(r"[\w/+-]+\.(?:h|hpp|cuh)\b", text)
    return [
        *(Missing("library", name.removesuffix("_LIBRARY")) for name in libraries),
        *(Missing("header", path) for path in headers),
        *(Missing("program", word) for word in re.findall(r"[\w+-]+", text)),
    ]


def first_supplies(
    report: BugReport, build: Build | None, driver: str | None
) -> list[ToolchainEdit]:
    """Return what the build and the reported error call for. A failed run reveals the rest.

    `driver` is the version of the driver's library that is like the reporter's.
    """
    text = report.error_text
    entries = [each for each in _needed_by(build) if not may_hide(each, report)] if build else []
    # Leave out components that the error names: `components_for` decides on those.
    entries = [each for each in entries if each.value not in components_named(text)]
    if cmake := _cmake_with_the_error(report):
        entries.append(ToolchainEdit("tools", f"cmake={cmake}"))
    # An error that names libcuda mostly says that it is missing, so do not supply it then.
    if driver and not re.search(r"-lcuda\b|libcuda\.so", text):
        entries.append(ToolchainEdit("components", f"{DRIVER}={driver}"))
    return entries


def _cmake_with_the_error(report: BugReport) -> str | None:
    """Return the version of CMake to use, if the error is one that another version cures."""
    cures = (each.argument for each in report.remedies if each.verb == "tool")
    cure = next((each for each in cures if each.startswith("cmake=")), None)
    if cure is None:
        return None
    major, _, minor = cure.removeprefix("cmake=").partition(".")
    # "3.18" is the minimum that the project needs, so use 3.17. "3" is the last major version that
    # accepts the project, so use 4.
    return f"{major}.{max(int(minor) - 1, 0)}" if minor else str(int(major) + 1)


def components_for(report: BugReport, build: Build | None) -> set[str]:
    """Return the components to install, with those in the error that the reporter may have."""
    named = components_named(report.error_text)
    needed = components_among(first_supplies(report, build, None))
    return needed | {each for each in named if _is_installed(each, report)}


def _needed_by(build: Build) -> Iterator[ToolchainEdit]:
    method = build.method
    yield from (ToolchainEdit("components", each) for each in method.components)
    yield from (ToolchainEdit("packages", each) for each in method.packages)
    yield from (ToolchainEdit("tools", each) for each in method.tools)
    if build.is_from_source:
        return
    lines = (line for step in method.steps for line in step.commands)
    commands = (words_of(each) for line in lines for each in simple_commands(line))
    names = (words[0] for words in commands if words)
    # Such a build gets a Python of the reporter's version, and so needs none of the system's.
    others = (each for each in names if not (build.uses_python and USES_PYTHON.match(f"{each} ")))
    programs = (Missing("program", each) for each in others)
    yield from _providing(filter(preferred_providers, programs))


def _providing(things: Iterable[Missing]) -> list[ToolchainEdit]:
    best = (provider for thing in things for provider in providers_of(thing)[:1])
    return [ToolchainEdit(each.key, each.name) for each in best]


def may_hide(entry: ToolchainEdit, report: BugReport) -> bool:
    """Tell whether an entry has something that the reporter's machine is known to lack."""
    if entry.value in COMPONENTS:
        return not _is_installed(entry.value, report)
    missing = missing_in_text(report.error_text)
    return any(each.name == entry.value for thing in missing for each in providers_of(thing))


def _is_installed(component: str, report: BugReport) -> bool:
    known = report.toolkit.components if report.toolkit else None
    return known is None or component in known
