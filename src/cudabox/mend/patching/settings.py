"""Turn an edit of an environment variable, such as `CXXFLAGS += -O2`, into a build file's patch.

The patch goes where the file keeps such flags. If no file has a place, it exports the variable.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cudabox.mend.edits import TextEdit
from cudabox.mend.knobs import IMPLICIT_RULE_VARIABLES, read_command
from cudabox.mend.patching import toolkit_home
from cudabox.mend.patching.architecture_lists import with_guard
from cudabox.mend.patching.branches import live_statements
from cudabox.mend.patching.build_guards import Guard, Since
from cudabox.mend.patching.dialects import (
    ENABLE_CUDA,
    FIND_CUDA,
    Dialect,
    code_of,
    dialect_of,
    is_well_formed,
    statements,
)
from cudabox.mend.patching.files import EditedFiles, FileEdit, spliced, with_line_end
from cudabox.mend.patching.own_nvcc import UnknownNvccError
from cudabox.mend.patching.python_scripts import with_imports
from cudabox.mend.patching.rewrites import changes_of
from cudabox.mend.patching.setup_py import in_setup_py
from cudabox.mend.patching.toolkit_home import FILE_HEAD, FOUND, with_fallback
from cudabox.model.environment import CUDA_HOME, WORK
from cudabox.project.readers.cmake import cmake_commands
from cudabox.project.readers.make import ASSIGNMENT

_EVERY_NVCC = "NVCC_APPEND_FLAGS"
_CMAKE_FLAGS = {
    "CUDAFLAGS": "CUDA",
    _EVERY_NVCC: "CUDA",
    "CXXFLAGS": "CXX",
    "CFLAGS": "C",
    "FFLAGS": "Fortran",
}
_HOME_REFERENCE = {"make": f"$({FOUND})", "shell": f"${FOUND}", "cmake": f"${{{FOUND}}}"}
_FIND_TOOLKIT = r"(?i)find_package\s*\(\s*CUDA(Toolkit)?\b"
_HOME_ASSIGNMENT = re.compile(r"(?mi)^ *(?:export +)?(cuda_?(?:home|path|root|dir))\s*[:?]?=.*\n?")
_CCBIN = re.compile(  # `-ccbin g++-9`
    r"""(?:-ccbin|--compiler-bindir)(?:=| +|["'], *)["']?"""
    r"""((?:[\w./+-]|\$[({]\w+[)}])+)(?![^\s"');])"""
)
_NVCC_PATH = re.compile(r"""(?:[^\s$]|\$[({]\w+[)}])*nvcc[\w.-]*"?(?!\S)""")

# From a file's text, the edit, and the edit's text in the file's syntax, to the file's new text.
Placer = Callable[[str, TextEdit, str], str]


def written_into(paths: Sequence[str], edit: TextEdit, since: Since = "") -> FileEdit:
    """Put the edit into the first build file with a place for it, for the toolchains `since`."""
    sign = {"append": "+=", "prepend": "+="}.get(edit.how, "=")
    label = f"{edit.variable} {sign} {edit.text.replace(CUDA_HOME, '$CUDA_HOME')}"
    return FileEdit(label, partial(_placed, paths, edit, since))


def _placed(
    paths: Sequence[str], edit: TextEdit, since: Since, files: EditedFiles
) -> dict[str, str]:
    if edit.text.startswith("-ccbin "):
        texts = {e: _with_host_compiler(files.text(e), edit.text, dialect_of(e)) for e in paths}
        if in_place := {path: new for path, new in texts.items() if new != files.text(path)}:
            # Only make and the shell can keep the old compiler for those who have it.
            can_keep_it = all(dialect_of(each) in ("make", "shell") for each in in_place)
            return in_place if can_keep_it else {}
    for placers in (_IN_PLACE, _AS_EXPORTS):
        changed: dict[str, str] = {}
        for path in paths:
            dialect = dialect_of(path)
            text = toolkit_home.without_definition(files.text(path), dialect)
            if place := placers.get(dialect):
                new = place(text, edit, _in_dialect(edit, text, path, dialect))
                try:
                    new = _behind_a_guard(new, edit, Guard(text, dialect, since)) if since else new
                except UnknownNvccError:
                    continue
                if new != text and is_well_formed(new, dialect):
                    changed[path] = toolkit_home.with_definition(new, dialect)
            # Commands in several files may each need it, but a variable is set once.
            if changed and (placers is _AS_EXPORTS or dialect in ("cmake", "python")):
                break
        if changed:
            return changed
    return {}


def _with_host_compiler(text: str, flag: str, dialect: Dialect) -> str:
    """Have each -ccbin of the file fall back on the flag's compiler."""
    compiler, splices = flag.partition(" ")[2], []
    for each in live_statements(text, dialect):
        for old in _CCBIN.finditer(each.settings):
            new = compiler if old[1] == compiler else with_fallback(old[1], compiler, dialect)
            splices.append((each.start + old.start(1), each.start + old.end(1), new))
    return spliced(text, splices)


def _behind_a_guard(new: str, edit: TextEdit, guard: Guard) -> str:
    """Put what `new` adds to `guard.text` behind the guard's `if`, or else return the old text."""
    old, dialect = with_line_end(guard.text), guard.dialect
    at = posixpath.commonprefix([old, new]).rfind("\n") + 1
    added = new[at : at + len(new) - len(old)]
    is_in_a_statement = any(each.start() < at < each.end() for each in statements(old, dialect))
    if added and old[:at] + added + old[at:] == new and not is_in_a_statement:
        return with_imports(old[:at] + guard.around(at, "", "", added) + old[at:])
    flags = r"""[\s"',]+""".join(map(re.escape, edit.text.split()))
    removals = list(changes_of(flags, "", new, dialect))
    if edit.how != "append" or re.search(flags, old) or not removals:
        return guard.text
    return with_guard(removals, replace(guard, text=new), "OPTIONAL_FLAG", is_too_new=True)


def _in_dialect(edit: TextEdit, text: str, path: str, dialect: Dialect) -> str:
    home, variable = _HOME_REFERENCE.get(dialect, CUDA_HOME), _HOME_ASSIGNMENT.search(text)
    # Flags refer to the toolkit that the build uses. Any other edit tells it where the toolkit is.
    is_flag = edit.how in ("append", "prepend") and edit.variable != "PATH"
    if is_flag and variable and dialect in ("make", "shell"):
        home = home.replace(FOUND, variable[1])
    if is_flag and dialect == "cmake" and re.search(ENABLE_CUDA, text):
        home = "${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}"
    if is_flag and dialect == "cmake" and (finder := re.search(_FIND_TOOLKIT, code_of(text))):
        home = "${CUDAToolkit_TARGET_DIR}" if finder[1] else "${CUDA_TOOLKIT_ROOT_DIR}"

    def relative(found: re.Match[str]) -> str:
        inside = posixpath.relpath(found[0], posixpath.join(WORK, posixpath.dirname(path)))
        return f"${{CMAKE_CURRENT_SOURCE_DIR}}/{inside}" if dialect == "cmake" else inside

    return re.sub(rf"{WORK}\b[^\s,:]*", relative, edit.text).replace(CUDA_HOME, home)


def _in_place_of(old: str, words: str, dialect: Dialect, preset: str = "") -> str:
    """Return a variable's new value: the old path if it exists, else `preset`, else `words`."""
    if FOUND not in words:
        return words
    words = f"$(or {preset},{words})" if preset else words
    if program := _NVCC_PATH.search(old):  # which may have a launcher and flags around it
        return old.replace(program[0], with_fallback(program[0], words, dialect), 1)
    return with_fallback(old, words, dialect, is_folder="/bin/nvcc" not in words)


def _after_each_nvcc(text: str, words: str, dialect: Dialect) -> str:
    ends = []
    role = "nvcc-link" if re.match(r"-(l(?!ineinfo|to\b)|L|Xlinker)", words) else "nvcc"
    for line in statements(text, dialect):
        for command in re.finditer(r"(?:(?!&&|\|\||[;|>]|\d>|\s#)[\s\S])+", line[0]):
            roles = read_command(command[0].replace("\\\n", " "), {})
            if role in roles and "--list-gpu" not in command[0]:
                ends.append(line.start() + command.start() + len(command[0].rstrip("\\\n \t")))
    return spliced(text, ((at, at, f" {words}") for at in ends))


def _in_makefile(text: str, edit: TextEdit, words: str) -> str:
    name = edit.variable or ""
    if name == _EVERY_NVCC:
        return _after_each_nvcc(text, words, "make")
    assignments = ((each, ASSIGNMENT.match(each.code)) for each in live_statements(text, "make"))
    in_no_rule = ((e, parts) for e, parts in assignments if e.code[0] != "\t")
    found = [(e, parts) for e, parts in in_no_rule if parts and parts[1] == name]
    if edit.how != "append":
        if first := next(((e, parts) for e, parts in found if parts[2] != "+="), None):
            line, parts = first
            at, value = line.start + parts.start(3), line.code[parts.start(3) :].rstrip()
            if edit.how == "replace" and edit.old:
                return spliced(text, [(at, at + len(value), words.join(value.rsplit(edit.old, 1)))])
            if edit.how == "set" and value:
                # Only `:=` may read the variable that it sets, but it expands the rest too early.
                reads_itself = FOUND in words and parts[2] != "?=" and "$" not in value
                new = _in_place_of(value, words, "make", f"$({name})" if reads_itself else "")
                start, sign = line.start + parts.start(2), ":=" if reads_itself else parts[2]
                splices = (start, start + len(parts[2]), sign), (at, at + len(value), new)
                return spliced(text, splices)
        return text
    if not found:
        is_read = re.search(rf"\$[({{]{name}[)}}]", text) or name in IMPLICIT_RULE_VARIABLES
        return _at_the_top(text, f"{name} += {words}\n") if is_read else text
    line, parts = found[-1]
    by_compiler = re.search(r"\$\((\w+_)\$\(\w+\)\)", line.code)  # as in $(FLAGS_$(COMPILER))
    if by_compiler and re.search(rf"(?m)^{by_compiler[1]}GNU\s*:?=", text):
        return _in_makefile(text, replace(edit, variable=f"{by_compiler[1]}GNU"), words)
    if not line.branches and parts[2] != "?=":
        at = line.start + len(line.code.rstrip())
        return spliced(text, [(at, at, f" {words}")])
    end = _outside_conditions(text, "make", line.end)
    return f"{with_line_end(text[:end])}{name} += {words}\n{text[end:]}"


def _outside_conditions(text: str, dialect: Dialect, at: int) -> int:
    """Return the end of the statement that ends at `at`, or of the outermost block around it."""
    outermost = (each for each in live_statements(text, dialect) if not each.branches)
    ends = (each.end for each in outermost if not re.match(r"(?i)\s*else(if)?\b", each.code))
    return next((end for end in ends if end >= at), len(text))


def _at_the_top(text: str, line: str, dialect: Dialect = "make") -> str:
    """Put a line after the file's head, or after the file has named the toolkit that it uses."""
    toolkit, head = _HOME_ASSIGNMENT.search(text), FILE_HEAD.match(text)
    at = head.end() if head else 0
    if toolkit and re.search(rf"\$\(?{toolkit[1]}\b", line):
        at = _outside_conditions(text, dialect, toolkit.end())
    return with_line_end(text[:at]) + line + text[at:]


def _in_script(text: str, edit: TextEdit, words: str) -> str:
    name = edit.variable or ""
    if name == _EVERY_NVCC:
        return _after_each_nvcc(text, words, "shell")
    default = re.compile(rf"(\$\{{{name}:?[-=])((?:[^{{}}]|\{{[^{{}}]*\}})*)\}}")
    if edit.how == "set":
        return default.sub(lambda e: f"{e[1]}{_in_place_of(e[2], words, 'shell')}}}", text)
    if edit.how == "replace":
        return default.sub(lambda found: f"{found[1]}{found[2].replace(edit.old, words)}}}", text)
    if edit.how != "append":
        return text
    reference = re.compile(rf"(?<=\s)(?:{default.pattern}|\$\{{{name}\}}|\${name})(?=[\s;]|$)")
    lines = statements(text, "shell")
    ends = (line.start() + each.end() for line in lines for each in reference.finditer(line[0]))
    return spliced(text, ((at, at, f" {words}") for at in ends))


def _in_cmake(text: str, edit: TextEdit, words: str) -> str:
    projects, name = list(cmake_commands(text, "project")), edit.variable or ""
    if not projects:
        return text
    settings = {"CUDAARCHS": "CMAKE_CUDA_ARCHITECTURES", "CUDACXX": "CMAKE_CUDA_COMPILER"}
    if name in settings and edit.how == "set":
        key = settings[name]
        lines = (
            f"if(NOT DEFINED {key} AND NOT DEFINED ENV{{{name}}})\n  set({key} {words})\nendif()\n"
        )
        return spliced(text, [(projects[0].start(), projects[0].start(), lines)])
    if edit.how != "append":
        return text
    if name in _CMAKE_FLAGS:
        variable = f"CMAKE_{_CMAKE_FLAGS[name]}_FLAGS"
        line = f'string(APPEND {variable} " {words}")\n'
        if standard := re.fullmatch(r"-std=c\+\+(\d\d)", words):
            line = f"set({variable.replace('FLAGS', 'STANDARD')} {standard[1]})\n"
        if variable == "CMAKE_CUDA_FLAGS" and re.search(FIND_CUDA, text):
            variable, line = "CUDA_NVCC_FLAGS", f"list(APPEND CUDA_NVCC_FLAGS {words})\n"
    elif name == "LDFLAGS":
        command = "link_libraries" if words.startswith("-l") else "add_link_options"
        variable, line = "CMAKE_EXE_LINKER_FLAGS", f"{command}({words})\n"
    else:
        return text
    # It must follow whatever sets the same variable, and come before the first target.
    targets = r"(cuda_)?add_(executable|library|subdirectory)|cuda_compile\w*"
    finder = re.search(_FIND_TOOLKIT, code_of(text)) if "${CUDA" in words else None
    starts = (each.start() for each in cmake_commands(text, targets))
    first_target = next((at for at in starts if not finder or at > finder.start()), len(text))
    needed = rf"(?i:enable_language|find_package).*CUDA|{variable}"
    ends = (e.end() for e in cmake_commands(text[:first_target]) if re.search(needed, e[0]))
    at = min(_outside_conditions(text, "cmake", max([projects[0].end(), *ends])), first_target)
    return with_line_end(text[:at]) + line + text[at:]


def _exported_by_make(text: str, edit: TextEdit, words: str) -> str:
    name = edit.variable
    values = {
        "append": f"+= {words}",
        "prepend": f":= {words}$(if $({name}),:$({name}))",
        "set": f"?= {_in_place_of(edit.default, words, 'make')}",
    }
    return _at_the_top(text, f"export {name} {values[edit.how]}\n") if edit.how in values else text


def _exported_by_script(text: str, edit: TextEdit, words: str) -> str:
    name = edit.variable
    values = {
        "append": f"${{{name}:-{edit.default}}} {words}",
        "prepend": f"{words}${{{name}:+:${name}}}",
        "set": f"${{{name}:-{_in_place_of(edit.default, words, 'shell')}}}",
    }
    if edit.how not in values or edit.through_make or "\0" in text:  # a NUL marks a binary file
        return text
    return _at_the_top(text, f'export {name}="{values[edit.how]}"\n', "shell")


def _exported_by_python(text: str, edit: TextEdit, words: str) -> str:
    first_import = re.search(r"(?m)^(import|from(?! __future__)) ", text)
    if edit.how != "set" or first_import is None or "setup(" not in text:
        return text
    value = f'f"{words}"'.replace(CUDA_HOME, f"{{{FOUND}}}") if CUDA_HOME in words else f'"{words}"'
    lines = f'import os\nos.environ.setdefault("{edit.variable}", {value})\n'
    return spliced(text, [(first_import.start(), first_import.start(), lines)])


_IN_PLACE: dict[Dialect, Placer] = {
    "make": _in_makefile,
    "shell": _in_script,
    "cmake": _in_cmake,
    "python": in_setup_py,
}
# The fallback if no file has a place for the variable, as for LD_LIBRARY_PATH.
_AS_EXPORTS: dict[Dialect, Placer] = {
    "make": _exported_by_make,
    "shell": _exported_by_script,
    "python": _exported_by_python,
}
