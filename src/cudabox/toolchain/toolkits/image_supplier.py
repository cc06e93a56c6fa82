"""Supply `toolkits: nvidia` from images named by a template: nvidia/cuda:{cuda}-devel-{os}."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from cudabox.context.progress import Missing
from cudabox.engine.interface import Image
from cudabox.engine.probe import probe
from cudabox.fetch.registry import image_size, through_mirror
from cudabox.model.environment import CUDA_HOME, sandbox_variables
from cudabox.model.errors import EngineError, GoneError, UnavailableError
from cudabox.model.images import OFFICIAL_TEMPLATE, Reference, parse_template
from cudabox.model.once import Once
from cudabox.model.record import Part
from cudabox.model.versions import is_within
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.interface import Catalogue, Foundation, GetEngine, SupplierOrder, Toolkit
from cudabox.toolchain.packages import series_of
from cudabox.toolchain.survey import survey
from cudabox.toolchain.systems.image_packages import with_packages
from cudabox.toolchain.toolkits.image_setup import check_version
from cudabox.toolchain.toolkits.image_tags import ImageTags


class _ImageCatalogue(Catalogue):
    """The releases that a template has on one system, or on any."""

    def __init__(self, tags: ImageTags, system: str | None) -> None:
        self.tags, self.system = tags, system
        self.label = tags.template.label.replace("{os}", system or "{os}")

    def series(self) -> list[str]:
        return series_of(self.tags.releases(self.system))

    def releases(self, within: str) -> list[str]:
        return [each for each in self.tags.releases(self.system) if is_within(each, within)]

    def find(self, requested: str) -> str:
        return self.tags.find(requested, self.system)

    def explain(self, requested: str) -> UnavailableError:
        return UnavailableError(f"{self.label} has no CUDA {requested}")


class ImageSupplier:
    def __init__(self, store: Store, engine: GetEngine, order: SupplierOrder) -> None:
        self._store = store
        self._engine = engine
        self._packages = order.packages
        self._once = Once()
        template = parse_template(order.image or OFFICIAL_TEMPLATE)
        template = through_mirror(template, store.context.settings)
        self.tags = ImageTags(store, engine, template, order.versions)

    def catalogue(self, system: str | None) -> Catalogue:
        return _ImageCatalogue(self.tags, system)

    def system_of(self, cuda: str) -> str | None:
        if not self.tags.has_systems:
            return None
        question = f"the system of CUDA {cuda} ({self.tags.template.label})"
        pins = self._store.context.pins
        return pins.answer("versions", question, lambda: (self.tags.system_of(cuda),))[0]

    def gcc_of(self, system: str | None) -> None:
        """Return None, since an image's gcc is unknown until it is pulled."""

    def download(self, cuda: str, system: str | None) -> None:
        """Do nothing: an image has no separate base system whose installation could overlap."""

    def missing(self, cuda: str, system: str | None) -> list[Missing]:
        missing = self.missing_toolkit(cuda, system)
        if self._packages:
            label = f"{', '.join(self._packages)}, unless installed before"
            missing.append(Missing(label, None, is_certain=False))
        return missing

    def missing_toolkit(self, cuda: str, system: str | None) -> list[Missing]:
        try:
            image = self._pinned(cuda, system)
            if self._engine().images.has(image):
                return []
        except EngineError:
            return [Missing(self.tags.image(cuda, system).label, None)]
        return [Missing(image.label, image_size(self._store, image))]

    def _pinned(self, cuda: str, system: str | None) -> Reference:
        """Return the image with its digest, from the lock file or else from the engine."""
        image = self.tags.image(cuda, system)

        def ask() -> str:
            try:
                return self._engine().images.digest(image)
            except GoneError as error:
                if others := [each for each in self.tags.systems(cuda) if each != system]:
                    error.hint = f"CUDA {cuda} is listed for {', '.join(others)}: set `os`"
                raise

        pins = self._store.context.pins
        digest = image.digest or self._once(image, lambda: pins.answer("images", image.label, ask))
        return replace(image, digest=digest)

    def _pull(self, cuda: str, system: str | None) -> tuple[Reference, Image]:
        image = self._pinned(cuda, system)
        return image, self._once(("pull", image), lambda: self._engine().images.pull(image))

    def foundation(self, cuda: str, system: str | None) -> Foundation:
        reference, image = self._pull(cuda, system)
        parts = {"image": Part(reference.label, reference.digest)}
        root = image.system
        if self._packages:
            engine = self._engine()
            add = partial(with_packages, self._store, engine, reference, root, self._packages)
            root, parts["packages"] = self._once(("packages", reference), add)
        return Foundation(root, parts, system, reference.label, image.variables)

    def toolkit(self, cuda: str, system: str | None) -> Toolkit:
        store, engine = self._store, self._engine()
        reference, image = self._pull(cuda, system)
        found = survey(store, engine, image.system, sandbox_variables("", "bare"))
        check_version(reference.label, image.variables, found, cuda)

        def build(folder: Path) -> None:
            with (
                store.context.observer.activity(f"copying the toolkit out of {reference.label}"),
                probe(store, engine.run, image.system, f"cp -a {CUDA_HOME}/. toolkit") as answer,
            ):
                if not answer.ok:
                    failed = f"could not copy the toolkit of {reference.label}"
                    raise UnavailableError(f"{failed}: {answer.output[-200:]}")
                os.rename(answer.work / "toolkit", folder)

        folder = store.ensure("toolkits", digest_of(reference.digest), build, check=False)
        return Toolkit(folder, Part(reference.label, reference.digest))
