"""The values of the `toolkits` setting. A new one is a module with a `Supplier` and a row here."""

from dataclasses import dataclass

SLIM = "slim"
NVIDIA = "nvidia"


@dataclass(frozen=True)
class ToolkitSource:
    supplier: str  # `module:callable`, which is imported only if it is used
    uses_images: bool = False  # each toolkit comes with its system, in a container image
    is_installed: bool = False  # on this machine, so it is neither downloaded nor pinned
    gigabytes_needed: int = 5  # of free disk, below which `doctor` warns


TOOLKIT_SOURCES = {
    SLIM: ToolkitSource("cudabox.toolchain.toolkits.folder_supplier:slim_supplier"),
    NVIDIA: ToolkitSource(
        "cudabox.toolchain.toolkits.image_supplier:ImageSupplier",
        uses_images=True,
        gigabytes_needed=30,
    ),
    "host": ToolkitSource(
        "cudabox.toolchain.toolkits.folder_supplier:host_supplier", is_installed=True
    ),
}


def uses_images(source: str) -> bool:
    return TOOLKIT_SOURCES[source].uses_images


def is_installed(source: str) -> bool:
    return TOOLKIT_SOURCES[source].is_installed
