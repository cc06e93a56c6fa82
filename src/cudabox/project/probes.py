"""Recognise probes: the small programs with which a build tests its compiler or finds a GPU.

`init --try` and `fix` must not count a build that compiles only these as a success.
"""

import re

from cudabox.project.files import UNITS, Code, ProjectFiles
from cudabox.project.readers.cmake import CMAKE_FILES, cmake_commands

_LONGEST_PROBE = 80  # lines
_EMPTY_KERNEL = re.compile(r"__global__[^;{}]*\{\s*\}")
_NAMED_AS_PROBE = re.compile(
    r"(?i)(?<![a-z])(probe|conftest|(detect|check|has|have|get|query|find)[_-]?"
    r"(cuda|gpu|nvcc|arch|device|compute|sm(?![a-z]))|(cuda|gpu|device)[_-]?(detect|check|query))"
    r"[^/]*$"
)
# Host code that tests for a header or a function, or that must not compile: checks/regex.c,
# have_numa.c, reject_char.cpp.
_HOST_TEST = re.compile(
    r"(?i)(^|/)((checks?|probes?|config(ure|\.tests)|(compile[_-])?fail)/"
    r"|(check|has|have|try|reject|(must|should)[_-]fail)[_-][^/]*$)"
)
_TEST_FOLDER = re.compile(r"(?i)(^|/)(features?|config|cmake)/")  # if it has a `main`


def tests_of_the_machine(project: ProjectFiles) -> set[str]:
    """Return the sources that look like a probe, or that CMake only tries to compile."""
    scripts = "\n".join(map(project.script, project.named(CMAKE_FILES)))
    calls = (each["arguments"] for each in cmake_commands(scripts, "try_compile|try_run"))
    paths = (re.sub(r".*\}/?", "", each) for each in re.findall(r'[^\s"]+', " ".join(calls)))
    tried = {project.named_in_log(each) for each in paths if each.endswith(UNITS)}
    return {name for name, code in project.code.items() if _is_probe(code) or name in tried}


def _is_probe(code: Code) -> bool:
    """A probe is a short program with the name or folder of one, or with only empty kernels."""
    if code.text.count("\n") > _LONGEST_PROBE:
        return False
    is_host_code = code.name.endswith(UNITS) and not code.name.endswith(".cu")
    if not code.defines("main"):
        return is_host_code and _HOST_TEST.search(code.name) is not None
    kernels = code.bare.count("__global__")
    has_only_empty_kernels = kernels > 0 and kernels == len(_EMPTY_KERNEL.findall(code.bare))
    is_host_test = is_host_code and any(e.search(code.name) for e in (_HOST_TEST, _TEST_FOLDER))
    return bool(has_only_empty_kernels or is_host_test or _NAMED_AS_PROBE.search(code.name))
