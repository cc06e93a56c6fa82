"""What CUDA's headers declare. Patterns do here, since only distinctive names are wanted."""

import re
from collections.abc import Iterator

_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_PREFIXED = re.compile(
    r"\b(?:cu(?:da|blas|fft|file|pti|rand|solver|sparse)?[A-Z]\w*|CU[A-Za-z]*_\w+|CU[a-z]\w+"
    r"|nv(?:ml|rtc|tx|jpeg|JitLink|Fatbin|PTXCompiler)[A-Z]\w*|NV[A-Z]{2,}_\w+|npp[is]?[A-Z]\w*)"
)
_DEVICE_FUNCTION = re.compile(
    r"\b(__[a-z]\w*[a-z0-9]|atomic[A-Z]\w*|(?:tex|surf)(?:[123]D|Cubemap)\w*|h2?(?:exp|log|sin|cos|r?sqrt|rcp|tanh)\w*)\s*\("
)
_DEVICE_TYPE = re.compile(r"\b(?:struct|class)\s+(?:\w+\([^)]*\)\s*)?(__(?:nv_|half)\w*)\b(?!\s*;)")
_CCCL_TYPE = re.compile(
    r"(?m)^ {0,4}(?:template ?<.*> *)?(?:struct|class|"
    r"using)\s+(?:[A-Z_]{4,}\w*(?:\([^)]*\))?\s+)*([A-Za-z]\w+)"
)
_CCCL_FUNCTION = re.compile(
    r"(?m)^ {0,2}(?:(?!return)[\w:<>,&*]+ +){0,8}?([a-z][a-z_0-9]+|[A-Z][a-z]\w+)\("
)
_FUNCTION = re.compile(
    r"(?m)^[^#\n;(){}=]*[\s*](\w+)\s*\(((?:[^();{}]|\([^()]*\)|\(\([^()]*\)[^()]*\))*)\)\s*;"
)
_CCCL_IMPORT = re.compile(r"(?m)^using [\w:]+::(\w+);")
_STRUCT = re.compile(r"\bstruct\s+(?:__device_builtin__\s+)?(\w+)\s*\{([^{}]*)\}")
_MEMBER = re.compile(r"(\w+)\s*(?:\[[^\]]*\])*\s*;")
_ARCHITECTURE = re.compile(r"__CUDA_ARCH__\)?\s*>=\s*(\d+)0\b")


def without_comments(header: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", header).replace("\\\n", " ")


def names(path: str, code: str, has_device_code: bool) -> set[str]:
    library = path.partition("/")[0]
    if library in ("thrust", "cub"):
        # In CUB, what is indented is a member. Thrust indents its namespace in places.
        code = re.sub(r"(?m)^ .*", "", code) if library == "cub" else code
        patterns = (_CCCL_TYPE, _CCCL_FUNCTION, _CCCL_IMPORT)
        found = {name for pattern in patterns for name in pattern.findall(code)}
        return {f"{library}::{name}" for name in found}
    found = {name for name in _PREFIXED.findall(code) if not name.endswith(("_H", "_H_", "_H__"))}
    if has_device_code:
        found.update(_DEVICE_FUNCTION.findall(code), _DEVICE_TYPE.findall(code))
    for struct, body in _STRUCT.findall(code):
        if _PREFIXED.fullmatch(struct):
            found.update(f"{struct}.{member}" for member in _MEMBER.findall(body))
    return found - {"__attribute", "__declspec", "__asm", "__pragma", "__has_include", "__volatile"}


def signatures(code: str) -> dict[str, str]:
    """The parameter types of each function's first declaration."""
    found: dict[str, str] = {}
    for name, parameters in _FUNCTION.findall(code):
        if _PREFIXED.fullmatch(name):
            plain = re.sub(r"__dv\(.*?\)+|=[^,]*|\b(const|struct|enum)\b", "", parameters)
            types = (
                re.sub(r"(?<=[\w*&\s])\b\w+\s*(\[.*\])?\s*$", "", p.strip())
                for p in plain.split(",")
            )
            found.setdefault(name, ", ".join(" ".join(t.split()).replace(" *", "*") for t in types))
    return found


def architectures(code: str) -> Iterator[tuple[str, int]]:
    """For each declaration of a device function, the oldest architecture that its guards admit."""
    guards = [0]
    for line in code.splitlines():
        directive = re.match(r"\s*#\s*(if|elif|else|endif)", line)
        if directive is None:
            is_declaration = re.search(r"_DECL\w*__|__device__", line)
            first = _DEVICE_FUNCTION.search(line) if is_declaration else None
            if first:
                yield first[1], max(guards)
            continue
        if directive[1] != "if" and guards[1:]:
            guards.pop()
        if directive[1] != "endif":
            guards.append(max(map(int, _ARCHITECTURE.findall(line)), default=0))
