"""For `cudabox init`: draft the build of a Python package with CUDA code, as `pip install .`.

That covers setuptools with or without PyTorch, scikit-build and meson-python. setup.py is only
parsed, never run: `setup` is its syntax tree, and `pyproject` the content of pyproject.toml.
"""

import ast
import posixpath
import re
import shlex
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cudabox.project.cmake import cmake_options
from cudabox.project.draft import ALL_ARCHITECTURES, DraftStep, RecipeDraft, Start, is_cuda_switch
from cudabox.project.files import ProjectFiles
from cudabox.project.meson import MESON_FILES, meson_options
from cudabox.project.pytorch import add_pytorch
from cudabox.project.readers.cmake import CMAKE_FILES, calls_from

_READ_BY_PIP = r"setup\.py|pyproject\.toml"
PYTHON_TOPS = r"(\w*setup|build)\w*\.py|pyproject\.toml"
OLD_CMAKE = "cmake<4"

# CMake 4 refuses a file with this call.
_BEFORE_CMAKE_3_5 = re.compile(r"cmake_minimum_required VERSION (2\.\d+|3\.[0-4])(\.\d+)*( |$)")
_THROUGH_PYTORCH = re.compile(r"\bcpp_extension\b|\bCUDAExtension\b|find_package\s*\(\s*Torch\b")
_THROUGH_CMAKE = re.compile(r"(?i)scikit.build|\bskbuild\b|\bcmake")
_THROUGH_MESON = re.compile(r"\bmesonpy\b")
_COMPILES_CUDA = re.compile(r"CUDAExtension|\bnvcc\b|\.cu\b")
# Such as `os.getenv("FORCE_CUDA", "0") == "1"`. The groups are the name and the value, if any.
_READS_VARIABLE = re.compile(
    r"""(?:getenv|environ\.get|environ)\s*[(\[]\s*["'](\w+)["'][^\n]*?"""
    r"""(?:==\s*["']((?i:1|true|on|yes))["']|$)""",
    re.MULTILINE,
)
_FORCES_THE_BUILD = re.compile(r"(\w+_)?FORCE_(CUDA|BUILD)(_\w+)?|\w*(WITH|BUILD)_(OPS|CUDA_EXT)")
# Modules that a setup.py often imports without declaring them, each with its package.
_BUILD_IMPORTS = {
    **{name: name for name in ("numpy", "packaging", "psutil", "pybind11", "wheel", "torchvision")},
    "Cython": "cython",
    "skbuild": "scikit-build",
    "setuptools_scm": "setuptools-scm",
}
_NOT_PACKAGES = ("test", "tests", "docs", "examples", "benchmarks", "scripts", "tools")


def python_files(project: ProjectFiles, top: str) -> list[str]:
    """Return the files that pip's build of this folder reads, if that build compiles any CUDA."""
    directory = posixpath.dirname(top)
    if not re.fullmatch(_READ_BY_PIP, posixpath.basename(top)):  # such as setup_cuda.py
        called = set(re.findall(r"\b(\w+)\s*\(", project.script(top)))
        return [top] if {"setup", "CUDAExtension"} <= called else []
    files = [name for name in project.named(_READ_BY_PIP) if posixpath.dirname(name) == directory]
    text = "\n".join(map(project.script, files))
    if _THROUGH_MESON.search(text):
        return [*files, *project.named(MESON_FILES, directory)]
    if _goes_through_cmake(project, directory, text):
        return [*files, *project.named(CMAKE_FILES, directory)]
    has_setup = posixpath.join(directory, "setup.py") in files
    builds = _COMPILES_CUDA.search(text) or _THROUGH_PYTORCH.search(text)
    return files if has_setup and builds else []


def _goes_through_cmake(project: ProjectFiles, directory: str, text: str) -> bool:
    is_named = _THROUGH_CMAKE.search(text) and "CUDAExtension" not in text
    is_run = re.search(r"""scikit.build|skbuild|["']cmake["']\s*[,\]]|CMake(Ext|Build)""", text)
    return bool(is_named and is_run and project.named(r"CMakeLists\.txt", directory))


def _read_if_present(project: ProjectFiles, directory: str, name: str) -> str:
    path = posixpath.join(directory, name)
    return project.read(path) if path in project.names else ""


def project_name(project: ProjectFiles, directory: str = "") -> str:
    """Return the package's name for pip, or "" if no file states it as a literal."""
    read = partial(_read_if_present, project, directory)
    names = _toml_strings(_toml(read("pyproject.toml")), "project", "name")
    names += _setup_arguments(_syntax_tree(read("setup.py")), "name")
    return names[0] if names else ""


