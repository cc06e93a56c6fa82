"""Apptainer's options for mounts."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cudabox.engine.interface import Mount


def mount_options(mounts: Iterable[Mount]) -> list[str]:
    writable_points = _writable_mount_points()
    by_target: dict[str, Mount] = {}
    for mount in mounts:
        for bind in (mount, *_submounts(mount, writable_points)):
            by_target.pop(bind.target, None)  # Apptainer would keep the first, and not the last
            by_target[bind.target] = bind
    return [word for mount in by_target.values() for word in ("--mount", _specification(mount))]


def _specification(mount: Mount) -> str:
    """Return the CSV for --mount, which unlike --bind takes a path with a comma or a colon."""
    fields = ["type=bind", f"source={mount.source}", f"destination={mount.target}"]
    fields += [] if mount.is_writable else ["ro"]
    return ",".join('"' + field.replace('"', '""') + '"' for field in fields)


def _submounts(mount: Mount, writable_points: Iterable[str]) -> Iterator[Mount]:
    """Yield read-only binds for what is mounted below a folder, which `ro` does not cover."""
    inside = f"{os.path.realpath(mount.source)}/"
    for point in writable_points:
        if not mount.is_writable and point.startswith(inside) and os.path.exists(point):
            yield Mount(Path(point), f"{mount.target}/{point.removeprefix(inside)}")


def _writable_mount_points() -> list[str]:
    """Return this machine's, parents first. autofs is left out, as a look would mount it."""
    rows = map(bytes.split, Path("/proc/self/mounts").read_bytes().splitlines())
    points = {row[1] for row in rows if row[2] != b"autofs" and row[3].startswith(b"rw")}
    return sorted(
        os.fsdecode(re.sub(rb"\\(\d{3})", lambda octal: bytes([int(octal[1], 8)]), point))
        for point in points
    )
