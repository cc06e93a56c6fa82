"""Which releases of CUDA and of PyTorch have a header, a name, a symbol or a library.

scripts/index_cuda.py and scripts/index_torch.py generate the data from a sample of releases. They
store a set of releases as a bit mask over the list `versions`.
"""

import json
import lzma
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

from cudabox.model.versions import series, version_order

DATA = Path(__file__).with_name("data")
INDEX_FILE = DATA / "cuda_index.json.xz"
TORCH_INDEX_FILE = DATA / "torch_index.json.xz"

# Thrust's and CUB's names are in an inline namespace that is named for the build.
_INLINE_NAMESPACE = re.compile(r"::(THRUST_|CUB_|_V_)\w+")
# Each of these namespaces also has the names of the next, through `using namespace`.
_TORCH_NAMESPACES = ("torch", "at", "c10")


@dataclass(frozen=True)
class Entry:
    """A header, name, symbol or library, and the releases that have it."""

    place: str  # its header, or its library's name as for -l
    component: str
    has: tuple[str, ...]  # the indexed releases that have it, oldest first
    read: tuple[str, ...]  # all releases that were indexed for it

    @property
    def product(self) -> str:
        return "PyTorch" if self.component == "torch" else "CUDA"

    @property
    def gone_by(self) -> str | None:
        return self.read[self.read.index(self.has[-1]) + 1] if self.is_removed else None

    @property
    def is_removed(self) -> bool:
        return self.has[-1] != self.read[-1]

    @property
    def is_added(self) -> bool:
        return self.has[0] != self.read[0]

    def is_in(self, cuda: str | None) -> bool | None:
        """Tell whether a release has it, by the indexed ones on each side. None means unknown."""
        if cuda is None:
            return True if self.has == self.read else None
        wanted = version_order(series(cuda))
        before = [each for each in self.read if version_order(each) <= wanted][-1:]
        after = [each for each in self.read if version_order(each) >= wanted][:1]
        answers = {each in self.has for each in (*before, *after)}
        if answers == {True} and not before:  # It may have come after this older release.
            return None
        return answers.pop() if len(answers) == 1 else None

    @property
    def history(self) -> str:
        """Return words that follow its name in a diagnosis, such as "came after CUDA 11.8"."""
        parts = []
        if self.is_added:
            parts.append(f"came after {self.product} {self._last_without}")
        if self.is_removed:
            parts.append(f"is in {self.product} {self.has[-1]} and gone by {self.gone_by}")
        return ", and ".join(parts) or f"is in every {self.product} that cudabox knows"

    @property
    def remedy(self) -> str:
        if self.is_removed:
            return f"use {self.product} {self.has[-1]}{'' if self.is_added else ' or before'}"
        if self.is_added:
            before, first = version_order(self._last_without), version_order(self.has[0])
            # Several releases in between were not indexed, and may have it too.
            if before[0] == first[0] and first[1] - before[1] > 2:
                return f"use a newer CUDA, such as {self.has[0]}"
        return f"use {self.product} {self.has[0]} or later"

    @property
    def _last_without(self) -> str:
        return self.read[self.read.index(self.has[0]) - 1]

    @property
    def fix(self) -> str:
        """Return the remedy as `cudabox fix` reads it."""
        if self.component == "torch":
            return f"pip torch<{self.gone_by}" if self.is_removed else f"pip torch>={self.has[0]}"
        return f"cuda >={self.has[0]}" + (f",<={self.has[-1]}" if self.is_removed else "")


