"""Projects of Make and of the autotools."""

import posixpath
import re
import stat
from collections.abc import Iterator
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
_ON_FOR_OFF = {"0": "1", "n": "y", "no": "yes", "off": "on", "false": "true"}
# An option with such a word may name CUDA, but does not turn it on.
_TUNES = re.compile(r"(?i)(\b|_)(no[_-]|disable|without|skip|debug|fast|prof|static|arch|aware)")


def _is_built(project: ProjectFiles, under: str) -> bool:
    """Whether an earlier build's files are there, which make would take as done."""
    for name in project.named(r"[^.]*|.*\.(o|lo|so|out|exe|x|bin|ptx|cubin|fatbin)", under):
        if name.endswith((".lo", ".ptx", ".fatbin")) or project.content(name, 4) == b"\x7fELF":
            return True
    return False


def make_files(project: ProjectFiles, top: str) -> list[str]:
    """A build begins at a folder's makefile, or at one such as Makefile.cuda that it leaves out."""
    directory, name = posixpath.split(top)
    usual = next(filter(None, (project.file_at(directory, each) for each in MAKEFILES)), None)
    if top == usual:
        return project.named(MAKE_FILES, directory)
    is_its_own = re.match(
        r"(?i)makefile.(?!.*(win|mac|osx|conf|common|inc|def|rule|bak|old))", name
    )
    if not is_its_own or (usual and name in project.script(usual)):
        return []
    return [top] if Makefile(project, top).goals else []


def _goals(makefile: Makefile) -> list[str]:
    """Return one or two ways to call make that likely compile CUDA, each as its goals, if any."""

    def text_of(goal: str) -> str:
        rules = makefile.reached_from(goal).values()
        return " ".join(word for rule in rules for word in (*rule.needs, rule.commands))

    if not makefile.goals:
        return [""]
    default = makefile.goals[0]
    # A rule for one object may stand before the one for everything.
    if "all" in makefile.rules and "." in default:
        return ["all"]
    if (builds := _without_its_runs(makefile, default)) not in ([], [default]):
        return [" ".join(builds), ""]
    reached = makefile.reached_from(default)
    others = [
        goal
        for goal in makefile.goals
        if goal not in reached and "." not in goal and not _NO_BUILD.match(goal)
        if re.search(r"(?i)cuda|gpu", goal) or _COMPILES_CUDA.search(text_of(goal))
    ]
    others.sort(key=lambda goal: (not re.search(r"(?i)cuda|gpu|^all$", goal), len(goal)))
    if _COMPILES_CUDA.search(text_of(default)):
        return [""]
    # Objects, computed names and other builds may well come from nvcc, though no rule says so.
    is_open = re.search(r"\$|\.(o|ptx|cubin)\b", " ".join(reached))
    is_open = is_open or re.search(r"(?i)\bg?make\b|\.sh\b", text_of(default))
    return ["", *others[:1]] if is_open or not others else [others[0], ""]


def _without_its_runs(makefile: Makefile, goal: str) -> list[str]:
    """Return the targets that build what a goal builds, and start none of its programs."""
    programs = "|".join(map(re.escape, makefile.programs(goal)))
    start = re.compile(rf"(?m)^\s*[@-]*\./({programs})(\s|$)")

    def starts_one(target: str) -> bool:
        return any(start.search(each.commands) for each in makefile.reached_from(target).values())

    reached = makefile.reached_from(goal)
    running = [target for target in reached if starts_one(target)]
    if not running or any(" -o" in reached[each].commands for each in running):
        return [goal]  # the rule that starts a program also builds
    needs = dict.fromkeys(need for each in running for need in reached[each].needs)
    return [each for each in needs if each not in running and each in makefile.rules]


def _switches(makefile: Makefile) -> Iterator[Switch]:
    tested = rf"(?m)^\s*(?:ifdef\s+(\w+)|ifeq\s*\(\s*\$[({{](\w+)[)}}]\s*,\s*({_YES})\s*\))"
    found = re.findall(tested, makefile.script)
    # The test of a setting may have another form, or be in the makefile of another folder.
    for name, off in makefile.variables.items():
        on = _ON_FOR_OFF.get(off.lower())
        if on and is_cuda_switch(name) and not _TUNES.search(name) and name not in chain(*found):
            yield Switch(name, False, f"{name}={on.upper() if off.isupper() else on}")
    for defined, compared, value in dict.fromkeys(found):
        name = defined or compared
        default = makefile.variables.get(name, "")
        is_on = (bool(default) if defined else default == value) and not is_cuda_switch(name)
        yield Switch(name, is_on, f"{name}=" if is_on else f"{name}={value or 1}")


