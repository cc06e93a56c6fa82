"""Timers that first let the disk finish what earlier work wrote, and tables for their figures."""

import os
import subprocess
import sys
import tempfile
import time


def timed(work):
    os.sync()
    started = time.monotonic()
    result = work()
    return time.monotonic() - started, result


def measured(command: list, **options):
    """Return a command's seconds, and the resources that it and its children used."""
    os.sync()
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, **options)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            log.seek(0)
            sys.exit(log.read())
    return time.monotonic() - started, usage


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """Print a table in Markdown, as docs/performance.md has them."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    print(lines[0], "|---" * len(header) + "|", *lines[1:], sep="\n", end="\n\n", flush=True)
