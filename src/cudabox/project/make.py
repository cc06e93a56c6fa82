"""Projects of Make and of the autotools."""

import posixpath
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from cudabox.project.draft import (
    MAY_SKIP_CUDA,
    DraftStep,
    RecipeDraft,
    as_command,
    is_cuda_switch,
    run_step,
)
from cudabox.project.files import ProjectFiles

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make tries them
MAKE_FILES = (
    r"(GNUm|[Mm])akefile([.-](?!am$|in$).*)?|.*\.(mk|mak|make)|[Mm]ake\.(inc|config|def\w*)"
)
AUTOTOOLS_FILES = (
    r"configure(\.ac|\.in)?|.*\.(am|mk)|(Makefile|Rules)\..*|(?!aclocal|lt|libtool).*\.m4"
)

_MOST_EXPANSIONS = 8


@dataclass
class _Rule:
    needs: list[str] = field(default_factory=list)
    commands: str = ""


class _Makefile:
    """A makefile's plain variables and rules. What takes make's functions stays unknown."""

    def __init__(self, script: str) -> None:
        self.variables: dict[str, str] = {}
        for name, sign, text in re.findall(r"(?m)^ *(\w+)[ \t]*([:?+]?)=[ \t]*(.*)", script):
            before = self.variables.get(name, "") if sign == "+" else ""
            self.variables[name] = f"{before} {text}".strip()
        self.rules: dict[str, _Rule] = {}
        pattern = r"(?m)^([^\s=:][^=:\n]*)::?(?!=)([^=;\n]*)(;.*)?$((?:\n+\t.*)*)"
        for targets, needs, first, rest in re.findall(pattern, script):
            for target in self._expand(targets).split():
                rule = self.rules.setdefault(target, _Rule())
                rule.needs += self._expand(needs).split()
                rule.commands += self._expand(first + rest)

    def _expand(self, text: str) -> str:
        for _ in range(_MOST_EXPANSIONS):
            text = re.sub(r"\$[({](\w+)[)}]", lambda m: self.variables.get(m[1], m[0]), text[:9999])
        return text

    def programs(self) -> Iterator[str]:
        """What the default goal links."""
        goals = [target for target in self.rules if not re.match(r"\.[^/]*$|.*%", target)][:1]
        for goal in goals:
            rule = self.rules.get(goal, _Rule())
            goals += [each for each in dict.fromkeys(rule.needs) if each not in goals]
            for line in rule.commands.splitlines():
                output = re.search(r"\s-o\s*(\S+)", line.replace("$@", goal))
                is_link = not re.search(
                    r"\s--?(c|dc|shared|lib|ptx|cubin|fatbin|dlink)\b|\bcd ", line
                )
                name = output[1].strip("\"'") if output and is_link else ""
                if re.fullmatch(r"(\./)?([\w-]+/)*[\w+-]+(\.(out|exe|x|bin))?", name):
                    yield posixpath.normpath(name)


def _is_built(project: ProjectFiles, under: str) -> bool:
    """Whether an earlier build's files are there, which make would take as done."""
    for name in project.named(r"[^.]*|.*\.(o|lo|so|out|exe|x|bin|ptx|cubin|fatbin)", under):
        with (project.folder / name).open("rb") as file:
            if name.endswith((".lo", ".ptx", ".fatbin")) or file.read(4) == b"\x7fELF":
                return True
    return False


def make_draft(project: ProjectFiles, draft: RecipeDraft) -> None:
    paths = (posixpath.join(draft.directory, name) for name in MAKEFILES)
    script = project.script(next(path for path in paths if path in project.names))
    makefile = _Makefile(script)
    tested = re.findall(r"(?m)^\s*(?:ifdef\s+|ifeq\s*\(\s*\$[({])(\w+)[)}]?[ ,]*(\w*)", script)
    switches = {
        name: value or "1"
        for name, value in tested
        if is_cuda_switch(name) and re.fullmatch("(?i)|1|y|yes|on|true", value)
    }
    make = " ".join(["make", *(f"{name}={value}" for name, value in switches.items())])
    if _is_built(project, draft.directory):
        commands = [f"{make} --always-make"]
        if project.named(r".*\.d", draft.directory):
            commands.insert(0, "find . -type f -name '*.d' -delete")
        draft.steps.append(DraftStep("build", commands, "An earlier build's files do not count."))
    else:
        draft.steps.append(DraftStep("build", [make]))
    programs = list(dict.fromkeys(makefile.programs()))
    goals = (goal for goal in ("check", "test", "run") if goal not in programs)
    if goal := next((each for each in goals if each in makefile.rules), None):
        name = "run" if goal == "run" else "test"
        draft.steps.append(DraftStep(name, [f"{make} {goal}"], gpu=True))
    else:
        mains = [each for each in draft.code if each.defines("main")]
        draft.steps += run_step([as_command(each) for each in programs], mains)


