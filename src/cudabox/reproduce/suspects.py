"""For `cudabox repro`: the source files that a report blames, and the commit that changed them."""

import os
import posixpath
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from cudabox.fetch.git.checkout import read_checkout
from cudabox.fetch.git.command import git_environment, git_output, run_git_with
from cudabox.logs.compiler_errors import compiler_errors
from cudabox.logs.scene import IN_SYSTEM
from cudabox.project.files import UNITS, ProjectFiles
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.paths import inside, path_endings
from cudabox.reproduce.reading.build_output import log_of
from cudabox.store.store import Store

_INSTALLED = re.compile(r"(site|dist)-packages/torch/|^/usr/(local/)?(include|lib|cuda)|/targets/")
_QUOTED_NAME = re.compile(r"""["'\u2018`](\w{4,})["'\u2019]|(\S+): No such file""")
_COMMENT = re.compile(r"//.*|/\*.*")
_SHORTEST_LINE = 8  # a shorter one, such as `};`, is in every version of a file
_MOST_UNITS = 20


@dataclass(frozen=True)
class Suspects:
    file: str | None = None  # the file in which the error is reported
    units: tuple[str, ...] = ()  # translation units: the reported one, or all that include `file`
    folders: tuple[str, ...] = ()  # that the report names
    hints: tuple[str, ...] = ()  # `units`, or else the files that the report seems to mean
    name: str = ""  # the identifier or header that the error is about
    is_name_gone: bool = False  # neither `file` nor its headers have `name` any more
    absent: str | None = None  # the reporter's own file with the error, if the source lacks it
    others: tuple[str, ...] = ()  # all translation units in which the report shows an error

    @property
    def place(self) -> str | None:
        """The path near which the build is to be looked for."""
        return next(filter(None, [*self.hints, self.file, *self.folders]), None)


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    subject: str


def find_suspects(report: BugReport, files: ProjectFiles) -> Suspects:
    output = report.output
    endings = (e for path in (*output.folders, *report.named_paths) for e in path_endings(path))
    folders = tuple(dict.fromkeys(e for e in endings if e in files.modes and not files.file_at(e)))

    def located(written: str) -> str | None:
        """Of the files with that name, the one whose path and text fit the report best."""
        return max(
            files_meant_by(written, files),
            key=lambda name: (
                _has_line(files, name, output.code),
                any(name.startswith(f"{folder}/") for folder in folders),
                -len(name),
            ),
            default=None,
        )

    file = located(output.place.file) if output.place else None
    units = list(filter(None, map(located, output.sources)))[:1]
    if file and (file not in units or _is_included(file, files)):
        users = [e.name for e in files.units if files.code.get(file) in files.with_includes([e])]
        users.sort(key=lambda each: posixpath.basename(each) not in report.text)
        # In a parallel build, the source that is named near a header's error may not include it.
        if file in units or set(units).isdisjoint(users):
            units = list(dict.fromkeys([*units, *users]))
    named = (located(each) for each in report.named_paths if each.endswith(UNITS))
    message = report.error_text.partition("; did you mean")[0]
    quoted = _QUOTED_NAME.findall(message)
    name = "".join(quoted[-1]) if quoted else ""
    text = output.code or name
    containing = [each.name for each in files.code.values() if text and text in each.text]
    containing.sort(key=lambda each: not each.startswith(folders))
    hints = units or list(filter(None, named)) or containing
    included = files.with_includes([files.code[file]]) if file and file in files.code else []
    is_name_gone = bool(name and included) and not any(name in each.text for each in included)
    is_absent = output.place and not (file or units or is_installed(output.place.file))
    absent = posixpath.basename(output.place.file) if output.place and is_absent else None
    kept = tuple(units[:_MOST_UNITS])
    places = dict.fromkeys(each.place.file for each in compiler_errors(log_of(report.lines)))
    failing = filter(None, map(located, [e for e in places if e.endswith(UNITS)][:_MOST_UNITS]))
    others = tuple(each for each in failing if not _is_included(each, files))
    return Suspects(file, kept, folders, tuple(hints), name, is_name_gone, absent, others)


def _is_included(source: str, files: ProjectFiles) -> bool:
    """Tell whether another file includes this source, which may then never be compiled alone."""
    return any(f'{posixpath.basename(source)}"' in each.text for each in files.code.values())


def is_installed(path: str) -> bool:
    """Tell whether a path is that of the system's, a toolkit's or PyTorch's file."""
    return bool(_INSTALLED.search(path) or IN_SYSTEM.search(path))


def files_meant_by(written: str, files: ProjectFiles) -> list[str]:
    """Return the files of that name whose paths have the longest end in common with `written`."""
    if is_installed(written):
        return []
    named = files.named(re.escape(posixpath.basename(written)))
    shared = {name: len(set(path_endings(name)) & set(path_endings(written))) for name in named}
    return [name for name in named if shared[name] == max(shared.values())]


def _has_line(files: ProjectFiles, name: str, line: str) -> bool:
    """Tell whether a file contains a line, ignoring white space and the line's comment."""
    text = files.code[name].text if name in files.code else files.read(name)
    return "".join(_COMMENT.sub("", line).split()) in "".join(text.split())


def removal_of_quoted_line(
    report: BugReport, files: ProjectFiles, suspects: Suspects
) -> Commit | None:
    """Return the commit that took out the line which the error quotes, if the checkout lacks it."""
    place, line = report.output.place, report.output.code
    if place is None or len(line) < _SHORTEST_LINE or "\0" in line + place.file:
        return None
    if suspects.file and _has_line(files, suspects.file, line):
        return None
    # The settings of a stranger's checkout must not make git run a program.
    log = ["log", "-1", "--no-textconv", "--no-ext-diff", "--no-show-signature"]
    # Anchor the pattern at the line's start, so that a commit that comments the line out counts.
    words = re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", line).split()
    pattern = "[[:space:]]*".join(["^", *words])
    path = f"*{posixpath.basename(place.file)}"
    found = git_output(files.folder, *log, "--format=%H %P%n%s", f"-G{pattern}", "--", path) or ""
    commit = re.fullmatch(r"(\w+) (\w+)\n(.*)\n", found)
    return Commit(*commit.groups()) if commit else None


def source_at(commit: str, source: Path, store: Store, target: Path) -> Path:
    """Write the files of a commit into `target`, and return the source's folder there.

    It gets the checkout's submodules, since those of that time would have to be downloaded.
    """
    checkout = read_checkout(store, source)
    target.mkdir(parents=True)
    # With no settings, git has no remote to ask and no filter, such as that of Git LFS, to run.
    variables = git_environment() | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    with store.temporary_folder() as repository:
        run_git_with(variables, store.context.stop, repository, "init", "--bare")
        (repository / "objects/info/alternates").write_bytes(bytes(checkout.objects))
        writing = (f"--work-tree={target.resolve()}", "read-tree", "--reset", "-u", commit)
        run_git_with(variables, store.context.stop, repository, *writing)
    earlier = target / source.relative_to(checkout.top)
    for name in checkout.submodules:
        if (place := inside(earlier, name)) and place.is_dir() and not any(place.iterdir()):
            without_git = shutil.ignore_patterns(".git")
            shutil.copytree(source / name, place, True, without_git, dirs_exist_ok=True)
    return earlier
