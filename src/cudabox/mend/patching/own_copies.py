"""Port a project's own definitions, such as `atomicAdd(double*)`, that clash with newer ones."""

import re
from collections.abc import Iterator

from cudabox.logs.compiler_errors import Note
from cudabox.mend.patching.files import whole_lines, with_line_end
from cudabox.mend.patching.guards import under
from cudabox.mend.patching.sites import ByHand, Rewrite, Site

# Standard functions that projects copy, each with the `#if` under which the toolkit lacks it.
_CONDITIONS = {
    r"atomicAdd\((double|(__)?half2) ?\*": "defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600",
    r"atomicAdd\((__)?half ?\*": "defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700",
    r"__shfl(_up|_down|_xor)?\((double|(unsigned )?long)\b": "CUDART_VERSION < 9000",
    r"operator[-+*/<>=!]+\((const )?(__)?half\b(?!.*\b(float|double|int)\b)": (
        "CUDART_VERSION < 12020 || defined(__CUDA_NO_HALF_OPERATORS__)"
    ),
}
_OWN_LERP = """#if __cplusplus > 201703L
// From C++20 on, <math.h> has a lerp too, which rounds differently and is not for device code.
#include <math.h>
#define lerp own_lerp
#endif
"""


def own_lerp(site: Site) -> Iterator[Rewrite | ByHand]:
    """Rename a project's `lerp`, as in helper_math.h, by a macro if it clashes with `std::lerp`."""
    notes = site.error.notes
    if not any("std::lerp(" in each.message for each in notes):
        return
    places = [each.place for each in notes if re.search(r"[ \"]lerp\(float,", each.message)]
    source = site.source_of([*places, site.error.place][0]) or site.source
    own = [each for each in source.uses("lerp") if each.inside("function_declarator")]
    if own and not site.any_source_has(r"(\.|->|\w::)lerp\b"):  # the macro would rename those too
        yield Rewrite(f"keep lerp apart from std::lerp in {source.path}", own[0], helper=_OWN_LERP)
    else:
        yield ByHand.at(site.whole_line, "lerp", "rename the lerp that clashes with std::lerp")


def own_copies(site: Site) -> Iterator[Rewrite]:
    error = site.error
    if "has already been defined" in error.message:
        clashes = [Note(error.place, error.message)]
    else:
        clashes = list(error.notes) if "more than one operator" in error.message else []
    for clash in clashes:
        condition = next((c for e, c in _CONDITIONS.items() if re.search(e, clash.message)), None)
        if condition and (source := site.source_of(clash.place)):
            line = source.line(clash.place.line)
            if function := line.inside("function_definition"):
                start, end = whole_lines(source.text, *function.byte_range)
                splice = start, end, under(condition, with_line_end(source.text[start:end]))
                yield Rewrite(f"guard the project's own copy in {source.path}", line, (splice,))
