"""Find which CUDA releases and systems a template such as nvidia/cuda:{cuda}-devel-{os} has.

Tags are listed by the registry and the local engine. For NVIDIA's own repository, the tags in
images/nvidia/tags.yaml serve when that listing fails or lacks a version.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import yaml

from cudabox.fetch.registry import Repository
from cudabox.model.errors import CudaboxError, UnavailableError
from cudabox.model.images import SYSTEM_NAME, Reference
from cudabox.model.once import Once
from cudabox.model.systems import images_folder
from cudabox.model.versions import Range, is_within, parse_version, version_order
from cudabox.store.store import Store
from cudabox.toolchain.interface import GetEngine
from cudabox.toolchain.packages import series_of

# For each system, its releases. The system is empty for a template that has no {os}.
Tags = dict[str, list[str]]


@cache
def nvidia_data(name: str) -> Any:
    """Return a file of images/nvidia, which says what NVIDIA has published."""
    return yaml.safe_load((images_folder() / f"nvidia/{name}.yaml").read_text())


def published_releases() -> list[str]:
    """Return the releases of CUDA that are known to exist, whether or not they can be had."""
    return list(nvidia_data("tags")["releases"])


def published_systems(release: str) -> list[str]:
    """Return the systems of NVIDIA's known images of a release, the preferred first."""
    systems = nvidia_data("tags")["systems"]
    return [name for name in systems if release in (Range.parse(systems[name]) or ())]


class ImageTags:
    def __init__(
        self, store: Store, engine: GetEngine, template: Reference, wanted: Sequence[str]
    ) -> None:
        self._store = store
        self._engine = engine
        self.template = template
        self._wanted = wanted
        self._once = Once()
        self._is_nvidias = template.repository.endswith("nvidia/cuda")
        self._systems: dict[str, str] = nvidia_data("tags")["systems"]  # with ranges, best first

    @property
    def has_systems(self) -> bool:
        return "{os}" in self.template.tag

    def image(self, cuda: str, system: str | None) -> Reference:
        return replace(self.template, tag=self.template.tag.format(cuda=cuda, os=system))

    def releases(self, system: str | None) -> set[str]:
        if "{cuda}" not in self.template.tag:
            message = f"the image {self.template.label} has one CUDA version"
            raise UnavailableError(message, hint="name it, or put {cuda} into the image's tag")
        tags, failure = self._listed_tags()
        if failure and not (tags or self._is_nvidias):
            raise failure
        self._warn_if_listing_failed()
        sources = [tags, self._published_tags()] if failure or not tags else [tags]
        by_system = (pair for source in sources for pair in source.items())
        return {each for name, releases in by_system if system in (None, name) for each in releases}

    def find(self, requested: str, system: str | None) -> str:
        """Return the newest listed release of a version. One that nobody lists is still tried."""
        if "{cuda}" not in self.template.tag or requested.count(".") > 1:
            return requested
        self._warn_if_listing_failed()
        for tags in (self._listed_tags()[0], self._published_tags()):
            for each in [system] if system else self._ranked(tags):
                if found := _newest(tags.get(each, ()), requested):
                    return found
        return f"{requested}.0" if self._is_nvidias else requested

    def system_of(self, cuda: str) -> str:
        """Return the best system that has this release, or else the best system of all."""
        sources = [tags for tags in (self._listed_tags()[0], self._published_tags()) if tags]
        having = (each for tags in sources for each in self._ranked(tags) if cuda in tags[each])
        best = (self._ranked(tags)[0] for tags in sources)
        return next(having, None) or next(best, None) or next(iter(self._systems))

    def systems(self, cuda: str) -> list[str]:
        tags = self._listed_tags()[0] or self._published_tags()
        return [each for each in self._ranked(tags) if each and cuda in tags[each]]

    def _warn_if_listing_failed(self) -> None:
        if (failure := self._listed_tags()[1]) and self._is_nvidias:
            text = f"using the tags that this cudabox knows of: {failure.message}"
            self._once("told", lambda: self._store.context.observer.note(text))

    def _ranked(self, tags: Tags) -> list[str]:
        """Sort systems by how many of the matrix's versions they have, and how new a patch."""
        every = {release for releases in tags.values() for release in releases}
        wanted = {each for text in self._wanted for each in _expand(text, series_of(every))}
        preferred = list(self._systems)

        def rank(system: str) -> tuple[int, int, int, str]:
            patches = {each: newest for each in wanted if (newest := _newest(tags[system], each))}
            up_to_date = [each for each in patches if patches[each] == _newest(every, each)]
            place = preferred.index(system) if system in preferred else len(preferred)
            return -len(patches), -len(up_to_date), place, system

        return sorted(tags, key=rank)

    def _listed_tags(self) -> tuple[Tags, CudaboxError | None]:
        """Return the registry's tags and this machine's, with the error if a listing failed."""

        def ask() -> tuple[Tags, CudaboxError | None]:
            names: list[str] = []
            failure = None
            listings: list[Callable[[], Iterable[str]]] = [
                lambda: self._engine().images.local_tags(self.template),
                lambda: Repository(self._store, self.template).tags(),
            ]
            for listing in listings:
                try:
                    names += listing()
                except CudaboxError as error:
                    failure = error if isinstance(error, UnavailableError) else failure
            return self._parse(names), failure

        return self._once("listed", ask)

    def _parse(self, names: Iterable[str]) -> Tags:
        """Group the tags that fit the template by their {os}, each with its {cuda}."""
        pattern = re.escape(self.template.tag)
        for field, shape in (("cuda", r"\d+\.\d+(?:\.\d+)?"), ("os", SYSTEM_NAME)):
            pattern = pattern.replace(rf"\{{{field}\}}", f"(?P<{field}>{shape})", 1)
            pattern = pattern.replace(rf"\{{{field}\}}", f"(?P={field})")
        tags: Tags = {}
        for match in filter(None, (re.fullmatch(pattern, name) for name in names)):
            fields = match.groupdict()
            tags.setdefault(fields.get("os", ""), []).append(fields.get("cuda", ""))
        return tags

    def _published_tags(self) -> Tags:
        """Return NVIDIA's known tags, for a registry that does not list its own."""
        if not self._is_nvidias:
            return {}
        releases, tags = published_releases(), {}
        for system, bounds in self._systems.items():
            if self.has_systems or self.template.tag.endswith(system):
                span = Range.parse(bounds) or ()
                tags[system if self.has_systems else ""] = [r for r in releases if r in span]
        return tags


def _newest(releases: Iterable[str], requested: str) -> str | None:
    return max((r for r in releases if is_within(r, requested)), key=version_order, default=None)


def _expand(text: str, all_series: Sequence[str]) -> Sequence[str]:
    """Return the versions that a matrix value (a version, `latest` or a range) stands for."""
    if parse_version(text):
        return [text]
    if text == "latest":
        return all_series[-1:]
    span = Range.parse(text)
    return [each for each in all_series if not span or each in span]
