"""For `inspect`: read the dynamic sections of ELF files, on this machine or inside a cell."""

import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from cudabox.analysis.binaries.elf_headers import dynamic_texts
from cudabox.analysis.binaries.loader import Elf
from cudabox.model.processors import AARCH64, X86_64, Processor, own_machine

_MOST_PATH_BYTES = 100_000  # in bytes: a script is one argument, and Linux takes none over 128 KiB


def _processor(machine: str) -> Processor:
    return AARCH64 if machine == AARCH64.name else X86_64


class LocalFiles:
    """Reads this machine's files."""

    def __init__(self) -> None:
        self.processor = _processor(own_machine())

    def read(self, paths: Sequence[str]) -> Mapping[str, Elf]:
        files = filter(os.path.isfile, dict.fromkeys(paths))
        found = {path: _read_elf(path, self.processor) for path in files}
        return {path: elf for path, elf in found.items() if elf}

    def run(self, script: str) -> str:
        variables = {"PATH": f"/sbin:/usr/sbin:{os.environ.get('PATH', '')}:/bin"}
        ended = subprocess.run(script, shell=True, env=variables, capture_output=True)
        return os.fsdecode(ended.stdout)


def _read_elf(path: str, processor: Processor) -> Elf | None:
    from elftools.elf.elffile import ELFFile

    try:
        with open(path, "rb") as file:
            elf = ELFFile(file)
            if elf["e_machine"] != f"EM_{processor.name.upper()}":
                return None
            texts = dynamic_texts(elf)
    except Exception:  # the parser has no one class for malformed input
        return None
    return _elf(os.path.realpath(path), os.path.getsize(path), texts)


def _elf(real_path: str, size: int, texts: Mapping[str, Sequence[str]]) -> Elf:
    others = (":".join(texts[name]) for name in ("DT_RPATH", "DT_RUNPATH", "DT_SONAME"))
    return Elf(real_path, size, tuple(texts["DT_NEEDED"]), *others)


class SandboxFiles:
    """Reads a cell's files by running readelf in it, since only Docker may have its system."""

    def __init__(self, run: Callable[[str], str], machine: str = X86_64.name) -> None:
        self.processor = _processor(machine)
        self.run = run

    def read(self, paths: Sequence[str]) -> Mapping[str, Elf]:
        batches: list[list[str]] = [[]]
        room = _MOST_PATH_BYTES
        for path in dict.fromkeys(paths):
            size = len(shlex.quote(path).encode(errors="replace")) + 1
            if size > _MOST_PATH_BYTES:
                continue  # no file has such a name
            if size > room:
                batches.append([])
                room = _MOST_PATH_BYTES
            batches[-1].append(path)
            room -= size
        return {path: elf for batch in batches for path, elf in self._read_batch(batch).items()}

    def _read_batch(self, wanted: Sequence[str]) -> Mapping[str, Elf]:
        script = f"""
            set +e; n=-1
            for path in {shlex.join(wanted)}; do
                n=$((n + 1)); [ -f "$path" ] || continue
                printf '\\nfile %s %s %s\\n' $n "$(stat -Lc %s -- "$path")" "$(realpath -- "$path")"
                readelf --wide --file-header --dynamic -- "$path"
            done; true
        """
        found = {}
        for block in self.run(script).split("\nfile ")[1:]:
            number, size, real_path = block.partition("\n")[0].split(" ", 2)
            texts = defaultdict(list)
            for tag, text in re.findall(r"\((\w+)\) .*?\[(.*)\]", block):
                texts[f"DT_{tag}"].append(text)
            if re.search(rf"(?i)Machine: .*{self.processor.loader}", block):
                found[wanted[int(number)]] = _elf(real_path, int(size), texts)
        return found
