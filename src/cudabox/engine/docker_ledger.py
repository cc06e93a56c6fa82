"""Which of a daemon's images belong to this cache, and when each was last used."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import docker.errors

from cudabox.engine.docker_daemon import Daemon, daemon_faults
from cudabox.store.store import digest_of
from cudabox.store.usage import Item

CACHE_LABEL = "cudabox.cache"


class Ledger:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._store = daemon.store
        # By path, so that a cache folder that was deleted finds its images again.
        self.cache_id = digest_of(str(self._store.root))[:8]

    def _key(self, reference: str) -> str:
        return digest_of(self._daemon.info.get("ID"), reference)

    def claim(self, reference: str) -> None:
        self._store.write_json("docker", self._key(reference), reference)

    def touch(self, reference: str) -> None:
        """An image that was the user's before a run used it stays the user's."""
        self._store.mark_used("docker", self._key(reference))

    def items(self) -> Iterator[Item]:
        with daemon_faults("list images"):
            for image in self._daemon.api.images():
                tags = [tag for tag in image["RepoTags"] or () if tag != "<none>:<none>"]
                if (image["Labels"] or {}).get(CACHE_LABEL) == self.cache_id:
                    own = [tag for tag in tags if tag.startswith("cudabox/")]
                    if own or not tags:  # it has none if a run was killed while it made it
                        [top, *_] = self._daemon.api.history(image["Id"])
                        yield self._item(
                            own[0] if own else image["Id"], top["Size"], image["Created"]
                        )
                elif not any("@" not in tag for tag in tags):  # a tag is the user's doing
                    for name in image["RepoDigests"] or ():
                        if self._store.path("docker", self._key(name)).exists():
                            yield self._item(name, image["Size"], image["Created"])

    def _item(self, reference: str, size: int, created: float) -> Item:
        entry = self._store.path("docker", self._key(reference))
        used = entry.stat().st_mtime if entry.exists() else created
        return Item("Docker images", used, {reference: size}, partial(self._remove, reference))

    def _remove(self, reference: str) -> bool:
        with daemon_faults("remove an image"), suppress(docker.errors.APIError):
            self._daemon.api.remove_image(reference)  # never by force: the user may build on it
            self._store.path("docker", self._key(reference)).unlink(missing_ok=True)
            return True
        return False
