"""Assemble a cell's toolchain (base system, CUDA toolkit, host compiler), and test it."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from cudabox.context.progress import Missing
from cudabox.engine.interface import Mount, System
from cudabox.fetch.conda import Channel
from cudabox.model.environment import (
    CUDA_HOME,
    extra_toolkit_home,
    sandbox_variables,
    shipped_variables,
)
from cudabox.model.errors import UnavailableError
from cudabox.model.once import Once
from cudabox.model.recipe import COMPILER_AXES, NO_TOOLKIT, HostMount
from cudabox.model.record import Part, ToolchainRecord
from cudabox.model.systems import DEFAULT_SYSTEM
from cudabox.model.toolkit_sources import SLIM, TOOLKIT_SOURCES, uses_images
from cudabox.model.versions import is_within
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.compilers.choice import choose_compiler
from cudabox.toolchain.compilers.conda import CondaCompilers
from cudabox.toolchain.interface import (
    Addition,
    Catalogue,
    Foundation,
    GetEngine,
    Spec,
    Supplier,
    SupplierOrder,
)
from cudabox.toolchain.self_test import self_test
from cudabox.toolchain.survey import survey
from cudabox.toolchain.systems.bases import require_fitting_machine
from cudabox.toolchain.systems.system_files import with_loader_cache
from cudabox.toolchain.toolkits.image_setup import adapt_image
from cudabox.toolchain.toolkits.libraries import Libraries
from cudabox.toolchain.versions import Versions

if TYPE_CHECKING:
    from cudabox.toolchain.tools.tools import Tools


@dataclass(frozen=True)
class Needs:
    """What all the toolchains of a run have in common."""

    toolkits: str
    image: str | None = None  # a template
    versions: Sequence[str] = ()  # as the matrix has them, so that one system can serve them all
    components: Sequence[str] = ()
    packages: Sequence[str] = ()
    extra_toolkits: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[HostMount] = ()

    def is_like(self, other: "Needs") -> bool:
        """Whether both get the same toolchain for the same cell."""
        if not uses_images(self.toolkits):  # only an image's system depends on the other versions
            other = replace(other, versions=self.versions)
        return self == other


@dataclass(frozen=True)
class Toolchain:
    """A working toolchain: the sandbox's system and variables, and what the record says of them."""

    system: System
    variables: Mapping[str, str]
    record: ToolchainRecord
    parts: dict[str, Part]  # what it was made of: os, toolkit, compiler and so on
    is_reproducible: bool  # whether its identity covers all that a step can see
    driver_requirement: str = ""
    wrapper: str = ""  # the compiler cache's key, since a step can see its wrappers


