"""Parse a makefile's variables and rules. Calls of make's functions stay unexpanded."""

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
# The groups are the name, the operator and the value. It matches shell assignments too.
ASSIGNMENT = re.compile(r"\s*(?:export\s+|override\s+)?(\w+)\s*([:?+]?=)\s*(.*)")
INCLUDE = re.compile(r"(?m)^ *[-s]?include[ \t]+(?:\$[({]\w+[)}]/)?(\S+)[ \t]*$")

# The groups are the targets, the prerequisites, a command after `;`, and the indented commands.
_RULE = re.compile(r"(?m)^([^\s=:][^=:\n]*)::?(?!=)([^=;\n]*)(;.*)?$((?:\n+\t.*)*)")
_CONDITION = re.compile(r"(?m)^ *(ifn?(eq|def)|else|endif)\b.*$")
_PROGRAM = re.compile(r"(\./)?([\w-]+/)*[\w+-]+(\.(out|exe|x|bin))?")
_LINKS_NO_PROGRAM_HERE = re.compile(r"\s--?(c|dc|shared|lib|ptx|cubin|fatbin|dlink)\b|\bcd ")
_MOST_EXPANSIONS = 8
_LONGEST_TEXT = 9999


@dataclass
class Rule:
    needs: list[str] = field(default_factory=list)  # its prerequisites
    commands: str = ""


class Makefile:
    """A makefile with its direct includes. All branches of its conditionals are read."""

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
        """Return the rules of a goal and all its prerequisites. Implicit rules are empty."""
        reached, pending = dict[str, Rule](), [goal]
        for target in pending:
            if target not in reached:
                reached[target] = self.rules.get(target, Rule())
                pending += reached[target].needs
        return reached

    def programs(self, goal: str) -> Iterator[str]:
        """Yield the executables that making this goal links, judging by each command's -o."""
        for target, rule in self.reached_from(goal).items():
            for line in rule.commands.splitlines():
                output = re.search(r"\s-o\s*(\S+)", line.replace("$@", target))
                name = output[1].strip("\"'") if output else ""
                if _PROGRAM.fullmatch(name) and not _LINKS_NO_PROGRAM_HERE.search(line):
                    yield posixpath.normpath(name)
