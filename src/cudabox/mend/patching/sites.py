"""Locate a compiler's errors in the project's sources, and define the results of porting them.

A *port* adapts code to a newer toolkit. For each `Site`, it gives a `Rewrite` or a `ByHand`.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.knowledge.cuda_index import cuda_index
from cudabox.logs.compiler_errors import CompilerError, Place, compiler_errors
from cudabox.logs.log import Log
from cudabox.mend.patching.cpp import Source, Use, sources_of
from cudabox.mend.patching.files import EditedFiles, Splice
from cudabox.model.environment import WORK
from cudabox.model.record import ToolchainRecord

FFI = "torch.utils.ffi"

_IMPORT_OF_FFI = re.compile(rf'File "([^"]+)", line (\d+).*\n\s*(?:from|import) {FFI}\b')
# Compilers report an undeclared name once in each function, and nvcc a deprecated `double4` too.
_REPORTED_ONCE = re.compile("is undefined|not declared|undeclared|implicit declaration|_16a")
_MACRO = re.compile(r"#[ \t]*define[ \t]+(\w+)(?P<parameters>\([^)]*\))?(?P<body>(?:.*\\\n)*.*)")
_FOR_OLDER_VERSIONS = re.compile(r"_VERSION *(<.*\n(?!#\s*el)|>.*\n#\s*else)")


@dataclass(frozen=True)
class Rewrite:
    """An edit of a source, at a place that a compiler has pointed at."""

    label: str  # such as `port cuCtxCreate`
    at: Use
    splices: tuple[Splice, ...] = ()
    condition: str = ""  # the `#if` for the new code, if other toolchains need the old code
    includes: tuple[str, ...] = ()  # the headers that the new code needs
    note: str = ""  # what it assumes, or gives up
    helper: str = ""  # code that goes into the file once, before the first definition that uses it


@dataclass(frozen=True)
class ByHand:
    """A place that the user must port, and advice on how."""

    file: str
    line: int
    name: str
    how: str

    @classmethod
    def at(cls, use: Use, name: str, how: str) -> "ByHand":
        return cls(use.source.path, use.line, name, how)


@dataclass(frozen=True)
class Site:
    """A compiler's error, at the first of its locations that lies in the project's edited files."""

    error: CompilerError
    source: Source
    line: int
    files: EditedFiles
    toolchain: ToolchainRecord

    @classmethod
    def at(cls, use: Use, message: str, files: EditedFiles, toolchain: ToolchainRecord) -> "Site":
        """Return the site of a name that no compiler has pointed at."""
        error = CompilerError(Place(use.source.path, use.line), message, use.text)
        return cls(error, use.source, use.line, files, toolchain)

    @property
    def whole_line(self) -> Use:
        return self.source.line(self.line)

    @property
    def statement(self) -> Use:
        """The whole statement at the error, since compilers name only one line of a long call."""
        text, line = self.source.text, self.whole_line
        start = max(text.rfind(each, 0, line.start) for each in ";{}") + 1
        end = re.compile(r"[;{}][ \t]*(/[/*].*)?$|\Z", re.MULTILINE).search(text, line.start)
        return self.source.span(start, end.end() if end else line.end)

    @cached_property
    def uses_torch(self) -> bool:
        """Whether this is PyTorch code. Lua's Torch and glog share some of its old names."""
        is_named = re.search(r"\b(ATen/|(at|c10)::)", self.source.text)
        return "torch" in self.toolchain.tools or is_named is not None

    def source_of(self, place: Place) -> Source | None:
        """Return the project's file at a place that the error names."""
        path = self.files.named_in_log(place.file)
        if path and place.file == self.error.place.file:
            return self.source
        return Source(self.files.text(path), path) if path else None

    def is_known_to_hip(self, name: str) -> bool:
        """Tell whether hipcc may compile this name: HIP has it, or the project maps it there."""
        is_built_in = name.startswith(("__", "cub::"))
        return any(is_built_in or name in each for each in _hip_code(self.files))

    def aliases_of(self, name: str) -> list[str]:
        """Return the statement's macros that stand for nothing but this name."""
        definitions = (each.text.removeprefix("#").split() for each in self._macros)
        return [words[1] for words in definitions if words[2:] == [name]]

    def any_source_has(self, pattern: str) -> bool:
        return any(re.search(pattern, each.text) for each in sources_of(self.files))

    def macros_named(self, name: str) -> list[re.Match[str]]:
        """Return all of the project's definitions, with the groups `parameters` and `body`."""
        return [definition for _, definition in _macros_of(self.files).get(name, ())]

    def is_named_in_a_macro(self, variable: str) -> bool:
        named = re.compile(rf"(?<![.>\w]){variable}\b")
        return any(named.search(m[0]) for each in _macros_of(self.files).values() for _, m in each)

    def hidden_in_macros(self, code: str) -> str:
        """Return the bodies of all the project's macros that this code may use, at any depth."""
        bodies, words = [], list(dict.fromkeys(re.findall(r"\w+", code)))
        for word in words:  # the loop also visits the words that it appends
            for definition in self.macros_named(word):
                bodies.append(definition["body"])
                words += {*re.findall(r"\w+", definition["body"])} - set(words)
        return "\n".join(bodies)

    def uses(self, name: str) -> list[Use]:
        """Return a name's uses in the error's line, or its statement, or the macros used there."""
        spans = [self.whole_line, self.statement]
        if _REPORTED_ONCE.search(self.error.message) and name.endswith(self.error.name):
            spans[:0] = self._function
        in_code = (self._active_uses(name, each) for each in spans)
        return next(filter(None, in_code), None) or self._uses_in_macros(name)

    def uses_nearby(self, name: str) -> list[Use]:
        """Return all of a name's uses in the error's function, and in its statement's macros."""
        in_code = (self._active_uses(name, each) for each in [*self._function, self.statement])
        return [*(use for uses in in_code for use in uses), *self._uses_in_macros(name)]

    @property
    def _function(self) -> list[Use]:
        function = self.whole_line.inside("function_definition")
        return [self.source.span(*function.byte_range)] if function else []

    def _active_uses(self, name: str, span: Use) -> list[Use]:
        active = set(self.source.conditions_at(self.whole_line.start))
        found = self.source.uses(name, span.start, span.end)
        return [each for each in found if set(self.source.conditions_at(each.start)) <= active]

    def _uses_in_macros(self, name: str) -> list[Use]:
        return [use for m in self._macros for use in m.source.uses(name, m.start, m.end)]

    @cached_property
    def _macros(self) -> list[Use]:
        """The definitions of the macros that the statement uses, at any depth."""
        found: dict[str, list[Use]] = {}
        pending = set(re.findall(r"\w+", self.statement.text))
        while pending:
            name = pending.pop()
            found[name] = self._definitions_of(name)
            pending |= {w for e in found[name] for w in re.findall(r"\w+", e.text)} - set(found)
        return [each for definitions in found.values() for each in definitions]

    def _definitions_of(self, macro: str) -> list[Use]:
        """Return a macro's definitions in the nearest file: this one, or else one it includes."""

        def nearness(path: str) -> tuple[bool, bool, int]:
            name, this = re.escape(posixpath.basename(path)), self.source.path
            is_included = re.search(rf'include\s*[<"](.*/)?{name}[>"]', self.source.text)
            return path == this, bool(is_included), posixpath.commonprefix([path, this]).count("/")

        definitions = _macros_of(self.files).get(macro, [])
        ranks = {source.path: nearness(source.path) for source, _ in definitions}
        nearest = [path for path, rank in ranks.items() if rank == max(ranks.values())]
        return [
            source.span(*each.span())
            for source, each in definitions
            if [source.path] == nearest
            if not _FOR_OLDER_VERSIONS.search("".join(source.conditions_at(each.start())))
        ]


