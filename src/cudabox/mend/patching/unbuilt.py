"""For the report of `fix`: find code that the recipe does not build, so a patch may miss it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.mend.patching.cpp import INCLUDE, SOURCE_FILE, Source, Use
from cudabox.mend.patching.dialects import BUILD_FILE
from cudabox.mend.patching.files import EditedFiles, FileEdit
from cudabox.mend.patching.ports import all_ports
from cudabox.mend.patching.sites import ByHand
from cudabox.mend.patching.torch_ports import is_dispatched_on
from cudabox.model.record import CellRecord

NOT_BUILT = "not built, not edited"
_COPY_OF_A_LIBRARY = re.compile(r"(^|/)(cub|thrust|cccl|libcudacxx|nvtx3?)/", re.IGNORECASE)


def compiled_cuda(compiled_by: Mapping[str, Sequence[str]], cell: CellRecord) -> Counter[str]:
    """Count, by their stem, the .cu files that were compiled or included in a compile."""
    stems: dict[str, set[str]] = {}
    for name, sources in compiled_by.items():
        stems.setdefault(source_stem(name), set()).update(map(source_stem, sources))
    compiles = Counter(cell.compiled_stems)
    seen = Counter({stem: sum(compiles[each] for each in stems[stem]) for stem in stems})
    return Counter(map(source_stem, compiled_by)) & seen


def cuda_sources_built(files: EditedFiles, cell: CellRecord) -> tuple[int, int]:
    """Return how many of the project's .cu files were compiled, and how many it has."""
    compiled_by = files.cuda_compiled_by()
    return compiled_cuda(compiled_by, cell).total(), len(compiled_by)


def look_alikes(files: EditedFiles, edits: Sequence[FileEdit]) -> Iterator[ByHand]:
    """Yield the places, in unedited files and in `#if`s, that seem to need the same edits."""
    labels = "; ".join(each.label for each in edits)
    names = dict.fromkeys(re.findall(r"\bport ([^\s;]+)", labels))
    edited = files.edited()
    for path in (each for each in files.paths if not _COPY_OF_A_LIBRARY.search(each)):
        source = Source(files.text(path), path)
        if SOURCE_FILE.search(path):
            for name, use in ((each, e) for each in names for e in _in_old_form(source, each)):
                conditions = "".join(source.conditions_at(use.start))
                is_guarded = re.search("_VERSION|__has_include", conditions)
                if not is_guarded and (conditions or path not in edited):
                    yield ByHand.at(use, name, NOT_BUILT)
        for pattern in {e.looks_like for e in edits if e.looks_like and BUILD_FILE.search(path)}:
            if path not in edited and (found := re.search(pattern, source.text)):
                yield ByHand.at(source.span(*found.span()), found[0], NOT_BUILT)


def _in_old_form(source: Source, name: str) -> Iterator[Use]:
    includes = INCLUDE.finditer(source.text)
    yield from (source.span(*each.span(1)) for each in includes if each[1] == name)
    if name == "Tensor::type()":
        yield from (e for e in source.uses("type") if e.follows(".", "->") and is_dispatched_on(e))
    if f"#define {name}" in source.text:
        return
    for use in source.uses(name):
        is_own_field = use.follows(".", "->") and "cudaDeviceProp" not in source.text
        forms = [each.has_old_form(use) for each in all_ports() if each.name == name]
        if not is_own_field and (not forms or any(forms)):
            yield use
