"""`cudabox cache`: measure and prune the cache folder, and our images in Docker and Podman."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from cudabox.engine.choose import open_named_engine
from cudabox.engine.leftovers import clear_dead_runs
from cudabox.model.engines import ENGINES
from cudabox.model.errors import CudaboxError, EngineError
from cudabox.store.store import PRUNING, Store, digest_of
from cudabox.store.usage import (
    Item,
    PruneLimits,
    choose_victims,
    remove_items,
    size_of,
    sizes_by_group,
    stored_items,
)


@dataclass(frozen=True)
class Usage:
    total: int
    path: str
    limit: int | None
    sizes: dict[str, int]  # bytes, by the group of the items
    docker_problem: str | None  # why an engine's images could not be listed
    freed: int | None = None
    kept_by_docker: int = 0  # images that could not be removed, since the user has built on them


@contextmanager
def _all_items(store: Store) -> Iterator[tuple[list[Item], str | None]]:
    with ExitStack() as stack:
        in_engines, problem = [], None
        for name in (name for name, kind in ENGINES.items() if kind.keeps_images):
            if name == "podman" and not store.path("docker-runs", digest_of(name)).exists():
                continue  # this cache has never used Podman, so do not start it
            try:
                engine = stack.enter_context(closing(open_named_engine(store, name)))
                engine.remove_leftovers()
                in_engines += engine.stored_items()
            except EngineError as error:
                problem = error.message
        clear_dead_runs(store)
        yield stored_items(store) + in_engines, problem


def _usage(store: Store, items: Sequence[Item], problem: str | None) -> Usage:
    sizes, limit = sizes_by_group(items), store.context.settings.cache_limit
    return Usage(sum(sizes.values()), str(store.root), limit, sizes, problem)


def measure(store: Store) -> Usage:
    with _all_items(store) as (items, problem):
        return _usage(store, items, problem)


def prune(store: Store, limits: PruneLimits, dry_run: bool) -> Usage:
    with store.lock(PRUNING):
        if not (dry_run or store.is_alone()):
            raise CudaboxError("a run is using the cache", hint="prune it when that has ended")
        with _all_items(store) as (items, problem):
            victims = choose_victims(items, limits)
            if dry_run:
                doomed = set(victims)
                remaining = [item for item in items if item not in doomed]
            else:
                remaining = remove_items(store, victims, items)
    stuck = len(set(victims).intersection(remaining))
    freed = size_of(items) - size_of(remaining)
    return replace(_usage(store, remaining, problem), freed=freed, kept_by_docker=stuck)
