"""`cudabox doctor`: check the engines, GPU, disk and mirrors, and give a remedy for each fault."""

import importlib.util
import os
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from cudabox.context.machine import is_this_machine
from cudabox.engine import nvidia
from cudabox.engine.bubblewrap.engine import Bubblewrap
from cudabox.engine.bubblewrap.program import namespace_limits
from cudabox.engine.choose import open_working_engine
from cudabox.engine.daemonless.engine import DaemonlessEngine
from cudabox.engine.interface import Engine, System
from cudabox.fetch.conda import Channel
from cudabox.fetch.mirrors import debian_mirror
from cudabox.fetch.registry import Repository, through_mirror
from cudabox.fetch.wheels import PipIndex
from cudabox.model.addresses import safe_to_show
from cudabox.model.engines import ENGINES, ISOLATING_ENGINES, LAST_RESORT
from cudabox.model.errors import CudaboxError, UnavailableError
from cudabox.model.images import OFFICIAL_TEMPLATE, parse_template
from cudabox.model.limits import size_in_words
from cudabox.model.processors import own_machine
from cudabox.model.systems import DEFAULT_SYSTEM, system_definition
from cudabox.model.toolkit_sources import NVIDIA, SLIM, TOOLKIT_SOURCES, is_installed, uses_images
from cudabox.store.store import Store
from cudabox.toolchain.systems.bases import require_fitting_machine
from cudabox.toolchain.systems.debian_archive import Archive
from cudabox.toolchain.systems.debian_base import DebianBase
from cudabox.toolchain.toolkits.host import HostToolkits

