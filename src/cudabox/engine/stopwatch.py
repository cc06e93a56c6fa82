"""Time a step, leaving out the time in which cudabox itself was suspended."""

import time

# The engines poll many times a second, so a longer gap means that this process was suspended.
_LONGEST_GAP_SECONDS = 1.0


class Stopwatch:
    """Counts a step's seconds. Suspensions are left out, since unread output blocks a step."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._started = self._last_tick = time.monotonic()
        self.seconds = 0.0

    def tick(self) -> None:
        now = time.monotonic()
        self.seconds += min(now - self._last_tick, _LONGEST_GAP_SECONDS)
        self._last_tick = now

    def has_run_out(self) -> bool:
        self.tick()
        return self._timeout is not None and self.seconds >= self._timeout

    @property
    def is_over_in_wall_time(self) -> bool:
        """Whether the step would have run out of time if the gaps had counted."""
        return self._timeout is not None and self._last_tick - self._started >= self._timeout
