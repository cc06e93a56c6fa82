"""The figures of docs/performance.md, as Markdown tables. Name some parts to run only those."""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import big_source
import first_runs
import hidden_faults
import inspection
import own_work
import races
import wheels
from bench import REPOSITORY, Bench, Program, install_release, last_release

# Those that write and remove much come last, since the disk is slow for a while afterwards.
PARTS = {
    "papi": races.papi,
    "start": own_work.start,
    "cells": races.cells,
    "toolkits": races.toolkits,
    "bisect": races.bisect,
    "compiles": races.compiles,
    "searches": hidden_faults.searches,
    "cover": own_work.cover,
    "scale": own_work.scale,
    "first": first_runs.first,
    "downloads": first_runs.downloads,
    "source": big_source.part,
    "inspect": inspection.part,
    "pip": wheels.part,
    "files": own_work.files,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--release", metavar="REF", help="what to time beside this checkout")
    parser.add_argument("--small", action="store_true", help="only try the parts, on small inputs")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    return arguments


def set_variables(this: Program, scratch: Path, jobs: int) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed cudabox has its bytecode
    os.environ.update(
        CUDABOX_CACHE=str(this.cache),
        CUDABOX_CACHE_LIMIT="none",
        CUDABOX_ENGINE="bubblewrap",
        CUDABOX_GPUS="none",
        CUDABOX_JOBS=str(jobs),
        CUDABOX_OUT=str(scratch / "runs"),
        CUDABOX_REDIST_MIRROR="none",  # the figures must not depend on NVIDIA's server
        CUDABOX_SNAPSHOT_MIRROR="none",
        TMPDIR=str(scratch),  # ReFrame leaves its logs there
    )


def run_part(name: str, bench: Bench) -> bool:
    """Return whether it gave its figures. One that fails must not cost those of the others."""
    print(f"## {name}: {PARTS[name].__doc__.splitlines()[0]}\n", flush=True)
    started = time.monotonic()
    try:
        PARTS[name](bench)
    except (Exception, SystemExit):
        traceback.print_exc()
        return False
    print(f"This part took {(time.monotonic() - started) / 60:.1f} minutes.\n", flush=True)
    return True


def main() -> None:
    arguments, failed = parse_arguments(), []
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it clears up then too
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cudabox-bench-")))
        this = Program(
            "cudabox", Path(sys.executable).with_name("cudabox"), REPOSITORY, scratch / "cache"
        )
        set_variables(this, scratch, arguments.jobs)
        stack.enter_context(this.with_empty_cache(this.cache))

        @cache
        def release() -> Program:
            return install_release(arguments.release or last_release(), scratch / "release")

        for name in arguments.parts or PARTS:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                bench = Bench(Path(folder), arguments.jobs, arguments.small, this, release)
                if not run_part(name, bench):
                    failed.append(name)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
