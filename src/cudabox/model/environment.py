"""The paths and variables that a step sees in every sandbox, whatever the engine or toolkit."""

from collections.abc import Mapping

CUDA_HOME = "/usr/local/cuda"
WORK = "/work"
HOME = "/home/cudabox"
PREFIX = "/cudabox/prefix"
PRIVATE = "/cudabox/step"  # files for this one run of a step, such as certificates
HOSTNAME = "cudabox"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Part of every step's cache key: raise it when a step could tell the new sandbox from the old.
SANDBOX_VERSION = 4

# A placeholder for $JOBS until the step starts, which keeps the number of cores out of cache keys.
JOBS = "\0JOBS\0"

# The cache stores a step's /work as a tree. Top-level names with this prefix are not in /work.
RESERVED_IN_TREE = ".cudabox-"
PREFIX_IN_TREE = f"{RESERVED_IN_TREE}prefix"


def place_of(name: str) -> str:
    """Return the path in the sandbox for a name in a step's stored tree."""
    is_in_prefix = name.partition("/")[0] == PREFIX_IN_TREE
    return PREFIX + name.removeprefix(PREFIX_IN_TREE) if is_in_prefix else f"{WORK}/{name}"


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
    if setup == "image":  # imitate NVIDIA's devel images
        variables["LIBRARY_PATH"] = f"{CUDA_HOME}/lib64/stubs"
    return variables


RESERVED_VARIABLES = frozenset(sandbox_variables("", "bare"))