def python_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    full = _draft(project, start, start.new_draft(), build_only=False)
    yield full
    # An old project's pinned requirements often do not exist for today's Python and PyTorch.
    bare = _draft(project, start, start.new_draft(", without its requirements"), build_only=True)
    if bare.pytorch != full.pytorch or set(bare.pip) != set(full.pip) - {"pytest"}:
        yield bare


def _draft(
    project: ProjectFiles, start: Start, draft: RecipeDraft, build_only: bool
) -> RecipeDraft:
    """With `build_only`, take only unpinned build requirements, and neither import nor test."""
    path = posixpath.join(start.directory, "setup.py") if start.top.endswith(".toml") else start.top
    if _is_run_from_the_root(project, path):
        draft.directory, draft.code = "", project.code_under("")
    read = partial(_read_if_present, project, draft.directory)
    setup_name = posixpath.relpath(path, draft.directory or ".")
    pyproject, setup = _toml(read("pyproject.toml")), _syntax_tree(read(setup_name))
    script = "\n".join(map(project.script, draft.scripts))
    install = "pip install --verbose --no-build-isolation --no-deps ."
    needs = _toml_strings(pyproject, "build-system", "requires")
    needs += _setup_arguments(setup, "setup_requires")
    if build_only:
        needs = [each.name for each in _requirements(needs)]
    else:
        needs += _toml_strings(pyproject, "project", "dependencies")
        needs += _setup_arguments(setup, "install_requires")
        if "requirements.txt" in ast.unparse(setup) + str(pyproject.get("tool", "")):
            needs += read("requirements.txt").splitlines()
    needs += _imported_requirements(setup)

    if any(name.endswith("meson.build") for name in draft.scripts):
        install += "".join(f" -Csetup-args={each}" for each in meson_options(script))
        needs += ["meson-python", "ninja", "patchelf"]
    elif cmake_lists := [name for name in draft.scripts if name.endswith("CMakeLists.txt")]:
        calls = calls_from(project, min(cmake_lists, key=len))
        if options := cmake_options(calls, script):
            draft.env["CMAKE_ARGS"] = " ".join(options)
        draft.env["CUDAARCHS"] = ALL_ARCHITECTURES
        is_old = any(_BEFORE_CMAKE_3_5.match(" ".join([e.name, *e.words])) for e in calls)
        needs += [OLD_CMAKE if is_old else "cmake", "ninja"]
    draft.env |= _cuda_variables(project.script(e) for e in draft.scripts if e.endswith(".py"))
    names = {canonicalize_name(each.name) for each in _requirements(needs)}
    if _THROUGH_PYTORCH.search(script) or "torch" in names:
        specifiers = (e.specifier for e in _requirements(needs) if e.name.lower() == "torch")
        add_pytorch(project, draft, ",".join(map(str, filter(None, specifiers))))
    if "setuptools-scm" in names:
        draft.env["SETUPTOOLS_SCM_PRETEND_VERSION"] = "0.0"

    renames = [] if setup_name == "setup.py" else [f"cp {setup_name} setup.py"]
    why = "pip only reads setup.py." if renames else ""
    draft.steps.append(DraftStep("build", [*renames, install], why))
    if not build_only and (module := _module_to_import(project, draft.directory, setup)):
        modules = f"torch, {module}" if draft.pytorch is not None else module
        why = "Outside the source, so that it finds what was installed. It takes no GPU."
        draft.steps.append(DraftStep("import", [f"cd / && python -c 'import {modules}'"], why))
    if not build_only and (tests := project.named(r"test_.*\.py|.*_test\.py", draft.directory)):
        paths = (posixpath.relpath(name, draft.directory or ".") for name in tests)
        top = min(paths, key=lambda path: (not path.startswith("test"), path.count("/")))
        command = f"pytest --import-mode=importlib {shlex.quote(posixpath.dirname(top) or top)}"
        draft.steps.append(DraftStep("test", [command], gpu=True))
        needs.append("pytest")
    draft.pip = _pip_entries([*needs, *draft.pip], project_name(project, draft.directory))
    return draft


