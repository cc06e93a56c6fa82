"""Find this machine's GPUs, check its driver's version, and give a sandbox access to them."""

import csv
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from cudabox.engine.cgroups import read_or_nothing
from cudabox.engine.interface import Gpu, Mount, System
from cudabox.engine.programs import output_of
from cudabox.model.errors import UnfitGpuError
from cudabox.model.versions import Range, version_order

QUERY = ("--query-gpu=index,uuid,name,compute_cap,driver_version", "--format=csv,noheader")

# These are the driver's compute libraries, such as libnvidia-ml.so.1; not graphics or video.
_COMPUTE_LIBRARY = re.compile(
    r"lib(cuda|cudadebugger|dxcore|nvidia-(ml|ptxjitcompiler|nvvm\w*|gpucomp|tileiras|cfg"
    r"|allocator|fatbinaryloader|compiler|opencl|pkcs11[\w-]*))\.so[.\d]*"
)
_CONTROL_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "dxg")
MIG = "MIG-"  # the prefix of a MIG instance's UUID
_WSL_DRIVERS = Path("/usr/lib/wsl/drivers")
_PROC = Path("/proc/driver/nvidia")
# This prints the UUID of each visible GPU. It runs apart, so that cudabox never opens the driver.
_LIST_VISIBLE = """
import ctypes, uuid
driver, found, device = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(16), 0
while driver.cuInit(0) == 0 and driver.cuDeviceGetUuid(found, device) == 0:
    print(f"GPU-{uuid.UUID(bytes=found.raw)}")
    device += 1
"""


def parse_gpus(listing: str, via: str = "devices") -> list[Gpu]:
    gpus = []
    for row in csv.reader(listing.splitlines(), skipinitialspace=True):
        if len(row) == 5 and row[0].isdecimal():
            index, uuid, name, capability, driver = row
            number = capability.replace(".", "") if re.fullmatch(r"[\d.]+", capability) else ""
            gpus.append(Gpu(int(index), uuid, name, f"sm_{number}", driver, via))
    return gpus


def _nvidia_smi(*options: str) -> str:
    return output_of("nvidia-smi", *options, timeout=60)


def host_gpus() -> list[Gpu]:
    # Drivers before 510 cannot query compute_cap. Their GPUs get an `arch` with no number.
    without_capability = (each.replace("compute_cap", "name") for each in QUERY)
    return parse_gpus(_nvidia_smi(*QUERY)) or parse_gpus(_nvidia_smi(*without_capability))


def without_runtime(gpus: Sequence[Gpu], why: str) -> list[Gpu]:
    """Mark GPUs that are given by their device nodes although NVIDIA's runtime is installed."""
    reason = f"NVIDIA's container runtime is installed, but not used ({why})"
    return [replace(gpu, why_not_runtime=reason) for gpu in gpus]


def with_instances(gpus: Sequence[Gpu], choice: str) -> list[Gpu]:
    """Replace each GPU by those of its MIG instances whose UUIDs the list `choice` names."""
    # `nvidia-smi -L` prints "  MIG 1g.5gb Device 0: (UUID: MIG-...)" below the line of its GPU.
    listing = _nvidia_smi("-L") if MIG in choice else ""
    found = []
    chosen = tuple(word for word in map(str.strip, choice.split(",")) if word.startswith(MIG))
    for gpu in gpus:
        mig_lines = re.search(rf"{re.escape(gpu.uuid)}\)((?:\n +MIG .*)*)", listing)
        listed = re.findall(r"(MIG \S+) .*UUID: (\S+)\)", mig_lines[1] if mig_lines else "")
        instances = [
            replace(gpu, uuid=uuid, name=f"{gpu.name} {name}")
            for name, uuid in listed
            if uuid.startswith(chosen)
        ]
        found += instances or [gpu]
    return found


def visible_devices(gpus: Sequence[Gpu]) -> str:
    """Return CUDA_VISIBLE_DEVICES, with UUIDs where its numbers may not be nvidia-smi's.

    By default CUDA orders different models fastest first, so only the driver can map its numbers.
    Slurm's numbers are always nvidia-smi's.
    """
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "all")
    is_by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or "SLURM_JOB_ID" in os.environ
    if is_by_bus or len({gpu.name for gpu in gpus}) < 2 or not listed[:1].isdecimal():
        return listed
    return ",".join(output_of(sys.executable, "-I", "-c", _LIST_VISIBLE).split()) or listed


def driver_cuda() -> str | None:
    """Return the newest CUDA version that the driver supports."""
    match = re.search(r"CUDA (?:UMD )?Version: *([\d.]+)", _nvidia_smi())
    return match[1] if match else None


def driver_too_old(needed: str, driver: str) -> UnfitGpuError:
    return UnfitGpuError(
        f"{driver} is too old for the image, which asks for one that has CUDA {needed} "
        "(update the driver, or use an older CUDA or --toolkits slim)"
    )


