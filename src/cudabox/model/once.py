"""Work that many cells and threads need, done once."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Once:
    """Calls `compute` once for each key. Every caller gets that call's result or its exception."""

    def __init__(self) -> None:
        self._outcomes: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        future: Future[T] = Future()
        with self._lock:
            shared: Future[T] = self._outcomes.setdefault(key, future)
        if shared is future:
            try:
                future.set_result(compute())
            except BaseException as error:
                future.set_exception(error)
        return shared.result()
