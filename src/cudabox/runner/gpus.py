"""The GPUs of a run: which to use, one step on each at a time, and proof that one arrived."""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.engine import nvidia
from cudabox.engine.interface import Engine, Gpu, Job, System
from cudabox.engine.probe import probe
from cudabox.knowledge.gpus import architecture_of_gpu, driver_of
from cudabox.model.errors import EngineError, UnfitGpuError, UsageError
from cudabox.model.gpu_need import GpuNeed
from cudabox.model.once import Once
from cudabox.model.recipe import Step
from cudabox.model.record import GpuRecord
from cudabox.model.versions import version_order
from cudabox.runner.plan.tree import Node
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.systems.system_files import with_loader_cache
from cudabox.toolchain.toolchains import Toolchain

# Asks the driver itself. A container can start without the GPU that was requested for it.
BUILD_PROVER = r"""
cat > arrived.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
#define CALL(name, type, ...) \
    if ((code = ((int (*) type)dlsym(driver, name))(__VA_ARGS__))) \
        return printf("%s gave CUDA error %d\n", name, code), 1
int main(void) {
    int code, count = 0, version = 0, device, i;
    unsigned char uuid[16];
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) return puts(dlerror()), 1;
    CALL("cuInit", (unsigned), 0);
    CALL("cuDeviceGetCount", (int *), &count);
    CALL("cuDriverGetVersion", (int *), &version);
    printf("the driver has CUDA %d.%d and shows %d GPUs:", version / 1000, version % 1000 / 10,
           count);
    for (device = 0; device < count; device++) {
        CALL("cuDeviceGetUuid", (void *, int), uuid, device);
        for (i = 0; i < 16; i++) printf(i ? "%02x" : " %02x", uuid[i]);
    }
    return 0;
}
END
cc arrived.c -ldl -o arrived
"""
# A bundle brings it built, and so what it prints is part of that stored format.
CARRIED_PROVER = "/opt/cudabox/prover"
_ARRIVAL_TEST = f"[ ! -d {CARRIED_PROVER} ] || exec {CARRIED_PROVER}/arrived{BUILD_PROVER}./arrived"
_REFUSALS = {"803": "over this kernel module", "804": "on a GPU that is not for data centres"}

GpuGrant = Callable[[Job], Job]  # gives a job the GPUs that were leased for it


def choose_gpus(found: Sequence[Gpu], option: str | None) -> list[Gpu]:
    """Choose by `--gpus`, or else by CUDA_VISIBLE_DEVICES, which a batch system sets."""
    choice = nvidia.visible_devices(found) if option is None else option
    if choice == "all":
        return list(found)
    chosen, unknown = ([], None) if choice == "none" else match_gpus(found, choice)
    if unknown is not None and option is not None:
        here = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in found) or "no GPU"
        hint = f"give all, none, or numbers or UUIDs; this machine has {here}"
        raise UsageError(f"there is no GPU `{unknown}`", hint=hint, where="--gpus")
    return chosen


def match_gpus(found: Sequence[Gpu], listing: str) -> tuple[list[Gpu], str | None]:
    """Return the listed GPUs up to the first word that names none, as CUDA does, and that word."""
    chosen: dict[Gpu, None] = {}
    for word in map(str.strip, listing.split(",")):
        matching = [gpu for gpu in found if _is_named(gpu, word)]
        if len(matching) != 1:
            return list(chosen), word
        chosen[matching[0]] = None
    return list(chosen), None


def _is_named(gpu: Gpu, word: str) -> bool:
    return word == str(gpu.index) or (len(word) > len("GPU-") and gpu.uuid.startswith(word))


def record_of(gpu: Gpu) -> GpuRecord:
    return GpuRecord(gpu.name, gpu.uuid, gpu.arch, gpu.driver, gpu.via)


def _needs_capability(step: Step) -> bool:
    return step.profiling and nvidia.profiling_is_restricted()


def _with_architecture(gpu: Gpu) -> Gpu:
    """Fill in a GPU's architecture from its name, which is all that an old driver tells."""
    known = architecture_of_gpu(gpu.name) if gpu.arch == "sm_" else None
    return replace(gpu, arch=f"sm_{known[1]}") if known else gpu


