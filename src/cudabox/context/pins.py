"""The answers of indexes, fixed by a lock file or collected for one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from cudabox.model.errors import UsageError
from cudabox.model.lock import Lock
from cudabox.model.processors import PROCESSORS, X86_64

T = TypeVar("T")

Section = Literal[
    "versions", "sources", "images", "toolkits", "compilers", "systems", "tools", "pip"
]


@dataclass(frozen=True)
class LockInUse:
    """The lock that a command obeys, if there is one."""

    content: Lock | None = None
    where: str = ""
    is_strict: bool = False  # what it does not pin is an error, and is not resolved afresh


class Pins:
    def __init__(self, machine: str, in_use: LockInUse) -> None:
        """`machine` is the sandboxes' processor."""
        self.lock = in_use.content
        self._machine = machine
        self._in_use = in_use
        self._given: dict[Section, dict[str, Any]] = {}

    def for_machine(self, question: str) -> str:
        """Word a question for this processor: one lock holds the pins of every processor."""
        return question if self._machine == X86_64.name else f"{question} [{self._machine}]"

    def _worded(self, section: Section, question: str) -> str:
        return question if section == "sources" else self.for_machine(question)

    def pinned(self, section: Section, question: str) -> Any:
        """Return the lock's answer to a question, or None if it has none."""
        question = self._worded(section, question)
        return getattr(self.lock, section).get(question) if self.lock else None

    def answer(self, section: Section, question: str, ask: Callable[[], T]) -> T:
        """Return the lock's answer, or else `ask`'s, and note it for `collected`."""
        answer: T | None = self.pinned(section, question)
        question = self._worded(section, question)
        if answer is None:
            if self._in_use.is_strict:
                raise self.stale(question)
            answer = ask()
        self._given.setdefault(section, {})[question] = answer
        return answer

    def stale(self, what: str) -> UsageError:
        message = f"the lock is stale, since it does not pin {what}"
        return UsageError(message, hint="run `cudabox lock`", where=self._in_use.where)

    def collected(self) -> Lock:
        """Return a lock of every answer given so far, with no pin that was not asked for."""
        sections: dict[str, Any] = {
            section: dict(sorted(answers.items())) for section, answers in self._given.items()
        }
        return Lock(**sections)

    def of_other_machines(self, lock: Lock) -> Lock:
        """Return the pins of other processors, which this machine cannot resolve anew."""

        def is_foreign(question: str) -> bool:
            named = (each.name for each in PROCESSORS if question.endswith(f" [{each.name}]"))
            return next(named, X86_64.name) != self._machine

        sections: dict[str, Any] = {
            section: {q: pin for q, pin in getattr(lock, section).items() if is_foreign(q)}
            for section in get_args(Section)
            if section != "sources"
        }
        return Lock(toolchains=tuple(filter(is_foreign, lock.toolchains)), **sections)
