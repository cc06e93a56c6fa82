"""Keep a step from inheriting cudabox's signal masks, soft limits and personality."""

import ctypes
import math
import os
import re
import resource
import signal
from functools import cache
from pathlib import Path

from cudabox.engine.ulimits import Ulimits

_LIBC = ctypes.CDLL(None)
_PLAIN_LINUX = 0  # the personality with no flags, such as `setarch -R` sets
_RESOURCE_COUNT = 16
_SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_ASK_PERSONALITY = 0xFFFFFFFF
# subprocess restores the two that Python ignores.
_INHERITED_SIGNALS = sum(1 << (sig - 1) for sig in _SIGNALS - {signal.SIGPIPE, signal.SIGXFSZ})
# The soft limits that a login usually has below the hard ones. They let a sandbox start.
_USUAL_SOFT_LIMITS = {
    resource.RLIMIT_CORE: 0,
    resource.RLIMIT_NOFILE: 1024,
    resource.RLIMIT_STACK: 8 << 20,
}
_parse_ulimits = cache(Ulimits.parse)


def own_ulimits() -> Ulimits:
    return _parse_ulimits(Path("/proc/self/limits").read_text())


def lasting_traits() -> list[str]:
    """Describe what a step inherits regardless: low hard limits, and niceness."""
    niceness = os.getpriority(os.PRIO_PROCESS, 0)
    return [*own_ulimits().shortfall, *([f"niceness {niceness}"] if niceness else [])]


def needs_disinheriting() -> bool:
    """Whether `disinherit` has anything to undo. If not, a sandbox starts without a slow fork."""
    status = Path("/proc/thread-self/status").read_text()
    masks = dict(re.findall(r"(?m)^Sig(Blk|Ign):\s*(\w+)", status))
    if int(masks["Blk"], 16) or int(masks["Ign"], 16) & _INHERITED_SIGNALS:
        return True
    for kind in range(_RESOURCE_COUNT):
        soft, hard = resource.getrlimit(kind)
        if soft != hard and soft < _USUAL_SOFT_LIMITS.get(kind, math.inf):
            return True
    return bool(_LIBC.personality(ctypes.c_ulong(_ASK_PERSONALITY)) != _PLAIN_LINUX)


def disinherit() -> None:
    """Undo, between fork and exec, what a shell inside the sandbox cannot."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    _LIBC.personality(_PLAIN_LINUX)
    # A user namespace is held for good to some of the soft limits of the process that made it.
    for kind in range(_RESOURCE_COUNT):
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (hard, hard))