def _is_run_from_the_root(project: ProjectFiles, setup: str) -> bool:
    """Whether a setup.py names its sources by their paths from the root, and not from itself."""
    text = project.script(setup) if project.file_at(setup) else ""
    sources = re.findall(r"""["']([\w./-]+\.(?:cu|cc|cpp))["']""", text)
    is_beside = any(project.file_at(posixpath.dirname(setup), each) for each in sources)
    finds_its_way = re.search(r"__file__|chdir|\.\.", text)
    return any(map(project.file_at, sources)) and not is_beside and not finds_its_way


def _pip_entries(needs: list[str], package: str) -> list[str]:
    """Drop PyTorch (it has a field of its own), pip, the package, and `a` if `a<2` is there too."""
    excluded = {"torch", "pip", canonicalize_name(package)}
    wanted = [each for each in _requirements(needs) if canonicalize_name(each.name) not in excluded]
    limited = {canonicalize_name(each.name) for each in wanted if each.specifier}
    kept = (e for e in wanted if e.specifier or canonicalize_name(e.name) not in limited)
    return list(dict.fromkeys(map(str, kept)))


def _toml(text: str) -> Mapping[str, Any]:
    with suppress(tomli.TOMLDecodeError):  # the build will say what is wrong with it
        return tomli.loads(text)
    return {}


def _syntax_tree(text: str) -> ast.Module:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as those about invalid escape sequences
        return ast.parse(text)
    return ast.Module([], [])


def _requirements(texts: list[str]) -> Iterator[Requirement]:
    for text in texts:
        with suppress(InvalidRequirement):
            if not (requirement := Requirement(text.partition(" #")[0])).url:
                yield requirement


def _strings(setup: ast.Module, value: ast.expr) -> list[str]:
    """Return the string literals of a value, following a name to its top-level assignment."""
    if isinstance(value, ast.Name):
        assignments = (each for each in setup.body if isinstance(each, ast.Assign))
        value = next((e.value for e in assignments if ast.unparse(e.targets[0]) == value.id), value)
    items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
    return [e.value for e in items if isinstance(e, ast.Constant) and isinstance(e.value, str)]


def _setup_arguments(setup: ast.Module, keyword: str) -> list[str]:
    calls = (each for each in ast.walk(setup) if isinstance(each, ast.Call))
    keywords = (k for c in calls if ast.unparse(c.func).endswith("setup") for k in c.keywords)
    return [
        text for each in keywords if each.arg == keyword for text in _strings(setup, each.value)
    ]


def _toml_strings(pyproject: Mapping[str, Any], table: str, key: str) -> list[str]:
    value = pyproject[table].get(key) if isinstance(pyproject.get(table), dict) else None
    return [str(each) for each in (value if isinstance(value, list) else filter(None, [value]))]


def _imported_requirements(setup: ast.Module) -> Iterator[str]:
    for node in ast.walk(setup):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        yield from filter(None, (_BUILD_IMPORTS.get(name.partition(".")[0]) for name in names))


def _cuda_variables(scripts: Iterator[str]) -> dict[str, str]:
    """Return the variables with which a setup.py builds its CUDA code where it sees no GPU."""
    return {
        name: value or "1"
        for script in scripts
        for name, value in _READS_VARIABLE.findall(script)
        if _FORCES_THE_BUILD.fullmatch(name) or is_cuda_switch(name)
        if not re.search(r"(^|_)(NO|SKIP|DISABLE|ONLY)_", name)
    }


def _module_to_import(project: ProjectFiles, directory: str, setup: ast.Module) -> str | None:
    """Return the top-level name of the CUDAExtension, or else the project's only package."""
    for call in (each for each in ast.walk(setup) if isinstance(each, ast.Call)):
        if ast.unparse(call.func).endswith("CUDAExtension"):
            names = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "name")]
            for name in (text for each in names for text in _strings(setup, each)):
                top = name.partition(".")[0]
                if top.isidentifier() and _is_importable(project, name):
                    return top
    paths = (
        posixpath.relpath(e, directory or ".") for e in project.named("__init__.py", directory)
    )
    found = (re.fullmatch(r"(?:src/|python/)?(\w+)/__init__\.py", each) for each in paths)
    packages = [each[1] for each in found if each and each[1] not in _NOT_PACKAGES]
    return packages[0] if len(packages) == 1 else None


def _is_importable(project: ProjectFiles, extension: str) -> bool:
    """Whether its name works in an `import`. `_C` alone may need an `ext_package` before it."""
    markers = {"PYBIND11_MODULE", "PyModuleDef"}
    defines_module = any(markers & each.words for each in project.code.values())
    return "." in extension or (defines_module and not extension.startswith("_"))
