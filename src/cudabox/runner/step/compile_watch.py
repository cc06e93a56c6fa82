"""Tell whether a step compiled CUDA code, by watching its files from outside the sandbox.

A wrapper around nvcc would be visible to the step. Instead, the compilers' temporary files show
which compiles began, and an output that holds a compile's code proves that it succeeded. Outputs
are read as they are written, since a build may delete them.

A "trial" is a build system's test of the compiler, and does not count. CMake's and Meson's are
known by their folders. Any other writes its own source, and its code goes into nothing that the
step builds; the verdict is then "cannot tell". A "stem" is a source's name without folder or
extension. A "device file" is PTX, a cubin or the like, with no host code.
"""

import os
import posixpath
import re
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from cudabox.analysis.binaries.compiler_output import (
    HEAD_SIZE,
    Compile,
    Content,
    has_device_code,
    is_device_file,
    is_empty_module,
    is_host_assembly,
    is_host_binary,
    is_linked,
    read_output,
    source_stem,
)
from cudabox.context.cancellation import POLL_SECONDS, in_background
from cudabox.engine.interface import Exit, Job
from cudabox.runner.step.files import mapped
from cudabox.store.work_folders import WorkFolder

# Where CMake and Meson try out a compiler. A project's own targets are never built there.
TRIAL_FOLDER = re.compile(
    r"(^|/)(CMakeFiles/(CMakeTmp|CMakeScratch|[0-9]+\.[0-9]+[^/]*)|meson-private)/"
)
# nvcc's temporary files: preprocessed for the device, and for the host; host code; device code.
_NVCC_PHASE = re.compile(r"\.(cpp1\.ii|cpp4\.ii|cudafe1\.cpp|fatbin\.c)$")
_CLANG_DEVICE_FILE = re.compile(r"(.+?)-sm_\d+[af]?-\w+\.(s|o|cubin)")
_SOURCES = (".cu", ".c", ".cc", ".cpp", ".cxx")
_DEVICE_FILES = (".ptx", ".cubin", ".fatbin", ".optixir", ".ltoir")
_LINKABLE = re.compile(r"\.(o|a|so[.\d]*)$")
_LIBRARY = re.compile(r"\.(a|so[.\d]*|mex\w*|oct)$")
# A temporary folder that exists only inside the sandbox, and so cannot be watched.
_UNWATCHED_TEMP_FOLDER = re.compile(rb"(TMPDIR|keep-dir)\W+(var/tmp|dev/shm)")
_BUILD_SCRIPT = re.compile(r"([Mm]akefile[^/]*|CMakeLists\.txt|\.(mk|cmake|sh|py|ninja))$")
_RUN_TIME_COMPILERS = (b"nvrtcCompileProgram", b"nvvmCompileProgram")
_RUN_TIME_COMPILER_IN_SCRIPT = re.compile(rb"nvrtc|NVRTC|numba\b.{0,20}cuda")
_LARGEST_READ = 64 << 20
_CLOCK_SLACK_NS = 2_000_000_000


@dataclass(frozen=True)
class _Output:
    """One compile's code in an output file, which proves that the compile succeeded."""

    compile: Compile
    has_kernels: bool
    calls_cuda: bool = True
    kept_as: Literal["object", "library", "program"] | None = None  # None unless it stays in /work