class CudaIndex:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self.versions: list[str] = fields["versions"]
        self.components: list[str] = list(fields["components"])

    @cached_property
    def _names(self) -> dict[str, tuple[str, int]]:
        headers = self._fields["names"].items()
        return {name: (header, bits) for header, names in headers for name, bits in names.items()}

    def _versions(self, bits: int) -> tuple[str, ...]:
        return tuple(each for n, each in enumerate(self.versions) if bits >> n & 1)

    def _entry(self, place: str, component: str, has: Sequence[str]) -> Entry:
        indexed = self._versions(self._fields["components"][component])
        return Entry(place, component, tuple(has), indexed)

    def header(self, path: str) -> Entry | None:
        found = self._fields["headers"].get(path)
        return self._entry(path, found[0], self._versions(found[1])) if found else None

    def name(self, name: str) -> Entry | None:
        """Look up a function, a type, a macro, a `struct.member` or a `thrust::name`."""
        if name not in self._names:
            return None
        header, bits = self._names[name]
        component = self._fields["headers"][header][0]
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
        # The large libraries' files were read in fewer versions than their headers.
        libraries = self._fields["libraries"].values()
        alike = (each for each in libraries if each["component"] == found["component"])
        read = sorted({version for each in alike for version in each["sonames"]}, key=version_order)
        has = tuple(each for each in read if each in found["sonames"])
        return Entry(name, found["component"], has, tuple(read))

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
        """Return each version with the function's parameter types from then on, if they changed."""
        return [(version, types) for version, types in self._fields["changes"].get(function, ())]

    def successor(self, name: str) -> tuple[str, bool]:
        """Return the replacement of a removed name, or "", and whether older toolkits differ."""
        new, since = self._fields.get("successors", {}).get(name, ("", ""))
        return new, bool(since)

    def moved(self, header: str) -> str | None:
        """Return the header that has taken all the names of a removed one."""
        return cast("str | None", self._fields["moved"].get(header))

    def condition(self, entry: Entry, version: str) -> str | None:
        """Return an `#if` for this version and later, by a macro of the entry's own library.

        A file that includes only <cufft.h> has no CUDART_VERSION.
        """
        macros = self._fields.get("macros", {})
        own = macros.get(entry.place.partition("/")[0])
        macro, values = own or macros.get(entry.component, ("", {}))
        earlier = [n for each, n in values.items() if version_order(each) < version_order(version)]
        # The value is of a late patch release. Round it down, but stay above earlier versions.
        limits = (values.get(version, 0) // unit * unit for unit in (1000, 100, 10, 1))
        return next((f"{macro} >= {n}" for n in limits if n > max(earlier, default=0)), None)

    def architectures(self, function: str) -> list[int]:
        """Return the oldest architecture for each overload, if any overload needs a recent one."""
        return list(self._fields["architectures"].get(function, ()))


@cache
def cuda_index() -> CudaIndex:
    return CudaIndex(json.loads(lzma.decompress(INDEX_FILE.read_bytes())))


@cache
def torch_index() -> CudaIndex:
    """PyTorch's index has headers and names, and no libraries."""
    return CudaIndex(json.loads(lzma.decompress(TORCH_INDEX_FILE.read_bytes())))


def index_with(name: str) -> CudaIndex:
    """Return the index that a name or a header would be in."""
    pytorch_names = r"(at|c10|torch)::|(AT|C10|TORCH)_|TH(?!RUST)[A-Z_/]|(ATen|c10|torch)/"
    return torch_index() if re.match(pytorch_names, name) else cuda_index()


def look_up(name: str, scope: str = "") -> tuple[str, Entry | None]:
    """Return a name as the index spells it, with its entry. `scope` is as a compiler prints it."""
    scope = _INLINE_NAMESPACE.sub("", re.sub(r"^(const |struct |class |enum |::)+", "", scope))
    scope = re.sub(r"^\w+::(?=(thrust|cub)\b)", "", scope)  # THRUST_CUB_WRAPPED_NAMESPACE
    outermost, _, inner = scope.partition("::")
    if outermost in _TORCH_NAMESPACES:
        visible = _TORCH_NAMESPACES[_TORCH_NAMESPACES.index(outermost) :]
        entries = (torch_index().name("::".join(filter(None, (e, inner, name)))) for e in visible)
        newest = max(filter(None, entries), key=lambda e: version_order(e.has[-1]), default=None)
        return f"{scope}::{name}", newest
    if scope:
        name = f"{scope}::{name}" if outermost in ("thrust", "cub") else f"{scope}.{name}"
    return name, index_with(name).name(name)
