"""How many GPUs a step needs, and of which architectures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cudabox.model.errors import UsageError
from cudabox.model.versions import Range

_ARCHITECTURE = re.compile(r"(?i)(?:sm_?)?([1-9][0-9]?)\.?([0-9])[af]?")  # sm_90a, 90 or 9.0


@dataclass(frozen=True)
class GpuNeed:
    count: int = 1
    archs: tuple[str, ...] = ()  # such as sm_90 or ">=sm_80"; a GPU must match one of them

    @classmethod
    def parse(cls, count: str, archs: Sequence[str], where: str) -> "GpuNeed":
        if not re.fullmatch(r"[1-9][0-9]{0,3}", count):
            message, hint = f"`{count}` is not a number of GPUs", "give a whole number, 1 or more"
            raise UsageError(message, hint=hint, where=where)
        for arch in archs:
            if _as_range(arch) is None:
                hint = 'write sm_90 for that one alone, or ">=sm_80" for a range'
                raise UsageError(f"`{arch}` is not an architecture", hint=hint, where=where)
        return cls(int(count), tuple(archs))

    def fits(self, arch: str) -> bool:
        number = arch.removeprefix("sm_")
        return not self.archs or any(number in (_as_range(each) or ()) for each in self.archs)

    def __str__(self) -> str:
        gpus = "a GPU" if self.count == 1 else f"{self.count} GPUs"
        return f"{gpus} ({' or '.join(self.archs)})" if self.archs else gpus


def _as_range(text: str) -> Range | None:
    """Turn `>=sm_80,<9.0` into the range `>=80,<90`, and `sm_90` into `==90`."""
    clauses = []
    for clause in map(str.strip, text.split(",")):
        name = clause.lstrip("<>=!")
        if not (match := _ARCHITECTURE.fullmatch(name.strip())):
            return None
        clauses.append((clause.removesuffix(name) or "==") + match[1] + match[2])
    return Range.parse(",".join(clauses))
