"""Check a job's toolchain for damage and the disk for room, so the project is not blamed."""

from pathlib import Path

from cudabox.engine.interface import System
from cudabox.store.disk import DiskWatch
from cudabox.store.store import Store


def folders_of(system: System) -> list[Path]:
    root = [system.root] if isinstance(system.root, Path) else []
    return root + [mount.source for mount in system.mounts]


class Surroundings(DiskWatch):
    """Run a job inside this context manager, and call `confirm` afterwards."""

    def __init__(self, store: Store, system: System) -> None:
        super().__init__(store.root)
        self._seals = store.seals  # these detect cache entries that changed after they were built
        self._folders = folders_of(system)
        self._seals.require(self._folders)

    def confirm(self, has_failed: bool, is_step: bool = False) -> None:
        """Raise if a full disk or a damaged toolchain may have caused the job's result.

        The check of a pass, or of a recipe's step, may be deferred to the end of the run.
        """
        if self.was_full or (has_failed and self.was_tight):  # tight means nearly full
            raise self.error()
        if has_failed:
            self._seals.confirm(self._folders, may_wait=is_step)
        else:
            self._seals.confirm_later(self._folders)
