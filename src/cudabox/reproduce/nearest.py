"""Choose the toolchains that `cudabox repro` tries: the nearest to the report's, then variants.

A `Pick` is one toolchain. First the CUDA versions are chosen: the reported one, an available
substitute with which the error can still occur, or guesses. Each gets a base system and a host
compiler. Last come variants of the first pick with other compilers or systems.
"""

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
_CUDA_10_MESSAGE = re.compile(r'in the compilation of "\S*tmpxft')
# Ubuntu 22.04's versions. Those who have older ones mostly have a toolkit from before CUDA 12 too.
_TOOLS_OF_2022 = {"python": "3.10", "cmake": "3.22", "gcc": "11"}


@dataclass(frozen=True)
class Pick:
    """A toolchain to try. A field that is None is left to the recipe, or to the default."""

    cuda: str  # to write into the recipe
    release: str
    components: frozenset[str]
    os: str | None = None
    compiler: tuple[str, str] | None = None
    setup: str | None = None
    is_gcc_too_new: bool = False  # so nvcc would refuse it, which would hide the reported error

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
    """Return the toolchains to try, the nearest first.

    `usual` are the recipe's CUDA versions, `year` is that of the source's last commit, and
    `pytorch` says that the build needs PyTorch, whether or not the report shows that.
    """
    if not usual:
        # The last release of each of the three newest major versions, oldest first. Unless the
        # project seems old, the second newest goes first, since it builds the most projects.
        last = list({version_order(each)[0]: each for each in available.series()}.values())
        usual = last[-3:] if _seems_old(report, year) else [*last[-2:], *last[-3:-2]]
    pytorch = pytorch or shows_pytorch(report)
    toolkits = _toolkits(report, available, components, usual, pytorch)
    toolkits = toolkits or _toolkits(report, available, (), usual, pytorch)
    found = [_complete(each, report, available, pytorch) for each in toolkits]
    if not found:
        return []
    if not is_linux(report.value("os")) or report.lacks_a_compiler:
        return found[:1]  # no other toolchain would be any nearer to the reporter's
    found += _variations(found[0], report, available)
    return list(dict.fromkeys(_allow_new_gcc(each, report) for each in found))[:_MOST_PICKS]


def _allow_new_gcc(pick: Pick, report: BugReport) -> Pick:
    """Make nvcc accept a too new gcc, as the reporter's did, unless the report is about that."""
    name, major = pick.compiler or ("", "0")
    is_refused = name == "gcc" and int(major) > _newest_gcc(pick.release)
    is_reported = report.error is None or "unsupported GNU" in report.error.text
    return replace(pick, is_gcc_too_new=is_refused and not is_reported and not report.is_capture)


def open_rivals(report: BugReport, topic: str) -> list[Fact]:
    """Return the other values that the report gives for a topic, and that may be the true one."""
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
    offered = available.series()
    releases: dict[str, str] = {}
    for wanted in _wanted_versions(report, offered, usual):
        # The reporter's own version, or else one with which the error can still occur.
        ranked = sorted(offered, key=lambda each: cure.rank(each, wanted))
        offers = ((each, available.release(each, components)) for each in ranked)
        cuda, release = next((offer for offer in offers if offer[1]), ("", ""))
        releases |= {cuda: release} if release else {}
    order = _fit_for_pytorch(list(releases), report, available) if pytorch else list(releases)
    found = [Pick(each, releases[each], frozenset(components)) for each in order[:_MOST_VERSIONS]]
    return [_with_patch_release(each, report, available) for each in found]


def _wanted_versions(report: BugReport, offered: Sequence[str], usual: Sequence[str]) -> list[str]:
    """Return the CUDA versions that the reporter may have, the likeliest first."""
    if "cuda" in report.settings:
        return [series(report.settings["cuda"])]
    cuda = report.value("cuda")
    if cuda is None:
        return _guesses(report, offered, usual)
    same_major = [each for each in offered if not distance(each, cuda)[0]]
    if not same_major and not report.stated("cuda") and not shows_pytorch(report):
        # An unavailable version known only from a path is often just an old makefile's default.
        return [*_guesses(report, offered, usual)[:1], cuda]
    if "." not in cuda:  # any of that major version may be meant
        others = same_major[-1:]
        if same_major and not report.stated("cuda"):  # a link such as cuda-11 leads to the newest
            cuda, others = same_major[-1], same_major[:1]
    else:  # if it is unavailable, try the versions on both sides of it
        below = [each for each in same_major if version_order(each) <= version_order(cuda)]
        above = same_major[len(below) :]
        others = [below[-1], *above[:1]] if below and cuda not in offered else []
    others += [each.value for each in open_rivals(report, "cuda")[:_MOST_VERSIONS]]
    # pip has each PyTorch for one major version of CUDA, which need not be the reporter's.
    pytorch_cuda = built_for(report.wanted("torch"))
    is_other_major = pytorch_cuda and distance(pytorch_cuda, cuda)[0]
    return [cuda, *others, *([pytorch_cuda] if pytorch_cuda and is_other_major else [])]


