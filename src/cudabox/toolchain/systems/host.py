"""`os: host`: this machine's system folders, without its CUDA installations and its driver."""

import glob
import os
import platform
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cudabox.engine.interface import System
from cudabox.model.record import Part
from cudabox.store.store import digest_of

_SYSTEM_FOLDERS = ("usr", "etc", "bin", "sbin", "lib", "lib32", "lib64", "libx32")

# Distributions spread their CUDA packages over the system's own folders.
_CUDA_LIBRARY = re.compile(
    r"lib(cuda|cublas|cudnn|cufft|cufile|cuinj|accinj|culibos|cupti|curand|cusolver|cusparse|nccl"
    r"|npp[a-z]*[._]|nvblas|nvcuvid|nvfatbin|nvidia-|nvJitLink|nvjpeg|nvperf|nvptxcompiler|nvrtc"
    r"|nvToolsExt|nvtx|nvvm).*|cuda(-.*)?|nvidia.*|stubs|wsl"
)
_CUDA_HEADER = re.compile(
    r"(cuda|cublas|cudnn|cufft|cufile|cupti|curand|cusolver|cusparse|cuComplex|nccl|npp|nvblas"
    r"|nvFatbin|nvJitLink|nvjpeg|nvml|nvperf|nvrtc|nvToolsExt|nvtx|cooperative_groups|sm_\d+_"
    r"|(builtin|device|driver|library|surface|texture|vector)_(types|functions)).*"
    r"|crt|cccl|cub|nv|thrust"
)
_CUDA_PROGRAM = re.compile(
    r"nvcc|ptxas|nvlink|fatbinary|cudafe\+\+|cuobjdump|nvdisasm|nvprune|nvidia-.*"
)
_CUDA_FOLDER = re.compile(r"cuda.*|nvidia.*")


def host_system(toolkits: Iterable[Path], root: Path = Path("/")) -> tuple[System, Part]:
    """Return this machine's system with CUDA hidden, the installed `toolkits` included."""
    loader_folders = list(_loader_folders(root, "/etc/ld.so.conf"))
    hidden = {f"/{name}" for name in os.listdir(root) if name not in _SYSTEM_FOLDERS}
    hidden |= {str(path) for path in toolkits if not any(map(path.is_relative_to, hidden))}
    hidden.update(_matching(root, ["/usr/local"], _CUDA_FOLDER))
    hidden.update(_private_files(root))
    multiarch = f"/usr/lib/{platform.machine()}-linux-gnu"
    libraries = [multiarch, "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"]
    hidden.update(_matching(root, libraries, _CUDA_LIBRARY))
    hidden.update(_matching(root, ["/usr/include", "/usr/local/include"], _CUDA_HEADER))
    hidden.update(_matching(root, ["/usr/bin", "/usr/local/bin"], _CUDA_PROGRAM))
    visible = [folder for folder in loader_folders if not _is_hidden(root, folder, hidden)]
    hidden.update(_matching(root, visible, _CUDA_LIBRARY))
    files = {"/etc/ld.so.conf": "".join(f"{folder}\n" for folder in visible).encode()}
    name = _pretty_name(root)
    return System(root, "host", frozenset(hidden), files), Part(f"host ({name})", digest_of(name))


def _is_hidden(root: Path, folder: str, hidden: set[str]) -> bool:
    """Whether a folder is hidden. So is any named after CUDA, which may be the cell's toolkit."""
    real = Path("/", os.path.relpath(os.path.realpath(root / folder.lstrip("/")), root))
    is_cuda = any(map(_CUDA_FOLDER.fullmatch, Path(folder).parts))
    return is_cuda or any(map(real.is_relative_to, hidden))


def _matching(root: Path, folders: Iterable[str], pattern: re.Pattern[str]) -> Iterator[str]:
    for folder in folders:
        on_host = root / folder.lstrip("/")
        if os.path.isdir(on_host) and os.access(on_host, os.R_OK):
            for name in filter(pattern.fullmatch, os.listdir(on_host)):
                yield f"{folder}/{name}"


def _private_files(root: Path) -> Iterator[str]:
    """Yield the entries of /etc that are not world-readable, which root's steps could read."""
    if os.getuid() != 0:
        return
    for folder, subfolders, files in os.walk(root / "etc"):
        for name in (*subfolders, *files):
            if not os.lstat(f"{folder}/{name}").st_mode & stat.S_IROTH:
                yield "/" + os.path.relpath(f"{folder}/{name}", root)
                if name in subfolders:
                    subfolders.remove(name)


def _loader_folders(root: Path, config: str) -> Iterator[str]:
    """Yield the folders that an ld.so.conf lists, following its `include` lines."""
    try:
        lines = (root / config.lstrip("/")).read_text(errors="replace").splitlines()
    except OSError:
        return
    for line in (line.partition("#")[0].strip() for line in lines):
        if line.startswith("include"):
            pattern = os.path.join(os.path.dirname(config), line.split()[-1]).lstrip("/")
            for included in sorted(glob.glob(pattern, root_dir=root)):
                yield from _loader_folders(root, f"/{included}")
        elif line.startswith("/"):
            yield line.rstrip("/")


def _pretty_name(root: Path) -> str:
    with suppress(OSError):
        text = (root / "etc/os-release").read_text()
        if match := re.search(r'(?m)^PRETTY_NAME="?([^"\n]*)', text):
            return match[1]
    return "Linux"
