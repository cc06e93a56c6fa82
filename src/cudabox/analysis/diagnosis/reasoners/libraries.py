"""Diagnoses undefined symbols and missing libraries, at link time and at load time.

An `Entry` of the CUDA index says which library (`place`) has a name, and in which releases.
`clue.witness` searches the toolchain: it returns [] for "not there", and None for a bare log.
A `Verdict` is a kind, a cause, advice, a subject, and in `fix` the remedies for `cudabox fix`.
"""

import posixpath
import re

from cudabox.analysis.diagnosis.reasoners import packages
from cudabox.analysis.diagnosis.reasoners.clue import CUDA_LIKE, Clue, Verdict
from cudabox.analysis.diagnosis.reasoners.dependencies import supplied
from cudabox.analysis.diagnosis.reasoners.headers import lacking_component
from cudabox.analysis.diagnosis.reasoners.known_names import known_name
from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import Entry, cuda_index
from cudabox.knowledge.providers import Missing, providers_of
from cudabox.knowledge.releases import library_file, library_of_file
from cudabox.model.components import COMPONENTS, LIBRARIES, STATIC_LIBRARY
from cudabox.model.environment import CUDA_HOME

_DRIVER_LIBRARIES = ("cuda", "nvidia-ml")  # the libraries that come with the driver
_STUBS = "-L$CUDA_HOME/lib64/stubs"
_ONE_TOOLKIT = "Make PATH, -I, -L and LD_LIBRARY_PATH all lead to one toolkit."
_UNMIX = "search $CUDA_HOME/lib64 | unmix"  # the remedies for a mix of two toolkits
# Mangled names of well-known C++ libraries, such as at::, cv::, boost:: and std::.
_CPP_LIBRARY_SYMBOL = re.compile(
    r"_Z\w*?(2at|3c10|5torch|2cv|5boost|10tensorflow|3tsl|6google|4absl)|_Z(NK?)?St|__(cxa|gxx)"
)


def _folder(path: str) -> str:
    folder = re.sub(r"/targets/\w+-linux/lib", "/lib64", posixpath.dirname(path))
    return re.sub(rf"^{re.escape(CUDA_HOME)}(?=/|$)", "$CUDA_HOME", folder)


def _flags(library: str) -> str:
    return f"{_STUBS if library in _DRIVER_LIBRARIES else '-L$CUDA_HOME/lib64'} -l{library}"


def _not_linked(clue: Clue) -> str:
    """A bare log does not show which version of a library the linker found, so allow for both."""
    other = ", or is there in a version that lacks it" if clue.is_bare_log else ""
    return f"which is not on the link line, or comes too early on it{other}"