@lru_cache(maxsize=1)
def _hip_code(files: EditedFiles) -> list[str]:
    return [e.text for e in sources_of(files) if re.search(r"\bhip[A-Z/c]|__HIP", e.text)]


@lru_cache(maxsize=1)
def _macros_of(files: EditedFiles) -> dict[str, list[tuple[Source, re.Match[str]]]]:
    macros: dict[str, list[tuple[Source, re.Match[str]]]] = {}
    for source in sources_of(files):
        for each in _MACRO.finditer(source.text):
            macros.setdefault(each[1], []).append((source, each))
    return macros


def sites_in(
    log: Log, files: EditedFiles, toolchain: ToolchainRecord, folder: str
) -> Iterator[Site]:
    """Yield a site for each error in the project. `folder` is where the step began."""
    entered = re.findall(r"Entering directory '(.+)'|^cd (\S+) &&", log.plain, re.MULTILINE)
    folders = [*(posixpath.join(folder, "".join(each)) for each in entered), folder]
    source_at = cache(lambda path: Source(files.text(path), path))
    imports = _IMPORT_OF_FFI.findall(log.plain)
    ffi_errors = (CompilerError(Place(e[0], int(e[1])), f"there is no {FFI}", FFI) for e in imports)
    errors = [*compiler_errors(log), *ffi_errors]
    unlinked = set(re.findall(r"undefined reference to '(\w+)'", log.plain))
    unlinked -= {each.name for each in errors}
    for name in sorted(each for each in unlinked if is_unlinkable(each, toolchain)):
        for use in _uses_to_link(name, files, log):
            yield Site.at(use, f"undefined reference to {name}", files, toolchain)
    for error in errors:
        for place in (error.place, *error.expansions, *error.instantiations):
            shown = error.code if place is error.place else ""
            if path := _file_meant(place, shown, files, folders):
                yield Site(error, source_at(path), place.line, files, toolchain)
                break


