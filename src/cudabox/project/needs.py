"""For `cudabox init`: add the toolkit components, packages and variables that a build needs.

They are inferred from the sources' includes and the build files' libraries and required packages.
A `Missing` is one such thing, and a `Provider` is the recipe entry that supplies it. An include is
foreign if it is not the project's, and certain if no #if guards it. `script` is build files' text.
"""

import re
from collections.abc import Iterable, Sequence

from cudabox.fetch.mirrors import DEBIAN_SCHEME
from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.knowledge.providers import (
    Key,
    Kind,
    Missing,
    Provider,
    preferred_providers,
    providers_of,
)
from cudabox.model.components import COMPONENTS, CORE, LIBRARIES
from cudabox.model.environment import WORK
from cudabox.project.draft import DraftStep, RecipeDraft
from cudabox.project.files import Code, ProjectFiles
from cudabox.project.own import OwnThings
from cudabox.project.readers.cmake import calls_from, options_of

# cuSOLVER's headers include those of cuBLAS and cuSPARSE.
_IMPLIED_COMPONENTS = {"cusolver": ("cublas", "cusparse")}
_INCLUDE_OPENGL = ("cuda_gl_interop.h", "cudaGL.h")
# -lcublas, CUDA::cublas, FindCUDA's CUDA_CUBLAS_LIBRARIES and libcublas.so.
_LIBRARY = re.compile(
    r"(?<![\w-])-l\s?([\w-]+)|\bCUDA::(\w+)|\bCUDA_(?:ADD_)?(\w+?)_(?:LIBRAR|TO_TARGET)"
    r"|\blib([\w-]+)\.(?:so|a)\b|\bAC_CHECK_LIB\(\[?([\w-]+)"
)
# Calls that fail the build if what they name is absent. Each group has one name or several.
_REQUIRED: tuple[tuple[Kind, str], ...] = (
    ("cmake", r"(?i)\bfind_package\s*\(\s*(\w+)[^)]*\bREQUIRED\b"),
    ("pkg-config", r"\bpkg-config ([^)`\n|;&>]*)"),
    ("pkg-config", r"\bpkg_check_modules\s*\(\s*\w+([^)]*\bREQUIRED\b[^)]*)"),
    ("pkg-config", r"\bPKG_CHECK_MODULES\(\[?\w+\]?,\s*([^,)]*)\)"),
    ("pkg-config", r"(?<![\w.])dependency\(\s*'([^']+)'(?![^)]*(?:required|fallback)\s*:)"),
    ("program", r"\bfind_program\(\s*'([\w+-]+)'(?![^)]*required\s*:)"),
    ("header", r"\bAC_CHECK_HEADERS?\(\[?([^],)]+)[^)]*AC_MSG_ERROR"),
)
_FROM_PIP = re.compile(r"(torch|ATen|c10|THC|numpy|pybind11|nanobind)/|Python\.h")
_SAMPLES_HEADER = re.compile(r"helper_(cuda\w*|cusolver|functions|gl|image|math|string|timer)\.h")
_SAMPLES = {
    "url": f"{DEBIAN_SCHEME}pool/contrib/n/nvidia-cuda-samples/"
    "nvidia-cuda-samples_11.8~dfsg-2_all.deb",
    "sha256": "fad5e89ead99dfbd55124180eb56db8e2cea35cedff8e5295e9a23baf73d4134",
    "into": ".cuda-samples",
}
TOOLKIT_VARIABLE = r"CUDA_?(?:TOOLKIT_?)?(?:INSTALL_?)?(?:PATH|ROOT(?:_DIR)?|DIR|BASE|HOME|PREFIX)"


