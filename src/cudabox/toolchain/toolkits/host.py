"""`toolkits: host`: the toolkits that are installed on this machine."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cudabox.context.progress import Missing
from cudabox.context.settings import Settings
from cudabox.model.components import COMPONENTS
from cudabox.model.errors import UnavailableError
from cudabox.model.record import Part
from cudabox.model.versions import is_within, version_order
from cudabox.store.store import state_of
from cudabox.toolchain.interface import Catalogue, Toolkit, not_available
from cudabox.toolchain.packages import series_of


def installed_toolkits(settings: Settings) -> Iterator[Path]:
    """Yield each toolkit's folder: those in or under the settings' folders, then the usual ones."""
    named = [path for top in settings.toolkit_dirs for path in (top, *sorted(top.glob("*")))]
    for folder in (*named, *sorted(Path("/usr/local").glob("cuda*")), Path("/opt/cuda")):
        if os.path.isfile(folder / "bin/nvcc"):
            yield folder.resolve()


def toolkit_version(folder: Path) -> str | None:
    """Return X.Y.Z where the toolkit says which patch release it is, and otherwise X.Y."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stated = json.loads((folder / "version.json").read_bytes())["cuda"]["version"]
        # Some releases put a build number, such as 12.1.20230419, in place of the patch.
        if match := re.match(r"\d+\.\d+(\.\d{1,2}(?!\d))?", stated):
            return match[0]
    with suppress(OSError):
        header = (folder / "include/cuda.h").read_text(errors="replace")
        if match := re.search(r"#define\s+CUDA_VERSION\s+(\d+)", header):
            return f"{int(match[1]) // 1000}.{int(match[1]) % 1000 // 10}"
    return None


class HostToolkits(Catalogue):
    label = "host"

    def __init__(self, settings: Settings, components: Sequence[str]) -> None:
        self._components = components
        self._folders: dict[str, Path] = {}
        for folder in installed_toolkits(settings):
            if version := toolkit_version(folder):
                self._folders.setdefault(version, folder)

    def series(self) -> list[str]:
        return series_of(self._usable())

    def _missing_components(self, version: str) -> list[str]:
        def has(name: str) -> bool:
            return any((self._folders[version] / file).exists() for file in COMPONENTS[name].files)

        return [name for name in self._components if not has(name)]

    def _usable(self) -> list[str]:
        """Return the installed versions that have all the recipe's components, oldest first."""
        versions = sorted(self._folders, key=version_order)
        return [version for version in versions if not self._missing_components(version)]

    def releases(self, within: str) -> list[str]:
        return [each for each in self._usable() if is_within(each, within)]

    def find(self, requested: str) -> str | None:
        return next(reversed(self.releases(requested)), None)

    def explain(self, requested: str) -> UnavailableError:
        for version, folder in self._folders.items():
            if is_within(version, requested):
                lacking = ", ".join(self._missing_components(version))
                return not_available(f"the toolkit in {folder} has no {lacking}", self._usable())
        problem = f"CUDA {requested} is not installed here"
        if not self._folders:
            return UnavailableError(problem, hint="name a toolkit's folder in CUDABOX_TOOLKIT_DIRS")
        return not_available(problem, self._usable())

    def missing(self, version: str) -> list[Missing]:
        return []

    def provide(self, version: str) -> Toolkit:
        folder = self._folders[version]
        return Toolkit(folder, Part(str(folder), state_of(folder)))
