"""Diagnoses nvcc itself: a copy without its toolkit, an unknown architecture, or too new a PTX."""

import re

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.knowledge.gpus import architectures, driver_of, toolkit_of_ptx
from cudabox.model.versions import series, version_order

# The first CUDA that accepts each suffix of an architecture, as in sm_90a and sm_100f.
_FIRST_WITH_SUFFIX = {"a": "12.0", "f": "12.9"}


def stray_nvcc(clue: Clue) -> Verdict | None:
    cause = (
        "the nvcc that runs is cut off from its toolkit, such as a link or a copy with no "
        "nvcc.profile beside it"
    )
    nvccs = clue.witness.nvccs() or []
    if nvccs and not nvccs[0].has_profile:
        link = f" (a link to {nvccs[0].real_path})" if nvccs[0].real_path != nvccs[0].path else ""
        cause = (
            f"the first nvcc on PATH, {nvccs[0].path}{link}, has no nvcc.profile beside it, "
            "so it does not find its toolkit"
        )
    advice = (
        "Put the toolkit's own bin folder first on PATH, or call its nvcc by that path. "
        "CUDA_HOME, LD_LIBRARY_PATH and appending to PATH do not help."
    )
    return Verdict("environment", cause, advice, "nvcc", fix="own-nvcc")


def unknown_architecture(clue: Clue) -> Verdict | None:
    written = clue.groups["architecture"]
    number = re.search(r"(\d+)([af]?)$", written)
    known = architectures().get(int(number[1])) if number else None
    if known is None or number is None:
        cause = f"this nvcc knows no architecture `{written}`"
        advice = (
            "`nvcc --list-gpu-arch` lists those that it knows. Name one of them, or use a "
            "newer CUDA (`native` came with 11.6)."
        )
        return Verdict("architecture", cause, advice, written, fix="arch known")
    name = f"sm_{number[0]} ({known.generation})"
    minimums = [known.first, _FIRST_WITH_SUFFIX.get(number[2])]
    first = max(filter(None, minimums), key=version_order, default=None)
    is_too_new = first and clue.cuda and version_order(series(clue.cuda)) < version_order(first)
    if known.last and not is_too_new:
        cause = f"this toolkit has dropped {name}; the last that has it is CUDA {known.last}"
        advice = (
            f"Remove {written} from -arch, -gencode, CMAKE_CUDA_ARCHITECTURES, "
            f"TORCH_CUDA_ARCH_LIST or the Makefile's own list, or use CUDA {known.last}."
        )
        if first and not clue.cuda and version_order(first) >= version_order("12.0"):
            cause = f"only CUDA {first} to {known.last} have {name}, and this is another toolkit"
        supported = f"<={known.last}"
    else:
        cause = f"this toolkit is too old for {name}, which came with CUDA {first}"
        advice = (
            f"Use a newer CUDA, {first} or later, and check which nvcc is first on PATH. Or take "
            "it out of the list, and build PTX for an older architecture."
        )
        supported = f">={first}"
    return Verdict("architecture", cause, advice, written, fix=f"arch known | cuda {supported}")


def newer_ptx(clue: Clue) -> Verdict | None:
    """Explain PTX whose version is above the newest (`known`) that ptxas or the driver reads."""
    ptx, known = clue.groups["ptx"], clue.groups["known"]
    newer, older = (f"CUDA {toolkit_of_ptx(each) or '?'}" for each in (ptx, known))
    gap = f"PTX {ptx} came with {newer}, and"
    if "tmpxft" in clue.line.plain:  # The PTX is a temporary file that nvcc has just written.
        cause = (
            f"the parts of two toolkits are mixed: nvcc writes PTX {ptx}, and ptxas reads "
            f"only {known}"
        )
        advice = "Make PATH lead to one whole toolkit."
        return Verdict("environment", cause, advice, "ptx", fix="own-nvcc | unmix")
    if re.search(r"application ptx input|cuModuleLoad|cuLink|JIT", clue.log.plain):
        branch, _ = driver_of(toolkit_of_ptx(ptx) or "")
        cause = f"{gap} the driver compiles only {known}"
        advice = f"Update the driver to {branch} or later, or use {older}."
        return Verdict("driver", cause, advice, "ptx", fix="arch gpu | cuda older")
    cause = f"{gap} this ptxas reads only {known}"
    advice = f"Use {newer} or later, or generate the PTX with this toolkit."
    return Verdict("toolkit", cause, advice, "ptx", fix=f"cuda >={toolkit_of_ptx(ptx)}")
