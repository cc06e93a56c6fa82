"""The parent process of PRoot, which emulates read-only mounts and a PID namespace.

PRoot rewrites the guest paths in a step's system calls to host paths. A seccomp filter then passes
each call that could write to this keeper, which refuses it outside the step's writable folders.
This guards against accidents only. The keeper also kills the processes that outlive the step.

It runs as `keeper.py SETTINGS COMMAND...`, and cannot import cudabox.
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
from typing import TypedDict

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38
_SECCOMP_IOCTL_NOTIF_RECV, _SECCOMP_IOCTL_NOTIF_SEND = 0xC0502100, 0xC0182101
_SECCOMP_USER_NOTIF_FLAG_CONTINUE = 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")  # seccomp_unotify(2)
_AF_UNIX = struct.pack("H", 1)  # the start of a sockaddr_un, before its path
# These are a process's settings, a terminal, a memfd, and PRoot's short alias for a socket.
_ALWAYS_WRITABLE = re.compile(r"/proc/\d+/.*|/dev/pts/\d+|/memfd:.*|/tmp/proot-\d+-\w{6}/s")
# This matches "#!/bin/sh\r\n", but not `perl -w`, `ruby -w` or `env -S`, which ignore the CR.
_CRLF_SCRIPT = re.compile(rb"#!(?!.*(?:(?:perl|ruby)\S* +-|env +-S)).*\r\n")
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_TRUNC  # access(2) counts as "open": W_OK == O_RDWR
_AWAITED = {signal.SIGCHLD, signal.SIGTERM, signal.SIGUSR1}


class Settings(TypedDict):
    writable: list[str]  # folders on the host
    filter: str  # the BPF program, in hexadecimal
    seccomp: int  # the number of the seccomp system call
    # For each system call's number, the index of each path argument and the operation on it:
    # open, truncate, change (metadata), descriptor (likewise), create, link, remove or socket.
    calls: dict[str, list[tuple[int, str]]]


def main(settings: Settings, command: list[str]) -> int:
    """Run PRoot until the step is over or SIGTERM comes. Return 0 unless PRoot crashed."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    listener = _load_filter(settings["seccomp"], bytes.fromhex(settings["filter"]))
    if (proot := os.fork()) == 0:
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGQUIT)  # on SIGQUIT, PRoot kills the step
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        # Our filter's action outranks that of PRoot's filter, so PRoot must trace without one, or
        # it would not rewrite the paths first. The step's launcher sends SIGUSR1 to $KEEPER.
        os.execve(command[0], command, {"PROOT_NO_SECCOMP": "1", "KEEPER": str(os.getppid())})
    threading.Thread(target=_answer_calls, args=(listener, proot, settings), daemon=True).start()
    statuses: dict[int, int] = {}
    while proot not in statuses:
        received = signal.sigwait(_AWAITED)
        if received != signal.SIGCHLD:
            break
        statuses = _reap()
    step_has_exited, started = received == signal.SIGUSR1, time.monotonic()
    while remaining := descendants_of(os.getpid()):
        waited = time.monotonic() - started
        for process in set(remaining) - {proot}:  # PRoot ends by itself, and removes its files
            with suppress(OSError):
                # The `tee` of `exec > >(tee log)` needs time to start, and then to drain its pipe.
                reads_pipe = "pipe:" in os.path.realpath(f"/proc/{process}/fd/0")
                grace_seconds = 10 if reads_pipe else 0.5
                if not step_has_exited or waited > grace_seconds:
                    os.kill(process, signal.SIGKILL)
        time.sleep(0.002)
        statuses |= _reap()
    return int(os.WIFSIGNALED(statuses[proot]))


