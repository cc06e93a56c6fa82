"""Shows a run's progress: plain lines for a pipe or a CI log, and a live grid for a terminal."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TextIO

from rich.console import Group
from rich.live import Live
from rich.text import Text

from cudabox.context.cancellation import in_background
from cudabox.context.progress import Missing, Observer
from cudabox.model.record import CellRecord, StepRecord
from cudabox.report.grid import grid, verdict
from cudabox.report.terminal import Terminal, styled, terminal_for
from cudabox.report.text import (
    common_values,
    counted,
    download_list,
    duration,
    in_bytes,
    varying_axes,
)

_REPORT_EVERY_SECONDS = 5
_HEARTBEAT_SECONDS = 30
_BAR_WIDTH = 20


@dataclass(eq=False)
class _Activity:
    """A download of `size` bytes, or other slow work."""

    label: str
    size: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self, count: int) -> None:
        with self.lock:
            self.done += count

    @property
    def amount(self) -> str:
        if self.size:
            return f"{in_bytes(self.done)} of {in_bytes(self.size)}"
        return in_bytes(self.done) if self.done else duration(time.monotonic() - self.started)


class _Progress(Observer):
    """What all displays share. The runner calls the `Observer` methods as events happen."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._cells: dict[str, CellRecord] = {}

    def note(self, text: str) -> None:
        self._terminal.say(text)

    def will_download(self, downloads: Sequence[Missing]) -> None:
        if downloads:
            self.note(f"to download: {download_list(downloads)}")

    def planned(self, title: str, cells: Sequence[CellRecord]) -> None:
        self.note(f"{title}: {counted(len(cells), 'cell')}")
        self._cells = {cell.id: cell for cell in cells}

    def step_finished(self, step: StepRecord, cell_ids: Sequence[str]) -> None:
        self.step_abandoned(cell_ids)  # Either way, the step is no longer shown as running.


class Lines(_Progress):
    """A line for each step that starts or ends."""

    _varying: Sequence[str] = ()  # the axes that tell the cells apart

    def planned(self, title: str, cells: Sequence[CellRecord]) -> None:
        super().planned(title, cells)
        self._varying = list(dict.fromkeys(["cuda", *varying_axes([cell.axes for cell in cells])]))

    @contextmanager
    def activity(self, label: str, size: int | None = None) -> Iterator[Callable[[int], None]]:
        activity = _Activity(label, size)
        reported = activity.started

        def advance(count: int) -> None:
            nonlocal reported
            with activity.lock:
                activity.done += count
                if time.monotonic() - reported >= _REPORT_EVERY_SECONDS:
                    reported = time.monotonic()
                    self.note(f"{label}: {activity.amount}")

        self.note(label)
        yield advance
        amount = f"{in_bytes(activity.done)} in" if activity.done else "done in"
        self.note(f"{label}: {amount} {duration(time.monotonic() - activity.started)}")

    def _subject(self, step: str, cell_ids: Sequence[str]) -> str:
        values = common_values([self._cells[each].axes for each in cell_ids], self._varying)
        return f"[{values or counted(len(cell_ids), 'cell')}] {step}"

    def step_started(self, name: str, cell_ids: Sequence[str]) -> None:
        self.note(f"{self._subject(name, cell_ids)}: started")

    def step_finished(self, step: StepRecord, cell_ids: Sequence[str]) -> None:
        timing = duration(step.seconds) if step.log else None
        details = "; ".join(filter(None, (step.reason, "cached" if step.cached else timing)))
        self.note(f"{self._subject(step.name, cell_ids)}: {step.status} ({details})")

    def queue_changed(self, summary: str) -> None:
        if summary:
            self.note(summary)


