"""Read each kernel's registers, stack, shared memory and code size from its cubin, an ELF file."""

import re
import struct
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudabox.analysis.binaries.device_code import cubins, opened_binary
from cudabox.analysis.binaries.kernel_names import readable_names, source_in
from cudabox.model.record import KERNEL_METRICS, Metric

_SECTION = struct.Struct("<II16xQQII16x")  # Elf64_Shdr: name, type, offset, size, link, info
_SYMBOL = struct.Struct("<IBBH16x")  # Elf64_Sym: name, type, flags, section
_ATTRIBUTE = struct.Struct("<BBH")  # in .nv.info: format, kind, and a value or its size
_IS_KERNEL = 0x10  # a symbol's flag
_FORMAT_WITH_SIZE = 4
_REGISTERS, _FRAME, _WHOLE_STACK = 0x2F, 0x11, 0x12  # kinds of attribute
_UNKNOWN_STACK = 0xFFFFFFFF  # of a kernel that recurses
_ET_REL = 1  # the e_type of a cubin that is not linked yet
_CALL = struct.Struct("<ii")  # the symbols of the caller and of what it calls
_CUDA_BUILTIN = re.compile(r"vprintf$|malloc$|free$|__(?!nv_static_)")
_SECTIONS_READ = (b".text.", b".nv.shared.", b".nv.info\0", b".nv.callgraph\0", b".symtab\0")


@dataclass(frozen=True, slots=True)
class Kernel:
    symbol: str
    arch: str
    numbers: tuple[int, ...]  # in the order of KERNEL_METRICS
    place: str = ""  # its file, and its source if that is known
    lacks_callees: bool = False  # it is not linked yet, so its numbers leave out what it calls
    # Optional: it can add up to gigabytes.
    cubin: bytes = field(default=b"", compare=False, repr=False)


def read_kernels(
    path: Path, file_name: str = "", *, called: str = "", keeps_cubins: bool = True
) -> list[Kernel]:
    """Read a binary's kernels. `file_name` is what their places call that binary."""
    with opened_binary(path, called or str(path)) as file:
        return [
            replace(kernel, cubin=cubin) if keeps_cubins else kernel
            for code, cubin, source in cubins(file)
            for kernel in _kernels(cubin, str(code), source, file_name)
        ]


def by_name(kernels: Iterable[Kernel]) -> dict[tuple[str, str], Kernel]:
    """Key kernels by their readable name and architecture."""
    return {key: copies[0] for key, copies in _copies_by_name(kernels).items()}


def metrics_of(kernels: Iterable[Kernel]) -> list[Metric]:
    metrics = []
    for (name, arch), copies in _copies_by_name(kernels).items():
        places = tuple(each.place for each in copies if each.place)
        numbers = zip(KERNEL_METRICS, copies[0].numbers, strict=True)
        metrics += [Metric(metric, name, arch, value, places=places) for metric, value in numbers]
    return metrics


def _copies_by_name(kernels: Iterable[Kernel]) -> dict[tuple[str, str], list[Kernel]]:
    """Group the kernels that agree in name, architecture and numbers.

    Those of one name whose numbers differ, such as the static kernels of two sources, are numbered.
    """
    kernels = list(kernels)
    names = readable_names({each.symbol for each in kernels})
    totals = Counter((names[each.symbol], each.arch, each.place) for each in kernels)
    seen = Counter[tuple[str, str, str]]()
    variants: dict[tuple[str, str], dict[tuple[int, ...], list[Kernel]]] = {}
    for kernel in kernels:
        name = names[kernel.symbol]
        copies = variants.setdefault((name, kernel.arch), {}).setdefault(kernel.numbers, [])
        if totals[key := (name, kernel.arch, kernel.place)] == 1:
            copies.append(kernel)
        else:  # nothing but their order tells these apart
            seen[key] += 1
            place = f"{kernel.place} ({seen[key]} of {totals[key]})".lstrip()
            copies.append(replace(kernel, place=place))
    named = {
        (name if count == 1 else f"{name} #{count}", arch): copies
        for (name, arch), by_numbers in variants.items()
        for count, copies in enumerate(by_numbers.values(), 1)
    }
    return dict(sorted(named.items(), key=lambda each: each[0]))


def _kernels(cubin: bytes, arch: str, source: str | None, file_name: str) -> Iterator[Kernel]:
    """Yield a cubin's kernels. pyelftools would take minutes over a library's many cubins."""
    [table] = struct.unpack_from("<Q", cubin, 0x28)  # e_shoff
    count, names_index = struct.unpack_from("<HH", cubin, 0x3C)  # e_shnum and e_shstrndx
    if count == 0:  # ELF keeps a count past 65,279 in the first section's header
        count = _SECTION.unpack_from(cubin, table)[3]
    headers = [_SECTION.unpack_from(cubin, table + n * _SECTION.size) for n in range(count)]

    def text(strings: int, offset: int) -> str:
        start = headers[strings][2] + offset
        return cubin[start : cubin.index(0, start)].decode(errors="replace")

    sections = {
        text(names_index, name): (at, size, link, info)
        for name, _, at, size, link, info in headers
        if cubin.startswith(_SECTIONS_READ, headers[names_index][2] + name)
    }

    def content(name: str) -> bytes:
        at, size, *_ = sections.get(name, (0, 0))
        if at + size > len(cubin):
            raise ValueError(f"{name} is cut short")
        return cubin[at : at + size]

    attributes = _attributes(content(".nv.info"))
    symbols = list(_SYMBOL.iter_unpack(content(".symtab")))
    calls = _CALL.iter_unpack(content(".nv.callgraph")) if cubin[0x10] == _ET_REL else ()
    callers = {
        caller
        for caller, callee in calls
        if 0 < callee < len(symbols)
        and not _CUDA_BUILTIN.match(text(sections[".symtab"][2], symbols[callee][0]))
    }
    for index, (name, _, flags, section) in enumerate(symbols):
        if flags & _IS_KERNEL and section:
            symbol = sys.intern(text(sections[".symtab"][2], name))  # each architecture repeats it
            stack = attributes.get((_WHOLE_STACK, index), _UNKNOWN_STACK)
            _, code_size, _, info = sections[f".text.{symbol}"]
            if registers := info >> 24:  # cuBLAS's kernels in assembly state them only here
                attributes.setdefault((_REGISTERS, index), registers)
            numbers = (
                attributes[_REGISTERS, index],
                attributes.get((_FRAME, index), 0) if stack == _UNKNOWN_STACK else stack,
                sections.get(f".nv.shared.{symbol}", (0, 0))[1],
                code_size,
            )
            place = " in ".join(filter(None, [source or source_in(symbol), file_name]))
            yield Kernel(symbol, arch, numbers, place, lacks_callees=index in callers)


def _attributes(info: bytes) -> dict[tuple[int, int], int]:
    """Return the values in .nv.info by their kind and the number of their function's symbol."""
    values, at = {}, 0
    while at < len(info):
        form, kind, size = _ATTRIBUTE.unpack_from(info, at)
        at += _ATTRIBUTE.size
        if kind in (_REGISTERS, _FRAME, _WHOLE_STACK):
            symbol, value = struct.unpack_from("<II", info, at)
            values[kind, symbol] = value
        at += size if form == _FORMAT_WITH_SIZE else 0
    return values
