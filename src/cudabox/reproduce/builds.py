"""The builds that may show a reported error: the reporter's commands, then the source's own."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from cudabox.logs.faults import tells_of_absence
from cudabox.mend.architectures import refused_in
from cudabox.model.environment import WORK
from cudabox.model.errors import UsageError
from cudabox.project.draft import ALL_ARCHITECTURES, STAND_INS, DraftStep, RecipeDraft
from cudabox.project.files import UNITS, ProjectFiles
from cudabox.project.loose import sources_draft
from cudabox.project.needs import add_needs
from cudabox.project.readers.make import MAKEFILES, Makefile
from cudabox.project.readers.shell import files_run_by, words_of
from cudabox.project.ways import KINDS, ways_to_build
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.environment import SEARCH_PATHS
from cudabox.reproduce.file_first import compiling_first
from cudabox.reproduce.paths import PathMap
from cudabox.reproduce.python import USES_PYTHON, is_about_pytorch, shows_pytorch
from cudabox.reproduce.reading.shell_lines import BUILD_SCRIPT
from cudabox.reproduce.suspects import Suspects, files_meant_by
from cudabox.reproduce.typed import captured_lines, entering, folder_to_type_in, typed_lines

VENV_STEP = "virtual-environment"

_REPORTED = "the report's command"
_MOST_WAYS = 3
# The outermost first: `make` after `cmake` is a part of CMake's build.
_KIND_OF_TOOL = {"setup.py": "python", "cmake": "cmake", "meson": "meson", "make": "make"}
_OLDEST_GPU_OF_TODAY = 75  # an older architecture in an error comes from the build files
# `init` adds these of its own accord, and the reporter's build did without.
_OF_INIT = re.compile(rf" -DCMAKE_CUDA_(ARCHITECTURES={ALL_ARCHITECTURES}|SEPARABLE_\w+=ON)")
_OPTION = re.compile(r"-D(?!.*(/|=native))")  # a path or a GPU is of the reporter's machine
_BUILDS = re.compile(
    rf"\b(g?make|cmake|ninja|meson|nvcc|g\+\+|gcc|pip|setup\.py)\b|\.sh\b|{BUILD_SCRIPT}"
)
_ONLY_CONFIGURES = re.compile(r"(\bcmake (?!--build)|/configure\b)[^&;]*$")
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh)\b")
_ACCESSORY = re.compile(r"(?i)\b(example|sample|test|bench|demo)")
_HAS_GPU = "torch.cuda.is_available()"
_INSTALLS = re.compile(r"\.py\b.* (install|develop)\b|\bpip3? install\b")
# Python's own folder is read-only in a sandbox, and the project's requirements cannot be fetched.
_WRITABLE_PYTHON = (
    "python -m venv --system-site-packages --without-pip $PREFIX",
    r"printf '[easy_install]\nno_deps = 1\n' >$PREFIX/distutils.cfg",
)
_WITHOUT_AN_INDEX = {
    "DIST_EXTRA_CONFIG": "$PREFIX/distutils.cfg",
    "PIP_NO_DEPS": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip takes 0 for "no isolation"
}


@dataclass(frozen=True)
class Build:
    way: RecipeDraft
    guesses: tuple[str, ...] = ()  # none if it is the very command that failed, or the user's
    uses_python: bool = False

    @property
    def is_from_source(self) -> bool:
        return self.way.found != _REPORTED


class Builds:
    def __init__(self, report: BugReport, files: ProjectFiles, suspects: Suspects) -> None:
        self._report = report
        self._files = files
        self._suspects = suspects
        self._phase = report.error.diagnosis.phase if report.error else None

    def likeliest_first(self, command: str | None, to_sandbox: PathMap) -> list[Build]:
        """A `command` of the user's, like a captured one, is the only build."""
        report, files = self._report, self._files
        if command:
            return [self._running([command], "", [])]
        if report.is_capture:
            lines, guesses = captured_lines(report, files, to_sandbox)
            found = [self._running(lines, "", guesses)]
        else:
            lines = typed_lines(report, files, to_sandbox)
            found = list(self._typed(lines))
        is_from_build = report.error is not None and report.error.is_from_build
        runs = [] if is_from_build or _BUILDS.search("\n".join(lines)) else lines
        if report.is_capture and not runs:
            return found
        own = [way for way in self._ways if way.kind not in STAND_INS]
        aimed: dict[tuple[str, ...], RecipeDraft] = {}  # several ways may come to the same commands
        others = [*own[:1], *(each for each in own[1:] if not self._is_aside(each))]
        for way in [each for each in own if self._has_suspect(each)] or others:
            way_there = self._aimed(way, runs)
            aimed.setdefault((way.directory, *_commands(way_there), *way.pip), way_there)
        for way in [*list(aimed.values())[:_MOST_WAYS], *self._file_alone()]:
            guess = f"the build is taken from the source, and not from the report: {way.found}"
            found.append(self._with_python(Build(way, (guess,)), way.directory))
        return found

    @cached_property
    def _ways(self) -> list[RecipeDraft]:
        """Those of `init`, first the ones that compile the reported file with the reported tool."""
        files, suspects, systems = self._files, self._suspects, self._report.output.systems
        found: list[RecipeDraft] = []
        # A traceback names the file that builds last, after those that only import it.
        meant = (files_meant_by(each, files) for each in _SCRIPT.findall(self._report.text))
        scripts = [each[0] for each in meant if len(each) == 1]
        towards = suspects.place or next(reversed(scripts), None)
        # With a kind, a build counts even if its files do not mention CUDA.
        for kind in (*(e for e in systems if e in KINDS), None, "cmake", "make", "script"):
            if kind in (None, *systems) or all(each.kind in STAND_INS for each in found):
                with suppress(UsageError):  # there is no such build
                    found += ways_to_build(files, kind, towards=towards)
        ways: dict[tuple[str, ...], RecipeDraft] = {}
        for way in found:
            # Of two with the same commands the later installs less, which only an import misses.
            key = way.directory, *_commands(way, "configure", "build")
            if key not in ways or self._phase not in ("load", "run"):
                ways[key] = way
        name = posixpath.basename(suspects.hints[0]) if suspects.hints else None
        typed = {word for each in self._report.commands for word in words_of(each.text)}
        shown = [*systems, *(kind for tool, kind in _KIND_OF_TOOL.items() if tool in typed)]

        def rank(way: RecipeDraft) -> tuple[bool, ...]:
            return (
                way.kind in STAND_INS,
                not self._has_suspect(way),
                not set(scripts) & set(way.scripts),
                way.kind not in shown[:1],
                way.directory not in suspects.folders,
                not (name and any(name in files.script(each) for each in way.scripts)),
            )

        return [self._hiding_nothing(way) for way in sorted(ways.values(), key=rank)]

    def _has_suspect(self, way: RecipeDraft) -> bool:
        return any(each.name in self._suspects.hints for each in way.code)

    def _is_aside(self, way: RecipeDraft) -> bool:
        """Tell whether it only builds examples or the like, of which the report has no word."""
        accessory = _ACCESSORY.search(way.directory)
        return accessory is not None and accessory[0].lower() not in self._report.text.lower()

    def _typed(self, lines: Sequence[str]) -> Iterator[Build]:
        """Yield nothing if the lines are only a part of a build, such as `make` before `cmake`."""
        if not lines or (_ONLY_CONFIGURES.search(lines[-1]) and self._phase != "configure"):
            return
        folders = ["", *self._suspects.folders, *(each.directory for each in self._ways)]
        folder = folder_to_type_in(lines, self._files, folders)
        if folder is not None:
            guesses = [
                f"`{each.text}` is from a sentence on line {each.line}, and may not be what failed"
                for each in self._report.commands
                if each.is_advice
            ]
            if folder not in ("", "build"):
                guesses.append(
                    f"the report names no folder for its command, so it runs in {folder}"
                )
            build = self._running([*entering(folder), *lines], folder, guesses)
            yield replace(build, way=self._file_first(build.way))

    def _running(self, lines: Sequence[str], folder: str, guesses: Sequence[str]) -> Build:
        """Return a build of these lines, with what the source's way in that folder needs."""
        way = RecipeDraft("commands", _REPORTED, ())
        # PyTorch is a large download, and an extension elsewhere is none of this folder's business.
        ways = [e for e in self._ways if e.pytorch is None or _are_nested(e.directory, folder)]
        if ways and not self._report.is_capture:
            like = min(ways, key=lambda each: each.directory != folder)
            way = replace(like, kind=way.kind, found=way.found, directory="", takes_switches="")
        steps = [each for each in way.steps if each.name == "samples-headers"]
        error = self._report.error
        has_gpu = self._report.has_driver or "gpu" in self._report.beliefs
        needs_gpu = bool(has_gpu and error and error.may_depend_on_gpu)
        way.steps = [*steps, DraftStep("command", lines, gpu=needs_gpu)]
        return self._with_python(Build(way, tuple(guesses)), folder)

    def _aimed(self, way: RecipeDraft, runs: Sequence[str]) -> RecipeDraft:
        """Return a way that makes what the report shows. `runs` start what has been built."""
        error, line = self._report.error, way.takes_switches
        aimed = self._with_options(way)
        steps = [
            replace(
                step,
                commands=[aimed if line and each == line else each for each in step.commands],
                gpu=step.gpu and bool(error and error.may_depend_on_gpu),
            )
            for step in way.steps
            if step.is_ready
            if not step.gpu or (self._phase in ("load", "run") and not runs)
            if step.name != "import" or not (error and error.is_from_build)
        ]
        if runs:
            steps.append(DraftStep("command", runs, gpu=bool(error and error.may_depend_on_gpu)))
        return self._file_first(replace(way, steps=steps, takes_switches=aimed if line else ""))

    def _file_first(self, way: RecipeDraft) -> RecipeDraft:
        units = self._suspects.units if self._phase == "compile" else ()
        return compiling_first(way, units, self._files) if units else way

    def _goals(self, way: RecipeDraft) -> Sequence[str]:
        top = next(filter(None, (self._files.file_at(way.directory, e) for e in MAKEFILES)), None)
        return Makefile(self._files, top).goals if way.kind == "make" and top else []

    def _with_options(self, way: RecipeDraft) -> str:
        """Return the line that takes options, with the reporter's and those for the file."""
        report, line = self._report, _OF_INIT.sub("", way.takes_switches)
        typed = [word for each in report.commands for word in words_of(each.text)]
        more = [e for e in (*typed, *report.options) if way.kind == "cmake" and _OPTION.match(e)]
        goals = self._goals(way)
        for goal in (e for e in report.output.make_targets[-1:] if e in goals and "." not in e):
            line = " ".join(word for word in line.split(" ") if word not in goals)
            more.append(goal)
        for switch in (each for each in way.switches if not each.is_on):
            subject = re.split("[_-]", switch.name.lower())[-1].removesuffix("s")
            if subject[2:] and subject in posixpath.dirname(self._suspects.place or "").lower():
                more.append(switch.word)
        return " ".join([line, *map(shlex.quote, dict.fromkeys(more))])

    def _file_alone(self) -> Iterator[RecipeDraft]:
        """nvcc on the reported file is the last resort."""
        error, files = self._report.error, self._files
        typed = (word for each in self._report.commands for word in words_of(each.text))
        names = [*self._suspects.hints[:1], *(e for w in typed for e in files_meant_by(w, files))]
        if error and error.diagnosis.kind == "host-compiler":  # nvcc reads its headers for any file
            names += files.named(r".*\.cu")
        units = [files.code[e] for e in names if e.endswith(UNITS) and e in files.code][:1]
        if not (units and error and self._phase == "compile"):
            return
        if refused_in(error.text) or "nvcc fatal" in error.text:  # it is about the build's options
            return
        name, scripts = self._suspects.name, (e for way in self._ways for e in way.scripts)
        is_in_build = name and any(name in files.script(each) for each in scripts)
        if is_in_build and error.diagnosis.kind == "project":  # the real build may define it
            return
        # It may miss any header for want of the build's flags, but for one that a release dropped.
        is_dropped = error.diagnosis.kind == "toolkit" or is_about_pytorch(self._report)
        if is_dropped or not tells_of_absence(error.text):
            way = replace(sources_draft(files, units, None), found=f"nvcc on {units[0].name} alone")
            add_needs(files, way)
            yield way

    def _hiding_nothing(self, way: RecipeDraft) -> RecipeDraft:
        """Take out what `init` adds to make a build pass, where the report is about just that."""
        text = self._report.error_text
        if tells_of_absence(text):
            way.env = {name: each for name, each in way.env.items() if name not in SEARCH_PATHS}
        if re.search(r"\bhelper_\w+\.h\W+No such", text):
            way.steps = [each for each in way.steps if each.name != "samples-headers"]
            way.downloads = []
        # A build that asks the GPU for its architecture got this one from the reporter's.
        refused = refused_in(text)
        if refused.isdigit() and int(refused) >= _OLDEST_GPU_OF_TODAY:
            way.env["CUDAARCHS"] = refused
        return way

    def _with_python(self, build: Build, folder: str) -> Build:
        """A makefile or script may run the Python package's build, and then needs all of that."""
        way, report = build.way, self._report
        command = "\n".join(_commands(way))
        run = [line for e in files_run_by(self._files, command, way.directory) for line in e.lines]
        is_run = any(USES_PYTHON.search(f"{line} ") for line in run)
        package = next((e for e in self._ways if e.kind == "python" or e.pytorch is not None), None)
        names_one = shows_pytorch(report) or re.search(r"setup\.py|\bpip|\bcd \.\.", " ".join(run))
        is_meant = package and (names_one or _are_nested(package.directory, folder))
        if is_run and package and is_meant and way.pytorch is None:
            way = replace(way, pip=package.pip, pytorch=package.pytorch, env=package.env | way.env)
            way.components = [*way.components, *package.components]
            way.scripts = [*way.scripts, *package.scripts]
        installs = is_run and any(map(_INSTALLS.search, run))
        if installs or way.pytorch is not None:  # the scripts of an extension mostly install it
            lines = [*_WRITABLE_PYTHON]
            for script in self._scripts_that_need_a_gpu(way):
                lines.append(f"sed -i 's/{_HAS_GPU}/True/g' {shlex.quote(f'{WORK}/{script}')}")
                guess = f"{script} is told that PyTorch sees a GPU"
                build = replace(build, guesses=(*build.guesses, guess))
            steps = [DraftStep(VENV_STEP, lines), *way.steps]
            way = replace(way, steps=steps, env=way.env | _WITHOUT_AN_INDEX)
        is_named = installs or (is_run and (report.value("python") or shows_pytorch(report)))
        is_used = is_named or USES_PYTHON.search(f"{command} ") or way.pytorch is not None
        return replace(build, way=way, uses_python=bool(is_used or way.pip))

    def _scripts_that_need_a_gpu(self, way: RecipeDraft) -> list[str]:
        """Return those that would leave out the CUDA code, if the reporter's build came to it."""
        is_cuda = any(each.endswith(".cu") for each in self._suspects.hints[:1])
        has_run_nvcc = is_cuda or re.search(r"\bnvcc(' failed| fatal| .* -c )", self._report.text)
        if self._phase not in ("compile", "link") or self._report.is_capture or not has_run_nvcc:
            return []
        is_forced = any("FORCE" in name for name in way.env)
        return [e for e in way.scripts if _HAS_GPU in self._files.script(e) and not is_forced]


def _are_nested(one: str, other: str) -> bool:
    return posixpath.commonpath([one, other]) in (one, other)


def _commands(way: RecipeDraft, *names: str) -> list[str]:
    return [line for e in way.steps if e.name in names or not names for line in e.commands]
