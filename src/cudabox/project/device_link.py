"""Whether device code calls across files or starts kernels, which takes -rdc."""

import re
from collections.abc import Iterator, Sequence

from cudabox.project.files import Code, ProjectFiles

_DEVICE_FUNCTION = re.compile(r"__device__\b[^;{}()=]*?\b(\w+)\s*\([^;{}]*\)[\s\w]*\{")


def needs_device_link(project: ProjectFiles, units: Sequence[Code]) -> bool:
    """Without need, -rdc would make two files' variables of one name clash."""
    units = [each for each in units if each.name.endswith(".cu")]
    texts = {u.name: "\n".join(c.bare for c in project.with_includes([u])) for u in units}
    for text in texts.values():
        if re.search(r"\bextern\s+__(device|constant|managed)__\b(?!\s+__shared__)", text):
            return True
        if any("<<<" in body for body in _kernel_bodies(text)):
            return True
    defined = {name: set(_DEVICE_FUNCTION.findall(text)) for name, text in texts.items()}
    anywhere = set().union(*defined.values())
    return any(_declared(text) & (anywhere - defined[name]) for name, text in texts.items())


def _kernel_bodies(text: str) -> Iterator[str]:
    for head in re.finditer(r"__global__\b[^;{}]*(?=\{)", text):
        depth = 0
        for brace in re.compile("[{}]").finditer(text, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                yield text[head.end() : brace.end()]
                break


def _declared(text: str) -> set[str]:
    return set(re.findall(r"__device__\b[^;{}()=]*?\b(\w+)\s*\([^;{}]*\)[\s\w]*;", text))
