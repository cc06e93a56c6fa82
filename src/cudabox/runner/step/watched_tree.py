"""The name of each file that is made below some folders. Only Linux can import this."""

import os
import select
import threading
from collections.abc import Callable

from inotify_simple import INotify, flags


class WatchedTree:
    """inotify watches single folders, so each new one must be added as it appears."""

    def __init__(self, on_file: Callable[[str], None], on_gap: Callable[[], None]) -> None:
        """`on_gap` is called when some files may have gone unseen."""
        self._notifier = INotify()
        self._on_file = on_file
        self._on_gap = on_gap
        self._folders: dict[int, str] = {}
        self._lock = threading.Lock()
        self._is_finished = False

    def add(self, top: str, *, is_new: bool) -> None:
        pending = [top]
        for folder in pending:
            try:
                wanted = flags.CREATE | flags.ONLYDIR | flags.DONT_FOLLOW
                self._folders[self._notifier.add_watch(folder, wanted)] = folder
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
                        elif is_new:  # it was made before its folder was watched
                            self._on_file(entry.name)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # such as the user's limit of watches
                self._on_gap()

    def read(self, seconds: float) -> None:
        poller = select.poll()
        poller.register(self._notifier, select.POLLIN)
        poller.poll(seconds * 1000)
        with self._lock:
            if not self._is_finished:
                self._take_events()

    def finish(self) -> None:
        with self._lock:
            self._take_events()
            self._is_finished = True

    def close(self) -> None:
        self._notifier.close()

    def _take_events(self) -> None:
        for event in self._notifier.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self._on_gap()
            elif event.mask & flags.ISDIR and event.wd in self._folders:
                self.add(f"{self._folders[event.wd]}/{event.name}", is_new=True)
            else:
                self._on_file(event.name)
