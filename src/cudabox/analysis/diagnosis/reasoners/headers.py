"""Where is this missing header?"""

import posixpath
import re

from cudabox.analysis.diagnosis.reasoners.clue import CUDA_LIKE, Clue, Verdict
from cudabox.analysis.diagnosis.reasoners.dependencies import is_the_projects, supplied
from cudabox.analysis.diagnosis.reasoners.known_names import known_name
from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import Entry, cuda_index, torch_index
from cudabox.knowledge.providers import COMMON_FILE_NAME, UNITS, Missing, providers_of
from cudabox.model.components import COMPONENTS
from cudabox.model.environment import CUDA_HOME, PREFIX, WORK

_ALWAYS_THERE = ("cudart", "cccl")
_FINDS_NO_NVCC = re.compile(r"(?i)\bnvcc\b.{0,30}not (be )?found|nvcc not in path")
_VENDORED = re.compile(r"(?i)/(third[-_]?party|3rd[-_]?party|extern(als?)?|vendor|_?deps)(/|$)")
# Such as .../include, .../include/cccl and /usr/include/eigen3.
_TOP_OF_HEADERS = re.compile(r"/include(/cccl|/[a-z-]+[\d.]+)?$")
_NEWER_STANDARD = re.compile(
    "any|barrier|bit|charconv|compare|concepts|coroutine|execution|expected|filesystem|flat_(map|set)"
    "|format|generator|latch|mdspan|memory_resource|numbers|optional|print|ranges|semaphore"
    "|source_location|span|stacktrace|stdfloat|stop_token|string_view|variant|version"
)
_STANDARD = re.compile(
    r"c(std\w+|math|string|assert|time|limits)|iostream|vector|string|new|bits/.*|sys/.*|std\w+\.h"
)


def lacking_component(what: str, component: str) -> Verdict:
    cause = f"{what} belongs to the toolkit's {component}, which is not installed"
    advice = f"Install it; in a recipe, add `components: [{component}]`."
    return Verdict("toolkit", cause, advice, component, fix=f"component {component}")


def missing_header(clue: Clue) -> Verdict | None:
    path = clue.groups["header"].replace("\\", "/")
    if re.search(r"\bcc1(plus)?: fatal error", clue.line.plain) and path.endswith(UNITS):
        cause = f"the build names the source file `{path}`, which is not where the compiler runs"
        return Verdict("project", cause, "Correct its name or folder, or add the file.", path)
    if ".." in path or path.startswith("/"):
        advice = "Fetch the submodules, build in the project's own layout, or correct the #include."
        return Verdict("project", f"`{path}` is not where the source looks", advice, is_weak=True)
    found = clue.witness.locate(path)
    if found is None and (known := known_name("not-found", clue, path)):
        return known
    missing = Missing("header", path, is_quoted=f'"{path}"' in clue.source)
    if not found or not any(map(_is_in_the_project, found)):
        templates = (e for name in missing.own_files[1:] for e in clue.witness.locate(name) or ())
        for template in (e for e in templates if _is_in_the_project(posixpath.dirname(e))):
            cause = f"`{path}` is made from {template}, and nothing has made it yet"
            return Verdict("project", cause, "Run the project's configure step first.", path)
    folders = [each.removesuffix(path).rstrip("/") for each in found or ()]
    if entry := cuda_index().header(path):
        return _of_cuda(clue, path, entry, None if found is None else folders)
    entry = torch_index().header(path) if re.match("(ATen|c10|torch|TH[A-Z]*)/", path) else None
    if entry and entry.has != entry.read and not folders:
        moved = torch_index().moved(path)
        advice = f"{f'Include <{moved}>' if moved else 'Port the code'}, or {entry.remedy}."
        cause = f"the header `{path}` {entry.history}"
        # Of a header that is only new, all of PyTorch may be missing from the include path.
        is_guess = not entry.is_removed
        return Verdict("environment", cause, advice, "api", fix=entry.fix, is_guess=is_guess)
    folders = [each for each in folders if _may_be_meant(path, each)]
    if folders:
        folder = folders[0].replace(CUDA_HOME, "$CUDA_HOME")
        cause = f"`{path}` is in {folder}, which is not on the include path"
        return Verdict("compile-flags", cause, f"Add -I{folder}.", path, fix=f"include {folder}")
    library, providers = third_party.with_thing("header", path), providers_of(missing)
    whose = f"belongs to {library.name}, which" if library else "is of a library that"
    cause = f"`{path}` {whose} is not installed or not on the include path"
    if providers and providers[0].name in COMPONENTS:
        return lacking_component(f"`{path}`", providers[0].name)
    if providers and not is_the_projects(clue, missing):
        return supplied(clue, cause, missing, providers[0])
    if library:
        advice = "Install it, or give its folder with -I."
        return Verdict("environment", cause, advice, library.name)
    if _NEWER_STANDARD.fullmatch(path):
        cause = f"the host compiler's C++ library is too old to have <{path}>"
        return Verdict("host-compiler", cause, "Use a newer gcc.", path, fix="gcc newer")
    if _STANDARD.fullmatch(path):
        cause = f"the host compiler does not find the standard header <{path}>"
        return Verdict(
            "host-compiler",
            cause,
            "Install its development packages (libc6-dev and g++; for conda's gcc, its sysroot).",
            path,
        )
    name = posixpath.basename(path)
    if path.startswith(("thrust/", "cub/", "cuda/")):
        if re.search(r"/(detail|__\w+|agent|dispatch|system)/", path):
            cause = f"`{path}` is internal to CCCL, and this toolkit's CCCL has none"
            return Verdict("toolkit", cause, "Include a public header, or use an older CUDA.", path)
    elif not (missing.is_quoted or CUDA_LIKE.match(name) or path.endswith(UNITS)):
        advice = (
            "Install its development package, fetch the submodules, or give its folder with -I."
        )
        return Verdict("environment", cause, advice, path, is_weak=True, is_guess=True)
    where = (
        "the source nor the toolkit has" if found is not None else "toolkit that cudabox knows has"
    )
    cause = (
        f"{'neither' if found is not None else 'no'} {where} `{path}`, so it is the project's own"
    )
    advice = "Add or generate the file, or correct the #include."
    if found is None:
        advice += " If the build makes or fetches it, configure it anew, with its submodules."
    return Verdict("project", cause, advice, path, is_weak=True, is_guess=found is None)


