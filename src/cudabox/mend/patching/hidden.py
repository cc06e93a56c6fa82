"""Find code that compiles without an error but is wrong, so that `fix` does not accept it."""

import re
from collections.abc import Iterator

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.mend.patching.code_for_gpus import gaps_for_substitutes
from cudabox.mend.patching.cpp import Use, arguments_of, sources_of
from cudabox.mend.patching.files import EditedFiles
from cudabox.mend.patching.ports import all_ports
from cudabox.mend.patching.quoting import with_labels_kept
from cudabox.mend.patching.sites import ByHand, Rewrite, Site
from cudabox.mend.patching.unbuilt import compiled_cuda
from cudabox.model.record import CellRecord
from cudabox.model.versions import version_order

_UPDATE = "cudaStreamUpdateCaptureDependencies"
_UPDATE_ADVICE = (
    "CUDA 13 takes a third argument of 0 for edge data: if it is the count, put NULL first"
)
_WITHOUT_SYNC = re.compile(r"\b(shfl\.(up|down|bfly|idx)|vote\.(ballot|any|all|uni))\.(b32|pred)")
_PTX_ADVICE = "no GPU from sm_70 on loads this instruction: use its .sync form, with a mask"
_MAY_BE_SKIPPED = re.compile(r"VERSION|_VER_|HIP|ROCM|\b700\b|COOPERATIVE|#\s*if 0")


def hidden_faults(
    files: EditedFiles, cell: CellRecord, *, stops_at_ptx: bool
) -> Iterator[Rewrite | ByHand]:
    """Yield ports for a cell that has passed, or places that the user must port.

    `stops_at_ptx` means that ptxas never ran, and only ptxas rejects warp votes without `_sync`.
    """
    assert cell.toolchain is not None
    sources = sources_of(files)
    if cell.compiled_stems:  # if it is known which .cu files were compiled, skip the others
        built = compiled_cuda(files.cuda_compiled_by(), cell)
        sources = [e for e in sources if not e.path.endswith(".cu") or source_stem(e.path) in built]
    yield from gaps_for_substitutes(files, sources, cell.toolchain.cuda)
    votes = ["__ballot", "__any", "__all"] if stops_at_ptx else []
    names = [*votes, _UPDATE] if version_order(cell.toolchain.cuda) >= (13,) else votes
    for name in names:
        if any(re.search(rf"#\s*define\s+{name}\b", each.text) for each in sources):
            continue
        [port] = (each for each in all_ports() if each.name == name)
        for use in filter(_is_compiled, (use for each in sources for use in each.uses(name))):
            is_old = name != _UPDATE or _has_old_arguments(use)
            if is_old:
                site = Site.at(use, "", files, cell.toolchain)
                yield from with_labels_kept(port.at(site), site)
            elif is_old is None:
                yield ByHand.at(use, name, _UPDATE_ADVICE)
    if not stops_at_ptx:
        return
    for source in sources:
        for use in (source.span(*each.span()) for each in _WITHOUT_SYNC.finditer(source.text)):
            if _is_compiled(use) and use.node.type != "comment":
                yield ByHand.at(use, use.text, _PTX_ADVICE)


def _is_compiled(use: Use) -> bool:
    return not _MAY_BE_SKIPPED.search("".join(use.source.conditions_at(use.start)))


def _has_old_arguments(use: Use) -> bool | None:
    """Tell whether a call has the four arguments from before CUDA 13. None means unclear."""
    found = arguments_of(use, "argument_list")
    if found is None or len(found[1]) != 4:
        return False
    _, nodes, third, last = map(use.source.text_of, found[1])
    if "CaptureDependencies" in last:
        return True
    if not re.fullmatch("0[uUlL]*", third) or last == "0":
        return False
    return nodes in ("0", "NULL", "nullptr") or None
