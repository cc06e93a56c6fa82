"""Seccomp filters that let a package manager run without root, by faking system calls' success."""

import struct
from collections.abc import Mapping, Sequence

from cudabox.model.processors import own_machine

AUDIT_X86_64, AUDIT_AARCH64 = 0xC000003E, 0xC00000B7  # the kernel's AUDIT_ARCH values
# chown, fchown, lchown and fchownat, as far as the processor has them.
_CHOWN_CALLS = {AUDIT_X86_64: (92, 93, 94, 260), AUDIT_AARCH64: (55, 54)}
# fsync, fdatasync, sync_file_range, sync and syncfs. dpkg waits for the disk thousands of times,
# which is needless here, since nothing uses the system until the installation is complete.
_FLUSH_CALLS = {AUDIT_X86_64: (74, 75, 277, 162, 306), AUDIT_AARCH64: (82, 83, 84, 81, 267)}
# getuid, geteuid, getgid and getegid, for which a result of 0 means root.
_IDENTITY_CALLS = {AUDIT_X86_64: (102, 107, 104, 108), AUDIT_AARCH64: (174, 175, 176, 177)}

# A BPF instruction is (opcode, instructions to skip if true, to skip if false, operand).
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, ERRNO = 0x7FFF0000, 0x00050000  # SECCOMP_RET_*; ERRNO alone fails with errno 0, a success
NUMBER_AT, ARCHITECTURE_AT = 0, 4  # offsets in struct seccomp_data

_PRCTL = {"x86_64": 157, "aarch64": 167}

# Both loaders call prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), then exec the command.
_PERL = """
my ($prctl, $rules) = (shift, pack "H*", shift);
my $program = pack "S x6 P", length($rules) / 8, $rules;
syscall($prctl + 0, 22, 2, $program) == 0 or die "cannot load a seccomp filter: $!\\n";
exec @ARGV;
"""
_PYTHON = """
import ctypes, os, signal, struct, sys
rules = ctypes.create_string_buffer(bytes.fromhex(sys.argv[1]))
program = struct.pack("HP", len(rules) // 8, ctypes.addressof(rules))
if ctypes.CDLL(None).prctl(22, ctypes.c_ulong(2), program):
    sys.exit("cannot load a seccomp filter")
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""
# Every system with apt has Perl, and every one with dnf 4 has Python.
_RUN_A_LOADER = """
exec 2>&1
perl=$1 python=$2 prctl=$3; shift 3
[ -x /usr/bin/perl ] && exec /usr/bin/perl -e "$perl" "$prctl" "$@"
for program in /usr/libexec/platform-python /usr/bin/python3; do
    [ -x $program ] && exec $program -c "$python" "$@"
done
echo "this engine can add packages only to a system that has Perl or Python 3"; exit 1
"""


def ignore_chown_and_sync() -> bytes:
    """Return a filter under which chown and sync do nothing, for a namespace with one user."""
    return _filter_faking_success(_CHOWN_CALLS, _FLUSH_CALLS)


def as_if_root(command: Sequence[str]) -> list[str]:
    """Wrap a command so that chown and sync do nothing, and getuid says root, with no namespace.

    The files that it writes still belong to the user. The host's `fakeroot` might not match the
    sandbox's C library, so the sandbox's own Perl or Python loads the filter.
    """
    rules = _filter_faking_success(_CHOWN_CALLS, _FLUSH_CALLS, _IDENTITY_CALLS)
    loaders = [_PERL, _PYTHON, str(_PRCTL[own_machine()])]
    return ["/bin/bash", "-c", _RUN_A_LOADER, "cudabox", *loaders, rules.hex(), *command]


def _filter_faking_success(*groups: Mapping[int, Sequence[int]]) -> bytes:
    program = []
    for architecture in (AUDIT_X86_64, AUDIT_AARCH64):
        calls = [call for group in groups for call in group[architecture]]
        program += [
            (LOAD, 0, 0, ARCHITECTURE_AT),
            (JUMP_IF_EQUAL, 0, len(calls) + 3, architecture),
            (LOAD, 0, 0, NUMBER_AT),
            # A match skips the remaining comparisons and the ALLOW.
            *((JUMP_IF_EQUAL, len(calls) - n, 0, call) for n, call in enumerate(calls)),
            (RETURN, 0, 0, ALLOW),
            (RETURN, 0, 0, ERRNO),
        ]
    program.append((RETURN, 0, 0, ALLOW))
    return assemble(program)


def assemble(program: Sequence[tuple[int, int, int, int]]) -> bytes:
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
