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
_PER_LINUX = 0  # the default of personality(2); `setarch -R`, for one, adds a flag
_RESOURCE_COUNT = 16
_SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_QUERY_PERSONALITY = 0xFFFFFFFF
# Python always ignores SIGPIPE and SIGXFSZ, but subprocess restores them, so they do not count.
_INHERITED_SIGNAL_MASK = sum(1 << (sig - 1) for sig in _SIGNALS - {signal.SIGPIPE, signal.SIGXFSZ})
# A login usually has these soft limits. They are below the hard ones, but need no reset.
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
    traits = own_ulimits().shortfall
    if niceness := os.getpriority(os.PRIO_PROCESS, 0):
        traits.append(f"niceness {niceness}")
    return traits


def has_inherited_state() -> bool:
    """Whether `reset_inherited_state` has work to do. If not, a sandbox can skip a slow fork."""
    status = Path("/proc/thread-self/status").read_text()
    masks = dict(re.findall(r"(?m)^Sig(Blk|Ign):\s*(\w+)", status))
    if int(masks["Blk"], 16) or int(masks["Ign"], 16) & _INHERITED_SIGNAL_MASK:
        return True
    for kind in range(_RESOURCE_COUNT):
        soft, hard = resource.getrlimit(kind)
        if soft != hard and soft < _USUAL_SOFT_LIMITS.get(kind, math.inf):
            return True
    return bool(_LIBC.personality(ctypes.c_ulong(_QUERY_PERSONALITY)) != _PER_LINUX)


def reset_inherited_state() -> None:
    """Reset, between fork and exec, the state that a shell inside the sandbox cannot reset."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    _LIBC.personality(_PER_LINUX)
    # Raise the soft limits, as some of them permanently cap a user namespace created under them.
    for kind in range(_RESOURCE_COUNT):
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (hard, hard))
