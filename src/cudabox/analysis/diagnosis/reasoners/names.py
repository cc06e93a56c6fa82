"""Is this compile error about something of CUDA's or PyTorch's, and do releases differ in it?"""

import difflib
import re
from dataclasses import replace
from functools import cache

from cudabox.analysis.diagnosis.reasoners.clue import CUDA_LIKE, Clue, Verdict
from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import Entry, cuda_index, look_up
from cudabox.knowledge.tables import read_table
from cudabox.model.versions import series, version_order

CUDA_SYNTAX = re.compile(
    r"\b(threadIdx|blockIdx|blockDim|gridDim|warpSize|__(global|device|host|shared|constant|managed)__"
    r"|__syncthreads)\b|<<<"
)
_BUILT_IN_HEADER = re.compile(r"sm_\d+|crt/|device_|(texture|surface)_")
_MISCALLED = re.compile(
    r"too (few|many) arguments|no (suitable|matching|instance of)|incompatible|"
    r"cannot (convert|initialize)"
    r"|invalid conversion|could not convert|makes (pointer|integer)|from integer"
)
_BASIC_NAME = re.compile(
    r"(Handle|Status|Error|State|Stream|Generator)(_t)?$|(?i:result|success|create)$|half|bfloat16"
    r"|^CU(device|context|module|function)|^cuda(Malloc|Free|Memcpy|Profiler\w+)$|^cuInit"
)
AS_CUDA = Verdict(
    "compile-flags",
    "CUDA code is compiled as plain C or C++",
    "Compile this file with nvcc, and name it .cu or give -x cu.",
    "language",
    fix="nvcc -x cu",
)


def undeclared_name(clue: Clue) -> Verdict | None:
    name, scope = clue.groups["name"], clue.groups.get("scope", "")
    indexed, entry = look_up(name, scope)
    is_of_cccl = indexed.startswith(("thrust::", "cub::"))
    index = cuda_index()
    if CUDA_SYNTAX.fullmatch(name) and not clue.is_from_nvcc:
        return AS_CUDA
    if verdict := _of_the_standard_library(clue, name, scope):
        return verdict
    if entry and entry.product == "PyTorch":
        return _of_pytorch(clue, indexed, entry)
    if library := third_party.with_name(scope or name):
        cause = (
            f"`{name}` would be from {library.name}: the version here lacks it, or its header "
            "is not included"
        )
        advice = (
            f"Use the {library.name} that the project names, or include the header, or port it."
        )
        return Verdict("environment", cause, advice, library.name, is_weak=True)
    name = indexed
    if entry is None and scope and not (is_of_cccl or index.name(name.partition(".")[0])):
        return None
    if (
        entry
        and _BUILT_IN_HEADER.match(entry.place)
        and not clue.is_from_nvcc
        and name[:4] != "cuda"
    ):
        return AS_CUDA
    is_askable = not scope and (entry or CUDA_LIKE.match(name))
    if verdict := _by_version(
        clue, name, entry, clue.witness.declaring(name) if is_askable else {}
    ):
        return verdict
    may_be_older = entry and version_order(clue.cuda or "0") < version_order(entry.read[0])
    if entry and may_be_older and clue.is_from_nvcc and _header_for(entry) == "cuda_runtime.h":
        cause = (
            f"nvcc always includes the header of `{name}`, so this toolkit is too old to have it"
        )
        advice = f"Use a newer CUDA ({entry.has[0]} has it), and put its nvcc first on PATH."
        return Verdict("toolkit", cause, advice, "api", fix=entry.fix)
    # Without its header, a library's first unknown name is one of those that it always had.
    if entry and may_be_older and not (entry.component == "cccl" or _BASIC_NAME.search(name)):
        header = _header_for(entry)
        cause = f"this toolkit is too old to have `{name}`, or <{header}> is not included"
        advice = (
            f"Look for the name in the toolkit's {header}. If it is not there, use a newer CUDA "
            f"({entry.has[0]} has it); otherwise add #include <{header}>."
        )
        return Verdict("toolkit", cause, advice, header, is_weak=True, is_guess=True)
    if entry:
        return _not_included(clue, name, entry)
    if clue.scene.owner in ("toolkit", "system") or not (scope or CUDA_LIKE.match(name)):
        return None
    meant = difflib.get_close_matches(name, index.names_like(name), 1, 0.88)
    if is_of_cccl and not meant:  # the index lacks the members of their classes
        cause = f"`{name}` is not declared here: its header is not included, or this CCCL lacks it"
        return Verdict("unknown", cause, "Look it up in the toolkit's headers.", name, is_weak=True)
    advice = (
        f"Did you mean `{meant[0]}`?"
        if meant
        else "Use the CUDA version that the project was written for, which may be a newer CUDA, "
        "or else declare it."
    )
    cause = (
        f"no CUDA from {index.versions[0]} to {index.versions[-1]} has `{name}`, so it is the "
        "project's mistake, or of an older CUDA or another library"
    )
    return Verdict("project", cause, advice, name, is_weak=True, is_guess=not meant)


