"""Which source file a piece of machine code was compiled from.

Two sources may each have a static kernel of one name. Only the source tells those apart once they
are linked, since their order in a program changes with the order of linking.
"""

import re
import struct
from collections.abc import Iterator
from io import BytesIO

from cudabox.analysis.binaries.device_code import Code, cubins, members
from cudabox.analysis.binaries.elf_headers import sections

_SYMBOL = struct.Struct("<IBxHQ8x")  # name, type, section, address
_IS_FILE = 4
# nvcc compiles the host's part of a.cu as tmpxft_00001234_00000000-6_a.cudafe1.cpp.
_COMPILED_AS = re.compile(rb"(?:tmpxft_\w+-\d+_)?([^\0]*?)\.(?:compute_\w+\.)?cudafe1\.cpp\0")


def cubins_with_sources(content: bytes) -> Iterator[tuple[Code, bytes, str | None]]:
    """Yield each cubin of a binary, with its source's name if the binary's symbols tell it."""
    for member in members(content):
        for piece, source in _fatbins_by_source(member) or [(member, None)]:
            yield from ((code, cubin, source) for code, cubin in cubins(piece))


def _fatbins_by_source(content: bytes) -> list[tuple[bytes, str | None]]:
    """Split the device code of an object or program. Empty unless every part has a symbol."""
    from elftools.elf.elffile import ELFFile

    if not content.startswith(b"\x7fELF"):
        return []
    elf = ELFFile(BytesIO(content))
    places = sections(elf, (".symtab", ".strtab", ".nv_fatbin", "__nv_relfatbin"))
    if set(places) != {".symtab", ".strtab", ".nv_fatbin"}:  # stripped, or built with -rdc
        return []
    names, fatbins = content[places[".strtab"]], content[places[".nv_fatbin"]]
    sources: dict[int, str | None] = {}  # by the address of their device code
    source = None
    for name, kind, _, address in _SYMBOL.iter_unpack(content[places[".symtab"]]):
        if kind == _IS_FILE:  # the local symbols of that file follow it
            found = _COMPILED_AS.match(names, name)
            source = found[1].decode(errors="replace") if found else None
        elif names.startswith(b"fatbinData\0", name):
            sources[address] = source
    addresses = sorted(sources)
    starts = [address - addresses[0] for address in addresses]
    pieces = [fatbins[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False)]
    # A fatbin's header of 16 bytes ends with the size of what follows it.
    sizes = [16 + int.from_bytes(piece[8:16], "little") for piece in pieces]
    if any(len(each) < size or any(each[size:]) for each, size in zip(pieces, sizes, strict=True)):
        return []
    return list(zip(pieces, map(sources.get, addresses), strict=True))
