"""Diagnoses an undeclared name or a mismatched call, by looking it up in CUDA's and PyTorch's API.

An `Entry` of the index says which header (`place`) declares a name, and which releases (`has`) of
those indexed (`read`) have it.
"""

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
_BUILT_IN_HEADER = re.compile(r"sm_\d+|crt/|device_|(texture|surface)_")  # nvcc includes these.
_MISCALLED = re.compile(
    r"too (few|many) arguments|no (suitable|matching|instance of)|incompatible|"
    r"cannot (convert|initialize)"
    r"|invalid conversion|could not convert|makes (pointer|integer)|from integer"
)
# Names that a library has always had, so that their absence means a missing #include.
_BASIC_NAME = re.compile(
    r"(Handle|Status|Error|State|Stream|Generator)(_t)?$|(?i:result|success|create)$|half|bfloat16"
    r"|^CU(device|context|module|function)|^cuda(Malloc|Free|Memcpy|Profiler\w+)$|^cuInit"
)
_BASELINE_ARCH = 50
# The architecture that an overload needs, by the type of its first argument.
_ARCH_FOR_TYPE = {"double": 60, "__half2": 60, "__half": 70, "__nv_bf": 80, "float": 90}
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
    if CUDA_SYNTAX.fullmatch(name) and not clue.is_from_nvcc:
        return AS_CUDA
    if verdict := _standard_name(clue, name, scope):
        return verdict
    if entry and entry.product == "PyTorch":
        return _pytorch_name(clue, indexed, entry)
    if library := third_party.with_name(scope or name):
        cause = (
            f"`{name}` would be from {library.name}: the version here lacks it, or its header "
            "is not included"
        )
        advice = (
            f"Use the {library.name} that the project names, or include the header, or port it."
        )
        return Verdict("environment", cause, advice, library.name, is_weak=True)
    name, is_cccl = indexed, indexed.startswith(("thrust::", "cub::"))
    if entry is None and scope and not (is_cccl or cuda_index().name(name.partition(".")[0])):
        return None  # It is a member of something that is not CUDA's.
    is_device_code = entry and _BUILT_IN_HEADER.match(entry.place) and not name.startswith("cuda")
    if is_device_code and not clue.is_from_nvcc:
        return AS_CUDA
    is_askable = not scope and (entry or CUDA_LIKE.match(name))
    declaring = clue.witness.declaring(name) if is_askable else {}
    if verdict := _by_version(clue, name, entry, declaring):
        return verdict
    if entry:
        return _too_old(clue, name, entry) or _not_included(clue, name, entry)
    if clue.scene.owner in ("toolkit", "system") or not (scope or CUDA_LIKE.match(name)):
        return None
    return _not_in_any_cuda(name, is_cccl)


def _too_old(clue: Clue, name: str, entry: Entry) -> Verdict | None:
    """Blame a toolkit that is unknown or older than all indexed ones, and so may lack the name."""
    if version_order(clue.cuda or "0") >= version_order(entry.read[0]):
        return None
    header = _header_for(entry)
    if clue.is_from_nvcc and header == "cuda_runtime.h":
        cause = f"nvcc always includes the header of `{name}`"
        cause += ", so this toolkit is too old to have it"
        advice = f"Use a newer CUDA ({entry.has[0]} has it), and put its nvcc first on PATH."
        return Verdict("toolkit", cause, advice, "api", fix=entry.fix)
    if entry.component == "cccl" or _BASIC_NAME.search(name):
        return None
    cause = f"this toolkit is too old to have `{name}`, or <{header}> is not included"
    advice = (
        f"Look for the name in the toolkit's {header}. If it is not there, use a newer CUDA "
        f"({entry.has[0]} has it); otherwise add #include <{header}>."
    )
    return Verdict("toolkit", cause, advice, header, is_weak=True, is_guess=True)


def _not_in_any_cuda(name: str, is_cccl: bool) -> Verdict:
    index = cuda_index()
    meant = difflib.get_close_matches(name, index.names_like(name), n=1, cutoff=0.88)
    if is_cccl and not meant:  # The index lacks the members of Thrust's and CUB's classes.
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


def _standard_name(clue: Clue, name: str, scope: str) -> Verdict | None:
    """Explain a standard name whose header older compilers happened to include indirectly."""
    if scope not in ("", "std"):
        return None
    names = [f"std::{name}", name] if scope else [name]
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
    axis = "cuda" if is_by_toolkit else "compiler"
    fix = f"header {header} | compile -include {header} | {axis} older"
    return Verdict(kind, cause, advice, header, is_weak=True, fix=fix)