class CompileWatch:
    """Watches the files that one step writes, to tell whether it compiled CUDA code."""

    def __init__(self) -> None:
        self._nvcc_phases: dict[Compile, set[str]] = {}  # the suffixes of each one's temporaries
        self._clang_compiles: set[Compile] = set()
        self._seen_outputs: set[_Output] = set()
        self._trials: set[Compile] = set()
        self._unpacked: set[Compile] = set()  # found in old files, as from an archive
        self._device_files: dict[str, int] = {}  # the size of each, by its path
        self._written_sources: dict[str, int | None] = {}  # sizes by path; None until read
        self._written_names: set[str] = set()  # of sources and device files, with no folder
        self._saw_object = False
        self._kept_host_program = False  # a program or shared library without kernels remains
        self._kept_nameless_code = False  # device code of unknown origin, as in a stripped program
        self._may_use_other_compiler = False
        self._missed_events = False
        self._started_ns = time.time_ns()

    @contextmanager
    def watching(self, job: Job) -> Iterator[None]:
        """Note every file that the job makes in its folders. It must have a `scratch`."""
        assert job.scratch is not None
        folders = [job.scratch / "tmp", job.scratch / "home"]
        for folder in folders:
            folder.mkdir(0o700, parents=True)
        folders += [job.work, *(each.source for each in job.folders)]
        try:
            from cudabox.runner.step.watched_tree import WatchedTree

            tree = WatchedTree(self)
        except (ImportError, AttributeError, OSError):  # not Linux, or too many watchers
            self._missed_events = True
            yield
            return
        for folder in folders:
            tree.add(str(folder), is_new=False)
        is_over = threading.Event()

        def follow() -> None:
            while not is_over.is_set():
                tree.read(POLL_SECONDS)

        following = in_background(follow)
        try:
            yield
        finally:
            is_over.set()
            tree.finish()
            # Closing waits for the kernel, about as long as a whole trivial step takes.
            following.add_done_callback(lambda _: tree.close())

    def note_file(self, path: str) -> bool:
        """Record a new file's name, and return whether its content is needed."""
        name = posixpath.basename(path)
        self._saw_object |= name.endswith(".o")
        if name.endswith(_SOURCES + _DEVICE_FILES) and not name.startswith("tmpxft_"):
            self._written_names.add(name)
        if (phase := _NVCC_PHASE.search(name)) and not TRIAL_FOLDER.search(path):
            self._nvcc_phases.setdefault(Compile.of(name), set()).add(phase[1])
        elif name.endswith(".cu"):
            self._written_sources.setdefault(path, None)
        elif name.endswith(_DEVICE_FILES):
            return not (name.startswith("tmpxft_") or TRIAL_FOLDER.search(path))
        return name.endswith((".cu", ".o", ".obj", ".s")) or _is_trial_file(path)

    def read_file(self, path: str, descriptor: int) -> None:
        size, head = os.fstat(descriptor).st_size, os.pread(descriptor, HEAD_SIZE, 0)
        if path.endswith(".cu"):
            self._written_sources[path] = size
        elif is_device_file(head):
            if size > _LARGEST_READ or not is_empty_module(os.pread(descriptor, size, 0)):
                self._note_device_file(path, size)
        elif is_host_binary(head):
            content = os.pread(descriptor, min(size, _LARGEST_READ), 0)
            self._read_binary(path, content, is_final=False)
            self._may_use_other_compiler |= _calls_a_compiler(content)
        elif path.endswith(_DEVICE_FILES):  # a cache's own format, such as CuPy's
            self._may_use_other_compiler = True

    def read_assembled(self, descriptor: int) -> None:
        """Read a .s file in place of the object, which `-o /dev/null` discards.

        gcc runs the assembler only on what it compiled successfully.
        """
        if not self._saw_object and is_host_assembly(os.pread(descriptor, HEAD_SIZE, 0)):
            size = min(os.fstat(descriptor).st_size, _LARGEST_READ)
            output = read_output(os.pread(descriptor, size, 0))
            self._seen_outputs |= {_Output(each, output.has_kernels) for each in output.compiles}

    def note_gap(self) -> None:
        self._missed_events = True

    def verdict(self, job: Job, ended: Exit, work: WorkFolder) -> bool | None:
        """Return whether the step compiled device code, or None if that cannot be told."""
        project_stems = self._project_stems(work)
        is_proven = any(map(self._was_seen, self._proven(self._outputs(work), project_stems)))
        if is_proven and not self._without_output():
            return True  # the usual case, which needs no scan of /work
        try:
            self._read_final_files(work, trusts_times=not ended.folders_were_copied)
            outputs = self._outputs(work)
            unseen = {each.compile for each in outputs if not self._was_seen(each.compile)}
            # Code whose compile was not seen came from a compiler cache, or was prebuilt.
            prebuilt = _compiles_in_inputs(work) | self._unpacked if unseen else set()
            outputs = [each for each in outputs if each.compile not in unseen & prebuilt]
            present_stems = _stems(work.statuses)
            proven = self._proven(outputs, project_stems)
            if any(each not in unseen or each.stem in present_stems for each in proven):
                return True
            # A source whose CUDA code an #ifdef leaves out gives an object like any other.
            plain = {each.compile for each in outputs if not each.calls_cuda}
            doubtful = (each for each in outputs if each.compile not in plain)
            is_in_doubt = (
                self._missed_events
                or ended.folders_were_copied
                or self._kept_nameless_code
                or any(each.has_kernels or each.compile.stem in project_stems for each in doubtful)
                or self._has_unfinished_compiles(work)
                or self._may_use_other_compiler
                or _scripts_have(_UNWATCHED_TEMP_FOLDER, job, work)
                or _can_compile_at_run_time(job, work)
            )
        except OSError:
            return None
        return None if is_in_doubt else False

    def _proven(self, outputs: list[_Output], project_stems: set[str]) -> set[Compile]:
        """Return the compiles that made device code for the build, and not for a test of nvcc."""
        # A program's kernels may all come from its other objects.
        empty = {each.compile for each in outputs if each.compile.process and not each.has_kernels}
        with_code = [each for each in outputs if each.has_kernels and each.compile not in empty]
        in_programs = {each.compile for each in with_code if each.kept_as == "program"}
        return {
            each.compile
            for each in with_code
            if each.compile.stem in project_stems
            or each.kept_as == "library"
            # A test's object may be left behind, but the step's programs are linked without it.
            or (
                each.kept_as == "object"
                and (each.compile in in_programs or not self._kept_host_program)
            )
        }

    def compiled_sources(self, work: WorkFolder) -> list[str]:
        """After the verdict, name each of the project's sources that was compiled, by its stem."""
        stems, compiles = self._project_stems(work), {each.compile for each in self._outputs(work)}
        return sorted(each.stem for each in compiles if each.stem in stems and self._was_seen(each))

    def _note_device_file(self, path: str, size: int) -> None:
        name = posixpath.basename(path)
        if clang := _CLANG_DEVICE_FILE.fullmatch(name):
            self._clang_compiles.add(Compile.of(clang[1]))
        elif not (name.startswith("tmpxft_") or TRIAL_FOLDER.search(path)):
            self._device_files[path] = size

    def _read_binary(self, path: str, content: Content, *, is_final: bool) -> None:
        output = read_output(content)
        if _is_trial_file(path):
            self._trials |= output.compiles
            return
        kept_as = _kind_of(path, content) if is_final else None
        self._seen_outputs |= {
            _Output(each, output.has_kernels, output.calls_cuda, kept_as)
            for each in output.compiles
        }
        if is_final and not output.compiles and has_device_code(content):
            self._kept_nameless_code = True
        elif is_final and is_linked(content) and not output.has_kernels:
            self._kept_host_program = True

    def _read_final_files(self, work: WorkFolder, *, trusts_times: bool) -> None:
        """Read the files of /work that the step created or changed."""
        for name, status in work.statuses.items():
            before = work.tree.get(name)
            if before and (before.size, before.mtime) == (status.st_size, status.st_mtime_ns):
                continue
            # An archive's files keep their times when they are unpacked.
            is_old = trusts_times and status.st_mtime_ns < self._started_ns - _CLOCK_SLACK_NS
            for content in _contents(work, [name]):
                path, head = f"{work.path}/{name}", content[:HEAD_SIZE]
                if is_old:
                    self._device_files.pop(path, None)
                    if is_host_binary(head):
                        self._unpacked |= read_output(content).compiles
                elif is_device_file(head):
                    if not is_empty_module(content[:]):
                        self._note_device_file(path, status.st_size)
                elif is_host_binary(head):
                    self._read_binary(path, content, is_final=True)

    def _was_seen(self, compile: Compile) -> bool:
        return compile in self._nvcc_phases or compile in self._clang_compiles

    def _project_stems(self, work: WorkFolder) -> set[str]:
        """Return the stems of the sources that the step was given, and did not write anew."""
        written = {(source_stem(path), size) for path, size in self._written_sources.items()}
        # A written file with the stem and size of a given one is its copy.
        sizes = set(self._written_sources.values())
        given = {(source_stem(name), e.size) for name, e in work.tree.items() if e.size in sizes}
        return _stems(work.tree) - {stem for stem, _ in written - given}

    def _new_device_files(self, work: WorkFolder) -> list[str]:
        """Return the device files that were made. One the size of a given file is its copy."""
        if not self._device_files:
            return []
        others = (name for name in work.tree if f"{work.path}/{name}" not in self._device_files)
        sizes = {work.tree[name].size for name in others}
        return [path for path, size in self._device_files.items() if size not in sizes]

    def _outputs(self, work: WorkFolder) -> list[_Output]:
        """Return the outputs of all compiles but trials, whose temporary objects lie in /tmp."""
        # Without a process id, a trial's main.cu cannot be told from the project's main.cu.
        trials = {each for each in self._trials if each.process}
        outputs = [each for each in self._seen_outputs if each.compile not in trials]
        # With -ptx or -cubin there is no host pass, and the output does not name its source.
        # Programs load such a file as they would a library.
        with_output = set(self._device_only()).difference(self._without_output())
        for path in self._new_device_files(work):
            is_final = path.startswith(f"{work.path}/") and os.path.exists(path)
            outputs += [
                _Output(each, has_kernels=True, kept_as="library" if is_final else None)
                for each in with_output
            ]
        return outputs

    def _device_only(self) -> list[Compile]:
        """Return nvcc's compiles that had no host pass, as with -ptx or -cubin."""
        return [each for each, phases in self._nvcc_phases.items() if phases == {"cpp1.ii"}]

    def _without_output(self) -> list[Compile]:
        """Return the device-only compiles for which no written file could be the output."""
        compiles = self._device_only()
        outputs = {each for each in self._written_names if each.endswith(_DEVICE_FILES)}
        outputs.update(map(posixpath.basename, self._device_files))
        stems = {each.stem for each in compiles}
        stems_by_output = [{stem for stem in stems if stem in output} for output in outputs]
        if not all(stems_by_output):  # an output that is named after no source may be that of any
            return []
        lacking = stems.difference(*stems_by_output)
        return [each for each in compiles if each.stem in lacking]

    def _has_unfinished_compiles(self, work: WorkFolder) -> bool:
        """Whether a compile came as far as its device code, and nothing shows how it ended."""
        device_side = {"cpp1.ii", "fatbin.c"}
        by_nvcc = {each for each, phases in self._nvcc_phases.items() if device_side <= phases}
        ended = {*(each.compile for each in self._seen_outputs), *self._trials}
        begun = {each.stem for each in by_nvcc | self._clang_compiles}
        unended = begun - {each.stem for each in ended}
        return bool(unended or self._device_only() or self._new_device_files(work))