def autotools_draft(project: ProjectFiles, draft: RecipeDraft) -> None:
    def own(*names: str) -> str | None:
        paths = (posixpath.join(draft.directory, name) for name in names)
        return next((path for path in paths if path in project.names), None)

    configure, template, automake = (
        own("configure"),
        own("configure.ac", "configure.in"),
        own("Makefile.am"),
    )
    # A generated script mentions every tool and library that it knows of.
    draft.scripts = [each for each in draft.scripts if each != configure or not template]
    script = "\n".join(map(project.script, draft.scripts))
    commands, why = [], ""
    if own("config.status") or own("config.cache"):
        commands.append("find . \\( -name .deps -o -name config.cache \\) -prune -exec rm -r {} +")
        why = "An earlier build's files do not count."
    if configure:
        is_executable = (project.folder / configure).stat().st_mode & stat.S_IXUSR
        start = "./configure" if is_executable else "bash configure"
        draft.generated = [configure] if template else []
    else:
        draft.packages += ["autoconf", "automake"]
        draft.packages += ["libtool"] if re.search(r"LT_INIT|A[CM]_PROG_LIBTOOL", script) else []
        macros = set(re.findall(r"\bAX_\w+", script)) - set(
            re.findall(r"AC_DEFUN\(\[?(\w+)", script)
        )
        draft.packages += ["autoconf-archive"] if macros else []
        commands.append("autoreconf --force --install")
        start = "./configure"
    options = _cuda_options(script)
    tops = filter(None, [template or configure, automake or own("Makefile.in")])
    if not options and not any(re.search(r"(?i)\bnvcc", project.script(each)) for each in tops):
        draft.notes.append(MAY_SKIP_CUDA)
    commands.append(" ".join([start, *options]))
    make = "make"
    if automake and configure:  # a checkout's times would have make call for the autotools
        make += " ACLOCAL=: AUTOCONF=: AUTOHEADER=: AUTOMAKE=:"
    commands += [f"{make} clean"] if _is_built(project, draft.directory) else []
    draft.steps.append(DraftStep("configure", commands, why))
    draft.steps.append(DraftStep("build", [f"{make} -j$JOBS" if automake else make]))
    top = automake or own("Makefile.in")
    makefile = _Makefile(project.script(top) if top else "")
    if re.search(r"(?m)^TESTS\s*\+?=", script) or {"check", "check-local"} & {*makefile.rules}:
        draft.steps.append(DraftStep("test", [f"{make} check"], gpu=True))
    else:
        programs = list(makefile.programs())
        if automake:
            listed = (makefile.variables.get(f"{each}_PROGRAMS", "") for each in ("bin", "noinst"))
            programs = [
                each for each in " ".join(listed).split() if re.fullmatch(r"[\w./-]+", each)
            ]
        mains = [each for each in draft.code if each.defines("main")]
        draft.steps += run_step([as_command(each) for each in dict.fromkeys(programs)], mains)


def _cuda_options(script: str) -> list[str]:
    found = re.findall(r"AC_ARG_(WITH|ENABLE)\(\s*\[?([\w-]+)|--(with|enable)-([\w-]+)", script)
    options = {}
    for kind, name in ((f"{a}{c}".lower(), f"{b}{d}".replace("_", "-")) for a, b, c, d in found):
        if kind == "enable" and is_cuda_switch(name):
            options[f"--enable-{name}"] = ""
        elif kind == "with" and re.fullmatch(r"cuda(-(path|dir|root|home|prefix|toolkit))?", name):
            takes_path = name != "cuda" or re.search(r"--with-cuda(=|\[+=|@<:@=)(?!yes|no)", script)
            options[f"--with-{name}"] = "=$CUDA_HOME" if takes_path or "withval/" in script else ""
    return [option + value for option, value in options.items()]
