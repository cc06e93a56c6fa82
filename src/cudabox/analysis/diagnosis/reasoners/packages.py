"""Load failures of a wheel or conda package, whose user has no link line to change."""

import re
from dataclasses import replace

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge import third_party
from cudabox.knowledge.cuda_index import Entry
from cudabox.knowledge.releases import library_file, releases_for

_OF_PYTORCH = re.compile(r"_Z\w*?(2at|3c10|5torch|6caffe2)|THP|THC|state$")
# Each PyTorch builds extensions with its own ABI. The other value would break the other releases.
_OTHER_ABI = "without ^-D_GLIBCXX_USE_CXX11_ABI"
_FOR_THIS_PYTORCH = (
    "Reinstall it with the wheel for this PyTorch version and CUDA, or rebuild it from source "
    "against the installed PyTorch (`pip install --no-build-isolation --no-cache-dir --no-binary "
    ":all:`, after deleting its build folder)."
)


def is_of_pytorch(name: str) -> bool:
    """Tell whether a symbol or library is PyTorch's, which is a package even to who builds."""
    return bool(re.match(r"_Z[A-Z]*(2at|3c10|5torch|6caffe2)|lib(torch|c10)[._]", name))


def older_library_loaded(clue: Clue, file: str, symbol: str, entry: Entry | None) -> Verdict:
    late = f", which {entry.history}" if entry and entry.is_added else ""
    cause = f"an older {file} is loaded than the one that was linked: it lacks `{symbol}`{late}"
    wheel = known.wheel_for("") if (known := library_file(file)) else ""
    advice = clue.advise(
        "Take the other toolkit off LD_LIBRARY_PATH; `cudabox inspect` shows which file loads.",
        "Unset LD_LIBRARY_PATH, so that the package's own libraries go before another toolkit's. "
        f"Otherwise upgrade the wheel {wheel or 'that has it'}, or start a fresh environment.",
    )
    fix = "loader $CUDA_HOME/lib64 | unmix | linker -Wl,--disable-new-dtags"
    return Verdict("environment", cause, advice, file, fix=fix)


def unresolved_in_package(clue: Clue, symbol: str, entry: Entry | None) -> Verdict:
    if _OF_PYTORCH.match(symbol):
        cause = (
            "the extension is of another PyTorch version or C++ ABI, or is imported before torch"
        )
        advice = f"Check that `import torch` comes first. {_FOR_THIS_PYTORCH}"
        return Verdict("environment", cause, advice, "abi", fix=_OTHER_ABI)
    library = third_party.with_symbol(symbol)
    if name := entry.place if entry else library and library.component:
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
        advice += _FOR_THIS_PYTORCH
    elif re.match(r"torch|c10", name):
        cause = "the extension is imported before PyTorch, or was built for another version of it"
        advice = f"Write `import torch` first. {_FOR_THIS_PYTORCH}"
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
    return (
        f"Install {known.product}{source}, or a build of the package that matches the CUDA "
        f"version here{releases and f' ({releases})'}. If the file is there already, as under "
        "site-packages/nvidia or $CUDA_HOME/lib64, put its folder on LD_LIBRARY_PATH."
    )
