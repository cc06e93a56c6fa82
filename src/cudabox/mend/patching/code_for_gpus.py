"""Find the `#if`s on `__CUDA_ARCH__` that a patch of the architectures would leave without code.

If a patch replaces sm_60 by sm_75, code under `#if __CUDA_ARCH__ == 600` silently disappears.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cudabox.knowledge.gpus import architectures
from cudabox.mend.architectures import Wanted, architectures_in
from cudabox.mend.patching.cpp import Source
from cudabox.mend.patching.dialects import BUILD_FILE, dialect_of
from cudabox.mend.patching.files import EditedFiles
from cudabox.mend.patching.sites import ByHand

_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(if|elif|else|endif)((?:.*\\\n)*.*)")
_COMPARISON = re.compile(r"__CUDA_ARCH__\W*?([<>=!]?=?)\s*(\d+)")  # also `(__CUDA_ARCH__) >= 600`


def gaps_for_substitutes(
    files: EditedFiles, sources: Sequence[Source], cuda: str
) -> Iterator[ByHand]:
    """Yield where an architecture that the edits have brought in would compile to nothing."""
    before, after = set[int](), set[int]()
    for path in filter(BUILD_FILE.search, files.edited()):
        before |= architectures_in(files.unedited().text(path), dialect_of(path), cuda)
        after |= architectures_in(files.text(path), dialect_of(path), cuda)
    dropped = sorted(each for each in before if not Wanted("known", cuda).accepts(str(each)))
    if not dropped:
        return
    for source in (each for each in sources if "__CUDA_ARCH__" in each.text):
        for chain in _alternatives(source.text, before):
            conditions = [each[2] for each in chain]
            for new in sorted(after - before):
                if old := next((e for e in dropped if _has_gap(conditions, e, new)), None):
                    how = f"this #if has code for sm_{old}, and none for its substitute sm_{new}"
                    yield ByHand.at(source.span(*chain[0].span()), "__CUDA_ARCH__", how)


def _alternatives(text: str, built_for: set[int]) -> Iterator[list[re.Match[str]]]:
    """Yield each chain of conditions, and each two neighbours that may be meant as one.

    Neighbours count as one chain if together they cover every architecture in `built_for`.
    """
    chains = list(_chains(text))
    yield from (conditions for conditions, _ in chains)
    for (first, first_end), (second, _) in pairwise(chains):
        is_in_one_block = not re.search(r"[{}]", text[first_end : second[0].start()])
        both = first + second
        covers_all = all(any(_holds(each[2], number) for each in both) for number in built_for)
        if is_in_one_block and covers_all:
            yield both


def _chains(text: str) -> Iterator[tuple[list[re.Match[str]], int]]:
    """Yield each `#if` with its `#elif`s, and its end, if all test the GPU. `#else` does not."""
    opened: list[list[re.Match[str]]] = []
    for each in _DIRECTIVE.finditer(text):
        if each[1] == "if":
            opened.append([each])
        elif opened and each[1] != "endif":
            opened[-1].append(each)
        elif opened:
            chain = opened.pop()
            if all(_COMPARISON.search(directive[2]) for directive in chain):
                yield chain, each.end()


def _has_gap(conditions: Sequence[str], old: int, new: int) -> bool:
    """Tell whether a branch is taken for the `old` architecture, and none for the `new` one."""

    def has_code(number: int) -> bool:
        return any(_holds(each, number) for each in conditions)

    # Code for all GPUs below a limit, such as an atomicAdd for `< 600`, only emulates later GPUs.
    is_fallback = has_code(old - 1) and not any(has_code(e) for e in architectures() if e > new)
    return has_code(old) and not has_code(new) and not is_fallback


def _holds(condition: str, number: int) -> bool:
    """Evaluate the comparisons of `__CUDA_ARCH__` as an `||` of `&&`s, ignoring all else."""

    def is_true(sign: str, limit: str) -> bool:
        value, bound = number * 10, int(limit)  # the macro is 750 for sm_75
        if value == bound:
            return sign in ("==", "=", "<=", ">=")
        return sign.startswith(("!", "<" if value < bound else ">"))

    alternatives = filter(None, map(_COMPARISON.findall, condition.split("||")))
    return any(all(is_true(*each) for each in tests) for tests in alternatives)
