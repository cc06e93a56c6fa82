"""Tell from its metadata which CUDA a release of PyTorch, or a similar package, was built for."""

import re
from collections.abc import Iterable, Sequence

from cudabox.fetch.python_packages import PythonPackages, WouldDownloadError
from cudabox.model.errors import UnavailableError
from cudabox.model.versions import parse_version, series, version_order

# As in `Requires-Dist: nvidia-cuda-runtime-cu12==12.4.127`.
_CUDA_IN_METADATA = re.compile(
    r"(?mi)^Requires-Dist: (?:nvidia[-_]cuda[-_](?:runtime|nvrtc)(?:[-_]cu\d+)?"
    r"|cuda[-_]toolkit(?:\[.*\])?)"
    r"[ (]*==\s*(\d+\.\d+)"
)


def newest_of_each_series(versions: Iterable[str]) -> list[str]:
    """Return one final release for each X.Y, oldest first."""
    public = {each.partition("+")[0] for each in versions}
    final = sorted(filter(parse_version, public), key=version_order)
    return list({series(each): each for each in final}.values())


def cuda_of(index: PythonPackages, name: str, version: str) -> str | None:
    """Return the X.Y of the CUDA runtime that a release asks for."""
    try:
        found = _CUDA_IN_METADATA.search(index.metadata_of_release(name, version))
    except WouldDownloadError:
        message = f"{index.label} tells what {name} {version} needs only with the whole wheel"
        raise UnavailableError(message) from None
    return found[1] if found else None


def releases_for_cuda(
    index: PythonPackages, name: str, releases: Sequence[str], cuda: str
) -> list[str]:
    """Return the releases built for this major CUDA: the nearest X.Y first, and then the newest."""
    major = version_order(cuda)[0]
    distance = {}  # of each release's minor CUDA version from the wanted one
    for release in reversed(releases):
        built_for = version_order(cuda_of(index, name, release) or "")
        if not built_for or built_for[0] < major:
            break
        if built_for[0] == major:
            distance[release] = abs(built_for[1] - version_order(series(cuda))[1])
    return sorted(distance, key=distance.__getitem__)