def _by_version(
    clue: Clue, name: str, entry: Entry | None, declaring: dict[str, bool]
) -> Verdict | None:
    """Blame the architecture or CUDA version. `declaring` is which toolkits of the run have it."""
    is_here = entry.is_in(clue.cuda) if entry else None  # None if unknown
    if is_here is None:
        is_here = declaring.get(clue.cuda or "")
    needs = [each for each in cuda_index().architectures(name) if each > _BASELINE_ARCH]
    # A name that has an overload for every GPU cannot be undefined for want of an architecture.
    # Those of half and bfloat16 have had one since CUDA 12.2.
    oldest = min(cuda_index().architectures(name), default=0)
    is_recent = version_order(clue.cuda or "0") >= version_order("12.2")
    is_everywhere = is_recent if oldest == 0 else oldest <= _BASELINE_ARCH
    if needs and is_here is not False and clue.is_from_nvcc and not is_everywhere:
        return _needs_architecture(name, min(needs))
    others = ", ".join(cuda for cuda, has_it in declaring.items() if has_it)
    in_run = f" In this run, CUDA {others} has it." if others else ""
    if entry and entry.has != entry.read and not is_here:
        advice = f"Port the code, or {entry.remedy}.{in_run}"
        return Verdict("toolkit", f"`{name}` {entry.history}", advice, "api", fix=entry.fix)
    if is_here is False and others:
        cause = f"`{name}` is not in this toolkit"
        return Verdict("toolkit", cause, f"Port the code.{in_run}", "api")
    return None


def _header_for(entry: Entry) -> str:
    """Return the public header that a source would include to get this name."""
    is_runtimes = re.match(r"(driver|vector|library)_|channel_|cuda_runtime", entry.place)
    if is_runtimes or _BUILT_IN_HEADER.match(entry.place):
        return "cuda_runtime.h"
    return entry.place.replace("cublas_api", "cublas_v2")


def _pytorch_name(clue: Clue, name: str, entry: Entry) -> Verdict:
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
    advice = f"Add #include <{header}>."
    return Verdict("project", cause, advice, header, is_weak=True, fix=f"header {header}")


def _needs_architecture(name: str, oldest: int) -> Verdict:
    cause = (
        f"`{name}` needs sm_{oldest} or later, and the code is compiled for an older architecture"
    )
    advice = (
        f"Give -arch=sm_{oldest} or later, and drop older ones, also from TORCH_CUDA_ARCH_LIST or "
        "CMAKE_CUDA_ARCHITECTURES. Before CUDA 13 the default is sm_52."
    )
    return Verdict("architecture", cause, advice, "architecture", fix=f"arch {oldest}")


def _uses_removed_name(clue: Clue, message: str) -> Verdict | None:
    """Explain an error that does not call a name undeclared, as for a template that is gone."""
    names = re.findall(r"\b((?:thrust|cub|at|c10|torch)(?:::\w+)*)::(\w+)", clue.source)
    if specialized := re.match(r"""['"]?(\w+)['"]? is not a (class )?template""", message):
        names += [(scope, specialized[1]) for scope in ("thrust", "thrust::detail", "cub")]
    for name, entry in (look_up(name, scope) for scope, name in names):
        if entry and entry.is_removed and entry.product == "PyTorch":
            return replace(_pytorch_name(clue, name, entry), is_guess=True)
        if entry and entry.is_removed and not entry.is_in(clue.cuda):
            return _by_version(clue, name, entry, {})
    return None


def miscalled(clue: Clue, message: str) -> Verdict | None:
    """Explain a call that does not fit, by a missing overload or by a change of its parameters."""
    if not _MISCALLED.search(message):
        return _uses_removed_name(clue, message)
    index = cuda_index()
    for word in dict.fromkeys(re.findall(r"\w+", f"{message}\n{clue.source}")):
        name = re.sub(r"_v\d$", "", word)
        needs = index.architectures(name)
        # An overload for another type may be there only for newer GPUs.
        has_special_type = re.search(r"\((double|__half|__nv_bf|float[24])", clue.source)
        if needs and has_special_type and f'function "{name}"' in message:
            oldest = next(n for kind, n in _ARCH_FOR_TYPE.items() if f"({kind}" in clue.source)
            return _needs_architecture(name, oldest if oldest in needs else max(needs))
        if changes := index.changes(name):
            (_, before), (version, after) = changes[-2:]
            if clue.cuda and version_order(series(clue.cuda)) < version_order(version):
                cause = f"the call of `{name}` may be written for CUDA {version}"
                cause += ", which changed its parameters"
                advice, fix = f"Here it takes ({before}).", f"cuda >={version}"
            else:
                cause = f"`{name}` has other parameters from CUDA {version} on"
                advice, fix = f"It took ({before}), and now takes ({after}).", f"cuda <{version}"
                advice += " Port the call, or use an older CUDA."
            return Verdict("toolkit", cause, advice, "api", fix=fix)
    return None
