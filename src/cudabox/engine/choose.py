"""Open the engine that the settings name, or else the first that can start a sandbox."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from cudabox.context.machine import is_this_machine
from cudabox.engine.interface import Engine
from cudabox.engine.leftovers import clear_dead_runs
from cudabox.model.engines import ENGINES, ISOLATING_ENGINES, LAST_RESORT
from cudabox.model.errors import CudaboxError, EngineError, NoSuchEngineError
from cudabox.model.once import Once
from cudabox.store.store import Store


@contextmanager
def engine_on_demand(store: Store) -> Iterator[Callable[[], Engine]]:
    """Yield a function that opens the engine on its first call. Listing cells needs none."""
    once = Once()
    with ExitStack() as stack:

        def open_once() -> Engine:
            engine = stack.enter_context(closing(open_engine(store)))
            engine.remove_leftovers()
            clear_dead_runs(store)
            return engine

        yield lambda: once("engine", open_once)


def open_engine(store: Store) -> Engine:
    if wanted := store.context.settings.engine:
        if warning := ENGINES[wanted].warning:
            store.context.note_once(wanted, f"{wanted} isolates nothing: {warning}")
        if ENGINES[wanted].is_slow_to_try:
            return open_named_engine(store, wanted)
        return open_working_engine(store, wanted)
    failures: list[CudaboxError] = []
    is_local = is_this_machine(store.context.machine)
    for name, kind in ISOLATING_ENGINES.items():
        if kind.needs_this_machine and not is_local:
            continue
        try:
            engine = open_working_engine(store, name)
        except CudaboxError as error:
            failures.append(error)
            continue
        for failure in _installed_only(failures):
            store.context.observer.note(f"using {name}, since {failure.message}")
        return engine
    hint = (_installed_only(failures) or failures)[0].hint
    if is_local:
        hint = f"{hint}; or {LAST_RESORT}" if hint else LAST_RESORT
    raise EngineError(", and ".join(failed.message for failed in failures), hint=hint)


def _installed_only(failures: list[CudaboxError]) -> list[CudaboxError]:
    return [failure for failure in failures if not isinstance(failure, NoSuchEngineError)]


def open_working_engine(store: Store, name: str) -> Engine:
    """Open an engine, and raise unless it can start a sandbox."""
    with ExitStack() as on_failure:
        engine = on_failure.enter_context(closing(open_named_engine(store, name)))
        engine.try_sandbox()
        on_failure.pop_all()
    return engine


def open_named_engine(store: Store, name: str) -> Engine:
    kind = ENGINES[name]
    try:
        implementation: Callable[[Store], Engine] = pkgutil.resolve_name(kind.implementation)
    except ImportError:
        message = f"the {kind.package.capitalize()} SDK is missing"
        raise NoSuchEngineError(message, hint=f"pip install {kind.package}") from None
    return implementation(store)
