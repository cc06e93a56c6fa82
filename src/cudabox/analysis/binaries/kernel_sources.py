"""Find the source file of each fatbin in a binary, from the host's symbol table.

Two sources may each have a static kernel of the same name. Only the source tells those apart once
they are linked, since their order in a program changes with the order of linking.
"""

import re
import struct
from collections.abc import Mapping
from typing import IO

from cudabox.analysis.binaries.elf_headers import read_part

_SYMBOL = struct.Struct("<IBxHQ8x")  # name, type, section, address
_STT_FILE = 4
# nvcc compiles the host's part of a.cu as tmpxft_00001234_00000000-6_a.cudafe1.cpp.
_COMPILED_AS = re.compile(rb"(?:tmpxft_\w+-\d+_)?([^\0]*?)\.(?:compute_\w+\.)?cudafe1\.cpp\0")


def sources_of_fatbins(file: IO[bytes], sections: Mapping[str, slice]) -> dict[int, str | None]:
    """Map each fatbin's file offset to its source's name. `sections` are ranges in the file."""
    if not sections[".nv_fatbin"].stop or sections["__nv_relfatbin"].stop:  # built with -rdc
        return {}
    names = read_part(file, sections[".strtab"])
    sources: dict[int, str | None] = {}  # by the address of their device code
    source = None
    for name, kind, _, address in _SYMBOL.iter_unpack(read_part(file, sections[".symtab"])):
        if kind == _STT_FILE:  # the local symbols of that file follow it
            found = _COMPILED_AS.match(names, name)
            source = found[1].decode(errors="replace") if found else None
        elif names.startswith(b"fatbinData\0", name):
            sources[address] = source
    shift = sections[".nv_fatbin"].start - min(sources, default=0)  # from addresses to file offsets
    return {address + shift: source for address, source in sources.items()}
