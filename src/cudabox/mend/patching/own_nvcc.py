"""Find which nvcc a build file calls, so that a patch can test that nvcc's version.

That test is a *guard*, and PATH may lead it to another nvcc. `at` is the offset where the guard
goes, and `user` that of the statement which it serves. Variables that are set after `at` have no
value there yet, so they are replaced by their definitions.
"""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cudabox.mend.patching.branches import Statement, live_statements
from cudabox.mend.patching.dialects import BUILD_FILE, Dialect, dialect_of, parsed_python
from cudabox.mend.patching.files import EditedFiles
from cudabox.project.files import is_third_party
from cudabox.project.readers.make import ASSIGNMENT
from cudabox.project.readers.shell import is_makefile

# What a guard calls if the file names no nvcc.
ANY_NVCC = {"make": "$(or $(NVCC),nvcc)", "shell": "${NVCC:-nvcc}"}

_IS_NVCC = re.compile(r"(?!.*dir(name)? ).*\bnvcc\W*$")
_ENV_PREFIX = re.compile(r"\t\w+=\S+ +[^\s-]")  # `A=b command` in a make rule
_WORD = re.compile(r"(?:\$\((?!shell )(?:[^()]|\([^()]*\))*\)|\$\{[^}]*\}|[^\s;&|()`=,])+")
_EXISTENCE_TEST = re.compile(r"(which|type|wildcard|-[efvx]|dirname|dir) +$")
_REFERENCE = re.compile(r"\$\(\w+\)|\$\{\w+\}|(?<!\$)\$\w+")
_SET_IN_A_BRANCH = re.compile(r"(?:\bthen|\belse|&&|\|\||^\s*[^\s(=]+\)) +(?:export +)?(\w+)=")
_UNDECIDED = "\0"  # stands for a value that depends on a later condition
_RUNS_MAKE = re.compile(r"(?m)(?:^|&&|;)[\s@+]*(?:g?make\s|\$[({]MAKE[)}])")
_INCLUDE = re.compile(r"(?m)^ *(?:[-s]?include|source|\.)[ \t]+(.*\S)[ \t]*$")
_CMAKE_COMMAND = re.compile(r"\bCOMMAND\s+(\S+)\s+(?!--version)")
_SETTER = re.compile(r"(?i)\s*(?P<verb>set|find_program)\s*\(\s*(?P<name>\w+)\s+(?P<value>[^\s)]+)")
_CMAKE_NVCC = ("${CMAKE_CUDA_COMPILER}", "${CUDA_NVCC_EXECUTABLE}")
_MESON_NVCC = re.compile(
    r"(?:(\w+)\s*=\s*)?(find_program\((?=[^\n]*nvcc)(?:[^()]|\([^()]*\))*\))|'/[^'\s]*/nvcc'"
)


class UnknownNvccError(Exception):
    """The file calls an nvcc that no guard can name, so it gets no guarded edit."""


def _serving(calls: Sequence[tuple[Statement, str]], text: str, user: int) -> list[str]:
    """Return the programs of the calls at `user`, or else of those that read what it assigns."""
    setting = re.match(r"\s*(?i:(?:set|list|string)\W+(?:APPEND )?|export )?(\w+)", text[user:])
    holding = [program for each, program in calls if each.start <= user < each.end]
    reads = rf"\b{setting[1]}\b" if setting else "(?!)"
    return holding or [program for each, program in calls if re.search(reads, each.code)]


