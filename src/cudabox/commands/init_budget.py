"""Keep the downloads of `init --try` within --downloads, and ask the user before going beyond."""

from collections.abc import Callable

from cudabox.runner.plan.workload import Workload

_MEGABYTE, _GIGABYTE = 10**6, 10**9


class TooLargeError(Exception):
    """Raised in place of a try whose downloads do not fit."""


class DownloadBudget:
    def __init__(self, limit: int | None, ask: Callable[[str], bool], rerun: str) -> None:
        """`limit` is in bytes. `ask` asks the user, if any. `rerun` is the user's command line."""
        self._limit = limit
        self._ask = ask
        self._rerun = rerun
        self._granted: dict[str, int] = {}  # the size of each download, by its label
        self._refused: set[str] = set()

    def fits(self, work: Workload) -> bool:
        """Whether this workload's downloads, added to the earlier ones, stay within the limit."""
        return self._limit is None or sum(self._sizes_with(work).values()) <= self._limit

    def spend_on(self, work: Workload) -> None:
        """Count this workload's downloads. Over the limit, raise unless the user agrees."""
        sizes = self._sizes_with(work)
        names = ", ".join(label for label in sizes if label not in self._granted)
        if names and not self.fits(work):
            total = sum(sizes.values())
            problem = f"With {names}, the downloads would come to {total // _MEGABYTE:,} MB."
            if names in self._refused or not self._ask(f"{problem} Go on?"):
                self._refused.add(names)
                more = f"--downloads {total // _GIGABYTE + 2}GB"  # with room for what a try adds
                raise TooLargeError(f"{problem} To allow that: {self._rerun} {more}")
        self._granted = sizes

    def _sizes_with(self, work: Workload) -> dict[str, int]:
        return {each.label: each.size for each in work.downloads() if each.size} | self._granted
