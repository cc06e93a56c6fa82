"""Choose the builds that `cudabox repro` runs: the reporter's commands, then the source's own.

A `Build` wraps a method: the steps and dependencies (`RecipeDraft`) that `cudabox init` finds in
the source, or that are made from typed commands. STAND_INS are methods that cudabox makes up for a
source with no build files. `takes_switches` is the line of a method that accepts options.
"""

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
from cudabox.model.wording import listed
from cudabox.project.draft import ALL_ARCHITECTURES, STAND_INS, DraftStep, RecipeDraft
from cudabox.project.files import UNITS, ProjectFiles
from cudabox.project.loose import sources_draft
from cudabox.project.needs import add_needs
from cudabox.project.python import OLD_CMAKE
from cudabox.project.readers.make import MAKEFILES, Makefile
from cudabox.project.readers.shell import files_run_by, words_of
from cudabox.project.ways import KINDS, ways_to_build
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.environment import SEARCH_PATHS
from cudabox.reproduce.file_first import FILE_STEP, TARGET_STEP, compiling_first, linking_first
from cudabox.reproduce.paths import PathMap
from cudabox.reproduce.python import USES_PYTHON, is_about_pytorch, shows_pytorch
from cudabox.reproduce.reading.shell_lines import BUILD_SCRIPT
from cudabox.reproduce.suspects import Suspects, files_meant_by
from cudabox.reproduce.typed import captured_lines, entering, folder_to_type_in, typed_lines

VENV_STEP = "virtual-environment"
# cudabox adds these steps to a build, so they are not shown as its commands.
ADDED_STEPS = (FILE_STEP, TARGET_STEP, VENV_STEP)

# `cmake ..`, `$(CMAKE) ..` or `./configure`, but not `rm CMakeCache.txt` or `-C cmake-build`.
_RUNS_A_GENERATOR = re.compile(r"(?<![\w.-])(cmake3?|CMAKE(_COMMAND)?|configure)(?![\w./-])")
_REPORTED = "the report's command"
_MOST_METHODS = 3
# The outermost first: `make` after `cmake` is a part of CMake's build.
_KIND_OF_TOOL = {"setup.py": "python", "cmake": "cmake", "meson": "meson", "make": "make"}
_OLDEST_GPU_OF_TODAY = 75  # an older architecture in an error comes from the build files
# `init` adds these of its own accord, and the reporter's build did without.
_ADDED_BY_INIT = re.compile(rf" -DCMAKE_CUDA_(ARCHITECTURES={ALL_ARCHITECTURES}|SEPARABLE_\w+=ON)")
# A whole -D option, unless it names a path, a variable or `native`.
_OPTION = re.compile(r"-D(?!.*([/$]|=native))[^=]+=")
_CUT_OFF = re.compile(r"\bcmake\b[^&;|\n]* -D ?[\w:]*$", re.MULTILINE)
# In place of `bash -e`: it runs the whole script, and then fails if any of its commands did.
_FAILS_AT_THE_END = """bash -c 'trap "trap \\"exit 1\\" EXIT" ERR; . "$0"' ./"""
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
    method: RecipeDraft
    guesses: tuple[str, ...] = ()  # its assumptions; none for a command known to have failed
    uses_python: bool = False

    @property
    def is_from_source(self) -> bool:
        return self.method.found != _REPORTED


