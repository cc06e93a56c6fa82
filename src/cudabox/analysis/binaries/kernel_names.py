"""Demangle kernels' symbols into readable names that stay the same from toolkit to toolkit."""

import re
from collections import Counter
from collections.abc import Collection

# With -rdc, a static kernel's symbol starts with __nv_static_N_ and a mark of N characters.
_LOCAL_MARK = re.compile(r"__nv_static_(\d+)_")
# The mark holds a hash, and then the length and the name of the source, with `_` for each dot.
_SOURCE_IN_MARK = re.compile(r"__nv_static_\d+__[0-9a-f]{8}_(\d+)_")
# These namespaces hold a file's hash, or the library's version and the architectures of the build.
_UNSTABLE_NAMESPACE = re.compile(
    r"(?:\(anonymous namespace\)|\b(?:_INTERNAL_\w+|_V_\d+\w*|(?:THRUST|CUB)_\d+\w*_NS|__\d+))::"
)


def readable_names(symbols: Collection[str]) -> dict[str, str]:
    """Return a name for each symbol, with parameters only where they tell overloads apart."""
    signatures = {symbol: _signature(symbol) for symbol in symbols}
    names = {signature: _without_parameters(signature) for signature in signatures.values()}
    overloads = Counter(names.values())
    return {
        symbol: names[signature] if overloads[names[signature]] == 1 else signature
        for symbol, signature in signatures.items()
    }


def source_in(symbol: str) -> str | None:
    """Return the name of the source file that a local kernel's symbol holds under -rdc."""
    if not (mark := _SOURCE_IN_MARK.match(symbol)):
        return None
    return symbol[mark.end() :][: int(mark[1])].removesuffix("_cu")


def _signature(symbol: str) -> str:
    import cxxfilt

    if mark := _LOCAL_MARK.match(symbol):
        symbol = symbol[mark.end() + int(mark[1]) + 1 :]
    try:
        demangled: str = cxxfilt.demangle(symbol)
    except cxxfilt.InvalidName:  # libstdc++ does not read every template
        return symbol
    name = _UNSTABLE_NAMESPACE.sub("", demangled).removeprefix("void ")
    return name.replace("> >", ">>").replace("> >", ">>")  # twice, for `> > >`


def _without_parameters(signature: str) -> str:
    if not signature.endswith(")"):
        return signature
    depth = 0
    for bracket in reversed(list(re.finditer("[()]", signature))):
        depth += 1 if bracket[0] == ")" else -1
        if depth == 0:
            return signature[: bracket.start()]
    return signature
