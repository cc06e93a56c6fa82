"""Build the seccomp filter that hands each system call that can change a file to keeper.py."""

import errno
import os

from cudabox.engine import seccomp
from cudabox.engine.seccomp import ALLOW, ANSWER, JUMP_IF_EQUAL, LOAD, SUCCEED, assemble

_JUMP_IF_AT_LEAST, _JUMP_IF_ANY_BIT = 0x35, 0x45
_ASK_KEEPER, _NO_SUCH_CALL = 0x7FC00000, SUCCEED | errno.ENOSYS
_ARGUMENTS_AT = 16
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# What a call does with the paths among its arguments, by their positions; the bits of the next
# argument without which it only reads; and its numbers on x86_64 and on aarch64.
_CALLS: tuple[tuple[dict[int, str], int, list[int], list[int]], ...] = (
    ({0: "open"}, _WRITING, [2], []),  # open
    ({1: "open"}, _WRITING, [257], [56]),  # openat
    ({0: "open"}, os.W_OK, [21], []),  # access
    ({1: "open"}, os.W_OK, [269], [48]),  # faccessat
    ({0: "open to empty"}, 0, [76, 85], [45]),  # truncate, creat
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
# PRoot may not follow these calls, so they fail as on an old kernel and the C library uses others:
# io_uring_setup, clone3, openat2, faccessat2, all from fchmodat2 on, and execveat.
_UNKNOWN_TO_PROOT, _FIRST_OF_THE_NEWEST = [425, 435, 437, 439], 452


def keeper_settings(is_arm: bool) -> dict[str, object]:
    """Return the filter, and what the keeper must know of the calls that it gets."""
    program = [
        (LOAD, 0, 0, seccomp.ARCHITECTURE_AT),
        (JUMP_IF_EQUAL, 1, 0, seccomp.AUDIT_AARCH64 if is_arm else seccomp.AUDIT_X86_64),
        (ANSWER, 0, 0, _NO_SUCH_CALL),  # a 32-bit program's calls have other numbers
        (LOAD, 0, 0, seccomp.NUMBER_AT),
        (_JUMP_IF_AT_LEAST, 0, 1, _FIRST_OF_THE_NEWEST),
        (ANSWER, 0, 0, _NO_SUCH_CALL),
    ]
    for number in [*_UNKNOWN_TO_PROOT, 281 if is_arm else 322]:
        program += [(JUMP_IF_EQUAL, 0, 1, number), (ANSWER, 0, 0, _NO_SUCH_CALL)]
    calls = {}
    for uses, bits, on_x86, on_arm in _CALLS:
        flags_at = _ARGUMENTS_AT + 8 * (max(uses) + 1)
        if_writing = [(LOAD, 0, 0, flags_at), (_JUMP_IF_ANY_BIT, 1, 0, bits), (ANSWER, 0, 0, ALLOW)]
        verdict = [*(if_writing if bits else ()), (ANSWER, 0, 0, _ASK_KEEPER)]
        for number in on_arm if is_arm else on_x86:
            program += [(JUMP_IF_EQUAL, 0, len(verdict), number), *verdict]
            calls[number] = list(uses.items())
    # A read of two bytes is how PRoot looks for `#!` in a program that is to start.
    read, load_filter = (63, 277) if is_arm else (0, 317)
    program += [(JUMP_IF_EQUAL, 0, 3, read), (LOAD, 0, 0, _ARGUMENTS_AT + 16)]
    program += [(JUMP_IF_EQUAL, 0, 1, 2), (ANSWER, 0, 0, _ASK_KEEPER), (ANSWER, 0, 0, ALLOW)]
    return {"filter": assemble(program).hex(), "calls": calls, "seccomp": load_filter}
