"""Write the link-time stubs of libcuda.so and libnvidia-ml.so, which NVIDIA's wheels lack.

As in NVIDIA's own stubs, every function that the headers declare is there, and returns an error.
The ELF files are written directly (see elf(5)), so that a toolkit depends on no compiler.
"""

import re
import struct
from collections.abc import Sequence
from pathlib import Path

from cudabox.model.processors import AARCH64, X86_64, Processor

_CUDA_ERROR_STUB_LIBRARY = 34
_NVML_ERROR_DRIVER_NOT_LOADED = 9
_DRIVER_HEADERS = ("cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h")
_PROFILER_FUNCTIONS = ("cuProfilerInitialize", "cuProfilerStart", "cuProfilerStop")

# Constants of <elf.h>.
_SHT_PROGBITS, _SHT_STRTAB, _SHT_HASH, _SHT_DYNAMIC, _SHT_DYNSYM = 1, 3, 5, 6, 11
_SHF_WRITE, _SHF_ALLOC, _SHF_EXECINSTR = 1, 2, 4


def write_stubs(headers: Path, folder: Path, processor: Processor = X86_64) -> None:
    folder.mkdir(exist_ok=True)
    for name, files, answer in (
        ("libcuda.so", _DRIVER_HEADERS, _CUDA_ERROR_STUB_LIBRARY),
        ("libnvidia-ml.so", ("nvml.h",), _NVML_ERROR_DRIVER_NOT_LOADED),
    ):
        present = [headers / file for file in files if (headers / file).exists()]
        functions = declared_functions("".join(f.read_text(errors="replace") for f in present))
        if "cuInit" in functions:  # their header comes with another component
            functions = sorted({*functions, *_PROFILER_FUNCTIONS})
        if functions and not (folder / name).exists():
            (folder / name).write_bytes(shared_library(f"{name}.1", functions, answer, processor))
            (folder / name).chmod(0o755)


def declared_functions(header: str) -> list[str]:
    names = set(
        re.findall(r"\b(?:CUDAAPI|DECLDIR)[\s*]+(?:char[\s*]+)?((?:cu|nvml)[A-Z]\w*)\s*\(", header)
    )
    # Macros redirect a name to its latest version, or to its variant for per-thread streams.
    names.update(re.findall(r"#\s*define\s+(?:cu|nvml)[A-Z]\w*\s+((?:cu|nvml)[A-Z]\w*)\b", header))
    for suffix, name in re.findall(r"__CUDA_API_(PTDS|PTSZ)\((cu\w+)\)", header):
        names |= {name, f"{name}_{suffix.lower()}"}
    return sorted(names)


def shared_library(
    soname: str, functions: Sequence[str], answer: int, processor: Processor
) -> bytes:
    """Return an ELF library whose functions all return `answer`."""
    if processor == AARCH64:  # its kernels may have pages of 64 KiB
        code = struct.pack("<II", 0x52800000 | answer << 5, 0xD65F03C0)  # mov w0, answer; ret
        page = 0x10000
    else:
        code = b"\xb8" + struct.pack("<I", answer) + b"\xc3"  # mov eax, answer; ret
        page = 0x1000
    code_at = 0x800
    names, symbols = b"\0" + soname.encode() + b"\0", bytes(24)
    for function in functions:  # an Elf64_Sym: a global function (0x12) in section 1, .text
        symbols += struct.pack("<IBBHQQ", len(names), 0x12, 0, 1, code_at, len(code))
        names += function.encode() + b"\0"
    count = len(functions) + 1
    # A hash table whose one chain has every symbol.
    one_bucket = struct.pack(f"<{3 + count}I", 1, count, count - 1, 0, *range(count - 1))
    elf = bytearray(code_at)
    section_names = b"\0.text\0.dynsym\0.dynstr\0.hash\0.dynamic\0.shstrtab\0"
    sections = [bytes(64)]

    def add_section(
        name: str, kind: int, flags: int, data: bytes, link: int = 0, entry: int = 0
    ) -> int:
        """Append the data and its Elf64_Shdr, and return the data's offset."""
        at, first_global = len(elf), 1 if name == ".dynsym" else 0
        fields = (kind, flags, at if flags else 0, at, len(data), link, first_global, 8, entry)
        sections.append(struct.pack("<IIQQQQIIQQ", section_names.index(name.encode()), *fields))
        elf.extend(data + bytes(-len(data) % 8))
        return at

    add_section(".text", _SHT_PROGBITS, _SHF_ALLOC | _SHF_EXECINSTR, code)
    symbols_at = add_section(".dynsym", _SHT_DYNSYM, _SHF_ALLOC, symbols, link=3, entry=24)
    names_at = add_section(".dynstr", _SHT_STRTAB, _SHF_ALLOC, names)
    hash_at = add_section(".hash", _SHT_HASH, _SHF_ALLOC, one_bucket, link=2, entry=4)
    elf.extend(bytes(-len(elf) % page))
    # DT_SONAME, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT and DT_NULL
    tags = (14, 1, 4, hash_at, 5, names_at, 6, symbols_at, 10, len(names), 11, 24, 0, 0)
    dynamic = struct.pack(f"<{len(tags)}Q", *tags)
    writable = _SHF_ALLOC | _SHF_WRITE
    dynamic_at = add_section(".dynamic", _SHT_DYNAMIC, writable, dynamic, link=3, entry=16)
    add_section(".shstrtab", _SHT_STRTAB, 0, section_names)
    segments = [
        (1, 5, 0, dynamic_at, page),  # PT_LOAD, to read and run
        (1, 6, dynamic_at, len(dynamic), page),  # PT_LOAD, to read and write
        (2, 6, dynamic_at, len(dynamic), 8),  # PT_DYNAMIC
        (0x6474E551, 6, 0, 0, 16),  # PT_GNU_STACK
    ]
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")  # an Elf64_Ehdr
    header += struct.pack("<HHIQQQI", 3, processor.elf, 1, 0, 64, len(elf), 0)
    header += struct.pack("<6H", 64, 56, len(segments), 64, len(sections), len(sections) - 1)
    for kind, flags, at, size, alignment in segments:  # each an Elf64_Phdr
        header += struct.pack("<IIQQQQQQ", kind, flags, at, at, at, size, size, alignment)
    elf[: len(header)] = header
    return bytes(elf) + b"".join(sections)
