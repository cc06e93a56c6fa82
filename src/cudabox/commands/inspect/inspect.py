"""`cudabox inspect`: what a binary would load, and where its kernels can run."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from cudabox.analysis.binaries.compatibility import Support, support
from cudabox.analysis.binaries.device_code import DeviceCode, read_device_code
from cudabox.analysis.binaries.kernels import Kernel, read_kernels
from cudabox.analysis.binaries.loader import Files, Library, Problem, problems, would_load
from cudabox.commands.inspect.binary_files import LocalFiles, SandboxFiles
from cudabox.knowledge.gpus import architectures
from cudabox.model.environment import SYSTEM_PATH
from cudabox.model.errors import UsageError, closest
from cudabox.runner.plan.workload import Workload
from cudabox.runner.session import Session
from cudabox.runner.stop_in_cell import stop_in_cell


@dataclass(frozen=True)
class Inspection:
    binary: str
    where: str  # this machine, or a cell and a place in it
    libraries: Sequence[Library]
    problems: Sequence[Problem]
    code: DeviceCode
    gpus: Sequence[Support]
    kernels: Callable[[], Sequence[Kernel]]  # takes seconds for a large library, unlike the rest


def _inspect(binary: str, copy: Path, where: str, files: Files, env: dict[str, str]) -> Inspection:
    code = read_device_code(copy, called=binary)
    kernels = cache(partial(read_kernels, copy, called=binary, keeps_cubins=False))
    elf = files.read([binary]).get(binary)
    libraries = would_load(elf, files, env) if elf else []
    static = code.runtime if "." in (code.runtime or "") else None  # a shared runtime has no .Y
    known_gpus = {number for number, each in architectures().items() if each.gpus}
    numbers = sorted(known_gpus | {form.architecture for form in code.forms}) if code.forms else []
    gpus = [support(code, number) for number in numbers]
    return Inspection(binary, where, libraries, problems(libraries, static), code, gpus, kernels)


def inspect_here(binary: str) -> Inspection:
    return _inspect(binary, Path(binary), "this machine", LocalFiles(), dict(os.environ))


def inspect_in_cell(session: Session, work: Workload, binary: str, step: str | None) -> Inspection:
    with stop_in_cell(session, work, step) as stop:
        job, engine = stop.job, work.engine()

        def run(script: str) -> str:
            # Run the tools without the step's PATH and LD_LIBRARY_PATH, which are being examined.
            variables = {"PATH": SYSTEM_PATH, "LC_ALL": "C"}
            engine.run(replace(job, script=script, variables=variables, network=False))
            return job.log.read_text(errors="replace")

        copy = job.work / f".cudabox-{work.store.run_id}"
        run(f"cp -- {shlex.quote(binary)} /work/{copy.name}")
        if not copy.is_file():
            hint = _hint_for_missing(binary, job.work, job.work / job.directory)
            raise UsageError(f"there is no such file {stop.why}", hint=hint, where=binary)
        where = f"{work.plan.cells[0].id}, {stop.why}"
        files = SandboxFiles(run, work.store.context.machine)
        found = _inspect(binary, copy, where, files, dict(job.variables))
        found.kernels()  # while the copy is still there
        return found


def _hint_for_missing(binary: str, work: Path, folder: Path) -> str:
    """Suggest a file under `work` with the same or a similar name, as seen from `folder`."""
    names = [os.path.relpath(path, folder) for path in work.rglob("*") if path.is_file()]
    namesakes = [name for name in names if Path(name).name == Path(binary).name]
    meant = namesakes[0] if namesakes else closest(binary, names)
    return f"did you mean `{meant}`?" if meant else "give a file that an earlier step made"