def _certain_includes(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    return sorted({path for path, is_certain in project.foreign_includes(code) if is_certain})


def linked_libraries(script: str) -> set[str]:
    names = {"".join(groups) for groups in _LIBRARY.findall(script)}
    cmake_call = r"(?i)\b(?:target_link_libraries|find_library)\s*\(([^)]*)"
    for arguments in re.findall(cmake_call, script):  # take the bare words after the first
        names.update(re.findall(r"(?<![\w:{/-])[\w-]+(?![\w:}/-])", arguments)[1:])
    return names


def add_needs(project: ProjectFiles, draft: RecipeDraft) -> None:
    script = "\n".join(map(project.script, draft.scripts))
    includes = _certain_includes(project, draft.code)
    if draft.kind == "python" or draft.pytorch is not None:  # pip brings these
        includes = [each for each in includes if not _FROM_PIP.match(each)]
    if any(_SAMPLES_HEADER.fullmatch(path) for path, _ in project.foreign_includes(draft.code)):
        _add_samples_headers(draft)
        includes = [each for each in includes if not _SAMPLES_HEADER.fullmatch(each)]
    headers = _headers(includes, draft.code)
    active = _active_script(project, draft, script)
    _add_components(project, draft, script, active, headers)
    _add_packages(project, draft, active, headers)
    _set_variables(project, draft, script)


def _add_samples_headers(draft: RecipeDraft) -> None:
    """Unpack helper_cuda.h and the like. Installing the package would bring MPI, Boost, Vulkan."""
    folder = f"{WORK}/{_SAMPLES['into']}"
    unpack = "tar x --strip-components 7 --wildcards '*/examples/Common/*.h'"
    commands = [f"cd {folder}", f"dpkg-deb --fsys-tarfile *.deb | {unpack}", "rm *.deb"]
    why = "helper_cuda.h and its kin belong to NVIDIA's samples, which no toolkit brings."
    draft.steps.insert(0, DraftStep("samples-headers", commands, why))
    draft.downloads.append(_SAMPLES)
    draft.add_to_path("CPATH", folder)


def _add_components(
    project: ProjectFiles, draft: RecipeDraft, script: str, active: str, headers: list[Missing]
) -> None:
    def components_for(things: Iterable[Missing], linked_in: str = "") -> set[str]:
        libraries = (Missing("library", name) for name in linked_libraries(linked_in))
        return {each.name for each in _providers(project, [*things, *libraries], "components")}

    # Add a toolkit component even for an include under an #if, unless it is linked only by a part
    # of the build that is not `active`.
    mentioned = [Missing("header", path) for path, _ in project.foreign_includes(draft.code)]
    mentioned += [Missing("program", word) for word in _words(script)]
    found = components_for(mentioned) - components_for((), linked_in=script)
    found.update(draft.components, components_for(headers, linked_in=active))
    found.update(*(implied for name, implied in _IMPLIED_COMPONENTS.items() if name in found))
    draft.components = [name for name in COMPONENTS if name in found and name not in CORE]
    # cuDNN and NCCL are large, so add them only if the project cannot do without them.
    required = components_for(headers + _required(script))
    for name in (each for each in LIBRARIES if each in required):
        if switch := _switch_that_is_off(name, script):
            draft.notes.append(f"{switch} is off by default. To try it, add the component {name}.")
        else:
            draft.components.append(name)


def _add_packages(
    project: ProjectFiles, draft: RecipeDraft, script: str, headers: list[Missing]
) -> None:
    def add(provider: Provider, why: str) -> None:
        entries = draft.packages if provider.key == "packages" else draft.tools
        is_from_pip = draft.pytorch is not None and provider.name in ("python3", "python3-dev")
        if provider.name not in entries and not is_from_pip:
            entries.append(provider.name)
            draft.reasons.setdefault(provider.name, why)

    libraries = (Missing("library", name) for name in sorted(linked_libraries(script)))
    # In CMake a bare name may be a target of the project, so it counts only if it is well known.
    linked = [e for e in libraries if f"-l{e.name}" in script or preferred_providers(e)]
    own = OwnThings(project)
    for thing in dict.fromkeys(headers + _required(script) + linked):
        for provider in _providers(project, [thing], "packages", "tools"):
            if not own.rule_out(thing, provider):
                add(provider, f"the project asks for {thing}")
    words = sorted(_words(script))
    for row in third_party.known_libraries():
        if word := next(filter(re.compile(row.words).fullmatch, words), None):
            add(Provider("packages", row.package), f"the build files name `{word}`")


def _set_variables(project: ProjectFiles, draft: RecipeDraft, script: str) -> None:
    """Set the variables through which the build finds the toolkit's headers and libraries."""
    index, is_cmake = cuda_index(), draft.kind == "cmake"
    used = re.findall(rf"\$(?:ENV)?[({{]?({TOOLKIT_VARIABLE})\b", script)
    for name in sorted(set(used) - {"CUDA_HOME"}):
        is_assigned = re.search(rf"(?m)^\s*{name}\s*:?=", script)
        is_from_environment = f"$ENV{{{name}}}" in script if is_cmake else not is_assigned
        if is_from_environment:
            draft.env[name] = "$CUDA_HOME"
    if not is_cmake and draft.scripts and draft.pytorch is None:
        # Unlike nvcc, the host compiler does not search the toolkit's headers by itself.
        host_units = (each for each in draft.code if each.name.endswith((".c", ".cpp", ".cc")))
        includes = project.foreign_includes(project.with_includes(host_units))
        has_include_flag = re.search(r"(?i)cuda\S*/include|cuda\w*_?inc", script)
        if not has_include_flag and any(index.header(path) for path, _ in includes):
            draft.add_to_path("CPATH", "$CUDA_HOME/include")
    libraries = {e.place for name in linked_libraries(script) if (e := index.library(name))}
    if libraries and (not is_cmake or _links_by_bare_name(script)):
        draft.env["LIBRARY_PATH"] = "$CUDA_HOME/lib64:$CUDA_HOME/lib64/stubs"
    uses_shared_library = libraries - {"cuda", "nvidia-ml"} or draft.components
    runs_its_output = draft.kind in ("mex", "python") or any(step.gpu for step in draft.steps)
    if uses_shared_library and runs_its_output and draft.pytorch is None:
        draft.env["LD_LIBRARY_PATH"] = "$CUDA_HOME/lib64"


def _links_by_bare_name(script: str) -> bool:
    """Whether CMake files link `cublas`, say, for which CMake passes no folder to the linker."""
    bare = linked_libraries(re.sub(r"CUDA::\w+|\$\{\w+\}", "", script))
    return any(map(cuda_index().library, bare))


def _active_script(project: ProjectFiles, draft: RecipeDraft, script: str) -> str:
    """Return the script without the CMake calls that never run with the draft's options."""
    top = project.file_at(draft.directory, "CMakeLists.txt") if draft.kind == "cmake" else None
    if top is None:
        return script
    calls = calls_from(project, top)
    commands = " ".join(command for step in draft.steps for command in step.commands)
    off = [n for n, is_on in options_of(calls).items() if not is_on and f"-D{n}=" not in commands]
    run = (each for each in calls if not any(map(each.needs, off)))
    return "\n".join(f"{each.name}({' '.join(each.words)})" for each in run)


def _words(script: str) -> set[str]:
    return set(re.findall(r"[\w+][\w+-]*", script))


def _required(script: str) -> list[Missing]:
    return [
        Missing(kind, name)
        for kind, pattern in _REQUIRED
        for names in re.findall(pattern, script)
        for name in re.findall(r"(?<![\w$-])[A-Za-z][\w+./-]*", names)
    ]


def _headers(includes: Sequence[str], code: Sequence[Code]) -> list[Missing]:
    quoted = {path for each in code for path in re.findall(r'include\s*"([^"]+)"', each.text)}
    paths = ("GL/gl.h" if path in _INCLUDE_OPENGL else path for path in includes)
    return [Missing("header", path, is_quoted=path in quoted) for path in paths]


def _providers(project: ProjectFiles, things: Iterable[Missing], *keys: Key) -> list[Provider]:
    """Return each thing's best provider, if that is certain and goes under these recipe keys."""
    best = ((thing, providers_of(thing)[:1]) for thing in dict.fromkeys(things))
    return [
        provider
        for thing, providers in best
        for provider in providers
        if provider.key in keys and provider.is_certain and not thing.is_among(project.names)
    ]


def _switch_that_is_off(library: str, script: str) -> str | None:
    """Return an option such as USE_CUDNN that guards the library and is not on by default."""
    for name in re.findall(rf"(?i)\b\w*(?:use|with|enable|build)_{library}\b", script):
        default = rf'{name}\s*[:?]?=|(option|set)\s*\(\s*{name}\s+("[^"]*")?'
        if not re.search(rf"(?im)^\s*({default})\s*(1|on|true|yes)\b", script):
            return str(name)
    return None


def library_flags(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    """Return nvcc's flags for the libraries whose functions or headers this code uses."""
    index, includes = cuda_index(), _certain_includes(project, code)
    words = {word for each in code for word in each.words if re.match("cu|nv|npp", word)}
    entries = (index.symbol(word) or index.symbol(f"{word}_v2") for word in words)
    libraries = {entry.place for entry in entries if entry and entry.component != "nvtx"}
    libraries |= {"nvToolsExt"} if "nvToolsExt.h" in includes else set()  # nvtx3 needs none
    flags = [f"-l{name}" for name in sorted(libraries - {"cudart"})]
    for header in _headers(includes, code):
        for provider in _providers(project, [header], "components", "packages"):
            flags += [f"-I{folder}" for folder in provider.folder.split(":") if folder]
            flags += _link_flags(header, provider)
    return list(dict.fromkeys(flags))


def _link_flags(header: Missing, provider: Provider) -> list[str]:
    if row := third_party.with_thing("header", header.name):
        flags = row.nvcc_flags or (row.flags if row.flags.startswith("-l") else "")
        return [flags] if flags else []
    # Most libraries are named after their header or its folder: zstd.h goes with -lzstd.
    name = re.split(r"[/.]", header.name)[0].removeprefix("lib")
    has_library = provider.key == "packages" and any(
        each.name == provider.name for each in providers_of(Missing("library", name))
    )
    return [f"-l{name}"] if has_library else []
