"""The Docker engine's `ImageStore`: resolve tags, pull images, and add packages to them.

Images are pulled by digest, so the user's own tags never move.
"""

import re
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import docker.errors
from docker.credentials import StoreError

from cudabox.context.cancellation import POLL_SECONDS, in_background
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.images import Images
from cudabox.engine.interface import DaemonImage, Image, System, image_variables
from cudabox.fetch import registry
from cudabox.fetch.download import PassingError, transport_error, with_retries
from cudabox.fetch.registry import RateLimitError, Repository
from cudabox.model.errors import NetworkError, UnavailableError
from cudabox.model.images import Reference

STALL_SECONDS = 300
_REFUSED_LOGIN = r"unauthorized|access denied|denied:|authentication required|basic auth|forbidden"


def _pull_error(daemon: Daemon, image: Reference, reason: str) -> UnavailableError:
    """Return the error for the daemon's message, since it gives no error code."""
    processor, product = daemon.store.context.processor, daemon.product
    text = re.sub(r"\S*[/@]\S*", "", reason).lower()  # drop image names and URLs
    if re.search(r"toomanyrequests|too many requests|rate limit", text):
        return registry.rate_limit(image)
    if re.search(_REFUSED_LOGIN, text):
        return registry.refused_login(image)
    if re.search(r"no matching manifest|not match the specified platform|no image found in", text):
        return registry.other_processor(image, processor)
    if re.search(r"manifest unknown|name unknown|unknown blob|not found", text):
        return registry.missing_image(image)
    failed = f"{product} could not pull {image.tagged}"
    if "no space left" in text:
        return UnavailableError(f"{failed}: its disk is full", hint="see `cudabox cache prune`")
    if re.search(r"verification failed|digest (mismatch|did not match)|commit digest", text):
        return UnavailableError(f"{failed}: a layer arrived with the wrong digest")
    if "http response to https" in text:
        hint = "list the registry under insecure-registries in the daemon's settings"
        if product == "Podman":
            hint = "mark it insecure in registries.conf"
        return NetworkError(f"{failed}: the registry has no TLS", hint=hint)
    error_class = type(transport_error(image.name, text))  # it decides whether to retry
    hint = "check the daemon's own network, proxy and certificate settings"
    return error_class(f"{failed} ({' '.join(reason.split())})", hint=hint)


