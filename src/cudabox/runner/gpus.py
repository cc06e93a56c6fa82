"""The GPUs of a run: choose them, lease each to one step at a time, and prove that they work.

A sandbox can start without the GPU that was requested for it. So before the first GPU step, a small
C program, the prover, asks the driver inside the sandbox for its version and its GPUs' UUIDs.
"""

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

# A shell script that builds the prover.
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
# The folder of a bundle's prebuilt prover. The prover's output is thus part of the bundle format.
CARRIED_PROVER = "/opt/cudabox/prover"
_RUN_PROVER = f"[ ! -d {CARRIED_PROVER} ] || exec {CARRIED_PROVER}/arrived{BUILD_PROVER}./arrived"
# The errors of cuInit with which a forward-compatibility driver refuses this machine.
_COMPAT_ERRORS = {"803": "over this kernel module", "804": "on a GPU that is not for data centres"}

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
    """Parse a list like `0,GPU-8f2a`. Return its GPUs, and the first word that names none.

    As in CUDA_VISIBLE_DEVICES, the words after an unknown one are ignored.
    """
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
    """Fill in a GPU's architecture from its name, since an old driver does not report it."""
    known = architecture_of_gpu(gpu.name) if gpu.arch == "sm_" else None
    return replace(gpu, arch=f"sm_{known[1]}") if known else gpu


class GpuPool:
    """The GPUs that a run may use, which it leases to one step at a time."""

    def __init__(self, store: Store, engine: Engine, may_profile: bool) -> None:
        self._store = store
        self._engine = engine
        self._may_profile = may_profile
        self._found: list[Gpu] = []
        self._chosen: list[Gpu] | None = None  # None until `discover` has run
        # The driver branch (such as 570) that the prover saw, by system digest and GPUs.
        self._proven_branches: dict[tuple[str, tuple[Gpu, ...]], int] = {}
        self._lock = threading.Lock()
        self._once = Once()

    def discover(self, system: System) -> list[Gpu]:
        """Ask the engine once which GPUs it has, and return them, whether chosen or not."""
        with self._lock:
            if self._chosen is None:
                option = self._store.context.settings.gpus
                physical = [] if option == "none" else self._engine.gpus(system)
                named = option or os.environ.get("CUDA_VISIBLE_DEVICES", "")
                self._found = nvidia.with_instances(list(map(_with_architecture, physical)), named)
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
            were_excluded = self._found or self._store.context.settings.gpus == "none"
            return "no GPU was chosen" if were_excluded else "there is no GPU here"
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
            # Take all the locks or none, so that two steps cannot deadlock.
            with ExitStack() as locks:
                leased = []
                for gpu in self._fitting(need):
                    if locks.enter_context(self._store.try_lock(f"gpu-{digest_of(gpu.uuid)[:16]}")):
                        leased.append(gpu)
                    if len(leased) == need.count:
                        yield tuple(leased)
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
        branch = self._proven_branches.get((identity, gpus), 0)
        if branch > version_order(gpus[0].driver)[0]:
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
        """Raise unless the sandbox gets exactly these GPUs, with a driver that fits its toolkit."""
        system = toolchain.system
        key = (digest_of(system.identity), gpus)
        if key in self._proven_branches and not again:
            return
        self._proven_branches.pop(key, None)
        compat_driver = toolchain.record.driver  # a user-mode driver that the toolchain brings
        if compat_driver and version_order(compat_driver)[0] < version_order(gpus[0].driver)[0]:
            raise UnfitGpuError(
                f"NVIDIA does not support driver {compat_driver} over this machine's newer "
                f"{gpus[0].driver}"
            )
        wanted = sorted(gpu.uuid.removeprefix("GPU-").replace("-", "") for gpu in gpus)
        with probe(self._store, self._engine.run, system, _RUN_PROVER, gpus) as answer:
            refusal = re.search(r"cuInit gave CUDA error (80[34])", answer.output)
            if compat_driver and refusal:
                raise UnfitGpuError(
                    f"NVIDIA does not support driver {compat_driver} {_COMPAT_ERRORS[refusal[1]]} "
                    f"({gpus[0].name}, driver {gpus[0].driver})"
                )
            arrived = sorted(re.findall(r"\b[0-9a-f]{32}\b", answer.output))
            # A MIG instance reports the UUID of its physical GPU, so only the count is compared.
            is_mig = gpus[0].uuid.startswith(nvidia.MIG) and len(arrived) == len(wanted)
            if not answer.ok or not (arrived == wanted or is_mig):
                names = ", ".join(f"GPU {gpu.index} ({gpu.name})" for gpu in gpus)
                raise EngineError(
                    f"{names} did not arrive in the sandbox through "
                    f"{self._engine.name}'s {gpus[0].via} ({answer.output.strip()[-200:]})",
                    hint="check with nvidia-smi, try the other --engine, or use --gpus none",
                )
        # NVIDIA's runtime enforces an image's driver requirement, so enforce it everywhere.
        [driver_cuda] = re.findall(r"has CUDA ([\d.]+)", answer.output)
        driver = compat_driver or gpus[0].driver
        branch, is_known = driver_of(driver_cuda)
        if compat_driver and is_known and branch != version_order(compat_driver)[0]:
            raise UnfitGpuError(f"{gpus[0].via} put another driver in the place of {compat_driver}")
        nvidia.check_requirement(toolchain.driver_requirement, driver, driver_cuda)
        nvidia.check_toolkit(toolchain.record.cuda, driver, driver_cuda)
        self._proven_branches[key] = branch
