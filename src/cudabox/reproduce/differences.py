"""List, for the reply of `cudabox repro`, how the sandbox differs from the reporter's machine."""

from collections.abc import Iterator

from cudabox.fetch.git.command import git_output
from cudabox.model.images import OFFICIAL_TEMPLATE
from cudabox.model.processors import X86_64, usual_name
from cudabox.model.record import CellRecord
from cudabox.model.systems import DEFAULT_SYSTEM
from cudabox.model.toolkit_sources import uses_images
from cudabox.model.versions import is_within, series
from cudabox.model.wording import listed
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.capture.script import SECRET
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.occurrence import can_occur, distance
from cudabox.reproduce.project import Project
from cudabox.reproduce.replay import Replay
from cudabox.reproduce.suspects import Commit
from cudabox.reproduce.systems import is_linux, release_of, system_tag
from cudabox.reproduce.verdict import edited_code, is_worded_differently
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolkits.image_tags import published_releases, published_systems


def differences(
    report: BugReport,
    spec: Spec,
    cell: CellRecord | None,
    is_offered: bool,
    toolkits: str,
    machine: str = X86_64.name,
) -> Iterator[str]:
    """Yield the differences of the toolchain and machine. `cell` is None before a run."""
    ran = cell.toolchain if cell else None
    default_system = None if uses_images(toolkits) else DEFAULT_SYSTEM
    system = ran.os if ran else spec.os or default_system
    yield from _cuda(report, spec.cuda, ran.nvcc if ran else None, is_offered)
    if not can_occur(report, spec.cuda):
        yield f"as far as cudabox knows, the reported error cannot occur with CUDA {spec.cuda}"
    known = release_of(system)
    planned = " ".join(spec.compiler) if spec.compiler else known and f"gcc {known.gcc}"
    yield from _compiler(report, ran.compiler if ran else planned or "the image's own")
    yield from _system(report, system)
    if (theirs := report.value("machine")) and usual_name(theirs) != machine:
        yield f"{theirs} cannot be had here; a sandbox is {machine}"
    yield from _gpu(report, cell)
    cmake = report.value("cmake")
    if ours := next((e for e in spec.supplies.tools if e.startswith("cmake=")), None):
        if not (cmake and is_within(cmake, ours.removeprefix("cmake="))):
            yield f"the reporter's CMake may not be the {ours.removeprefix('cmake=')} that is here"
    elif cmake and "CMake" in report.text and not _runs_system(report, system):
        yield f"CMake {cmake} in the report, and the base system's own here"
    if report.toolkit and report.toolkit.is_in_system:
        yield (
            "the reporter's toolkit is a distribution's package under /usr; here it has NVIDIA's "
            "layout, and CPATH, LIBRARY_PATH and the loader's cache lead to it"
        )
    texts = {**report.environment, "the command": " ".join(each.text for each in report.commands)}
    if report.is_capture and (redacted := [name for name in texts if SECRET in texts[name]]):
        yield f"the capture has a secret taken out of {', '.join(redacted)}"


def _runs_system(report: BugReport, system: str | None) -> bool:
    return system is not None and system_tag(report.value("os")) == system


def _cuda(report: BugReport, release: str, nvcc: str | None, is_offered: bool) -> Iterator[str]:
    cuda, build, stated = (report.value(each) for each in ("cuda", "nvcc", "cuda-release"))
    if cuda is None:
        yield f"{report.why_unknown('version of the CUDA toolkit', 'cuda')}; {release} is a guess"
    elif not is_offered:
        doubt = ", but is of another major version" if distance(cuda, release)[0] else ""
        yield f"CUDA {cuda} cannot be had; {release} stands in for it{doubt}"
    elif "." not in cuda and is_within(release, cuda):
        yield f"the report names only CUDA {cuda}; {release} is a guess"
    elif not is_within(release, cuda):
        yield f"CUDA {cuda} in the report, and {release} here"
    elif nvcc and build and is_within(build, cuda) and not is_within(nvcc, build):
        yield f"nvcc {build} in the report, and {nvcc} here"
    elif stated and is_within(stated, cuda) and not is_within(release, stated):
        yield f"CUDA {stated} in the report, and {release} here"


