"""Protect the host from a step that runs as root, and so owns /proc/sys and /dev."""

import os
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

_KERNEL_SETTINGS = ("/proc/sys", "/proc/acpi", "/proc/asound", "/proc/fs", "/proc/scsi")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


@cache
def kernel_settings() -> tuple[str, ...]:
    """Return the folders of /proc to make read-only: just those with a writable file."""
    return tuple(filter(_has_writable_file, _KERNEL_SETTINGS)) if os.getuid() == 0 else ()


def _has_writable_file(folder: str) -> bool:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                if os.lstat(f"{parent}/{name}").st_mode & stat.S_IWUSR:
                    return True
    return False


def own_devices(folder: Path) -> dict[str, Path]:
    """As root, copy /dev/null and the like into `folder`, so `chmod` cannot reach the host's."""
    copies = {f"/dev/{name}": folder / name for name in _DEVICES}
    with suppress(OSError):  # not every root may make devices, nor every file system hold them
        if os.getuid() == 0 and not os.statvfs(folder).f_flag & os.ST_NODEV:
            for original, copy in copies.items():
                os.mknod(copy, stat.S_IFCHR, os.stat(original).st_rdev)
                os.chmod(copy, 0o666)
            (folder / "null").write_bytes(b"")  # this raises if the copies cannot be opened
            return copies
    return {}
