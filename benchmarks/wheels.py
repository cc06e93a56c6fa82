"""What a second toolchain with the same PyTorch costs, beside a second environment of uv's.

Both have their wheels downloaded and unpacked. uv downloads its own 4 GB first.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import contenders
from clock import measured

from cudabox.context.settings import load_settings
from cudabox.fetch.wheels import configured_index

TORCH = "torch==2.10.0"


def disk_use(*folders: Path) -> list[int]:
    """Bytes of each folder. A file that an earlier one has too counts only there."""
    lines = subprocess.check_output(["du", "-sB1", *folders], text=True).splitlines()
    return [int(line.split()[0]) for line in lines]


def with_cudabox(folder: Path, jobs: int) -> float:
    """Return the time that a run takes beyond one whose toolchain is in place."""
    tools = load_settings({}).cache / "tools"

    def run(*more: str) -> tuple[float, set[Path]]:
        recipe = {"pip": [TORCH, *more], "matrix": {"cuda": "12.8"}, "steps": [{"run": "true"}]}
        (folder / "recipe.yaml").write_text(json.dumps(recipe))
        options = ("--engine", "bubblewrap", "--jobs", str(jobs), "--no-cache")
        before = set(tools.glob("*"))
        command = contenders.cudabox_command(folder / "recipe.yaml", folder / "runs", *options)
        seconds, _ = measured(command)
        return seconds, set(tools.glob("*")) - before

    run()
    in_place, _ = run()
    seconds, [added] = run("mdurl")
    [whole] = disk_use(added)
    own = disk_use(*(each for each in tools.iterdir() if each.is_dir() and each != added), added)[
        -1
    ]
    print(f"  a second toolchain adds {own / 1e6:.0f} MB to {whole / 1e6:.0f} ({own / whole:.1%})")
    shutil.rmtree(added)  # so that the next benchmark makes it anew
    return seconds - in_place


def with_uv(folder: Path) -> float:
    uv = Path(sys.executable).with_name("uv")
    index = configured_index(load_settings({}))
    options = ["--cache-dir", folder / "uv", *(["--index-url", index] if index else [])]
    for name in ("first", "second"):
        target = ["--python", sys.executable, "--target", folder / name]
        seconds, _ = measured([uv, "pip", "install", *options, *target, TORCH, "mdurl"])
    return seconds


def measure(folder: Path, jobs: int) -> None:
    (folder / "project").mkdir()
    theirs, ours = with_uv(folder), with_cudabox(folder / "project", jobs)
    print(f"  cudabox {ours:.1f} s, uv {theirs:.1f} s: {ours / theirs:.1f} times as long")
