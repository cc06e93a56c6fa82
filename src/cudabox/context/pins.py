"""Answer lookups from the lock file where it pins them, and collect the answers for a new lock.

A `question` is the key of a lookup within a section of the lock, such as an image's tag.
"""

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
    where: str = ""  # the lock file, for messages
    is_strict: bool = False  # if so, a question that it does not pin is an error


class Pins:
    def __init__(self, machine: str, in_use: LockInUse) -> None:
        self.lock = in_use.content
        self._machine = machine  # the sandboxes' processor
        self._in_use = in_use
        self._collected: dict[Section, dict[str, Any]] = {}

    def for_machine(self, question: str) -> str:
        """Append the CPU architecture unless it is x86_64, since one lock serves them all."""
        return question if self._machine == X86_64.name else f"{question} [{self._machine}]"

    def _key_in_lock(self, section: Section, question: str) -> str:
        return question if section == "sources" else self.for_machine(question)

    def pinned(self, section: Section, question: str) -> Any:
        """Return the lock's answer to a question, or None if it has none."""
        question = self._key_in_lock(section, question)
        return getattr(self.lock, section).get(question) if self.lock else None

    def answer(self, section: Section, question: str, ask: Callable[[], T]) -> T:
        """Return the lock's answer, or else `ask`'s, and note it for `collected`."""
        answer: T | None = self.pinned(section, question)
        question = self._key_in_lock(section, question)
        if answer is None:
            if self._in_use.is_strict:
                raise self.stale(question)
            answer = ask()
        self._collected.setdefault(section, {})[question] = answer
        return answer

    def stale(self, what: str) -> UsageError:
        message = f"the lock is stale, since it does not pin {what}"
        return UsageError(message, hint="run `cudabox lock`", where=self._in_use.where)

    def collected(self) -> Lock:
        """Return a lock of every answer given so far, with no pin that was not asked for."""
        sections: dict[str, Any] = {
            section: dict(sorted(answers.items())) for section, answers in self._collected.items()
        }
        return Lock(**sections)

    def of_other_machines(self, lock: Lock) -> Lock:
        """Return the lock's pins for other CPU architectures, which cannot be resolved here."""

        def is_foreign(question: str) -> bool:
            named = (cpu.name for cpu in PROCESSORS if question.endswith(f" [{cpu.name}]"))
            return next(named, X86_64.name) != self._machine

        sections: dict[str, Any] = {
            section: {key: pin for key, pin in getattr(lock, section).items() if is_foreign(key)}
            for section in get_args(Section)
            if section != "sources"
        }
        return Lock(toolchains=tuple(filter(is_foreign, lock.toolchains)), **sections)
