"""Which CUDA a release of PyTorch, or of a package like it, was built for, by its own metadata."""

import re
from collections.abc import Iterable, Sequence

from cudabox.fetch.python_packages import PythonPackages, WouldDownloadError
from cudabox.model.errors import UnavailableError
from cudabox.model.versions import parse_version, series, version_order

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
    """Return those for this X.Y, then those for the rest of its major version, the newest first."""
    major, fitting = version_order(cuda)[0], {}
    for release in reversed(releases):
        built_for = cuda_of(index, name, release)
        if built_for is None or version_order(built_for)[0] < major:
            break
        if version_order(built_for)[0] == major:
            fitting[release] = abs(version_order(built_for)[1] - version_order(series(cuda))[1])
    return sorted(fitting, key=fitting.__getitem__)
