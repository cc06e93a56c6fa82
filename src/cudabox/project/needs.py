"""The components, packages and toolkit versions that a project's includes and flags call for."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import Entry, cuda_index
from cudabox.knowledge.system_packages import system_packages
from cudabox.model.components import COMPONENTS, CORE, LIBRARIES
from cudabox.project.draft import Limit, RecipeDraft
from cudabox.project.files import Code, ProjectFiles

# Their headers include these components' headers.
_ALSO = {"cusolver": ("cublas", "cusparse")}
# -lcublas, CUDA::cublas, FindCUDA's CUDA_CUBLAS_LIBRARIES and libcublas.so.
_LIBRARY = re.compile(
    r"(?<![\w-])-l\s?([\w-]+)|\bCUDA::(\w+)|\bCUDA_(?:ADD_)?(\w+?)_(?:LIBRAR|TO_TARGET)"
    r"|\blib([\w-]+)\.(?:so|a)\b|\bAC_CHECK_LIB\(\[?([\w-]+)"
)
_MODULES = re.compile(
    r"\bfind_package\s*\(\s*(\w+)[^)]*\bREQUIRED\b|\bpkg-config\b([^)`\n]*)"
    r"|\bpkg_(?:check|search)_modules?\s*\(([^)]*)",
    re.IGNORECASE,
)
_FROM_PIP = re.compile(r"(torch|ATen|c10|THC|numpy|pybind11|nanobind)/|Python\.h")
_VERSION_MACROS = {"CUDA_VERSION", "CUDART_VERSION", "__CUDACC_VER_MAJOR__"}


def _any_is(pattern: str, names: Iterable[str]) -> bool:
    compiled = re.compile(pattern, re.IGNORECASE)
    return any(map(compiled.fullmatch, names))


def _certain_includes(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    return sorted({path for path, is_certain in project.foreign_includes(code) if is_certain})


def linked_libraries(script: str) -> set[str]:
    names = {"".join(groups) for groups in _LIBRARY.findall(script)}
    for arguments in re.findall(
        r"(?i)\b(?:target_link_libraries|find_library)\s*\(([^)]*)", script
    ):
        names.update(re.findall(r"(?<![\w:{/-])[\w-]+(?![\w:}/-])", arguments)[1:])
    return names


def _component_of(library: str) -> str | None:
    entry = cuda_index().library(library) or cuda_index().library(library.lower())
    name = re.sub(r"(3|_static)$", "", library.lower())  # CMake's nvtx3, nvml and others
    return entry.component if entry else name if name in COMPONENTS else None


def add_needs(project: ProjectFiles, draft: RecipeDraft) -> None:
    script = "\n".join(map(project.script, draft.scripts))
    libraries, words = linked_libraries(script), set(re.findall(r"[\w+][\w+-]*", script))
    headers = (cuda_index().header(path) for path, _ in project.foreign_includes(draft.code))
    found = {entry.component for entry in headers if entry} | set(map(_component_of, libraries))
    for name, component in COMPONENTS.items():
        if any(file.removeprefix("bin/") in words for file in component.files):
            found.add(name)
    found.update(*(more for name, more in _ALSO.items() if name in found))
    found.update(draft.components)
    draft.components = [name for name in COMPONENTS if name in found and name not in CORE]

    includes = _certain_includes(project, draft.code)
    modules = re.findall(r"[\w+][\w+-]*", " ".join(map(" ".join, _MODULES.findall(script))))
    # They are large, so one that the project can do without is left out.
    required = {*_with_own_versions(includes), *map(str.lower, modules)}
    for name in (each for each in LIBRARIES if each in required):
        if switch := _switch_that_is_off(name, script):
            draft.notes.append(f"{switch} is off by default. To try it, add the component {name}.")
        else:
            draft.components.append(name)
    for each in system_packages():
        asked = {each.headers: includes, each.libraries: libraries, each.modules: modules}
        if any(_any_is(*pair) for pair in asked.items()) or _any_is(f"(?-i:{each.words})", words):
            draft.packages.append(each.package)
    draft.packages = list(dict.fromkeys(draft.packages))
    if draft.kind == "python":  # pip brings these
        includes = [each for each in includes if not _FROM_PIP.match(each)]
    draft.notes += _beyond_reach(includes, draft.kind)
    draft.limits += _limits(project, draft.code)


def _switch_that_is_off(library: str, script: str) -> str | None:
    for name in re.findall(rf"(?i)\b\w*(?:use|with|enable|build)_{library}\b", script):
        default = rf'{name}\s*[:?]?=|(option|set)\s*\(\s*{name}\s+("[^"]*")?'
        if not re.search(rf"(?im)^\s*({default})\s*(1|on|true|yes)\b", script):
            return str(name)
    return None


def _with_own_versions(includes: Iterable[str]) -> set[str]:
    libraries = filter(None, map(third_party.with_header, includes))
    return {each.component for each in libraries if each.component}


def _beyond_reach(includes: Sequence[str], kind: str) -> Iterator[str]:
    libraries: dict[str, str] = {}
    for path in includes:
        is_had = cuda_index().header(path) or any(
            _any_is(e.headers, [path]) for e in system_packages()
        )
        is_had = is_had or path == "omp.h" or (kind == "mex" and path in ("mex.h", "matrix.h"))
        if not is_had and (library := third_party.with_header(path)) and not library.component:
            libraries.setdefault(library.name, path)
    for name, path in libraries.items():
        yield (
            f"The code includes `{path}`, of {name}. If the build needs it, add it under "
            "`packages`, `source` or `mounts`."
        )


def _limits(project: ProjectFiles, code: Sequence[Code]) -> Iterator[Limit]:
    index = cuda_index()
    entries: dict[str, Entry | None] = {
        p: index.header(p) for p in _certain_includes(project, code)
    }
    for each in code:
        if each.words.isdisjoint(_VERSION_MACROS):  # or it may have a way for each version
            entries |= {
                w: index.name(w) for w in sorted(each.words) if re.match("cu[a-z]*[A-Z]", w)
            }
            members = re.findall(r"(?:\.|->)\s*(\w+)", each.bare) * ("cudaDeviceProp" in each.words)
            entries |= {name: index.name(f"cudaDeviceProp.{name}") for name in members}
    for name, entry in entries.items():
        if entry and (entry.is_added or entry.is_removed):
            gone = entry.read[entry.read.index(entry.has[-1]) + 1] if entry.is_removed else None
            # Older toolkits may have a header in another folder, which the index does not read.
            is_new = entry.is_added and "." not in name and "/" not in name
            yield Limit(f"`{name}`", entry.has[0] if is_new else None, gone)


def library_flags(project: ProjectFiles, code: Sequence[Code]) -> list[str]:
    """For nvcc, by the functions that are called and the headers that are included."""
    index, includes = cuda_index(), _certain_includes(project, code)
    words = {word for each in code for word in each.words if re.match("cu|nv|npp", word)}
    entries = (index.symbol(word) or index.symbol(f"{word}_v2") for word in words)
    libraries = {entry.place for entry in entries if entry and entry.component != "nvtx"}
    libraries |= {"nvToolsExt"} if "nvToolsExt.h" in includes else set()  # nvtx3 needs none
    libraries |= _with_own_versions(includes)
    flags = [f"-l{name}" for name in sorted(libraries - {"cudart"})]
    return flags + [e.flags for e in system_packages() if e.flags and _any_is(e.headers, includes)]
