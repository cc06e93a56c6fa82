"""What the reporter had and a bare sandbox lacks. A report can choose only from these lists."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.system_packages import package_with_header, package_with_program
from cudabox.model.components import COMPONENTS, CORE, LIBRARIES
from cudabox.model.supplies import SYSTEM_LIBSTDCXX
from cudabox.repro.bug_report import BugReport
from cudabox.repro.failures import Error
from cudabox.repro.paths import inside

_AS_COMMAND = (
    r"(?m)(?:^|[;&|(`]|command -v|exec|-c ['\"])\s*(?:\w+=\S* +)*(?:[\w./]*/)?([\w.+-]+)(?=[\s)]|$)"
)
_COMPONENT_OF_PROGRAM = {
    posixpath.basename(file): name
    for name, component in COMPONENTS.items()
    for file in component.files
    if file.startswith("bin/")
}
_LIBRARY = re.compile(
    rf"(?:find (?:-l)?|libraries: lib|error: '?|\"find)({'|'.join(LIBRARIES)})(?![a-z/])"
)
_UNBUILT = re.compile(r"(^|: )\./\S+: (No such file|not found|cannot open shared object)")
_LONGEST_SCRIPT = 200_000


@dataclass(frozen=True)
class Extras:
    components: frozenset[str] = frozenset()
    packages: frozenset[str] = frozenset()
    libraries: frozenset[str] = frozenset()  # such as nccl
    gpu_steps: frozenset[str] = frozenset()
    driver_to_link: bool = False
    earlier_build: bool = False  # of a program that the report only runs

    def __or__(self, other: "Extras") -> "Extras":
        names = [each.name for each in fields(self)]
        return Extras(*(getattr(self, name) | getattr(other, name) for name in names))

    def named(self) -> list[str]:
        """List them in words for a report."""
        others = {
            "a GPU": self.gpu_steps,
            "the driver's library to link with": self.driver_to_link,
            "a build before the command": self.earlier_build,
        }
        names = sorted(self.components | self.libraries | self.packages)
        return names + [words for words, is_supplied in others.items() if is_supplied]


def components_named(text: str) -> set[str]:
    """Return the components whose headers, libraries, CMake targets or programs a text names."""
    index = cuda_index()
    libraries = re.findall(
        r"(?:(?<![\w-])-l|\bCUDA::|\blib(?=\w+\.(?:so|a|dylib))|\bCUDA_)(\w+)", text
    )
    entries = [index.library(name.removesuffix("_LIBRARY")) for name in libraries]
    entries += [index.header(path) for path in re.findall(r"[\w/+-]+\.(?:h|hpp|cuh)\b", text)]
    names = {each.component for each in entries if each}
    names |= {name for program, name in _COMPONENT_OF_PROGRAM.items() if program in text}
    names |= {"nvtx"} if re.search(r"(?i)nvToolsExt|nvtx3", text) else set()
    return names & (set(COMPONENTS) - set(CORE))


def foreseen(report: BugReport, script: str, source: Path | None) -> Extras:
    """From the reported error and `script`, the commands to run. The rest shows in a run."""
    scripts = [script, *scripts_named(script, source)]
    programs = {name for text in scripts for name in re.findall(_AS_COMMAND, text)}
    if script and "CMake Error" in report.text:
        programs.add("cmake")
    if re.search(r"-G ?['\"]?Ninja", " ".join(scripts)):
        programs.add("ninja")
    error = report.error
    components = components_named(error.text) if error else set()
    had = _had(report, components, programs)
    if error and has_trait(error.diagnosis, Trait.LACKS_NEWER_LIBSTDCXX):
        return had | Extras(libraries=frozenset([SYSTEM_LIBSTDCXX]))
    return had


def scripts_named(script: str, source: Path | None) -> Iterable[str]:
    """Yield the text of each of the source's shell scripts that `script` names."""
    for word in dict.fromkeys(re.findall(r"[\w./-]+\.sh\b", script)):
        if source and (path := inside(source, word)) and path.is_file():
            with path.open(errors="replace") as file:
                yield file.read(_LONGEST_SCRIPT)


def lacking(report: BugReport, error: Error, step: str, had_gpu: bool) -> Extras:
    """What may take a step past an error that is the sandbox's and not the reporter's."""
    wanted, said = report.error, error.diagnosis
    if error.is_from_driver:
        is_past = wanted is not None and wanted.is_from_build
        # A driver that does not even load on the reporter's machine is as good as none.
        is_absent = (
            has_trait(said, Trait.LACKS_LIBRARY_TO_LOAD)
            and wanted is not None
            and error.is_same(wanted)
        )
        needs_gpu = not (had_gpu or is_past or is_absent) and report.has_driver is not False
        return Extras(gpu_steps=frozenset([step] if needs_gpu else []))
    if wanted and error.is_same(wanted):
        return Extras()
    if _UNBUILT.search(error.text):
        return Extras(earlier_build=True)
    if has_trait(said, Trait.LACKS_LIBRARY_TO_LINK) and re.search(
        r"-l(cuda|nvidia-ml)\b", error.text
    ):
        return Extras(driver_to_link=report.has_driver is not False)
    if has_trait(said, Trait.ABSENCE) and (absent := _LIBRARY.findall(error.text.lower())):
        return Extras(libraries=frozenset(absent))
    if not has_trait(said, Trait.ABSENCE) and error.is_understood:
        return Extras()
    words = set(re.findall(r"[\w./+-]+", error.text))
    is_program = has_trait(said, Trait.LACKS_PROGRAM) or "No such file" in error.text
    programs = words if is_program else {"ninja"} if '"Ninja"' in error.text else set()
    headers = frozenset(filter(None, map(package_with_header, words)))
    return _had(report, components_named(error.text), programs) | Extras(packages=headers)


def _had(report: BugReport, components: set[str], programs: set[str]) -> Extras:
    """Less what the report shows to be missing on the reporter's machine too."""
    if report.toolkit and report.toolkit.components is not None:
        components = components & set(report.toolkit.components)
    if report.error and has_trait(report.error.diagnosis, Trait.LACKS_PROGRAM):
        programs = programs - set(re.findall(r"[\w.+-]+", report.error.text))
    packages = filter(None, map(package_with_program, programs))
    return Extras(frozenset(components), frozenset(packages))
