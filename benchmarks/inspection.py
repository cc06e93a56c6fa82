"""`cudabox inspect` on PyTorch's largest library, beside NVIDIA's tool for its kernels' numbers."""

import os
import subprocess
import time

from bench import Bench
from clock import measured, print_table
from wheels import TORCH, idle_run

# `inspect` exits with 1 for a library that it does not find, as here outside a toolchain.
_ALLOWING_1 = ["sh", "-c", '"$@" || test $? = 1', "sh"]


def seconds_until_the_gpus(command: list[str]) -> float:
    """Return how soon `inspect` has said what would load, and on which GPUs."""
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "kernels would run" in line)
        seconds = time.monotonic() - started
        process.terminate()
    return seconds


def part(bench: Bench) -> None:
    """`inspect libtorch_cuda.so`"""
    package, name = TORCH, "libtorch_cuda.so"
    if bench.is_small:
        package, name = "nvidia-curand-cu12", "libcurand.so.10"
    measured(idle_run(bench, bench.this, package, components=["cuobjdump"]))
    library = next(bench.this.cache.glob(f"tools/*/lib/python3.12/site-packages/*/**/{name}"))
    cuobjdump = next(bench.this.cache.glob("toolkits/*/bin/cuobjdump"))
    commands = {"`cuobjdump -res-usage`": [cuobjdump, "-res-usage", library]}
    for program in bench.programs:
        commands[program.name] = [*_ALLOWING_1, *program.command("inspect", library)]
    measured(["cp", library, os.devnull])  # so that none has to wait for the disk

    costs = {contender: measured(command) for contender, command in commands.items()}
    theirs, _ = costs["`cuobjdump -res-usage`"]
    rows = [
        [contender, f"{seconds:.1f}", f"{theirs / seconds:.1f}", f"{usage.ru_maxrss / 1000:.0f}"]
        for contender, (seconds, usage) in costs.items()
    ]
    seconds = seconds_until_the_gpus(bench.this.command("inspect", library))
    rows.append(
        ["cudabox, up to its table of GPUs", f"{seconds:.1f}", f"{theirs / seconds:.1f}", ""]
    )
    print_table(["", "Seconds", "Times as fast as cuobjdump", "Peak MB"], rows)