class BriefLines(_Progress):
    """Progress lines for a search, which announces its own tries: only slow work is shown."""

    def __init__(self, terminal: Terminal) -> None:
        super().__init__(terminal)
        self._running: dict[str, threading.Event] = {}  # by the first cell of each step

    def planned(self, title: str, cells: Sequence[CellRecord]) -> None:
        self.step_abandoned(list(self._running))

    def step_started(self, name: str, cell_ids: Sequence[str]) -> None:
        started, has_ended = time.monotonic(), threading.Event()
        self._running[cell_ids[0]] = has_ended

        def heartbeat() -> None:
            while not has_ended.wait(_HEARTBEAT_SECONDS):
                self.note(f"`{name}` is still running ({duration(time.monotonic() - started)})")

        in_background(heartbeat)

    def step_abandoned(self, cell_ids: Sequence[str]) -> None:
        for cell_id in cell_ids:
            if has_ended := self._running.pop(cell_id, None):
                has_ended.set()

    @contextmanager
    def activity(self, label: str, size: int | None = None) -> Iterator[Callable[[int], None]]:
        timer = threading.Timer(0 if size else _REPORT_EVERY_SECONDS, self.note, [label])
        timer.daemon = True
        timer.start()
        try:
            yield lambda count: None
        finally:
            timer.cancel()


class LiveGrid(_Progress):
    """The matrix and the downloads, drawn anew as they change."""

    def __init__(self, terminal: Terminal) -> None:
        super().__init__(terminal)
        self._activities: list[_Activity] = []
        self._running: dict[str, tuple[str, float]] = {}
        self._queue = ""

    @contextmanager
    def activity(self, label: str, size: int | None = None) -> Iterator[Callable[[int], None]]:
        activity = _Activity(label, size)
        self._activities.append(activity)
        try:
            yield activity.advance
        finally:
            self._activities.remove(activity)

    def step_started(self, name: str, cell_ids: Sequence[str]) -> None:
        self._running.update(dict.fromkeys(cell_ids, (name, time.monotonic())))

    def step_abandoned(self, cell_ids: Sequence[str]) -> None:
        for each in cell_ids:
            self._running.pop(each, None)

    def queue_changed(self, summary: str) -> None:
        self._queue = summary

    def cell_finished(self, cell: CellRecord) -> None:
        self._cells[cell.id] = cell

    def render(self) -> Group:
        cells = list(self._cells.values())
        lines = [_activity_line(activity) for activity in list(self._activities)]
        if self._queue:
            lines.append(styled(self._queue, "dim"))
        if cells:
            finished = sum(cell.status != "not-run" for cell in cells)
            lines.append(styled(f"{finished} of {counted(len(cells), 'cell')} finished", "dim"))
            room = max(self._terminal.console.height - len(lines) - 3, 2)
            table = grid(cells[: room * 20], self._terminal, self._state)
            if len(table) > room:  # It is too tall for the screen, so show only running cells.
                busy = [cell for cell in cells if cell.id in self._running][: room - 1]
                table = grid(busy, self._terminal, self._state) if busy else []
            lines = [Text(), *table, Text(), *lines]
        return Group(*lines)

    def _state(self, cell: CellRecord) -> Text:
        if cell.status != "not-run":
            return verdict(cell)
        if running := self._running.get(cell.id):
            return styled(f"{running[0]} {time.monotonic() - running[1]:.0f} s", "blue")
        return styled("waiting", "dim")


class BriefGrid(LiveGrid):
    """The live grid for a search, which announces its own tries, so it prints no title."""

    def planned(self, title: str, cells: Sequence[CellRecord]) -> None:
        self._cells = {cell.id: cell for cell in cells}


def _activity_line(activity: _Activity) -> Text:
    line = styled(f"{activity.label}  ")
    if activity.size:
        filled = min(_BAR_WIDTH, _BAR_WIDTH * activity.done // activity.size)
        line.append(f"[{'#' * filled:<{_BAR_WIDTH}}] ", "blue")
    return line.append(activity.amount, "dim")


@contextmanager
def watch(stream: TextIO, brief: bool = False, live: bool = True) -> Iterator[Observer]:
    """Show progress on `stream` during the block. `brief` is for searches such as bisect."""
    terminal = terminal_for(stream)
    if not (live and terminal.console.is_terminal):
        yield (BriefLines if brief else Lines)(terminal)
        return
    observer = (BriefGrid if brief else LiveGrid)(terminal)
    console, render = terminal.console, observer.render
    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        yield observer