def _is_trial_file(path: str) -> bool:
    """Tell whether a file belongs to a trial. CMake builds no target in CMakeFiles itself."""
    return bool(TRIAL_FOLDER.search(path)) or posixpath.dirname(path).endswith("/CMakeFiles")


def _kind_of(path: str, content: Content) -> Literal["object", "library", "program"]:
    if _LIBRARY.search(path):
        return "library"
    return "program" if is_linked(content) else "object"


def _stems(names: Iterable[str]) -> set[str]:
    sources = (each for each in names if each.endswith(_SOURCES) and not TRIAL_FOLDER.search(each))
    return set(map(source_stem, sources))


def _contents(work: WorkFolder, names: Iterable[str]) -> Iterator[Content]:
    """Yield the content of each of these files of /work that is regular, readable and not empty."""
    for name in names:
        status = work.statuses.get(name)
        if status and stat.S_ISREG(status.st_mode) and status.st_size:
            with suppress(PermissionError), mapped(work.path / name) as content:
                yield content


def _is_program(name: str, mode: int) -> bool:
    return bool(mode & stat.S_IXUSR or _LINKABLE.search(name))


def _compiles_in_inputs(work: WorkFolder) -> set[Compile]:
    """Return the compiles whose code is in the files that the step was given and did not change."""
    names = (
        name
        for name, entry in work.tree.items()
        if _is_program(name, entry.mode)
        and (status := work.statuses.get(name))
        and status.st_mtime_ns == entry.mtime
    )
    binaries = (each for each in _contents(work, names) if is_host_binary(each[:HEAD_SIZE]))
    return {compile for each in binaries for compile in read_output(each).compiles}


def _calls_a_compiler(binary: Content) -> bool:
    return any(binary.find(name, 0) >= 0 for name in _RUN_TIME_COMPILERS)


def _scripts_have(pattern: re.Pattern[bytes], job: Job, work: WorkFolder) -> bool:
    """Tell whether the step's script, its variables or its build files match the pattern."""
    settings = "\n".join([job.script, *map("=".join, job.variables.items())])
    scripts = _contents(work, filter(_BUILD_SCRIPT.search, work.statuses))
    return bool(pattern.search(os.fsencode(settings))) or any(map(pattern.search, scripts))


def _can_compile_at_run_time(job: Job, work: WorkFolder) -> bool:
    """Tell whether a program or script may have called NVRTC, which writes no file to watch."""
    if _RUN_TIME_COMPILER_IN_SCRIPT.search(os.fsencode(job.script)):
        return True
    statuses = work.statuses.items()
    programs = (name for name, status in statuses if _is_program(name, status.st_mode))
    scripts = (name for name in work.statuses if name.endswith(".py"))
    if any(map(_calls_a_compiler, _contents(work, programs))):
        return True
    return any(map(_RUN_TIME_COMPILER_IN_SCRIPT.search, _contents(work, scripts)))
