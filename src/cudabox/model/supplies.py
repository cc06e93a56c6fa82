"""The tools, pip requirements, libraries and packages that a recipe adds to a cell's toolchain."""

import hashlib
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from cudabox.model.components import LIBRARIES

DRIVER = "driver"
# This component keeps the system's libstdc++, libgomp and so on, in place of a newer gcc's.
SYSTEM_LIBSTDCXX = "system-libstdcxx"
LIBRARY_NAMES = (*LIBRARIES, DRIVER, SYSTEM_LIBSTDCXX)  # components that are not the toolkit's
DRIVER_HOME = "/opt/driver"

TOOLS_HOME = "/opt/cudabox/tools"
COMMANDS = "commands"  # its folder of the programs that the recipe asks for
FALLBACKS = "fallbacks"  # its folder of their dependencies' programs, which is last on PATH
NOTES = "cudabox-notes.json"

PIP_WITH_INDEX = "`pip: {index: ADDRESS, requirements: [torch]}`"  # for hints

_HASH = re.compile(r"""\s--hash(?:=|\s+)(["']?)(?P<hash>sha(?:256|384|512):\w*)\1(?!\S)""")

# An option's kind and value. The recipe's own `index` is of the kind `index`. A requirements file
# gives the other ADDRESS_OPTIONS, `pre`, and one `constraint` for each line of a `-c FILE`.
PipOption = tuple[str, str]
ADDRESS_OPTIONS = ("index", "index-url", "extra-index-url", "find-links")

# A glibc version that is new enough for every package.
ANY_GLIBC = "2.99"


@dataclass(frozen=True)
class Supplies:
    """The entries that apply to the cell, expanded and sorted."""

    tools: tuple[str, ...] = ()  # such as cmake=3.28
    # Such as numpy==2.1.3, perhaps with --hash options. Unsorted, since the order counts for pip.
    pip: tuple[str, ...] = ()
    pip_options: tuple[PipOption, ...] = ()  # unsorted too
    pip_files: tuple[str, ...] = field(default=(), compare=False)  # entries such as `-r FILE`
    libraries: tuple[str, ...] = ()  # such as cudnn or nccl=2.27, each name once
    # These two add to the recipe's `packages` and `components`, which every cell has.
    packages: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    places: Mapping[str, str] = field(default_factory=dict, compare=False)  # each text's FILE:LINE

    @property
    def has_tools(self) -> bool:
        return bool(self.tools or self.pip)

    @property
    def has_python(self) -> bool:
        return bool(self.pip) or "python" in map(name_of, self.tools)

    def pip_values(self, *kinds: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for kind, value in self.pip_options if kind in kinds))

    @property
    def indexes(self) -> tuple[str, ...]:
        """Every index and link that the recipe gives pip. The user's own are not among them."""
        return self.pip_values(*ADDRESS_OPTIONS)

    @property
    def requirements(self) -> list[str]:
        """Return the `pip` entries without their hashes."""
        return sorted({split_hashes(each)[0] for each in self.pip})

    @property
    def pip_label(self) -> str:
        """Return the `pip` entries in words, with no address. Lock files store this text."""
        digest = hashlib.sha256(" ".join(self.indexes).encode()).hexdigest()[:12]
        words = ["pip", *self.requirements, *self.pip_values("pre")]
        words += sorted(f"-c {split_hashes(each)[0]}" for each in self.pip_values("constraint"))
        return " ".join(words) + (f" from index {digest}" if self.indexes else "")

    def over(self, sandbox: Mapping[str, str]) -> dict[str, str]:
        """Return the sandbox's variables, with the tools on PATH after the toolkit's folders."""
        if not self.has_tools:
            return dict(sandbox)
        path = sandbox["PATH"].split(":")
        is_toolkit_folder = re.compile("/usr/local/(cuda|nvidia)/bin").fullmatch
        toolkit_folders = list(itertools.takewhile(is_toolkit_folder, path))
        path.insert(len(toolkit_folders), f"{TOOLS_HOME}/{COMMANDS}")
        return {**sandbox, "PATH": ":".join([*path, f"{TOOLS_HOME}/{FALLBACKS}"])}


def split_hashes(entry: str) -> tuple[str, frozenset[str]]:
    """Return a `pip` entry's requirement, and its hashes as ALGORITHM:DIGEST."""
    hashes = frozenset(each["hash"].lower() for each in _HASH.finditer(entry))
    return _HASH.sub("", entry).strip(), hashes


def name_of(text: str) -> str:
    """Return the name of the tool, library or Python package that an entry asks for."""
    return re.split(r"[^\w.+-]", text, maxsplit=1)[0]
