"""Apply rewrites to a C++ source. A conditional one gets an `#if`, and keeps the old code too."""

import re
from collections.abc import Iterator, Sequence

from cudabox.mend.patching.cpp import Source, as_in_c
from cudabox.mend.patching.files import EditedFiles, Splice, spliced, with_line_end
from cudabox.mend.patching.sites import Rewrite

_Guarded = tuple[int, int, str, list[Splice]]  # whole lines, a condition, and the changes in them


def rewritten(source: Source, rewrites: Sequence[Rewrite], files: EditedFiles) -> str:
    """Make all of one file's rewrites at once, since two of them may share a line."""
    plain: list[Splice] = []
    guarded: list[_Guarded] = []
    additions: list[Splice | None] = []
    for each in rewrites:
        is_guarded = f"#if {each.condition}\n" in source.conditions_at(each.at.start)
        condition = "" if is_guarded else each.condition
        inside_lines = [e for e in each.splices if e[0] < e[1] or not e[2].endswith("\n")]
        for start, end, new in each.splices:
            if not condition:
                plain.append((start, end, new))
            elif (start, end, new) in inside_lines:
                lines = source.lines_around(min(inside_lines)[0], max(inside_lines)[1])
                guarded.append((*lines, condition, [(start, end, new)]))
            else:  # it only adds lines
                guarded.append((start, end, condition, [(start, end, new)]))
        for header in each.includes:
            forms = [header] if "std::" in each.at.text else [header, as_in_c(header)]
            directives = [under(each.condition, f"#include <{form}>\n") for form in forms]
            if not any(source.has_directive(e, each.at, files) for e in directives):
                additions.append(source.including(header, directives[0], each.at))
        if each.helper and each.helper not in source.text[: each.at.start]:
            helper = under(each.condition, each.helper)
            if (later := source.text.find(f"{helper}\n")) >= 0:  # an earlier edit put it too late
                additions.append((later, later + len(helper) + 1, ""))
            uses = [other.at for other in rewrites if other.helper == each.helper]
            additions.append(source.before_definitions(uses, helper))
    added = list(filter(None, additions))
    doubled = list(_in_both_forms(source.text, guarded, plain, {each[0] for each in added}))
    for first, last, _ in doubled:  # move additions out of the lines that are written twice
        added = [(first, first, e[2]) if first < e[0] == e[1] < last else e for e in added]
    rest = [s for s in plain if not any(start <= s[0] < end for start, end, _ in doubled)]
    return spliced(source.text, [*added, *doubled, *rest])


def under(condition: str, new: str, old: str = "") -> str:
    """Return `#if condition`, `new`, `#else`, `old`, without the parts that are empty."""
    if not condition:
        return new
    if not new.strip():
        is_simple = re.fullmatch(r"\w+ >= \d+", condition)
        return under(condition.replace(">=", "<") if is_simple else f"!({condition})", old)
    return f"#if {condition}\n{new}" + (f"#else\n{old}" if old else "") + "#endif\n"


def _in_both_forms(
    text: str, guarded: list[_Guarded], plain: Sequence[Splice], gaps: set[int]
) -> Iterator[Splice]:
    """Write lines in their new form and their old one.

    Lines that touch share one `#if`, unless they meet at one of the `gaps`, where code is added.
    """
    merged: list[_Guarded] = []
    for start, end, condition, splices in sorted(guarded, key=lambda each: each[:3]):
        touches = merged and (start, condition) == merged[-1][1:3] and start not in gaps
        if merged and (start < merged[-1][1] or touches):
            first, last, condition, earlier = merged.pop()
            start, end, splices = first, max(last, end), [*earlier, *splices]
        merged.append((start, end, condition, splices))
    for start, end, condition, splices in merged:
        inside = [each for each in plain if start <= each[0] < end]
        new, old = (with_line_end(spliced(text, s, start, end)) for s in (inside + splices, inside))
        yield start, end, under(condition, new, old)
