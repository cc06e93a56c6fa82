"""Choose how a slim base system is made: from Debian's packages, or from a container image."""

from collections.abc import Sequence
from typing import Protocol

from cudabox.context.machine import require_this_machine
from cudabox.context.progress import Missing
from cudabox.engine.interface import Engine, System
from cudabox.model.errors import UnavailableError
from cudabox.model.processors import processor_named
from cudabox.model.recipe import HOST
from cudabox.model.record import Part
from cudabox.model.systems import DEFAULT_SYSTEM, needs_registry
from cudabox.model.toolkit_sources import is_installed, uses_images
from cudabox.store.store import Store
from cudabox.toolchain.interface import GetEngine
from cudabox.toolchain.systems.debian_base import DebianBase


class Base(Protocol):
    """A slim system with g++, make and a recipe's `packages`."""

    @property
    def gcc(self) -> str | None:
        """Return the major version of the system's own compiler."""

    def missing(self) -> list[Missing]: ...

    def download(self) -> None:
        """Fetch what `provide` will install, as far as that is known beforehand."""

    def provide(self, engine: Engine) -> tuple[System, Part]: ...


def base_system(store: Store, engine: GetEngine, name: str, packages: Sequence[str]) -> Base:
    if not needs_registry(name):
        return DebianBase(store, name, packages)
    from cudabox.toolchain.systems.image_base import ImageBase

    return ImageBase(store, engine, name, packages)


def require_fitting_machine(store: Store, toolkits: str, system: str | None) -> None:
    """Raise, before any download, if this machine could not put the toolchain together."""
    if is_installed(toolkits):
        require_this_machine(store.context.machine, "`toolkits: host`", "use --toolkits slim")
    if system == HOST:
        require_this_machine(store.context.machine, "`os: host`", "choose another `os`")
        return
    processor_named(store.context.machine)
    system = system or DEFAULT_SYSTEM
    # Debian has file names that differ only in case. The cache always has `memos`, so MEMOS exists
    # only on a file system that ignores case.
    if not uses_images(toolkits) and (store.root / "MEMOS").exists() and not needs_registry(system):
        raise UnavailableError(
            f"{system} cannot be unpacked in {store.root}, whose file system ignores letter case",
            hint="use `os: ubuntu24.04` on Docker, or put CUDABOX_CACHE on a case-sensitive volume",
        )
