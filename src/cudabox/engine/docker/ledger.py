"""Track which Docker images belong to this cache and when each was used, for `cudabox cache`."""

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
        """Mark an image as this cache's, by a marker file whose mtime is the image's last use."""
        self._store.write_json("docker", self._key(reference), reference)

    def touch(self, reference: str) -> None:
        """Record a use of a claimed image. An image that is the user's stays unclaimed."""
        self._store.mark_used("docker", self._key(reference))

    def items(self) -> Iterator[Item]:
        with self._daemon.faults("list images"):
            for image in self._daemon.api.images():
                tags = self._daemon.short_names(image["RepoTags"])
                if reference := self._name_if_built_here(image, tags):
                    remove = partial(self._remove_built, reference, image["Id"])
                    yield self._item(reference, self._layer_size(image), image["Created"], remove)
                elif all("@" in tag for tag in tags):  # we pull by digest; a tag is the user's
                    for name in self._daemon.short_names(image["RepoDigests"]):
                        if self._marker(name).exists():
                            remove = partial(self._remove, name)
                            yield self._item(name, image["Size"], image["Created"], remove)

    def _layer_size(self, image: Mapping[str, Any]) -> int:
        """Return the size of the image's top layer. Podman may have no history for an image."""
        if history := self._daemon.api.history(image["Id"]):
            return int(history[0]["Size"])
        parent = image.get("ParentId") and self._daemon.inspect_image(image["ParentId"])
        return int(max(0, image["Size"] - (parent["Size"] if parent else 0)))

    def _name_if_built_here(self, image: Mapping[str, Any], tags: Sequence[str]) -> str | None:
        """Return this cache's tag or ID for the image, or None if the cache did not build it.

        The label alone proves nothing, since an image that the user builds on ours inherits it.
        """
        if (image["Labels"] or {}).get(CACHE_LABEL) != self.cache_id:
            return None
        if tags:
            own_tag = re.compile(rf"cudabox/[a-z]+:{self.cache_id}-[0-9a-f]{{24}}")
            return next(filter(own_tag.fullmatch, tags), None)
        image_id: str = image["Id"]
        # A killed run may leave an import, which has a single layer and so is built on nothing.
        is_ours = self._marker(image_id).exists() or len(self._daemon.api.history(image_id)) == 1
        return image_id if is_ours else None

    def _marker(self, reference: str) -> Path:
        return self._store.path("docker", self._key(reference))

    def _item(self, reference: str, size: int, created: float, remove: Callable[[], bool]) -> Item:
        marker = self._marker(reference)
        used = marker.stat().st_mtime if marker.exists() else created
        return Item(f"{self._daemon.product} images", used, {reference: size}, remove)

    def _remove_built(self, reference: str, image_id: str) -> bool:
        """Remove an image. If another is built on it, it loses its tag and is claimed by id."""
        if self._daemon.inspect_image(reference) and not self._remove(reference):
            return False
        remaining = self._daemon.inspect_image(image_id)
        if remaining is None or remaining["RepoTags"]:  # a remaining tag is the user's
            return True
        self.claim(image_id)
        return self._remove(image_id)

    def _remove(self, reference: str) -> bool:
        with self._daemon.faults("remove an image"), suppress(docker.errors.APIError):
            # Do not force it, since the user may have built on the image. `noprune` keeps its
            # untagged parent, which may be the user's.
            self._daemon.api.remove_image(reference, noprune=True)
            self._marker(reference).unlink(missing_ok=True)
            return True
        return False
