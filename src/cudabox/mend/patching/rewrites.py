"""Edits that change what a build file already says: architectures, flags, and CMake's own ways."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.knowledge.gpus import architectures
from cudabox.mend.architectures import NAMES_A_LIST, Wanted, retargeted_list
from cudabox.mend.patching.dialects import (
    Dialect,
    cmake_commands,
    dialect_of,
    indentation,
    statements,
)
from cudabox.mend.patching.files import EditedFiles, FileEdit, spliced, with_line_end

Rewrite = Callable[[str, Dialect], str]  # of a whole file

# In a list of Python or CMake, quotes and a comma may stand between a flag and its value.
_GAP = r"""(?:[= ;]\s*|["']\s*,?\s*["'])"""
_ARCHITECTURE_FLAG = re.compile(
    rf"""(?P<open>["']?)--?(?:(?:gencode|generate-code){_GAP}arch=compute_(?P<first>\d+[af]?)"""
    r"""\\?,code=\S*?\d[af]?(?:\]|\\")?"""
    rf"""|(?:arch|gpu-architecture){_GAP}(?:sm|compute)_(?P<second>\d+[af]?)"""
    r"""(?:\s+--?(?:gpu-)?code[= ]\s*[\w,]+)?)(?P=open)(?![\w]|,(?:sm|compute)_)"""
    r""",?[ \t]*(?:\\?\n[ \t]*(?=["']?--?(?:gen|arch)))?"""  # and what parts it from the next one
)
_ELEMENT = r"(?:(?:sm_|compute_)?\d{1,2}\.?\d[af]?(?:-real|-virtual|\+PTX)?|native)"
_NAMED_LIST = re.compile(
    r"""(?P<name>\b\w+)(?:["']\]|:STRING)?(?:\s*[:?+]?=\s*|:-|\s+|["'],\s*)["']?"""
    rf"""(?P<list>{_ELEMENT}(?:[;, ]+{_ELEMENT})*)(?![\w.])"""
)
_STANDARD = re.compile(
    r"""((?:-std[= ]|_std=)(?:c|gnu)\+\+|(?:CXX|CUDA)_STANDARD\s+"?|(?:cxx|cuda)_std_)"""
    r"(98|03|0x|1[147xy])\b"
)


def rewrites(remedy: Remedy, paths: Sequence[str], cuda: str, error: str) -> Iterator[FileEdit]:
    """Yield the edits that carry out a remedy in these build files, the better first."""
    verb, argument = remedy.verb, remedy.argument
    ways: dict[str, Rewrite] = {}
    if verb == "arch" and re.fullmatch(r"known|\d+[af]?", argument.removeprefix("sm_")):
        wanted = Wanted(argument.removeprefix("sm_"), cuda)
        refused = re.search(r"(?:compute|sm)_(\d+)", error) if argument == "known" else None
        if refused and int(refused[1]) in architectures():
            label = f"build for other GPUs where nvcc lacks sm_{refused[1]}"
            ways[label] = partial(retargeted_file, wanted, refused[1], is_guarded=True)
        plain = partial(retargeted_file, wanted, refused[1] if refused else "")
        ways[f"build for other GPUs ({argument})"] = plain
    elif standard := re.search(r"-std=c\+\+(\d\d)$", argument):
        ways[f"build as C++{standard[1]}"] = partial(_with_standard, standard[1])
    elif verb == "replace":
        old, _, new = argument.partition(" ")
        ways[f"replace {old} by {new}" if new else f"drop {old}"] = partial(_replaced, old, new)
    elif verb == "edit" and argument in _NAMED_REWRITES:
        label, rewrite = _NAMED_REWRITES[argument]
        ways[label] = rewrite
    for label, rewrite in ways.items():
        yield FileEdit(label, partial(rewritten, paths, rewrite))


def rewritten(paths: Sequence[str], rewrite: Rewrite, files: EditedFiles) -> dict[str, str]:
    return {path: rewrite(files.text(path), dialect_of(path)) for path in paths}


def in_statements(text: str, dialect: Dialect, change: Callable[[str], str]) -> str:
    return spliced(text, ((e.start(), e.end(), change(e[0])) for e in statements(text, dialect)))


def _with_standard(wanted: str, text: str, dialect: Dialect) -> str:
    def raised(match: re.Match[str]) -> str:
        return (
            match[1] + wanted
            if match[2] == "98" or match[2][:2] < wanted or not match[2].isdigit()
            else match[0]
        )

    return in_statements(text, dialect, lambda each: _STANDARD.sub(raised, each))


def _replaced(old: str, new: str, text: str, dialect: Dialect) -> str:
    word = re.compile(rf"""{"" if new else " ?"}(?<![\w=,-]){re.escape(old)}(?![\w=+-])""")
    return in_statements(text, dialect, lambda each: word.sub(lambda _: new, each))


def retargeted_file(
    wanted: Wanted, refused: str, text: str, dialect: Dialect, *, is_guarded: bool = False
) -> str:
    """Return a build file with only the wanted architectures.

    `refused` is the one that the build failed on, as a number or `native`, if that is known. A file
    that does not name it has no part in the failure.
    """
    if refused and not re.search(rf"(?<![\d.]){refused[:-1]}\.?{refused[-1]}(?!\d)", text):
        return text
    # Whatever GPU `native` finds, the toolkit knows it.
    keeps_native = wanted.text == "known" and refused != "native"
    flags = [
        flag for each in statements(text, dialect) for flag in _ARCHITECTURE_FLAG.finditer(each[0])
    ]
    keeps_some = len(flags) > 1 and any(wanted.accepts(e["first"] or e["second"]) for e in flags)
    changes: list[tuple[int, int, str]] = []
    replacements: set[str] = set()
    for each in statements(text, dialect):
        new = _retargeted(each[0], wanted, replacements, keeps_some, keeps_native)
        if new == each[0]:
            continue
        start = each.start()
        if changes and changes[-1][1] == start:  # neighbours share one condition
            start, _, earlier = changes.pop()
            new = earlier + new
        changes.append((start, each.end(), new))
    if is_guarded:
        changes = [(a, b, _guarded(text, a, b, new, dialect, refused)) for a, b, new in changes]
    return spliced(text, changes)


def _retargeted(
    statement: str, wanted: Wanted, used: set[str], drops_flags: bool, keeps_native: bool
) -> str:
    """`used` are the architectures that earlier lines of the same list have been given."""
    if not re.match(r"\s*(\w+\s*\+=|list\(\s*APPEND|[\"']-)", statement):
        used.clear()

    def for_flag(flag: re.Match[str]) -> str:
        number = flag["first"] or flag["second"]
        if wanted.accepts(number):
            return flag[0]
        choice = wanted.choice(number)
        if choice is None or (flag["first"] and (drops_flags or choice in used)):
            return ""
        used.add(choice)
        return re.sub(r"(?<=_)\d+[af]?", choice, flag[0])

    def for_list(found: re.Match[str]) -> str:
        is_condition = re.match(r"\s*(else ?)?(ifn?eq|if|elif)\b", statement, re.IGNORECASE)
        name, listed = found["name"], found["list"]
        is_of_the_host = name == "march" or (name.upper().endswith("ARCH") and listed == "64")
        if is_condition or is_of_the_host or (keeps_native and listed == "native"):
            return found[0]
        if not NAMES_A_LIST.search(name) or "VERSION" in name.upper():
            return found[0]
        is_nvccs_option = name in ("arch", "architecture") and listed == "native"
        prefix = "sm_" if is_nvccs_option and found.string[: found.start()].endswith("-") else ""
        return found[0].removesuffix(listed) + prefix + retargeted_list(listed, wanted)

    changed = _NAMED_LIST.sub(for_list, _ARCHITECTURE_FLAG.sub(for_flag, statement))
    if changed == statement:
        return statement
    is_emptied = re.fullmatch(
        r"\s*(\w+\s*\+=|list\(\s*APPEND\s+\w+\s*\)|\w+\.append\(\))?\s*(#.*\s*)?", changed
    )
    if is_emptied:
        return f"{indentation(statement)}pass\n" if ".append" in changed else ""
    return re.sub(r"[ \t]+\n\Z", "\n", changed)


def _guarded(text: str, start: int, end: int, new: str, dialect: Dialect, refused: str) -> str:
    """Keep the old lines for the toolkits that have the architecture, where the dialect can ask."""
    old, new, indent = (
        with_line_end(text[start:end]),
        with_line_end(new),
        indentation(text[start:end]),
    )
    if dialect == "make":
        nvcc = "$(NVCC)" if re.search(r"(?m)^\s*NVCC\s*[:?]?=", text[:start]) else "nvcc"
        test = f"ifneq ($(filter compute_{refused},$(shell {nvcc} --list-gpu-arch)),)\n"
        return test + old + (f"else\n{new}" if new else "") + "endif\n"
    if dialect == "shell":
        test = f"{indent}if nvcc --list-gpu-arch | grep -qx compute_{refused}; then\n"
        return (
            test
            + _indented(old)
            + (f"{indent}else\n{_indented(new)}" if new else "")
            + f"{indent}fi\n"
        )
    known = architectures()[int(refused)]
    is_too_early = any(cmake_commands(text[start:], "project|enable_language"))
    if dialect != "cmake" or is_too_early or not known.last:
        return new
    version = "CUDA_VERSION" if "CUDA_NVCC_FLAGS" in text else "CMAKE_CUDA_COMPILER_VERSION"
    test = f"{indent}if({version} VERSION_LESS {int(known.last.partition('.')[0]) + 1})\n"
    return (
        test
        + _indented(old)
        + (f"{indent}else()\n{_indented(new)}" if new else "")
        + f"{indent}endif()\n"
    )


def _indented(lines: str) -> str:
    return re.sub(r"(?m)^(?=.)", "  ", lines)


def _with_find_cuda(text: str, dialect: Dialect) -> str:
    calls = cmake_commands(text, "find_package") if dialect == "cmake" else ()
    call = next((each for each in calls if re.match(r"\s*CUDA\b", each["arguments"])), None)
    if call is None:
        return text
    lines = ("if(POLICY CMP0146)", "  cmake_policy(SET CMP0146 OLD)", "endif()")
    policy = "".join(f"{indentation(call[0])}{line}\n" for line in lines)
    return spliced(text, [(call.start(), call.start(), policy)])


def _with_cmake_minimum(text: str, dialect: Dialect) -> str:
    too_old = (
        r"(?i)((?:cmake_minimum_required|cmake_policy)\s*\(\s*VERSION\s+)(2(\.\d+)+"
        r"|3\.[0-4](\.\d+)*)(?![\d.])"
    )
    return re.sub(too_old, r"\g<1>3.5", text)


def _with_nvtx3(text: str, dialect: Dialect) -> str:
    """CMake has the new target from 3.25 on."""
    successor = "$<IF:$<TARGET_EXISTS:CUDA::nvtx3>,CUDA::nvtx3,CUDA::nvToolsExt>"
    links = cmake_commands(text, "target_link_libraries|link_libraries|set|list")
    changes = (
        (e.start(), e.end(), re.sub(r"(?<!,)CUDA::nvToolsExt\b", successor, e[0])) for e in links
    )
    return spliced(text, changes)


def _with_quoted_host_flags(text: str, dialect: Dialect) -> str:
    unquoted = re.compile(
        r"((?:-Xcompiler|--compiler-options)[= ]\s*)(\$\(\w+\)|\$\{\w+\}|\$\w+)(?=\s)"
    )
    is_a_command = dialect in ("make", "shell")
    return (
        in_statements(text, dialect, lambda each: unquoted.sub(r'\1"\2"', each))
        if is_a_command
        else text
    )


# What the remedy `edit NAME` does.
_NAMED_REWRITES: dict[str, tuple[str, Rewrite]] = {
    "find-cuda-policy": ("keep FindCUDA, by the policy CMP0146", _with_find_cuda),
    "cmake-minimum": ("ask for CMake 3.5", _with_cmake_minimum),
    "nvtx-target": ("link CUDA::nvtx3", _with_nvtx3),
    "quote-host-flags": ("quote what -Xcompiler takes", _with_quoted_host_flags),
}
