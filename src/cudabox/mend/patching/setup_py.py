"""Add compiler flags and include folders to the extensions in a setup.py."""

import ast
import re
import shlex
from collections.abc import Iterator

from cudabox.mend.edits import TextEdit
from cudabox.mend.patching.files import AS_BYTES, Splice, spliced
from cudabox.mend.patching.python_scripts import with_import
from cudabox.mend.patching.toolkit_home import FOUND
from cudabox.model.environment import CUDA_HOME

_COMPILER_BY_VARIABLE = {"NVCC_APPEND_FLAGS": "nvcc", "CXXFLAGS": "cxx", "CFLAGS": "cxx"}
_FOR_EITHER_COMPILER = ("-D", "-U", "-I", "-std=c++")  # one list of flags may go to both
_TORCH_MODULE = "torch.utils.cpp_extension"
_TORCH_EXTENSIONS = ("CUDAExtension", "CppExtension")


def in_setup_py(text: str, edit: TextEdit, words: str) -> str:
    """Add `words` for the compiler that the edit's variable is for. Other edits change nothing."""
    compiler = _COMPILER_BY_VARIABLE.get(edit.variable or "")
    if compiler is None or edit.how != "append":
        return text
    try:
        script = _Script(text)
        in_folders = list(script.with_folder(words[2:])) if re.fullmatch(r"-I\S+", words) else []
        new = spliced(text, in_folders or script.with_flags(compiler, shlex.split(words)))
        return with_import("os", new) if new.count("os.path.") > text.count("os.path.") else new
    except (SyntaxError, ValueError):
        return text