class Toolchains:
    """The toolchains of one run, all from one source of toolkits."""

    def __init__(self, store: Store, engine: GetEngine, needs: Needs) -> None:
        self._store = store
        self._engine = engine
        self._needs = needs
        self._once = Once()
        self._channel = channel = Channel(store)
        self.compilers = {name: CondaCompilers(store, channel, name) for name in COMPILER_AXES}
        self.libraries = Libraries(store, channel, needs.toolkits)
        # Versions resolve with what all cells share, since a cell's own entries depend on them.
        self.supplier = self._supplier(Spec(""))
        self.versions = Versions(store, self.supplier, self.compilers)

    def components(self, spec: Spec) -> tuple[str, ...]:
        return _union(self._needs.components, spec.supplies.components)

    def packages(self, spec: Spec) -> tuple[str, ...]:
        return _union(self._needs.packages, spec.supplies.packages)

    def _supplier(self, spec: Spec) -> Supplier:
        store, engine, needs = self._store, self._engine, self._needs
        components, packages = self.components(spec), self.packages(spec)

        def make() -> Supplier:
            order = SupplierOrder(self._channel, components, packages, needs.image, needs.versions)
            make_supplier = pkgutil.resolve_name(TOOLKIT_SOURCES[needs.toolkits].supplier)
            supplier: Supplier = make_supplier(store, engine, order)
            return supplier

        return self._once((components, packages), make)

    def catalogue(self, spec: Spec) -> Catalogue:
        """Return the toolkits that can be had with this cell's components."""
        return self._supplier(spec).catalogue(spec.os)

    def name(self, spec: Spec) -> str:
        """Return the toolchain's name in lock files, which covers all that decides its pins."""
        extras = [f"CUDA {each}" for each in sorted(set(self._needs.extra_toolkits.values()))]
        supplies = spec.supplies
        tools = [*supplies.tools, *([supplies.pip_label] if supplies.pip else [])]
        more = ", ".join([*self.packages(spec), *extras, *supplies.libraries, *tools])
        label = self.catalogue(spec).label
        return self._store.context.pins.for_machine(
            f"{spec.name_in_lock()} ({label}){f' and {more}' if more else ''}"
        )

    def check_resolved(self, spec: Spec) -> None:
        require_fitting_machine(self._store, self._needs.toolkits, spec.os)
        if problem := self.versions.problem(spec):
            raise problem

    def with_system(self, spec: Spec) -> Spec:
        """Return the spec with its `os` filled in, if the cell names none."""
        if spec.os or self.versions.problem(spec):
            return spec
        return replace(spec, os=self.supplier.system_of(spec.cuda))

    def missing(self, spec: Spec) -> list[Missing]:
        require_fitting_machine(self._store, self._needs.toolkits, spec.os)
        if self.versions.problem(spec):
            return []
        system = self.with_system(spec).os
        missing = self._supplier(spec).missing(spec.cuda, system)
        missing += self.libraries.missing(spec)
        for release in self._extra_toolkits(spec).values():
            missing += self._supplier(spec).missing_toolkit(*release)
        if spec.compiler:
            missing += self._missing_compiler(*spec.compiler, self.supplier.gcc_of(system))
        if spec.supplies.has_tools:
            missing += self.tools.missing(spec.supplies, self._system_name(spec))
        return missing

    def _missing_compiler(self, name: str, version: str, system_gcc: str | None) -> list[Missing]:
        """Return the compiler's download. `system_gcc` is None if the system's is not yet known."""
        is_system_gcc = name == "gcc" and system_gcc is not None and is_within(version, system_gcc)
        is_absent = system_gcc is not None and not is_system_gcc
        # A lock has no pin for a compiler that the system has, and the host needs no index.
        if is_absent or self._store.context.pins.pinned("compilers", f"{name} {version}"):
            return self.compilers[name].missing(version)
        if (name, version) == ("gcc", system_gcc):
            return []
        return [Missing(f"{name} {version}, if the system lacks it", None, is_certain=False)]

    def download(self, spec: Spec) -> None:
        self._store.context.stop.check()
        self.check_resolved(spec)
        self._supplier(spec).download(spec.cuda, self.with_system(spec).os)

    def provide(self, spec: Spec) -> Toolchain:
        self.check_resolved(spec)
        return self._once(spec, lambda: self._assemble(spec))

    def _extra_toolkits(self, spec: Spec) -> dict[str, tuple[str, str | None]]:
        """Return each extra toolkit's release and system, by its version as written."""
        extras = {}
        for version in sorted(self._needs.extra_toolkits.values()):
            release = self.versions.release(version, spec.os)
            extras[version] = release, spec.os or self.supplier.system_of(release)
        return extras

    @property
    def tools(self) -> "Tools":
        from cudabox.toolchain.tools.tools import Tools

        return self._once(Tools, lambda: Tools(self._store, self._channel))

    def _system_name(self, spec: Spec) -> str:
        """Return the name of the cell's system, or of its image if no `os` tells the system."""
        system = self.with_system(spec).os
        return system or self.supplier.catalogue(None).label.replace("{cuda}", spec.cuda)

    def _assemble(self, spec: Spec) -> Toolchain:
        store, engine, needs = self._store, self._engine(), self._needs
        supplier = self._supplier(spec)
        base = supplier.foundation(spec.cuda, self.with_system(spec).os)
        as_shipped = spec.setup == "as-shipped" and base.image is not None
        variables = sandbox_variables(spec.cuda, spec.setup)
        if as_shipped:
            variables = shipped_variables(base.image_variables or {})
        bare = sandbox_variables("", "bare")
        contents = survey(store, engine, base.system, variables if as_shipped else bare)
        system = replace(base.system, libraries=contents.libraries)
        folders = contents.loader_folders
        if base.image:
            system, folders = adapt_image(base, system, contents, spec, self.components(spec))
        choice = choose_compiler(
            spec, system, contents, self.compilers, as_is=as_shipped, is_slim=needs.toolkits == SLIM
        )
        system = choice.system
        if spec.setup == "image":
            folders = (*folders, f"{CUDA_HOME}/lib64")
        if folders != contents.loader_folders:
            system = with_loader_cache(store, engine, system, folders)
        os = base.os or contents.os
        title = f"CUDA {spec.cuda} with {choice.compiler or 'no compiler'} on {os}"
        # An incompatible compiler is a result only if the recipe chose a part of the pair.
        may_clash = bool(spec.compiler or base.image or os != DEFAULT_SYSTEM)
        clash = self_test(store, engine, system, variables, title, choice.compiler, may_clash)
        if contents.nvcc is None or choice.compiler is None:
            raise UnavailableError(f"{title} does not tell its version")
        libraries = self.libraries.add(engine, spec, system, contents, variables)
        system = libraries.system
        parts = {**base.parts, **({"compiler": choice.part} if choice.part else {})}
        parts |= libraries.parts
        mounts = [Mount(each.source, each.target) for each in needs.mounts]
        for version, release in self._extra_toolkits(spec).items():
            toolkit = supplier.toolkit(*release)
            parts[f"toolkit {version}"] = toolkit.part
            mounts.append(Mount(toolkit.folder, extra_toolkit_home(version), toolkit.part.digest))
        tools = Addition({})
        if spec.supplies.has_tools:
            tools = self.tools.add(spec.supplies, self._system_name(spec), engine, system)
        parts |= tools.parts
        mounts += tools.mounts
        if spec.setup == NO_TOOLKIT:
            system = _without_toolkit(system, base)
        digests = {name: part.digest for name, part in parts.items()}
        record = ToolchainRecord(
            id=digest_of(digests, spec.setup, str(choice.compiler))[:32],
            toolkits=needs.toolkits,
            cuda=spec.cuda,
            nvcc=contents.nvcc,
            compiler=str(choice.compiler),
            os=os,
            setup=spec.setup,
            tools=tools.label,
            image=base.image,
            notes=(*base.notes, *choice.notes, *libraries.notes, *tools.notes),
            clash=clash,
            libraries=libraries.versions,
            machine=store.context.machine,
        )
        return Toolchain(
            system.with_mounts(*mounts),
            spec.supplies.over(variables),
            record,
            parts,
            is_reproducible=not (system.is_host or needs.mounts),
            driver_requirement=(base.image_variables or {}).get("NVIDIA_REQUIRE_CUDA", ""),
        )


def _without_toolkit(system: System, base: Foundation) -> System:
    if base.image or system.is_host:
        problem = f"`setup: {NO_TOOLKIT}` cannot take the toolkit out of {base.image or 'the host'}"
        raise UnavailableError(problem, hint="use --toolkits slim, and another `os` than host")
    mounts = tuple(each for each in system.mounts if each.target != CUDA_HOME)
    return replace(system, mounts=mounts, hidden=system.hidden | {CUDA_HOME})


def _union(common: Sequence[str], own: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({*common, *own}) if own else common)
