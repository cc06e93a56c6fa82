"""Which product ships each NVIDIA library, and which CUDA each framework release is built for.

scripts/index_releases.py generates the data.
"""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cudabox.knowledge.cuda_index import DATA

RELEASES_FILE = DATA / "releases.json"


@dataclass(frozen=True)
class LibraryFile:
    """One of NVIDIA's sonames or DLLs."""

    product: str  # what ships the file, such as "CUDA 10.1 to 10.2" or "cuDNN 8"
    wheels: dict[str, str]  # the pip requirement for each major version of CUDA
    cuda: list[str] = field(default_factory=list)  # the first and last toolkit that have it

    def wheel_for(self, cuda: str) -> str:
        """Name the wheel for this CUDA, or else every wheel that has the file."""
        exact = self.wheels.get(cuda.partition(".")[0])
        return " or ".join(f"`{each}`" for each in ([exact] if exact else self.wheels.values()))


@dataclass(frozen=True)
class FrameworkRelease:
    """A release's default wheel on Linux. Fields that the wheel does not reveal are empty."""

    requirement: str
    version: str
    cuda: str
    cudnn: str
    architectures: list[int]
    has_cuda_on_windows: bool

    def runs_on(self, gpu: int) -> bool:
        """Machine code runs on the later architectures of its own major version."""
        return any(gpu // 10 * 10 <= number <= gpu for number in self.architectures)

    def __str__(self) -> str:
        cudnn = f" with cuDNN {self.cudnn}" if self.cudnn else ""
        return f"`{self.requirement}` for CUDA {self.cuda}{cudnn}"


@cache
def tables() -> Any:
    return json.loads(RELEASES_FILE.read_text())


def library_of_file(file: str) -> str:
    """Return `cublas` for libcublas.so.12, libcublas_static.a or cublas64_12.dll."""
    endings = r"(_static)?\.(a|so[.\d]*)$|(\.\d+)*\.dylib$|[\d_.*]*\.dll$"
    return re.sub(rf"^(.*/)?(lib)?|{endings}", "", file)


def library_file(file: str) -> LibraryFile | None:
    if found := tables()["files"].get(file):
        return LibraryFile(**found)
    product = tables()["libraries"].get(library_of_file(file))
    return LibraryFile(product, {}) if product else None


def framework_releases(framework: str, platform: str = "") -> list[FrameworkRelease]:
    """Return a framework's releases that have a CUDA build for a platform, the oldest first."""
    releases = [FrameworkRelease(**each) for each in tables()["frameworks"].get(framework, ())]
    if platform != "windows" or framework == "pytorch":  # PyTorch's own index has Windows builds.
        return releases
    return [each for each in releases if each.has_cuda_on_windows]


def releases_for(framework: str, cuda: str, platform: str = "") -> str:
    """Name the newest release for this CUDA, else for its major version, else for the last 3."""
    releases = framework_releases(framework, platform)
    by_cuda = {each.cuda: each for each in releases}
    by_major = {each.cuda.partition(".")[0]: each for each in releases}
    if fitting := by_cuda.get(cuda) or by_major.get(cuda.partition(".")[0]):
        return str(fitting)
    return ", ".join(map(str, list(by_major.values())[-3:]))
