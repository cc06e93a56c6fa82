"""Keep ports (edits of sources) out of macro arguments that `#x` quotes or `a##x` pastes.

Such an edit would change a label that the program prints, or a name that the macro builds.
"""

import re
from collections.abc import Iterable, Iterator

from cudabox.mend.patching.cpp import Source, sources_of
from cudabox.mend.patching.sites import ByHand, Rewrite, Site
from cudabox.project.files import COMMENT_OR_STRING

_TOKEN = re.compile(
    rf"(?s){COMMENT_OR_STRING.pattern}|#\s*define\s+\w+|(?P<callee>\w*)[\s\\]*\(|[),]"
)
_ABOUT_FAILURE = re.compile(
    r"(?i)check|assert|verify|safe|succe|err|fail|throw|abort|exit|return|goto"
)
_PRINTS = re.compile(r"printf|puts\b|<<|\bprint")
_BRANCHES = re.compile(r"\bif\b|\?|\|\||&&|\bswitch\b")


def with_labels_kept(answers: Iterable[Rewrite | ByHand], site: Site) -> list[Rewrite | ByHand]:
    """Replace each rewrite that a macro would quote by a note to port that place by hand."""
    results = list(answers)
    quoted = {
        each.at: macro
        for each in results
        if isinstance(each, Rewrite)
        for start, end, new in each.splices
        if new != each.at.source.text[start:end]
        if (macro := quoting_macro(site, each.at.source, start))
    }
    how = "makes a text or a name of its argument: port this, and keep that as it was"
    kept = [each for each in results if isinstance(each, ByHand) or each.at not in quoted]
    return kept + [ByHand.at(use, use.text, f"{macro} {how}") for use, macro in quoted.items()]


def quoting_macro(site: Site, source: Source, at: int) -> str | None:
    """Return a macro that quotes or pastes the code at `at`, other than in an error message."""
    calls = _calls_around(source.text, at)
    return next((name for name, position in calls if _quotes(site, name, position, ())), None)


def _calls_around(code: str, at: int) -> list[tuple[str, int]]:
    """Return what is called around an offset, each with the position of that argument."""
    calls: list[tuple[str, int]] = []
    after_the_last_function = code.rfind("\n}\n", 0, at) + 1
    for token in _TOKEN.finditer(code, after_the_last_function, at):
        if token["callee"] is not None:
            calls.append((token["callee"], 0))
        elif calls and token[0] == ")":
            calls.pop()
        elif calls and token[0] == ",":
            calls[-1] = calls[-1][0], calls[-1][1] + 1
    return calls


def _quotes(site: Site, macro: str, position: int, outer: tuple[str, ...]) -> bool:
    if macro in outer:  # a macro is not expanded within itself
        return False
    for parameter, body in _bodies(site, macro, position):
        # A `##` after a comma only takes that comma away, where no arguments follow.
        if re.search(rf"\b{parameter}\s*##|[^,\s]\s*##\s*{parameter}\b", body):
            return True
        uses = [each.start() for each in re.finditer(rf"\b{parameter}\b", body)]
        quoted = [
            at
            for at in uses
            if re.search(r"(?<!#)#\s*$", body[:at])
            or any(_quotes(site, *call, (*outer, macro)) for call in _calls_around(body, at))
        ]
        if quoted and not _is_error_check(site, macro, body, uses, quoted):
            return True
    return False


def _bodies(site: Site, macro: str, position: int) -> Iterator[tuple[str, str]]:
    """Yield each definition's parameter at a position, and its code."""
    for definition in site.macros_named(macro):
        body = COMMENT_OR_STRING.sub('""', definition["body"].replace("\\\n", " "))
        parameters = re.findall(r"\w+(?:\s*\.\.\.)?|\.\.\.", definition["parameters"] or "")
        if parameters and (position < len(parameters) or parameters[-1].endswith("...")):
            yield parameters[min(position, len(parameters) - 1)].strip(". ") or "__VA_ARGS__", body
        elif not parameters and body.strip().isidentifier() and body.strip() != macro:
            yield "all", f"{body}({',' * position}all)"  # it is another name for a macro


def _is_error_check(site: Site, macro: str, body: str, uses: list[int], quotes: list[int]) -> bool:
    """Tell whether a macro quotes only on failure. `uses` and `quotes` are offsets in `body`."""
    quote = quotes[0]
    is_in_both_branches = re.search(r"\belse\b", body[quote : quotes[-1]])
    if not _ABOUT_FAILURE.search(f"{macro} {body}") or uses == [quote] or is_in_both_branches:
        return False
    branch = _BRANCHES.search(body, 0, quote)
    if uses[0] < quote and branch and not _PRINTS.search(body, 0, branch.start()):
        return True
    callees = (name for name, _ in _calls_around(body, quote) if name)
    unconditional = (_BRANCHES.split(e)[0] for name in callees for e in _functions(site, name))
    hidden = site.hidden_in_macros(body)
    prints_always = _PRINTS.search(hidden) and not _BRANCHES.search(hidden)
    return not (prints_always or any(map(_PRINTS.search, [body, *unconditional])))


def _functions(site: Site, name: str) -> Iterator[str]:
    """Yield the body of each of the project's functions of this name."""
    for source in sources_of(site.files):
        for use in source.uses(name):
            function = use.inside("function_definition")
            code = function.child_by_field_name("body") if function else None
            if code and use.end <= code.start_byte:
                yield COMMENT_OR_STRING.sub('""', source.text_of(code))