class DockerPulls:
    def __init__(self, daemon: Daemon, images: Images) -> None:
        self._daemon = daemon
        self._images = images
        self._store = daemon.store
        self._context = daemon.store.context

    def local_tags(self, image: Reference) -> dict[str, str]:
        return {tag: found["Id"] for tag, found in self._possible_local_builds(image).items()}

    def _possible_local_builds(self, image: Reference) -> dict[str, dict[str, Any]]:
        """Return the daemon's images of this name by tag, less those known to be pulled."""
        with self._daemon.faults("list images"):
            found = self._daemon.api.images(name=image.name)
        return {
            tag.removeprefix(f"{image.name}:"): listed
            for listed in found
            if self._daemon.gives_every_image_a_digest or not self._digests(image, listed)
            for tag in self._daemon.short_names(listed["RepoTags"])
            if tag.startswith(f"{image.name}:")
        }

    def _digests(self, image: Reference, found: dict[str, Any]) -> list[str]:
        names = self._daemon.short_names(found.get("RepoDigests"))
        return [name.partition("@")[2] for name in names if name.startswith(f"{image.name}@")]

    def _was_pulled(self, image: Reference, found: dict[str, Any]) -> bool:
        """Whether the registry has one of this image's digests, so that it is no local build."""
        for digest in self._digests(image, found):
            try:
                Repository(self._store, image).manifest(replace(image, digest=digest))
            except RateLimitError:
                raise
            except UnavailableError:
                continue
            return True
        return False

    def digest(self, image: Reference) -> str:
        """Return the ID of a local build with this tag, or else the registry's digest for it."""
        local = self._possible_local_builds(image).get(image.tag)
        if local and not self._was_pulled(image, local):
            return str(local["Id"])
        try:
            return Repository(self._store, image).digest(image.tag)
        except RateLimitError:
            raise
        except NetworkError as unreachable:
            return self._digest_from_daemon(image, unreachable)

    def _digest_from_daemon(self, image: Reference, unreachable: NetworkError) -> str:
        """Ask the daemon, which may have a mirror, proxy or certificate that cudabox lacks."""
        settings = self._context.settings
        if settings.allows_registries and not settings.offline:
            try:
                ask = partial(self._daemon.api.inspect_distribution, image.tagged)
                return str(self._context.stop.call(ask)["Descriptor"]["digest"])
            except docker.errors.APIError as error:
                failure = _pull_error(self._daemon, image, str(error.explanation))
                if not isinstance(failure, NetworkError):
                    raise failure from None
        if digests := self._digests(image, self._daemon.inspect_image(image.tagged) or {}):
            note = f"using {self._daemon.product}'s {image.tagged}: {unreachable.message}"
            self._context.observer.note(note)
            return digests[0]
        raise unreachable

    def _find(self, image: Reference) -> dict[str, Any] | None:
        # For a local build, `image.digest` is the image's ID.
        pinned = f"{image.name}@{image.digest}"
        return self._daemon.inspect_image(pinned) or self._daemon.inspect_image(image.digest)

    def has(self, image: Reference) -> bool:
        return self._find(image) is not None

    def pull(self, image: Reference) -> Image:
        pinned = f"{image.name}@{image.digest}"
        with self._store.lock(f"pull-{image.digest[-64:]}"):
            if not self.has(image):
                self._context.require_network(image.tagged)
                self._context.require_registry(image.tagged)
                self._images.ledger.claim(pinned)  # so that `cudabox cache prune` may remove it
                size = registry.image_size(self._store, image)
                with self._context.observer.activity(f"pulling {image.tagged}", size) as advance:
                    with_retries(self._context, lambda: self._pull_once(image, advance))
                self._store.has_grown = True
        if (found := self._find(image)) is None:
            message = f"Docker ended its pull without {image.tagged}"
            raise UnavailableError(message, hint="run again")
        if found["Architecture"] != self._context.processor.debian:
            raise registry.other_processor(image, self._context.processor)
        self._images.ledger.touch(pinned)
        system = System(DaemonImage(found["Id"]), image.digest)
        return Image(system, image_variables(found["Config"]))

    def _pull_once(self, image: Reference, advance: Callable[[int], None]) -> None:
        received: dict[str, int] = {}  # bytes by layer; `advance` adds bytes to the progress bar
        last_event_at = time.monotonic()

        def read_events() -> None:
            nonlocal last_event_at
            # The SDK's images.pull() throws the stream away, with any error that is in it.
            for event in self._daemon.api.pull(image.name, image.digest, stream=True, decode=True):
                self._context.stop.check()
                last_event_at = time.monotonic()
                if reason := (event.get("errorDetail") or {}).get("message") or event.get("error"):
                    raise _pull_error(self._daemon, image, reason)
                layer, detail = event.get("id", ""), event.get("progressDetail") or {}
                # Extraction gives a layer's full size, unless it counts other units than bytes.
                is_downloaded = event.get("status") == "Extracting" and "units" not in detail
                if event.get("status") == "Downloading" or is_downloaded:
                    count = detail.get("total" if is_downloaded else "current", 0)
                    advance(count - received.get(layer, 0))
                    received[layer] = count

        try:
            reading = in_background(read_events)
            while not wait([reading], POLL_SECONDS).done:
                if time.monotonic() - last_event_at > STALL_SECONDS:
                    message = f"the pull of {image.tagged} stalled"
                    raise PassingError(message, hint="try again later")
            with self._daemon.faults("pull an image"):
                try:
                    reading.result()
                except docker.errors.APIError as error:
                    raise _pull_error(self._daemon, image, str(error.explanation)) from None
                except StoreError:
                    raise registry.refused_login(image) from None
        except UnavailableError:
            advance(-sum(received.values()))  # a retry counts from zero
            raise

    def derived(self, key: str) -> System | None:
        tag = self._images.tag("packages", key)
        if self._daemon.inspect_image(tag) is None:
            return None
        self._images.ledger.touch(tag)
        return System(DaemonImage(tag), key)

    def derive(
        self, base: System, script: str, inputs: Path, log: Path, name: Callable[[], str]
    ) -> System | None:
        assert isinstance(base.root, DaemonImage)
        with self._images.installer(base.root.name, script, inputs, network="host") as container:
            with log.open("wb") as output:
                if self._daemon.execute(container, output).code != 0:
                    return None
            key = name()
            if self.derived(key) is None:
                self._images.commit(container, self._images.tag("packages", key))
        return self.derived(key)