class Builds:
    def __init__(self, report: BugReport, files: ProjectFiles, suspects: Suspects) -> None:
        self._report = report
        self._files = files
        self._suspects = suspects
        typed = (each.text.replace(" -D ", " -D") for each in report.commands)
        self._typed_words = [word for each in typed for word in words_of(each)]
        self._may_need_gpu = report.error is not None and report.error.may_depend_on_gpu
        self._phase = report.error.diagnosis.phase if report.error else None

    def likeliest_first(self, command: str | None, to_sandbox: PathMap) -> list[Build]:
        """Return the builds to try. With --command or a captured build, there is only one."""
        report, files = self._report, self._files
        if command:
            return [self._from_lines([command], "", [])]
        if report.is_capture:
            lines, guesses = captured_lines(report, files, to_sandbox)
            found = [self._from_lines(lines, "", guesses)]
        else:
            lines = typed_lines(report, files, to_sandbox)
            found = list(self._from_typed_lines(lines))
        # If the report only runs a program, its lines go after a build taken from the source.
        is_from_build = report.error is not None and report.error.is_from_build
        runs = [] if is_from_build or _BUILDS.search("\n".join(lines)) else lines
        if report.is_capture and not runs:
            return found
        real = [method for method in self._methods if method.kind not in STAND_INS]
        distinct: dict[tuple[str, ...], RecipeDraft] = {}  # by commands, to drop duplicates
        # Prefer methods that compile a blamed file. Failing that, take all but unrelated examples.
        others = [*real[:1], *(each for each in real[1:] if not self._is_unrelated(each))]
        for method in [each for each in real if self._has_suspect(each)] or others:
            trimmed = self._trimmed(method, runs)
            distinct.setdefault((method.directory, *_commands(trimmed), *method.pip), trimmed)
        for method in [*list(distinct.values())[:_MOST_METHODS], *self._file_alone()]:
            guess = f"the build is taken from the source, and not from the report: {method.found}"
            found.append(self._with_python(Build(method, (guess,)), method.directory))
        return found

    @cached_property
    def _methods(self) -> list[RecipeDraft]:
        """The methods that `init` finds, first those that build the reported file with its tool."""
        files, suspects, systems = self._files, self._suspects, self._report.output.systems
        found: list[RecipeDraft] = []
        # A traceback names the file that builds last, after those that only import it.
        meant = (files_meant_by(each, files) for each in _SCRIPT.findall(self._report.text))
        scripts = [each[0] for each in meant if len(each) == 1]
        towards = suspects.place or next(reversed(scripts), None)
        # Given a kind, `ways_to_build` also accepts build files that do not mention CUDA.
        for kind in (*(e for e in systems if e in KINDS), None, "cmake", "make", "script"):
            if kind in (None, *systems) or all(each.kind in STAND_INS for each in found):
                with suppress(UsageError):  # there is no such build
                    found += ways_to_build(files, kind, towards=towards)
        methods: dict[tuple[str, ...], RecipeDraft] = {}
        for method in found:
            # Of two duplicates the later installs less, which matters only at run time.
            key = method.directory, *_commands(method, "configure", "build")
            if key not in methods or self._phase not in ("load", "run"):
                methods[key] = method
        name = posixpath.basename(suspects.hints[0]) if suspects.hints else None
        typed_kinds = (kind for tool, kind in _KIND_OF_TOOL.items() if tool in self._typed_words)
        shown = [*systems, *typed_kinds]

        def rank(method: RecipeDraft) -> tuple[bool, ...]:
            return (
                method.kind in STAND_INS,
                not self._has_suspect(method),
                not set(scripts) & set(method.scripts),
                method.kind not in shown[:1],
                method.directory not in suspects.folders,
                not set(scripts) & set(method.scripts[:1]),  # another may only call that script
                not (name and any(name in files.script(each) for each in method.scripts)),
            )

        return [self._without_workarounds(method) for method in sorted(methods.values(), key=rank)]

    def _has_suspect(self, method: RecipeDraft) -> bool:
        return any(each.name in self._suspects.hints for each in method.code)

    def _is_unrelated(self, method: RecipeDraft) -> bool:
        """Tell whether a method only builds examples or tests that the report does not mention."""
        accessory = _ACCESSORY.search(method.directory)
        return accessory is not None and accessory[0].lower() not in self._report.text.lower()

    def _from_typed_lines(self, lines: Sequence[str]) -> Iterator[Build]:
        """Yield the build of the typed lines, unless they are only a part of a build."""
        if not lines:
            return
        is_part = _ONLY_CONFIGURES.search(lines[-1]) or _CUT_OFF.search("\n".join(lines))
        if is_part and self._phase != "configure":
            return
        folders = ["", *self._suspects.folders, *(each.directory for each in self._methods)]
        folder = folder_to_type_in(lines, self._files, folders)
        if folder is not None and not self._is_another_makefile(lines, folder):
            guesses = [
                f"`{each.text}` is from a sentence on line {each.line}, and may not be what failed"
                for each in self._report.commands
                if each.is_advice
            ]
            if folder not in ("", "build"):
                guess = f"the report names no folder for its command, so it runs in {folder}"
                guesses.append(guess)
            build = self._from_lines([*entering(folder), *lines], folder, guesses)
            yield replace(build, method=self._file_first(build.method))

    def _is_another_makefile(self, lines: Sequence[str], folder: str) -> bool:
        """Tell whether the reporter's make ran CMake's makefile, and would run another one here."""
        run = files_run_by(self._files, "\n".join(lines), folder)
        is_cmakes = self._report.output.systems[:1] == ("cmake",)
        may_generate = any(_RUNS_A_GENERATOR.search(e) for file in run for e in file.lines)
        has_cmake = any(each.kind == "cmake" for each in self._methods)
        return is_cmakes and has_cmake and any(e.is_makefile for e in run) and not may_generate

    def _from_lines(self, lines: Sequence[str], folder: str, guesses: Sequence[str]) -> Build:
        """Return a build of these lines, with the dependencies of the source's method there."""
        method = RecipeDraft("commands", _REPORTED, ())
        # PyTorch is a large download, so ignore an extension in an unrelated folder.
        nearby = [e for e in self._methods if e.pytorch is None or _are_nested(e.directory, folder)]
        if nearby and not self._report.is_capture:
            base = min(nearby, key=lambda each: each.directory != folder)
            method = replace(base, kind="commands", found=_REPORTED, directory="")
            method.takes_switches = ""
        steps = [each for each in method.steps if each.name == "samples-headers"]
        has_gpu = self._report.has_driver or "gpu" in self._report.beliefs
        needs_gpu = bool(has_gpu) and self._may_need_gpu
        method.steps = [*steps, DraftStep("command", lines, gpu=needs_gpu)]
        return self._with_python(Build(method, tuple(guesses)), folder)

    def _trimmed(self, method: RecipeDraft, runs: Sequence[str]) -> RecipeDraft:
        """Trim a method to the steps and options that lead to the error. `runs` are added last."""
        error, line = self._report.error, method.takes_switches
        new_line, steps = self._with_options(method), []
        keeps_gpu_steps = self._phase in ("load", "run") and not runs
        for step in method.steps:
            is_needless_import = step.name == "import" and error and error.is_from_build
            if not step.is_ready or is_needless_import or (step.gpu and not keeps_gpu_steps):
                continue
            commands = [new_line if line and each == line else each for each in step.commands]
            steps.append(replace(step, commands=commands, gpu=step.gpu and self._may_need_gpu))
        if runs:
            steps.append(DraftStep("command", runs, gpu=self._may_need_gpu))
        method = replace(method, steps=steps, takes_switches=new_line if line else "")
        return self._file_first(method)

    def _file_first(self, method: RecipeDraft) -> RecipeDraft:
        if self._phase == "link" and (target := self._report.output.cmake_target):
            return linking_first(method, target) if method.kind == "cmake" else method
        units = self._suspects.units if self._phase == "compile" else ()
        return compiling_first(method, units, self._files) if units else method

    def _goals(self, method: RecipeDraft) -> Sequence[str]:
        makefiles = (self._files.file_at(method.directory, each) for each in MAKEFILES)
        top = next(filter(None, makefiles), None)
        return Makefile(self._files, top).goals if method.kind == "make" and top else []

    def _with_options(self, method: RecipeDraft) -> str:
        """Return the line that takes options, with the reporter's options and failed goal."""
        report, line = self._report, _ADDED_BY_INIT.sub("", method.takes_switches)
        words = [*self._typed_words, *report.options]
        more = [each for each in words if method.kind == "cmake" and _OPTION.match(each)]
        goals, folder = self._goals(method), posixpath.dirname(self._suspects.place or "").lower()
        for goal in (e for e in report.output.make_targets[-1:] if e in goals and "." not in e):
            line = " ".join(word for word in line.split(" ") if word not in goals)
            more.append(goal)
        for switch in (each for each in method.switches if not each.is_on):
            # Turn on BUILD_TESTS, for example, if the reported file is under tests/.
            subject = re.split("[_-]", switch.name.lower())[-1].removesuffix("s")
            if len(subject) > 2 and subject in folder:
                more.append(switch.word)
        return " ".join([line, *map(shlex.quote, dict.fromkeys(more))])

    def _file_alone(self) -> Iterator[RecipeDraft]:
        """Yield the last resort: nvcc on the reported file alone, if that can show the error."""
        error, files = self._report.error, self._files
        typed = (each for word in self._typed_words for each in files_meant_by(word, files))
        names = [*self._suspects.hints[:1], *typed]
        if error and error.diagnosis.kind == "host-compiler":  # nvcc reads its headers for any file
            names += files.named(r".*\.cu")
        units = [files.code[e] for e in names if e.endswith(UNITS) and e in files.code][:1]
        if not (units and error and self._phase == "compile"):
            return
        if refused_in(error.text) or "nvcc fatal" in error.text:  # it is about the build's options
            return
        name, scripts = self._suspects.name, (e for method in self._methods for e in method.scripts)
        is_in_build = name and any(name in files.script(each) for each in scripts)
        if is_in_build and error.diagnosis.kind == "project":  # the real build may define it
            return
        # Without the build's flags any header may be missing. That counts only if a release of
        # CUDA or PyTorch has dropped the header.
        is_dropped = error.diagnosis.kind == "toolkit" or is_about_pytorch(self._report)
        if is_dropped or not tells_of_absence(error.text):
            # With the report's other failing files, so that a patch mends them all.
            names = list(dict.fromkeys([units[0].name, *self._suspects.others]))
            method = sources_draft(files, [files.code[e] for e in names if e in files.code], None)
            if not set(names) <= {each.name for each in method.code}:  # it has left one out
                names, method = names[:1], sources_draft(files, units, None)
            method = replace(method, found=f"nvcc on {listed(names)} alone")
            add_needs(files, method)
            yield method

    def _without_workarounds(self, method: RecipeDraft) -> RecipeDraft:
        """Remove what `init` adds to make a build pass, if that would hide the error."""
        text = self._report.error_text
        if tells_of_absence(text):
            method.env = {k: v for k, v in method.env.items() if k not in SEARCH_PATHS}
        if re.search(r"\bhelper_\w+\.h\W+No such", text):
            method.steps = [each for each in method.steps if each.name != "samples-headers"]
            method.downloads = []
        if "CMake" in text:
            method.pip = ["cmake" if each == OLD_CMAKE else each for each in method.pip]
        # The reporter's script went on past errors. Most reported errors could be a mere result of
        # an earlier one here, but not a missing compiler.
        if method.kind == "script" and self._report.lacks_a_compiler:
            method.steps = [
                replace(e, commands=[c.replace("bash -e ", _FAILS_AT_THE_END) for c in e.commands])
                for e in method.steps
            ]
        # A recent architecture in the error probably came from the reporter's GPU, so set it.
        refused = refused_in(text)
        if refused.isdigit() and int(refused) >= _OLDEST_GPU_OF_TODAY:
            method.env["CUDAARCHS"] = refused
        return method

    def _with_python(self, build: Build, folder: str) -> Build:
        """Add Python and its packages if the build runs Python, directly or through a script."""
        method, report = build.method, self._report
        command = "\n".join(_commands(method))
        scripts = files_run_by(self._files, command, method.directory)
        script_lines = [line for script in scripts for line in script.lines]
        runs_python = any(USES_PYTHON.search(f"{line} ") for line in script_lines)
        package = self._python_package(script_lines, folder) if runs_python else None
        if package and method.pytorch is None:
            method = replace(method, pip=package.pip, pytorch=package.pytorch)
            method.env = package.env | method.env
            method.components = [*method.components, *package.components]
            method.scripts = [*method.scripts, *package.scripts]
        installs = runs_python and any(map(_INSTALLS.search, script_lines))
        if installs or method.pytorch is not None:  # the scripts of an extension mostly install it
            lines = [*_WRITABLE_PYTHON]
            for script in self._scripts_that_need_a_gpu(method):
                lines.append(f"sed -i 's/{_HAS_GPU}/True/g' {shlex.quote(f'{WORK}/{script}')}")
                guess = f"{script} is told that PyTorch sees a GPU"
                build = replace(build, guesses=(*build.guesses, guess))
            steps = [DraftStep(VENV_STEP, lines), *method.steps]
            method = replace(method, steps=steps, env=method.env | _WITHOUT_AN_INDEX)
        is_reported = runs_python and (report.value("python") or shows_pytorch(report))
        has_packages = method.pip or method.pytorch is not None
        is_used = installs or is_reported or has_packages or USES_PYTHON.search(f"{command} ")
        return replace(build, method=method, uses_python=bool(is_used))

    def _python_package(self, script_lines: Sequence[str], folder: str) -> RecipeDraft | None:
        """Return the source's Python package, if these scripts in `folder` seem to build it."""
        packages = [e for e in self._methods if e.kind == "python" or e.pytorch is not None]
        if not packages:
            return None
        is_named = re.search(r"setup\.py|\bpip|\bcd \.\.", " ".join(script_lines))
        is_near = _are_nested(packages[0].directory, folder)
        return packages[0] if is_named or is_near or shows_pytorch(self._report) else None

    def _scripts_that_need_a_gpu(self, method: RecipeDraft) -> list[str]:
        """Return the scripts that skip CUDA code without a GPU, if the reporter's ran nvcc."""
        is_cuda = any(each.endswith(".cu") for each in self._suspects.hints[:1])
        has_run_nvcc = is_cuda or re.search(r"\bnvcc(' failed| fatal| .* -c )", self._report.text)
        if self._phase not in ("compile", "link") or self._report.is_capture or not has_run_nvcc:
            return []
        is_forced = any("FORCE" in name for name in method.env)
        return [e for e in method.scripts if _HAS_GPU in self._files.script(e) and not is_forced]


def _are_nested(one: str, other: str) -> bool:
    return posixpath.commonpath([one, other]) in (one, other)


def _commands(method: RecipeDraft, *names: str) -> list[str]:
    return [line for e in method.steps if e.name in names or not names for line in e.commands]
