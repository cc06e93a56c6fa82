"""Build the seccomp filter that hands each system call that can change a file to keeper.py."""

import errno
import os

from cudabox.engine import seccomp
from cudabox.engine.seccomp import ALLOW, ERRNO, JUMP_IF_EQUAL, LOAD, RETURN, assemble

# A BPF instruction is (opcode, instructions to skip if true, to skip if false, operand).
_JUMP_IF_AT_LEAST, _JUMP_IF_ANY_BIT = 0x35, 0x45
_USER_NOTIF, _ENOSYS = 0x7FC00000, ERRNO | errno.ENOSYS
_ARGUMENTS_AT = 16  # the offset in struct seccomp_data of the arguments, which take 8 bytes each
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# A row has the operation on each path argument, by index; the flags in the next argument of which
# one must be set for the call to write (0 if it always does); and its x86_64 and aarch64 numbers.
_CALLS: tuple[tuple[dict[int, str], int, list[int], list[int]], ...] = (
    ({0: "open"}, _WRITE_FLAGS, [2], []),  # open
    ({1: "open"}, _WRITE_FLAGS, [257], [56]),  # openat
    ({0: "open"}, os.W_OK, [21], []),  # access
    ({1: "open"}, os.W_OK, [269], [48]),  # faccessat
    ({0: "truncate"}, 0, [76, 85], [45]),  # truncate, creat
    ({0: "change"}, 0, [90, 92, 94, 132, 235], []),  # chmod, chown, lchown, utime, utimes
    ({0: "change"}, 0, [188, 189, 197, 198], [5, 6, 14, 15]),  # (l)setxattr, (l)removexattr
    ({1: "change"}, 0, [260, 261, 268, 280], [53, 54, 88]),  # fchownat, fchmodat, utimensat and kin
    ({0: "descriptor"}, 0, [91, 93, 190, 199], [7, 16, 52, 55]),  # fchmod, fchown, f*xattr
    ({0: "create"}, 0, [83, 133], []),  # mkdir, mknod
    ({1: "create"}, 0, [88, 258, 259], [33, 34]),  # symlink, mkdirat, mknodat
    ({2: "create"}, 0, [266], [36]),  # symlinkat
    ({0: "link", 1: "create"}, 0, [86], []),  # link
    ({1: "link", 3: "create"}, 0, [265], [37]),  # linkat
    ({0: "remove"}, 0, [84, 87], []),  # rmdir, unlink
    ({1: "remove"}, 0, [263], [35]),  # unlinkat
    ({0: "remove", 1: "remove"}, 0, [82], []),  # rename
    ({1: "remove", 3: "remove"}, 0, [264, 316], [38, 276]),  # renameat, renameat2
    ({1: "socket"}, 0, [49], [200]),  # bind
)
# PRoot may not translate io_uring_setup, clone3, openat2, faccessat2, execveat, or any call from
# fchmodat2 on. They fail with ENOSYS as on an old kernel, and the C library falls back to others.
_UNKNOWN_TO_PROOT, _FCHMODAT2 = [425, 435, 437, 439], 452


def keeper_settings(is_arm: bool) -> dict[str, object]:
    """Return the filter and the table of intercepted calls, for keeper.py's `Settings`."""
    read, execveat, seccomp_call = (63, 281, 277) if is_arm else (0, 322, 317)
    program = [
        (LOAD, 0, 0, seccomp.ARCHITECTURE_AT),
        (JUMP_IF_EQUAL, 1, 0, seccomp.AUDIT_AARCH64 if is_arm else seccomp.AUDIT_X86_64),
        (RETURN, 0, 0, _ENOSYS),  # a 32-bit program's calls have other numbers
        (LOAD, 0, 0, seccomp.NUMBER_AT),
        (_JUMP_IF_AT_LEAST, 0, 1, _FCHMODAT2),
        (RETURN, 0, 0, _ENOSYS),
    ]
    for number in [*_UNKNOWN_TO_PROOT, execveat]:
        program += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, _ENOSYS)]
    calls = {}
    for operations, write_flags, on_x86, on_arm in _CALLS:
        verdict = [(RETURN, 0, 0, _USER_NOTIF)]
        if write_flags:
            load_flags = (LOAD, 0, 0, _ARGUMENTS_AT + 8 * (max(operations) + 1))
            skip_if_writing = (_JUMP_IF_ANY_BIT, 1, 0, write_flags)
            verdict = [load_flags, skip_if_writing, (RETURN, 0, 0, ALLOW), *verdict]
        for number in on_arm if is_arm else on_x86:
            program += [(JUMP_IF_EQUAL, 0, len(verdict), number), *verdict]
            calls[number] = list(operations.items())
    # Also intercept a `read` whose count (argument 2) is 2: that is how PRoot looks for `#!`.
    program += [(JUMP_IF_EQUAL, 0, 3, read), (LOAD, 0, 0, _ARGUMENTS_AT + 8 * 2)]
    program += [(JUMP_IF_EQUAL, 0, 1, 2), (RETURN, 0, 0, _USER_NOTIF), (RETURN, 0, 0, ALLOW)]
    return {"filter": assemble(program).hex(), "calls": calls, "seccomp": seccomp_call}
