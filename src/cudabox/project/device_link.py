"""For `cudabox init`: find out whether CUDA sources need relocatable device code (-rdc)."""

import re
from collections.abc import Iterator, Sequence

from cudabox.project.files import Code, ProjectFiles

_DEVICE_FUNCTION = r"__device__\b[^;{}()=]*?\b(\w+)\s*\([^;{}]*\)[\s\w]*"  # the group is its name
_DEFINITION = re.compile(_DEVICE_FUNCTION + r"\{")
_DECLARATION = re.compile(_DEVICE_FUNCTION + ";")


def needs_device_link(project: ProjectFiles, units: Sequence[Code]) -> bool:
    """Whether device code launches a kernel, or uses a variable or function of another file.

    -rdc is no safe default: it makes variables of the same name in two files clash.
    """
    units = [each for each in units if each.name.endswith(".cu")]
    texts = {u.name: "\n".join(c.bare for c in project.with_includes([u])) for u in units}
    for text in texts.values():
        if re.search(r"\bextern\s+__(device|constant|managed)__\b(?!\s+__shared__)", text):
            return True
        if any("<<<" in body for body in _kernel_bodies(text)):
            return True
    defined = {name: set(_DEFINITION.findall(text)) for name, text in texts.items()}
    undefined = (set(_DECLARATION.findall(text)) - defined[name] for name, text in texts.items())
    return bool(set().union(*undefined) & set().union(*defined.values()))


def _kernel_bodies(text: str) -> Iterator[str]:
    for head in re.finditer(r"__global__\b[^;{}]*(?=\{)", text):
        depth = 0
        for brace in re.compile("[{}]").finditer(text, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                yield text[head.end() : brace.end()]
                break
