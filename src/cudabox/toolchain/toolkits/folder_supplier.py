"""Supply `toolkits: slim` and `toolkits: host`: a toolkit's folder, mounted on a base system."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from cudabox.context.progress import Missing
from cudabox.engine.interface import Mount, System
from cudabox.model.environment import CUDA_HOME
from cudabox.model.once import Once
from cudabox.model.recipe import HOST
from cudabox.model.record import Part
from cudabox.model.systems import DEFAULT_SYSTEM
from cudabox.store.store import Store
from cudabox.toolchain.interface import (
    Catalogue,
    Foundation,
    GetEngine,
    Supplier,
    SupplierOrder,
    Toolkit,
)
from cudabox.toolchain.systems.bases import Base, base_system
from cudabox.toolchain.systems.host import host_system
from cudabox.toolchain.systems.system_files import with_loader_cache, with_user
from cudabox.toolchain.toolkits.host import HostToolkits, installed_toolkits
from cudabox.toolchain.toolkits.slim import SlimToolkits


class ToolkitFolders(Catalogue, Protocol):
    """Toolkits that each come as one folder in NVIDIA's layout."""

    def missing(self, release: str, /) -> list[Missing]: ...

    def provide(self, release: str, /) -> Toolkit: ...


def slim_supplier(store: Store, engine: GetEngine, order: SupplierOrder) -> Supplier:
    toolkits = SlimToolkits(store, order.channel, order.components)
    return FolderSupplier(store, engine, toolkits, order.packages)


def host_supplier(store: Store, engine: GetEngine, order: SupplierOrder) -> Supplier:
    toolkits = HostToolkits(store.context.settings, order.components)
    return FolderSupplier(store, engine, toolkits, order.packages)


class FolderSupplier:
    """The `Supplier` that mounts a toolkit's folder on a slim system or on this machine's."""

    def __init__(
        self, store: Store, engine: GetEngine, toolkits: ToolkitFolders, packages: Sequence[str]
    ) -> None:
        self._store = store
        self._engine = engine
        self._toolkits = toolkits
        self._packages = packages
        self._once = Once()

    def catalogue(self, system: str | None) -> Catalogue:
        return self._toolkits

    def system_of(self, cuda: str) -> str:
        return DEFAULT_SYSTEM

    def missing(self, cuda: str, system: str | None) -> list[Missing]:
        base = [] if system == HOST else self._base(system).missing()
        return base + self._toolkits.missing(cuda)

    def missing_toolkit(self, cuda: str, system: str | None) -> list[Missing]:
        return self._toolkits.missing(cuda)

    def gcc_of(self, system: str | None) -> str | None:
        return None if system == HOST else self._base(system).gcc

    def download(self, cuda: str, system: str | None) -> None:
        """Download the base system first, so that it installs while the toolkit comes."""
        if system != HOST:
            self._base(system).download()
        self.toolkit(cuda, None)

    def toolkit(self, cuda: str, system: str | None) -> Toolkit:
        return self._once(("toolkit", cuda), lambda: self._toolkits.provide(cuda))

    def foundation(self, cuda: str, system: str | None) -> Foundation:
        base, part = self._once(("system", system), lambda: self._system(system))
        toolkit = self.toolkit(cuda, system)
        mount = Mount(toolkit.folder, CUDA_HOME, toolkit.part.digest)
        parts = {"os": part, "toolkit": toolkit.part}
        return Foundation(replace(base, mounts=(mount,)), parts, part.name, notes=toolkit.notes)

    def _base(self, system: str | None) -> Base:
        name = system or DEFAULT_SYSTEM
        make = partial(base_system, self._store, self._engine, name, self._packages)
        return self._once(("base", name), make)

    def _system(self, name: str | None) -> tuple[System, Part]:
        if name == HOST:
            system, part = host_system(installed_toolkits(self._store.context.settings))
            return with_loader_cache(self._store, self._engine(), with_user(system)), part
        system, part = self._base(name).provide(self._engine())
        return with_user(system), part
