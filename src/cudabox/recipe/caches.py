"""Resolve and check a step's `caches`: the sandbox folders whose content is kept between runs."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from cudabox.model.environment import HOME, PREFIX, RESERVED_IN_TREE, WORK
from cudabox.model.errors import UsageError
from cudabox.model.recipe import Recipe, Step

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/var", "/run")
_SANDBOX = ("/tmp", "/proc", "/dev", "/sys", "/.cudabox", posixpath.dirname(PREFIX))
_HINT = "choose a folder of its own, such as ~/.cache/NAME, /data, or data for /work/data"


def cache_places(
    recipe: Recipe, step: Step, written: Sequence[str], programs: Sequence[str]
) -> list[str]:
    """Return the caches' absolute paths. `programs` are the folders on the toolchain's PATH."""
    places: list[str] = []
    for text in written:
        absolute = HOME + text[1:] if text.partition("/")[0] == "~" else posixpath.join(WORK, text)
        place = PurePosixPath("/" + posixpath.normpath(absolute).lstrip("/"))
        reserved = (*_SYSTEM, *_SANDBOX, *(each.target for each in recipe.mounts), *places)
        clashes = [each for each in reserved if place.is_relative_to(each)]
        uncoverable = (WORK, HOME, *reserved, *programs)  # a cache above these would hide them
        clashes += [each for each in uncoverable if PurePosixPath(each).is_relative_to(place)]
        if str(place).startswith(f"{WORK}/{RESERVED_IN_TREE}"):
            clashes.append("a name that cudabox keeps for itself")
        if clashes:
            message = f"the cache `{text}` overlaps {clashes[0]}"
            raise UsageError(message, hint=_HINT, where=step.where)
        places.append(str(place))
    return places
