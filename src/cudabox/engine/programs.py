"""Find the program behind an engine, such as bwrap, and check that it is new enough."""

import re
import shutil
import subprocess
from collections.abc import Callable

from cudabox.model.errors import CudaboxError, EngineError
from cudabox.model.versions import version_order

OLDEST = {
    "Docker": "19.03",  # the first whose API can ask for a GPU
    "Podman": "4.3",  # Debian 12's, and the oldest that has been tried
    "Apptainer": "1.2",  # the first that can do without the site's bind paths and ~/.apptainer
    "SingularityCE": "4.0",  # the first that can be told to stay out of its OCI mode
    "bwrap": "0.4",  # the first with --json-status-fd
    "proot": "5.3",
}
_VERSION = re.compile(r"\d+(\.\d+)+")


def output_of(*command: str, timeout: float | None = None) -> str:
    """Return a command's standard output, or "" if it cannot start or times out."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=timeout).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def version_of(program: str) -> str:
    found = _VERSION.search(output_of(program, "--version"))
    return found[0] if found else "of no known version"


def require_new_enough(product: str, version: str) -> None:
    """Raise if this version is too old. One with no number, as built from source, passes."""
    number, oldest = _VERSION.match(version), OLDEST[product]
    if number and version_order(number[0]) < version_order(oldest):
        message = f"{product} {version} is too old: cudabox needs {oldest} or later"
        raise EngineError(message, hint="upgrade it, or use another --engine")


def find_program(name: str, fetch: Callable[[], str]) -> str:
    """Return this machine's program if it is new enough, and else the one that `fetch` gets."""
    program = shutil.which(name)
    version = version_of(program) if program else ""
    if program and version_order(version) >= version_order(OLDEST[name]):
        return program
    try:
        return fetch()
    except CudaboxError as error:
        remedy = f"install {name} {OLDEST[name]} or later"
        if program is None:
            error.hint = f"{error.hint}, or {remedy}" if error.hint else remedy
            raise
        message = f"{name} {version} at {program} is too old, and {error.message}"
        raise EngineError(message, hint=remedy) from None
