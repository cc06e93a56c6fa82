"""The machine code and PTX inside a program, library or object, read without running it."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from cudabox.analysis.binaries.elf_headers import sections
from cudabox.model.errors import UsageError

FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
FUNCTION_ON_DEVICE = re.compile(rb"\0\.text\.|\.entry |\.func ")  # in a cubin or in PTX
_CONTAINER = struct.Struct("<IHHQ")  # magic, version, the header's size, the entries' size
# kind, header size, size, packed size, minor, major, architecture, flags, unpacked size
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_PTX, _MACHINE_CODE = 1, 2
_LZ4, _ZSTD, _EXACT, _FAMILY = 0x2000, 0x8000, 0x100000, 0x200000
# nvcc adds a module with no kernel to what it links. Nothing larger is unpacked to tell.
_LARGEST_EMPTY = 1 << 14
_MOST_FORMS = 500  # NVIDIA's own libraries have about twenty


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


def read_device_code(path: Path) -> DeviceCode:
    with opened_binary(path) as content:
        return _joined(list(_parts(content)))


def has_kernels(content: bytes) -> bool:
    """Whether a binary has any device code. One that is cut short has none."""
    try:
        return any(part.forms for part in _parts(content))
    except Exception:  # the parsers have no one class for malformed input
        return False


@contextmanager
def opened_binary(path: Path) -> Iterator[bytes]:
    """Give a file's content, and turn any failure to parse it into a message."""
    try:
        # A device may have no end.
        content = b"" if path.is_char_device() or path.is_block_device() else path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read it ({error.strerror})", where=str(path)) from None
    try:
        yield content
    except Exception:  # the parsers have no one class for malformed input
        hint = "give a Linux program, library or object, or a .fatbin or .cubin file"
        raise UsageError("this is not a whole binary", hint=hint, where=str(path)) from None


def _joined(parts: list[DeviceCode]) -> DeviceCode:
    code = DeviceCode(
        frozenset().union(*(part.modules for part in parts)),
        frozenset().union(*(part.relocatable for part in parts)),
        next((part.runtime for part in parts if part.runtime), None),
    )
    if len(code.forms) > _MOST_FORMS:
        raise ValueError("these are not architectures")
    return code


def members(content: bytes, starting_with: bytes = b"\x7fELF") -> Iterator[bytes]:
    """Yield the objects of an archive, or else the file itself."""
    if not content.startswith(b"!<arch>\n"):
        yield content
        return
    at = 8
    while at + 60 <= len(content):
        size = abs(int(content[at + 48 : at + 58]))
        if content.startswith(starting_with, at + 60):
            yield content[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def _parts(content: bytes) -> Iterator[DeviceCode]:
    for member in members(content):
        if member.startswith(FATBIN_MAGIC):
            yield DeviceCode(_modules(member), frozenset(), None)
        elif code := _code_of_cubin(member):
            yield DeviceCode(frozenset([frozenset([code])]), frozenset(), None)
        else:
            yield _of_host_elf(member)


def cubins(content: bytes) -> Iterator[tuple[Code, bytes]]:
    """Yield each piece of machine code in a binary, as an ELF file of its own."""
    for member in members(content):
        if member.startswith(FATBIN_MAGIC):
            fatbins = member
        elif code := _code_of_cubin(member):
            yield code, member
            continue
        else:  # what has been through the device link has its final numbers
            found = _sections_of(member, (".nv_fatbin", "__nv_relfatbin"))
            fatbins = found[".nv_fatbin"] or found["__nv_relfatbin"]
        for container in _containers(fatbins):
            machine_code = (entry for entry in _entries(container) if not entry.code.ptx)
            yield from ((entry.code, entry.body()) for entry in machine_code)


def _code_of_cubin(content: bytes) -> Code | None:
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(BytesIO(content))
    if elf["e_machine"] != "EM_CUDA":
        return None
    # The flags changed their layout with ABI 8.
    shift = 8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0
    return Code((elf["e_flags"] >> shift) & 0xFF)


def _sections_of(content: bytes, names: tuple[str, ...]) -> dict[str, bytes]:
    from elftools.elf.elffile import ELFFile

    places = sections(ELFFile(BytesIO(content)), names)
    return {name: content[places[name]] if name in places else b"" for name in names}


def _of_host_elf(content: bytes) -> DeviceCode:
    found = _sections_of(content, (".dynstr", ".text", ".nv_fatbin", "__nv_relfatbin"))
    shared = re.search(rb"\0libcudart\.so\.(\d{1,4})", found[".dynstr"])
    runtime = shared[1].decode() if shared else None
    if b"/cudart.shm." in content:
        # cudaRuntimeGetVersion() stores its number, as in `movl $12090, (%rdi)`.
        operands = re.findall(rb"(?s)\xc7\x07(..)\0\0", found[".text"])
        stored = (int.from_bytes(operand, "little") for operand in operands)
        numbers = Counter(n for n in stored if 9000 <= n < 30000 and n % 10 == 0 and n % 1000 < 200)
        if numbers:
            [(number, _)] = numbers.most_common(1)
            runtime = f"{number // 1000}.{number % 1000 // 10}"
    return DeviceCode(_modules(found[".nv_fatbin"]), _modules(found["__nv_relfatbin"]), runtime)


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
        if max(len(self.stored), self.unpacked_size) > _LARGEST_EMPTY:
            return True
        return FUNCTION_ON_DEVICE.search(self.body()) is not None


def _modules(section: bytes) -> frozenset[Module]:
    modules = (list(_entries(container)) for container in _containers(section))
    return frozenset(
        frozenset(each.code for each in entries)
        for entries in modules
        if any(each.has_kernels for each in entries)
    )


def _containers(section: bytes) -> Iterator[memoryview]:
    at = section.find(FATBIN_MAGIC)
    while at >= 0:
        _, _, header, size = _CONTAINER.unpack_from(section, at)
        if at + header + size > len(section):
            raise ValueError("a module is cut short")
        yield memoryview(section)[at + header : at + header + size]
        at = section.find(FATBIN_MAGIC, at + max(header + size, _CONTAINER.size))


def _entries(container: memoryview) -> Iterator[_Entry]:
    at = 0
    while at < len(container):
        fields = _ENTRY.unpack_from(container, at)
        kind, header, size, packed, minor, major, number, flags, unpacked = fields
        if kind in (_PTX, _MACHINE_CODE):
            suffix = "a" if flags & _EXACT else "f" if flags & _FAMILY else ""
            code = Code(number, suffix, f"{major}.{minor}" if kind == _PTX else None)
            yield _Entry(code, container[at + header :][:size][: packed or size], flags, unpacked)
        at += max(header + size, _ENTRY.size)
