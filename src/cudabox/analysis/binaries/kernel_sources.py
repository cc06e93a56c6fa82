"""Which source file a piece of machine code was compiled from.

Two sources may each have a static kernel of one name. Only the source tells those apart once they
are linked, since their order in a program changes with the order of linking.
"""

import re
import struct
from collections.abc import Mapping
from typing import IO

from cudabox.analysis.binaries.elf_headers import read_part

_SYMBOL = struct.Struct("<IBxHQ8x")  # name, type, section, address
_IS_FILE = 4
# nvcc compiles the host's part of a.cu as tmpxft_00001234_00000000-6_a.cudafe1.cpp.
_COMPILED_AS = re.compile(rb"(?:tmpxft_\w+-\d+_)?([^\0]*?)\.(?:compute_\w+\.)?cudafe1\.cpp\0")


def sources_of_fatbins(file: IO[bytes], places: Mapping[str, slice]) -> dict[int, str | None]:
    """Return each fatbin's source by where it starts in a file whose sections lie at `places`."""
    if not places[".nv_fatbin"].stop or places["__nv_relfatbin"].stop:  # built with -rdc
        return {}
    names = read_part(file, places[".strtab"])
    sources: dict[int, str | None] = {}  # by the address of their device code
    source = None
    for name, kind, _, address in _SYMBOL.iter_unpack(read_part(file, places[".symtab"])):
        if kind == _IS_FILE:  # the local symbols of that file follow it
            found = _COMPILED_AS.match(names, name)
            source = found[1].decode(errors="replace") if found else None
        elif names.startswith(b"fatbinData\0", name):
            sources[address] = source
    shift = places[".nv_fatbin"].start - min(sources, default=0)
    return {address + shift: source for address, source in sources.items()}
