"""Turn a bug report's commands into shell lines that `cudabox repro` can run in the source."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name

from cudabox.model.environment import WORK
from cudabox.model.supplies import name_of
from cudabox.project.files import ProjectFiles
from cudabox.project.python import project_name
from cudabox.project.readers.make import MAKEFILES
from cudabox.project.readers.shell import simple_commands, words_of
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.paths import PathMap, inside, path_endings

# The files that each tool starts from. One of them must be in the folder that it is given.
_ENTRY_FILES = {
    "make": MAKEFILES,
    "gmake": MAKEFILES,
    "cmake": ("CMakeLists.txt",),
    "meson": ("meson.build",),
    "cargo": ("Cargo.toml",),
    "autoreconf": ("configure.ac", "configure.in"),
    "pip": ("setup.py", "pyproject.toml"),
}
_CLONE = re.compile(r"git clone .*?/([\w.-]+?)(?:\.git)?(?!\S)")  # the clone's folder
_PIP_INSTALL = re.compile(r"(?:\S*python[\d.]* -m |uv |\S*/)?pip3? install\b([^&;|]*)")
# These write into Python's own folder, which is read-only in a sandbox.
_SETUP_INSTALL = re.compile(r"\S*python[\d.]* +setup\.py(?: +build)? +install\b[^&;|]*")
_SETUP_DEVELOP = re.compile(r"(?<=setup\.py)(?: +build)? +develop\b(?: +-[\w=-]+)*")
_LOCATION_OPTION = re.compile(
    r"-[ifrct]|--((extra-)?index-url|find-links|requirement|constraint|target|prefix|trusted-host)"
)
_BUILD_OPTION = re.compile(r"-C|--(config-settings|global-option|build-option)")


def captured_lines(
    report: BugReport, files: ProjectFiles, to_sandbox: PathMap
) -> tuple[list[str], list[str]]:
    """Return the lines that run a captured command in its folder, and what they assume."""
    words = words_of(report.commands[0].text)
    command = re.sub(r"^\S*/(python)[\d.]*(?= )", r"\1", shlex.join(map(to_sandbox, words)))
    command = offline_install(command, files) or command
    folder = posixpath.relpath(f"/{report.folder}", f"/{to_sandbox.checkout or ''}")
    if folder == "." or folder.startswith(".."):
        return [command], []
    builds = words[0] in ("make", "ninja") or words[:2] == ["cmake", "--build"]
    is_configured = any(files.file_at(folder, each) for each in ("Makefile", "build.ninja"))
    if not builds or is_configured or not files.file_at("CMakeLists.txt"):
        return [*entering(folder), command], []
    configure = f"cmake {WORK}" + (" -G Ninja" if words[0] == "ninja" else "")
    guess = "the capture does not show how the build was configured, so CMake's defaults apply"
    return [*entering(folder), configure, command], [guess]


def entering(folder: str) -> list[str]:
    there = shlex.quote(f"./{folder}")  # "./", so that the name cannot pass for an option
    return [f"mkdir -p {there}", f"cd {there}"] if folder else []


def typed_lines(report: BugReport, files: ProjectFiles, to_sandbox: PathMap) -> list[str]:
    """Return the reporter's commands with the sandbox's paths, and offline pip installs."""
    lines = [re.sub(r"\bmkdir (?!-p)", "mkdir -p ", to_sandbox(e.text)) for e in report.commands]
    for clone in (each for each in _CLONE.findall(report.text) if not inside(files.folder, each)):
        lines = [re.sub(rf"\b(cd|mkdir -p) +{re.escape(clone)}/(?=\w)", r"\1 ", e) for e in lines]
    # A first `cd` mostly enters the checkout, under whatever name it has there, or a folder in it.
    entered = re.match(rf"cd +(?!{WORK})([^\s;]+) *(?:&&|;|$) *", lines[0]) if lines else None
    if entered and not inside(files.folder, entered[1]):
        below = [each for each in path_endings(entered[1]) if inside(files.folder, each)]
        lines[0] = lines[0].replace(entered[1], below[0], 1) if below else lines[0][entered.end() :]
    lines = [offline_install(line, files) for line in lines]
    only_changes_folder = all(re.match(r"cd \S+$|$", line) for line in lines)
    return [] if only_changes_folder else list(filter(None, lines))


def folder_to_type_in(
    lines: Sequence[str], files: ProjectFiles, folders: Iterable[str]
) -> str | None:
    """Return the first of `folders` in which these lines find the file that they start from."""
    text = "\n".join(lines)
    if re.search(r"\b(cmake|meson)\b.* \.\.", text) and not re.search(r"\bcd ", text):
        folders = (posixpath.join(each, "build") for each in folders)
    # A report seldom says in which folder its script is.
    scripts = re.findall(r"(?<!\S)(?:\./)?([\w/-]+\.(?:py|sh))\b", text)[:1]
    parents = [e.removesuffix(f"/{s}") for s in scripts for e in files.names if e.endswith(f"/{s}")]
    folders = [*folders, *parents] if len(parents) == 1 else folders
    return next((each for each in folders if _can_start(lines, files, each)), None)


def _can_start(lines: Sequence[str], files: ProjectFiles, folder: str) -> bool:
    """Tell whether the first real command of the lines finds its input file from `folder`."""
    for command in (each for line in lines for each in simple_commands(line)):
        words = [each for each in words_of(command) if not re.match(r"\w+=|sudo$", each)]
        paths = [posixpath.join(WORK, folder, re.sub(r"^-[CSf]", "", each)) for each in words]
        paths = [posixpath.relpath(each, WORK) for each in paths]
        if words[:1] == ["cd"]:
            folder = paths[-1]
        elif words and words[0] not in ("mkdir", "export", "rm"):
            places = [] if "--build" in words else [folder, *paths]
            entry_files = _ENTRY_FILES.get(words[0], ())
            paths += [posixpath.join(place, name) for place in places for name in entry_files]
            return any(fnmatch.filter(files.names, each) for each in map(posixpath.normpath, paths))
    return False


def offline_install(line: str, files: ProjectFiles) -> str:
    """Rewrite installs to build the source offline, and drop installs of other packages."""

    def rewritten(found: re.Match[str]) -> str:
        words, kept, targets = iter(words_of(found[1])), [], []
        for word in words:
            if _LOCATION_OPTION.fullmatch(word):
                next(words, None)
            elif _BUILD_OPTION.fullmatch(word):
                kept += [word, next(words, "")]
            elif _BUILD_OPTION.match(word):
                kept.append(word)
            elif not word.startswith("-") and (folder := _folder_of(word, files)):
                targets.append(folder)
        command = ["pip", "install", "--verbose", "--no-build-isolation", "--no-deps", *kept]
        return f"{shlex.join([*command, *targets]) if targets else ':'} "

    line = _SETUP_INSTALL.sub("pip install . ", _SETUP_DEVELOP.sub(" build_ext --inplace", line))
    changed, count = _PIP_INSTALL.subn(rewritten, line)
    return changed.strip().removeprefix(":").strip(" &;") if count else line


def _folder_of(target: str, files: ProjectFiles) -> str | None:
    """Return the source folder that a pip target (a name, URL or path) stands for, if any."""
    path = re.sub(r"\[.*\]$", "", target)
    is_local = path.startswith(".") or "/" in path
    if is_local and (folder := inside(files.folder, path)) and folder.is_dir():
        return path
    name = name_of(posixpath.basename(re.sub(r"(\.git)?/?([@#][^/]*)?$", "", path)))
    names = (files.folder.name, project_name(files))
    return "." if name and canonicalize_name(name) in map(canonicalize_name, names) else None
