"""Tell from a file's content whether it holds CUDA code, and from which sources it was compiled."""

import mmap
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cudabox.analysis.binaries.device_code import FATBIN_MAGIC, FUNCTION_ON_DEVICE, has_kernels

Content = bytes | mmap.mmap

HEAD_SIZE = 4096  # enough to tell a file's kind

_HOST_BINARY_MAGICS = (b"\x7fELF", b"!<arch>\n")
_NVVM_IR_MAGIC = b"\xed\x43\x4e\x7f"
# An ELF file whose e_machine is EM_CUDA (0xbe), or text with PTX's `.version` and `.target`.
_CUBIN_OR_PTX = re.compile(rb"(?s)\A\x7fELF.{14}\xbe\0|\A[^\0]*\n\.version [\d.]+\s+\.target sm_")
# nvcc hands the host compiler a file of this name, which the symbol table keeps.
_NVCC_HOST_FILE = re.compile(rb"\.cudafe1\.cpp[\0\"]")
_HOST_ASSEMBLY = re.compile(rb'\s\.file\s+"[^"]*\.cudafe1\.cpp"')
_MADE_BY_CLANG = b"__cuda_fatbin_wrapper"
_SOURCE_SYMBOL = re.compile(rb"\.(cu|cpp|cc|cxx)\0")
# As in tmpxft_0001_0000-6_NAME.cpp1.ii.
_TEMPORARY_NAME = re.compile(r"(?:(tmpxft_\w+)-\d+_)?([^.]*)")
_LONGEST_NAME = 255
_CUDA_FUNCTION = re.compile(rb"\0(cu[a-z]*|nccl|npp[a-z]*|nv[a-z]+)[A-Z]\w+[\0@]")


@dataclass(frozen=True)
class Compile:
    """One run of a CUDA compiler on one source."""

    stem: str  # the source's name, up to its first dot
    process: str | None = None  # nvcc's prefix for its temporary files, if it used one

    @classmethod
    def of(cls, name: str) -> "Compile":
        """Read the name of a source, or of a file that nvcc made of it."""
        match = _TEMPORARY_NAME.match(name)
        assert match is not None
        return cls(match[2], match[1])


@dataclass(frozen=True)
class Output:
    """An object, library, program or host assembly, with the compiles that went into it."""

    compiles: frozenset[Compile] = frozenset()
    has_kernels: bool = False
    calls_cuda: bool = False  # whether its host code may call CUDA or one of its libraries


def is_device_file(head: bytes) -> bool:
    return head.startswith((FATBIN_MAGIC, _NVVM_IR_MAGIC)) or _CUBIN_OR_PTX.search(head) is not None


def is_host_binary(head: bytes) -> bool:
    return head.startswith(_HOST_BINARY_MAGICS)


def is_host_assembly(head: bytes) -> bool:
    """Whether it is what the host compiler made of a CUDA source."""
    return _HOST_ASSEMBLY.match(head) is not None


def read_output(content: Content) -> Output:
    """Read a host binary or host assembly."""
    compiles = set(_compiles_named_before(_NVCC_HOST_FILE, content))
    if content.find(_MADE_BY_CLANG, 0) >= 0:
        compiles |= set(_compiles_named_before(_SOURCE_SYMBOL, content))
    if not compiles:
        return Output()
    kernels = has_device_code(content)
    return Output(frozenset(compiles), kernels, kernels or bool(_CUDA_FUNCTION.search(content)))


def has_device_code(content: Content) -> bool:
    """Whether a host binary or host assembly holds a kernel or a device function."""
    # Link-time optimisation hides the code, but not this call. A linked file may have the static
    # runtime, which defines the function.
    if not is_linked(content) and content.find(b"__cudaRegisterFunction", 0) >= 0:
        return True
    has_section = content.find(b".nv_fatbin", 0) >= 0 or content.find(b"__nv_relfatbin", 0) >= 0
    return has_section and is_host_binary(content[:8]) and has_kernels(content[:])


def is_linked(content: Content) -> bool:
    """Whether it is a program or a shared library."""
    return content[:4] == b"\x7fELF" and content[16:18] != b"\1\0"  # ELF, but not ET_REL


def is_empty_module(content: bytes) -> bool:
    """Whether a device file is PTX, a cubin or a fatbin that holds no function."""
    if content.startswith(FATBIN_MAGIC):
        return not has_kernels(content)
    return not content.startswith(_NVVM_IR_MAGIC) and not FUNCTION_ON_DEVICE.search(content)


def _compiles_named_before(ending: re.Pattern[bytes], content: Content) -> Iterator[Compile]:
    for match in ending.finditer(content):
        before = content[max(0, match.start() - _LONGEST_NAME) : match.start()]
        yield Compile.of(re.split(rb'[\0/"]', before)[-1].decode(errors="surrogateescape"))


def source_stem(path: str) -> str:
    """Return the name by which a compile of this source is known."""
    return Compile.of(posixpath.basename(path)).stem
