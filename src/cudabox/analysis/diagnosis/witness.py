"""The interface through which a diagnosis inspects the toolchain in which a step failed."""

from dataclasses import dataclass

from cudabox.knowledge.providers import Missing, Provider


@dataclass(frozen=True)
class Nvcc:
    path: str
    real_path: str
    has_profile: bool  # whether nvcc.profile, through which nvcc finds its toolkit, is beside it


class Witness:
    """Answers None for "unknown". This base class knows nothing, and serves for a bare log."""

    cuda: str | None = None

    def locate(self, name: str) -> list[str] | None:
        """Return the paths that end in this name, in the toolkits, the system and /work."""
        return None

    def has_own(self, missing: Missing, provider: Provider) -> bool:
        """Tell whether the project seems to build it, or has an empty submodule for it."""
        return False

    def defining(self, symbol: str) -> list[str] | None:
        """Return the libraries of the toolkit and the system that define the symbol."""
        return None

    def declaring(self, name: str) -> dict[str, bool]:
        """Tell, for each toolkit of the run, whether its headers declare the name."""
        return {}

    def nvccs(self) -> list[Nvcc] | None:
        """Return each nvcc on the step's PATH, in order."""
        return None
