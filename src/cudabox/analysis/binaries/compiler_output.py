"""What a file's content tells about the CUDA compile that made it."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cudabox.analysis.binaries.device_code import has_kernels

Content = bytes | mmap.mmap

HEAD_SIZE = 4096  # enough to tell a file's kind

_HOST_BINARY = (b"\x7fELF", b"!<arch>\n")
# A cubin, a fatbin, NVVM's own format, or PTX.
_DEVICE_FILE = re.compile(
    rb"(?s)\A\x7fELF.{14}\xbe\0|\A\x50\xed\x55\xba|\A\xed\x43\x4e\x7f"
    rb"|\A[^\0]*\n\.version [\d.]+\s+\.target sm_"
)
# nvcc hands the host compiler a file of this name, which the symbol table keeps.
_HOST_HALF = re.compile(rb"\.cudafe1\.cpp[\0\"]")
_HOST_ASSEMBLY = re.compile(rb'\s\.file\s+"[^"]*\.cudafe1\.cpp"')
_MADE_BY_CLANG = b"__cuda_fatbin_wrapper"
_SOURCE_SYMBOL = re.compile(rb"\.(cu|cpp|cc|cxx)\0")
_TEMPORARY_NAME = re.compile(r"(?:(tmpxft_\w+)-\d+_)?([^.]*)")
_LONGEST_NAME = 255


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


def is_device_file(head: bytes) -> bool:
    return _DEVICE_FILE.search(head) is not None


def is_host_binary(head: bytes) -> bool:
    return head.startswith(_HOST_BINARY)


def is_host_assembly(head: bytes) -> bool:
    """Whether it is what the host compiler made of a CUDA source."""
    return _HOST_ASSEMBLY.match(head) is not None


def read_output(content: Content) -> Output:
    """Read a host binary or host assembly."""
    compiles = set(_named_before(_HOST_HALF, content))
    if content.find(_MADE_BY_CLANG, 0) >= 0:
        compiles |= set(_named_before(_SOURCE_SYMBOL, content))
    if not compiles:
        return Output()
    if is_host_binary(content[:8]):
        return Output(frozenset(compiles), has_kernels(content[:]))
    return Output(frozenset(compiles), content.find(b"__cudaRegisterFunction", 0) >= 0)


def _named_before(ending: re.Pattern[bytes], content: Content) -> Iterator[Compile]:
    for match in ending.finditer(content):
        before = content[max(0, match.start() - _LONGEST_NAME) : match.start()]
        yield Compile.of(re.split(rb'[\0/"]', before)[-1].decode(errors="surrogateescape"))