def _is_in_the_project(place: str) -> bool:
    return f"{place}/".startswith((f"{WORK}/", f"{PREFIX}/")) and not _VENDORED.search(place)


def _may_be_meant(path: str, folder: str) -> bool:
    """Many libraries have a private `config.h`, with which a build might pass and be wrong."""
    if _is_in_the_project(folder) or third_party.with_thing("header", path):
        return True
    if COMMON_FILE_NAME.fullmatch(path.removeprefix("detail/").removeprefix("internal/")):
        return False
    return folder.startswith((WORK, PREFIX)) or bool(_TOP_OF_HEADERS.search(folder))


def _of_cuda(clue: Clue, path: str, entry: Entry, folders: list[str] | None) -> Verdict:
    is_in = entry.is_in(clue.cuda)
    for_nvcc = clue.file.endswith(".cu") or clue.scene.owner == "toolkit"
    moved = [each for each in (f"nvtx3/{path}",) if cuda_index().header(each)]
    # Of a header that came late, a host compiler's silence about all of CUDA is the likelier cause.
    if is_in is False or (is_in is None and (entry.is_removed or (entry.is_added and for_nvcc))):
        advice = (
            f"Include <{moved[0]}> instead, or {entry.remedy}."
            if moved
            else f"To keep it, {entry.remedy}."
        )
        fix = ("include $CUDA_HOME/include/nvtx3 | " if moved else "") + entry.fix
        return Verdict("toolkit", f"the header `{path}` {entry.history}", advice, path, fix=fix)
    own = [each for each in folders or () if each.startswith(CUDA_HOME)]
    if (folders is not None and not own) or (folders is None and for_nvcc):
        if entry.component not in _ALWAYS_THERE:
            return lacking_component(f"`{path}`", entry.component)
        cause = (
            f"nvcc does not find `{path}`, which every toolkit has, so its installation is "
            "incomplete"
        )
        return Verdict(
            "environment",
            cause,
            "Check which nvcc runs, and that its CCCL and runtime headers are installed.",
            path,
            fix="own-nvcc",
        )
    if folders is None and _FINDS_NO_NVCC.search(clue.log.plain):
        cause = f"`{path}` is CUDA's, and the build finds no toolkit"
        advice = "Install the CUDA toolkit, set CUDA_HOME and CUDA_PATH, and put its bin on PATH."
        return Verdict("environment", cause, advice, "nvcc")
    default = (
        "/include/cccl"
        if entry.component == "cccl" and not (clue.cuda or "13").startswith(("11", "12"))
        else "/include"
    )
    folder = re.sub(r"/targets/\w+-linux", "", min(own, key=len) if own else CUDA_HOME + default)
    folder = folder.replace(CUDA_HOME, "$CUDA_HOME")
    advice = f"Add -I{folder}" + (
        " (before CUDA 13, -I$CUDA_HOME/include)" if "cccl" in folder and not clue.cuda else ""
    )
    if folders is None:
        advice += (
            " to the include path ($CUDA_HOME is usually /usr/local/cuda; in CMake, link "
            "CUDA::cudart)"
        )
    if folders is None and entry.component not in _ALWAYS_THERE:
        advice += (
            f", and check that {entry.component} is installed, in a CUDA new enough to have it"
        )
    is_system = clue.scene.owner == "system"
    cause = f"`{path}` is CUDA's, and the host compiler is not told where CUDA's headers are"
    fix = f"home | include {folder}"
    if is_guess := folders is None and not clue.cuda:
        advice += ". If no toolkit is installed, as with ROCm, install one or build without CUDA"
    return Verdict("compile-flags", cause, f"{advice}.", "include path", is_system, fix, is_guess)
