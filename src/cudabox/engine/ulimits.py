"""Set a step's resource limits (ulimit) to fixed values, whatever shell started cudabox.

A hard limit cannot be raised. If the machine's is below the fixed value, the step gets the
machine's, and its cached result is reused only by runs that have the same lower limit.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_UNLIMITED = math.inf
_KIB, _MIB = 1 << 10, 1 << 20


class _Resource(NamedTuple):
    name: str  # as in /proc/self/limits
    option: str  # of bash's ulimit
    soft: float
    hard: float
    unit: int = 1  # the bytes in one unit of that option
    scales_with_memory: bool = False  # whether the kernel derives its default from the RAM's size


_RESOURCES = (
    _Resource("cpu time", "t", _UNLIMITED, _UNLIMITED),
    _Resource("file size", "f", _UNLIMITED, _UNLIMITED, _KIB),
    _Resource("data size", "d", _UNLIMITED, _UNLIMITED, _KIB),
    _Resource("stack size", "s", 8 * _MIB, _UNLIMITED, _KIB),
    _Resource("core file size", "c", 0, 0, _KIB),
    _Resource("resident set", "m", _UNLIMITED, _UNLIMITED, _KIB),
    # This counts all of the user's processes. The `process-limit` setting limits one step.
    _Resource("processes", "u", _UNLIMITED, _UNLIMITED, scales_with_memory=True),
    _Resource("open files", "n", 65536, 524288),
    _Resource("locked memory", "l", 8 * _MIB, 8 * _MIB, _KIB),
    _Resource("address space", "v", _UNLIMITED, _UNLIMITED, _KIB),  # CUDA reserves terabytes
    _Resource("file locks", "x", _UNLIMITED, _UNLIMITED),
    _Resource("pending signals", "i", 8192, 8192),
    _Resource("msgqueue size", "q", 819200, 819200),
    _Resource("nice priority", "e", 0, 0),
    _Resource("realtime priority", "r", 0, 0),
    _Resource("realtime timeout", "R", _UNLIMITED, _UNLIMITED),  # bash has it since 5.1
)
# In "Max open files  1024  524288  files", this captures "open files" and "524288".
_FINITE_HARD_LIMIT = re.compile(r"^Max (.+?) +(?:\d+|unlimited) +(\d+)\b", re.MULTILINE)


@dataclass(frozen=True)
class Ulimits:
    ceilings: Mapping[str, int]  # the machine's hard limits, for the resources that have one

    @classmethod
    def parse(cls, table: str) -> "Ulimits":
        """Read the text of /proc/self/limits."""
        return cls({name: int(hard) for name, hard in _FINITE_HARD_LIMIT.findall(table)})

    @property
    def shortfall(self) -> list[str]:
        """The limits that are lower here than a step's usual ones."""
        hard_limits = ((resource, self._hard(resource)) for resource in _RESOURCES)
        return [f"{resource.name} {hard}" for resource, hard in hard_limits if hard < resource.hard]

    def script(self, *, has_gpu: bool = False) -> str:
        """Return the bash commands that set all the limits."""
        commands = []
        for resource in _RESOURCES:
            hard = self._hard(resource)
            soft = min(resource.soft, hard)
            if has_gpu and resource.name == "locked memory":
                # Allow the most, as RDMA pins its buffers. A GPU step is never cached anyway.
                soft = hard = self.ceilings.get(resource.name, _UNLIMITED)
            commands.append(f"ulimit -{resource.option} {_ulimit_argument(hard, resource)}")
            if soft < hard:
                commands.append(f"ulimit -S{resource.option} {_ulimit_argument(soft, resource)}")
        return f"{{ {'; '.join(commands)}; }} 2>/dev/null"

    def _hard(self, resource: _Resource) -> float:
        if (ceiling := self.ceilings.get(resource.name)) is None:
            return resource.hard
        if resource.scales_with_memory:
            # Round down to 4 significant bits: it varies between boots, and is in cache keys.
            ceiling -= ceiling % (1 << max(0, ceiling.bit_length() - 4))
        return min(resource.hard, ceiling)


def _ulimit_argument(limit: float, resource: _Resource) -> str:
    return "unlimited" if limit == _UNLIMITED else str(int(limit) // resource.unit)