def undefined_symbol(clue: Clue) -> Verdict | None:
    """Explain a symbol that the linker does not find."""
    symbol, _, version = clue.groups["symbol"].replace("@@", "@").partition("@")
    # The linker has found the symbol, but in a library that the command does not name.
    after = "\n".join(line.plain for line in clue.log.following(clue.at, 3))
    if unnamed := re.search(r"(\S+): error adding symbols: DSO missing from command line", after):
        name = library_of_file(re.sub(r"-[\d.]+(?=\.so)", "", unnamed[1]))
        cause = f"`{symbol}` is in lib{name}, which only another library brings into this link"
        return _add_to_link(cause, f"-l{name}", name, f"link -l{name}")
    if version.startswith(("GLIBCXX", "CXXABI")) and "reference to symbol" in clue.line.plain:
        cause = f"`{symbol}` is in libstdc++, which this link does not name"
        advice = "Add -lstdc++ after the objects, or link with g++."
        return Verdict("link-flags", cause, advice, "stdc++", fix="link -lstdc++")
    if version.startswith(("GLIBC", "CXXABI", "GCC_")):
        cause = f"a library was built for a newer system: it needs {version}"
        advice = "Use a newer compiler or system, or rebuild that library."
        return Verdict("host-compiler", cause, advice, version, fix="gcc newer")
    entry = cuda_index().symbol(symbol)
    if version.startswith("lib") and entry:
        cause = f"a library needs `{symbol}` of {version}, and the linker finds no such version"
        return Verdict("environment", cause, _ONE_TOOLKIT, version, fix=_UNMIX)
    is_c = re.fullmatch(r"\w+", symbol) is not None
    defining = clue.witness.defining(symbol) if is_c else None
    if entry:
        return _cuda_symbol(clue, symbol, entry, defining)
    if library := third_party.with_symbol(symbol):
        if "cudart_static" in clue.log.plain and library.name in ("libdl", "libpthread", "librt"):
            cause = "the static CUDA runtime needs libdl, librt and libpthread on this glibc"
            flags = "-ldl -lrt -lpthread"
            return _add_to_link(cause, flags, "static runtime", f"link {flags}")
        cause = f"`{symbol[:80]}` is in {library.name}, {_not_linked(clue)}"
        return _add_to_link(cause, library.flags, library.name, library.fix)
    if defining:
        name = library_of_file(defining[0])
        cause = f"`{symbol}` is in {defining[0]}, which is not on the link line"
        return _add_to_link(cause, f"-L{_folder(defining[0])} -l{name}", name, f"link -l{name}")
    return _project_symbol(clue, symbol)


def _add_to_link(cause: str, flags: str, library: str, fix: str) -> Verdict:
    return Verdict("link-flags", cause, f"Add {flags} after the objects.", library, fix=fix)


def _project_symbol(clue: Clue, symbol: str) -> Verdict:
    """Explain a symbol that no known library defines, and so is presumably the project's."""
    name = symbol.partition("(")[0]
    if name != symbol and cuda_index().symbol(name):
        cause = (
            f"the project declares `{name}` itself, as C++, so it is not CUDA's function of "
            "that name"
        )
        advice = "Include CUDA's header in place of that declaration."
        return Verdict("project", cause, advice, name)
    reason = "no library that cudabox knows defines it"
    if CUDA_LIKE.match(symbol):
        reason = "no CUDA library defines it, whatever its name"
    cause = f"`{symbol[:120]}` is taken for the project's own: {reason}"
    advice = 'Define it, link the file that does, or make its declaration and extern "C" agree.'
    if clue.scene.facts.platform == "windows" or "collect2.exe" in clue.log.plain:
        advice += " A DLL exports only what is marked __declspec(dllexport)."
    advice += " A static library must come after all that use it."
    advice += " If it is of a bundled library, that may have been built without GPU support."
    return Verdict(
        "project", cause, advice, symbol, is_weak=True, fix="own-libraries", is_guess=True
    )


def _not_in_this_cuda(symbol: str, entry: Entry) -> Verdict:
    """Explain a symbol that this toolkit has removed, or does not have yet."""
    library, history = entry.place, f"`{symbol}` {entry.history}"
    if not entry.is_removed:
        cause = f"{history}, so the headers are of a newer toolkit than the library"
        return Verdict("environment", cause, _ONE_TOOLKIT, library, fix=f"{_UNMIX} | {entry.fix}")
    if cuda_index().symbol(f"{symbol}_Ctx"):
        cause = f"{history}: NPP has kept only the forms that end in _Ctx"
        advice = f"Call {symbol}_Ctx with an NppStreamContext, or {entry.remedy}."
        return Verdict("toolkit", cause, advice, library, fix=f"port {symbol} | {entry.fix}")
    cause = f"{history}, and the object was compiled for a toolkit that has it"
    advice = f"Rebuild all objects with this toolkit, or {entry.remedy}."
    return Verdict("toolkit", cause, advice, library, fix=f"unmix | {entry.fix}")


