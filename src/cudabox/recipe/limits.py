"""Size limits for a recipe, so that reading and planning stay quick. See docs/recipes.md."""

from dataclasses import dataclass

from cudabox.model.errors import UsageError


@dataclass(frozen=True)
class Limit:
    most: int
    message: str  # with {} for the number
    hint: str

    def check(self, count: int, where: str) -> None:
        if count > self.most:
            raise UsageError(self.message.format(f"{self.most:,}"), hint=self.hint, where=where)


_USE_A_FILE = "move long text into a file of the source"
_SPLIT = "split the recipe"

BYTES = Limit(1 << 20, "the recipe is over 1 MB", _USE_A_FILE)
NODES = Limit(200_000, "the recipe has more than {} keys and values, aliases included", _SPLIT)
ALIASED_BYTES = Limit(4 << 20, "with its aliases expanded the recipe is over 4 MB", _USE_A_FILE)
DEPTH = Limit(20, "the recipe is nested more than {} deep", "check its brackets and aliases")
# Linux passes no argument or variable over 128 KiB to a program, and 2 MiB in all.
VALUE_BYTES = Limit(128_000, "this value is over {} bytes", _USE_A_FILE)
EXPANDED_BYTES = Limit(VALUE_BYTES.most, "this value expands to over {} bytes", _USE_A_FILE)
STEP_VARIABLE_BYTES = Limit(1 << 20, "a step's variables expand to over 1 MB", _USE_A_FILE)

AXES = Limit(100, "the matrix has more than {} axes", "set what does not vary under `env`")
STEPS = Limit(500, "the recipe has more than {} steps", "join some into one")
SOURCES = Limit(100, "there are more than {} sources, one over the other", "join some into one")
MOUNTS = Limit(100, "there are more than {} mounts", "mount a folder that holds several")

CELLS = Limit(
    10_000, "the matrix has more than {} cells before `exclude`", f"use `rows`, or {_SPLIT}"
)
# These bound the time and the memory that a plan takes.
CELL_STEPS = Limit(100_000, "cells times steps come to more than {}", f"join steps, or {_SPLIT}")
COMPARISONS = Limit(
    5_000_000,
    "cells times the values in selectors come to more than {}",
    f"use ranges or `rows`, or {_SPLIT}",
)
REFERENCES = Limit(
    2_000_000, "the steps of all cells have more than {} variables and references", _SPLIT
)
PLAN_BYTES = Limit(100 << 20, "the values of all steps of all cells are over 100 MB", _USE_A_FILE)
