"""ELF files as the loader would find them: on this machine, or inside a cell."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from cudabox.analysis.loader import Elf, parse_loader_cache
from cudabox.engine.nvidia import host_loader_listing


class LocalFiles:
    def read(self, paths: Sequence[str]) -> Mapping[str, Elf]:
        found = {path: _read_elf(path) for path in dict.fromkeys(paths) if os.path.isfile(path)}
        return {path: elf for path, elf in found.items() if elf}

    def loader_cache(self) -> Mapping[str, str]:
        return parse_loader_cache(host_loader_listing())


def _read_elf(path: str) -> Elf | None:
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    try:
        with open(path, "rb") as file:
            elf = ELFFile(file)
            if elf["e_machine"] != "EM_X86_64":
                return None
            dynamic = (each for each in elf.iter_segments() if isinstance(each, DynamicSegment))
            tags = [tag for segment in dynamic for tag in segment.iter_tags()]
    except Exception:  # the parser has no one class for malformed input
        return None

    def values(name: str) -> list[str]:
        return [getattr(tag, name) for tag in tags if hasattr(tag, name)]

    rpath, runpath = (":".join(values(name)) for name in ("rpath", "runpath"))
    return Elf(
        os.path.realpath(path), os.path.getsize(path), tuple(values("needed")), rpath, runpath
    )


class SandboxFiles:
    """Through readelf, since only a daemon may hold the cell's system."""

    def __init__(self, run: Callable[[str], str]) -> None:
        self._run = run

    def read(self, paths: Sequence[str]) -> Mapping[str, Elf]:
        wanted = list(dict.fromkeys(paths))
        script = f"""
            set +e; n=-1
            for path in {shlex.join(wanted)}; do
                n=$((n + 1)); [ -f "$path" ] || continue
                printf '\\nfile %s %s %s\\n' $n "$(stat -Lc %s -- "$path")" "$(realpath -- "$path")"
                readelf --wide --file-header --dynamic -- "$path"
            done; true
        """
        found = {}
        for block in self._run(script).split("\nfile ")[1:]:
            number, size, real_path = block.partition("\n")[0].split(" ", 2)
            tags = re.findall(r"\((NEEDED|RPATH|RUNPATH)\) .*?\[(.*)\]", block)
            needed, rpath, runpath = (
                [v for t, v in tags if t == tag] for tag in ("NEEDED", "RPATH", "RUNPATH")
            )
            if re.search(r"Machine: .*X86-64", block):
                found[wanted[int(number)]] = Elf(
                    real_path, int(size), tuple(needed), ":".join(rpath), ":".join(runpath)
                )
        return found

    def loader_cache(self) -> Mapping[str, str]:
        return parse_loader_cache(self._run("ldconfig -p"))
