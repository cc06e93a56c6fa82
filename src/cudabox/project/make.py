"""For `cudabox init`: draft the steps of a project that builds with Make or the autotools.

A `Switch` is a variable that `init --try` may flip, by adding a word to the line `takes_switches`.
"""

import posixpath
import re
import stat
from collections.abc import Iterator
from functools import partial
from itertools import chain

from cudabox.project.draft import (
    DraftStep,
    RecipeDraft,
    Start,
    Switch,
    as_command,
    as_path,
    is_cuda_switch,
    run_step,
    unset_architectures,
)
from cudabox.project.files import ProjectFiles
from cudabox.project.readers.make import INCLUDE, MAKE_FILES, MAKEFILES, Makefile

_AUTOTOOLS_FILES = (
    r"configure(\.ac|\.in)?|.*\.(am|mk)|(Makefile|Rules)\..*|(?!aclocal|lt|libtool).*\.m4"
)
_NO_BUILD = re.compile(r"(?i).*(clean|install|run|check|doc|profil|win|mac|hip|debug)|.*[$()]")
_COMPILES_CUDA = re.compile(r"(?i)nvcc|\.cu\b")
_YES = "(?i:1|y|yes|on|true)"
# Such as Makefile.cuda, but not Makefile.win or Makefile.common.
_VARIANT_MAKEFILE = re.compile(r"(?i)makefile.(?!.*(win|mac|osx|conf|common|inc|def|rule|bak|old))")
_ON_FOR_OFF = {"0": "1", "n": "y", "no": "yes", "off": "on", "false": "true"}
# An option with such a word may name CUDA, but does not turn it on.
_TUNING_WORD = re.compile(
    r"(?i)(\b|_)(no[_-]|disable|without|skip|debug|fast|prof|static|arch|aware)"
)


def _has_build_output(project: ProjectFiles, under: str) -> bool:
    """Whether the folder has output of an earlier build, which make would take as up to date."""
    for name in project.named(r"[^.]*|.*\.(o|lo|so|out|exe|x|bin|ptx|cubin|fatbin)", under):
        if name.endswith((".lo", ".ptx", ".fatbin")) or project.content(name, 4) == b"\x7fELF":
            return True
    return False


def make_files(project: ProjectFiles, top: str) -> list[str]:
    """Return the files of the build that starts at `top`, or none if it is only a fragment."""
    directory, name = posixpath.split(top)
    default = _first_file(project, directory, *MAKEFILES)
    if top == default:
        return project.named(MAKE_FILES, directory)
    if not _VARIANT_MAKEFILE.match(name) or (default and name in project.script(default)):
        return []
    return [top] if Makefile(project, top).goals else []


def _first_file(project: ProjectFiles, directory: str, *names: str) -> str | None:
    return next(filter(None, (project.file_at(directory, name) for name in names)), None)


def _goals(makefile: Makefile) -> list[str]:
    """Return one or two goal lists for make that likely compile CUDA. "" is the default goal."""

    def text_of(goal: str) -> str:
        rules = makefile.reached_from(goal).values()
        return " ".join(word for rule in rules for word in (*rule.needs, rule.commands))

    if not makefile.goals:
        return [""]
    default = makefile.goals[0]
    if "all" in makefile.rules and "." in default:  # the first rule is for a single file
        return ["all"]
    build_only = _build_only_targets(makefile, default)
    if build_only and build_only != [default]:
        return [" ".join(build_only), ""]
    if _COMPILES_CUDA.search(text_of(default)):
        return [""]
    reached = makefile.reached_from(default)
    cuda_goals = [
        goal
        for goal in makefile.goals
        if goal not in reached and "." not in goal and not _NO_BUILD.match(goal)
        if re.search(r"(?i)cuda|gpu", goal) or _COMPILES_CUDA.search(text_of(goal))
    ]
    if not cuda_goals:
        return [""]
    best = min(cuda_goals, key=lambda goal: (not re.search(r"(?i)cuda|gpu|^all$", goal), len(goal)))
    # The default goal still goes first if it may run nvcc in a way that is not visible here.
    has_opaque_target = re.search(r"\$|\.(o|ptx|cubin)\b", " ".join(reached))
    runs_other_build = re.search(r"(?i)\bg?make\b|\.sh\b", text_of(default))
    return ["", best] if has_opaque_target or runs_other_build else [best, ""]


