"""For `fix`: detect a change that passes only because the build now skips some of the project.

A step's record names the files that nvcc compiled, and its log may show the commands for others.
For any other file the build runs once more with a "tripwire" in it: an #include of a missing
header, whose name then shows in the log if the file is still compiled.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.logs.faults import is_from_cuda_code
from cudabox.mend.changes import ChangeRunner, TriedChange
from cudabox.mend.patching.dialects import build_paths
from cudabox.mend.patching.files import EditedFiles, FileEdit
from cudabox.mend.trials import log_of_step
from cudabox.model.errors import CudaboxError
from cudabox.model.wording import listed
from cudabox.project.files import UNITS
from cudabox.project.readers.cmake import cmake_commands
from cudabox.project.readers.shell import files_run_by

_ALL_CUDA = "its CUDA code"
_INCLUDER = re.compile(r"(?m)^(?:In file included )?from (\S+?):\d")
_FROM_A_CUDA_TOOL = re.compile(r"(nvcc|nvlink|ptxas|fatbinary)\s+(fatal|error)")
_CMAKE_GAVE_UP_ON_NVCC = "Looking for a CUDA compiler - NOTFOUND"
# A statement of a build file that runs nvcc, and can go on if that fails.
_TEST_OF_NVCC = re.compile(
    r"(?im)^(?=.*(^\s*if\s|\$\(shell\s|/dev/null|\|\||execute_process|subprocess|os\.system))"
    r".*(nvcc|CUDA_COMPILER\}).*(\.cu\b|-x[ =]cu|-arch|-gencode)"
)
_BYTE_ORDER_MARK = "\xef\xbb\xbf"


@dataclass(frozen=True)
class _RequiredCode:
    """Code that the build must still compile. Any one of the `paths` will do."""

    name: str
    paths: tuple[str, ...]
    is_for_nvcc: bool  # a build may fall back to compiling the same file for the CPU

    @property
    def marker(self) -> str:
        return f"cudabox-has-reached-{self.name.encode(errors='replace').hex()[-120:]}.h"

    def tripwire(self) -> FileEdit:
        """Return an edit that stops the compiler at once, and has it print the `marker`."""
        line = f'#include "{self.marker}"\n'
        lines = f"#ifdef __CUDACC__\n{line}#endif\n" if self.is_for_nvcc else line

        def texts(files: EditedFiles) -> dict[str, str]:
            return {e: lines + files.text(e).removeprefix(_BYTE_ORDER_MARK) for e in self.paths}

        return FileEdit(self.marker, texts, is_needed=True)


def what_is_left_out(
    runner: ChangeRunner, passed: TriedChange, sources: Sequence[str]
) -> str | None:
    """Name what a clean build no longer compiles, of the project's `sources`."""
    cell, units = passed.trial.record, [each for each in sources if each.endswith(UNITS)]
    earlier = [e for e in (runner.start, *runner.made) if set(e.edits) < set(passed.edits)]
    required = list(_required_cuda_code(passed, earlier, units))
    for tried in earlier:
        added = set(passed.edits) - set(tried.edits)
        # A port changes the text of a source, and never which sources are built.
        if not all(isinstance(each, FileEdit) and each.is_needed for each in added):
            required += _no_longer_seen(passed, tried, units)
    if not any(node.caches for node in passed.trial.path):  # such a step may have nothing to do
        if cell.compiled_cuda is False and runner.start.trial.record.compiled_cuda:
            return _ALL_CUDA
        if cell.skipped_cuda_sources and any(each.is_for_nvcc for each in required):
            return _ALL_CUDA
    names = [each.name for each in _never_reached(runner, passed, list(dict.fromkeys(required)))]
    return _ALL_CUDA if _ALL_CUDA in names else listed(list(dict.fromkeys(names))) or None


