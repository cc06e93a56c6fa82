"""Open the proot engine, and download Debian's PRoot if this machine has no usable one."""

import re
import subprocess
from pathlib import Path

from cudabox.engine.proot.engine import Proot
from cudabox.fetch.download import fetch_all
from cudabox.model.errors import UnavailableError
from cudabox.model.systems import system_definition
from cudabox.store.archives import unpack_deb
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.systems.debian_archive import Archive, deb_of

# Debian 12 and 13 have PRoot 5.1.0, which corrupts the heap of a vfork caller such as make.
_SUITE = "forky"
_SYSTEM_WITH_ITS_KEYS = "debian13"
_NEEDED_FILE = re.compile(r".*/(bin/proot|ld-linux[^/]*|lib[^/]*\.so\.[.\d]+)$")
# Run PRoot on its own C library, and answer --version, which Debian's build does not know.
_LAUNCHER = """#!/bin/sh
[ "$1" = --version ] && exec echo {version}
libraries=${{0%/*}}/usr/lib/{machine}-linux-gnu
exec "$libraries"/ld-linux* --library-path "$libraries" "${{0%/*}}/usr/bin/proot" "$@"
"""


def open_proot(store: Store) -> Proot:
    def build(folder: Path) -> None:
        archive = Archive(store, _SUITE, system_definition(_SYSTEM_WITH_ITS_KEYS)["keys"])
        archive.forget()  # a suite in testing changes several times a day
        index = archive.index(*archive.current)
        if "proot" not in index.packages:
            raise UnavailableError(f"Debian's {_SUITE} has no proot")
        downloads = [archive.download(deb_of(index, name)) for name in index.closure(["proot"])]
        for file in fetch_all(store, "proot", downloads):
            unpack_deb(file, folder, lambda member: bool(_NEEDED_FILE.match(member)))
        version, machine = deb_of(index, "proot").version, store.context.machine
        (folder / "proot").write_text(_LAUNCHER.format(version=version, machine=machine))
        (folder / "proot").chmod(0o755)
        # A later version that does not start this way must not stay in the cache.
        trial = subprocess.run([folder / "proot", "--help"], capture_output=True, text=True)
        if trial.returncode:
            raise UnavailableError(f"the proot of Debian's {_SUITE} fails: {trial.stderr.strip()}")

    key = digest_of("proot", _SUITE, _LAUNCHER)
    return Proot(store, lambda: str(store.ensure("programs", key, build) / "proot"))
