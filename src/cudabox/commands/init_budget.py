"""How much `init --try` may download."""

from collections.abc import Callable

from cudabox.runner.plan.workload import Workload

_MEGABYTE = 10**6


class TooLargeError(Exception):
    """Raised in place of a try whose downloads do not fit."""


class DownloadBudget:
    def __init__(self, most: int | None, ask: Callable[[str], bool]) -> None:
        """`most` is in bytes. `ask` puts a question to the user, and says no if there is none."""
        self._most = most
        self._ask = ask
        self._granted: dict[str, int] = {}  # the size of each download, by its label
        self._refused: set[str] = set()

    def spend_on(self, work: Workload) -> None:
        """Count what this workload would download, or raise if the user will not have it."""
        new = {e.label: e.size for e in work.downloads() if e.size and e.label not in self._granted}
        total = sum((self._granted | new).values())
        if new and self._most is not None and total > self._most:
            names = ", ".join(new)
            problem = f"With {names}, the downloads would come to {total // _MEGABYTE:,} MB."
            if names in self._refused or not self._ask(f"{problem} Go on?"):
                self._refused.add(names)
                raise TooLargeError(f"{problem} --downloads allows more.")
        self._granted |= new
