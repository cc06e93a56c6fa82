"""Disk in use, and what a second run reads, with a large source and variants of the last step.

Each variant writes a different file of a twentieth of the source's size. Disk in use is that of the
cache, without toolchains. Give --folder a file system of its own to see what reflinks save: only
its free space tells, since a reflinked file reports its full size.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cudabox.context.settings import load_settings

if TYPE_CHECKING:
    from bench import Bench

FILES = 1000
VARIANTS = (2, 20)


def write_project(folder: Path, size: int) -> None:
    for number in range(FILES):
        file = folder / f"data/{number % 10}/{number}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(size // FILES))


def write_recipe(folder: Path, variants: int, output: int) -> None:
    steps = [
        {"name": "build", "sees": [], "run": "ls -R data > built"},
        {"name": "last", "run": f"head -c {output} /dev/urandom > output"},
    ]
    matrix = {"cuda": "12.4", "variant": list(range(variants))}
    (folder / "recipe.yaml").write_text(json.dumps({"matrix": matrix, "steps": steps}))


def borrow_toolchains(lender: Path, cache: Path) -> Path:
    """A new cache with no sources and no results. It must never be pruned."""
    shutil.copytree(lender / "memos", cache / "memos")
    for kind in ("toolkits", "systems", "compilers", "programs"):
        if (lender / kind).exists():
            (cache / kind).symlink_to(lender / kind)
    return cache


def run(project: Path, cache: Path, jobs: int, watch: Callable[[], object] = lambda: None) -> dict:
    command = [sys.executable, "-m", "cudabox", "run", "recipe.yaml", "--engine", "bubblewrap"]
    command += ["--jobs", str(jobs), "--out", str(project.parent / "runs")]
    variables = os.environ | {"CUDABOX_CACHE": str(cache), "CUDABOX_CACHE_LIMIT": "none"}
    variables["CUDABOX_REDIST_MIRROR"] = variables["CUDABOX_SNAPSHOT_MIRROR"] = "none"
    started, read = time.monotonic(), bytes_read()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=project, env=variables, stdout=log, stderr=log)
        while process.poll() is None:
            watch()
            time.sleep(0.02)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(log.read())
    return {"seconds": round(time.monotonic() - started, 2), "bytes_read": bytes_read() - read}


def bytes_read() -> int:
    """By this process and those that it has waited for, Python's own modules included."""
    return int(Path("/proc/self/io").read_text().split()[1])


def size_of(folder: Path) -> int:
    sizes = {}
    for at, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                status = os.lstat(f"{at}/{name}")
                sizes[status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())


def two_runs(project: Path, cache: Path, jobs: int, in_use: Callable[[], int]) -> dict:
    os.sync()
    seen = [in_use()]
    first = run(project, cache, jobs, lambda: seen.append(in_use()))
    os.sync()
    final = in_use()
    second = run(project, cache, jobs)
    return {
        "peak_bytes": max(*seen, final) - seen[0],
        "final_bytes": final - seen[0],
        "first_seconds": first["seconds"],
        "second_seconds": second["seconds"],
        "second_bytes_read": second["bytes_read"],
    }


def measure(folder: Path, jobs: int, size: int = 10**9) -> dict:
    """At --jobs 1 and at `jobs`. It works below the folder, and leaves nothing there."""
    lender, rows = load_settings({}).cache, []
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        project, cache = Path(scratch).resolve() / "project", Path(scratch).resolve() / "cache"
        (project / "data").mkdir(parents=True)
        write_recipe(project, 1, 0)
        run(project, lender, 1)  # puts the toolchain in place
        write_project(project, size)

        def in_use() -> int:
            return shutil.disk_usage(folder).used if os.path.ismount(folder) else size_of(cache)

        for at_once in sorted({1, jobs}):
            for variants in VARIANTS:
                write_recipe(project, variants, size // 20)
                figures = two_runs(project, borrow_toolchains(lender, cache), at_once, in_use)
                rows.append({"jobs": at_once, "variants": variants} | figures)
                shutil.rmtree(cache)
    return {"source_bytes": size, "rows": rows}


def show(figures: dict) -> None:
    from clock import print_table  # tests load this file without its neighbours

    header = ["Jobs", "Variants", "Peak MB", "Final MB", "First run, s", "Second run, s"]
    rows = [
        [
            *(row["jobs"], row["variants"]),
            *(f"{row[name] / 1e6:.0f}" for name in ("peak_bytes", "final_bytes")),
            *(f"{row[name]:.1f}" for name in ("first_seconds", "second_seconds")),
            f"{row['second_bytes_read'] / 1e6:.0f}",
        ]
        for row in figures["rows"]
    ]
    print_table([*header, "MB that the second reads"], rows)


def part(bench: "Bench") -> None:
    """A large source, and variants of the last step"""
    show(measure(bench.folder, bench.jobs, 10**7 if bench.is_small else 10**9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the source")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()))
    given = parser.parse_args()
    show(measure(given.folder, given.jobs, given.megabytes * 10**6))


if __name__ == "__main__":
    main()
