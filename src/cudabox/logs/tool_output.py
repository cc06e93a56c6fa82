"""Extracts versions from what tools print: banners, configure logs, package lists and paths."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from cudabox.logs.facts import Fact, Trust
from cudabox.logs.patterns import LazyPattern
from cudabox.model.versions import series

NVCC_PATH = "the path of the nvcc that ran"
CCBIN = "nvcc's -ccbin"

_V = r"\d{1,4}(?:\.\d{1,6}){0,3}"  # any version
_XY = r"\d{1,2}\.\d"  # a CUDA version, such as 12.4
# A folder whose name gives a toolkit's version.
TOOLKIT_FOLDER = rf"(?i:cuda(?:[_-]?toolkit)?[/\\_-]v?)(?P<cuda>{_XY})(?!\d)[\w.+-]*"
_PACKAGE = r"(?:^|\[conda\] |\[pip3?\] |^ii +|^- )"  # what precedes a name in a package list


@dataclass(frozen=True)
class _Reader:
    origin: str  # the source of the facts, as reports name it
    trust: Trust
    pattern: str  # Each group is named for a topic. A match with no group marks a line to ignore.
    is_final: bool = True  # whether a match keeps the later readers off the line


_READERS = (
    _Reader(
        "CMake's output",
        Trust.RAN,
        rf"CUDA compiler identification is NVIDIA (?P<nvcc>{_V})"
        rf"(?: with host compiler (?:GNU (?P<gcc>{_V})|Clang (?P<clang>{_V})))?",
    ),
    _Reader("CMake's output", Trust.RAN, rf'CMAKE_CUDA_COMPILER_VERSION "(?P<nvcc>{_V})"'),
    _Reader(
        "CMake's output",
        Trust.FOUND,
        rf"C(?:XX)? compiler identification is "
        rf"(?:GNU (?P<gcc>{_V})|Clang (?P<clang>{_V})|MSVC (?P<msvc>{_V}))",
    ),
    _Reader(
        "CMake's output",
        Trust.FOUND,
        r"(?:Found|NOT find) CUDA(?:Toolkit)?\b.*"
        rf'\(found (?:suitable |exact )*version "(?P<cuda>{_V})"'
        rf'|NOT find CUDA(?:Toolkit)?: Found unsuitable version "(?P<cuda2>{_V})"'
        rf"|^-- .*CUDA detected: (?P<cuda3>{_V})",
    ),
    _Reader(
        "Meson's output",
        Trust.RAN,
        rf"^Cuda compiler for the host machine: .*\(nvcc (?P<cuda>{_V})",
    ),
    _Reader(
        "PyTorch's check of nvcc",
        Trust.RAN,
        rf"detected CUDA version \((?P<cuda>{_V})\) (?:mismatches|has a minor version mismatch)"
        rf"(?:.*PyTorch \((?P<torch_cuda>{_V})\))?",
    ),
    _Reader(
        "PyTorch's check of nvcc",
        Trust.RAN,
        rf"detected CUDA version \(%s\) mismatches.*'(?P<cuda>{_V})', '(?P<torch_cuda>{_V})'\)",
    ),
    _Reader("PyTorch's check of nvcc", Trust.ASKED, rf"^PyTorch \((?P<torch_cuda>{_V})\)\. Please"),
    _Reader(
        "nvcc's commands",
        Trust.RAN,
        r"__CUDACC_VER_MAJOR__=(?P<major>\d+)\W+D\W?__CUDACC_VER_MINOR__=(?P<minor>\d+)",
    ),
    _Reader(
        "nvcc --version",
        Trust.ASKED,
        rf"\brelease (?P<cuda>{_XY}), V(?P<nvcc>{_V})|(?<=tools, )release (?P<cuda2>{_XY})"
        rf"|\b(?:Build cuda_|cuda_(?=[\d.]+r\d))(?P<cuda3>{_XY})[._]",
    ),
    _Reader(
        "nvidia-smi",
        Trust.ASKED,
        rf"NVIDIA-SMI (?P<driver>{_V})(?:.*Driver Version: (?P<driver2>{_V}))?"
        rf"(?:.*CUDA (?:UMD )?Version: (?P<driver_cuda>{_V}))?",
    ),
    _Reader(
        "nvidia-smi",
        Trust.ASKED,
        rf"Driver Version: (?P<driver>\d{{3}}[\d.]*\d),? +CUDA Version: (?P<driver_cuda>{_V})"
        rf"|^CUDA Version {{8,}}: (?P<driver_cuda2>{_V})",
    ),
    _Reader(
        "nvidia-smi",
        Trust.ASKED,
        r"^\| +\d+ +(?P<gpu>[A-Z][\w .-]{2,40}?) +(?:On|Off|WDDM|TCC) +\|"
        r"|\bGPU \d+: (?P<gpu2>[A-Z][\w -]{2,40}\w)",
    ),
    _Reader("the driver's banner", Trust.ASKED, r"^NVRM version: .*? (?P<driver>\d{3}\.[\d.]*\d)"),
    _Reader(
        "deviceQuery",
        Trust.STATED,
        rf"Driver Version / Runtime Version:? +(?P<driver_cuda>{_V}) / (?P<cuda>{_V})"
        rf"|CUDA Driver Version = (?P<driver_cuda2>{_V}), CUDA Runtime Version = (?P<cuda2>{_V})",
    ),
    _Reader(
        "collect_env",
        Trust.ASKED,
        rf"^CUDA used to build \w+ *: (?P<torch_cuda>{_V})|^CUDA runtime version *: (?P<nvcc>{_V})"
        rf"|^Nvidia driver version *: (?P<driver>{_V})|^Libc version *: glibc-(?P<glibc>{_V})",
    ),
    _Reader(
        "gcc --version",
        Trust.ASKED,
        rf"(?:\b(?:gcc|cc|[gc]\+\+)(?:-\d+)?|GCC version *:) \([^)]*\)+ (?P<gcc>{_V})",
    ),
    _Reader("gcc -v", Trust.ASKED, rf"^gcc version (?P<gcc>{_V})(?: \d{{8}})? \("),
    _Reader("clang --version", Trust.STATED, rf"^(?:\w+ )?[Cc]lang version *:? (?P<clang>{_V})"),
    _Reader("cmake --version", Trust.ASKED, rf"^cmake version (?P<cmake>{_V})"),
    _Reader("CMake's output", Trust.RAN, rf"required\. +You are running version (?P<cmake>{_V})"),
    _Reader("ldd --version", Trust.ASKED, rf"^ldd \([^)]*\) (?P<glibc>{_V})"),
    _Reader("os-release", Trust.HINTED, r"^ID_LIKE="),
    _Reader(
        "a module's name",
        Trust.STATED,
        rf"(?:^|\s)(?:(?i:cuda)/(?P<cuda>{_V})|(?i:gcc)/(?P<gcc>{_V}))(?![\w/.])",
        is_final=False,
    ),
    _Reader(
        "Python's own version",
        Trust.ASKED,
        r"^Python (?:version *: )?(?P<python>3\.\d+\.\d+) *(?:$|[(|])",
        is_final=False,
    ),
    _Reader(
        "a package list",
        Trust.STATED,
        rf"{_PACKAGE}(?:(?:py)?torch(?: {{2,}}|==)(?P<torch>{_V})|python {{2,}}(?P<python>{_V}))",
        is_final=False,
    ),
    _Reader(
        "a path",
        Trust.HINTED,
        r"/python(?P<python>3\.\d+)/(?:\w+-packages/|[\w/]+\.py\b)"
        r"|\bcpython-(?P<python_major>3)(?P<python_minor>\d+)"
        r"|(?:include/python|temp\.linux-\w+-)(?P<python2>3\.\d+)"
        rf"|\btorch-(?P<torch>{_V})[\w+]*\.dist-info",
        is_final=False,
    ),
    _Reader("Python's banner", Trust.HINTED, r"\[GCC [\d.]+[^\]]*\]"),
    _Reader("uname", Trust.ASKED, r"^Linux \S+ \d\S+ #.*?(?P<machine>x86_64|aarch64|ppc64le)"),
    _Reader(
        "a package list",
        Trust.STATED,
        rf"{_PACKAGE}(?:nvidia-)?cuda[_-]nvcc(?:-impl|-tools|_linux-64|-\d+-\d)?[ =]+(?P<nvcc>{_V})"
        rf"|{_PACKAGE}(?:nvidia-cuda-toolkit|cudatoolkit-dev)[ =]+(?P<cuda>{_V})"
        rf"|{_PACKAGE}g(?:cc|xx)(?:_impl)?_linux-64[ =]+(?P<gcc>{_V})",
    ),
    _Reader(
        "a package list",
        Trust.STATED,
        rf"{_PACKAGE}pytorch-cuda[ =]+(?P<torch_cuda>{_V})"
        rf"|{_PACKAGE}(?:cudatoolkit|cuda-(?:cudart|runtime|version)|nvidia-cuda-runtime(?:-cu\d+)?)"
        rf"[ =]+(?P<runtime_cuda>{_V})"
        rf"|{_PACKAGE}(?:nvidia-|lib)?cudnn(?:\d|-cu\d+)?[ =]+(?P<cudnn>{_V})(?:$|  )"
        rf"|{_PACKAGE}(?!cuda |cuda-toolkit |gcc |nvcc )[a-z_][\w.+-]* {{2,}}\d\S* {{2,}}\S+",
    ),
    _Reader(
        "PyTorch's version",
        Trust.STATED,
        r"\d\+cu(?P<torch_major>\d{1,2})(?P<torch_minor>\d)\b",
        is_final=False,
    ),
    _Reader(
        NVCC_PATH,
        Trust.RAN,
        rf"{TOOLKIT_FOLDER}[/\\]bin[/\\]"
        r"""(?:nvcc(?:\.exe)?(?:["']? +(?!--version|-V\b)[-\w"]|'(?: failed|,)| - )|\.\.[/\\])""",
        is_final=False,
    ),
    _Reader(
        NVCC_PATH,
        Trust.RAN,
        rf"(?:Compiler: |CUDA compiler: |_HERE_=)\S*{TOOLKIT_FOLDER}/bin",
    ),
    _Reader("nvcc's path", Trust.RETOLD, rf"^\S*{TOOLKIT_FOLDER}/bin/nvcc$"),
    _Reader("a path", Trust.HINTED, rf"[/\\]{TOOLKIT_FOLDER}", is_final=False),
    _Reader(
        "a path of gcc's",
        Trust.FOUND,
        r"/gcc/(?:[\w.]+-){2,3}\w+/(?P<gcc>\d+(?:\.\d+)*)/"
        r"|/include/c\+\+/(?P<gcc2>\d+(?:\.\d+)*)/",
        is_final=False,
    ),
    _Reader(
        CCBIN,
        Trust.RAN,
        r"(?:-ccbin|--compiler-bindir|CUDA_HOST_COMPILER|CUDAHOSTCXX|NVCC_CCBIN)[ =]\"?\S*?"
        r"(?:g(?:cc|\+\+)-(?P<gcc>\d+)|clang\+*-(?P<clang>\d+))\b",
        is_final=False,
    ),
    _Reader("a path", Trust.HINTED, r"/cmake-(?P<cmake>\d\.\d+)/Modules/", is_final=False),
    _Reader("a path", Trust.HINTED, r"\b(?P<machine>aarch64|sbsa|ppc64le)-linux", is_final=False),
    _Reader(
        "an image's name",
        Trust.STATED,
        rf"nvidia/cuda:(?P<cuda_release>{_V})-",
        is_final=False,
    ),
    _Reader(
        "an image's variable",
        Trust.STATED,
        rf"^CUDA_VERSION=(?P<cuda_release>{_XY}\.\d)$|^NV(?:IDIA)?_(?!DRIVER_VERSION)\w+=.*",
    ),
)
_lazy = cache(LazyPattern)
_SYSTEM_CLUES = {
    "macOS": r"\.dylib\b|/Applications/\S+\.app|\.mexmac|-apple-darwin",
    "Windows": r"\b[A-Z]:[\\/](?:Program Files|Users)|\b(?:nvcc|cl)\.exe\b",
    "openSUSE": r"-suse-linux",
    "Linux": r"-linux-gnu|\.so(?:\.\d+)*: ",
}


