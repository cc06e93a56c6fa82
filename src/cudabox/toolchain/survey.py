"""Find out what a system and its toolkit contain, by running a bash script in its sandbox."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cudabox.engine.interface import Engine, System
from cudabox.engine.probe import memoised, probe
from cudabox.model.components import COMPONENTS
from cudabox.model.errors import UnavailableError
from cudabox.store.store import Store

CUPTI_FOLDERS = ("extras/CUPTI/include", "extras/CUPTI/lib64")
_TOOLKIT_FILES = sorted({*CUPTI_FOLDERS, *(f for each in COMPONENTS.values() for f in each.files)})

# A shell function that prints a compiler's name and version, such as `gcc 12 2 0`.
IDENTIFY = r"""
identify() {
    printf '%s\n' '#ifdef __clang__' 'clang __clang_major__ __clang_minor__ __clang_patchlevel__' \
        '#else' 'gcc __GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__' '#endif' |
        "$1" -E -P -x c++ - | grep .
}
"""

# Each line that the script prints is a field's name, a space and a value. `tell` adds the name.
_SCRIPT = (
    IDENTIFY
    + r"""
set +e +o pipefail; shopt -s nullglob; exec 2>/dev/null
tell() { sed "s|^|$1 |"; }
loader_folders() {
    while read -r first rest || [ "$first" ]; do
        case $first in
            include) for file in $(cd /etc; realpath $rest); do loader_folders <"$file"; done ;;
            /*) echo "$first" ;;
        esac
    done
}
(. /etc/os-release; echo "os $ID$VERSION_ID")
tell passwd </etc/passwd; tell group </etc/group
loader_folders </etc/ld.so.conf | tell loader
for libraries in /usr/lib/$HOSTTYPE-linux-gnu /usr/lib64 /usr/lib; do
    [ -e $libraries/crt1.o ] || [ -e $libraries/libc.so.6 ] && break
done
echo "libraries $libraries"
for file in $libraries/lib{stdc++,gcc_s,gomp,atomic,quadmath,itm,*san}.so.[0-9]; do
    real=$(realpath -e $file) && echo "runtime ${file##*/} ${real##*/}"
done
identify g++ | tell default
g++ -### -x c++ /dev/null 2>&1 | tell link
IFS=: read -ra path <<<"$PATH"
for folder in "${path[@]}"; do
    for cxx in "$folder"/{g,clang}++{,-[0-9],-[0-9][0-9]}; do
        [ -x "$cxx" ] && identify "$cxx" | tell "compiler $cxx"
    done
done
if nvcc=$(command -v nvcc); then
    cd "$(dirname "$(readlink -f "$nvcc")")/.."
    echo "home $PWD"
    nvcc --version | tell nvcc
    grep -h '^#if __GNUC__ > ' include/crt/host_config.h | tell limit
    for file in FILES; do [ -e "$file" ] && echo "has $file"; done
fi
echo done
""".replace("FILES", shlex.join(_TOOLKIT_FILES))
)


@dataclass(frozen=True)
class Installed:
    """A compiler that a system has."""

    name: str
    version: str
    cxx: str = ""  # its C++ driver's path; empty for the one that answers to g++

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])


def parse_identity(line: str, cxx: str = "") -> Installed | None:
    match = re.search(r"\b(gcc|clang) (\d+) (\d+) (\d+)", line)
    return Installed(match[1], ".".join(match.groups()[1:]), cxx) if match else None


@dataclass(frozen=True)
class Survey:
    os: str
    passwd: str
    group: str
    loader_folders: tuple[str, ...]  # from /etc/ld.so.conf
    libraries: str  # where the C library is
    runtime: Mapping[str, str]  # the compilers' libraries there: each soname's real file
    default: Installed | None  # the compiler that g++ runs
    compilers: tuple[Installed, ...]
    links_as_needed: bool  # whether g++ passes --as-needed by default
    home: str | None  # the toolkit's real folder
    nvcc: str | None
    newest_gcc: int | None  # the newest major version that nvcc accepts
    toolkit_files: frozenset[str]

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Return those of these components that the toolkit does not have."""
        return [name for name in names if self.toolkit_files.isdisjoint(COMPONENTS[name].files)]


def survey(store: Store, engine: Engine, system: System, variables: Mapping[str, str]) -> Survey:
    def ask() -> str:
        with probe(store, engine.run, system, _SCRIPT, variables=variables) as answer:
            if not (answer.ok and answer.output.endswith("done")):
                message = f"the system does not run a bash script ({answer.output[-200:]})"
                raise UnavailableError(message, hint="it needs bash, coreutils, grep and sed")
            return answer.output

    fields: dict[str, list[str]] = {}
    for line in memoised(store, system, (_SCRIPT, dict(variables)), ask).splitlines():
        name, _, value = line.partition(" ")
        fields.setdefault(name, []).append(value)

    def text(name: str) -> str:
        return "\n".join(fields.get(name, ()))

    compilers = (parse_identity(line, line.split()[0]) for line in fields.get("compiler", ()))
    nvcc = re.search(r"\bV(\d[\d.]+)", text("nvcc"))
    limit = re.search(r"> (\d+)", text("limit"))
    return Survey(
        os=text("os") or "Linux",
        passwd=text("passwd"),
        group=text("group"),
        loader_folders=tuple(dict.fromkeys(fields.get("loader", ()))),
        libraries=text("libraries"),
        runtime=dict(line.split(" ", 1) for line in fields.get("runtime", ())),
        default=parse_identity(text("default")),
        compilers=tuple(filter(None, compilers)),
        links_as_needed=bool(re.search(r" --as-needed .*crt1\.o", text("link"))),
        home=text("home") or None,
        nvcc=nvcc[1] if nvcc else None,
        newest_gcc=int(limit[1]) if limit else None,
        toolkit_files=frozenset(fields.get("has", ())),
    )