def _compiler(report: BugReport, here: str) -> Iterator[str]:
    fact = report.compiler
    name, _, version = here.partition(" ")
    if fact is None:
        theirs = report.value("msvc")
        unknown = report.why_unknown("host compiler", "gcc", "clang")
        opening = f"MSVC {theirs} cannot be had" if theirs else unknown
        yield f"{opening}; here it is {here}"
        return
    is_same_version = is_within(version, fact.value) or is_within(fact.value, version)
    if fact.topic != name or not is_same_version:
        yield f"{fact.topic} {fact.value} in the report, and {here} here"


def _system(report: BugReport, system: str | None) -> Iterator[str]:
    theirs, here = report.value("os"), system or "the image's system"
    if not is_linux(theirs):
        yield f"{theirs} cannot be had, since a sandbox is Linux; here it is {here}"
    elif theirs is None:
        yield f"{report.why_unknown('operating system', 'os')}; here it is {here}"
    elif not _runs_system(report, system) or system_tag(theirs) != theirs.lower().replace(" ", ""):
        usual, ours = release_of(system_tag(theirs)), release_of(system)
        glibc = report.value("glibc") or (usual and usual.glibc)
        libraries = f" (glibc {glibc} and {ours.glibc})" if glibc and ours else ""
        yield f"{theirs} in the report, and {here} here{libraries}"


def _gpu(report: BugReport, cell: CellRecord | None) -> Iterator[str]:
    gpu = next((step.gpu for step in cell.steps if step.gpu), None) if cell else None
    packaged = cell.toolchain.driver if cell and cell.toolchain else None
    absent = "none in the steps that ran" if cell else "this machine's, if any, in GPU steps"
    driver, name = packaged or (gpu and gpu.driver), gpu and gpu.name
    for topic, title, ours in (("driver", "driver ", driver), ("gpu", "", name)):
        theirs = report.value(topic)
        if theirs and not (ours and theirs in ours):
            yield f"{title}{theirs} in the report, and {f'{ours} here' if ours else absent}"


def nearer_image(report: BugReport, spec: Spec) -> str | None:
    """Return an official image that is nearer to the report than the slim toolchain, if any."""
    cuda, tag = report.value("cuda"), system_tag(report.value("os"))
    if not is_linux(report.value("os")):
        tag = None
    wanted = cuda or series(spec.cuda)
    stated = report.value("cuda-release")
    newest_first = reversed(published_releases())
    release = min(newest_first, key=lambda each: (distance(each, wanted), each != stated))
    systems = published_systems(release)
    is_nearer = distance(release, wanted) < distance(spec.cuda, wanted)
    is_as_near = distance(release, wanted) == distance(spec.cuda, wanted)
    if not is_nearer and not (is_as_near and tag in systems and tag != spec.os):
        return None
    return OFFICIAL_TEMPLATE.format(cuda=release, os=tag if tag in systems else systems[0])


def other_differences(
    project: Project, draft: Draft, deciding: Replay | None, removal: Commit | None
) -> Iterator[str]:
    """Yield the differences of the source and the build. `deciding` is None before a run."""
    report, source = draft.report, project.folder
    if (commit := report.value("commit")) and source:
        head = (git_output(source, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip()
        if head != commit:
            here = f"the source is at {head[:12]}" if head else "the source is no git checkout"
            yield f"the reporter was at commit {commit[:12]}, and {here}"
    if report.has_local_changes:
        yield "the reporter's checkout had changes that are in no commit"
    yield from edited_code(draft)
    yield from draft.differences
    if removal:
        last = f"the last commit to change it is {removal.id[:12]}"
        yield f"the quoted source line is not in this checkout: {last}"
    if deciding and deciding.changes:
        yield f"to get past other errors, it has: {'; '.join(deciding.changes)}"
    if report.not_run:
        yield f"these were not run: {listed([f'`{each}`' for each in report.not_run])}"
    if deciding and deciding.keeps_going:
        yield "other errors come first here, so the build goes on past them"
    if deciding and is_worded_differently(deciding):
        yield "the error has other words here, which are known to mean the same fault"
    if project.has_recipe:
        yield "the steps are the recipe's, and not the reporter's commands"