def _cuda_symbol(clue: Clue, symbol: str, entry: Entry, defining: list[str] | None) -> Verdict:
    """Explain an undefined symbol of CUDA's. `defining` lists the libraries here that have it."""
    library = entry.place
    if entry.is_in(clue.cuda) is False and not defining:
        return _not_in_this_cuda(symbol, entry)
    if defining == [] and library not in ("cudart", "cuda"):
        return lacking_component(f"`{symbol}`", entry.component)
    _, *after_inputs = re.split(r"\.(?:o|cu|cpp|c)\s", clue.scene.command)
    given = re.search(rf"-l{library}(_static)?\b", after_inputs[-1]) if after_inputs else None
    if given and clue.is_bare_log:
        cause = f"lib{library} is linked, and the copy that the linker finds lacks `{symbol}`"
        advice = f"It is most often an older toolkit's, so put -L$CUDA_HOME/lib64 before {given[0]}"
        return Verdict("link-flags", cause, f"{advice}. {_ONE_TOOLKIT}", library)
    if clue.was_given(f"-l{library}"):
        cause = (
            f"-l{library} is given, so it comes before the objects that use `{symbol}`, or the "
            f"lib{library} that is found is of another toolkit"
        )
        advice = f"Move -l{library} to the end of the command. {_ONE_TOOLKIT}"
        return Verdict("link-flags", cause, advice, library, fix=f"link -l{library} | {_UNMIX}")
    advice = (
        f"Add {_flags(library)} after the objects that use it; before them, --as-needed drops it."
    )
    if library in _DRIVER_LIBRARIES:
        advice += " LD_LIBRARY_PATH does not help: it is for running, not for linking."
    elif clue.is_bare_log:
        advice += f" If it is there already, it is of another toolkit. {_ONE_TOOLKIT}"
    where = "the driver's library, " if library in _DRIVER_LIBRARIES else ""
    cause = f"`{symbol}` is in {where}lib{library}, {_not_linked(clue)}"
    fix = f"link -l{library}"
    if entry.has != entry.read:  # Some releases lack it, so the wrong toolkit may be linked.
        fix += f" | {_UNMIX}"
    return Verdict("link-flags", cause, advice, library, fix=fix)


def unresolved_at_load(clue: Clue) -> Verdict | None:
    """Explain a symbol that the dynamic loader does not find."""
    symbol, version = clue.groups["symbol"], clue.groups.get("version")
    entry = cuda_index().symbol(symbol)
    if version and version.startswith("lib"):
        return packages.older_library_loaded(clue, version, symbol, entry)
    is_newer = entry and entry.place in _DRIVER_LIBRARIES and entry.is_added
    if is_newer or re.search(r"libcuda\.so[.\d]*: undefined symbol", clue.line.plain):
        cause = f"the driver is older than the toolkit that built the program: it lacks `{symbol}`"
        advice, fix = "Update the driver, or use a build for an older CUDA.", "cuda older"
        if entry and "libcuda.so" not in clue.line.plain:
            cause += f", which {entry.history}; or lib{entry.place} was left out of the link"
            advice += f" If it is new enough, link with -l{entry.place}."
            fix = f"link -l{entry.place} | {fix}"
        return Verdict("driver", cause, advice, symbol, fix=fix)
    library = third_party.with_symbol(symbol)
    if clue.is_prebuilt or packages.belongs_to_pytorch(symbol):
        return packages.unresolved_in_package(clue, symbol, entry)
    left_out = "which was left out of the link (only -Wl,--no-undefined makes that an error)"
    if entry:
        name, fix = f"lib{entry.place}", f"link -l{entry.place}"
        return _add_to_link(f"`{symbol}` is in {name}, {left_out}", _flags(entry.place), name, fix)
    if library:
        cause = f"`{symbol}` is in {library.name}, {left_out}"
        return _add_to_link(cause, library.flags, library.name, library.fix)
    if _CPP_LIBRARY_SYMBOL.match(symbol):
        cause = "it was built against another version of a C++ library than the one that is loaded"
        advice = "Rebuild it in the environment in which it runs."
        fix = "link -lstdc++ | linker -static-libstdc++ | gcc system"
        return Verdict("environment", cause, advice, "abi", fix=fix)
    return _project_symbol(clue, symbol)


