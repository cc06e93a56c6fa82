"""Tell whether a step compiled CUDA code, from outside its sandbox.

A wrapper around nvcc would show to the step, and a build that deletes its objects leaves nothing to
inspect. But nvcc names its temporary files after its phases, and inotify reports each new name.
"""

import mmap
import re
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cudabox.analysis.binaries.device_code import is_binary, read_device_code
from cudabox.context.cancellation import POLL_SECONDS, in_background
from cudabox.engine.interface import Exit, Job
from cudabox.model.errors import UsageError
from cudabox.store.work_folders import WorkFolder

# The device's pass of the preprocessor, the host's pass, and the finished device code.
_NVCC_FILE = re.compile(
    r"(?:(?P<process>tmpxft_\w+)-\d+_)?(?P<source>[^.]+).*?\.(?P<phase>cpp1\.ii|cpp4\.ii|fatbin\.c)"
)
_CLANG_FILE = re.compile(r"(?P<source>.+?)-sm_\d+[af]?(-\w+)?\.(s|o|cubin)")
_DEVICE_CODE_SUFFIXES = (".ptx", ".cubin", ".fatbin", ".optixir", ".ltoir")
# The sources with which build systems try out a compiler.
_PROBE = re.compile(
    r"CMakeCUDACompiler\w+|sanity_?check\w*|conftest|testfile|detect_cuda\w*|OpenCVDetect\w+"
    r"|CMakeFiles/[\d.]+/|\w+_dlink\b"
)
# These two folders exist only inside the sandbox.
_IN_MEMORY = re.compile(r"(TMPDIR|keep-dir)\W+(var/tmp|dev/shm)")
_DEVICE_CODE_SECTIONS = (b".nv_fatbin\0", b"__nv_relfatbin\0")
_LINKABLE = (".o", ".a", ".so", ".whl", ".fatbin", ".cubin")
_RUN_TIME_COMPILER = b"nvrtcCompileProgram"


class CompileWatch:
    def __init__(self) -> None:
        self._phases: dict[tuple[str | None, str], set[str]] = {}  # by process and source
        self._saw_clang = False
        self._saw_device_file = False
        self._missed_some = False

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

            tree = WatchedTree(self.note_file, self.note_gap)
        except (ImportError, AttributeError, OSError):  # not Linux, or too many watchers
            self._missed_some = True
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

    def note_file(self, name: str) -> None:
        if nvcc := _NVCC_FILE.fullmatch(name):
            if not _PROBE.fullmatch(nvcc["source"]):
                self._phases.setdefault((nvcc["process"], nvcc["source"]), set()).add(nvcc["phase"])
        elif clang := _CLANG_FILE.fullmatch(name):
            self._saw_clang |= not _PROBE.fullmatch(clang["source"])
        elif name.endswith(_DEVICE_CODE_SUFFIXES) and not name.startswith("tmpxft_"):
            self._saw_device_file |= not _PROBE.match(name)

    def note_gap(self) -> None:
        self._missed_some = True

    def verdict(self, job: Job, ended: Exit, work: WorkFolder) -> bool | None:
        """Return whether the step compiled device code, or None if that cannot be told."""
        compiles = self._phases.values()
        # With -ptx or -cubin there is no host pass, and the output is the only sign of success.
        is_device_only = {"cpp1.ii"} in compiles and self._saw_device_file
        if any({"cpp1.ii", "fatbin.c"} <= each for each in compiles):
            return True
        if is_device_only or self._saw_clang:
            return True
        settings = "\n".join([job.script, *map("=".join, job.variables.items())])
        is_blind = self._missed_some or ended.folders_were_copied or _IN_MEMORY.search(settings)
        try:
            made = list(_new_binaries(work))
            with_kernels = [path for path in made if _has_kernels(path)]
            may_compile_at_run_time = any(_holds(path, _RUN_TIME_COMPILER) for path in made)
        except OSError:
            return None
        # The compile went unseen, unless the step only linked or unpacked what it was given.
        was_given_code = any(name.endswith(_LINKABLE) for name in work.tree)
        if with_kernels and not was_given_code:
            return True if is_blind or any(e.suffix == ".o" for e in with_kernels) else None
        if is_blind and any(path.suffix == ".o" for path in with_kernels):
            return True
        is_in_doubt = self._saw_device_file or {"cpp1.ii"} in compiles or may_compile_at_run_time
        return None if is_blind or is_in_doubt else False


def _new_binaries(work: WorkFolder) -> Iterator[Path]:
    """Yield those that the step left. One of the size of a file that it had is taken for a copy."""
    sizes = {0, *(entry.size for entry in work.tree.values())}
    for name, status in work.statuses.items():
        if stat.S_ISREG(status.st_mode) and status.st_size not in sizes:
            with suppress(PermissionError):
                if not _PROBE.search(name) and is_binary(work.path / name):
                    yield work.path / name


def _holds(path: Path, mark: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(mark, 0) >= 0


def _has_kernels(path: Path) -> bool:
    if not any(_holds(path, section) for section in _DEVICE_CODE_SECTIONS):
        return False
    try:
        return bool(read_device_code(path).forms)  # nvcc links an empty module into any program
    except UsageError:
        return False
