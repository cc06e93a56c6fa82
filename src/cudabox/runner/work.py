"""What a session needs to know of the cells that it runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from cudabox.context.progress import Missing
from cudabox.fetch.sources.folders import Omission
from cudabox.model.record import Split
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.tree import Plan, Root

if TYPE_CHECKING:  # a dry run imports nothing that only running needs
    from cudabox.runner.step.steps import State


class Work(Protocol):
    """The cells to run: those of a recipe, or those that a bundle has left."""

    @property
    def task(self) -> Task: ...

    @property
    def plan(self) -> Plan: ...

    @property
    def split(self) -> Split | None:
        """How the matrix was cut, if this is a shard of it."""

    @property
    def omissions(self) -> Mapping[str, Omission]:
        """The user's files that are not in /work, as far as the sources have been read."""

    def notes(self) -> list[str]:
        """Return what to know of the run as a whole."""

    def downloads(self) -> list[Missing]:
        """Return what `prepare` is certain to download."""

    def head_starts(self) -> Sequence[Callable[[], object]]:
        """Return the parts of `prepare` that can go ahead in the background."""

    def prepare(self, root: Root) -> "State":
        """Provide the toolchain and the files from which a root's first steps start."""
