"""One call of a command: its options, its printing, and its handling of Ctrl-C."""

import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudabox.api.calls import VERSIONED, Document
from cudabox.api.frontend import Frontend
from cudabox.model.errors import CudaboxError

if TYPE_CHECKING:
    from cudabox.context.cancellation import Stop
    from cudabox.context.progress import Observer
    from cudabox.runner.plan.request import Request


class Invocation(Frontend):
    """A command's options, and the frontend that prints to the standard streams."""

    def __init__(self, as_json: bool = False, **options: Any) -> None:
        self.as_json = as_json
        self.options = {name: value for name, value in options.items() if value is not None}
        self.exit_code = 0

    def call(self, function: Callable[..., Document], *arguments: object) -> int:
        """Call a function of the API with the options, and return the exit code."""
        self.print_json(function(*arguments, **self.options, _frontend=self))
        return self.exit_code

    def request(self, recipe: Path, **more: Any) -> "Request":
        from cudabox.runner.plan.request import Request

        return Request.from_options(recipe, **self.options, **more)

    def print_json(self, document: Document) -> None:
        """Print the document, if JSON was asked for."""
        if self.as_json:
            print(json.dumps(VERSIONED | document, indent=2))

    @contextmanager
    def watching(
        self, *, brief: bool = False, live: bool = True
    ) -> Iterator[tuple["Observer", "Stop"]]:
        from cudabox.context.cancellation import Stop
        from cudabox.report.progress import watch

        stop = self._stop = Stop()
        signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # leave it ignored under nohup
            signals.append(signal.SIGHUP)
        for number in signals:
            signal.signal(number, lambda *_: stop.interrupt())
        with watch(sys.stderr, brief, live) as observer:
            yield observer, stop

    def show(self, draw: Callable[..., object], *what: object, beside_json: bool = False) -> None:
        from cudabox.report.terminal import terminal_for

        if beside_json or not self.as_json:
            draw(terminal_for(sys.stderr if self.as_json else sys.stdout), *what)

    def warn(self, problem: Exception) -> None:
        from cudabox.report.terminal import terminal_for

        terminal_for(sys.stderr).say(f"cudabox: {problem}")

    def ask(self, question: str) -> bool:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        answer = self._stop.call(lambda: os.read(sys.stdin.fileno(), 80))
        return answer.strip().lower() in (b"y", b"yes")

    def add_to_step_summary(self, append_to: Callable[[Path], None]) -> None:
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                append_to(Path(summary))
            except CudaboxError as error:  # the summary is a bonus, so this only warns
                self.warn(error)

    def set_exit_code(self, code: int) -> None:
        self.exit_code = code
