"""The context of an error, as its log shows it: versions, framework, platform, tool and file.

Diagnosis rules test these facts in their `when`, and quote them in their advice.
"""

import itertools
import re
from functools import cached_property

from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.gpus import architecture_of_gpu, architectures
from cudabox.knowledge.releases import releases_for
from cudabox.logs.facts import Fact
from cudabox.logs.log import Log
from cudabox.logs.tool_output import read_output

# Each names a string property of `Scene` or `LogFacts`, which is empty if the log does not say.
FACT_NAMES = (
    *("cuda", "gcc", "driver", "gpu", "gpu_arch", "gpu_needs_cuda", "framework", "framework_cuda"),
    *("platform", "msvc", "releases", "audience", "command", "tool", "owner"),
)

IN_TOOLKIT = re.compile(
    r"(?i)/(cuda(-[\d.]+)?|targets/\w+-linux|nvidia/cu\w+|cuda/v?[\d.]+)/+(bin/\.\./+)*"
    r"(bin/crt/|extras/|include/|targets/)|__nv_nvrtc_builtin_header"
)
_NVIDIA_HEADER = re.compile(r"cu|nv|npp|thrust/|crt/|sm_\d|cooperative_groups")
IN_SYSTEM = re.compile(
    r"(?i)^/usr/(include|lib)|/include/c\+\+/|/lib/(gcc|clang)/|/VC/|/Windows Kits/"
)
_IN_DEPENDENCY = re.compile(
    r"(?i)(^|/)((site|dist)-packages|third[-_]?party|3rdparty|extern(al)?s?|_deps|vendor|\.cargo"
    r"|eigen3?|boost|pybind11|libtorch|thrust|cub|cutlass|glm|envs/[^/]+/include)/"
)
_FRAMEWORKS = {
    "pytorch": r"(?i)\b(py|lib)?torch\b|libtorch|\bc10\b|\bATen\b|\bTHC",
    "tensorflow": r"(?i)tensorflow",
    "jax": r"\bjax(lib)?\b",
    "cupy": r"\bcupy",
    "numba": r"\bnumba\b",
    "onnxruntime": r"(?i)onnxruntime",
    "matlab": r"(?i)\bmex(cuda|a64)?\b|\bmatlab\b|^Error using ",
}
_SIGNS_OF_A_BUILD = re.compile(
    r"(?m)^(g?make(\[\d+\])?|ninja|collect2|nvlink|ptxas)\b|\bnvcc\b|CMake Error|\bld(\.\w+)?: "
    r"|Building (wheel|CUDA|CXX|NVCC)|running build_ext|CMakeLists\.txt|\bMSB\d{4}"
)
_SIGNS_OF_A_PACKAGE = re.compile(
    r"(site|dist)-packages/|^>>> |^(\w+\.)*(Import|OS|Runtime|ModuleNotFound)Error|/(ana|mini)conda"
    r"|^Traceback|PyTorch install|dso_loader|ollama",
    re.MULTILINE,
)
_ON_WINDOWS = re.compile(
    r"(?<![\w\\])[A-Za-z]:(\\|/(?!/))|\.(exe|dll|pyd|vcxproj)\b|DLL load|Win(Error|dowsPath)"
    r"|win[_-]amd64|0xC0000|mexw64|packages\\|Visual (Studio(?! Code)|C\+\+)"
    r"|\b(LNK|MSB|error [CD])\d{4}\b"
)
_ON_LINUX = re.compile(r"\w\.so\b|(?<![\w.:)])/(usr|home|opt|mnt|tmp)/")
_MSVC = re.compile(r"(?:MSVC[\\/]+14|MSVC 19|Compiler Version 19)\.(\d\d)\.")
_COMPILER_CALL = re.compile(
    r"(^|[\s/])(nvcc|[\w.-]*(gcc|g\+\+|c\+\+|clang\+*)(-\d+)?|cc) .*?(?<=\s)-\w"
)
# A message's file and location: gcc's `a.cpp:3:5: `, or nvcc's `a.cu(3): ` with `(3)` in group 2.
_PLACE = re.compile(r"(?:.*Exception: )?(.+?)(?:(?::\d+){1,2}: |(?<! )(\(\d+(?:,\d+)?\)) ?: )")
_MAY_HOLD_A_FACT = re.compile(r"(?i)cuda|nvcc|gcc|g\+\+|gnu|nvidia|driver|gpu|torch")
_CAPABILITY = re.compile(
    r"(?i)(?:compute ?capability:?|CUDA capability|compute="
    r"|\bcc) ?(?:of )?(?:sm_)?(\d{1,2})\.?(\d)\b"
)
_MOST_LINES_READ = 300
_MOST_LINES_BACK = 200