class GpuPool:
    """The GPUs that a run may use, which it leases to one step at a time."""

    def __init__(self, store: Store, engine: Engine, may_profile: bool) -> None:
        self._store = store
        self._engine = engine
        self._may_profile = may_profile
        self._found: list[Gpu] = []
        self._chosen: list[Gpu] | None = None
        self._proven: dict[tuple[str, tuple[Gpu, ...]], int] = {}  # the branch that answered
        self._lock = threading.Lock()
        self._once = Once()

    def discover(self, system: System) -> list[Gpu]:
        """Ask the engine once which GPUs it has, and return them, whether chosen or not."""
        with self._lock:
            if self._chosen is None:
                option = self._store.context.settings.gpus
                whole = [] if option == "none" else self._engine.gpus(system)
                named = option or os.environ.get("CUDA_VISIBLE_DEVICES", "")
                self._found = nvidia.with_instances(list(map(_with_architecture, whole)), named)
                self._chosen = choose_gpus(self._found, option)
                if self._chosen and (why := self._chosen[0].why_not_runtime):
                    self._store.context.observer.note(f"{why}; steps get the GPU's device nodes")
        return self._found

    def __len__(self) -> int:
        return len(self._chosen or ())

    def obstacle(self, node: Node) -> str | None:
        """Return why a step cannot have the GPUs that it needs, or None if it can."""
        step = node.step
        if not step.gpu:
            return None
        if not self._chosen:
            is_choice = self._found or self._store.context.settings.gpus == "none"
            return "no GPU was chosen" if is_choice else "there is no GPU here"
        if len(self._fitting(node.gpu_need)) < node.gpu_need.count:
            kinds = Counter(f"{gpu.name} ({gpu.arch})" for gpu in self._chosen)
            here = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
            whose = "this machine" if self._chosen == self._found else "this run"
            return f"`{step.name}` needs {node.gpu_need}, and {whose} has {here}"
        if _needs_capability(step):
            restricted = "this machine keeps the GPU's counters for administrators"
            if not self._engine.grants_capabilities():
                return f"{restricted} (use Docker or root, with --allow profiling)"
            if not self._may_profile:
                return f"{restricted} (add --allow profiling)"
        return None

    def _fitting(self, need: GpuNeed) -> list[Gpu]:
        return [gpu for gpu in self._chosen or () if need.fits(gpu.arch)]

    @contextmanager
    def lease(self, need: GpuNeed) -> Iterator[tuple[Gpu, ...]]:
        """Wait for GPUs that no other step has, in this run or another on the same cache."""
        while True:
            # All or none, so that two steps never wait for each other's.
            with ExitStack() as locks:
                held = []
                for gpu in self._fitting(need):
                    if locks.enter_context(self._store.try_lock(f"gpu-{digest_of(gpu.uuid)[:16]}")):
                        held.append(gpu)
                    if len(held) == need.count:
                        yield tuple(held)
                        return
            self._store.context.stop.check()
            time.sleep(POLL_SECONDS)

    def grant(self, gpus: tuple[Gpu, ...], step: Step, toolchain: Toolchain) -> GpuGrant:
        """Prove that leased GPUs arrive in the sandbox, and return what gives them to a job."""
        self.prove(gpus, toolchain)
        system, identity = toolchain.system, digest_of(toolchain.system.identity)
        files = system.files
        if gpus[0].via == "devices":
            files = self._once((identity, gpus[0].driver), lambda: self._with_driver(gpus, system))
        # Compatibility libraries are newer than the kernel module that nvidia-smi reports.
        if (branch := self._proven.get((identity, gpus), 0)) > version_order(gpus[0].driver)[0]:
            gpus = tuple(replace(gpu, loaded_driver=str(branch)) for gpu in gpus)

        def give(job: Job) -> Job:
            job = replace(job, system=replace(job.system, files=files))
            return replace(job, gpus=gpus, privileged_profiling=_needs_capability(step))

        return give

    def _with_driver(self, gpus: tuple[Gpu, ...], system: System) -> Mapping[str, bytes]:
        """Put the driver in the loader's cache, as NVIDIA's runtime does. Triton looks there."""
        with_driver = nvidia.direct_access(system, gpus).system
        try:
            return with_loader_cache(self._store, self._engine, with_driver).files
        except EngineError:  # an image may have no ldconfig, and the loader needs none
            return system.files

    def prove(self, gpus: tuple[Gpu, ...], toolchain: Toolchain, again: bool = False) -> None:
        """Raise unless the sandbox gets just these GPUs, with a driver that fits its toolkit."""
        system = toolchain.system
        key = (digest_of(system.identity), gpus)
        if key in self._proven and not again:
            return
        self._proven.pop(key, None)
        own_driver = toolchain.record.driver
        if own_driver and version_order(own_driver)[0] < version_order(gpus[0].driver)[0]:
            raise UnfitGpuError(
                f"NVIDIA does not support driver {own_driver} over this machine's newer "
                f"{gpus[0].driver}"
            )
        wanted = sorted(gpu.uuid.removeprefix("GPU-").replace("-", "") for gpu in gpus)
        with probe(self._store, self._engine.run, system, _ARRIVAL_TEST, gpus) as answer:
            refusal = re.search(r"cuInit gave CUDA error (80[34])", answer.output)
            if own_driver and refusal:
                raise UnfitGpuError(
                    f"NVIDIA does not support driver {own_driver} {_REFUSALS[refusal[1]]} "
                    f"({gpus[0].name}, driver {gpus[0].driver})"
                )
            arrived = sorted(re.findall(r"\b[0-9a-f]{32}\b", answer.output))
            # A part of a GPU answers with the UUID of the whole.
            is_part = gpus[0].uuid.startswith(nvidia.MIG) and len(arrived) == len(wanted)
            if not answer.ok or not (arrived == wanted or is_part):
                names = ", ".join(f"GPU {gpu.index} ({gpu.name})" for gpu in gpus)
                raise EngineError(
                    f"{names} did not arrive in the sandbox through "
                    f"{self._engine.name}'s {gpus[0].via} ({answer.output.strip()[-200:]})",
                    hint="check with nvidia-smi, try the other --engine, or use --gpus none",
                )
        # NVIDIA's runtime holds an image to its requirement, so every other route does too.
        [its_cuda] = re.findall(r"has CUDA ([\d.]+)", answer.output)
        driver = own_driver or gpus[0].driver
        branch, is_known = driver_of(its_cuda)
        if own_driver and is_known and branch != version_order(own_driver)[0]:
            raise UnfitGpuError(f"{gpus[0].via} put another driver in the place of {own_driver}")
        nvidia.check_requirement(toolchain.driver_requirement, driver, its_cuda)
        nvidia.check_toolkit(toolchain.record.cuda, driver, its_cuda)
        self._proven[key] = branch
