"""For `cudabox bisect --metric`: diff a kernel's SASS between two versions or commits."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cudabox.analysis.binaries.device_code import is_binary
from cudabox.analysis.binaries.kernels import Kernel, by_name, read_kernels
from cudabox.engine.interface import Mount, System
from cudabox.engine.probe import probe
from cudabox.mend.trials import Trial
from cudabox.model.errors import UnavailableError
from cudabox.model.supplies import Supplies
from cudabox.model.versions import series, version_order
from cudabox.runner.plan.workload import Workload
from cudabox.toolchain.interface import Spec

KernelKey = tuple[str, str]  # its name and architecture

_INPUT = "/opt/cudabox/input"
# Addresses and the numbers of labels shift with every added instruction, and would swamp the diff.
_POSITIONS = re.compile(r"/\*[0-9a-f]{4,}\*/|(?<=\.L_x)_\d+|(?<=\.L)_\d+")


def sass_diff(
    work: Workload, sides: Sequence[tuple[str, Trial]], kernels: Sequence[KernelKey]
) -> str:
    """Return a unified diff. Each side is a label and a trial that has kept its `kernels` files."""
    system = _with_disassembler(work, [trial for _, trial in sides])
    (old_label, old), (new_label, new) = ((label, _kernels_of(trial)) for label, trial in sides)
    lines: list[str] = []
    for key in (each for each in kernels if each in old and each in new):
        before, after = (_disassembled(work, system, side[key]) for side in (old, new))
        old_title, new_title = (f"{each}: {' for '.join(key)}" for each in (old_label, new_label))
        lines += difflib.unified_diff(before, after, old_title, new_title)
    return "".join(lines)


def _kernels_of(trial: Trial) -> dict[KernelKey, Kernel]:
    files = (Path(each.path) for step in trial.record.steps for each in step.artifacts)
    return by_name(kernel for file in files if is_binary(file) for kernel in read_kernels(file))


def _with_disassembler(work: Workload, trials: Sequence[Trial]) -> System:
    """Return a sandbox with nvdisasm, of the newer side's CUDA or the next one that has it."""
    newer = max((Spec.of(each.cell) for each in trials), key=lambda spec: version_order(spec.cuda))
    spec = Spec(newer.cuda, newer.os, supplies=Supplies(components=("nvdisasm",)))
    catalogue = work.toolchains.catalogue(spec)
    minimum = version_order(series(spec.cuda))
    later = (version for version in catalogue.series() if version_order(version) >= minimum)
    if (release := next(filter(None, map(catalogue.find, later)), None)) is None:
        raise UnavailableError("no toolkit here has nvdisasm")
    return work.toolchains.provide(replace(spec, cuda=release)).system


def _disassembled(work: Workload, system: System, kernel: Kernel) -> list[str]:
    with work.store.temporary_folder() as folder:
        (folder / "kernel.cubin").write_bytes(kernel.cubin)
        system = replace(system, mounts=(*system.mounts, Mount(folder, _INPUT)))
        script = f"nvdisasm --print-code {_INPUT}/kernel.cubin > listing"
        with probe(work.store, work.engine().run, system, script) as answer:
            if not answer.ok:
                raise UnavailableError(f"nvdisasm failed ({answer.output[-200:]})")
            listing = (answer.work / "listing").read_text(errors="replace")
    from_kernel = listing.partition(f"\n.text.{kernel.symbol}:\n")[2]
    code = from_kernel.partition("\n//-----")[0]  # such a rule begins the next section
    lines = _POSITIONS.sub("", code).replace(kernel.symbol, "kernel")
    return [f"{' '.join(line.split())}\n" for line in lines.splitlines() if line.strip()]
