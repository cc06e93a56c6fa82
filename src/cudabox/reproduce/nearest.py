"""The toolchain nearest to a report's, and a few others for what the report leaves open."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from cudabox.knowledge.gpus import architecture_of_gpu, architectures
from cudabox.logs.facts import Fact, Trust
from cudabox.mend.architectures import refused_in
from cudabox.model.systems import DEFAULT_SYSTEM, needs_registry
from cudabox.model.versions import is_within, series, version_order
from cudabox.reproduce.available import AvailableToolchains
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.occurrence import Cure, cure_by, cures_named, distance
from cudabox.reproduce.python import (
    built_for,
    first_to_fail,
    is_about_pytorch,
    nearest_pytorch,
    shows_pytorch,
)
from cudabox.reproduce.systems import is_linux, release_of, system_tag
from cudabox.toolchain.compilers.choice import newest_usable_gcc

_MOST_VERSIONS = 3
_MOST_PICKS = 6
# CUDA 12's math headers clash with this glibc and later ones.
_CLASHING_GLIBC = (2, 41)
# The newest gcc that nvcc accepts, from each of these toolkits on. crt/host_config.h has it.
_NEWEST_GCC = {"11.0": 9, "11.1": 10, "11.4": 11, "12.0": 12, "12.4": 13, "12.8": 14, "13.0": 15}
# Until CUDA 10, nvcc counted the errors of its temporary file, and later those of the source.
_OF_CUDA_10 = re.compile(r'in the compilation of "\S*tmpxft')
# Ubuntu 22.04's versions. Those who have older ones mostly have a toolkit from before CUDA 12 too.
_OF_2022 = {"python": "3.10", "cmake": "3.22", "gcc": "11"}


@dataclass(frozen=True)
class Pick:
    """None leaves an axis to the recipe, or to the default."""

    cuda: str  # to write into the recipe
    release: str
    components: frozenset[str]
    os: str | None = None
    compiler: tuple[str, str] | None = None
    setup: str | None = None
    is_gcc_too_new: bool = False  # for nvcc, whose refusal would hide the reported error

    @property
    def variables(self) -> dict[str, str]:
        return {"NVCC_PREPEND_FLAGS": "-allow-unsupported-compiler"} if self.is_gcc_too_new else {}

    @property
    def axes(self) -> dict[str, str]:
        named = {"cuda": self.cuda, "os": self.os, "setup": self.setup}
        named |= dict([self.compiler] if self.compiler else [])
        return {axis: text for axis, text in named.items() if text}


def picks(
    report: BugReport,
    available: AvailableToolchains,
    components: Collection[str],
    usual: Sequence[str] = (),
    pytorch: bool = False,
    year: int | None = None,
) -> list[Pick]:
    """The nearest first. `usual` are the CUDA versions of the maintainer's recipe.

    `pytorch` tells that the build needs it, whether or not the report shows that. `year` is
    that of the source.
    """
    if not usual:
        # The last release of each major version. The one before the newest builds the most.
        last = list({version_order(each)[0]: each for each in available.series()}.values())
        usual = last[-3:] if _seems_old(report, year) else [*last[-2:], *last[-3:-2]]
    pytorch = pytorch or shows_pytorch(report)
    toolkits = _toolkits(report, available, components, usual, pytorch)
    toolkits = toolkits or _toolkits(report, available, (), usual, pytorch)
    found = [_complete(each, report, available, pytorch) for each in toolkits]
    if not found:
        return []
    if not is_linux(report.value("os")) or report.lacks_a_compiler:
        return found[:1]  # no other toolchain would come any nearer to it
    found += _variations(found[0], report, available)
    return list(dict.fromkeys(_past_refusal(each, report) for each in found))[:_MOST_PICKS]


def _past_refusal(pick: Pick, report: BugReport) -> Pick:
    """The reporter's nvcc took this gcc, unless its refusal is the very error."""
    name, major = pick.compiler or ("", "0")
    is_refused = name == "gcc" and int(major) > _newest_gcc(pick.release)
    is_reported = report.error is None or "unsupported GNU" in report.error.text
    return replace(pick, is_gcc_too_new=is_refused and not is_reported and not report.is_capture)


def open_rivals(report: BugReport, topic: str) -> list[Fact]:
    """The other values that the build may have used."""
    belief = report.beliefs.get(topic)
    if belief is None or belief.fact.trust == Trust.RAN:
        return []
    return [each for each in belief.rivals if each.trust > Trust.ELSEWHERE]