def _load_filter(seccomp_call: int, rules: bytes) -> int:
    """Drop all capabilities and load the filter. Return its notification descriptor."""
    capability_header_v3, no_capabilities = struct.pack("II", 0x20080522, 0), bytes(24)
    _LIBC.capset(capability_header_v3, no_capabilities)
    _LIBC.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    buffer = ctypes.create_string_buffer(rules)
    program = struct.pack("HP", len(rules) // 8, ctypes.addressof(buffer))  # a sock_fprog
    set_mode_filter, new_listener = 1, 8
    if (listener := int(_LIBC.syscall(seccomp_call, set_mode_filter, new_listener, program))) < 0:
        sys.exit(f"cannot load a seccomp filter: {os.strerror(ctypes.get_errno())}")
    return listener


def _answer_calls(listener: int, proot: int, settings: Settings) -> None:
    """Let each intercepted system call continue, or make it fail with an errno."""
    writable = tuple(f"{folder}/" for folder in settings["writable"])
    while True:
        with suppress(OSError):  # a signal has interrupted the call
            notification = bytearray(_NOTIFICATION.size)
            fcntl.ioctl(listener, _SECCOMP_IOCTL_NOTIF_RECV, notification)
            request, process, _, call, _, _, *arguments = _NOTIFICATION.unpack(notification)
            path_arguments = settings["calls"].get(str(call), [])
            error = 0
            try:
                if process != proot:
                    for index, operation in path_arguments:
                        path = _path_argument(process, arguments, index, operation)
                        only_reads = operation == "open" and not arguments[index + 1] & _WRITE_FLAGS
                        # O_CREAT alone, as flock passes it, does not change a file that exists.
                        if only_reads and os.path.exists(path):
                            continue
                        error = error or _read_only_error(path, operation, writable)
                elif not path_arguments:
                    # This is PRoot's `read` of a program's `#!`. PRoot would drop a CR from that
                    # line, whereas Linux looks for "/bin/sh\r" and fails, so fail as Linux does.
                    with open(f"/proc/{proot}/fd/{arguments[0]}", "rb") as program:
                        error = errno.ENOENT if _CRLF_SCRIPT.match(program.read(256)) else 0
            except OSError as unreadable:
                error = unreadable.errno or errno.EFAULT
            flags = 0 if error else _SECCOMP_USER_NOTIF_FLAG_CONTINUE
            response = _RESPONSE.pack(request, 0, -error, flags)
            fcntl.ioctl(listener, _SECCOMP_IOCTL_NOTIF_SEND, response)


def _path_argument(process: int, arguments: list[int], index: int, operation: str) -> str:
    """Return the path that a call names, or else that of the descriptor in its argument 0."""
    name = b""
    if operation != "descriptor" and arguments[index]:
        with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
            name = os.pread(memory.fileno(), 4096, arguments[index])
    if operation == "socket":
        name = name.removeprefix(_AF_UNIX) if name.startswith(_AF_UNIX) else b""
    descriptor = arguments[0] % 2**32  # it is an int in a 64-bit register
    path = os.fsdecode(name.partition(b"\0")[0]) or f"/proc/{process}/fd/{descriptor}"
    return os.path.realpath(path) if path.startswith("/proc/") else path


def _read_only_error(path: str, operation: str, writable: tuple[str, ...]) -> int:
    """Return the errno that a read-only mount would give, or 0 if the operation may go ahead."""
    # With "/w/" in `writable`, a step may change /w but not remove it, as "/w" lacks the slash.
    compared = os.path.normpath(path) + ("" if operation == "remove" else "/")
    if compared.startswith(writable) or _ALWAYS_WRITABLE.fullmatch(path):
        return 0
    opens_existing = operation in ("open", "truncate") and os.path.exists(path)
    if opens_existing and not (os.path.isfile(path) or os.path.isdir(path)):
        return 0  # a device or a pipe is writable on a read-only mount too
    if operation == "create" and os.path.lexists(path):
        return errno.EEXIST
    must_exist = path if operation == "change" else os.path.dirname(path.rstrip("/") or "/")
    if not os.path.lexists(must_exist):
        return errno.ENOENT  # `touch -c` and the like ignore this error, but not EROFS
    return errno.EXDEV if operation == "link" else errno.EROFS


def children_of(process: int) -> list[int]:
    children: list[int] = []
    for listing in glob(f"/proc/{process}/task/*/children"):
        with suppress(OSError), open(listing) as file:
            children += map(int, file.read().split())
    return children


def descendants_of(process: int) -> list[int]:
    found = children_of(process)
    for descendant in found:  # the list grows, which makes this a breadth-first search
        found += children_of(descendant)
    return found


def _reap() -> dict[int, int]:
    """Return the wait status of each child that has ended, by process ID."""
    ended = []
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended.append(child)
    return dict(ended)


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