class _Script:
    def __init__(self, text: str) -> None:
        self._text = text
        self._nodes = list(ast.walk(ast.parse(text.encode(AS_BYTES))))
        self._calls = [each for each in self._nodes if isinstance(each, ast.Call)]
        self._line_starts = [0, *(each.end() for each in re.finditer("\n", text))]
        self._quote = "'" if text.count("'") > text.count('"') else '"'

    def with_flags(self, compiler: str, words: list[str]) -> Iterator[Splice]:
        """Add to each list of this compiler's flags, and give one to an extension that has none."""
        flags = ", ".join(map(self._as_item, words))
        lists = [f"{self._quoted(e)}: [{flags if e == compiler else ''}]" for e in ("cxx", "nvcc")]
        for node in self._nodes:
            for each in _values_at(compiler, node):
                yield from self._extended(each, flags)
        for call in self._calls:
            value = _keyword(call, "extra_compile_args")
            shared = value if isinstance(value, ast.List) else value and self._list_named(value)
            if _name_of(call) == "CUDAExtension" and not value:
                yield from self._with_argument(call, f"extra_compile_args={{{', '.join(lists)}}}")
            elif shared and all(each.startswith(_FOR_EITHER_COMPILER) for each in words):
                yield from self._extended(shared, flags)

    def with_folder(self, folder: str) -> Iterator[Splice]:
        """Add a folder of headers to the `include_dirs` of PyTorch's extensions."""
        for call, module in self._extensions(also_for_nvcc=not folder.startswith(CUDA_HOME)):
            item, defined = self._quoted(folder), 0  # the line from which `item` can be evaluated
            if folder.startswith(CUDA_HOME):
                # Compilers ignore the folder where a toolkit lacks it. Unlike `os.path.join`, an
                # f-string also takes the None that `CUDA_HOME` is with no toolkit.
                home, line = self._toolkit_variable(module)
                if line is None:
                    imports = [each for each in self._imports if each.lineno < call.lineno]
                    if not imports:
                        continue
                    yield from (self._after(each.names[-1], home) for each in imports)
                    line = imports[0].lineno
                item, defined = "f" + item.replace(CUDA_HOME, f"{{{home}}}"), line
            elif not folder.startswith("/"):  # ninja runs the compilers in another folder
                item = f"os.path.abspath({item})"
            if (value := _keyword(call, "include_dirs")) is None:
                yield from self._with_argument(call, f"include_dirs=[{item}]")
            else:
                dirs = self._list_named(value)
                yield from self._extended(dirs if dirs and dirs.lineno > defined else value, item)

    def _extensions(self, *, also_for_nvcc: bool) -> Iterator[tuple[ast.Call, str]]:
        """Yield each extension's call, and any module prefix such as `cpp_extension.`.

        Unless `also_for_nvcc`, yield only those whose host code may use the toolkit's headers.
        """
        # As in `extension = CUDAExtension`, under an `if`.
        aliases = re.findall(r"(?m)^\s*(\w+) *= *CUDAExtension\b(?!\s*\()", self._text)
        for call in self._calls:
            name, code = _name_of(call), ast.unparse(call)
            has_only_cuda = re.search(r"(, |sources=)\[('[^']*\.cu'(, )?)+\][,)]", code)
            uses_cuda = name != "CppExtension" or re.search(r"(?i)cuda.*include", self._text)
            is_meant = also_for_nvcc or (uses_cuda and not has_only_cuda)
            if name in (*_TORCH_EXTENSIONS, *aliases) and is_meant:
                yield call, ast.unparse(call.func).removesuffix(name)

    def _toolkit_variable(self, module: str) -> tuple[str, int | None]:
        """Return the expression for CUDA_HOME, and the line that defines it (None if none does)."""
        lines = [
            node.lineno
            for node in self._nodes
            if (isinstance(node, ast.alias) and (node.asname or node.name) == "CUDA_HOME")
            or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "CUDA_HOME")
        ]
        if module and not lines:
            return f"{module}CUDA_HOME", self._text.partition("cpp_extension")[0].count("\n") + 1
        return "CUDA_HOME", min(lines, default=None)

    @property
    def _imports(self) -> list[ast.ImportFrom]:
        """The statements that import the classes of extensions from PyTorch."""
        return [
            node
            for node in self._nodes
            if isinstance(node, ast.ImportFrom) and node.module == _TORCH_MODULE
            if any(each.name in _TORCH_EXTENSIONS for each in node.names)
        ]

    def _list_named(self, value: ast.expr) -> ast.expr | None:
        """Return the list that a variable stands for, if that is the only value it is given."""
        assigned = [
            node.value
            for node in self._nodes
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == ast.unparse(value)
        ]
        return assigned[0] if len(assigned) == 1 and isinstance(assigned[0], ast.List) else None

    def _extended(self, value: ast.expr, items: str) -> Iterator[Splice]:
        """Append items to a list, or to an expression that evaluates to one."""
        start, end = self._line_starts[value.lineno - 1] + value.col_offset, self._end_of(value)
        if isinstance(value, ast.IfExp):
            yield from self._extended(value.body, items)
            yield from self._extended(value.orelse, items)
        elif isinstance(value, ast.List | ast.Tuple) and value.elts:
            yield self._after(value.elts[-1], items)
        elif ast.unparse(value) in ("[]", "()", "None"):
            yield start, end, f"[{items}]"
        elif isinstance(value, ast.BoolOp):
            yield start, end, f"({self._text[start:end]}) + [{items}]"
        else:
            yield end, end, f" + [{items}]"

    def _with_argument(self, call: ast.Call, keyword: str) -> Iterator[Splice]:
        arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        if arguments:
            yield self._after(max(arguments, key=self._end_of), keyword)

    def _after(self, last: ast.expr | ast.keyword | ast.alias, new: str) -> Splice:
        """Add an item after the last one, on a line of its own if the last one has its own line."""
        start, end = self._line_starts[last.lineno - 1], self._end_of(last)
        before = self._text[start : start + last.col_offset]
        if before.strip():
            return end, end, f", {new}"
        if comma := re.compile(r", *(#.*)?\n").match(self._text, end):
            return comma.end(), comma.end(), f"{before}{new},\n"
        return end, end, f",\n{before}{new}"

    def _end_of(self, node: ast.expr | ast.keyword | ast.alias) -> int:
        return self._line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def _as_item(self, word: str) -> str:
        """Return a flag as Python code. The user's toolkit may be elsewhere than the sandbox's."""
        if CUDA_HOME in word:
            return "f" + self._quoted(word.replace(CUDA_HOME, f"{{{FOUND}}}"))
        return self._quoted(word)

    def _quoted(self, text: str) -> str:
        return f"{self._quote}{text}{self._quote}"


def _name_of(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def _values_at(key: str, node: ast.AST) -> list[ast.expr]:
    """Return the value in `{"nvcc": [...]}`, or in `arguments["nvcc"] = [...]`."""
    pairs = [*zip(node.keys, node.values, strict=True)] if isinstance(node, ast.Dict) else []
    if isinstance(node, ast.Assign):
        pairs = [(e.slice, node.value) for e in node.targets if isinstance(e, ast.Subscript)]
    return [value for name, value in pairs if isinstance(name, ast.Constant) and name.value == key]
