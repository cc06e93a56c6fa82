"""Patch a build file's flags behind a *guard*: an `if` that keeps them for other toolkits.

The flags are mostly GPU architectures, but the C++ standard and dropped options use this too.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cudabox.knowledge.gpus import architectures
from cudabox.mend.architectures import Change, Wanted, changes_in, variable_of
from cudabox.mend.patching.branches import Statement, live_statements
from cudabox.mend.patching.build_guards import Guard
from cudabox.mend.patching.dialects import BUILD_FILE, Dialect, code_of, dialect_of, indentation
from cudabox.mend.patching.files import EditedFiles, Splice, spliced, with_line_end
from cudabox.mend.patching.python_scripts import with_imports
from cudabox.model.versions import version_order
from cudabox.project.readers.cmake import cmake_commands

# The span that a variable can stand for, and formats for its definition and its use.
_AsVariable = tuple[tuple[int, int], str, str]

_ADDS_NOTHING = re.compile(  # `list(APPEND X)`, `X +=` or `set(X ${X})`
    r"""(?i)\s*((list|string)\s*\(\s*APPEND\s+\w+|\S+\s*\+=|\S+\.(append|extend)"""
    r"""|(set\s*\(\s*)?(\w+)\W+\5)\W*"""
)
_AUTOMAKE = re.compile(r"(?m)^(AM_\w+|\w+_(PROGRAMS|LTLIBRARIES|LDADD|LIBADD))\s*\+?=")
_AUTOCONF = re.compile(r"\bA[CS]_[A-Z_]+\(")
_CASE_BRANCH = re.compile(r"^\s*[^\s(=]+\)|;;")
# A script that sets IFS may not split a variable into its flags.
_SETS_SEPARATORS = re.compile(r"(?m)^\s*IFS=\S*\s*$")
_OPEN_HERE_DOCUMENT = re.compile(r"""(?s)<<-?\s*(?P<quote>["']?)([A-Z_]+)\b(?!.*\n\s*\2\n)""")
_ADDED_VARIABLE = re.compile(r"\b(?:GPU_ARCHS|CXX_STD|OPTIONAL_FLAG)(?:_\d+)?\b")
# CMake's `else()`, `if(...)` or `elseif(...)` at the end of the text, unless it has an OR.
_LAST_BRANCH = re.compile(r"(?i)(?:else\s*\(\s*|(?:else)?if\s*\((?!.*\bOR\b)(.*))\)\s*\n\Z")


def with_guarded_lists(wanted: Wanted, text: str, dialect: Dialect) -> str:
    """Replace the lists that have `wanted.refused`, for the toolkits that cannot build them."""
    changes = list(changes_in(text, dialect, wanted))
    dropped = [architectures().get(number) for each in changes for number in each.dropped]
    firsts = sorted((each.first for each in dropped if each and each.first), key=version_order)
    later = [each for each in firsts if version_order(each) > version_order(wanted.cuda)]
    if later:  # the list has a GPU that is too new for this toolkit
        version = later[0]
    else:
        # Start after the last major version that has a dropped GPU, and no earlier than CUDA 11.
        lasts = [version_order(each.last)[0] for each in dropped if each and each.last]
        version = str(max([10, *lasts]) + 1)
        # CUDA 9 and 10 already reject Fermi (sm_20, sm_21), so such lists change earlier.
        with_fermi = {each.statement for each in changes if {20, 21} & {*each.dropped}}
        if with_fermi and all(each.statement in with_fermi for each in changes if each.dropped):
            version = "9" if version_order(wanted.cuda) < version_order("13") else "10"
    text = with_guard(changes, Guard(text, dialect, version), "GPU_ARCHS", is_too_new=bool(later))
    return spliced(text, _filters_for_find_cuda(text, wanted)) if dialect == "cmake" else text


def with_guard(changes: Iterable[Change], guard: Guard, stem: str, is_too_new: bool = False) -> str:
    """Make these changes from the guard's version on or, if `is_too_new`, only before it.

    A statement that only assigns the value is written twice, old and new. In any other, the value
    moves into a new variable, which is named after `stem`.
    """
    text, dialect = guard.text, guard.dialect
    twice, splices = list[Splice](), list[Splice]()
    in_variables: list[tuple[Change, _AsVariable]] = []
    ordered = sorted(changes, key=lambda change: change.start)
    for statement, group in itertools.groupby(ordered, lambda change: change.statement):
        edits = list(group)
        if dialect == "meson" and re.match(r"\s*project\b", statement.code):
            continue  # Meson allows no statement before project()
        forms = [(each, form) for each in edits if (form := _as_variable(each, text, dialect))]
        if _takes_no_if(statement, guard):
            splices += _inline(edits, guard, is_too_new)
        elif len(forms) == len(edits) and (len(edits) == 1 or dialect == "python"):
            in_variables += forms
        else:
            start, end = statement.start, statement.end
            new = with_line_end(spliced(text, (e.splice(text, dialect) for e in edits), start, end))
            twice.append((start, end, "" if _ADDS_NOTHING.fullmatch(code_of(new)) else new))
    splices += _through_variables(in_variables, guard, stem, is_too_new)
    splices += (_in_both_forms(each, guard, is_too_new) for each in _joined(twice, text))
    return with_imports(spliced(text, splices))


def _through_variables(
    changes: Iterable[tuple[Change, _AsVariable]], guard: Guard, stem: str, is_too_new: bool
) -> Iterator[Splice]:
    """Yield guarded definitions of variables, and their uses. Equal values share a variable."""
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
            in_use = " ".join([text, *variables.values()])
            name = variables[key] = _unused_name(stem, in_use, dialect)
            sides = [indent + definition.format(name, each) + "\n" for each in (old, new)]
            sides = [re.sub(r"""\[(["'])\1\]$""", "[]", each) for each in sides]  # [""] to []
            if not new and dialect in ("make", "cmake"):  # an unset variable is empty there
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
    """Return a splice that has the old statements and the new ones, on either side of a guard."""
    start, end, new = statements
    text, test = guard.text, guard.test(start, is_before=not is_too_new)
    is_whole_branch = re.match(r"(?i)\s*endif\s*\(\s*\)", text[end:]) and not new
    branch = _LAST_BRANCH.search(text[:start]) if is_whole_branch else None
    if branch and "VERSION_LESS" in test:  # the whole branch goes, so only narrow its condition
        narrowed = (*branch.span(1), f"{branch[1]} AND {test}")
        return narrowed if branch[1] else (*branch.span(), f"elseif({test})\n")
    old = with_line_end(text[start:end])
    sides = [new, old] if is_too_new else [old, new]
    return start, end, guard.around(start, indentation(old), *sides)


def _takes_no_if(statement: Statement, guard: Guard) -> bool:
    """Tell whether no `if` can go around it, as in Automake, M4, a `case` or a here-document."""
    if guard.dialect == "make":
        return bool(_AUTOMAKE.search(guard.text))
    if guard.dialect != "shell":
        return False
    is_whole = re.match(r"(?s)\s*if\b.*\bfi\b", statement.code)
    if statement.is_a_branch and not is_whole:
        return True
    is_in_a_document = _OPEN_HERE_DOCUMENT.search(guard.text[: statement.start])
    return bool(
        is_in_a_document or _AUTOCONF.search(guard.text) or _CASE_BRANCH.search(statement.code)
    )


def _inline(changes: Iterable[Change], guard: Guard, is_too_new: bool) -> Iterator[Splice]:
    """Yield a command substitution for each change, where the shell would read it correctly."""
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
    """Return how a variable can hold the changed value, or None to write the statement twice."""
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


def _unused_name(stem: str, text: str, dialect: Dialect) -> str:
    stem = stem.lower() if dialect in ("python", "meson") else stem
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return next(name for name in names if not re.search(rf"\b{name}\b", text))


def with_unique_variables(files: EditedFiles, path: str, new: str) -> str:
    """Rename the variables that a guard adds to a file, if another build file has their names.

    Makefiles, scripts and CMake's files share their variables with those that they include.
    """
    added = set(_ADDED_VARIABLE.findall(new)) - set(_ADDED_VARIABLE.findall(files.text(path)))
    others = (each for each in files.paths if added and each != path and BUILD_FILE.search(each))
    other_files = "\n".join(map(files.text, others))
    for name in sorted(added.intersection(_ADDED_VARIABLE.findall(other_files))):
        unused = _unused_name(re.sub(r"_\d+$", "", name), f"{other_files}\n{new}", dialect_of(path))
        new = re.sub(rf"\b{name}\b", unused, new)
    return new


def _before_the_rules(makefile: str) -> int:
    """Return the end of the last statement that is in no condition and before the first rule."""
    at = 0
    for each in live_statements(makefile, "make"):
        if re.match(r"[^\s=][^=]*:(?!=)", each.code):
            break
        at = at if each.branches or re.match(r"\s*(if|else|define)", each.code) else each.end
    return at


def _filters_for_find_cuda(text: str, wanted: Wanted) -> Iterator[Splice]:
    """Filter out the retired GPUs that CMake's `cuda_select_nvcc_arch_flags` adds by itself."""
    retired = [str(n) for n, e in architectures().items() if e.last and not wanted.accepts(str(n))]
    pattern = f"-gencode;arch=compute_({'|'.join(retired)}),[^;]*;?"
    if pattern in text:  # an earlier edit has added the filter
        return
    guard = Guard(text, "cmake", wanted.cuda.partition(".")[0])
    for call in cmake_commands(text, "cuda_select_nvcc_arch_flags"):
        name, indent = "".join(call["arguments"].split()[:1]), indentation(call[0])
        line = f'{indent}string(REGEX REPLACE "{pattern}" "" {name} "${{{name}}}")\n'
        yield *call.span(), with_line_end(call[0]) + guard.around(call.end(), indent, "", line)