@cache
def standard_headers() -> dict[str, str]:
    table = read_table("standard_names")
    return {name: header for header, names in table.items() for name in names.split()}


def _of_the_standard_library(clue: Clue, name: str, scope: str) -> Verdict | None:
    """Such code mostly did build once, when another header happened to include this one."""
    names = [f"std::{name}", name] if scope == "std" else [] if scope else [name]
    header = next(filter(None, map(standard_headers().get, names)), None)
    if header is None or clue.scene.owner in ("toolkit", "system"):
        return None
    if clue.file.endswith(".c") and header.startswith("c"):
        header = f"{header[1:]}.h"
    # CUDA's own headers brought in <cfloat> and <climits> up to 12.4, and gcc's many others.
    is_by_toolkit = clue.is_from_nvcc and header in ("cfloat", "climits", "cassert")
    kind, older = ("toolkit", "CUDA") if is_by_toolkit else ("host-compiler", "gcc")
    cause = (
        f"the source uses `{name}` without <{header}>, which the headers of an older {older} may "
        "have brought in"
    )
    advice = f"Add #include <{header}>, or pass `-include {header}`."
    fix = (
        f"header {header} | compile -include {header} | "
        f"{'cuda' if is_by_toolkit else 'compiler'} older"
    )
    return Verdict(kind, cause, advice, header, is_weak=True, fix=fix)


def _by_version(
    clue: Clue, name: str, entry: Entry | None, declaring: dict[str, bool]
) -> Verdict | None:
    is_here = entry.is_in(clue.cuda) if entry else None
    if is_here is None:
        is_here = declaring.get(clue.cuda or "")
    needs = [each for each in cuda_index().architectures(name) if each > 50]
    # A name that has an overload for every GPU cannot be undefined for want of an architecture.
    # Those of half and bfloat16 have had one since CUDA 12.2.
    oldest = min(cuda_index().architectures(name), default=0)
    is_everywhere = 0 < oldest <= 50 or (
        oldest == 0 and version_order(clue.cuda or "0") >= version_order("12.2")
    )
    if needs and is_here is not False and clue.is_from_nvcc and not is_everywhere:
        return _needs_architecture(name, min(needs))
    others = ", ".join(cuda for cuda, has_it in declaring.items() if has_it)
    in_run = f" In this run, CUDA {others} has it." if others else ""
    if entry and entry.has != entry.read and not is_here:
        return Verdict(
            "toolkit",
            f"`{name}` {entry.history}",
            f"Port the code, or {entry.remedy}.{in_run}",
            "api",
            fix=entry.fix,
        )
    if is_here is False and others:
        return Verdict(
            "toolkit", f"`{name}` is not in this toolkit", f"Port the code.{in_run}", "api"
        )
    return None


def _header_for(entry: Entry) -> str:
    """The one that a source would include."""
    is_runtimes = re.match(r"(driver|vector|library)_|channel_|cuda_runtime", entry.place)
    if is_runtimes or _BUILT_IN_HEADER.match(entry.place):
        return "cuda_runtime.h"
    return entry.place.replace("cublas_api", "cublas_v2")


