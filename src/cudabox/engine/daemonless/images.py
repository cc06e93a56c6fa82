"""Pull container images into folders of the cache, for the engines that have no daemon."""

import json
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from cudabox.engine.interface import Image, System, image_variables
from cudabox.fetch.download import fetch_all
from cudabox.fetch.registry import Repository, other_processor
from cudabox.model.images import Reference
from cudabox.store.layers import apply_layer
from cudabox.store.sharing import copy_system, share_files
from cudabox.store.store import Store

# Copies of an image hard-link these large files, as package managers never write into them.
_SHAREABLE = re.compile(r"/usr/local/cuda[^/]*/|\.(a|so[.\d]*)$")

Install = Callable[[Path, str, Path, Path], int]  # (root, script, inputs, log) -> exit code


class FolderImages:
    def __init__(self, store: Store, install: Install) -> None:
        self._store = store
        self._install = install

    def local_tags(self, image: Reference) -> dict[str, str]:
        return {}

    def digest(self, image: Reference) -> str:
        return Repository(self._store, image).digest(image.tag)

    def has(self, image: Reference) -> bool:
        return self._store.path("images", _key(image)).exists()

    def pull(self, image: Reference) -> Image:
        store = self._store

        def build(folder: Path) -> None:
            manifest = Repository(store, image).manifest(image)
            config, *layers = fetch_all(store, image.tagged, [manifest.config, *manifest.layers])
            image_config = json.loads(config.read_bytes())
            if image_config.get("architecture") != store.context.processor.debian:
                raise other_processor(image, store.context.processor)
            with store.context.observer.activity(f"unpacking {image.tagged}"):
                for layer in layers:
                    apply_layer(layer, folder / "root", store.context.stop.check)
            shutil.copyfile(config, folder / "config.json")

        folder = store.ensure("images", _key(image), build)
        config = json.loads((folder / "config.json").read_bytes()).get("config")
        return Image(System(folder / "root", image.digest), image_variables(config))

    def derived(self, key: str) -> System | None:
        if not self._store.path("systems", key).exists():
            return None
        self._store.mark_used("systems", key)
        return System(self._store.path("systems", key), key)

    def derive(
        self, base: System, script: str, inputs: Path, log: Path, name: Callable[[], str]
    ) -> System | None:
        """Run a script in a copy of `base`, and cache the copy under `name()`. None on failure."""
        with self._store.temporary_folder() as folder:
            root, started = folder / "root", self._store.clock()
            copy_system(self._store, base.folder, root, may_link=_SHAREABLE.search)
            if self._install(root, script, inputs, log) != 0:
                return None
            key = name()
            share_files(self._store, root, started, [base.folder])  # deduplicates equal files
            stored = self._store.ensure("systems", key, lambda entry: os.rename(root, entry))
            return System(stored, key)


def _key(image: Reference) -> str:
    return image.digest.removeprefix("sha256:")
