"""What can be asked of the toolchain in which a failure happened."""

from dataclasses import dataclass

from cudabox.knowledge.providers import Missing, Provider


@dataclass(frozen=True)
class Nvcc:
    path: str
    real_path: str
    has_profile: bool


class Witness:
    """Answers questions about a toolchain. This base class stands for a bare log, and knows
    nothing.

    None always means that there is no telling.
    """

    cuda: str | None = None

    def locate(self, name: str) -> list[str] | None:
        """The paths that end in this name, in the toolkits, the system and /work."""
        return None

    def has_own(self, missing: Missing, provider: Provider) -> bool:
        """Whether the source is seen to make it, or to have an empty submodule for it."""
        return False

    def defining(self, symbol: str) -> list[str] | None:
        """The libraries of the toolkit and the system that define it."""
        return None

    def declaring(self, name: str) -> dict[str, bool]:
        """For each toolkit of the run, whether its headers have it."""
        return {}

    def nvccs(self) -> list[Nvcc] | None:
        """Return each nvcc on the step's PATH, in order."""
        return None
