"""Read an ELF file's section ranges and dynamic entries, from their headers alone.

pyelftools parses a section's tables just to list it, which on a damaged file may take hours.
"""

import itertools
from collections.abc import Collection, Iterator
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

_TAGS_WITH_TEXT = ("DT_NEEDED", "DT_RPATH", "DT_RUNPATH", "DT_SONAME")
_MOST_DYNAMIC_ENTRIES = 10_000
_LONGEST_TEXT = 1 << 16
_MOST_TEXT = 1 << 22


def _parse_table(elf: "ELFFile", entry: Any, offset: int, count: int) -> Iterator[Any]:
    for index in range(count):
        elf.stream.seek(offset + index * entry.sizeof())
        yield entry.parse_stream(elf.stream)


def read_part(file: IO[bytes], place: slice) -> bytes:
    file.seek(place.start)
    return file.read(place.stop - place.start)


def _string_at(elf: "ELFFile", offset: int, longest: int) -> str:
    elf.stream.seek(offset)
    return str(elf.stream.read(longest).partition(b"\0")[0].decode(errors="replace"))


def sections(elf: "ELFFile", names: Collection[str]) -> dict[str, slice]:
    """Return where the sections with these names lie in the file. An absent one ends at 0."""
    headers = list(_parse_table(elf, elf.structs.Elf_Shdr, elf["e_shoff"], elf.num_sections()))
    found = dict.fromkeys(names, slice(0, 0))
    strings = headers[elf.get_shstrndx()] if headers else {}
    longest = max(map(len, names)) + 1
    for header in headers:
        name = _string_at(elf, strings["sh_offset"] + header["sh_name"], longest)
        if name in names and header["sh_type"] != "SHT_NOBITS":
            if header["sh_offset"] + header["sh_size"] > elf.stream_len:
                raise ValueError(f"{name} is cut short")
            found[name] = slice(header["sh_offset"], header["sh_offset"] + header["sh_size"])
    return found


def dynamic_texts(elf: "ELFFile") -> dict[str, list[str]]:
    """Return the values of DT_NEEDED, DT_RPATH, DT_RUNPATH and DT_SONAME."""
    texts: dict[str, list[str]] = {tag: [] for tag in _TAGS_WITH_TEXT}
    segments = list(_parse_table(elf, elf.structs.Elf_Phdr, elf["e_phoff"], elf.num_segments()))
    dynamic = next((each for each in reversed(segments) if each["p_type"] == "PT_DYNAMIC"), None)
    if dynamic is None or not dynamic["p_filesz"]:
        return texts
    table = _parse_table(elf, elf.structs.Elf_Dyn, dynamic["p_offset"], _MOST_DYNAMIC_ENTRIES)
    entries = list(itertools.takewhile(lambda each: each["d_tag"] != "DT_NULL", table))
    address = {each["d_tag"]: each["d_val"] for each in entries}["DT_STRTAB"]
    [strings, *_] = (
        each["p_offset"] + address - each["p_vaddr"]
        for each in segments
        if each["p_type"] == "PT_LOAD" and 0 <= address - each["p_vaddr"] < each["p_filesz"]
    )
    size = 0
    for each in entries:
        if each["d_tag"] in texts:
            text = _string_at(elf, strings + each["d_val"], _LONGEST_TEXT)
            texts[each["d_tag"]].append(text)
            if (size := size + len(text)) > _MOST_TEXT:
                raise ValueError("its names have no end")
    return texts