def _guesses(report: BugReport, offered: Sequence[str], usual: Sequence[str]) -> list[str]:
    """Guess the CUDA version from the reporter's libraries and system, then add the usual ones."""
    system = release_of(system_tag(report.value("os")))
    gcc_limit = re.search(r"gcc versions later than (\d+)", report.error_text)
    hints = [
        *[e for e in offered if gcc_limit and _newest_gcc(e) == int(gcc_limit[1])][-1:],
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
        spread = [*offered[:1], *sorted(spread, key=version_order)]
    elif direction == "older" and not _seems_old(report, None):
        spread.sort(key=version_order, reverse=True)
    elif refused_in(report.error_text).isdigit():
        spread.sort(key=version_order)  # a newer toolkit may fail earlier on code that old
    # Toolkits too old for the reporter's GPU go last, unless the error is about the CUDA version.
    gpu = architecture_of_gpu(report.value("gpu") or "")
    first = architectures()[gpu[1]].first if gpu and not cures_named(report, "cuda") else None
    guesses = [*filter(None, hints), *spread]
    return sorted(guesses, key=lambda each: version_order(each) < version_order(first or ""))


def _seems_old(report: BugReport, year: int | None) -> bool:
    """Tell whether the reporter's tools, or for want of those the source, predate CUDA 12."""
    system = release_of(system_tag(report.value("os")))
    known = {topic: report.value(topic) for topic in _TOOLS_OF_2022}
    known["gcc"] = known["gcc"] or (system.gcc if system else None)
    signs = [version_order(v) < version_order(_TOOLS_OF_2022[e]) for e, v in known.items() if v]
    is_old = all(signs) if signs else year is not None and year < 2022
    return is_old or _CUDA_10_MESSAGE.search(report.text) is not None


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
    reported = versions[:1] if report.value("cuda") else []
    ordered = [fitting[0], *reported] if is_about_pytorch(report) else [*reported, *fitting]
    return list(dict.fromkeys(ordered))


def _newest_gcc(cuda: str) -> int:
    version = version_order(cuda)
    limits = [gcc for since, gcc in _NEWEST_GCC.items() if version_order(since) <= version]
    return max(limits, default=_NEWEST_GCC["11.0"])


def _with_patch_release(pick: Pick, report: BugReport, available: AvailableToolchains) -> Pick:
    """Narrow a pick to the reporter's patch release, if the report gives it."""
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
    offered = available.systems(pick.release)
    system = _system(report, offered)
    if system and not available.has_system(system):
        system = _system(report, [each for each in offered if not needs_registry(each)])
    wanted = _compiler(report, pick.release, pytorch)
    major = wanted and available.compiler(wanted[0], wanted[1], system)
    setup = "bare" if report.loader_knows_toolkit is False else None
    if report.loader_knows_toolkit or (report.toolkit and report.toolkit.is_in_system):
        setup = "image"  # the loader finds the toolkit's libraries
    compiler = (wanted[0], major) if wanted and major else None
    return replace(pick, os=system, compiler=compiler, setup=setup)


def _system(report: BugReport, offered: Sequence[str]) -> str | None:
    """Return the reporter's system if it is available, or else the one with the nearest glibc."""
    tag = system_tag(report.value("os"))
    if tag in offered:
        return tag
    known = release_of(tag)
    glibc = version_order(report.value("glibc") or (known.glibc if known else ""))[:2]
    if len(glibc) < 2:
        return None

    def gap(system: str) -> tuple[bool, int]:
        release = release_of(system)
        ours = version_order(release.glibc) if release else (2, 0)
        is_across_clash = (ours >= _CLASHING_GLIBC) != (glibc >= _CLASHING_GLIBC)
        return is_across_clash, abs(ours[1] - glibc[1])

    return min(offered, key=gap, default=None)


def _compiler(report: BugReport, cuda: str, pytorch: bool) -> tuple[str, int] | None:
    """Return the reporter's compiler, unless it would stop the build short of the error."""
    fact, cure = report.compiler, cure_by(report, "gcc")
    major = version_order(fact.value)[0] if fact else 0
    is_at_fault = _blames_compiler(report)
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
    """Yield the first pick with other compilers or systems that may bring about the error."""
    if report.error is None:
        return
    # Include the reported compiler, since the first pick may have an older one to suit nvcc.
    rivals = [*filter(None, [report.compiler]), *open_rivals(report, "gcc")]
    if report.is_capture and first.compiler and "clang" in report.beliefs:
        rivals.append(report.beliefs["clang"].fact)
    for rival in rivals[:3]:
        if major := available.compiler(rival.topic, version_order(rival.value)[0], first.os):
            yield replace(first, compiler=(rival.topic, major))
    if report.compiler is None and _blames_compiler(report):
        usual = release_of(first.os or DEFAULT_SYSTEM)
        default_gcc = usual.gcc if usual else "12"
        current = int(first.compiler[1] if first.compiler else default_gcc)
        for wanted in (current + 1, current + 2):
            if major := available.compiler("gcc", wanted, first.os):
                yield replace(first, compiler=("gcc", major))
    if first.os is None and report.error.diagnosis.kind == "host-compiler":
        yield from (replace(first, os=each) for each in available.systems(first.release)[1:2])


def _blames_compiler(report: BugReport) -> bool:
    kind = report.error.diagnosis.kind if report.error else None
    return kind == "host-compiler" or bool(cures_named(report, "gcc"))
