"""Patch a build file's architectures for one toolkit, and leave them as they were for the rest."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cudabox.knowledge.gpus import architectures
from cudabox.mend.architectures import Change, Wanted, changes_in, variable_of
from cudabox.mend.patching.branches import Statement, live_statements
from cudabox.mend.patching.build_guards import Guard
from cudabox.mend.patching.dialects import (
    BUILD_FILE,
    Dialect,
    code_of,
    dialect_of,
    indentation,
    statements,
)
from cudabox.mend.patching.files import EditedFiles, Splice, spliced, with_line_end
from cudabox.model.versions import version_order
from cudabox.project.readers.cmake import cmake_commands

# The span that a variable can stand for, and formats for its definition and its use.
_AsVariable = tuple[tuple[int, int], str, str]

_ADDS_NOTHING = re.compile(
    r"""(?i)\s*((list|string)\s*\(\s*APPEND\s+\w+|\S+\s*\+=|\S+\.(append|extend)"""
    r"""|(set\s*\(\s*)?(\w+)\W+\5)\W*"""
)
_OF_AUTOMAKE = re.compile(r"(?m)^(AM_\w+|\w+_(PROGRAMS|LTLIBRARIES|LDADD|LIBADD))\s*\+?=")
_OF_AUTOCONF = re.compile(r"\bA[CS]_[A-Z_]+\(")
_OF_A_CASE = re.compile(r"^\s*[^\s(=]+\)|;;")
# With its own field separators, a script does not split a variable into flags.
_SETS_SEPARATORS = re.compile(r"(?m)^\s*IFS=\S*\s*$")
_OPEN_HERE_DOCUMENT = re.compile(r"""(?s)<<-?\s*(?P<quote>["']?)([A-Z_]+)\b(?!.*\n\s*\2\n)""")
# What shows that a guard in Python uses a module.
_USES = {
    "torch": r'\.cuda or 0\)|if torch\.__version__ < "',
    "subprocess": r'", subprocess\.getoutput\(',
    "re": r'", subprocess\.getoutput\(',
    "os": r'2>&1"\) == 0',
}
_OUR_VARIABLE = re.compile(r"\b(?:GPU_ARCHS|CXX_STD|OPTIONAL_FLAG)(?:_\d+)?\b")
_LAST_BRANCH = re.compile(r"(?i)(?:else\s*\(\s*|(?:else)?if\s*\((?!.*\bOR\b)(.*))\)\s*\n\Z")


def with_guarded_lists(wanted: Wanted, text: str, dialect: Dialect) -> str:
    """`wanted` has the architecture that nvcc refused."""
    changes = list(changes_in(text, dialect, wanted))
    dropped = [architectures().get(number) for each in changes for number in each.dropped]
    firsts = sorted((each.first for each in dropped if each and each.first), key=version_order)
    later = [each for each in firsts if version_order(each) > version_order(wanted.cuda)]
    if is_too_new := bool(later):
        version = later[0]
    else:
        # No toolkit that built any of them may get the new list. Its heirs all date from CUDA 11.
        lasts = [version_order(each.last)[0] for each in dropped if each and each.last]
        version = str(max([10, *lasts]) + 1)
        # But CUDA 9 and 10 build no list that has Fermi, and they have its heirs up to sm_75.
        with_fermi = {each.statement for each in changes if {20, 21} & {*each.dropped}}
        if with_fermi and all(each.statement in with_fermi for each in changes if each.dropped):
            version = "9" if version_order(wanted.cuda) < version_order("13") else "10"
    text = with_guard(changes, Guard(text, dialect, version), "GPU_ARCHS", is_too_new)
    return spliced(text, _selected(text, wanted)) if dialect == "cmake" else text


def with_guard(changes: Iterable[Change], guard: Guard, stem: str, is_too_new: bool = False) -> str:
    """Return the file with these changes from the guard's version on, or else only before it.

    A statement is written twice if it holds only the value. Otherwise that goes into a variable.
    """
    text, dialect = guard.text, guard.dialect
    twice, splices = list[Splice](), list[Splice]()
    in_variables: list[tuple[Change, _AsVariable]] = []
    ordered = sorted(changes, key=lambda change: change.start)
    for statement, group in itertools.groupby(ordered, lambda change: change.statement):
        own = list(group)
        if dialect == "meson" and re.match(r"\s*project\b", statement.code):
            continue  # no test can come before it
        forms = [(each, form) for each in own if (form := _as_variable(each, text, dialect))]
        if _takes_no_if(statement, guard):
            splices += _inline(own, guard, is_too_new)
        elif len(forms) == len(own) and (len(own) == 1 or dialect == "python"):
            in_variables += forms
        else:
            start, end = statement.start, statement.end
            new = with_line_end(spliced(text, (e.splice(text, dialect) for e in own), start, end))
            twice.append((start, end, "" if _ADDS_NOTHING.fullmatch(code_of(new)) else new))
    splices += _through_variables(in_variables, guard, stem, is_too_new)
    splices += (_in_both_forms(each, guard, is_too_new) for each in _joined(twice, text))
    return with_imports(spliced(text, splices))


def _through_variables(
    changes: Iterable[tuple[Change, _AsVariable]], guard: Guard, stem: str, is_too_new: bool
) -> Iterator[Splice]:
    """Define a variable behind the guard for each value, once in a branch, and use that."""
    text, dialect = guard.text, guard.dialect
    variables: dict[tuple[str, str, str | None, tuple[int, ...]], str] = {}
    for change, ((first, last), definition, reference) in changes:
        old, new, statement = text[change.start : change.end], change.new, change.statement
        start, indent, branches = statement.start, indentation(statement.code), statement.branches
        if dialect == "make" and indent.startswith("\t") and start >= _before_the_rules(text):
            start, indent, branches = _before_the_rules(text), "", ()
        guard = replace(guard, user=statement.start)
        nvcc = guard.nvcc(len(text)) if dialect in ("make", "shell", "cmake") else None
        if dialect == "python" and re.match(r"\s*el(se|if)\b", statement.code):
            openings = re.finditer(rf"(?m)^{indent}(if|for|while|try)\b", text[:start])
            start = max((each.start() for each in openings), default=start)
        scopes = [(old, new, nvcc, branches[:depth]) for depth in range(len(branches) + 1)]
        key = next((each for each in scopes if each in variables), scopes[-1])
        if key not in variables:
            name = variables[key] = _free_name(stem, " ".join([text, *variables.values()]), dialect)
            sides = [indent + definition.format(name, each) + "\n" for each in (old, new)]
            sides = [re.sub(r"""\[(["'])\1\]$""", "[]", each) for each in sides]
            if not new and dialect in ("make", "cmake"):  # there, what is not set is empty
                sides[1] = ""
            yield start, start, guard.around(start, indent, *(sides[::-1] if is_too_new else sides))
        yield first, last, reference.format(variables[key])


def _joined(statements: Iterable[Splice], text: str) -> list[Splice]:
    """Join changed statements that are neighbours, so that they share a guard."""
    joined: list[Splice] = []
    for start, end, new in statements:
        is_next = joined and not code_of(text[joined[-1][1] : start]).strip()
        if is_next and indentation(text[joined[-1][0] :]) == indentation(text[start:]):
            start, _, earlier = joined.pop()
            new = earlier + new
        joined.append((start, end, new))
    return joined


def _in_both_forms(statements: Splice, guard: Guard, is_too_new: bool) -> Splice:
    start, end, new = statements
    text, test = guard.text, guard.test(start, is_before=not is_too_new)
    is_whole_branch = re.match(r"(?i)\s*endif\s*\(\s*\)", text[end:]) and not new
    branch = _LAST_BRANCH.search(text[:start]) if is_whole_branch else None
    if branch and "VERSION_LESS" in test:  # the file's own condition takes ours in
        narrowed = (*branch.span(1), f"{branch[1]} AND {test}")
        return narrowed if branch[1] else (*branch.span(), f"elseif({test})\n")
    old = with_line_end(text[start:end])
    sides = [new, old] if is_too_new else [old, new]
    return start, end, guard.around(start, indentation(old), *sides)


def _takes_no_if(statement: Statement, guard: Guard) -> bool:
    """Automake has conditionals of its own, and M4's quotes and a script's blocks span lines."""
    if guard.dialect == "make":
        return bool(_OF_AUTOMAKE.search(guard.text))
    if guard.dialect != "shell":
        return False
    is_whole = re.match(r"(?s)\s*if\b.*\bfi\b", statement.code)
    if statement.is_a_branch and not is_whole:
        return True
    is_in_a_document = _OPEN_HERE_DOCUMENT.search(guard.text[: statement.start])
    return bool(
        is_in_a_document or _OF_AUTOCONF.search(guard.text) or _OF_A_CASE.search(statement.code)
    )


def _inline(changes: Iterable[Change], guard: Guard, is_too_new: bool) -> Iterator[Splice]:
    for each in changes:
        old = guard.text[each.start : each.end]
        before = guard.text[each.statement.start : each.start]
        # The shell reads no quotes in what a command prints, and runs no command within quotes.
        special = "'" if guard.dialect == "make" else r"""['"$]|\\."""
        document = _OPEN_HERE_DOCUMENT.search(guard.text[: each.start])
        is_literal = before.count("'") % 2 or (document and document["quote"])
        is_unsplit = " " in old and _SETS_SEPARATORS.search(guard.text)
        if not (re.search(special, old) or is_literal or is_unsplit):
            sides = (each.new, old) if is_too_new else (old, each.new)
            yield each.start, each.end, guard.inline(each.start, *sides)


def _as_variable(change: Change, text: str, dialect: Dialect) -> _AsVariable | None:
    statement, start, end = change.statement, change.start, change.end
    before = statement.code[: start - statement.start]
    after = statement.code[end - statement.start :]
    has_other_flags = re.search(r"""[\s"']--?[a-zA-Z]""", f"{before}0{after}")
    if variable_of(statement)[0] and not has_other_flags and "\n" not in after.strip("\n ,'\"])"):
        return None
    if dialect == "make":
        return (start, end), "{} = {}", "$({})"
    if dialect in ("shell", "cmake") and re.search("[\"'#]", text[start:end]):
        return None  # in a variable, quotes and comments would not mean the same
    if dialect == "shell":
        return None if _SETS_SEPARATORS.search(text) else ((start, end), '{}="{}"', "${{{}}}")
    if dialect == "cmake":
        return (start, end), 'set({} "{}")' if before.count('"') % 2 else "set({} {})", "${{{}}}"
    quote = before[-1:] if before.endswith(("'", '"')) else ""
    if before.endswith(f" in ({quote}") and after.startswith(f"{quote})"):  # the tuple of a loop
        return (start - len(quote) - 1, end + len(quote) + 1), f"{{}} = [{quote}{{}}{quote}]", "{}"
    if not (re.search(rf"[\[,]\s*{quote}$", before) and re.match(rf"{quote}\s*[,\]]", after)):
        return None
    reference = "*{}" if dialect == "python" else "{}"
    return (start - len(quote), end + len(quote)), f"{{}} = [{quote}{{}}{quote}]", reference


def _free_name(stem: str, text: str, dialect: Dialect) -> str:
    stem = stem.lower() if dialect in ("python", "meson") else stem
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return next(name for name in names if not re.search(rf"\b{name}\b", text))


def with_names_of_their_own(files: EditedFiles, path: str, new: str) -> str:
    """Rename the variables that a guard adds to a file, if another build file has their names.

    Makefiles, scripts and CMake's files share their variables with those that they include.
    """
    added = set(_OUR_VARIABLE.findall(new)) - set(_OUR_VARIABLE.findall(files.text(path)))
    others = (each for each in files.paths if added and each != path and BUILD_FILE.search(each))
    taken = "\n".join(map(files.text, others))
    for name in sorted(added.intersection(_OUR_VARIABLE.findall(taken))):
        free = _free_name(re.sub(r"_\d+$", "", name), f"{taken}\n{new}", dialect_of(path))
        new = re.sub(rf"\b{name}\b", free, new)
    return new


def _before_the_rules(makefile: str) -> int:
    """Return the end of the last statement that is in no condition and before the first rule."""
    at = 0
    for each in live_statements(makefile, "make"):
        if re.match(r"[^\s=][^=]*:(?!=)", each.code):
            break
        at = at if each.branches or re.match(r"\s*(if|else|define)", each.code) else each.end
    return at


def _selected(text: str, wanted: Wanted) -> Iterator[Splice]:
    """Filter the flags of `cuda_select_nvcc_arch_flags`, which has its own list of old GPUs."""
    retired = (str(number) for number, each in architectures().items() if each.last)
    gone = (each for each in retired if not wanted.accepts(each))
    pattern = f"-gencode;arch=compute_({'|'.join(gone)}),[^;]*;?"
    guard = Guard(text, "cmake", wanted.cuda.partition(".")[0])
    for call in cmake_commands(text, "cuda_select_nvcc_arch_flags") if pattern not in text else ():
        name, indent = "".join(call["arguments"].split()[:1]), indentation(call[0])
        line = f'{indent}string(REGEX REPLACE "{pattern}" "" {name} "${{{name}}}")\n'
        yield *call.span(), with_line_end(call[0]) + guard.around(call.end(), indent, "", line)


def with_imports(text: str) -> str:
    """Import the modules that the guards in a setup.py use."""
    for module, use in _USES.items():
        text = with_import(module, text) if re.search(use, text) else text
    return text


def with_import(module: str, text: str) -> str:
    """Import a module before the first import, or PyTorch before its first part."""
    before_use = re.split(_USES[module], text)[0]
    if re.search(rf"(?m)^import (.*, *)?{module}\b(?!\S* as)", before_use):
        return text
    first = r"(import|from) torch\b" if module == "torch" else r"import |from (?!__)"
    at = next((e.start() for e in statements(text, "python") if re.match(first, e[0])), 0)
    return f"{text[:at]}import {module}\n{text[at:]}"
