"""Which of a daemon's images belong to this cache, and when each was last used."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import docker.errors

from cudabox.engine.docker.daemon import Daemon
from cudabox.store.store import digest_of
from cudabox.store.usage import Item

CACHE_LABEL = "cudabox.cache"


def cache_id(root: Path) -> str:
    """Name a cache by its path, so that it finds its images again if its folder is deleted."""
    return digest_of(str(root))[:8]


class Ledger:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._store = daemon.store
        self.cache_id = cache_id(self._store.root)

    def _key(self, reference: str) -> str:
        return digest_of(self._daemon.identity, reference)

    def claim(self, reference: str) -> None:
        self._store.write_json("docker", self._key(reference), reference)

    def touch(self, reference: str) -> None:
        """Record a use of a claimed image. An image that is the user's stays unclaimed."""
        self._store.mark_used("docker", self._key(reference))

    def items(self) -> Iterator[Item]:
        with self._daemon.faults("list images"):
            for image in self._daemon.api.images():
                tags = self._daemon.short_names(image["RepoTags"])
                if reference := self._made_here(image, tags):
                    remove = partial(self._remove_made, reference, image["Id"])
                    yield self._item(reference, self._own_size(image), image["Created"], remove)
                elif all("@" in tag for tag in tags):  # a tag would be the user's doing
                    for name in self._daemon.short_names(image["RepoDigests"]):
                        if self._entry(name).exists():
                            remove = partial(self._remove, name)
                            yield self._item(name, image["Size"], image["Created"], remove)

    def _own_size(self, image: Mapping[str, Any]) -> int:
        """Return the size of its top layer. Podman keeps no history on an image that had none."""
        if history := self._daemon.api.history(image["Id"]):
            return int(history[0]["Size"])
        parent = image.get("ParentId") and self._daemon.inspect_image(image["ParentId"])
        return int(max(0, image["Size"] - (parent["Size"] if parent else 0)))

    def _made_here(self, image: Mapping[str, Any], tags: Sequence[str]) -> str | None:
        """Return the name by which this cache holds the image, or None if it did not make it.

        The label alone proves nothing, since an image that the user builds on ours inherits it.
        """
        if (image["Labels"] or {}).get(CACHE_LABEL) != self.cache_id:
            return None
        if tags:
            own_tag = re.compile(rf"cudabox/[a-z]+:{self.cache_id}-[0-9a-f]{{24}}")
            return next(filter(own_tag.fullmatch, tags), None)
        image_id: str = image["Id"]
        # A killed run may leave an import, which has a single layer and so is built on nothing.
        is_ours = self._entry(image_id).exists() or len(self._daemon.api.history(image_id)) == 1
        return image_id if is_ours else None

    def _entry(self, reference: str) -> Path:
        return self._store.path("docker", self._key(reference))

    def _item(self, reference: str, size: int, created: float, remove: Callable[[], bool]) -> Item:
        entry = self._entry(reference)
        used = entry.stat().st_mtime if entry.exists() else created
        return Item(f"{self._daemon.product} images", used, {reference: size}, remove)

    def _remove_made(self, reference: str, image_id: str) -> bool:
        """Remove an image. If another is built on it, it loses its tag and is claimed by id."""
        if self._daemon.inspect_image(reference) and not self._remove(reference):
            return False
        left = self._daemon.inspect_image(image_id)
        if left is None or left["RepoTags"]:  # with a tag of the user's, it is the user's
            return True
        self.claim(image_id)
        return self._remove(image_id)

    def _remove(self, reference: str) -> bool:
        with self._daemon.faults("remove an image"), suppress(docker.errors.APIError):
            # Never by force, since the user may build on it, and never with the nameless image
            # that it is built on, which may be the user's.
            self._daemon.api.remove_image(reference, noprune=True)
            self._entry(reference).unlink(missing_ok=True)
            return True
        return False