def in_make_or_shell(text: str, dialect: Dialect, at: int, user: int) -> str:
    """Return the nvcc for the statement at `user`, in terms of the variables set before `at`."""
    live = live_statements(text, dialect)
    assigned = []  # the offset from which a variable is set, its name, and its value
    for each in live:
        found = ASSIGNMENT.match(each.code)
        if found and found[2] != "+=" and not _ENV_PREFIX.match(each.code):
            # In a script, `NVCC = x` is text for a makefile, so the guard never sees it set.
            is_text = dialect == "shell" and re.match(r"\w+ +:?\??=", each.code)
            end = len(text) + 1 if is_text else each.end
            assigned.append((end, found[1], _without_flags(found[3])))
    form = "$({})" if dialect == "make" else "${}"
    holders = [name for _, name, value in assigned if name == "NVCC" or _IS_NVCC.match(value)]
    calls = [(e, program) for e in live for program in _nvcc_calls(e.settings, holders, dialect)]
    others = [*(program for _, program in calls), *map(form.format, holders), ANY_NVCC[dialect]]
    program = [*_serving(calls, text, user), *others][0]
    later = {name: value for end, name, value in assigned if end > at}
    # Before make 4.4, $(shell) does not get the PATH that the makefile sets.
    sets_path = "PATH" in (later if dialect == "shell" else [name for _, name, _ in assigned])
    if sets_path and "/" not in _expanded(program, {name: value for _, name, value in assigned}):
        program = f'env PATH="{form.format("PATH")}" {program}'
    preset = {"CC", "CXX", "PATH", *(name for end, name, _ in assigned if end <= at)}
    if dialect == "make":  # make's command line may have set them already
        later |= {n: f"$(or $({n}),{value})" for n, value in later.items() if n not in preset}
    undecided = _undecided([each for each in live if each.end > at], dialect, preset)
    program = _expanded(program, later | dict.fromkeys(undecided, _UNDECIDED))
    if _UNDECIDED in program or any(f"${{{name}:" in program for name in undecided):
        raise UnknownNvccError
    return program


def _nvcc_calls(code: str, holders: Sequence[str], dialect: Dialect) -> Iterator[str]:
    """Yield each nvcc that a statement runs. `holders` are the variables that hold an nvcc."""
    for word in _WORD.finditer(code):
        bare = word[0].lstrip("@+-").replace('"', "")
        has_arguments = re.match(r" +(?!--version|-V\b)[^\s;&|=:?+]", code[word.end() :])
        if not has_arguments or _EXISTENCE_TEST.search(code, 0, word.start()):
            continue
        name = bare.strip("$(){}") if _REFERENCE.fullmatch(bare) else None
        if name in holders:
            yield f"$({name})" if dialect == "make" else f"${name}"
        elif name == "NVCC":
            yield ANY_NVCC[dialect]
        elif re.search(r"(^|/)nvcc(-[\d.]+)?$|^\$\{\w+:?[-=].*\bnvcc\}$", bare):
            owner = ASSIGNMENT.match(code)
            if not (owner and owner[1] in holders):  # `NVCC = nvcc -O2` is no call
                yield f'"{bare}"' if word[0].endswith('"') else bare


def _undecided(later: Sequence[Statement], dialect: Dialect, preset: set[str]) -> set[str]:
    """Return the variables whose values depend on conditions in these statements."""
    values, conditional = defaultdict[str, set[str]](set), set[str]()
    for each in later:
        found = ASSIGNMENT.match(each.code)
        if found and found[2] != "+=":
            values[found[1]].add(_without_flags(found[3]))
            if not set(each.branches) <= set(later[0].branches):
                conditional.add(found[1])
        if dialect == "shell":
            conditional.update(_SET_IN_A_BRANCH.findall(each.code))
    # In make, a lone value for a variable that has none yet is its default.
    return {e for e in conditional if dialect == "shell" or e in preset or len(values[e]) > 1}