def is_unlinkable(function: str, toolchain: ToolchainRecord) -> bool:
    """Tell whether the toolkit's libraries have lost a function, which a header may still have."""
    symbol = cuda_index().symbol(function)
    return symbol is not None and symbol.is_removed and symbol.is_in(toolchain.cuda) is False


def _uses_to_link(function: str, files: EditedFiles, log: Log) -> Iterator[Use]:
    """Yield the uses in headers, and in sources that the log names. A linker gives no line."""
    for source in sources_of(files):
        in_log = rf"[\W_]{re.escape(source_stem(source.path))}\."
        if source.is_header or re.search(in_log, f" {log.plain}"):
            yield from source.uses(function)


def _file_meant(place: Place, shown: str, files: EditedFiles, folders: Sequence[str]) -> str | None:
    """Return the file of an error. Among namesakes, go by the `shown` code, then by the folder."""
    written = posixpath.normpath(place.file)
    ending = re.sub(r"^(\.\./)+", "/", written if written[0] == "/" else f"../{written}")
    namesakes = [each for each in (*files.paths, *files.links) if f"{WORK}/{each}".endswith(ending)]
    # A build may compile its copy of a file, or what it has made of `a.h.in`.
    original = files.named_in_log(written) or files.named_in_log(f"{written}.in")
    paths = namesakes or ([original] if original else [])
    texts = {each: files.text(files.links.get(each, each)) for each in paths}
    lines = {each: texts[each].split("\n")[place.line - 1 : place.line] for each in paths}
    expected = [posixpath.normpath(posixpath.join(each, place.file)) for each in folders]

    def distance(path: str) -> tuple[int, int]:
        lacking = set(re.findall(r"\w+", shown)) - set(re.findall(r"\w+", lines[path][0]))
        return len(lacking), [*expected, f"{WORK}/{path}"].index(f"{WORK}/{path}")

    best = min((each for each in paths if lines[each]), key=distance, default=None)
    is_a_copy = not namesakes and written.startswith(f"{WORK}/")
    if best is None or (is_a_copy and (not shown or distance(best)[0])):
        return None
    return files.links.get(best, best)
