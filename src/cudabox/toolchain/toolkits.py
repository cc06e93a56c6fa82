"""What every source of toolkits provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cudabox.model.errors import UnavailableError
from cudabox.model.progress import Missing
from cudabox.model.record import Part


@dataclass(frozen=True)
class Toolkit:
    folder: Path  # in NVIDIA's layout
    part: Part


class ToolkitSource(Protocol):
    """The toolkits that have a recipe's components."""

    def available(self) -> list[str]:
        """Every X.Y that can be had, oldest first."""

    def resolve(self, requested: str) -> str:
        """The release that `12.4` or `12.4.1` stands for. Raises UnavailableError."""

    def missing(self, version: str) -> list[Missing]:
        """What `provide` would download for a resolved release."""

    def provide(self, version: str) -> Toolkit: ...


def not_available(problem: str, versions: Sequence[str]) -> UnavailableError:
    hint = f"these can be had: {', '.join(versions)}" if versions else "no other version can be had"
    return UnavailableError(problem, hint=hint)
