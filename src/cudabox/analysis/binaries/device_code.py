"""Read the machine code and PTX inside a program, library or object, without running it.

A host binary's .nv_fatbin section (with -rdc, also __nv_relfatbin) is a series of fatbins. Each
holds one module, as a header and an entry for each form: a cubin or PTX, perhaps compressed.
"""

import os
import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

from cudabox.analysis.binaries.elf_headers import read_part, sections
from cudabox.analysis.binaries.kernel_sources import sources_of_fatbins
from cudabox.model.errors import UsageError

FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
FUNCTION_ON_DEVICE = re.compile(rb"\0\.text\.|\.entry |\.func ")  # in a cubin or in PTX
_HEADER = struct.Struct("<IHHQ")  # magic, version, the header's size, the entries' size
# kind, header size, size, packed size, minor, major, architecture, flags, unpacked size
_ENTRY_HEADER = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_PTX, _MACHINE_CODE = 1, 2
# An entry's flags.
_LZ4, _ZSTD, _ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x2000, 0x8000, 0x100000, 0x200000
# nvcc links in a small module with no kernel. A larger one is assumed to have kernels.
_LARGEST_EMPTY_MODULE = 1 << 14
_MOST_FORMS = 500  # NVIDIA's own libraries have about twenty
_DEVICE_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_SECTIONS = (".dynstr", ".text", ".symtab", ".strtab", *_DEVICE_SECTIONS)
_CHUNK = 1 << 16


@dataclass(frozen=True, order=True)
class Code:
    architecture: int
    suffix: str = ""  # `a` runs on that architecture alone, and `f` on its family
    ptx: str | None = None  # its PTX version; None for machine code

    def __str__(self) -> str:
        name = f"{self.architecture}{self.suffix}"
        return f"compute_{name} (PTX {self.ptx})" if self.ptx else f"sm_{name}"


# One source file's kernels in all their forms. The driver takes one form of each module.
Module = frozenset[Code]


@dataclass(frozen=True)
class DeviceCode:
    modules: frozenset[Module]
    relocatable: frozenset[Module]  # which the driver links itself if the linked ones do not fit
    runtime: str | None  # X.Y of a static CUDA runtime, or X of a shared one

    @property
    def forms(self) -> list[Code]:
        every = {code for module in self.modules | self.relocatable for code in module}
        return sorted(every, key=lambda code: (code.architecture, code.suffix, code.ptx or ""))


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith((b"\x7fELF", b"!<arch>\n", FATBIN_MAGIC))


def read_device_code(path: Path, called: str = "") -> DeviceCode:
    with opened_binary(path, called or str(path)) as file:
        parts = list(_code_of_members(file))
        code = DeviceCode(
            frozenset().union(*(part.modules for part in parts)),
            frozenset().union(*(part.relocatable for part in parts)),
            next((part.runtime for part in parts if part.runtime), None),
        )
        if len(code.forms) > _MOST_FORMS:
            raise ValueError("these are not architectures")
        return code


def has_kernels(content: bytes) -> bool:
    """Whether a binary has any device code. One that is cut short has none."""
    try:
        return any(part.forms for part in _code_of_members(BytesIO(content)))
    except Exception:  # the parsers have no one class for malformed input
        return False


@contextmanager
def opened_binary(path: Path, called: str) -> Iterator[IO[bytes]]:
    """Open a file. Any failure to parse it becomes a message, which names it as `called`."""
    try:
        # A device may have no end.
        file = BytesIO() if path.is_char_device() or path.is_block_device() else path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read it ({error.strerror})", where=called) from None
    try:
        with file:
            yield file
    except Exception:  # the parsers have no one class for malformed input
        hint = "give a Linux program, library or object, or a .fatbin or .cubin file"
        raise UsageError("this is not a whole binary", hint=hint, where=called) from None


def members(file: IO[bytes], starting_with: bytes = b"\x7fELF") -> Iterator[IO[bytes]]:
    """Yield the objects of an archive, or else the file itself."""
    if read_part(file, slice(0, 8)) != b"!<arch>\n":
        yield file
        return
    at, end = 8, _size_of(file)
    while at + 60 <= end:  # an ar header has 60 bytes, with the size at 48
        size = abs(int(read_part(file, slice(at + 48, at + 58))))
        content = read_part(file, slice(at + 60, min(at + 60 + size, end)))
        if content.startswith(starting_with):
            yield BytesIO(content)
        at += 60 + size + size % 2


