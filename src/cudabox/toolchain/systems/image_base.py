"""Slim base systems, such as Ubuntu, that start from the distribution's container image."""

from collections.abc import Sequence
from dataclasses import replace

from cudabox.context.progress import Missing
from cudabox.engine.interface import Engine, System
from cudabox.fetch.registry import image_size, through_mirror
from cudabox.model.environment import sandbox_variables
from cudabox.model.errors import EngineError, GoneError, NetworkError, UnavailableError
from cudabox.model.images import Reference, parse_template
from cudabox.model.once import Once
from cudabox.model.record import Part
from cudabox.model.systems import DEFAULT_SYSTEM, system_definition
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.interface import GetEngine
from cudabox.toolchain.survey import survey
from cudabox.toolchain.systems.image_packages import installed_key, with_packages

_DEFAULT_SYSTEM_HINT = f"or use `os: {DEFAULT_SYSTEM}`, which needs no registry"


class ImageBase:
    def __init__(self, store: Store, engine: GetEngine, name: str, packages: Sequence[str]) -> None:
        definition = system_definition(name)
        self._store = store
        self._engine = engine
        self._name = name
        self._once = Once()
        self.gcc: str = definition["gcc"]
        # The system's standard packages form a layer of their own, which all recipes share.
        standard = definition["packages"]
        extra = [each for each in packages if each not in standard]
        self._layers = [names for names in (standard, extra) if names]
        self._image = through_mirror(parse_template(definition["image"]), store.context.settings)
        # A mirror has Docker Hub's official images under library/, not by their short names.
        if self._image.registry:
            self._image = replace(self._image, registry=f"{self._image.registry}/library")

    def pinned(self) -> Reference:
        def ask() -> str:
            try:
                return self._engine().images.digest(self._image)
            except UnavailableError as error:
                raise self._image_error(error) from None

        pins, label = self._store.context.pins, self._image.label
        digest = self._once("digest", lambda: pins.answer("images", label, ask))
        return replace(self._image, digest=digest)

    def _image_error(self, error: UnavailableError) -> UnavailableError:
        settings = self._store.context.settings
        may_ask = settings.allows_registries and not settings.offline
        if isinstance(error, GoneError):
            hint = f"have the mirror carry library/{self._image.label}"
        elif not may_ask or "docker login" in (error.hint or ""):
            hint = (error.hint or "").partition(", or use")[0]
        else:
            hint = "check the network and HTTPS_PROXY, set CUDABOX_REGISTRY_MIRROR"
        problem = f"`os: {self._name}` starts from the image {self._image.label}: {error.message}"
        return type(error)(problem, hint=f"{hint}, {_DEFAULT_SYSTEM_HINT}")

    def missing(self) -> list[Missing]:
        label = f"the base system {self._name}"
        try:
            image, engine = self.pinned(), self._engine()
        except EngineError:
            return [Missing(label, None)]
        missing, key = [], image.digest
        if not engine.images.has(image):
            missing.append(Missing(label, image_size(self._store, image)))
        for names in self._layers:
            if key:  # once a layer is absent, so are the later ones
                key = installed_key(self._store, engine, image, key, names)
            if not key:
                missing.append(Missing(f"{', '.join(names)} for {self._name}", None))
        return missing

    def download(self) -> None:
        """Only the engine can pull the image."""

    def provide(self, engine: Engine) -> tuple[System, Part]:
        store, image = self._store, self.pinned()
        try:
            system = engine.images.pull(image).system
        except UnavailableError as error:
            raise self._image_error(error) from None
        # A tag can name any image, and a result must not be reported for the wrong system.
        found = survey(store, engine, system, sandbox_variables("", "bare")).os
        if found != self._name:
            hint = "have the tag stand for its maker's image, in Docker and on your mirror"
            raise UnavailableError(f"{image.tagged} is {found}, not {self._name}", hint=hint)
        parts = []
        for names in self._layers:
            try:
                with store.lock(f"packages-{digest_of(system.key, names)}"):
                    system, part = with_packages(store, engine, image, system, names)
            except NetworkError as error:
                if not store.context.settings.offline:
                    error.hint = f"{error.hint}; set http_proxy if its archive is behind one"
                raise
            parts.append(part)
        packages = [package for part in parts for package in part.packages]
        packages.sort(key=lambda package: package.name)
        digest = digest_of(image.digest, [part.digest for part in parts])
        return system, Part(self._name, digest, tuple(packages))
