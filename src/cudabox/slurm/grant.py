"""For `--on slurm`: read which CPUs, memory and GPUs Slurm allocated to the current job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from cudabox.context.settings import Settings, cores
from cudabox.engine.interface import Gpu
from cudabox.model.errors import EngineError
from cudabox.model.limits import size_in_words
from cudabox.runner.gpus import match_gpus
from cudabox.slurm.cluster import LEAST_STATED_MEMORY, MEBIBYTE


@dataclass(frozen=True)
class Grant:
    cpus: int
    memory: int | None
    gpus: tuple[Gpu, ...]

    def restrict(self, settings: Settings) -> Settings:
        limit = settings.memory_limit
        if self.memory and isinstance(limit, Fraction):  # take it as a part of the job's memory
            limit = int(limit * self.memory)
        return replace(
            settings,
            jobs=min(settings.jobs, self.cpus),
            memory_limit=limit,
            # By UUID, since a Docker daemon is outside the job and numbers them in its own way.
            gpus=",".join(gpu.uuid for gpu in self.gpus) or "none",
        )

    def out_of_memory_reason(self, settings: Settings) -> str | None:
        """Explain a step's lack of memory, or return None if `memory-limit` was the lower limit."""
        limit = settings.memory_limit
        if isinstance(limit, int) and (self.memory is None or limit < self.memory):
            return None
        size = f" ({size_in_words(self.memory)})" if self.memory else ""
        return f"ran out of the job's memory{size}: raise slurm-memory, or the step's `memory`"


def read_grant(variables: Mapping[str, str], wanted_gpus: int, found: Sequence[Gpu]) -> Grant:
    def number(name: str) -> int:
        text = variables.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    cpus = number("CPUS_ON_NODE") or cores()
    mebibytes = number("MEM_PER_NODE") or number("MEM_PER_CPU") * cpus
    memory = (mebibytes or number("MEM_PER_GPU") * wanted_gpus) * MEBIBYTE
    gpus = _granted_gpus(variables, wanted_gpus, found) if wanted_gpus else ()
    # Where Slurm hands out whole nodes, it gives more CPUs than were asked for.
    cpus = min(cpus, number("CPUS_PER_TASK") or cpus)
    return Grant(cpus, memory if memory >= LEAST_STATED_MEMORY else None, gpus)


def _granted_gpus(
    variables: Mapping[str, str], wanted: int, found: Sequence[Gpu]
) -> tuple[Gpu, ...]:
    visible = variables.get("CUDA_VISIBLE_DEVICES", "")
    granted = [each for each in variables.get("SLURM_JOB_GPUS", "").split(",") if each]
    if "MIG-" in visible:
        hint = "set slurm-gpu-type to a type of whole GPUs"
        raise EngineError("Slurm gave the job a MIG slice, which cudabox cannot use", hint=hint)
    # Under a device cgroup the driver shows only the job's GPUs, and numbers them from 0.
    is_confined = len(granted) == len(found)
    gpus = list(found) if is_confined else match_gpus(found, visible or ",".join(granted))[0]
    if not granted or len(gpus) < wanted:
        raise EngineError(
            f"its GPUs are missing ({wanted} asked for, {len(granted)} granted, "
            f"{len(gpus)} of those shown by nvidia-smi)",
            hint="check the node's driver and gres.conf",
        )
    return tuple(gpus)