def _toolkits(
    report: BugReport,
    available: AvailableToolchains,
    components: Collection[str],
    usual: Sequence[str],
    pytorch: bool,
) -> list[Pick]:
    cure = Cure() if "cuda" in report.settings else cure_by(report, "cuda")
    served = available.series()
    releases: dict[str, str] = {}
    for wanted in _wanted_versions(report, served, usual):
        # The reporter's own version, or else one with which the error can still occur.
        ranked = sorted(served, key=lambda each: cure.rank(each, wanted))
        offers = ((each, available.release(each, components)) for each in ranked)
        cuda, release = next(((each, own) for each, own in offers if own), ("", ""))
        releases |= {cuda: release} if release else {}
    order = _fit_for_pytorch(list(releases), report, available) if pytorch else list(releases)
    found = [Pick(each, releases[each], frozenset(components)) for each in order[:_MOST_VERSIONS]]
    return [_exact(each, report, available) for each in found]


def _wanted_versions(report: BugReport, served: Sequence[str], usual: Sequence[str]) -> list[str]:
    """Return the CUDA versions that the reporter may have, the likeliest first."""
    if "cuda" in report.settings:
        return [series(report.settings["cuda"])]
    cuda = report.value("cuda")
    if cuda is None:
        return _guesses(report, served, usual)
    own = [each for each in served if not distance(each, cuda)[0]]
    if not own and not report.stated("cuda") and not shows_pytorch(report):
        # Such a folder is often only what an old makefile still names.
        return [*_guesses(report, served, usual)[:1], cuda]
    if "." not in cuda:  # any of that major version may be meant
        others = own[-1:]
        if own and not report.stated("cuda"):  # a link such as cuda-11 leads to the newest
            cuda, others = own[-1], own[:1]
    else:  # the change may lie on either side of one that cannot be had
        below = [each for each in own if version_order(each) <= version_order(cuda)]
        others = [] if cuda in served or not below else [below[-1], *own[len(below) :][:1]]
    others += [each.value for each in open_rivals(report, "cuda")[:_MOST_VERSIONS]]
    # pip has each PyTorch for one major version of CUDA, which need not be the reporter's.
    of_pytorch = built_for(report.wanted("torch"))
    is_other = of_pytorch and distance(of_pytorch, cuda)[0]
    return [cuda, *others, *([of_pytorch] if of_pytorch and is_other else [])]


def _guesses(report: BugReport, served: Sequence[str], usual: Sequence[str]) -> list[str]:
    """With no version named: what goes with the reporter's libraries and system, then a spread."""
    system = release_of(system_tag(report.value("os")))
    gcc_limit = re.search(r"gcc versions later than (\d+)", report.error_text)
    hints = [
        *[e for e in served if gcc_limit and _newest_gcc(e) == int(gcc_limit[1])][-1:],
        system.cuda if system and report.toolkit and report.toolkit.is_in_system else None,
        report.value("torch-cuda"),
        report.value("runtime-cuda"),
        built_for(report.wanted("torch")),
        report.value("driver-cuda"),
        built_for(first_to_fail(report)),
        *re.findall(r"libcudart\.so\.(\d\d)\b", report.text)[:1],
    ]
    spread = [*usual]
    direction = cure_by(report, "cuda").direction
    if direction == "newer":
        spread = [*served[:1], *sorted(spread, key=version_order)]
    elif direction == "older" and not _seems_old(report, None):
        spread.sort(key=version_order, reverse=True)
    elif refused_in(report.error_text).isdigit():
        spread.sort(key=version_order)  # a newer one may first refuse other things of that time
    # Such a GPU's owner has a toolkit that can build for it, unless that is the very fault.
    gpu = architecture_of_gpu(report.value("gpu") or "")
    first = architectures()[gpu[1]].first if gpu and not cures_named(report, "cuda") else None
    guesses = [*filter(None, hints), *spread]
    return sorted(guesses, key=lambda each: version_order(each) < version_order(first or ""))


def _seems_old(report: BugReport, year: int | None) -> bool:
    """Tell whether the reporter's tools, or for want of those the source, predate CUDA 12."""
    system = release_of(system_tag(report.value("os")))
    known = {topic: report.value(topic) for topic in _OF_2022}
    known["gcc"] = known["gcc"] or (system.gcc if system else None)
    signs = [version_order(v) < version_order(_OF_2022[e]) for e, v in known.items() if v]
    is_old = all(signs) if signs else year is not None and year < 2022
    return is_old or _OF_CUDA_10.search(report.text) is not None


def _fit_for_pytorch(
    versions: Sequence[str], report: BugReport, available: AvailableToolchains
) -> list[str]:
    """Keep the toolkits that go with the nearest PyTorch, and the reporter's own."""
    chosen = {each: nearest_pytorch(report, available, each) for each in versions}
    offered = {cuda: each for cuda, each in chosen.items() if each}
    if not offered:
        return list(versions)
    best = min(offered.values(), key=lambda each: each.misfit[:-1])
    fitting = [cuda for cuda, each in offered.items() if each.release == best.release]
    own = versions[:1] if report.value("cuda") else []
    ordered = [fitting[0], *own] if is_about_pytorch(report) else [*own, *fitting]
    return list(dict.fromkeys(ordered))


