"""Generate the files that are laid over a base system: /etc/passwd, /etc/group, ld.so.cache."""

import os
from collections.abc import Sequence

from cudabox.engine.interface import Engine, System
from cudabox.engine.probe import memoised, probe
from cudabox.model.environment import HOME
from cudabox.model.errors import EngineError
from cudabox.store.store import Store

# NVIDIA's container hooks leave these files to name the driver's folders, and then run ldconfig.
HOOKS_FIRST = "include /etc/ld.so.conf.d/00-compat-*.conf /etc/ld.so.conf.d/00-nvcr-*.conf"
HOOKS_LAST = "include /etc/ld.so.conf.d/zz-nvcr-*.conf"


def with_user(system: System, passwd: str = "", group: str = "") -> System:
    """Add this user to /etc/passwd and /etc/group, since many tools insist that ids have names."""
    uid, gid = os.getuid(), os.getgid()
    users = [f"root:x:0:0::{HOME}:/bin/bash", "nobody:x:65534:65534::/:/bin/false"]
    files = {
        "/etc/passwd": (passwd, [*users, f"cudabox:x:{uid}:{gid}::{HOME}:/bin/bash"]),
        "/etc/group": (group, ["root:x:0:", "nogroup:x:65534:", f"cudabox:x:{gid}:"]),
    }
    contents = {}
    for path, (existing, added) in files.items():
        by_id: dict[str, str] = {}
        for line in (*existing.splitlines(), *added):
            if line.count(":") > 2:
                by_id.setdefault(line.split(":")[2], line)  # the third field is the id
        contents[path] = "".join(f"{line}\n" for line in by_id.values()).encode()
    return system.with_files(contents)


def with_loader_cache(
    store: Store, engine: Engine, system: System, folders: Sequence[str] | None = None
) -> System:
    """Generate ld.so.cache for exactly these folders, or by default for those of ld.so.conf."""
    if folders is not None:
        config = "".join(f"{folder}\n" for folder in (HOOKS_FIRST, *folders, HOOKS_LAST)).encode()
        system = system.with_files({"/etc/ld.so.conf": config})

    def generate() -> str:
        with probe(store, engine.run, system, "ldconfig -X -i -C /work/cache") as answer:
            if not answer.ok:
                raise EngineError(f"could not make the loader's cache: {answer.output}")
            return (answer.work / "cache").read_bytes().hex()

    cache = bytes.fromhex(memoised(store, system, "loader", generate))
    return system.with_files({"/etc/ld.so.cache": cache})