def _of_pytorch(clue: Clue, name: str, entry: Entry) -> Verdict:
    if entry.is_removed:
        advice = f"Port the code (`cudabox fix --patch` knows the usual cases), or {entry.remedy}."
        return Verdict("environment", f"`{name}` {entry.history}", advice, "api", fix=entry.fix)
    if not entry.is_added:
        return _not_included(clue, name, entry)
    cause = f"`{name}` {entry.history}: this PyTorch is older, or <{entry.place}> is not included"
    advice = f"Include that header if it is missing, and {entry.remedy}."
    fix = f"header {entry.place} | {entry.fix}"
    return Verdict("environment", cause, advice, "api", is_weak=True, fix=fix)


def _not_included(clue: Clue, name: str, entry: Entry) -> Verdict:
    header = _header_for(entry)
    is_shown = re.search(rf'(/|#\s*include\s*[<"]){re.escape(header)}[>":(]', clue.log.plain)
    if is_shown or (clue.is_from_nvcc and header == "cuda_runtime.h"):
        cause = f"<{header}> is included, and yet `{name}` is not declared where it is used"
        advice = (
            "Look for an #if or a macro that hides it, as for this architecture, and for an -I "
            "that gives another version of that header."
        )
        return Verdict("project", cause, advice, header, is_weak=True, is_guess=True)
    cause = f"`{name}` is declared in <{header}>, which the source does not include"
    if entry.component == "cccl":
        cause += "; other versions of CCCL may bring it in with another header"
    return Verdict(
        "project", cause, f"Add #include <{header}>.", header, is_weak=True, fix=f"header {header}"
    )


def _needs_architecture(name: str, oldest: int) -> Verdict:
    cause = (
        f"`{name}` needs sm_{oldest} or later, and the code is compiled for an older architecture"
    )
    advice = (
        f"Give -arch=sm_{oldest} or later, and drop older ones, also from TORCH_CUDA_ARCH_LIST or "
        "CMAKE_CUDA_ARCHITECTURES. Before CUDA 13 the default is sm_52."
    )
    return Verdict("architecture", cause, advice, "architecture", fix=f"arch {oldest}")


def _uses_what_is_gone(clue: Clue, message: str) -> Verdict | None:
    """Explain an error that does not call a name undeclared, as for a template that is gone."""
    names = re.findall(r"\b((?:thrust|cub|at|c10|torch)(?:::\w+)*)::(\w+)", clue.source)
    if specialized := re.match(r"""['"]?(\w+)['"]? is not a (class )?template""", message):
        names += [(scope, specialized[1]) for scope in ("thrust", "thrust::detail", "cub")]
    for name, entry in (look_up(name, scope) for scope, name in names):
        if entry and entry.is_removed and entry.product == "PyTorch":
            return replace(_of_pytorch(clue, name, entry), is_guess=True)
        if entry and entry.is_removed and not entry.is_in(clue.cuda):
            return _by_version(clue, name, entry, {})
    return None


def miscalled(clue: Clue, message: str) -> Verdict | None:
    if not _MISCALLED.search(message):
        return _uses_what_is_gone(clue, message)
    index = cuda_index()
    for word in dict.fromkeys(re.findall(r"\w+", f"{message}\n{clue.source}")):
        name = re.sub(r"_v\d$", "", word)
        needs = index.architectures(name)
        # An overload for another type may be there only for newer GPUs.
        if (
            needs
            and f'function "{name}"' in message
            and re.search(r"\((double|__half|__nv_bf|float[24])", clue.source)
        ):
            wanted = {"double": 60, "__half2": 60, "__half": 70, "__nv_bf": 80, "float": 90}
            oldest = next(n for kind, n in wanted.items() if f"({kind}" in clue.source)
            return _needs_architecture(name, oldest if oldest in needs else max(needs))
        if changes := index.changes(name):
            (_, before), (version, after) = changes[-2:]
            if clue.cuda and version_order(series(clue.cuda)) < version_order(version):
                cause = (
                    f"the call of `{name}` may be written for CUDA {version}, which changed "
                    "its parameters"
                )
                return Verdict(
                    "toolkit", cause, f"Here it takes ({before}).", "api", fix=f"cuda >={version}"
                )
            cause = f"`{name}` has other parameters from CUDA {version} on"
            return Verdict(
                "toolkit",
                cause,
                f"It took ({before}), and now takes ({after}). Port the call, or use an "
                "older CUDA.",
                "api",
                fix=f"cuda <{version}",
            )
    return None
