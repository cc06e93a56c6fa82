"""Share the machine's memory among the steps that declare `memory` or `shm` in the recipe."""

from cudabox.engine.interface import Engine
from cudabox.model.limits import how_to_raise, size_in_words
from cudabox.model.recipe import Step

# The rest is for the system, and for steps that declare nothing.
_USABLE_FRACTION = 0.9


def reserved(step: Step, jobs: int) -> int:
    """Return the bytes that a step reserves: its `memory` for each compile job, and its `shm`."""
    return (step.memory or 0) * jobs + (step.shm or 0)


class Memory:
    """The bytes that one step, and all running steps together, may reserve."""

    def __init__(self, machine: int, step_limit: int | None) -> None:
        self._one_step = min(machine, step_limit or machine)
        self._is_limited = self._one_step < int(machine * _USABLE_FRACTION)
        self._all_steps = max(self._one_step, int(machine * _USABLE_FRACTION))

    @classmethod
    def of(cls, engine: Engine) -> "Memory":
        return cls(engine.memory, engine.limits.memory)

    def obstacle(self, step: Step) -> str | None:
        """Return why not even one job of this step fits, or None if one does."""
        if (least := reserved(step, 1)) <= self._one_step:
            return None
        kind = "memory" if step.memory else "shared memory"
        remedy = f" ({how_to_raise('memory-limit')})" if self._is_limited else ""
        return (
            f"`{step.name}` needs {size_in_words(least)} of {kind}, and a step may have "
            f"{size_in_words(self._one_step)} here{remedy}"
        )

    def jobs(self, step: Step, cores: int, competing: int = 1, taken: int = 0) -> int:
        """Return the step's $JOBS, or 0 if it must wait.

        Running steps have reserved `taken` bytes, and `competing` steps share the memory equally.
        """
        free = min(self._one_step, self._all_steps - taken)
        if reserved(step, 1) > free:
            return 0
        if not step.memory:
            return cores
        share = min(free, self._all_steps // competing) - (step.shm or 0)
        return max(1, min(cores, share // step.memory))