def with_nvcc_of_other_files(files: EditedFiles, path: str, new: str) -> str:
    """Have a file's new guards ask the nvcc that the files around it call, if it names none.

    `new` is the file's edited text. If the nvcc is ambiguous, return the unedited text.
    """
    dialect = dialect_of(path)
    default = ANY_NVCC.get(dialect, "")
    if default in files.text(path) or default not in new:
        return new

    def included_by(name: str, line: re.Match[str]) -> str | None:
        written = re.sub(r"^.*[$)}]\w*/", "", line[1].replace('"', ""))
        found = files.find_include(name, posixpath.normpath(written))
        return found[0] if found else None

    def with_includes(name: str, outer: tuple[str, ...] = ()) -> str:
        def text_of(line: re.Match[str]) -> str:
            inner = included_by(name, line)
            return with_includes(inner, (*outer, name)) if inner and inner not in outer else line[0]

        return _INCLUDE.sub(text_of, new if name == path else files.text(name))

    def nvcc_of(text: str, dialect: Dialect, at: int = 0) -> str:
        return in_make_or_shell(text.replace(default, ""), dialect, at, at)

    build_files = {e: dialect_of(e) for e in files.paths if BUILD_FILE.search(e)}
    includers = (
        name
        for name in build_files
        if build_files[name] == dialect
        if path in (included_by(name, e) for e in _INCLUDE.finditer(files.text(name)))
    )
    text = with_includes(next(includers, path))
    try:
        program = nvcc_of(text, dialect, text.rfind("\n", 0, text.index(default)) + 1)
        if program != default or not _RUNS_MAKE.search(text):
            return new.replace(default, program)
        makefiles = (e for e in build_files if is_makefile(e) and not is_third_party(e))
        programs = {nvcc_of(with_includes(each), "make") for each in makefiles if each != path}
    except UnknownNvccError:
        return files.text(path)
    programs -= {"nvcc", ANY_NVCC["make"]}
    if dialect == "shell":
        programs = set(map(_in_shell_syntax, programs))
    if programs and (len(programs) > 1 or (dialect == "shell" and "$(" in min(programs))):
        return files.text(path)
    return new.replace(default, min(programs, default=default))


def _in_shell_syntax(program: str) -> str:
    """Write make's variables and their defaults as the shell does. Its functions stay."""
    new = re.sub(r"\$\(or \$\{(\w+)\},([^()]*)\)", r"${\1:-\2}", program)
    new = re.sub(r"\$\((\w+)\)", r"${\1}", new)
    return program if new == program else _in_shell_syntax(new)


def _without_flags(value: str) -> str:
    program = value.partition(" -")[0].strip()
    return program + '"' * (program.count('"') % 2)


def _expanded(program: str, values: dict[str, str]) -> str:
    """Expand these variables, each only once, since a value may refer to its own variable."""
    for _ in range(len(values)):
        program = _REFERENCE.sub(lambda e: values.pop(e[0].strip("$(){}"), e[0]), program)
    return program


def _cmake_settings(live: Sequence[Statement]) -> list[tuple[Statement, re.Match[str]]]:
    return [(each, found) for each in live if (found := _SETTER.match(each.code))]


def in_cmake(text: str, at: int, user: int, *, knows_a_version: bool) -> str | None:
    """Return the nvcc of a custom command, or one that is chosen later. None means CMake's own."""
    live = live_statements(text, "cmake")
    settings = _cmake_settings(live)
    holders = [f"${{{e['name']}}}" for each, e in settings if re.search(r"\bnvcc\b", each.code)]
    calls = [
        (each, program)
        for each in live
        for program in _CMAKE_COMMAND.findall(each.code)
        if program.strip('"') in holders or re.search(r'\bnvcc"?$', program)
        if program.strip('"') not in _CMAKE_NVCC
    ]
    enclosing = next((set(each.branches) for each in live if each.end > at), set())
    below = [(each, e) for each, e in settings if each.end > at]
    later = {e["name"]: e["value"].strip('"') for _, e in below if e["verb"].lower() == "set"}
    later |= {e["name"]: _UNDECIDED for each, e in below if not set(each.branches) <= enclosing}
    programs = _serving(calls, text, user)
    if not knows_a_version:
        programs += [later["CMAKE_CUDA_COMPILER"]] if "CMAKE_CUDA_COMPILER" in later else []
        programs += [program for _, program in calls]
    program = _expanded(programs[0], later) if programs else None
    if program and _UNDECIDED in program:
        raise UnknownNvccError
    return program


def later_search_in_cmake(text: str, at: int, program: str) -> str:
    """If the guard's nvcc is found only after `at`, return that `find_program`, to run it earlier.

    CMake keeps its first result, so the search must not depend on what is set in between.
    """
    live = live_statements(text, "cmake")
    bare = program.strip('"')
    setters = [each for each, e in _cmake_settings(live) if bare == f"${{{e['name']}}}"]
    if not setters or setters[0].end <= at:
        return ""
    between = "".join(each.code for each in live if at < each.end <= setters[0].start)
    used = [*re.findall(r"(?<=\{)\w+", setters[0].code), "CMAKE_PROGRAM_PATH", "CMAKE_PREFIX_PATH"]
    affects_search = rf"\b({'|'.join(used)})\s|ENV\{{PATH|(?i:project|include|find_package)\s*\("
    if re.search(affects_search, between):
        raise UnknownNvccError
    return " ".join(setters[0].code.split()) + "\n"


