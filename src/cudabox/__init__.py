"""Build and run a CUDA project across toolkits, flags and environments, in sandboxes."""

from typing import TYPE_CHECKING

from cudabox.model.errors import CudaboxError

if TYPE_CHECKING:
    from cudabox.api import read_record, run

__version__ = "0.1.0"
__all__ = ["CudaboxError", "__version__", "read_record", "run"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `cudabox --help` stays quick.
    if name in __all__:
        from cudabox import api

        return getattr(api, name)
    raise AttributeError(f"module 'cudabox' has no attribute {name!r}")