class LogFacts:
    """What holds for a whole log. Each fact is worked out when a rule first asks for it."""

    def __init__(self, log: Log, known_cuda: str | None = None) -> None:
        """`known_cuda` is given for a step that cudabox ran itself."""
        self.log = log
        self._known_cuda = known_cuda

    @cached_property
    def _stated(self) -> list[Fact]:
        lines = (each for each in self.log.lines if _MAY_HOLD_A_FACT.search(each.plain))
        first = itertools.islice(lines, _MOST_LINES_READ)
        return [fact for line in first for fact in read_output(line.plain, line.number)[0]]

    def _best(self, topic: str) -> str:
        """Return the most trusted value, unless equally trusted lines disagree."""
        facts = [each for each in self._stated if each.topic == topic]
        best = max(facts, key=lambda each: each.trust, default=None)
        if best is None:
            return ""
        peers = (each for each in facts if each.trust == best.trust)
        return best.value if all(map(best.agrees_with, peers)) else ""

    @cached_property
    def cuda(self) -> str:
        if re.search(r"'compute_20', 'sm_20'.* are deprecated", self.log.plain):
            return self._known_cuda or "8.0"  # the only release that warns so
        major = re.search(r"\bcuda_v(\d\d)\b", self.log.plain)
        return self._known_cuda or self._best("cuda") or (f"{major[1]}.0" if major else "")

    @cached_property
    def gcc(self) -> str:
        meson = re.search(r'\(gcc (\d+)\.[\d.]+ "', self.log.plain)
        return (self._best("gcc") or (meson[1] if meson else "")).partition(".")[0]

    @cached_property
    def driver(self) -> str:
        return self._best("driver")

    @cached_property
    def _named_gpu(self) -> tuple[str, int] | None:
        return architecture_of_gpu(self.log.plain)

    @cached_property
    def gpu(self) -> str:
        return self._named_gpu[0] if self._named_gpu else "GPU"

    @cached_property
    def gpu_arch(self) -> str:
        if self._named_gpu:
            return str(self._named_gpu[1])
        stated = _CAPABILITY.search(self.log.plain)
        return stated[1] + stated[2] if stated else ""

    @cached_property
    def gpu_needs_cuda(self) -> str:
        known = architectures().get(int(self.gpu_arch or 0))
        return (known and known.first) or ""

    @cached_property
    def framework(self) -> str:
        found = (name for name, sign in _FRAMEWORKS.items() if re.search(sign, self.log.plain))
        return next(found, "")

    @cached_property
    def framework_cuda(self) -> str:
        tag = re.search(r"\+cu(\d\d)(\d)\b", self.log.plain)
        return self._best("torch-cuda") or (f"{tag[1]}.{tag[2]}" if tag else "")

    @cached_property
    def platform(self) -> str:
        """Return "windows" or "". Signs are counted, as a log of WSL has paths of both systems."""
        signs = 0 if self._known_cuda else len(_ON_WINDOWS.findall(self.log.plain))
        return "windows" if signs and signs > len(_ON_LINUX.findall(self.log.plain)) else ""

    @cached_property
    def msvc(self) -> str:
        """Return _MSC_VER, unless the log names several. `plain` would cut long command lines."""
        minors = {minor for line in self.log.lines for minor in _MSVC.findall(line.text)}
        return f"19{minors.pop()}" if len(minors) == 1 else ""

    @cached_property
    def releases(self) -> str:
        """Name the releases of the log's framework that fit its CUDA, for advice to quote."""
        named = releases_for(self.framework, self.cuda, self.platform)
        return named or "its download page lists one for each CUDA"

    @cached_property
    def shows_a_build(self) -> bool:
        return bool(self._known_cuda or _SIGNS_OF_A_BUILD.search(self.log.plain))

    @cached_property
    def audience(self) -> str:
        """Return "installer" for the user of a prebuilt package, who has no flags to change."""
        is_prebuilt = not self.shows_a_build and _SIGNS_OF_A_PACKAGE.search(self.log.plain)
        return "installer" if is_prebuilt else "builder"


class Scene:
    """The facts about line `at` of a log, together with those about the whole log."""

    def __init__(self, facts: LogFacts, at: int) -> None:
        self.facts = facts
        self._at = at
        self._text = facts.log.lines[at].plain

    def fact(self, name: str) -> str:
        return str(getattr(self if hasattr(Scene, name) else self.facts, name))

    @cached_property
    def command(self) -> str:
        """Return the nearest compiler command before this line."""
        earlier = self.facts.log.lines[max(0, self._at - _MOST_LINES_BACK) : self._at]
        return next((e.text for e in reversed(earlier) if _COMPILER_CALL.search(e.plain)), "")

    @cached_property
    def file(self) -> str:
        """Return the source file that the line is about."""
        place = _PLACE.match(self._text)
        return place[1].replace("\\", "/") if place else ""

    @cached_property
    def tool(self) -> str:
        """Return which program wrote the line. nvcc and cl write file(line), gcc file:line."""
        if named := re.match(r"(?:\S*/)?(nvcc|nvlink|ptxas|ld|CMake)\b", self._text):
            return named[1].lower()
        if place := _PLACE.match(self._text):
            return "nvcc" if place[2] and "error C" not in self._text else "host-compiler"
        return "nvcc" if 'error: identifier "' in self._text else ""

    @cached_property
    def owner(self) -> str:
        """Return who owns the line's file: the toolkit, a dependency, the system or the project."""
        _, is_header, path = self.file.replace("/cccl/", "/").rpartition("/include/")
        # Go by the header's name first, since conda puts CUDA's headers in a shared folder.
        if is_header and _NVIDIA_HEADER.match(path) and cuda_index().header(path):
            return "toolkit"
        owners = {"toolkit": IN_TOOLKIT, "dependency": _IN_DEPENDENCY, "system": IN_SYSTEM}
        found = (name for name, sign in owners.items() if sign.search(self.file))
        return next(found, "project" if self.file else "")
