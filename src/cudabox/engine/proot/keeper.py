"""PRoot's parent, which stands in for read-only mounts and for a process namespace.

PRoot turns each path of a call into this machine's. Then a seccomp filter hands every call that
could write to the keeper, which refuses it outside the step's own folders. This guards against
accidents only. It runs as a script with no cudabox to import: `keeper.py SETTINGS COMMAND...`.
"""

import ctypes
import errno
import fcntl
import json
import os
import re
import signal
import struct
import sys
import threading
import time
from contextlib import suppress
from glob import glob
from typing import Any

_LIBC = ctypes.CDLL(None, use_errno=True)
_SET_PARENT_DEATH_SIGNAL, _ADOPT_ORPHANS, _NO_NEW_PRIVILEGES = 1, 36, 38  # for prctl
_RECEIVE, _SEND = 0xC0502100, 0xC0182101  # as in seccomp_unotify(2)
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_UNIX_SOCKET = struct.pack("H", 1)
# A process's own settings, a terminal, a file in memory, and PRoot's short name for a socket.
_NO_ONES_FILE = re.compile(r"/proc/\d+/.*|/dev/pts/\d+|/memfd:.*|/tmp/proot-\d+-\w{6}/s")
# PRoot drops the CR of a `#!` line, and Linux does not. Only Perl, Ruby and `env -S` pass over it.
_CRLF_SCRIPT = re.compile(rb"#!(?!.*(?:(?:perl|ruby)\S* +-|env +-S)).*\r\n")
_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC  # access's W_OK is among these bits
_AWAITED = {signal.SIGCHLD, signal.SIGTERM, signal.SIGUSR1}  # the last says that the step is over


def main(settings: dict[str, Any], command: list[str]) -> int:
    """Run PRoot until the step is over or SIGTERM comes. Return 0 unless PRoot crashed."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    _LIBC.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
    _LIBC.prctl(_ADOPT_ORPHANS, 1)
    listener = _confine(settings["seccomp"], bytes.fromhex(settings["filter"]))
    if (proot := os.fork()) == 0:
        _LIBC.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGQUIT)  # on which it kills the step
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        # PRoot's own filter would give way to the keeper's, before the paths are rewritten.
        os.execve(command[0], command, {"PROOT_NO_SECCOMP": "1", "KEEPER": str(os.getppid())})
    threading.Thread(target=_answer_calls, args=(listener, proot, settings), daemon=True).start()
    ended: dict[int, int] = {}
    while proot not in ended and (received := signal.sigwait(_AWAITED)) == signal.SIGCHLD:
        ended = _reap()
    # A filter such as `exec > >(tee log)` gets time to start, and then to pass on what it holds.
    started = time.monotonic()
    while left := descendants_of(os.getpid()):
        waited = time.monotonic() - started if received == signal.SIGUSR1 else float("inf")
        for process in set(left) - {proot}:  # PRoot ends by itself, and removes its files
            with suppress(OSError):
                reads_pipe = "pipe:" in os.path.realpath(f"/proc/{process}/fd/0")
                if waited > (10 if reads_pipe else 0.5):
                    os.kill(process, signal.SIGKILL)
        time.sleep(0.002)
        ended |= _reap()
    return int(os.WIFSIGNALED(ended[proot]))


def _confine(seccomp_call: int, rules: bytes) -> int:
    """Give up root's capabilities and load the filter. Return the file that gives its calls."""
    version_3_of_this_process, no_capabilities = struct.pack("II", 0x20080522, 0), bytes(24)
    _LIBC.capset(version_3_of_this_process, no_capabilities)
    _LIBC.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    buffer = ctypes.create_string_buffer(rules)
    program = struct.pack("HP", len(rules) // 8, ctypes.addressof(buffer))
    set_filter, new_listener = 1, 8
    if (listener := int(_LIBC.syscall(seccomp_call, set_filter, new_listener, program))) < 0:
        sys.exit(f"cannot load a seccomp filter: {os.strerror(ctypes.get_errno())}")
    return listener


def _answer_calls(listener: int, proot: int, settings: dict[str, Any]) -> None:
    writable = tuple(f"{folder}/" for folder in settings["writable"])
    while True:
        with suppress(OSError):  # a signal has interrupted the call
            fcntl.ioctl(listener, _RECEIVE, notification := bytearray(_NOTIFICATION.size))
            request, process, _, call, _, _, *arguments = _NOTIFICATION.unpack(notification)
            error = 0
            try:
                uses = settings["calls"].get(str(call), ())  # empty for `read`
                if process == proot and not uses:
                    with open(f"/proc/{proot}/fd/{arguments[0]}", "rb") as program:
                        error = errno.ENOENT if _CRLF_SCRIPT.match(program.read(256)) else 0
                for position, use in uses if process != proot else ():
                    path = _path(process, arguments, position, use)
                    only_reads = use == "open" and not arguments[position + 1] & _CHANGING
                    if not (only_reads and os.path.exists(path)):  # flock opens with O_CREAT
                        error = error or _refusal(path, use, writable)
            except OSError as unreadable:
                error = unreadable.errno or errno.EFAULT
            fcntl.ioctl(listener, _SEND, struct.pack("QqiI", request, 0, -error, error == 0))


def _path(process: int, arguments: list[int], position: int, use: str) -> str:
    """Return the path that a call acts on. With none, it acts on the open file that comes first."""
    name = b""
    if use != "descriptor" and arguments[position]:
        with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
            name = os.pread(memory.fileno(), 4096, arguments[position])
    if use == "socket":
        name = name[2:] if name.startswith(_UNIX_SOCKET) else b""
    path = os.fsdecode(name.partition(b"\0")[0]) or f"/proc/{process}/fd/{arguments[0] % 2**32}"
    return os.path.realpath(path) if path.startswith("/proc/") else path


def _refusal(path: str, use: str, writable: tuple[str, ...]) -> int:
    """Return the error that a read-only mount would give, or 0."""
    # Removing a folder changes its parent, so the step's own folders stay.
    own = os.path.normpath(path) + ("" if use == "remove" else "/")
    if own.startswith(writable) or _NO_ONES_FILE.fullmatch(path):
        return 0
    if "open" in use and os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        return 0  # a device
    if use == "create" and os.path.lexists(path):
        return errno.EEXIST
    if not os.path.lexists(path if use == "change" else os.path.dirname(path.rstrip("/") or "/")):
        return errno.ENOENT  # which `touch -c` and the like pass over
    return errno.EXDEV if use == "link" else errno.EROFS


def children_of(process: int) -> list[int]:
    children: list[int] = []
    for listing in glob(f"/proc/{process}/task/*/children"):
        with suppress(OSError), open(listing) as file:
            children += map(int, file.read().split())
    return children


def descendants_of(process: int) -> list[int]:
    found = children_of(process)
    for descendant in found:
        found += children_of(descendant)
    return found


def _reap() -> dict[int, int]:
    """Return the wait status of each child that has ended."""
    ended = []
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended.append(child)
    return dict(ended)


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
