"""Diagnoses a header that the compiler does not find: whose it is, and where it is.

An `Entry` of the CUDA index says which releases (`has`) of those indexed (`read`) have a header.
`clue.witness` searches the toolchain: it returns [] for "not there", and None for a bare log.
"""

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

_CORE_COMPONENTS = ("cudart", "cccl")  # the components that every toolkit has
_FINDS_NO_NVCC = re.compile(r"(?i)\bnvcc\b.{0,30}not (be )?found|nvcc not in path")
_VENDORED = re.compile(r"(?i)/(third[-_]?party|3rd[-_]?party|extern(als?)?|vendor|_?deps)(/|$)")
# Such as .../include, .../include/cccl and /usr/include/eigen3.
_INCLUDE_ROOT = re.compile(r"/include(/cccl|/[a-z-]+[\d.]+)?$")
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
    is_in_project = any(map(_is_in_the_project, found or ()))
    if not is_in_project and (template := _template_of(clue, missing)):
        cause = f"`{path}` is made from {template}, and nothing has made it yet"
        return Verdict("project", cause, "Run the project's configure step first.", path)
    folders = [each.removesuffix(path).rstrip("/") for each in found or ()]
    if entry := cuda_index().header(path):
        return _cuda_header(clue, path, entry, None if found is None else folders)
    entry = torch_index().header(path) if re.match("(ATen|c10|torch|TH[A-Z]*)/", path) else None
    if entry and entry.has != entry.read and not folders:
        moved = torch_index().moved(path)
        action = f"Include <{moved}>" if moved else "Port the code"
        cause, advice = f"the header `{path}` {entry.history}", f"{action}, or {entry.remedy}."
        # If the header is merely new, all of PyTorch may be missing from the include path instead.
        is_guess = not entry.is_removed
        return Verdict("environment", cause, advice, "api", fix=entry.fix, is_guess=is_guess)
    folders = [each for each in folders if _may_be_meant(path, each)]
    if folders:
        folder = folders[0].replace(CUDA_HOME, "$CUDA_HOME")
        cause = f"`{path}` is in {folder}, which is not on the include path"
        return Verdict("compile-flags", cause, f"Add -I{folder}.", path, fix=f"include {folder}")
    return _not_installed(clue, missing, is_searched=found is not None)


def _template_of(clue: Clue, missing: Missing) -> str | None:
    """Return a file of the project from which the header is generated, such as config.h.in."""
    found = (each for name in missing.own_files[1:] for each in clue.witness.locate(name) or ())
    return next((each for each in found if _is_in_the_project(posixpath.dirname(each))), None)


def _not_installed(clue: Clue, missing: Missing, *, is_searched: bool) -> Verdict:
    """Explain a header that is not CUDA's, and that was found in no usable folder."""
    path = missing.name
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
        packages = "libc6-dev and g++; for conda's gcc, its sysroot"
        advice = f"Install its development packages ({packages})."
        return Verdict("host-compiler", cause, advice, path)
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
    cause = f"neither the source nor the toolkit has `{path}`, so it is the project's own"
    advice = "Add or generate the file, or correct the #include."
    if not is_searched:
        cause = f"no toolkit that cudabox knows has `{path}`, so it is the project's own"
        advice += " If the build makes or fetches it, configure it anew, with its submodules."
    return Verdict("project", cause, advice, path, is_weak=True, is_guess=not is_searched)


def _is_in_the_project(place: str) -> bool:
    return f"{place}/".startswith((f"{WORK}/", f"{PREFIX}/")) and not _VENDORED.search(place)


def _may_be_meant(path: str, folder: str) -> bool:
    """Tell whether to suggest -I for a folder. Another library's `config.h` would be wrong."""
    if _is_in_the_project(folder) or third_party.with_thing("header", path):
        return True
    if COMMON_FILE_NAME.fullmatch(path.removeprefix("detail/").removeprefix("internal/")):
        return False
    return folder.startswith((WORK, PREFIX)) or bool(_INCLUDE_ROOT.search(folder))


def _cuda_header(clue: Clue, path: str, entry: Entry, folders: list[str] | None) -> Verdict:
    """Explain a missing header of CUDA's. `folders` have it here, or are None for a bare log."""
    is_in, component = entry.is_in(clue.cuda), entry.component  # `is_in` is None if unknown.
    for_nvcc = clue.file.endswith(".cu") or clue.scene.owner == "toolkit"
    # If a host compiler misses a recent header, a missing -I is likelier than an old toolkit.
    may_be_absent = entry.is_removed or (entry.is_added and for_nvcc)
    if is_in is False or (is_in is None and may_be_absent):
        advice, fix = f"To keep it, {entry.remedy}.", entry.fix
        if cuda_index().header(f"nvtx3/{path}"):
            advice = f"Include <nvtx3/{path}> instead, or {entry.remedy}."
            fix = f"include $CUDA_HOME/include/nvtx3 | {fix}"
        return Verdict("toolkit", f"the header `{path}` {entry.history}", advice, path, fix=fix)
    in_toolkit = [each for each in folders or () if each.startswith(CUDA_HOME)]
    # nvcc finds CUDA's headers by itself, so in a bare log its failure shows that one is absent.
    is_absent = for_nvcc if folders is None else not in_toolkit
    if is_absent and component not in _CORE_COMPONENTS:
        return lacking_component(f"`{path}`", component)
    if is_absent:
        cause = f"nvcc does not find `{path}`, which every toolkit has"
        cause += ", so its installation is incomplete"
        advice = "Check which nvcc runs, and that its CCCL and runtime headers are installed."
        return Verdict("environment", cause, advice, path, fix="own-nvcc")
    if folders is None and _FINDS_NO_NVCC.search(clue.log.plain):
        cause = f"`{path}` is CUDA's, and the build finds no toolkit"
        advice = "Install the CUDA toolkit, set CUDA_HOME and CUDA_PATH, and put its bin on PATH."
        return Verdict("environment", cause, advice, "nvcc")
    folder = min(in_toolkit, key=len, default=f"{CUDA_HOME}/include")
    if not in_toolkit and component == "cccl" and not (clue.cuda or "").startswith(("11", "12")):
        folder += "/cccl"  # CUDA 13 moved CCCL's headers there.
    folder = re.sub(r"/targets/\w+-linux", "", folder).replace(CUDA_HOME, "$CUDA_HOME")
    advice = f"Add -I{folder}"
    if "cccl" in folder and not clue.cuda:
        advice += " (before CUDA 13, -I$CUDA_HOME/include)"
    if folders is None:
        advice += " to the include path"
        advice += " ($CUDA_HOME is usually /usr/local/cuda; in CMake, link CUDA::cudart)"
    if folders is None and component not in _CORE_COMPONENTS:
        advice += f", and check that {component} is installed, in a CUDA new enough to have it"
    is_guess = folders is None and not clue.cuda
    if is_guess:
        advice += ". If no toolkit is installed, as with ROCm, install one or build without CUDA"
    cause = f"`{path}` is CUDA's, and the host compiler is not told where CUDA's headers are"
    is_weak, fix = clue.scene.owner == "system", f"home | include {folder}"
    return Verdict("compile-flags", cause, f"{advice}.", "include path", is_weak, fix, is_guess)