def _build_only_targets(makefile: Makefile, goal: str) -> list[str]:
    """Return targets that build the goal's programs without running them, which needs a GPU."""
    programs = "|".join(map(re.escape, makefile.programs(goal)))
    run = re.compile(rf"(?m)^\s*[@-]*\./({programs})(\s|$)")

    def runs_program(target: str) -> bool:
        return any(run.search(rule.commands) for rule in makefile.reached_from(target).values())

    reached = makefile.reached_from(goal)
    running = [target for target in reached if runs_program(target)]
    if not running or any(" -o" in reached[each].commands for each in running):
        return [goal]  # nothing is run, or one rule both builds and runs
    needs = dict.fromkeys(need for each in running for need in reached[each].needs)
    return [each for each in needs if each not in running and each in makefile.rules]


def _switches(makefile: Makefile) -> Iterator[Switch]:
    """Yield the on/off variables, as in `ifdef A` or `ifeq ($(A),1)`. CUDA's count as off."""
    test = rf"(?m)^\s*(?:ifdef\s+(\w+)|ifeq\s*\(\s*\$[({{](\w+)[)}}]\s*,\s*({_YES})\s*\))"
    tests = re.findall(test, makefile.script)
    tested = {defined or compared for defined, compared, _ in tests}
    # `USE_CUDA = 0` is a switch even with no such test: another makefile may test it.
    for name, off in makefile.variables.items():
        on = _ON_FOR_OFF.get(off.lower())
        if on and is_cuda_switch(name) and not _TUNING_WORD.search(name) and name not in tested:
            yield Switch(name, False, f"{name}={on.upper() if off.isupper() else on}")
    for defined, compared, value in dict.fromkeys(tests):
        name = defined or compared
        default = makefile.variables.get(name, "")
        is_on = (bool(default) if defined else default == value) and not is_cuda_switch(name)
        yield Switch(name, is_on, f"{name}=" if is_on else f"{name}={value or 1}")


def _back_ends(makefile: Makefile) -> list[str]:
    """Return an argument such as BACKEND=cuda for each test such as `ifeq ($(BACKEND),cuda)`."""
    compared = r"(?m)^\s*(?:else\s+)?ifeq\s*\(\s*\$[({](\w+)[)}]\s*,\s*((?i:cuda|nvidia))\s*\)"
    return [f"{name}={value}" for name, value in re.findall(compared, makefile.script)]


def _copied_settings(project: ProjectFiles, start: Start) -> Iterator[str]:
    """Yield a command such as `cp config.mk.example config.mk` for each missing include."""
    for name in INCLUDE.findall(project.script(start.top)):
        examples = (f"{name}.{each}" for each in ("example", "template", "sample", "default"))
        example = next((each for each in examples if project.file_at(start.directory, each)), None)
        if example and not project.file_at(start.directory, name):
            yield f"cp {as_path(example)} {as_path(name)}"


def make_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    makefile, name = Makefile(project, start.top), posixpath.basename(start.top)
    switches = list(_switches(makefile))
    words = ["make"] if name in MAKEFILES else ["make", "-f", as_path(name)]
    words += [each.word for each in switches if is_cuda_switch(each.name)] + _back_ends(makefile)
    assignment = r"(?m)\bNAME\s*[:?+!]?=|\b(foreach|for)\s+NAME\b"
    words += unset_architectures(makefile.script, assignment)
    make = " ".join(dict.fromkeys(words))
    for goal in _goals(makefile):
        draft = start.new_draft(f", with the goal `{goal}`" if goal else "")
        commands, why = list(_copied_settings(project, start)), ""
        draft.takes_switches = " ".join([make, *map(as_path, goal.split())])
        draft.switches = [each for each in switches if not is_cuda_switch(each.name)]
        if _has_build_output(project, draft.directory):
            draft.takes_switches += " --always-make"
            why = "An earlier build's files do not count."
            if project.named(r".*\.d", draft.directory):  # they may name another machine's headers
                commands.append("find . -type f -name '*.d' -delete")
        draft.steps.append(DraftStep("build", [*commands, draft.takes_switches], why))
        targets = goal.split() or makefile.goals[:1]
        programs = list(dict.fromkeys(chain(*map(makefile.programs, targets))))
        tests = [e for e in ("check", "test", "run") if e in makefile.rules and e not in programs]
        if tests and goal in ("", "all"):  # a project's tests are for what it builds by default
            step = "run" if tests[0] == "run" else "test"
            draft.steps.append(DraftStep(step, [f"{make} {tests[0]}"], gpu=True))
        else:
            mains = [each for each in draft.code if each.defines("main")]
            draft.steps += run_step([as_command(each) for each in programs], mains)
        yield draft