# With a "limit", some feature is unavailable. With a "problem", no run works with these settings.
Status = Literal["ok", "limit", "problem"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    remedy: str | None = None


def examine(store: Store) -> list[Check]:
    checks = [_check("machine", lambda: _machine(store), "problem")]
    with ExitStack() as stack:
        working: dict[str, Engine] = {}

        def describe(name: str) -> str:
            working[name] = stack.enter_context(closing(open_working_engine(store, name)))
            return working[name].description

        checks += _engines(store, describe)
        # A run takes the configured engine, or else the first that works.
        if chosen := working.get(store.context.settings.engine or next(iter(working), "")):
            checks.append(_step_limits(store, chosen))
        checks += _gpu(store, chosen)
    return [*checks, _disk(store), *_mirrors(store)]


def _check(name: str, describe: Callable[[], str], status_on_error: Status) -> Check:
    """Return an "ok" check with the text from `describe`, or a check with its error and hint."""
    try:
        return Check(name, "ok", describe())
    except CudaboxError as error:
        return Check(name, status_on_error, error.message, error.hint)


def _machine(store: Store) -> str:
    require_fitting_machine(store, store.context.settings.toolkits, None)
    here = f"{platform.system()} {platform.release()} on {own_machine()}"
    description = f"{here}, Python {platform.python_version()}"
    if is_this_machine(store.context.machine):
        return description
    return f"{description}; sandboxes are Linux on {store.context.machine}"


def _engines(store: Store, describe: Callable[[str], str]) -> list[Check]:
    configured = store.context.settings.engine
    names = [name for name in ENGINES if name in ISOLATING_ENGINES or name == configured]
    checks = [_check(name, partial(describe, name), "limit") for name in names]
    candidates = [each for each in checks if configured in (None, each.name)]
    if all(each.status != "ok" for each in candidates):  # a run would find no engine
        checks = [replace(e, status="problem") if e in candidates else e for e in checks]
    if configured and (warning := ENGINES[configured].warning):
        remedy = "use another engine for a stranger's code"
        checks.append(Check("isolation", "limit", warning, remedy))
    elif all(each.status != "ok" for each in checks):
        checks.append(Check("proot", "limit", "it is never chosen by itself", LAST_RESORT))
    return [*checks, *_user_namespaces(checks)]


def _user_namespaces(engines: list[Check]) -> list[Check]:
    limits = namespace_limits()
    if any(each.name == Bubblewrap.name and each.status == "ok" for each in engines):
        detail = "; ".join(f"{what}, but bubblewrap works" for what, _ in limits)
        return [Check("user namespaces", "ok", detail or "not restricted")]
    return [Check("user namespaces", "limit", what, remedy) for what, remedy in limits]


def _step_limits(store: Store, engine: Engine) -> Check:
    limits, settings = engine.limits, store.context.settings
    rows = (  # each limit's name, what the engine enforces, and what the settings ask for
        ("memory", limits.memory and size_in_words(limits.memory), settings.memory_limit),
        ("processes", limits.processes, settings.process_limit),
        ("log", limits.log and size_in_words(limits.log), settings.log_limit),
    )
    detail = ", ".join(f"{name} {enforced or 'unlimited'}" for name, enforced, _ in rows)
    if lacking := [name for name, enforced, wanted in rows if wanted and not enforced]:
        remedy = "give the daemon cgroups, or use --engine bubblewrap"
        detail = f"{engine.name.capitalize()} cannot limit {' or '.join(lacking)}"
        return Check("step limits", "limit", detail, remedy)
    is_watched = isinstance(engine, DaemonlessEngine) and not engine.has_cgroups
    how = "; by a watchdog, as no cgroup can be had" if is_watched else ""
    return Check("step limits", "ok", detail + how)


def _gpu(store: Store, engine: Engine | None) -> Iterator[Check]:
    gpus = nvidia.host_gpus()
    if not gpus:
        if _has_nvidia_card():
            remedy = "install NVIDIA's driver, until nvidia-smi lists the GPU"
            yield Check("gpu", "limit", "there is an NVIDIA card, but no working driver", remedy)
        else:
            remedy = "cells end as `built`; run their GPU steps on a machine that has one"
            yield Check("gpu", "limit", "nvidia-smi lists none", remedy)
        return
    yield Check("gpu", "ok", ", ".join(f"{gpu.index}: {gpu.name} ({gpu.arch})" for gpu in gpus))
    if not nvidia.driver_libraries():
        remedy = "run ldconfig, or put the folder of libcuda.so.1 on LD_LIBRARY_PATH"
        yield Check("driver", "problem", "the loader does not find libcuda.so.1", remedy)
    else:
        newest = nvidia.driver_cuda()
        cuda_limit = f", for CUDA up to {newest}" if newest else ""
        yield Check("driver", "ok", gpus[0].driver + cuda_limit)
    if nvidia.profiling_is_restricted():
        remedy = "use Docker or root, with --allow profiling"
        yield Check("profiling", "limit", "the GPU's counters are for administrators", remedy)
    if engine:
        yield _gpu_route(store, engine)


def _gpu_route(store: Store, engine: Engine) -> Check:
    """Tell how sandboxes get the GPU. Trying NVIDIA's runtime takes a base system in the cache."""
    name, manual_route = "gpu runtime", "device nodes and the driver's libraries"
    gpus = engine.gpus(System(Path("/"), "none")) if isinstance(engine, DaemonlessEngine) else []
    try:
        if engine.gpu_route:  # it has a runtime for GPUs, so cudabox need not mount them itself
            base = DebianBase(store, DEFAULT_SYSTEM, ())
            if base.missing():
                return Check(name, "ok", f"{engine.gpu_route}, not tried before the first run")
            gpus = engine.gpus(base.provide(engine)[0])
    except CudaboxError as error:
        return Check(name, "limit", f"{engine.gpu_route}, not tried: {error.message}", error.hint)
    if gpus and gpus[0].why_not_runtime:
        return Check(name, "ok", f"{manual_route}: {gpus[0].why_not_runtime}")
    return Check(name, "ok", engine.gpu_route or manual_route)


def _has_nvidia_card() -> bool:
    vendors = Path("/sys/bus/pci/devices").glob("*/vendor")
    readable = (vendor for vendor in vendors if os.access(vendor, os.R_OK))
    return any(vendor.read_text().strip() == "0x10de" for vendor in readable)  # NVIDIA's PCI id


def _disk(store: Store) -> Check:
    free = shutil.disk_usage(store.root).free
    detail = f"{free / 1e9:.1f} GB free for {store.root}"
    if free >= TOOLKIT_SOURCES[store.context.settings.toolkits].gigabytes_needed * 10**9:
        return Check("disk", "ok", detail)
    remedy = "run `cudabox cache prune`, or move CUDABOX_CACHE"
    return Check("disk", "problem" if free < 10**9 else "limit", detail, remedy)


def _mirrors(store: Store) -> Iterator[Check]:
    settings = store.context.settings

    def conda() -> str:
        if importlib.util.find_spec("rattler") is None:
            hint = "pip install py-rattler, or use --toolkits host with `os: host`"
            raise UnavailableError("py-rattler, which reads it, is not installed", hint=hint)
        channel = Channel(store)
        if not channel.search(["cuda-nvcc-impl"]):
            hint = "check CUDABOX_CONDA_CHANNEL"
            raise UnavailableError(f"{channel.label} has no nvcc", hint=hint)
        return f"{channel.label} answers"

    def pip() -> str:
        if not PipIndex(store).wheels("cuda-toolkit"):
            hint = "have the mirror carry them; until then only conda-forge's versions can be had"
            raise UnavailableError("it lacks NVIDIA's wheels", hint=hint)
        return "it has NVIDIA's wheels"

    def debian() -> str:
        definition = system_definition(DEFAULT_SYSTEM)
        _ = Archive(store, definition["suite"], definition["keys"]).current
        return f"{safe_to_show(debian_mirror(store))} has Debian's signed index"

    def registry() -> str:
        image = through_mirror(parse_template(settings.image or OFFICIAL_TEMPLATE), settings)
        return f"{image.name} has {len(Repository(store, image).tags())} tags"

    def installed() -> str:
        toolkits = HostToolkits(settings, ())
        if not toolkits.series():
            hint = "name a folder in CUDABOX_TOOLKIT_DIRS"
            raise UnavailableError("none is installed", hint=hint)
        return f"CUDA {', '.join(toolkits.series())}"

    def status_if_down(toolkits: str) -> Status:
        return "problem" if settings.toolkits == toolkits else "limit"

    if is_installed(settings.toolkits):
        yield _check("host toolkits", installed, "problem")
    if settings.offline:
        remedy = "leave --offline out"
        yield Check("mirrors", "limit", "not asked, since cudabox is offline", remedy)
        return
    yield _check("conda channel", conda, status_if_down(SLIM))
    if settings.pip_index != "none":
        yield _check("pip index", pip, "limit")
    yield _check("debian mirror", debian, status_if_down(SLIM))
    if uses_images(settings.toolkits) or settings.registry_mirror or settings.image:
        yield _check("registry", registry, status_if_down(NVIDIA))
