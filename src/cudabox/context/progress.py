"""The interface through which a command reports its progress to the terminal or a caller."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from cudabox.model.record import CellRecord, StepRecord


@dataclass(frozen=True)
class Missing:
    """Something that a run would download."""

    label: str
    size: int | None  # in bytes, if known
    is_certain: bool = True  # if not, the run may turn out not to need it


class Observer:
    """Receives a run's progress, from any thread. This base class ignores all of it."""

    def note(self, text: str) -> None:
        """Tell the user something that is not an error."""

    @contextmanager
    def activity(self, label: str, size: int | None = None) -> Iterator[Callable[[int], None]]:
        """Mark a download of `size` bytes, or other slow work. Yield a counter of bytes done."""
        yield lambda count: None

    def will_download(self, downloads: Sequence[Missing]) -> None:
        """Announce the downloads before they start."""

    def planned(self, title: str, cells: Sequence[CellRecord]) -> None:
        """Announce the cells that will run."""

    def step_started(self, name: str, cell_ids: Sequence[str]) -> None:
        """Report the start of a step, which these cells share."""

    def step_finished(self, step: StepRecord, cell_ids: Sequence[str]) -> None:
        pass

    def step_abandoned(self, cell_ids: Sequence[str]) -> None:
        """Report that a step was started, did not finish, and will start again."""

    def cell_finished(self, cell: CellRecord) -> None:
        pass

    def queue_changed(self, summary: str) -> None:
        """Report how the run's jobs stand on a cluster. `summary` is empty if it has none."""
