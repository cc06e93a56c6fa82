"""What a second toolchain with the same PyTorch costs, beside a second environment of uv's.

All have their wheels downloaded and unpacked. Each contender downloads its own 4 GB first.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from bench import Bench, Program
from clock import measured, print_table

from cudabox.context.settings import load_settings
from cudabox.fetch.wheels import configured_index

TORCH = "torch==2.10.0"
FURTHER = "mdurl"  # the small package by which the second differs


def idle_run(bench: Bench, program: Program, *pip: str, **keys: object) -> list[str]:
    """Return the command of a run that needs these packages, and whose step does nothing."""
    (bench.folder / "empty").mkdir(exist_ok=True)
    fields = {"source": "empty", "pip": pip, "matrix": {"cuda": "12.8"}, "steps": [{"run": "true"}]}
    (recipe := bench.folder / "recipe.yaml").write_text(json.dumps(fields | keys))
    return program.command("run", recipe, "--no-cache")


def disk_use(cache: Path) -> int:
    return int(subprocess.check_output(["du", "-sB1", cache], text=True).split()[0])


def with_cudabox(bench: Bench, program: Program, large: str) -> tuple[float, str, str]:
    """Return what the second toolchain adds: to its run, to the first's next run, and on disk."""

    def seconds(*pip: str) -> float:
        return measured(idle_run(bench, program, *pip))[0]

    seconds(FURTHER)
    seconds(large)
    in_place, before = min(seconds(large) for _ in range(3)), disk_use(program.cache)
    second, first_again = seconds(large, FURTHER), seconds(large)
    megabytes = (disk_use(program.cache) - before) / 1e6
    return second - in_place, f"{first_again - in_place:.1f}", f"{megabytes:.0f}"


def with_uv(folder: Path, large: str) -> float:
    uv = Path(sys.executable).with_name("uv")
    index = configured_index(load_settings({}))
    options = ["--cache-dir", folder / "cache", *(["--index-url", index] if index else [])]
    for name in ("first", "second"):
        target = ["--python", sys.executable, "--target", folder / name]
        seconds, _ = measured([uv, "pip", "install", *options, *target, large, FURTHER])
    shutil.rmtree(folder)
    return seconds


def part(bench: Bench) -> None:
    """A second toolchain with the same PyTorch"""
    large = "numpy" if bench.is_small else TORCH
    uv = with_uv(bench.folder / "uv", large)
    rows = [["uv", f"{uv:.1f}", "1.0", "", ""]]
    for program in bench.programs:
        seconds, *others = with_cudabox(bench, program, large)
        rows.append([program.name, f"{seconds:.1f}", f"{seconds / uv:.1f}", *others])
    print_table(["", "Seconds", "Over uv", "Seconds added to the first's next run", "MB"], rows)