def _newest_gcc(cuda: str) -> int:
    earlier = [
        gcc for each, gcc in _NEWEST_GCC.items() if version_order(each) <= version_order(cuda)
    ]
    return max(earlier, default=_NEWEST_GCC["11.0"])


def _exact(pick: Pick, report: BugReport, available: AvailableToolchains) -> Pick:
    """The very patch release, where the report tells it."""
    stated, nvcc = report.value("cuda-release"), report.value("nvcc")
    release = None
    if stated and is_within(stated, pick.cuda):
        release = available.release(stated, pick.components)
    if release is None and nvcc and nvcc.startswith(f"{pick.cuda}."):
        release = available.release_with_nvcc(nvcc, pick.components)
    if release is None or release == pick.release:
        return pick
    return replace(pick, cuda=release, release=release)


def _complete(pick: Pick, report: BugReport, available: AvailableToolchains, pytorch: bool) -> Pick:
    served = available.systems(pick.release)
    system = _system(report, served)
    if system and not available.has_system(system):
        system = _system(report, [each for each in served if not needs_registry(each)])
    wanted = _compiler(report, pick.release, pytorch)
    major = wanted and available.compiler(wanted[0], wanted[1], system)
    knows = report.loader_knows_toolkit or (report.toolkit and report.toolkit.is_in_system)
    setup = "image" if knows else "bare" if report.loader_knows_toolkit is False else None
    compiler = (wanted[0], major) if wanted and major else None
    return replace(pick, os=system, compiler=compiler, setup=setup)


def _system(report: BugReport, served: Sequence[str]) -> str | None:
    tag = system_tag(report.value("os"))
    if tag in served:
        return tag
    known = release_of(tag)
    glibc = version_order(report.value("glibc") or (known.glibc if known else ""))[:2]
    if len(glibc) < 2:
        return None

    def gap(system: str) -> tuple[bool, int]:
        release = release_of(system)
        own = version_order(release.glibc) if release else (2, 0)
        return (own >= _CLASHING_GLIBC) != (glibc >= _CLASHING_GLIBC), abs(own[1] - glibc[1])

    return min(served, key=gap, default=None)


def _compiler(report: BugReport, cuda: str, pytorch: bool) -> tuple[str, int] | None:
    """Return the reporter's compiler, unless it would stop the build short of the error."""
    fact, cure = report.compiler, cure_by(report, "gcc")
    major = version_order(fact.value)[0] if fact else 0
    is_at_fault = _may_come_of_the_compiler(report)
    if fact and (fact.topic != "gcc" or is_at_fault or report.is_capture):
        return fact.topic, major
    usual = release_of(system_tag(report.value("os")))
    major = major or (int(usual.gcc) if usual else 0)
    if cure.ranges:
        uncured = (each for each in range(7, 30) if not cure.rules_out(str(each)))
        return "gcc", min(uncured, key=lambda each: abs(each - (major or 12)))
    limit = newest_usable_gcc(cuda, _newest_gcc(cuda))
    if cure.direction == "older":
        return "gcc", major or limit
    if pytorch and version_order(cuda) < (12, 4):
        # Such an nvcc fails on pybind11 with gcc 12, and PyTorch 1.13 refuses gcc 10.3 for 11.2.
        limit = 11 if limit > 10 else 9
        return "gcc", min(major or limit, limit)
    return ("gcc", min(major, limit)) if major else None


def _variations(first: Pick, report: BugReport, available: AvailableToolchains) -> Iterator[Pick]:
    """Only those that could bring about an error of the reported kind."""
    error = report.error
    if error is None:
        return
    said = error.diagnosis
    # The reporter's own is among these, in case the first pick has taken an older one for nvcc.
    rivals = [*filter(None, [report.compiler]), *open_rivals(report, "gcc")]
    if report.is_capture and first.compiler and "clang" in report.beliefs:
        rivals.append(report.beliefs["clang"].fact)
    for rival in rivals[:3]:
        if major := available.compiler(rival.topic, version_order(rival.value)[0], first.os):
            yield replace(first, compiler=(rival.topic, major))
    if report.compiler is None and _may_come_of_the_compiler(report):
        usual = release_of(first.os or DEFAULT_SYSTEM)
        own = int(first.compiler[1] if first.compiler else usual.gcc if usual else "12")
        for wanted in (own + 1, own + 2):
            if major := available.compiler("gcc", wanted, first.os):
                yield replace(first, compiler=("gcc", major))
    if first.os is None and said.kind == "host-compiler":
        yield from (replace(first, os=each) for each in available.systems(first.release)[1:2])


def _may_come_of_the_compiler(report: BugReport) -> bool:
    kind = report.error.diagnosis.kind if report.error else None
    return kind == "host-compiler" or bool(cures_named(report, "gcc"))