def in_meson(text: str, at: int, user: int) -> str | None:
    """Return the nvcc of a custom target, as an expression. None means Meson's CUDA compiler."""
    if not (found := _MESON_NVCC.search(text)):
        return None
    program = found[1] if found[1] and found.end() <= at else found[2] or found[0]
    named = rf"[\[(]\s*{re.escape(found[1] or found[0])}\s*,"
    calls = [(e, program) for e in live_statements(text, "meson") if re.search(named, e.code)]
    has_language = re.search(r"(project|add_languages)\([^)]*'cuda'", text)
    return program if _serving(calls, text, user) or not has_language else None


def in_python(text: str, at: int) -> str | None:
    """Return an expression for the path of the nvcc that a script calls, if it builds a path."""
    if (module := parsed_python(text)) is None:
        return None
    line = text.count("\n", 0, at) + 1
    before = [each for each in module.body if (each.end_lineno or 0) < line]
    rebound = [name for each in module.body[len(before) :] for name in set(_names_bound_by(each))]
    known = {name for each in before for name in _names_bound_by(each)} - set(rebound) | {"str"}
    later = {
        ast.unparse(each.targets[0]): each.value
        for each in module.body
        if isinstance(each, ast.Assign) and each not in before
        if rebound.count(ast.unparse(each.targets[0])) == 1
    }

    def inlined(node: ast.expr, depth: int = 4) -> str | None:
        code = _program_code(node)
        for name in {e.id for e in ast.walk(ast.parse(code)) if isinstance(e, ast.Name)} - known:
            if not (depth and name in later and (value := inlined(later[name], depth - 1))):
                return None
            is_in_braces = f"{{{name}}}" in code  # of an f-string, which takes no nested quotes
            new = f"' + str({value}) + f'" if is_in_braces else f"({value})"
            code = re.sub(rf"\{{{name}\}}|(?<![\w./']){name}\b", new.replace("\\", r"\\"), code)
        return code.removeprefix("f'' + ")

    paths = list(_paths_in(module))
    program = next(filter(None, map(inlined, paths)), None)
    if paths and not program:
        raise UnknownNvccError
    return program


def _paths_in(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the outermost expressions that are a path of nvcc."""
    if isinstance(node, ast.expr) and _is_path(node):
        yield node
    elif not isinstance(node, ast.Raise | ast.JoinedStr):
        for each in ast.iter_child_nodes(node):
            yield from _paths_in(each)


def _names_bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    nodes = list(ast.walk(statement))
    modules = [(e.asname or e.name).partition(".")[0] for e in nodes if isinstance(e, ast.alias)]
    return modules + [e.id for e in nodes if isinstance(e, ast.Name) and type(e.ctx) is ast.Store]


def _program_code(node: ast.expr) -> str:
    """Return an expression's code. Of a whole command line in a string, keep only the program."""
    code = ast.unparse(node)
    is_text = isinstance(node, ast.JoinedStr | ast.Constant)
    return re.sub(r"^(f?'[^\s']*/nvcc) .*", r"\1'", code) if is_text else code


def _is_path(node: ast.expr) -> bool:
    """Such as `join(home, "bin", "nvcc")`, `f"{home}/bin/nvcc"` or `CUDA["nvcc"]`."""
    code = _program_code(node)
    if isinstance(node, ast.Subscript):
        return re.fullmatch(r"(?i)(?!\w*(flag|arg|opt))\w*cuda\w*\['nvcc'\]", code) is not None
    if isinstance(node, ast.Call):
        is_for_paths = re.search(r"(join|Path|get|getenv|format)$", ast.unparse(node.func))
        return bool(is_for_paths and re.search(r"(/|'bin', ')nvcc'", code))
    is_text = isinstance(node, ast.BinOp | ast.JoinedStr | ast.Constant)
    return is_text and re.search(r"(?<!\S)(f?'\S*/|/ ')nvcc'( % \w+)?$", code) is not None
