"""Which toolkits have a header, a name, a symbol or a library. scripts/index_cuda.py writes it."""

import json
import lzma
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cudabox.model.versions import series, version_order

DATA = Path(__file__).with_name("data")
INDEX_FILE = DATA / "cuda_index.json.xz"


@dataclass(frozen=True)
class Entry:
    """Something of CUDA's, and the versions that have it among those that were read."""

    place: str  # its header, or its library as for -l
    component: str
    has: tuple[str, ...]
    read: tuple[str, ...]

    @property
    def is_removed(self) -> bool:
        return self.has[-1] != self.read[-1]

    @property
    def is_added(self) -> bool:
        return self.has[0] != self.read[0]

    def is_in(self, cuda: str | None) -> bool | None:
        """None if the versions that were read do not tell."""
        if cuda is None:
            return True if self.has == self.read else None
        wanted = version_order(series(cuda))
        before = [each for each in self.read if version_order(each) <= wanted][-1:]
        after = [each for each in self.read if version_order(each) >= wanted][:1]
        answers = {each in self.has for each in (*before, *after)}
        return answers.pop() if len(answers) == 1 and (before or answers == {False}) else None

    @property
    def history(self) -> str:
        said = []
        if self.is_added:
            said.append(f"came after CUDA {self.read[self.read.index(self.has[0]) - 1]}")
        if self.is_removed:
            said.append(
                f"is in CUDA {self.has[-1]} and gone by "
                f"{self.read[self.read.index(self.has[-1]) + 1]}"
            )
        return ", and ".join(said) or "is in every CUDA that cudabox knows"

    @property
    def remedy(self) -> str:
        if not self.is_removed:
            if self._came_in_a_wide_gap:
                return f"use a newer CUDA, such as {self.has[0]}"
            return f"use CUDA {self.has[0]} or later"
        return f"use CUDA {self.has[-1]}{'' if self.is_added else ' or before'}"

    @property
    def _came_in_a_wide_gap(self) -> bool:
        """Several versions before the first that has it were not read, and may have it too."""
        if not self.is_added:
            return False
        lacks = version_order(self.read[self.read.index(self.has[0]) - 1])
        has = version_order(self.has[0])
        return lacks[0] == has[0] and has[1] - lacks[1] > 2

    @property
    def fix(self) -> str:
        return f"cuda >={self.has[0]}" + (f",<={self.has[-1]}" if self.is_removed else "")


class CudaIndex:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self.versions: list[str] = fields["versions"]
        self.components: list[str] = list(fields["components"])
        self._names = {
            n: (header, bits)
            for header, each in fields["names"].items()
            for n, bits in each.items()
        }

    def _versions(self, bits: int) -> tuple[str, ...]:
        return tuple(each for n, each in enumerate(self.versions) if bits >> n & 1)

    def _entry(self, place: str, component: str, has: Sequence[str]) -> Entry:
        return Entry(
            place, component, tuple(has), self._versions(self._fields["components"][component])
        )

    def header(self, path: str) -> Entry | None:
        found = self._fields["headers"].get(path)
        return self._entry(path, found[0], self._versions(found[1])) if found else None

    def name(self, name: str) -> Entry | None:
        """A function, type or macro; also `struct.member` and `thrust::name`."""
        if name not in self._names:
            return None
        header, bits = self._names[name]
        component = self._fields["headers"][header][0]
        if name.startswith("thrust::"):  # its headers are laid out too freely for a gap to count
            bits = ((1 << bits.bit_length()) - 1) & self._fields["components"][component]
        return self._entry(header, component, self._versions(bits))

    def names_like(self, name: str) -> list[str]:
        return [
            each for each in self._names if each[:4] == name[:4] and abs(len(each) - len(name)) < 4
        ]

    def library(self, name: str) -> Entry | None:
        name = re.sub(r"_static(_nocallback)?$", "", name)
        found = self._fields["libraries"].get(name)
        if found is None:
            return None
        return self._entry(name, found["component"], sorted(found["sonames"], key=version_order))

    def versions_with_soname(self, name: str, soname: str) -> list[str]:
        sonames = self._fields["libraries"][name]["sonames"]
        return [each for each in self.versions if sonames.get(each) == soname]

    def symbol(self, name: str) -> Entry | None:
        # Of several libraries that have it, the one with the shortest name is the usual one.
        for library, found in sorted(self._fields["libraries"].items(), key=lambda e: len(e[0])):
            if bits := found["symbols"].get(name):
                read = tuple(sorted(found["sonames"], key=version_order))
                return Entry(library, found["component"], self._versions(bits), read)
        return None

    def changes(self, function: str) -> list[tuple[str, str]]:
        """Its parameter types from each version on, if they ever changed."""
        return [(version, types) for version, types in self._fields["changes"].get(function, ())]

    def architectures(self, function: str) -> list[int]:
        """The oldest architecture of each of its overloads, if any needs a recent one."""
        return list(self._fields["architectures"].get(function, ()))


@cache
def cuda_index() -> CudaIndex:
    return CudaIndex(json.loads(lzma.decompress(INDEX_FILE.read_bytes())))
