"""The one value that carries a command's settings, cancellation and progress to all its parts."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from cudabox.context.cancellation import Stop
from cudabox.context.machine import sandbox_machine
from cudabox.context.pins import LockInUse, Pins
from cudabox.context.progress import Observer
from cudabox.context.settings import Settings
from cudabox.model.errors import NetworkError
from cudabox.model.once import Once
from cudabox.model.processors import Processor, processor_named


@dataclass(frozen=True)
class Context:
    settings: Settings
    stop: Stop = field(default_factory=Stop)
    observer: Observer = field(default_factory=Observer)
    lock: LockInUse = field(default_factory=LockInUse)
    asks_servers_anew: bool = False  # ignore the answers that earlier commands cached
    pins: Pins = field(init=False)
    _noted: Once = field(init=False, default_factory=Once)

    def __post_init__(self) -> None:
        object.__setattr__(self, "pins", Pins(self.machine, self.lock))

    @cached_property
    def machine(self) -> str:
        """Return the sandboxes' processor, as `uname -m` names it."""
        return sandbox_machine(self.settings)

    @property
    def processor(self) -> Processor:
        return processor_named(self.machine)

    def note_once(self, subject: Hashable, text: str) -> None:
        """Show a note only the first time that its `subject` comes up."""
        self._noted(subject, lambda: self.observer.note(text))

    def require_network(self, what: str) -> None:
        if self.settings.offline:
            raise NetworkError(f"{what} is not in the cache", hint="run once without --offline")

    def require_registry(self, what: str) -> None:
        if not self.settings.allows_registries:
            raise NetworkError(
                f"{what} needs a registry, and `registry-mirror` is `none`",
                hint="give that setting an address",
            )
