"""Watch folders with inotify for the files that a step writes, even briefly. Linux only."""

import os
import select
import stat
import threading
from contextlib import suppress
from typing import Protocol

from inotify_simple import INotify, flags

_EVENTS = flags.CREATE | flags.MOVED_TO | flags.CLOSE_WRITE | flags.DELETE
_MOST_OPEN_FILES = 32


class FileListener(Protocol):
    def note_file(self, path: str) -> bool:
        """Hear of a file that is new or was written. Return whether to read it."""

    def read_file(self, path: str, descriptor: int) -> None:
        """Read a file that was written."""

    def read_assembled(self, descriptor: int) -> None:
        """Read a .s file that another program has read, as the assembler does."""

    def note_gap(self) -> None:
        """Hear that some files may have gone unseen."""


class WatchedTree:
    """Tells a listener of each file below some folders, adding each new folder to inotify.

    A file is opened when it appears, so that it can be read even if it is deleted once written.
    """

    def __init__(self, listener: FileListener) -> None:
        self._notifier = INotify()
        self._listener = listener
        self._folders: dict[int, str] = {}  # paths, by inotify's watch descriptor
        self._open_files: dict[str, int] = {}  # file descriptors, by path
        self._assembly: dict[int, str] = {}  # the paths of the open .s files, by watch descriptor
        self._lock = threading.Lock()
        self._is_finished = False

    def add(self, top: str, *, is_new: bool) -> None:
        """Watch a folder and all below it. With `is_new`, report the files already there too."""
        pending = [top]
        for folder in pending:  # the list grows as subfolders are found
            try:
                wanted = _EVENTS | flags.ONLYDIR | flags.DONT_FOLLOW
                self._folders[self._notifier.add_watch(folder, wanted)] = folder
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
                        elif is_new:  # it was made before its folder was watched
                            self._handle_file(entry.path, is_written=True)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # such as the user's limit of watches
                self._listener.note_gap()

    def read(self, seconds: float) -> None:
        """Wait up to `seconds` for events, and handle them."""
        poller = select.poll()
        poller.register(self._notifier, select.POLLIN)
        poller.poll(seconds * 1000)
        with self._lock:
            if not self._is_finished:
                self._handle_events()

    def finish(self) -> None:
        with self._lock:
            self._handle_events()
            self._is_finished = True
            for path in list(self._open_files):
                self._close_file(path)

    def close(self) -> None:
        self._notifier.close()

    def _handle_events(self) -> None:
        for event in self._notifier.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self._listener.note_gap()
            elif (read := self._assembly.pop(event.wd, "")) in self._open_files:
                self._listener.read_assembled(self._open_files[read])
            elif event.wd in self._folders:
                path = f"{self._folders[event.wd]}/{event.name}"
                if event.mask & flags.DELETE:
                    self._close_file(path)
                elif event.mask & flags.ISDIR:
                    self.add(path, is_new=True)
                elif event.name:
                    if event.mask & flags.MOVED_TO:  # an open file of this name was replaced
                        self._close_file(path)
                    self._handle_file(path, is_written=not event.mask & flags.CREATE)

    def _handle_file(self, path: str, *, is_written: bool) -> None:
        if not self._listener.note_file(path):
            return
        with suppress(OSError):  # the file is gone already, or unreadable
            if path not in self._open_files and stat.S_ISREG(os.lstat(path).st_mode):
                self._open_files[path] = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                if path.endswith(".s"):
                    once_read = flags.CLOSE_NOWRITE | flags.ONESHOT | flags.DONT_FOLLOW
                    self._assembly[self._notifier.add_watch(path, once_read)] = path
            # Compilers make their temporary files empty, and write them later.
            if is_written and path in self._open_files and os.fstat(self._open_files[path]).st_size:
                self._listener.read_file(path, self._open_files[path])
                if not path.endswith(".s"):
                    self._close_file(path)
        if len(self._open_files) > _MOST_OPEN_FILES:
            self._close_file(next(iter(self._open_files)))

    def _close_file(self, path: str) -> None:
        if path in self._open_files:
            # Forget the file's watch first, or this close would pass for the assembler's.
            self._assembly = {wd: each for wd, each in self._assembly.items() if each != path}
            os.close(self._open_files.pop(path))