def _required_cuda_code(
    passed: TriedChange, earlier: Sequence[TriedChange], units: Sequence[str]
) -> Iterator[_RequiredCode]:
    """Require some .cu file, if the build tried to use nvcc but was not seen to compile any."""
    cell, files, nodes = passed.trial.record, passed.files, passed.trial.path
    cuda = tuple(each for each in units if each.endswith(".cu"))
    if not cuda or set(cell.compiled_stems) & set(map(source_stem, units)):
        return
    reached = [each for n in nodes for each in files_run_by(files, n.step.run, n.directory)]
    build_files = [files.text(each) for each in build_paths(files, reached)]
    calls = (each[0] for text in build_files for each in cmake_commands(text, "execute_process"))
    statements = [line for each in reached for line in each.lines]
    statements += (" ".join(each.split()) for each in calls)
    scripts = "\n".join(statements)
    lines = [line.plain for each in earlier if each.log for line in each.log.lines]
    has_met_nvcc = (
        any(is_from_cuda_code(each) or _FROM_A_CUDA_TOOL.match(each) for each in lines)
        or _TEST_OF_NVCC.search(scripts)
        or any(_CMAKE_GAVE_UP_ON_NVCC in log_of_step(each).plain for each in cell.steps if each.log)
    )
    # nvcc may have had only host code to compile.
    texts = [scripts, *lines, *build_files]
    if has_met_nvcc and any(re.search(r"\.cu\b", each) for each in texts):
        yield _RequiredCode(_ALL_CUDA, cuda, is_for_nvcc=True)


def _no_longer_seen(
    passed: TriedChange, tried: TriedChange, units: Sequence[str]
) -> Iterator[_RequiredCode]:
    """Require each file that an earlier try compiled or failed in, unless it is seen compiled."""
    before, compiled = tried.trial.record, passed.trial.record.compiled_stems
    failed = [each for step in before.steps for each in step.failed_sources]
    by_nvcc = {*before.compiled_stems, *(source_stem(e) for e in failed if e.endswith(".cu"))}
    paths_by_stem: dict[str, list[str]] = {}
    for each in units:
        paths_by_stem.setdefault(source_stem(each), []).append(each)
    for stem in sorted(by_nvcc.intersection(paths_by_stem).difference(compiled)):
        name = min(paths_by_stem[stem], key=lambda path: not path.endswith(".cu"))
        yield _RequiredCode(name, tuple(paths_by_stem[stem]), is_for_nvcc=True)
    for path in _units_with_errors(tried, units):
        stem = source_stem(path)
        is_in_the_log = paths_by_stem[stem] == [path] and _shows_a_compile(passed, path)
        if compiled.count(stem) < len(paths_by_stem[stem]) and not is_in_the_log:
            yield _RequiredCode(path, (path,), is_for_nvcc=False)


def _shows_a_compile(passed: TriedChange, path: str) -> bool:
    """Whether the log has a plain compile command for the file. A compound one may skip it."""
    name = re.escape(posixpath.basename(path))
    compile_of_it = re.compile(rf"(?=.*( -c |Building \w+ object ))[^;|&]*[ /]{name}\b[^;|&]*")
    logs = (log_of_step(each) for each in passed.trial.record.steps if each.log)
    return any(compile_of_it.fullmatch(line.plain) for log in logs for line in log.lines)


def _units_with_errors(tried: TriedChange, units: Sequence[str]) -> list[str]:
    """Return the sources that have an error, or include a header that a compiler complains of."""
    failed = {site.source.path for site in tried.sites}
    for includer in set(_INCLUDER.findall(tried.log.plain if tried.log else "")):
        fitting = [e for e in units if posixpath.basename(e) == posixpath.basename(includer)]
        if len(fitting) == 1 and tried.files.named_in_log(includer):
            failed.update(fitting)
    return [each for each in units if each in failed]


def _never_reached(
    runner: ChangeRunner, passed: TriedChange, required: list[_RequiredCode]
) -> list[_RequiredCode]:
    """Build with a tripwire in each file. A script stops at the first, so this takes rounds."""
    while required:
        names = listed(list(dict.fromkeys(each.name for each in required)))
        passed.work.store.context.observer.note(f"checking that the build still compiles {names}")
        tried = runner.run((*passed.edits, *(each.tripwire() for each in required)))
        if not _reached(tried, required):  # it may have taken an old object for up to date
            tried = runner.proved(tried)
        if obstacle := tried.trial.obstacle:
            raise CudaboxError(f"cannot check that the build still compiles {names}: {obstacle}")
        if not (reached := _reached(tried, required)):
            # A failure without a marker means that the build hides its compilers' output.
            return [] if tried.trial.failure else required
        required = [each for each in required if each not in reached]
    return []


def _reached(tried: TriedChange, required: Sequence[_RequiredCode]) -> list[_RequiredCode]:
    logs = [log_of_step(each).plain for each in tried.trial.record.steps if each.log]
    return [each for each in required if any(each.marker in log for log in logs)]
