"""Predict on which GPUs and drivers a binary's kernels run, by NVIDIA's compatibility rules.

A binary has modules, and each module has one or more forms (`Code`): machine code or PTX for an
architecture, such as 86 for sm_86. Every module needs a form that fits the GPU.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from cudabox.analysis.binaries.device_code import Code, DeviceCode, Module
from cudabox.knowledge.gpus import architectures, driver_of, toolkit_of_ptx

NO_IMAGE = "CUDA_ERROR_NO_BINARY_FOR_GPU"
PTX_TOO_NEW = "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
DRIVER_TOO_OLD = "CUDA_ERROR_INSUFFICIENT_DRIVER"
_LAST_DRIVERS = {"Kepler": 470, "Maxwell": 580, "Pascal": 580, "Volta": 580}


@dataclass(frozen=True)
class Support:
    """Whether, in which forms and from which driver on, a binary runs on one architecture."""

    architecture: int
    codes: tuple[Code, ...]  # the forms that the driver loads; empty if a module has none
    is_partial: bool = False  # whether other kernels do have one
    runtime_driver: int = 0  # the oldest branch for the CUDA runtime and the GPU itself
    ptx_driver: int = 0
    is_ptx_driver_known: bool = True  # if not, `ptx_driver` is only a lower bound

    @property
    def driver(self) -> int:
        return max(self.runtime_driver, self.ptx_driver)


@dataclass(frozen=True)
class Outlook:
    verdict: Literal["runs", "fails", "unknown"]
    reason: str
    error: str | None = None  # the error that CUDA would return


def _fits(code: Code, gpu: int) -> bool:
    if code.suffix == "a":  # sm_90a runs on that architecture alone
        return code.architecture == gpu
    is_same_family = code.architecture // 10 == gpu // 10
    is_portable_ptx = code.ptx is not None and not code.suffix
    return code.architecture <= gpu and (is_same_family or is_portable_ptx)


def _chosen_form(module: Module, gpu: int) -> Code | None:
    """Return the form that the driver takes: machine code if any fits, else the newest PTX."""
    fitting = (code for code in module if _fits(code, gpu))
    return max(
        fitting, key=lambda code: (code.ptx is None, code.architecture, code.suffix), default=None
    )


def support(binary: DeviceCode, gpu: int) -> Support:
    def choose(modules: Collection[Module]) -> list[Code | None]:
        return [_chosen_form(module, gpu) for module in modules]

    chosen = choose(binary.modules or binary.relocatable)
    if not all(chosen) and binary.relocatable and all(relinked := choose(binary.relocatable)):
        # Linking again would replace the device-linked module, which has no PTX. A module with PTX
        # is a source file's own, and must still fit.
        unlinked = choose([module for module in binary.modules if any(code.ptx for code in module)])
        chosen = relinked + unlinked
    if not all(chosen):
        return Support(gpu, (), any(chosen))
    codes = tuple(sorted(set(filter(None, chosen)), key=str))
    toolkits = [known.first] if (known := architectures().get(gpu)) and known.first else []
    if binary.runtime:  # from CUDA 11 on, a runtime runs on the first driver of its major version
        major = binary.runtime.partition(".")[0]
        toolkits.append(f"{major}.0" if int(major) >= 11 else binary.runtime)
    runtime_driver = max((driver_of(toolkit)[0] for toolkit in toolkits), default=0)
    for_ptx = [driver_of(toolkit_of_ptx(code.ptx) or "0") for code in codes if code.ptx]
    return Support(gpu, codes, False, runtime_driver, *max(for_ptx, default=(0, True)))


def outlook(binary: DeviceCode, gpu: int, driver: int | None) -> Outlook:
    found = support(binary, gpu)
    if not found.codes:
        which = "some of its kernels have" if found.is_partial else "it has"
        return Outlook("fails", f"{which} neither machine code nor PTX for sm_{gpu}", NO_IMAGE)
    through = ", ".join(map(str, found.codes))
    if driver is None:
        return Outlook("runs", f"through {through}, with driver {found.driver} or later")
    known = architectures().get(gpu)
    if known and driver > (last := _LAST_DRIVERS.get(known.generation, driver)):
        return Outlook("fails", f"{last} is the last driver for {known.generation} GPUs")
    if driver < found.runtime_driver:
        return Outlook("fails", f"it needs driver {found.runtime_driver} or later", DRIVER_TOO_OLD)
    if driver < found.ptx_driver:
        need = f"{found.ptx_driver} or later" if found.is_ptx_driver_known else "of its own toolkit"
        reason = f"it has only {through} for sm_{gpu}, which needs driver {need}"
        return Outlook("fails", reason, PTX_TOO_NEW)
    if not found.is_ptx_driver_known:
        return Outlook("unknown", f"cudabox does not know which driver first compiles {through}")
    return Outlook("runs", f"through {through}")
