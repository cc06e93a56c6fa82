"""Choose the cached system to start from when a recipe's `packages` are added to Debian.

The result must not depend on what the cache held, and install scripts can depend on their order. So
the "scripted" packages (those with an install script, and their dependencies) are always installed
together, on the base system. The "plain" ones only bring files, in any order. They can therefore be
added to any cached system that has exactly the same scripted packages.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cudabox.model.lock import PackageFile
from cudabox.store.archives import unpack_deb
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.systems.debian_packages import Index

_INSTALL_SCRIPTS = ("preinst", "postinst")
# Libraries, headers and the compiler, which are most of a system's bytes.
_ONLY_EVER_REPLACED = re.compile(r"^/usr/(include|lib/gcc)/|^/usr/lib/.*\.(a|so[.\d]*)$")

DebFiles = Mapping[PackageFile, Path]


@dataclass(frozen=True)
class Additions:
    """A system to copy, and the packages that the copy still needs."""

    start: Path
    scripted: list[PackageFile]
    plain: list[PackageFile]

    def may_link(self, path: str) -> bool:
        """Whether the copy can share this file even while the packages are installed.

        With no scripted package, only dpkg and triggers run. dpkg replaces a file by renaming
        another over it, and triggers write caches and indexes.
        """
        return not self.scripted and bool(_ONLY_EVER_REPLACED.search(path))


def plan_additions(store: Store, base: Path, script: str, key: str, files: DebFiles) -> Additions:
    """Plan the system `key`, which is `base` with these packages, as added by `script`."""
    needed_by_scripts = _scripted_names(store, base, files)
    scripted = [deb for deb in files if deb.name in needed_by_scripts]
    plain = {deb.sha256: deb for deb in files if deb.name not in needed_by_scripts}
    family = digest_of(base.name, script, sorted(deb.sha256 for deb in scripted))
    store.write_json("memos", _memo_key(family, key), list(plain))

    candidates = []
    for system in store.own_entries("systems"):
        installed_plain = store.read_json("memos", _memo_key(family, system.name))
        if installed_plain is not None and set(installed_plain) <= plain.keys():
            lacking = [deb for sha256, deb in plain.items() if sha256 not in installed_plain]
            candidates.append(Additions(system, [], lacking))
    # Least to add first.
    for additions in sorted(candidates, key=lambda each: sum(deb.size for deb in each.plain)):
        store.seals.discard_if_damaged(additions.start)
        if additions.start.exists():
            return additions
    return Additions(base, scripted, list(plain.values()))


def _memo_key(family: str, key: str) -> str:
    """Return the key of a system's plain packages. A family shares its base and scripted ones."""
    return digest_of("plain packages", family, key)


def _scripted_names(store: Store, base: Path, files: DebFiles) -> list[str]:
    """Return the packages that have an install script, and their dependencies.

    This reads the .deb files, since a locked package may no longer be in the mirror's index.
    """
    installed = (base / "var/lib/dpkg/status").read_text(errors="replace")
    controls, with_scripts = [], []
    with store.temporary_folder() as folder:
        for deb, file in files.items():
            unpack_deb(file, unpacked := folder / deb.sha256, part="control")
            controls.append((unpacked / "control").read_text(errors="replace"))
            if any((unpacked / name).exists() for name in _INSTALL_SCRIPTS):
                with_scripts.append(deb.name)
    index = Index("\n\n".join([installed, *controls]))
    return index.closure(sorted(with_scripts), Index(installed).packages)
