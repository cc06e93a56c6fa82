"""The driver as a component: the user-mode half, from NVIDIA's forward-compatibility package.

It is installed where a driver would be. On a data-centre GPU it runs over an older kernel module.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from cudabox.context.progress import Missing
from cudabox.engine.interface import Mount, System
from cudabox.fetch.conda import Channel, link_files
from cudabox.fetch.download import total_size
from cudabox.fetch.memos import remember
from cudabox.model.lock import Release, packages_from_json, packages_to_json
from cudabox.model.record import Part
from cudabox.model.supplies import DRIVER_HOME
from cudabox.model.versions import version_order
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.interface import not_available
from cudabox.toolchain.toolkits.library_releases import newest_release

_PACKAGE = "cuda-compat-impl"


class Drivers:
    def __init__(self, store: Store, channel: Channel) -> None:
        self._store = store
        self._channel = channel

    def served(self) -> list[Release]:
        def ask() -> list[Any]:
            builds = {each.version: each for each in self._channel.search([_PACKAGE])}
            return [[version, packages_to_json([each])] for version, each in builds.items()]

        question, what = (_PACKAGE, self._channel.name), f"the index of {self._channel.label}"
        listed = remember(self._store, question, ask, what=what)
        return [Release(version, packages_from_json(packages)) for version, packages in listed]

    def release(self, requested: str) -> Release:
        """An empty `requested` is the newest."""

        def ask() -> Release:
            served = self.served()
            if found := newest_release(served, requested):
                return found
            versions = sorted((each.version for each in served), key=version_order)
            raise not_available(f"the package indexes have no driver {requested}".strip(), versions)

        return self._store.context.pins.answer("toolkits", f"driver {requested or 'latest'}", ask)

    def missing(self, requested: str) -> list[Missing]:
        release = self.release(requested)
        is_here = self._store.path("toolkits", _key(release)).exists()
        downloads = [] if is_here else self._channel.missing(release.packages)
        return [Missing(_label(release), total_size(downloads))] if downloads else []

    def add(self, system: System, requested: str) -> tuple[System, Part]:
        """The part's name has the real version."""
        release = self.release(requested)

        def build(folder: Path) -> None:
            [package] = self._channel.unpack(_label(release), release.packages)
            link_files(package / "cuda-compat", folder)

        key = _key(release)
        mount = Mount(self._store.ensure("toolkits", key, build), DRIVER_HOME, key)
        names = sorted(os.listdir(mount.source))
        links = {f"{system.libraries}/{name}": f"{DRIVER_HOME}/{name}" for name in names}
        system = replace(system, mounts=(*system.mounts, mount), links={**system.links, **links})
        return system, Part(_label(release), key, tuple(each.identity for each in release.packages))


def _label(release: Release) -> str:
    return f"driver {release.version}"


def _key(release: Release) -> str:
    return digest_of("driver", [each.sha256 for each in release.packages])