def read_output(text: str, line: int) -> tuple[list[Fact], bool]:
    """Return a line's facts, and whether the line is fully read and needs no further search."""
    facts: list[Fact] = []
    for reader in _READERS:
        found = _lazy(reader.pattern).matches(text)
        for topic, value in (each for match in found for each in _values(match)):
            facts.append(Fact(topic, value, line, reader.origin, reader.trust))
        if found and reader.is_final:
            return facts, True
    for system, clue in _SYSTEM_CLUES.items():
        if re.search(clue, text):
            facts.append(Fact("os", system, line, "a file's name", Trust.HINTED))
    return facts, False


def _values(match: re.Match[str]) -> Iterator[tuple[str, str]]:
    # Alternatives cannot share a group's name, so `cuda2` counts as `cuda`.
    found = {n.rstrip("23").replace("_", "-"): v for n, v in match.groupdict().items() if v}
    for prefix, topic in (("", "cuda"), ("torch-", "torch-cuda"), ("python-", "python")):
        if f"{prefix}major" in found:
            found[topic] = f"{found.pop(f'{prefix}major')}.{found.pop(f'{prefix}minor')}"
    if precise := found.get("nvcc") or found.get("cuda-release"):
        found.setdefault("cuda", precise)
    for topic, value in found.items():
        if not topic.endswith("cuda"):
            yield topic, value
        elif "." in value:  # Keep CUDA's major and minor version, and drop a major alone.
            yield topic, series(value)
