"""Timers that first let the disk finish what earlier work wrote, and tables for their figures."""

import os
import pickle
import subprocess
import sys
import time

# A child's peak memory counts that of the process that started it, so that one must be small.
_METER = """
import pickle, resource, subprocess, sys, time
started = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds = time.monotonic() - started
pickle.dump((seconds, resource.getrusage(resource.RUSAGE_CHILDREN)), sys.stdout.buffer)
"""


def timed(work):
    os.sync()
    started = time.monotonic()
    result = work()
    return time.monotonic() - started, result


def measured(command: list, **options):
    """Return a command's seconds, and the resources that it and its children used."""
    os.sync()
    meter = [sys.executable, "-S", "-c", _METER, *command]
    done = subprocess.run(meter, capture_output=True, **options)
    if done.returncode != 0:
        sys.exit(done.stderr.decode(errors="replace"))
    return pickle.loads(done.stdout)


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """Print a table in Markdown, as docs/performance.md has them."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    print(lines[0], "|---" * len(header) + "|", *lines[1:], sep="\n", end="\n\n", flush=True)