def _size_of(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def _code_of_members(file: IO[bytes]) -> Iterator[DeviceCode]:
    for member in members(file):
        if code := _code_of_cubin(member):
            yield DeviceCode(frozenset([frozenset([code])]), frozenset(), None)
        else:
            places = _section_ranges(member)
            linked, relocatable = (_modules(member, places[name]) for name in _DEVICE_SECTIONS)
            yield DeviceCode(linked, relocatable, _runtime(member, places))


def cubins(file: IO[bytes]) -> Iterator[tuple[Code, bytes, str | None]]:
    """Yield each piece of machine code as an ELF file of its own, with its source if known."""
    for member in members(file):
        if code := _code_of_cubin(member):
            yield code, read_part(member, slice(0, _size_of(member))), None
            continue
        places = _section_ranges(member)
        linked, relocatable = (_fatbins(member, places[name]) for name in _DEVICE_SECTIONS)
        fatbins = linked or relocatable  # only the device link gives the final numbers
        sources = sources_of_fatbins(member, places)
        if sources.keys() != {fatbin.start for fatbin in fatbins}:  # some symbols are missing
            sources = {}
        for fatbin in fatbins:
            for entry in _entries(member, fatbin):
                if not entry.code.ptx:
                    yield entry.code, entry.body(), sources.get(fatbin.start)


def _is_fatbin(file: IO[bytes]) -> bool:
    return read_part(file, slice(0, len(FATBIN_MAGIC))) == FATBIN_MAGIC


def _code_of_cubin(file: IO[bytes]) -> Code | None:
    from elftools.elf.elffile import ELFFile

    if _is_fatbin(file):
        return None
    elf = ELFFile(file)
    if elf["e_machine"] != "EM_CUDA":
        return None
    # The architecture is in the lowest byte of e_flags, and from ABI 8 on in the second.
    shift = 8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0
    return Code((elf["e_flags"] >> shift) & 0xFF)


def _section_ranges(file: IO[bytes]) -> dict[str, slice]:
    """Return where the sections lie. A .fatbin file is taken for that one section."""
    from elftools.elf.elffile import ELFFile

    if _is_fatbin(file):
        return dict.fromkeys(_SECTIONS, slice(0, 0)) | {".nv_fatbin": slice(0, _size_of(file))}
    return sections(ELFFile(file), _SECTIONS)


def _find(file: IO[bytes], wanted: bytes, start: int, stop: int) -> int | None:
    for at in range(start, stop, _CHUNK):
        chunk = read_part(file, slice(at, min(at + _CHUNK + len(wanted), stop)))
        if (found := chunk.find(wanted)) >= 0:
            return at + found
    return None


def _runtime(file: IO[bytes], places: Mapping[str, slice]) -> str | None:
    """Return X.Y of a static CUDA runtime, or X of a shared one."""
    host_parts = (0, places[".nv_fatbin"].start), (places[".nv_fatbin"].stop, _size_of(file))
    if any(_find(file, b"/cudart.shm.", *part) for part in host_parts):
        # cudaRuntimeGetVersion() stores its number, as in `movl $12090, (%rdi)`.
        operands = re.findall(rb"(?s)\xc7\x07(..)\0\0", read_part(file, places[".text"]))
        stored = (int.from_bytes(operand, "little") for operand in operands)
        numbers = Counter(n for n in stored if 9000 <= n < 30000 and n % 10 == 0 and n % 1000 < 200)
        if numbers:
            [(number, _)] = numbers.most_common(1)
            return f"{number // 1000}.{number % 1000 // 10}"
    shared = re.search(rb"\0libcudart\.so\.(\d{1,4})", read_part(file, places[".dynstr"]))
    return shared[1].decode() if shared else None


@dataclass(frozen=True)
class _Entry:
    """One form of a module in a fatbin."""

    code: Code
    stored: memoryview
    flags: int
    unpacked_size: int

    def body(self) -> bytes:
        if self.flags & _LZ4:
            import lz4.block

            return bytes(lz4.block.decompress(self.stored, uncompressed_size=self.unpacked_size))
        if self.flags & _ZSTD:
            import zstandard

            return zstandard.ZstdDecompressor().stream_reader(self.stored).read(self.unpacked_size)
        return bytes(self.stored)

    @property
    def has_kernels(self) -> bool:
        if max(len(self.stored), self.unpacked_size) > _LARGEST_EMPTY_MODULE:
            return True
        return FUNCTION_ON_DEVICE.search(self.body()) is not None


def _modules(file: IO[bytes], section: slice) -> frozenset[Module]:
    modules = (list(_entries(file, fatbin)) for fatbin in _fatbins(file, section))
    return frozenset(
        frozenset(each.code for each in entries)
        for entries in modules
        if any(each.has_kernels for each in entries)
    )


def _fatbins(file: IO[bytes], section: slice) -> list[slice]:
    """Return where a section's fatbins lie. Each is read on its own: all may take gigabytes."""
    fatbins, start = [], section.start
    while (at := _find(file, FATBIN_MAGIC, start, section.stop)) is not None:
        _, _, header, size = _HEADER.unpack(read_part(file, slice(at, at + _HEADER.size)))
        start = at + max(header + size, _HEADER.size)
        if start > section.stop:
            raise ValueError("a module is cut short")
        fatbins.append(slice(at, start))
    return fatbins


def _entries(file: IO[bytes], fatbin: slice) -> Iterator[_Entry]:
    container = memoryview(read_part(file, fatbin))
    _, _, at, _ = _HEADER.unpack_from(container)
    while at < len(container):
        fields = _ENTRY_HEADER.unpack_from(container, at)
        kind, header, size, packed, minor, major, number, flags, unpacked = fields
        if kind in (_PTX, _MACHINE_CODE):
            suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
            code = Code(number, suffix, f"{major}.{minor}" if kind == _PTX else None)
            yield _Entry(code, container[at + header :][:size][: packed or size], flags, unpacked)
        at += max(header + size, _ENTRY_HEADER.size)
