"""The CPU architectures that a sandbox can have, with each package source's name for them."""

import platform
from dataclasses import dataclass

from cudabox.model.errors import UnavailableError


@dataclass(frozen=True)
class Processor:
    name: str  # as `uname -m` and wheels have it
    debian: str  # Docker's name too
    conda: str
    cuda: str  # a toolkit's folder under targets/
    elf: int  # e_machine in an ELF header
    loader: str  # as ldconfig and readelf print it, ignoring case
    conda_variants: tuple[str, ...] = ()  # conda constraints that exclude other variants' builds


X86_64 = Processor("x86_64", "amd64", "linux-64", "x86_64-linux", 62, "x86-64")
# Arm servers. conda-forge has builds for Jetson (tegra) under the same names.
AARCH64 = Processor(
    "aarch64", "arm64", "linux-aarch64", "sbsa-linux", 183, "aarch64", ("arm-variant * sbsa",)
)
PROCESSORS = (X86_64, AARCH64)


def usual_name(machine: str) -> str:
    """Return a processor's name as Linux has it: aarch64, where macOS says arm64."""
    return next((each.name for each in PROCESSORS if machine.lower() == each.debian), machine)


def own_machine() -> str:
    return usual_name(platform.machine())


def processor_named(machine: str) -> Processor:
    for processor in PROCESSORS:
        if processor.name == machine:
            return processor
    raise UnavailableError(
        f"cudabox has toolchains for x86_64 and aarch64, and not for {machine}",
        hint="use this machine's own, with `--toolkits host --set os=host`",
    )
