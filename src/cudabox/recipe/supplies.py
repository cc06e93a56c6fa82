"""Check the entries of `tools`, `pip`, `packages` and `components`, and select those of a cell."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from cudabox.model.addresses import keep_private
from cudabox.model.components import COMPONENTS, CORE
from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import TOOLCHAIN_AXES, Cell, Entry, Step, axis_variable
from cudabox.model.supplies import (
    ADDRESS_OPTIONS,
    LIBRARY_NAMES,
    PIP_WITH_INDEX,
    SYSTEM_LIBSTDCXX,
    Supplies,
    name_of,
    split_hashes,
)
from cudabox.model.versions import parse_version
from cudabox.recipe.requirements_file import INCLUSION, entries_in_file
from cudabox.recipe.selectors import applies
from cudabox.recipe.variables import expand

_FILE = re.compile(r"\.(conda|bz2|whl|gz|xz|tgz|tar|zip|txt|ya?ml|toml)$")  # a file's name
_VERSION_PART = r"[A-Za-z0-9]{1,16}"
_CLAUSE = rf"(==?|[<>]=?|[!~]=)([0-9]!)?(?=[0-9]){_VERSION_PART}([._]{_VERSION_PART})*(\.?\*)?"
_BUILD = r"=(?!.*\*\*)[\w*][\w.*]*"  # conda's build string, as in python=3.13=*_cp313t
# This is a conda specification: a name, then clauses such as `>=3.20,<4`, then a build.
_TOOL = re.compile(rf"(?P<name>\w[\w.+-]*)({_CLAUSE}([,|]{_CLAUSE})*({_BUILD})?)?", re.ASCII)
_ANY_VERSION = r"(==? *(latest|\*))?"  # `cmake=$V` may expand to `cmake=latest`
_SEVERAL_NAMES = r"[A-Za-z][\w.=-]*(,? +[A-Za-z][\w.=-]*)+"
_HINT_LIST = "write several as a list: [one, two]"
_HINT_QUOTE = "in a [list], quote an entry that holds a comma"
_TARGET_SUFFIX = r"(_impl)?(_linux-\w+)?"  # as in gcc_impl_linux-64
# Tools that would replace a part of the cell's toolchain, each with what to write instead.
_RESERVED_TOOLS = (
    (
        rf"(gcc|gxx|g\+\+){_TARGET_SUFFIX}|(c|cxx)-compiler|compilers",
        "write `gcc: 13`, or make it an axis",
    ),
    (
        rf"(clang|clangxx|clang\+\+|clang-[0-9]+){_TARGET_SUFFIX}",
        "write `clang: 18`, or make it an axis",
    ),
    (rf"(binutils|ld|sysroot){_TARGET_SUFFIX}", "`os` chooses the linker and the C library"),
    (
        r"(cuda|cudatoolkit|nvcc|cuda-(toolkit|compiler|runtime|cccl|nvcc|nvvm|crt|libraries))"
        rf"(-dev|-impl|-tools|-static)?{_TARGET_SUFFIX}",
        "`matrix.cuda` chooses the toolkit, and `components` its parts",
    ),
)


def _checked_component(text: str, where: str) -> str:
    name = name_of(text.lower())
    version = text.lower().removeprefix(name).strip()
    if name == SYSTEM_LIBSTDCXX and version:
        raise UsageError(f"{name} has the system's version", hint=f"write `{name}`", where=where)
    if name in LIBRARY_NAMES:
        if re.fullmatch(_ANY_VERSION, version):
            return name
        if match := re.fullmatch(r"==? *([0-9]+(\.[0-9]+)*)(\.\*)?", version):
            return f"{name}={match[1]}"
        message = f"`{version.lstrip('=')}` is not one version of {name}"
        raise UsageError(message, hint=f"write {name}=X, {name}=X.Y or {name}", where=where)
    if name in COMPONENTS and version:
        raise UsageError(f"{name} has the toolkit's version", hint=f"write `{name}`", where=where)
    if name not in COMPONENTS:
        known = sorted({*COMPONENTS, *LIBRARY_NAMES})
        raise UsageError(f"unknown component `{text}`", hint=suggest(name, known), where=where)
    return name


def _checked_package(text: str, where: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9+._-]*(?<!\.deb)(?<!\.rpm)(?<!-)", text):
        hint = "give one name for each entry, with no options, versions or files"
        message = f"`{text}` is not a package's name" if text else "a package's name is missing"
        raise UsageError(message, hint=hint, where=where)
    return text


def _checked_tool(text: str, where: str) -> str:
    compact = re.sub(r"\s*([<>=!~,|])\s*", r"\1", text.strip()).removeprefix("conda-forge::")
    compact = re.sub(f"{_ANY_VERSION}$", "", compact)
    match = _TOOL.fullmatch(compact)
    name = match["name"].lower() if match else ""
    if remedy := _hint_if_reserved(name):
        message = f"the tool `{name}` would take the place of a part of the cell's toolchain"
        raise UsageError(message, hint=remedy, where=where)
    if not match or "+" in name or _FILE.search(name):
        hint = "write ninja, cmake=3.28 or 'cmake>=3.20,<4', with no options, channels or files"
        if re.fullmatch(_SEVERAL_NAMES, text):
            hint = _HINT_LIST
        elif re.fullmatch(_CLAUSE, compact):
            hint = _HINT_QUOTE
        raise UsageError(f"`{text}` is not a tool of conda-forge", hint=hint, where=where)
    return name + compact[match.end("name") :]


def _hint_if_reserved(name: str) -> str | None:
    for component, each in COMPONENTS.items():
        if name.removesuffix("-static") in (each.package, each.package.removesuffix("-dev")):
            is_core = component in CORE
            return "`matrix.cuda` chooses it" if is_core else f"write `components: [{component}]`"
    if match := re.fullmatch(rf"(?:lib)?({'|'.join(LIBRARY_NAMES)})(-dev)?", name):
        return f"write `components: [{match[1]}]`"
    return next((hint for pattern, hint in _RESERVED_TOOLS if re.fullmatch(pattern, name)), None)


def _checked_requirement(text: str, where: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    if (file := INCLUSION.fullmatch(text)) and "://" not in text:
        return f"-{file[1].lstrip('-')[0]} {file[2]}"  # `--requirement=FILE` becomes `-r FILE`
    with suppress(InvalidRequirement, RecursionError):
        wanted, hashes = split_hashes(text)
        requirement = Requirement(re.sub(f"{_ANY_VERSION}$", "", wanted))
        if not requirement.url and not _FILE.search(requirement.name) and wanted.isprintable():
            return " --hash=".join([str(requirement), *sorted(hashes)])
    raise UsageError(f"`{text}` is not a requirement for pip", hint=_pip_hint(text), where=where)


def _pip_hint(text: str) -> str:
    if match := re.fullmatch(r"([\w.-]+)=([0-9][\w.]*)", text):
        return f"pip writes it as {match[1]}=={match[2]}.*"
    if re.fullmatch(_CLAUSE, text):
        return _HINT_QUOTE
    if re.search(r"(^| )(-i|--(extra-)?index-url)\b", text):
        return f"write {PIP_WITH_INDEX}"
    if re.fullmatch(_SEVERAL_NAMES, text):
        return _HINT_LIST
    hint = (
        "write numpy==2.1.3, 'numpy>=2,<3' or `-r FILE`, with no other options, addresses or files"
    )
    if re.search(r"^[-.]|/", text) or _FILE.search(text):
        hint += "; for those, run `pip install` in a step, with `network: fetch` if it downloads"
    return hint


def _checked_index(text: str, where: str) -> str:
    keep_private(text)  # so that no message shows a token in the address
    if re.match(r"[^/]*//[^/]*@", text):
        hint = "leave `index` out, and set pip's index-url or CUDABOX_PIP_INDEX on your machine"
        raise UsageError("an index in a recipe cannot have a login", hint=hint, where=where)
    with suppress(ValueError):
        if re.fullmatch(r"https?://[!-~]+", text) and not re.search(r"[?#\\]|\.(whl|gz)$", text):
            address = urlsplit(text)
            if address.hostname and address.port != 0:
                return text.rstrip("/")
    hint = "write https://HOST/PATH, as for pip's --index-url"
    raise UsageError(f"`{text}` is not an index's address", hint=hint, where=where)


_CHECKS: Mapping[str, Callable[[str, str], str]] = {
    "components": _checked_component,
    "packages": _checked_package,
    "tools": _checked_tool,
    "pip": _checked_requirement,
    "constraint": _checked_requirement,
    "pre": lambda text, where: text,
    **dict.fromkeys(ADDRESS_OPTIONS, _checked_index),
    # A find-links address is checked but kept as typed: relative links depend on its last slash.
    "find-links": lambda text, where: _checked_index(text, where) and text,
}


def checked(key: str, text: str, where: str) -> str:
    """Check an entry and return its usual spelling. One with a variable is checked in each cell."""
    return text if "$" in text else _CHECKS[key](text, where)


def is_common(entry: Entry) -> bool:
    """Whether the entry is a system package or toolkit component that is the same in all cells."""
    is_toolkit_part = entry.key == "components" and name_of(entry.text) not in LIBRARY_NAMES
    return (is_toolkit_part or entry.key == "packages") and not entry.when and "$" not in entry.text


def supplies_of(cell: Cell) -> Supplies:
    """Return the entries that apply to the cell, expanded, with those of its requirements files."""
    if not cell.entries:
        return Supplies()
    variables = _variables(cell)
    found: dict[tuple[str, str], str] = {}  # maps (kind of entry, text) to its FILE:LINE

    def texts(key: str) -> tuple[str, ...]:
        return tuple(text for each_key, text in found if each_key == key)

    # Indexes come last: a cell with no requirements skips them, since they may not expand in it.
    for entry in sorted(cell.entries, key=lambda entry: entry.key == "index"):
        if (entry.key == "index" and not texts("pip")) or not applies(entry.when, cell):
            continue
        text = _expanded(entry, variables, cell)
        if entry.key == "pip" and INCLUSION.fullmatch(text):
            found["file", text] = entry.where
            for key, line, where in entries_in_file(text, cell, entry.where):
                found.setdefault((key, _checked_line(key, line, where)), where)
        elif text:
            is_library = entry.key == "components" and name_of(text) in LIBRARY_NAMES
            found.setdefault(("libraries" if is_library else entry.key, text), entry.where)
    places = {text: where for (_, text), where in found.items()}
    _refuse_two_versions({text: places[text] for text in texts("libraries")}, cell)
    options = [each for each in found if each[0] in (*ADDRESS_OPTIONS, "pre", "constraint")]
    lists = {k: tuple(sorted(texts(k))) for k in ("components", "packages", "tools", "libraries")}
    return Supplies(
        **lists,
        pip=texts("pip"),
        pip_options=tuple(options),
        pip_files=texts("file"),
        places=places,
    )


def _checked_line(key: str, line: str, where: str) -> str:
    """Check a line of a requirements file.

    The error does not quote it: the recipe may be a stranger's, and the file not yet permitted.
    """
    try:
        return _CHECKS[key](line, where)
    except UsageError:
        hint = (
            "a line can be a requirement with any --hash=sha256:DIGEST, `-r FILE`, `-c FILE`, "
            "--pre, or the address of an index or of --find-links, with no login; "
            "install the rest in a step"
        )
        raise UsageError("`pip` cannot take this line", hint=hint, where=where) from None


def _variables(cell: Cell) -> dict[str, str]:
    # Entries are first checked before a range or `latest` is resolved. Any version does for that.
    cuda = cell.text("cuda") or ""
    cuda = cuda if parse_version(cuda) else "0.0.0"
    major, minor = f"{cuda}.0".split(".")[:2]
    axes = {
        axis_variable(axis): value.text
        for axis, value in cell.axes.items()
        if axis not in (*TOOLCHAIN_AXES, "env") and value.text is not None
    }
    return {"CUDA_VERSION": cuda, "CUDA_MAJOR": major, "CUDA_MINOR": minor, **axes}


def _expanded(entry: Entry, variables: Mapping[str, str], cell: Cell) -> str:
    if "$" not in entry.text:
        return entry.text
    try:
        text = expand(entry.text, variables, entry.where, cell, Step("", "", entry.where))
    except UsageError:
        names = ", ".join(f"${name}" for name in variables)
        message = f"cannot expand `{entry.text}` in the cell {cell.id}"
        hint = f"there it can name {names}; add an axis, or give the entry a `when`"
        raise UsageError(message, hint=hint, where=entry.where) from None
    return _CHECKS[entry.key](text, entry.where) if text else ""


def _refuse_two_versions(libraries: Mapping[str, str], cell: Cell) -> None:
    for name in LIBRARY_NAMES:
        texts = [text for text in libraries if name_of(text) == name]
        if len(texts) > 1:
            message = f"the cell {cell.id} has both `{texts[0]}` and `{texts[1]}`"
            hint = "keep one, or give each a `when`"
            raise UsageError(message, hint=hint, where=libraries[texts[1]])
