"""`--shard I/N`: divide a matrix among CI jobs, and tell whether stored runs have all shards.

All the cells of one toolchain go to the same shard, so that only one job downloads it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cudabox.model.errors import ExitCode, UsageError
from cudabox.model.recipe import VERSION_AXES, Cell, Recipe
from cudabox.model.record import RunRecord, Split
from cudabox.model.versions import is_within
from cudabox.model.wording import listed
from cudabox.runner.plan.tree import Plan, make_plan
from cudabox.store.store import digest_of
from cudabox.toolchain.interface import Spec

MOST_SHARDS = 1000

_MOST_NAMED = 8
_COST_OF_A_TOOLCHAIN = 1  # fetching a toolchain counts as this many steps


def parse_shard(text: str) -> tuple[int, int]:
    """Return the I and N of `--shard I/N`."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if match is None:
        hint = "write I/N, as in 2/3"
    elif not 1 <= int(match[2]) <= MOST_SHARDS:
        hint = f"there may be 1 to {MOST_SHARDS} shards"
    elif not 1 <= int(match[1]) <= int(match[2]):
        hint = f"shards are numbered from 1 to {int(match[2])}"
    else:
        return int(match[1]), int(match[2])
    raise UsageError(f"`{text}` will not do", hint=hint, where="--shard")


def cut(plan: Plan, count: int) -> list[list[Spec]]:
    """Return the toolchains of each shard. Only the plan is used, so that every machine agrees."""
    work = dict.fromkeys((root.toolchain for root in plan.roots), _COST_OF_A_TOOLCHAIN)
    for root in plan.roots:
        work[root.toolchain] += len(list(root.below()))
    loads, shard_of = [0] * count, {}
    # Give the largest remaining toolchain to the least loaded shard. Ties keep the matrix's order.
    for spec in sorted(work, key=lambda spec: -work[spec]):
        shard_of[spec] = loads.index(min(loads))
        loads[shard_of[spec]] += work[spec]
    return [[spec for spec in work if shard_of[spec] == place] for place in range(count)]


def take_shard(recipe: Recipe, plan: Plan, shard: str) -> tuple[Plan, Split]:
    """Return the plan of one shard, and the `Split` that records how the matrix was divided."""
    number, count = parse_shard(shard)
    shards = cut(plan, count)
    numbers = {spec: at for at, specs in enumerate(shards, 1) for spec in specs}
    layout = [(cell.id, numbers[Spec.of(cell)], _floating_versions(cell)) for cell in plan.cells]
    split = Split(
        digest_of(recipe.sha256, count, sorted(layout)),
        recipe.name,
        tuple(tuple(dict.fromkeys(map(str, specs))) for specs in shards),
        (number,),
    )
    shard_cells = [cell for cell in plan.cells if numbers[Spec.of(cell)] == number]
    return make_plan(recipe, shard_cells), split


def _floating_versions(cell: Cell) -> list[str]:
    """Return the versions that a cell's id does not tell, such as that of `latest`."""
    values = (cell.get(axis) for axis in VERSION_AXES)
    return [v.text for v in values if v and v.text and not is_within(v.text, v.name)]


def joined(splits: Iterable[Split]) -> tuple[Split, ...]:
    """Merge the splits of the same matrix, so that each lists the shards that any run has."""
    by_id: dict[str, Split] = {}
    for split in splits:
        present = {*split.present, *by_id.get(split.id, split).present}
        by_id[split.id] = replace(split, present=tuple(sorted(present)))
    return tuple(by_id.values())


def with_missing_shards(record: RunRecord) -> RunRecord:
    """Mark a record as incomplete if it lacks a shard of any of its matrices."""
    lacking = [split for split in record.splits if _absent(split)]
    if record.missing_shards or not lacking:
        return record
    names = [f"{number}/{len(split.shards)}" for split in lacking for number in _absent(split)]
    errors = [_complaint(split, is_one_of_several=len(record.splits) > 1) for split in lacking]
    has_mismatched_splits = any(
        other != split and other.recipe == split.recipe
        for other in record.splits
        for split in lacking
    )
    if has_mismatched_splits:
        errors.append(
            "these shards were cut from different matrices, so they do not complete each other: "
            "give every job the same N, recipe and options, "
            "and pin `latest` and ranges with `cudabox lock`"
        )
    return replace(
        record,
        exit_code=int(ExitCode.INCOMPLETE),
        error="; ".join(filter(None, [*errors, record.error])),
        missing_shards=tuple(dict.fromkeys(names)),
    )


def _absent(split: Split) -> list[int]:
    return [number for number in range(1, len(split.shards) + 1) if number not in split.present]


def _complaint(split: Split, *, is_one_of_several: bool) -> str:
    absent = _absent(split)
    text = f"{_shards_in_words(split, absent)} {'is' if len(absent) == 1 else 'are'} missing"
    if is_one_of_several:
        text += f" beside {_shards_in_words(split, split.present)} of {split.recipe}"
    return text


def _shards_in_words(split: Split, numbers: Sequence[int]) -> str:
    names = [
        f"{number}/{len(split.shards)} ({listed(split.shards[number - 1], _MOST_NAMED) or 'empty'})"
        for number in numbers
    ]
    return f"{'shard' if len(names) == 1 else 'shards'} {listed(names, _MOST_NAMED)}"
