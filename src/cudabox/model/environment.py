"""What every sandbox looks like from inside, whatever the engine and the toolkit's source."""

from collections.abc import Mapping

CUDA_HOME = "/usr/local/cuda"
WORK = "/work"
HOME = "/home/cudabox"
PREFIX = "/cudabox/prefix"
PRIVATE = "/cudabox/step"  # what only this run of a step gets, such as certificates
HOSTNAME = "cudabox"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Part of every step's cache key: raise it when a step could tell the new sandbox from the old.
SANDBOX_VERSION = 4

# Stands for $JOBS until the step starts, so that the share of the cores is in no cache key.
JOBS = "\0JOBS\0"


# A step's stored tree is its /work, plus cudabox's own top-level names, which begin with this.
RESERVED_IN_TREE = ".cudabox-"
PREFIX_IN_TREE = f"{RESERVED_IN_TREE}prefix"


def place_of(name: str) -> str:
    """Return the path at which a step sees a name of its tree."""
    is_installed = name.partition("/")[0] == PREFIX_IN_TREE
    return PREFIX + name.removeprefix(PREFIX_IN_TREE) if is_installed else f"{WORK}/{name}"


def extra_toolkit_home(version: str) -> str:
    return f"/opt/cuda-{version}"


def shipped_variables(image_variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of `setup: as-shipped`: the image's, and those that a step needs."""
    return {"PATH": SYSTEM_PATH, **image_variables, "HOME": HOME, "TMPDIR": "/tmp", "JOBS": JOBS}


def sandbox_variables(cuda_version: str, setup: str) -> dict[str, str]:
    variables = {
        "PATH": f"{CUDA_HOME}/bin:{SYSTEM_PATH}",
        "CUDA_HOME": CUDA_HOME,
        "CUDA_VERSION": cuda_version,
        "HOME": HOME,
        "TMPDIR": "/tmp",
        "JOBS": JOBS,
        "LANG": "C.UTF-8",
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
    }
    if setup == "image":
        variables["LIBRARY_PATH"] = f"{CUDA_HOME}/lib64/stubs"
    return variables


RESERVED_VARIABLES = frozenset(sandbox_variables("", "bare"))