def _back_ends(makefile: Makefile) -> list[str]:
    compared = r"(?m)^\s*(?:else\s+)?ifeq\s*\(\s*\$[({](\w+)[)}]\s*,\s*((?i:cuda|nvidia))\s*\)"
    return [f"{name}={value}" for name, value in re.findall(compared, makefile.script)]


def _copied_settings(project: ProjectFiles, start: Start) -> Iterator[str]:
    """Yield the commands that make the settings which a user is to copy from an example."""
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
    is_set = r"(?m)\bNAME\s*[:?+!]?=|\b(foreach|for)\s+NAME\b"
    words += unset_architectures(makefile.script, is_set)
    make = " ".join(dict.fromkeys(words))
    for goal in _goals(makefile):
        draft = start.new_draft(f", with the goal `{goal}`" if goal else "")
        commands, why = list(_copied_settings(project, start)), ""
        draft.takes_switches = " ".join([make, *map(as_path, goal.split())])
        draft.switches = [each for each in switches if not is_cuda_switch(each.name)]
        if _is_built(project, draft.directory):
            draft.takes_switches += " --always-make"
            why = "An earlier build's files do not count."
            if project.named(r".*\.d", draft.directory):
                commands.append("find . -type f -name '*.d' -delete")
        draft.steps.append(DraftStep("build", [*commands, draft.takes_switches], why))
        targets = goal.split() or makefile.goals[:1]
        programs = list(dict.fromkeys(chain(*map(makefile.programs, targets))))
        tests = (each for each in ("check", "test", "run") if each not in programs)
        # The project's tests are for what it builds by default.
        if goal in ("", "all") and (test := next((e for e in tests if e in makefile.rules), None)):
            step = "run" if test == "run" else "test"
            draft.steps.append(DraftStep(step, [f"{make} {test}"], gpu=True))
        else:
            mains = [each for each in draft.code if each.defines("main")]
            draft.steps += run_step([as_command(each) for each in programs], mains)
        yield draft


def autotools_files(project: ProjectFiles, top: str) -> list[str]:
    return project.named(_AUTOTOOLS_FILES, posixpath.dirname(top))


def autotools_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = start.new_draft()

    def own(*names: str) -> str | None:
        return next(filter(None, (project.file_at(draft.directory, e) for e in names)), None)

    configure, automake = own("configure"), own("Makefile.am")
    template, top = own("configure.ac", "configure.in"), automake or own("Makefile.in")
    # A generated script mentions every tool and library that it knows of.
    draft.scripts = [each for each in draft.scripts if each != configure or not template]
    script = "\n".join(map(project.script, draft.scripts))
    commands, why, command = [], "", "./configure"
    if own("config.status") or own("config.cache"):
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
    if automake and configure:  # a checkout's times would have make call for the autotools
        make += " ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=:"
    commands += [f"{make} clean"] if _is_built(project, draft.directory) else []
    draft.steps.append(DraftStep("configure", commands, why))
    draft.steps.append(DraftStep("build", [f"{make} -j$JOBS" if automake else make]))
    makefile = Makefile(project, top or start.top)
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
    found = re.findall(r"AC_ARG_(WITH|ENABLE)\(\s*\[?([\w-]+)|--(with|enable)-([\w-]+)", script)
    options = {}
    for kind, name in ((f"{a}{c}".lower(), f"{b}{d}".replace("_", "-")) for a, b, c, d in found):
        if kind == "enable" and is_cuda_switch(name):
            options[f"--enable-{name}"] = ""
        elif kind == "with" and re.fullmatch(r"cuda(-(path|dir|root|home|prefix|toolkit))?", name):
            takes_path = name != "cuda" or re.search(r"--with-cuda(=|\[+=|@<:@=)(?!yes|no)", script)
            options[f"--with-{name}"] = "=$CUDA_HOME" if takes_path or "withval/" in script else ""
    # A switch may have any name. Its help then tells what it is for.
    for name, text in re.findall(r"AC_ARG_ENABLE\(\s*\[?([\w-]+)([^)]*)", script):
        is_switch = name.endswith("cuda") or (not options and re.search("(?i)cuda", name + text))
        if is_switch and not _TUNES.search(name) and not any("--enable" in e for e in options):
            options[f"--enable-{name.replace('_', '-')}"] = ""
    return [option + value for option, value in options.items()]
