"""Which of Debian's packages has a program, a header or a library that a build asks for."""

import re
from dataclasses import dataclass, field
from functools import cache

import yaml

from cudabox.knowledge.cuda_index import DATA

_NOTHING = "(?!)"


@dataclass(frozen=True)
class SystemPackage:
    """A row of data/system_packages.yaml, which explains the fields."""

    package: str
    programs: list[str] = field(default_factory=list)
    tool: str = ""
    flags: str = ""
    headers: str = _NOTHING
    libraries: str = _NOTHING
    modules: str = _NOTHING
    words: str = _NOTHING


@cache
def system_packages() -> list[SystemPackage]:
    rows = yaml.safe_load((DATA / "system_packages.yaml").read_text())
    return [SystemPackage(**row) for row in rows]


def package_with_program(name: str) -> str | None:
    return next((e.package for e in system_packages() if name in e.programs), None) or None


def tool_with_program(name: str) -> str | None:
    """Return the entry of `tools` that has it, for a system that takes no packages."""
    return next((e.tool for e in system_packages() if name in e.programs), None) or None


def package_with_header(path: str) -> str | None:
    return next((e.package for e in system_packages() if re.fullmatch(e.headers, path)), None)


def package_with_library(name: str) -> str | None:
    return next((e.package for e in system_packages() if re.fullmatch(e.libraries, name)), None)