def check_toolkit(cuda: str, driver: str, driver_cuda_version: str) -> None:
    """Raise if the toolkit's major version is newer than the CUDA that the driver has."""
    if (major := version_order(cuda)[0]) > version_order(driver_cuda_version)[0]:
        raise UnfitGpuError(
            f"driver {driver} is too old for CUDA {major}, since it has CUDA {driver_cuda_version} "
            "(update it, or on a data-centre GPU add `components: [driver]`)"
        )


def check_requirement(requirement: str, driver: str, driver_cuda_version: str) -> None:
    """Raise unless the driver meets NVIDIA_REQUIRE_CUDA, where space is "or" and comma "and".

    An example is "cuda>=12.4 brand=tesla,driver>=470". Only NVIDIA's runtime knows a GPU's brand,
    so brand terms count as met: `check_toolkit` later catches a driver that is in fact too old.
    """

    def is_met(term: str) -> bool:
        if not (match := re.fullmatch(r"(cuda|driver)([<>=!].*)", term)):
            return True
        versions = Range.parse(re.sub("^=(?!=)", "==", match[2]))
        return not versions or (driver_cuda_version if match[1] == "cuda" else driver) in versions

    alternatives = requirement.split()
    if alternatives and not any(all(map(is_met, each.split(","))) for each in alternatives):
        needed = re.search(r"cuda>=([\d.]+)", requirement)
        raise driver_too_old(needed[1] if needed else requirement, f"driver {driver}")


def profiling_is_restricted() -> bool:
    return "RmProfilingAdminOnly: 1" in read_or_nothing(_PROC / "params")


@cache
def host_libraries() -> tuple[Path, ...]:
    """Return the 64-bit libraries in this machine's loader cache, in its order."""
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin:" + os.environ.get("PATH", ""))
    listing = subprocess.run([ldconfig, "-p"], capture_output=True).stdout if ldconfig else b""
    return tuple(map(Path, re.findall(r"\([^)]*64[^)]*\) => (.*)", os.fsdecode(listing))))


@dataclass(frozen=True)
class Access:
    """A job's system, device nodes and variables, including what its GPUs need."""

    system: System
    nodes: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


def direct_access(system: System, gpus: Sequence[Gpu]) -> Access:
    """Give GPUs to a sandbox where no container runtime does it."""
    # As NVIDIA's runtime does, put the libraries where the loader needs no path to find them.
    targets = {f"{system.libraries}/{name}": path for name, path in driver_libraries().items()}
    # Skip those that the system already links, to a driver that it has as a component.
    mounts = [Mount(path, target) for target, path in targets.items() if target not in system.links]
    if smi := shutil.which("nvidia-smi"):
        mounts.append(Mount(Path(smi).resolve(), "/usr/local/sbin/nvidia-smi"))
    # On WSL 2, libcuda only loads the real driver, from its place in Windows' driver store.
    for library in sorted(_WSL_DRIVERS.glob("*/libcuda.so.1.1")):
        mounts.append(Mount(library.parent, str(library.parent)))
    # After a boot the first CUDA program makes this node, which it cannot do from a sandbox.
    if not os.path.exists("/dev/nvidia-uvm"):
        output_of("nvidia-modprobe", "-u", "-c=0")
    minors = [_minor_number(gpu) for gpu in gpus]
    variables = {}
    if None in minors:  # some GPU's node is unknown, so pass them all and select by UUID
        nodes = list(Path("/dev").glob("nvidia[0-9]*"))
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus)
    else:
        nodes = [Path(f"/dev/nvidia{minor}") for minor in minors]
    nodes += [Path("/dev", name) for name in _CONTROL_DEVICES]
    if any(gpu.uuid.startswith(MIG) for gpu in gpus):
        nodes += Path("/dev/nvidia-caps").glob("*")
    existing_nodes = tuple(str(node) for node in nodes if node.exists())
    return Access(system.with_mounts(*mounts), existing_nodes, variables)


def driver_libraries() -> dict[str, Path]:
    searched = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    candidates = [*host_libraries(), *(Path(folder, "libcuda.so.1") for folder in searched)]
    drivers = (path for path in candidates if path.name == "libcuda.so.1" and path.exists())
    driver = next((path for path in drivers if "stubs" not in str(path.resolve())), None)
    if driver is None:
        return {}
    libraries: dict[str, Path] = {}
    for path in (*sorted(driver.parent.iterdir()), *host_libraries()):
        if _COMPUTE_LIBRARY.fullmatch(path.name) and path.exists():
            libraries.setdefault(path.name, path.resolve())
    # PAPI and others open the unversioned name, which not every installation has.
    return libraries | {"libcuda.so": driver.resolve()}


def _minor_number(gpu: Gpu) -> str | None:
    for path in _PROC.glob("gpus/*/information"):
        text = path.read_text()
        if gpu.uuid in text and (match := re.search(r"Device Minor:\s*(\d+)", text)):
            return match[1]
    return None
