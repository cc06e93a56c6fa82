"""What the reporter had and a bare sandbox lacks."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path

from cudabox.analysis.diagnosis.traits import Trait, has_trait
from cudabox.knowledge.providers import Missing, preferred_providers, providers_of
from cudabox.logs.log import Log
from cudabox.logs.missing import missing_in
from cudabox.model.components import COMPONENTS, LIBRARIES
from cudabox.model.supplies import SYSTEM_LIBSTDCXX
from cudabox.repro.bug_report import BugReport
from cudabox.repro.failures import Error
from cudabox.repro.paths import inside

_AS_COMMAND = (
    r"(?m)(?:^|[;&|(`]|command -v|exec|-c ['\"])\s*(?:\w+=\S* +)*(?:[\w./]*/)?([\w.+-]+)(?=[\s)]|$)"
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
    return set(_supplied(_things_named(text)).components)


def _things_named(text: str) -> list[Missing]:
    libraries = re.findall(
        r"(?:(?<![\w-])-l|\bCUDA::|\blib(?=\w+\.(?:so|a|dylib))|\bCUDA_)(\w+)", text
    )
    libraries += ["nvtx"] if re.search(r"(?i)nvToolsExt|nvtx3", text) else []
    headers = re.findall(r"[\w/+-]+\.(?:h|hpp|cuh)\b", text)
    return [
        *(Missing("library", name.removesuffix("_LIBRARY")) for name in libraries),
        *(Missing("header", path) for path in headers),
        *(Missing("program", word) for word in re.findall(r"[\w+-]+", text)),
    ]


def foreseen(report: BugReport, script: str, source: Path | None) -> Extras:
    """From the reported error and `script`, the commands to run. The rest shows in a run."""
    scripts = [script, *scripts_named(script, source)]
    programs = {name for text in scripts for name in re.findall(_AS_COMMAND, text)}
    if script and "CMake Error" in report.text:
        programs.add("cmake")
    if re.search(r"-G ?['\"]?Ninja", " ".join(scripts)):
        programs.add("ninja")
    error = report.error
    # A script may name any program, so only the usual tools of a build are taken on its word.
    tools = filter(preferred_providers, (Missing("program", name) for name in programs))
    named = Extras(frozenset(components_named(error.text) if error else ()))
    had = _had(report, tools) | _as_installed(report, named)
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
    if not has_trait(said, Trait.ABSENCE) and error.is_understood:
        return Extras()
    named = _supplied(_things_named(error.text))
    of_nvidia = Extras(named.components, libraries=named.libraries)
    return _had(report, _missing_in(error.text)) | _as_installed(report, of_nvidia)


def _missing_in(text: str) -> list[Missing]:
    return missing_in(Log(io.BytesIO(text.encode(errors="replace"))))


def _supplied(things: Iterable[Missing]) -> Extras:
    best = [provider for thing in things for provider in providers_of(thing)[:1]]
    components = {each.name for each in best if each.key == "components"}
    return Extras(
        components=frozenset(components & set(COMPONENTS)),
        packages=frozenset(each.name for each in best if each.key == "packages"),
        libraries=frozenset(components & set(LIBRARIES)),
    )


def _had(report: BugReport, things: Iterable[Missing]) -> Extras:
    """Supply these things, but for those that the reporter's machine lacked too."""
    lacked = _missing_in(report.error.text) if report.error else []
    return _as_installed(report, _supplied(each for each in things if each not in lacked))


def _as_installed(report: BugReport, extras: Extras) -> Extras:
    """Leave out the components that the reporter's toolkit is known to lack."""
    if report.toolkit is None or report.toolkit.components is None:
        return extras
    return replace(extras, components=extras.components & set(report.toolkit.components))