def missing_at_link(clue: Clue) -> Verdict | None:
    """Explain `cannot find -lNAME`."""
    name = clue.groups["library"]
    if name.endswith("-NOTFOUND"):  # Another rule handles this placeholder of CMake's.
        return None
    entry = cuda_index().library(name)
    found = clue.witness.locate(f"lib{name}.so") or clue.witness.locate(f"lib{name}.a")
    if found is None and (known := known_name("not-found", clue, f"lib{name}")):
        return known
    if name in _DRIVER_LIBRARIES and found != []:
        cause = f"lib{name}.so comes with the driver; without one, link against the toolkit's stub"
        advice = f"Add {_STUBS}, and keep that folder off LD_LIBRARY_PATH and the rpath."
        return Verdict("link-flags", cause, advice, name, fix="search $CUDA_HOME/lib64/stubs")
    # A CUDA library of a second toolkit, in /opt/cuda-VERSION, is not one to link with.
    if usable := [each for each in found or () if not (entry and each.startswith("/opt/cuda-"))]:
        folder = _folder(min(usable, key=len))
        cause = f"lib{name} is in {folder}, which the linker does not search"
        advice = f"Add -L{folder}. LD_LIBRARY_PATH does not help here."
        fix = f"home | search {folder}" if entry else f"search {folder}"
        return Verdict("link-flags", cause, advice, folder, fix=fix)
    is_shipped = entry.is_in(clue.cuda) if entry else None  # None if unknown
    if entry and (is_shipped is False or (is_shipped is None and entry.is_removed)):
        cause, advice = f"lib{name} {entry.history}", f"Drop -l{name}, or {entry.remedy}."
        return Verdict("toolkit", cause, advice, name, fix=f"replace -l{name} | {entry.fix}")
    if (static := re.fullmatch(STATIC_LIBRARY, name)) and found is not None:
        cause = f"this toolkit has no lib{name}.a: cudabox's slim toolkits come without it"
        advice = f"Use `toolkits: nvidia` or a full installation, or link -l{static[1]} instead."
        return Verdict("environment", cause, advice, name)
    if entry and found is not None:
        return lacking_component(f"lib{name}", entry.component)
    if entry:
        extra = " or -L$CUDA_HOME/extras/CUPTI/lib64" if entry.component == "cupti" else ""
        cause = f"lib{name} is CUDA's, and is in none of the folders that the linker is told of"
        advice = f"Add -L$CUDA_HOME/lib64{extra}, and check that {entry.component} is installed."
        return Verdict("link-flags", cause, advice, "$CUDA_HOME/lib64")
    verdict = _lacks_cudnn_or_nccl(clue, name, f"lib{name}", is_searched=found is not None)
    return verdict or _lacks_other_library(clue, name)


def _lacks_other_library(clue: Clue, name: str) -> Verdict:
    missing = Missing("library", name)
    if not (providers := providers_of(missing)):
        cause = f"the linker finds no lib{name}, which is not a library of the toolkit"
        advice = f"Install or build it and give its folder with -L, or correct -l{name}."
        return Verdict("link-flags", cause, advice, name)
    provider = providers[0]
    cause = f"lib{name} is a library of the system, whose development package is not installed"
    if provider.key == "components":
        cause = f"lib{name} belongs to the toolkit's {provider.name}, which is not installed"
        component_files = map(posixpath.basename, COMPONENTS[provider.name].files)
        if any(map(clue.witness.locate, component_files)):
            cause = f"this toolkit's {provider.name} comes without lib{name}"
            advice = "Use another version of CUDA, or a full installation of this one."
            return Verdict("toolkit", cause, advice, name, fix="cuda older")
    elif not provider.is_certain:
        cause = f"the linker finds no lib{name}"
    return supplied(clue, cause, missing, provider)


