"""Carry out a remedy by changing what build files already say: flags, links and CMake commands.

A *guard* keeps a change from the toolchains that worked without it; `Since` says which get it.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cudabox.analysis.diagnosis.remedies import Remedy
from cudabox.mend.architectures import Change, Wanted, changes_in, refused_in
from cudabox.mend.dependents import variables_depended_on
from cudabox.mend.knobs import link_inputs
from cudabox.mend.patching.architecture_lists import with_guard, with_guarded_lists
from cudabox.mend.patching.branches import live_statements, with_raised_limit
from cudabox.mend.patching.build_guards import FromTorch, Guard, Since, TakesFlag
from cudabox.mend.patching.dialects import (
    BUILD_FILE,
    FIND_CUDA,
    IMPORT_OF_TORCH,
    Dialect,
    code_of,
    dialect_of,
    indentation,
    is_well_formed,
)
from cudabox.mend.patching.files import EditedFiles, FileEdit, spliced
from cudabox.mend.patching.no_gpu import building_without_a_gpu
from cudabox.mend.patching.own_nvcc import UnknownNvccError
from cudabox.model.versions import series
from cudabox.project.files import is_third_party
from cudabox.project.readers.cmake import cmake_commands

Rewrite = Callable[[str, Dialect], str]  # from a file's text to its new text

_STANDARD = (
    r"""(?:--?std[= ]|--?std["'], ["']|_std=)(?:c|gnu)\+\+"""
    r"""|(?:CXX|CUDA)_STANDARD\s+"?|(?:cxx|cuda)_std_"""
)
# How make, CMake, the shell and Python start to put a variable into a text.
_INTERPOLATION = r"""\$?[({]|\$|(?:%[sd]|{})?["']\s*(?:[+%]|\.format\()\s*(?:str\()?"""
_OLD_STANDARD = r"(98|03|0x|1[147xyz])\b"
_IS_FOR_NVCC = re.compile(r"(?i)\W*((set|list|string)\W+(APPEND )?)?[^\s(]*(\bnv|\bcu|cuda|nvcc)")
_FORWARDING = r"""(?:-Wl,|-X(?:compiler|linker)(?:[= ]|["'],\s*["']))?"""  # before a flag
_LITERAL_FLAG = r"-[\w=+.,:/-]*\w(?![${%/.,:])"  # no part of it comes from a variable
_OLD_NVTX = re.compile(r"(?<!,)CUDA::nvToolsExt\b")
_FIRST_CUDA = {"17": "11", "20": "12"}  # the first CUDA whose nvcc takes each C++ standard
_REMOVED_IN = {"-lnppi": "9", "-lcublas_device": "10"}  # the CUDA versions that removed these
_ASKS_FOR_A_STANDARD = re.compile(r"-std=c\+\+(\d\d)$")
_REFUSED_OPTION = re.compile(r"(?i)(unknown|unrecognized|unsupported).{1,14}(option|arg)|bad value")
# Flags that older compilers reject. gcc rejects -Wno-error= for a warning that it lacks.
_NEW_FLAG = re.compile(
    r"-(forward-unknown|dlto|std=gnu17|march=|Wno-error=(?!deprecated-decl|unused-(var|fun|par)))"
)
# Flags that depend on the minor release: for warnings, operators for half, and libraries.
_BY_RELEASE = re.compile(
    r"-(diag-suppress|D__CUDA_NO_|l(cublasLt|cusolverMg|cufile|checkpoint|pcsampling"
    r"|nv(JitLink|fatbin|jpeg|perf|ptxcompiler|tx3)))"
)
_STANDARD_SCOPES = {"CUDA code": r"(?i)nvcc|cuda|\b(nv|cu)\w*flags", "all code": ""}
_ITEM = r"""(["']-Xcompiler["'],\s*)?["']--?std=c\+\+1[14]["']"""
_STANDARD_AS_ITEM = re.compile(  # `"-std=c++14"` in a Python list, with its comma
    rf"(?m)^ *{_ITEM},? *\n| {_ITEM},$|{_ITEM}, *|(, *)?{_ITEM}(?=\s*\])"
)


def rewrites(
    remedy: Remedy, files: EditedFiles, paths: Sequence[str], cuda: str, error: str, torch: str = ""
) -> Iterator[tuple[FileEdit, ...]]:
    """Yield the ways to carry out a remedy in these build files: the topmost alone, then all.

    Files of other projects, and those that the build was not seen to read, come last.
    Each file has an edit of its own, so the search drops those that the build does not need.
    """
    refused = refused_in(error) if remedy.verb == "arch" else ""
    alike = rf"(compute_|sm_|ARCHITECTURES\b.*\b){refused}\b" if refused else ""
    # A build also reads files by names that it computes, or makes its files from templates.
    others = [e for e in files.paths if refused and BUILD_FILE.search(e) and e not in paths]
    others = [each for each in others if not re.search(r"(?i)win(32|64|dows|\b)|msvc", each)]
    seen = set[tuple[str, ...]]()
    if remedy.verb == "arch":
        depended_on = variables_depended_on((files.text(each), dialect_of(each)) for each in paths)
        ways = _choices_for_arch(remedy, cuda, error, depended_on)
    else:
        ways = _choices(remedy, cuda, error, torch)
    for label, rewrite in ways:
        new = rewritten([*paths, *others], rewrite, files)
        changed = [path for path in new if new[path] != files.text(path)]
        changed = [path for path in changed if is_well_formed(new[path], dialect_of(path))]
        used = [path for path in changed if path in paths]
        own = [path for path in used if not is_third_party(path)]
        for chosen in (used[:1], own, used, changed):
            if chosen and (result := tuple(new[path] for path in chosen)) not in seen:
                seen.add(result)
                yield tuple(
                    FileEdit(f"{label} in {e}", partial(rewritten, [e], rewrite), looks_like=alike)
                    for e in chosen
                )


def applies_since(remedy: Remedy, cuda: str, error: str) -> Since:
    """Return which toolchains a patch for this remedy is for. An empty string means all."""
    major = cuda.partition(".")[0]
    if remedy.verb != "replace" and (standard := _ASKS_FOR_A_STANDARD.match(remedy.argument)):
        # Older releases of these libraries did not ask for it.
        is_for_library = re.search(r"(?i)thrust|\b(cub|aten)\b|libcu\+\+|cccl|torch", error)
        return major if is_for_library else _FIRST_CUDA.get(standard[1], major)
    if remedy.verb == "replace" and _REFUSED_OPTION.search(error):
        # It may be too new for this compiler or too old, so no version tells who else takes it.
        flag = remedy.argument.partition(" ")[0]
        if re.search(r"\bld(\.\w+)?:", error):
            return TakesFlag("CXX", f"-Wl,{flag}")
        host = "CC" if re.search(r"\b(g?cc|cc1|clang)(-\d+)?:", error) else "CXX"
        return TakesFlag("NVCC" if "vcc fatal" in error else host, flag)
    if remedy.verb == "replace":
        major = _REMOVED_IN.get(remedy.argument.partition(" ")[0], major)
        return major if re.search(r"(?i)nvcc|nvlink|ptxas| -l(cu|nv|npp)", error) else ""
    if _NEW_FLAG.match(remedy.argument):
        host = "CC" if remedy.argument == "-std=gnu17" else "CXX"
        return TakesFlag("NVCC" if remedy.verb == "nvcc" else host, remedy.argument)
    if remedy.argument.startswith("-static-global-template-stub"):
        return "13"  # which changed the default; before 12.8, nvcc refuses the flag
    is_by_release = _BY_RELEASE.match(remedy.argument) or remedy.verb in ("arch", "without")
    return series(cuda) if is_by_release else ""


def _choices_for_arch(
    remedy: Remedy, cuda: str, error: str, depended_on: frozenset[str]
) -> Iterator[tuple[str, Rewrite]]:
    if (wanted := Wanted.for_remedy(remedy.argument, cuda, error)) is None:
        return
    wanted = replace(wanted, depended_on=depended_on)
    if wanted.refused:
        label = f"build for other GPUs where nvcc lacks sm_{wanted.refused}"
        yield label, partial(with_guarded_lists, wanted)
        # The list may be in a branch that only seems dead, since its variable is never set.
        everywhere = replace(wanted, in_any_branch=True)
        yield f"{label}, whatever the file tests", partial(with_guarded_lists, everywhere)
    else:
        since = applies_since(remedy, cuda, error)
        yield f"build for sm_{wanted.text}", partial(_retargeted, wanted, since)


def _choices(remedy: Remedy, cuda: str, error: str, torch: str) -> Iterator[tuple[str, Rewrite]]:
    verb, argument = remedy.verb, remedy.argument
    old, _, new = argument.partition(" ")
    since = applies_since(remedy, cuda, error)
    if verb != "replace" and (standard := _ASKS_FOR_A_STANDARD.match(argument)):
        raised = partial(_with_standard, standard[1], cuda, since)
        if torch:
            for_torch = partial(_with_torchs_standard, standard[1], cuda, since, FromTorch(torch))
            yield f"build the extension as C++{standard[1]}", for_torch
        for what, scope in _STANDARD_SCOPES.items():
            yield f"build {what} as C++{standard[1]}", partial(raised, scope)
    elif verb == "replace" and new.startswith("-Xcompiler"):
        flag = "-Werror" if "option 'Werror'" in error else old  # nvcc's own takes a value
        yield f"keep {flag} for the host compiler", partial(_for_the_host, flag)
    elif verb == "replace":
        label = f"replace {old} by {new}" if new else f"drop {old}"
        yield label, partial(_replaced, old, new, since)
    elif verb == "without":
        yield f"drop the flags that match {argument}", partial(_without, argument, since)
    elif verb in ("link", "own-libraries"):
        yield "put the libraries after the objects", partial(_with_libraries_last, old)
    elif (verb, argument) == ("edit", "cuda-limit"):
        label = f"let CUDA {cuda.partition('.')[0]} past the project's limit"
        yield label, partial(with_raised_limit, cuda)
    elif verb == "edit" and argument in _NAMED_REWRITES:
        yield _NAMED_REWRITES[argument]


def rewritten(paths: Sequence[str], rewrite: Rewrite, files: EditedFiles) -> dict[str, str]:
    texts = {path: files.text(path) for path in paths}
    for path, text in texts.items():
        with suppress(UnknownNvccError):
            texts[path] = rewrite(text, dialect_of(path))
    return texts


def in_statements(text: str, dialect: Dialect, change: Callable[[str], str]) -> str:
    spans = ((each.start, each.end) for each in live_statements(text, dialect))
    return spliced(text, ((start, end, change(text[start:end])) for start, end in spans))


def _with_standard(
    wanted: str, cuda: str, since: Since, scope: str, text: str, dialect: Dialect
) -> str:
    """Raise the C++ standard where it is written, or in the variable that supplies its number.

    Only statements that match `scope` change, and only for the toolkits from `since` on.
    """
    live, code = live_statements(text, dialect, cuda), code_of(text)
    supplied = rf"(?:{_STANDARD}|-std=)(?:{_INTERPOLATION})(\w+)"
    variables = (
        rf"""\b{name}(?:\s*:?[?-]?=\s*|:-|\s+)["']?(?:c\+\+)?"""
        for name in re.findall(supplied, code)
    )
    place = re.compile(rf"(?:{'|'.join([_STANDARD, *variables])}){_OLD_STANDARD}")
    years = {"98": "03", "0x": "11", "1x": "11", "1y": "14", "1z": "17"}
    changes = []
    for each in live:
        for old in place.finditer(each.settings):
            # In Python, a variable can stand only for a whole item of a list.
            start = old.start() if dialect == "python" else old.start(1)
            new = each.code[start : old.start(1)] + wanted
            if years.get(old[1], old[1]) < wanted:
                changes.append(Change(each, each.start + start, each.start + old.end(1), new))
    chosen = [each for each in changes if re.search(scope, each.statement.code)]
    if scope and chosen == changes:
        return text  # the rewrite for all code gives the same result
    return with_guard(chosen, Guard(text, dialect, since), "CXX_STD")


def _with_torchs_standard(
    wanted: str, cuda: str, since: Since, from_torch: FromTorch, text: str, dialect: Dialect
) -> str:
    """Drop -std=c++11 and 14, and raise other standards from this release of PyTorch on.

    Where PyTorch has not been imported yet, the guard goes by the toolkit: from `since` on.
    """
    if dialect != "python" or not re.search(r"(?m)^\s*(from|import) torch\b", text):
        return text
    if "BuildExtension" in text:  # it adds the standard that PyTorch needs, if none is given
        spans = ((e.start, e.start + len(e.settings)) for e in live_statements(text, dialect, cuda))
        items = (e for span in spans for e in _STANDARD_AS_ITEM.finditer(code_of(text), *span))
        text = spliced(text, [(*each.span(), "") for each in items])
    before_any_standard = code_of(text).partition("c++")[0]
    has_torch = IMPORT_OF_TORCH.search(before_any_standard)
    return _with_standard(wanted, cuda, from_torch if has_torch else since, "", text, dialect)


def _retargeted(wanted: Wanted, since: Since, text: str, dialect: Dialect) -> str:
    return with_guard(changes_in(text, dialect, wanted), Guard(text, dialect, since), "GPU_ARCHS")


def _replaced(old: str, new: str, since: Since, text: str, dialect: Dialect) -> str:
    forwarding = "" if new else _FORWARDING
    changes = list(changes_of(forwarding + re.escape(old), new, text, dialect))
    if old.startswith("-l") and not new:  # CMake and setuptools take a library's bare name
        bare = changes_of(rf"(?<![/.]){re.escape(old[2:])}(?![./])", "", text, dialect)
        changes += [each for each in bare if re.search("(?i)libraries", each.statement.code)]
    if not since:
        return spliced(text, (each.splice(text, dialect) for each in changes))
    # The compilers that take a flag keep it, and so do the toolkits that have a standard.
    first_cuda = _FIRST_CUDA.get(old.removeprefix("-std=c++"), "")
    kept = since if isinstance(since, TakesFlag) else first_cuda
    return with_guard(changes, Guard(text, dialect, kept or since), "OPTIONAL_FLAG", bool(kept))


def _without(pattern: str, since: Since, text: str, dialect: Dialect) -> str:
    """Drop the flags that match a rule's regex, for the toolkits from `since` on."""
    changes = []
    for each in changes_of(_FORWARDING + _LITERAL_FLAG, "", text, dialect):
        _, forwarding, listed = re.split(f"^({_FORWARDING})", text[each.start : each.end])
        flags = re.split(",(?=-)", listed)  # as in `-Xcompiler -fopenmp,-flto`
        with suppress(re.error):  # in a user's rule
            if (kept := [flag for flag in flags if not re.search(pattern, flag)]) != flags:
                changes.append(replace(each, new=forwarding + ",".join(kept) if kept else ""))
    return with_guard(changes, Guard(text, dialect, since), "OPTIONAL_FLAG")


def changes_of(flag: str, new: str, text: str, dialect: Dialect) -> Iterator[Change]:
    """Yield a change for each place that sets a flag, which is given as a regex."""
    for each in live_statements(text, dialect):
        for old in re.finditer(rf"(?<![\w=,:-]){flag}(?![\w=+-])", each.settings):
            yield Change(each, each.start + old.start(), each.start + old.end(), new)


def _for_the_host(flag: str, text: str, dialect: Dialect) -> str:
    """Have nvcc hand a flag on to its host compiler. What the other compilers get stays."""
    word = re.compile(rf"(?<![\w=,:>-])(?<!-Xcompiler )(?<!-options ){re.escape(flag)}(?![\w=+-])")

    def change(statement: str) -> str:
        if _IS_FOR_NVCC.match(statement):
            return word.sub(f"-Xcompiler={flag}", statement)
        # In CMake, the options of a target or a folder go to every language.
        if re.match(r"(?is)\s*(\w+_compile_options|set|list)\s*\((?!\s*CMAKE_)", statement):
            if flag.startswith("-W"):  # the code that nvcc generates would not pass them
                return word.sub(f"$<$<NOT:$<COMPILE_LANGUAGE:CUDA>>:{flag}>", statement)
            return word.sub(f"$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>{flag}", statement)
        return statement

    return in_statements(text, dialect, change)


def _with_libraries_last(library: str, text: str, dialect: Dialect) -> str:
    """Move the libraries of a link, and the variables that hold some, behind its last object."""
    holders = re.findall(r"""(?m)^\s*(\w+)\s*[:?+]?=(?:.*[\s"])?-l(?!ineinfo)\w""", code_of(text))
    libraries = re.compile(
        rf""" +(?:-l[\w+.-]+|\$[({{]?(?:{"|".join(holders) or "LDLIBS"})\b[)}}]?)(?=\s)"""
    )

    def change(command: str) -> str:
        ends = link_inputs(command)
        if not ends or re.search("whole-archive|-Bstatic|-group|as-needed", command):
            return command  # with these options, the order is deliberate
        before, after = command[: ends[-1]], command[ends[-1] :]
        return libraries.sub("", before) + "".join(libraries.findall(before)) + after

    return in_statements(text, dialect, change) if library in text else text


def _with_find_cuda(text: str, dialect: Dialect) -> str:
    call = next((each for each in cmake_commands(text) if re.search(FIND_CUDA, each[0])), None)
    if call is None:
        return text
    lines = ("if(POLICY CMP0146)", "  cmake_policy(SET CMP0146 OLD)", "endif()")
    policy = "".join(f"{indentation(call[0])}{line}\n" for line in lines)
    return spliced(text, [(call.start(), call.start(), policy)])


def _for_cmake_4(text: str, dialect: Dialect) -> str:
    """Require 3.5, and keep old policies up to CMP0065 for CMake 3: CMake 4 has dropped them."""
    too_old = r'(?i)(\(\s*VERSION\s+"?(?:[\d.]+\.\.\.)?)(2(\.\d+)+|3\.[0-4](\.\d+)*)(?![\d.])'
    splices = []
    for each in cmake_commands(text, "cmake_minimum_required|cmake_policy"):
        new, indent = re.sub(too_old, r"\g<1>3.5", each[0]), indentation(each[0])
        if re.search(r"CMP00([0-5]\d|6[0-5])\s+OLD", new):
            new = f"{indent}if(CMAKE_VERSION VERSION_LESS 4)\n  {new.rstrip()}\n{indent}endif()\n"
        splices.append((*each.span(), new))
    return spliced(text, splices)


def _with_cccl_folder(text: str, dialect: Dialect) -> str:
    """Add PATH_SUFFIXES to searches for Thrust or CUB. The short form takes no keyword."""
    calls = cmake_commands(text, "find_path|find_file")
    searches = (e for e in calls if re.match(r"(?s)(?!.*cccl).*\b(thrust|cub|cuda)/", e[0]))
    ends = (each.end("arguments") for each in searches if re.search("HINTS|PATHS", each[0]))
    return spliced(text, ((at, at, " PATH_SUFFIXES cccl") for at in ends))


def _with_nvtx3(text: str, dialect: Dialect) -> str:
    """Link CUDA::nvtx3 if CMake has it (from 3.25 on), and nvToolsExt only if it was found."""
    successor = "$<IF:$<TARGET_EXISTS:CUDA::nvtx3>,CUDA::nvtx3,CUDA::nvToolsExt>"
    sought = re.findall(r"(?i)find_library\s*\(\s*(\w+)[^)]*\bnvToolsExt\b", text)
    found = re.compile(rf"(?<![:\w])\$\{{({'|'.join(['CUDA_nvToolsExt_LIBRARY', *sought])})\}}")
    splices = []
    for link in cmake_commands(text, "target_link_libraries|link_libraries|set|list"):
        new = found.sub(r"$<$<BOOL:\g<0>>:\g<0>>", link[0])
        splices.append((*link.span(), _OLD_NVTX.sub(successor, new)))
    return spliced(text, splices)


def _with_quoted_host_flags(text: str, dialect: Dialect) -> str:
    unquoted = r"((?:-Xcompiler|--compiler-options)[= ]\s*)(\$\(\w+\)|\$\{\w+\}|\$\w+)(?=\s)"
    if dialect not in ("make", "shell"):
        return text
    return in_statements(text, dialect, partial(re.sub, unquoted, r'\1"\2"'))


def _with_nvcc_from_path(text: str, dialect: Dialect) -> str:
    """Where a command calls nvcc by an absolute path, fall back on PATH and /usr/local/cuda."""
    if dialect not in ("make", "shell"):
        return text
    call = r"(^\s*[@+-]?|&& *|; *)(/[\w./+-]+/bin/nvcc)(?=\s)"
    search = r"command -v \2 || command -v nvcc || echo /usr/local/cuda/bin/nvcc"
    new = rf"\1$(shell {search})" if dialect == "make" else rf"\1$({search})"
    return in_statements(text, dialect, partial(re.sub, call, new))


# What the remedy `edit NAME` does.
_NAMED_REWRITES: dict[str, tuple[str, Rewrite]] = {
    "find-cuda-policy": ("keep FindCUDA, by the policy CMP0146", _with_find_cuda),
    "cmake-minimum": ("ask for no policy that CMake 4 lacks", _for_cmake_4),
    "cccl-folder": ("look for Thrust and CUB in include/cccl too", _with_cccl_folder),
    "nvtx-target": ("link CUDA::nvtx3", _with_nvtx3),
    "quote-host-flags": ("quote what -Xcompiler takes", _with_quoted_host_flags),
    "without-gpu": ("build where PyTorch sees no GPU", building_without_a_gpu),
    "nvcc-from-path": ("look for nvcc where its path has none", _with_nvcc_from_path),
}