def autotools_files(project: ProjectFiles, top: str) -> list[str]:
    return project.named(_AUTOTOOLS_FILES, posixpath.dirname(top))


def autotools_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = start.new_draft()
    find = partial(_first_file, project, draft.directory)
    configure, automake = find("configure"), find("Makefile.am")
    template = find("configure.ac", "configure.in")
    # Do not analyse a generated `configure`: it mentions every tool that autoconf knows.
    draft.scripts = [each for each in draft.scripts if each != configure or not template]
    script = "\n".join(map(project.script, draft.scripts))
    commands, why, command = [], "", "./configure"
    if find("config.status", "config.cache"):
        commands.append("find . \\( -name .deps -o -name config.cache \\) -prune -exec rm -r {} +")
        why = "An earlier build's files do not count."
    if configure:
        is_executable = (project.folder / configure).stat().st_mode & stat.S_IXUSR
        command = command if is_executable else "bash configure"
        draft.generated = [configure] if template else []
    else:
        commands.append("autoreconf --force --install")
    draft.takes_switches = " ".join([command, *_cuda_options(script)])
    commands.append(draft.takes_switches)
    make = "make"
    if automake and configure:  # or a checkout's mtimes would make `make` rerun the autotools
        make += " ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=:"
    commands += [f"{make} clean"] if _has_build_output(project, draft.directory) else []
    draft.steps.append(DraftStep("configure", commands, why))
    draft.steps.append(DraftStep("build", [f"{make} -j$JOBS" if automake else make]))
    makefile = Makefile(project, automake or find("Makefile.in") or start.top)
    if re.search(r"(?m)^TESTS\s*\+?=", script) or {"check", "check-local"} & {*makefile.rules}:
        draft.steps.append(DraftStep("test", [f"{make} check"], gpu=True))
    else:
        programs = [each for goal in makefile.goals[:1] for each in makefile.programs(goal)]
        if automake:
            listed = (makefile.variables.get(f"{each}_PROGRAMS", "") for each in ("bin", "noinst"))
            programs = [e for e in " ".join(listed).split() if re.fullmatch(r"[\w./-]+", e)]
        mains = [each for each in draft.code if each.defines("main")]
        draft.steps += run_step([as_command(each) for each in dict.fromkeys(programs)], mains)
    yield draft


def _cuda_options(script: str) -> list[str]:
    """Return configure's options that turn CUDA on, such as --with-cuda=$CUDA_HOME."""
    option = r"(?:AC_ARG_(WITH|ENABLE)\(\s*\[?|--(with|enable)-)([\w-]+)"
    options = {}
    for in_macro, in_flag, name in re.findall(option, script):
        kind, name = in_flag or in_macro.lower(), name.replace("_", "-")
        if kind == "enable" and is_cuda_switch(name):
            options[f"--enable-{name}"] = ""
        elif kind == "with" and re.fullmatch(r"cuda(-(path|dir|root|home|prefix|toolkit))?", name):
            # The help shows --with-cuda=DIR or --with-cuda[=DIR]. @<:@ is autoconf's `[`.
            takes_path = name != "cuda" or re.search(r"--with-cuda(=|\[+=|@<:@=)(?!yes|no)", script)
            options[f"--with-{name}"] = "=$CUDA_HOME" if takes_path or "withval/" in script else ""
    # If no --enable was found, accept one that ends in "cuda" or whose help text names CUDA.
    for name, text in re.findall(r"AC_ARG_ENABLE\(\s*\[?([\w-]+)([^)]*)", script):
        is_switch = name.endswith("cuda") or (not options and re.search("(?i)cuda", name + text))
        if (
            is_switch
            and not _TUNING_WORD.search(name)
            and not any("--enable" in e for e in options)
        ):
            options[f"--enable-{name.replace('_', '-')}"] = ""
    return [option + value for option, value in options.items()]