def _lacks_cudnn_or_nccl(clue: Clue, name: str, file: str, *, is_searched: bool) -> Verdict | None:
    """These are versioned apart from CUDA. `is_searched` is False for a bare log."""
    library = third_party.with_thing("library", name)
    if library is None or library.component not in LIBRARIES:
        return None
    if clue.witness.locate(f"lib{library.component}.so"):
        cause = f"the {library.name} that is installed has no {file}"
        advice = f"Use a version or build that has it; in a recipe, `{library.component}=VERSION`."
        return Verdict("environment", cause, advice, library.name)
    kind, unseen = ("environment", "") if is_searched else ("link-flags", ", or not given with -L")
    cause = f"lib{name} belongs to {library.name}, which is not installed{unseen}"
    advice = (
        f"Install it, or name its folder. In a recipe, add `components: [{library.component}]`."
    )
    return Verdict(kind, cause, advice, library.name, fix=f"component {library.component}")


def missing_at_load(clue: Clue) -> Verdict | None:
    """Explain a shared library or DLL that the loader does not find."""
    file = posixpath.basename(clue.groups["file"])
    name, known = library_of_file(file), library_file(file)
    if re.search(r"object file: (Permission|Operation|Too many|Cannot|Input)", clue.line.plain):
        return None  # the loader has found the file, and gives another reason
    if driver_verdict := known_name("driver-libraries", clue, file):
        return driver_verdict
    if file.lower().endswith(".dll"):
        return packages.missing_for_package(clue, file, name) if known else None
    if clue.is_prebuilt or ("ImportError" in clue.line.plain and packages.belongs_to_pytorch(file)):
        return packages.missing_for_package(clue, file, name)
    entry, found = cuda_index().library(name), clue.witness.locate(file)
    if entry and found == [] and clue.cuda:
        if clue.witness.locate(f"lib{name}.so"):
            product = known.product if known else "another CUDA"
            cause = f"it needs {file}, of {product}, and this toolkit is {clue.cuda}"
            advice = "Rebuild it with this toolkit, or run it with the one that built it."
            fix = f"cuda >={known.cuda[0]},<={known.cuda[1]}" if known and known.cuda else ""
            return Verdict("toolkit", cause, advice, name, fix=fix)
        return lacking_component(file, entry.component)
    if found == [] and (verdict := _lacks_cudnn_or_nccl(clue, name, file, is_searched=True)):
        return verdict
    folder = "$CUDA_HOME/lib64" if entry else "FOLDER"
    if found:
        folder = _folder(min(found, key=len))
    where = f"is in {folder}, which is not" if found else "is not"
    cause = f"lib{name} {where} on the loader's path"
    static = ", or with -lcudart_static" if name == "cudart" else ""
    advice = (
        f"Link with -Wl,-rpath,{folder}{static}. LD_LIBRARY_PATH works too, but only if it is "
        "set before the process starts and no launcher, such as MATLAB's, resets it."
    )
    if known and found is None:
        cause += f"; {file} comes with {known.product}"
        advice = f"Install {known.product} if it is not there. {advice}"
        advice = clue.advise(advice, packages.how_to_get(clue, file))
    elif found is None and not entry:
        advice = f"Install or build {file}, unless `find / -name {file}` shows it. {advice}"
    if not found and not entry:  # No remedy can name the folder.
        return Verdict("environment", cause, advice, name)
    # If only a second toolkit has the library, it is better to link with the cell's own.
    fix = "unmix | " if folder.startswith("/opt/cuda-") else ""
    fix += f"rpath {folder} | loader {folder}"
    fix += " | replace -lcudart -lcudart_static" if name == "cudart" else ""
    return Verdict("environment", cause, advice, name, fix=fix)
