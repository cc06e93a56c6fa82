"""Let a patched build file find the toolkit's folder, since the user may not have set CUDA_HOME."""

import ast
import re

from cudabox.mend.patching.dialects import Dialect
from cudabox.mend.patching.files import AS_BYTES
from cudabox.mend.patching.python_scripts import split_before, with_import
from cudabox.model.environment import CUDA_HOME
from cudabox.project.readers.cmake import cmake_commands

# The patch's variable for the folder. Setting CUDA_HOME itself would override a later `?=`.
FOUND = "FOUND_CUDA_HOME"
FILE_HEAD = re.compile(r"(?:(?:#.*|set -\w+(?: pipefail)?)\n)*")  # comments, and `set -e`

# Each definition takes CUDA_HOME, or else the toolkit of the nvcc on PATH, or else the default.
# An nvcc on PATH may be a link into its toolkit, or to ccache.
FOUND_BY_THE_SHELL = (
    '${CUDA_HOME:-$(readlink -f "$(command -v nvcc)"'
    f" | grep -Po '.*(?=/bin/nvcc$)' || echo {CUDA_HOME})}}"
)
_DEFINITIONS: dict[Dialect, str] = {
    "shell": f"{FOUND}={FOUND_BY_THE_SHELL}\n",
    "make": "NVCC_ON_PATH := $(filter %/bin/nvcc,$(realpath $(shell which nvcc 2>/dev/null)))\n"
    f"{FOUND} := $(or $(CUDA_HOME),$(NVCC_ON_PATH:/bin/nvcc=),{CUDA_HOME})\n",
    "cmake": "find_program(FOUND_NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin)\n"
    'get_filename_component(REAL_NVCC "${FOUND_NVCC}" REALPATH)\n'
    f"set({FOUND} {CUDA_HOME})\n"
    'if(REAL_NVCC MATCHES "(.*)/bin/nvcc$")\n'
    f'  set({FOUND} "${{CMAKE_MATCH_1}}")\n'
    "endif()\n",
    "python": f"import shutil\n{FOUND} = (\n"
    '    os.environ.get("CUDA_HOME")\n'
    '    or os.path.realpath(shutil.which("nvcc") or "").rpartition("/bin/nvcc")[0]\n'
    f'    or "{CUDA_HOME}"\n'
    ")\n",
}


def without_definition(text: str, dialect: Dialect) -> str:
    """Remove an earlier edit's definition of `FOUND`, so that the next edit cannot disturb it."""
    return text.replace(_DEFINITIONS.get(dialect, ""), "")


def with_definition(text: str, dialect: Dialect) -> str:
    """Define `FOUND` ahead of its uses, if the file has any."""
    if FOUND not in text:
        return text
    if dialect == "python":
        line = text.count("\n", 0, text.index(FOUND)) + 1
        body = ast.parse(text.encode(AS_BYTES)).body
        user = next(each for each in body if (each.end_lineno or 0) >= line)
        before, rest = split_before(user, text)
        return with_import("os", before + _DEFINITIONS[dialect]) + rest
    if dialect == "cmake":
        ends = (each.end() for each in cmake_commands(text, "cmake_minimum_required"))
        at = next((end for end in ends if end <= text.index(FOUND)), 0)
    else:
        at = head.end() if (head := FILE_HEAD.match(text)) else 0
    return text[:at] + _DEFINITIONS[dialect] + text[at:]


def with_fallback(old: str, new: str, dialect: Dialect, *, is_folder: bool = False) -> str:
    """Return make or shell code that gives the path `old` if it exists, and `new` otherwise."""
    if not old:
        return new
    if dialect == "make":
        path = old.strip("\"'")
        test = f"wildcard {path}" if is_folder or "/" in old else f"shell which {old} 2>/dev/null"
        return f"$(or $({test}),{new})"
    test = f"ls -d {old} 2>/dev/null" if is_folder else f"command -v {old}"
    return f"$({test} || echo {new})"
