"""Read from a build's output where it failed: the file, the target and the folders."""

import io
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from cudabox.logs.compiler_errors import compiler_errors
from cudabox.logs.log import Line, Log
from cudabox.reproduce.bug_report import BuildOutput

_SOURCE = r"[^\s:\"'(]+\.(?:cu|c|cc|cpp|cxx|[fF](?:90)?)"
_MOST_LINES_AWAY = 400
_MOST_OF_A_KIND = 20
# What only that build system prints, the outermost system first.
_MARKERS = {
    "python": r"^running (build_ext|develop|bdist_wheel)|uilding (wheel|editable) for|build/temp\."
    r"|^error: command '|setup\.py\", line|utils/cpp_extension\.py|subprocess-exited-with-error"
    r"|\.cpython-\w+-[\w-]+\.so: ",
    "cargo": r"failed to run custom build command|^cargo:",
    "bazel": r"bazel-out/|/BUILD(\.bazel)?:\d+",
    "cmake": r"CMakeFiles/|^CMake (Error|Warning)|^-- (Configuring|The \w+ compiler ident)"
    r"|^\[ *[\d/]+%?\] (Building|Linking) (C|CXX|CUDA|NVCC) ",
    "meson": r"^The Meson build system|meson\.build:\d|^FAILED: \S+\.p/",
    "autotools": r"^(configure|libtool|config\.status): |\b(all|install)-(recursive|am)\]",
}
_MAKE_FAILS = re.compile(r"(?m)^g?make(?:\[\d+\])?: \*\*\* \[(?:[^\]:]+:\d+[:\uff1a] ?)?([^\]]+)\]")
_NINJA_FAILS = re.compile(r"(?m)^FAILED: (?:\[code=\d+\] )?(\S+)")
_FOLDER = re.compile(  # as make, CMake, pip, a traceback or a shell prompt shows one
    r"(?m)(?:(?:Entering|Leaving) directory '|^g?make\[\d+\]: [^*/\n]+(?=/))([^'\u00bb\u00ab\"\n]+)"
    r"|Build files have been written to: (.+)|(/\S+)/\w+\.cpython-"
    r"|^(?:cwd: |Processing |Obtaining file://)(/.+)|File \"(.+)/setup\.py\""
    r"|(?<![^\s'\"\[])([^\s'\"\[]+)/(?:CMakeFiles/|build/temp\.)"
    r"|^[^@\n]{0,60}@[\w.-]+[: ]([^\s$#\]]+)\]? ?[$#]"
)
_UNIT = re.compile(
    rf"(?:from |in the compilation of \")({_SOURCE})[:\"]|^({_SOURCE})[:(]"
    rf"| at line \d+ of ({_SOURCE})$"
)
# nvcc names its temporary files for the source.
_TEMPORARY_FILE = re.compile(r"tmpxft_\w+-\d+_([\w+-]+)\.")
_COMPILES = re.compile(r" -(c|dc|ptx|cubin) ")


def log_of(lines: Iterable[Line]) -> Log:
    log = Log(io.BytesIO())
    log.lines = list(lines)
    return log


def read_build_output(lines: Sequence[Line], error_line: int) -> BuildOutput:
    """`error_line` is the number of the reported error's line, or 0."""
    text = "\n".join(line.plain for line in lines)
    at = next((n for n, line in enumerate(lines) if line.number == error_line), 0)
    # A parallel build has several failures. Ninja names each above its errors, and make below.
    above = lines[max(0, at - _MOST_LINES_AWAY) : at][::-1]  # the nearest first
    below = lines[at : at + _MOST_LINES_AWAY]
    targets = _MAKE_FAILS.findall("\n".join(line.plain for line in below))
    targets = targets or _MAKE_FAILS.findall(text)  # people paste the pieces in any order
    failed = [*_NINJA_FAILS.findall("\n".join(line.plain for line in above))[:1], *targets]
    objects = [each for each in failed if each.endswith((".o", ".lo", ".ptx", ".cubin"))]
    systems = [name for name, sign in _MARKERS.items() if re.search(sign, text, re.MULTILINE)]
    is_generated = bool({"cmake", "autotools"} & set(systems))
    if not is_generated and re.search(r"(?m)^g?make(\[\d+\])?: ", text):
        systems.append("make")
    errors = compiler_errors(log_of(below[:3]))
    error = errors[0] if errors and errors[0].message in below[0].plain else None
    nearby = (line.plain for line in (*below[:1], *above[:2]) if error_line)  # a linker names it
    cmake_target = re.search(r"CMakeFiles/([\w.+-]+)\.dir", " ".join([*failed, *nearby]))
    return BuildOutput(
        place=error.place if error else None,
        code=error.code.strip() if error else "",
        sources=_distinct(_sources(above, below, objects)) if error_line else (),
        make_targets=() if "cmake" in systems else _distinct(targets),
        cmake_target=cmake_target[1] if cmake_target else None,
        folders=_distinct("".join(groups) for groups in _FOLDER.findall(text)),
        systems=tuple(systems),
    )


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))[:_MOST_OF_A_KIND]


def _sources(above: Sequence[Line], below: Sequence[Line], objects: Sequence[str]) -> Iterator[str]:
    """Yield the files whose compilation may have ended in the error, the likeliest first."""
    # Search the error's line, the lines up to the compiler's command above it, then those below.
    nearest = next((n for n, line in enumerate(above) if _COMPILES.search(line.plain)), len(above))
    for lines in (below[:1], above[:nearest], below):
        units = (unit for line in lines if (unit := _UNIT.search(line.plain)))
        names = ("".join(unit.groups("")) for unit in units)
        if name := next((each for each in names if "tmpxft" not in each), None):
            yield name
            break
    counts = (line for line in below if " detected in the compilation of " in line.plain)
    for line in (below[0], *itertools.islice(counts, 1)):
        yield from (f"{stem}.cu" for stem in _TEMPORARY_FILE.findall(line.plain))
    for path in objects[:1]:
        # CMake names an object for its source, and FindCUDA adds the target's name.
        source = re.sub(r".*\.dir/(.*_generated_)?(__/)*", "", posixpath.splitext(path)[0])
        if re.fullmatch(_SOURCE, source):
            yield source
        stem = re.escape(posixpath.splitext(posixpath.basename(path))[0])
        words = (word for line in above for word in line.plain.split())
        sources = (word for word in words if re.fullmatch(_SOURCE, word))
        yield from [each for each in sources if re.search(rf"(^|/){stem}\.\w+$", each)][:1]
    if nearest < len(above):
        yield from re.findall(rf"(?<=[\s\"']){_SOURCE}(?![^\s\"'])", above[nearest].plain)
