"""A makefile's plain variables and rules. What takes make's functions stays unknown."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cudabox.project.files import ProjectFiles

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make tries them
MAKE_FILES = (
    r"(GNUm|[Mm])akefile([._-](?!am$|in$).*)?|.*\.(mk|mak|make)"
    r"|[Mm]ake(\.(?!sh$|bash$|bat$|py$|m$).*|defs.*)"
)
# The shell's assignments fit it too.
ASSIGNMENT = re.compile(r"\s*(?:export\s+|override\s+)?(\w+)\s*([:?+]?=)\s*(.*)")
INCLUDE = re.compile(r"(?m)^ *[-s]?include[ \t]+(?:\$[({]\w+[)}]/)?(\S+)[ \t]*$")

_RULE = re.compile(r"(?m)^([^\s=:][^=:\n]*)::?(?!=)([^=;\n]*)(;.*)?$((?:\n+\t.*)*)")
_CONDITION = re.compile(r"(?m)^ *(ifn?(eq|def)|else|endif)\b.*$")
_MOST_EXPANSIONS = 8
_LONGEST_TEXT = 9999


@dataclass
class Rule:
    needs: list[str] = field(default_factory=list)
    commands: str = ""


class Makefile:
    """Every branch of a condition is taken as live."""

    def __init__(self, project: ProjectFiles, path: str) -> None:
        def included(line: re.Match[str]) -> str:
            name = project.file_at(posixpath.dirname(path), line[1])
            return project.script(name) if name else line[0]

        self.script = INCLUDE.sub(included, project.script(path))
        self.variables: dict[str, str] = {}
        for found in filter(None, map(ASSIGNMENT.fullmatch, self.script.splitlines())):
            name, sign, text = found.groups()
            before = self.variables.get(name, "")
            text = f"{before} {text}" if sign == "+=" else text
            for itself in (f"$({name})", f"${{{name}}}"):
                text = text.replace(itself, before, 1)
            self.variables[name] = text.strip()[:_LONGEST_TEXT]
        self.rules: dict[str, Rule] = {}
        for targets, needs, first, rest in _RULE.findall(_CONDITION.sub("", self.script)):
            for target in self._expand(targets).split():
                rule = self.rules.setdefault(target, Rule())
                rule.needs += self._expand(needs).split()
                rule.commands += self._expand(first + rest)

    def _expand(self, text: str) -> str:
        for _ in range(_MOST_EXPANSIONS):
            text = text[:_LONGEST_TEXT]
            text = re.sub(r"\$[({](\w+)[)}]", lambda m: self.variables.get(m[1], m[0]), text)
        return text

    @property
    def goals(self) -> list[str]:
        """The targets that a user can ask for, the default first."""
        named = self.variables.get(".DEFAULT_GOAL", "").split()
        return named + [each for each in self.rules if not re.match(r"\.[^/]*$|.*%", each)]

    def reached_from(self, goal: str) -> dict[str, Rule]:
        """Return the rules of a goal and of all that it needs. One not written out is empty."""
        reached, pending = dict[str, Rule](), [goal]
        for target in pending:
            if target not in reached:
                reached[target] = self.rules.get(target, Rule())
                pending += reached[target].needs
        return reached

    def programs(self, goal: str) -> Iterator[str]:
        """Yield what a goal links."""
        for target, rule in self.reached_from(goal).items():
            for line in rule.commands.splitlines():
                output = re.search(r"\s-o\s*(\S+)", line.replace("$@", target))
                is_link = not re.search(
                    r"\s--?(c|dc|shared|lib|ptx|cubin|fatbin|dlink)\b|\bcd ", line
                )
                name = output[1].strip("\"'") if output and is_link else ""
                if re.fullmatch(r"(\./)?([\w-]+/)*[\w+-]+(\.(out|exe|x|bin))?", name):
                    yield posixpath.normpath(name)
