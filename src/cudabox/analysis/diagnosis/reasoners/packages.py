"""Diagnoses load failures in a wheel or conda package, whose user has no link line to change."""

import re
from dataclasses import replace

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import Entry
from cudabox.knowledge.releases import library_file, releases_for

_PYTORCH_SYMBOL = re.compile(r"_Z\w*?(2at|3c10|5torch|6caffe2)|THP|THC|state$")
# PyTorch sets this macro for its extensions, so the remedy is to drop the project's own value.
_DROP_ABI_FLAG = "without ^-D_GLIBCXX_USE_CXX11_ABI"
_REINSTALL_ADVICE = (
    "Reinstall it with the wheel for this PyTorch version and CUDA, or rebuild it from source "
    "against the installed PyTorch (`pip install --no-build-isolation --no-cache-dir --no-binary "
    ":all:`, after deleting its build folder)."
)


def belongs_to_pytorch(name: str) -> bool:
    """Tell whether a symbol or library is PyTorch's, which even builders install as a package."""
    return bool(re.match(r"_Z[A-Z]*(2at|3c10|5torch|6caffe2)|lib(torch|c10)[._]", name))


def older_library_loaded(clue: Clue, file: str, symbol: str, entry: Entry | None) -> Verdict:
    history = f", which {entry.history}" if entry and entry.is_added else ""
    cause = f"an older {file} is loaded than the one that was linked: it lacks `{symbol}`{history}"
    wheel = known.wheel_for("") if (known := library_file(file)) else ""
    advice = clue.advise(
        "Take the other toolkit off LD_LIBRARY_PATH; `cudabox inspect` shows which file loads.",
        "Unset LD_LIBRARY_PATH, so that the package's own libraries go before another toolkit's. "
        f"Otherwise upgrade the wheel {wheel or 'that has it'}, or start a fresh environment.",
    )
    fix = "loader $CUDA_HOME/lib64 | unmix | linker -Wl,--disable-new-dtags"
    return Verdict("environment", cause, advice, file, fix=fix)


def unresolved_in_package(clue: Clue, symbol: str, entry: Entry | None) -> Verdict:
    if _PYTORCH_SYMBOL.match(symbol):
        cause = (
            "the extension is of another PyTorch version or C++ ABI, or is imported before torch"
        )
        advice = f"Check that `import torch` comes first. {_REINSTALL_ADVICE}"
        return Verdict("environment", cause, advice, "abi", fix=_DROP_ABI_FLAG)
    library = third_party.with_symbol(symbol)
    name = library.component if library else None
    if entry:
        name = entry.place
    if name:
        older = older_library_loaded(clue, f"lib{name}.so", symbol, entry)
        cause = f"{older.cause}; or the package was built without linking it"
        advice = f"{older.advice} If you built it, rebuild it with this CUDA and -l{name}."
        return replace(older, cause=cause, advice=advice)
    cause = f"nothing that loads has `{symbol[:80]}`: a library differs, or code was left out"
    advice = (
        "`c++filt` names the symbol, and `ldd` shows which libraries load. Install the versions "
        "that go together, unset LD_LIBRARY_PATH, or rebuild the package in this environment. If "
        "the symbol is its own, its .cu file was not linked, or declares it otherwise."
    )
    return Verdict("environment", cause, advice, "abi", is_guess=True)


def missing_for_package(clue: Clue, file: str, name: str) -> Verdict:
    advice = how_to_get(clue, file)
    if re.match(r"torch_cuda(_c(u|pp))?$|c10_cuda", name):
        cause = "the installed PyTorch is not of the extension's version and CUDA, or is CPU-only"
        advice = "Install a CUDA build of PyTorch; `torch.version.cuda` is None in a CPU one. "
        advice += _REINSTALL_ADVICE
    elif re.match(r"torch|c10", name):
        cause = "the extension is imported before PyTorch, or was built for another version of it"
        advice = f"Write `import torch` first. {_REINSTALL_ADVICE}"
    elif known := library_file(file):
        cause = f"the package needs {file}, of {known.product}, which is not on the loader's path"
    else:
        cause = f"the package needs {file}, which is not found"
    return Verdict("environment", cause, advice, name)


def how_to_get(clue: Clue, file: str) -> str:
    """Advise someone who cannot relink the program that lacks this library."""
    facts, known = clue.scene.facts, library_file(file)
    if known is None:
        return "Install the package that has it, or put its folder on LD_LIBRARY_PATH."
    wheel = known.wheel_for(facts.framework_cuda or facts.cuda)
    source = f" (with pip, the wheel {wheel})" if wheel else ""
    releases = releases_for(facts.framework, facts.cuda, facts.platform)
    examples = f" ({releases})" if releases else ""
    return (
        f"Install {known.product}{source}, or a build of the package that matches the CUDA "
        f"version here{examples}. If the file is there already, as under "
        "site-packages/nvidia or $CUDA_HOME/lib64, put its folder on LD_LIBRARY_PATH."
    )
