"""What a cell asks of its toolchain, and what every source of toolkits provides."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cudabox.context.progress import Missing
from cudabox.engine.interface import Engine, Mount, System
from cudabox.fetch.conda import Channel
from cudabox.model.environment import sandbox_variables
from cudabox.model.errors import NetworkError, UnavailableError
from cudabox.model.recipe import Cell
from cudabox.model.record import Part
from cudabox.model.supplies import Supplies
from cudabox.recipe.supplies import supplies_of

# Opens the engine on its first call, since listing cells needs none.
GetEngine = Callable[[], Engine]


@dataclass(frozen=True)
class Spec:
    """The toolchain that a cell asks for."""

    cuda: str
    os: str | None = None  # None leaves it to the source of toolkits
    setup: str = "bare"  # how much of CUDA is set up in the environment
    compiler: tuple[str, str] | None = None  # such as gcc and 13
    # The cell's components, packages and tools.
    supplies: Supplies = field(default_factory=Supplies)

    @classmethod
    def of(cls, cell: Cell) -> "Spec":
        compiler = next(iter(cell.compilers), None)
        cuda, setup = cell.text("cuda") or "", cell.text("setup") or "bare"
        return cls(cuda, cell.text("os"), setup, compiler, supplies_of(cell))

    @property
    def variables(self) -> dict[str, str]:
        """Return the sandbox's variables. An image as shipped has its own instead."""
        return self.supplies.over(sandbox_variables(self.cuda, self.setup))

    def __str__(self) -> str:
        """Return a label for people, which may be reworded at any time."""
        return self.name_in_lock()

    def name_in_lock(self) -> str:
        """Return the text by which lock files know this toolchain, which must never change."""
        compiler = f" with {' '.join(self.compiler)}" if self.compiler else ""
        system = f" on {self.os}" if self.os else ""
        setup = " as shipped" if self.setup == "as-shipped" else ""
        return f"CUDA {self.cuda}{compiler}{system}{setup}"


@dataclass(frozen=True)
class Toolkit:
    folder: Path  # in NVIDIA's layout
    part: Part
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Foundation:
    """A base system with its packages and a toolkit, before the host compiler is chosen."""

    system: System
    parts: Mapping[str, Part]
    os: str | None  # None if only the system itself can tell
    image: str | None = None
    image_variables: Mapping[str, str] | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Addition:
    """What a cell's tools put into its toolchain."""

    parts: Mapping[str, Part]
    mounts: Sequence[Mount] = ()
    notes: Sequence[str] = ()
    label: str = ""  # what was asked for, with its versions


class Catalogue(Protocol):
    """The available versions of a toolkit or a compiler."""

    label: str  # names all that its answers depend on, but no URL; lock files store it

    def series(self) -> list[str]:
        """Return what a range chooses from, oldest first: X.Y for CUDA, X for a compiler."""

    def releases(self, within: str) -> list[str]:
        """Return one series' listed releases, in any order. `find` may still refuse one."""

    def find(self, requested: str) -> str | None:
        """Return the release that `12.4` or `12.4.1` stands for."""

    def is_large(self, requested: str) -> bool:
        """Whether its download is so large that only an explicit request should choose it."""
        return False

    def explain(self, requested: str) -> UnavailableError:
        """Return the error for a version that `find` did not find."""


@dataclass(frozen=True)
class SupplierOrder:
    """What a source of toolkits is asked to supply."""

    channel: Channel
    components: Sequence[str]
    packages: Sequence[str]
    image: str | None  # a template
    versions: Sequence[str]  # as the matrix has them, so that one system can serve them all


class Supplier(Protocol):
    """A source of toolkits. `cuda` is a release that its catalogue found."""

    def catalogue(self, system: str | None) -> Catalogue: ...

    def system_of(self, cuda: str) -> str | None:
        """Return the system of a cell that names none."""

    def missing(self, cuda: str, system: str | None) -> list[Missing]:
        """Return what `foundation` would download."""

    def missing_toolkit(self, cuda: str, system: str | None) -> list[Missing]: ...

    def gcc_of(self, system: str | None) -> str | None:
        """Return the major version of a system's gcc, where that is known without a download."""

    def download(self, cuda: str, system: str | None) -> None:
        """Do the part of `foundation` that can go ahead while a base system installs."""

    def foundation(self, cuda: str, system: str | None) -> Foundation: ...

    def toolkit(self, cuda: str, system: str | None) -> Toolkit:
        """Return the toolkit alone, for `extra-toolkits`."""


def alternatives(catalogue: Catalogue) -> list[str]:
    """List the available series for an error's hint. A network error only shortens the list."""
    found = []
    with suppress(NetworkError):
        for each in catalogue.series():
            with suppress(NetworkError):
                if catalogue.find(each):
                    found.append(each)
    return found


def not_available(problem: str, versions: Sequence[str]) -> UnavailableError:
    hint = f"these can be had: {', '.join(versions)}" if versions else "no other version can be had"
    return UnavailableError(problem, hint=hint)
