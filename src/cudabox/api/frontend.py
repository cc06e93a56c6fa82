"""Where a call's progress and output go: nowhere, unless the command line makes the call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cudabox.context.cancellation import Stop
    from cudabox.context.progress import Observer
    from cudabox.runner.plan.request import Request
    from cudabox.runner.plan.workload import Workload
    from cudabox.runner.session import Session
    from cudabox.store.store import Store


class Frontend:
    """The silent frontend of the Python API. The command line overrides it, in `Invocation`."""

    @contextmanager
    def watching(
        self, *, brief: bool = False, live: bool = True
    ) -> Iterator[tuple["Observer", "Stop"]]:
        """Yield the observer that receives progress, and the `Stop` that cancels the work."""
        from cudabox.context.cancellation import Stop
        from cudabox.context.progress import Observer

        yield Observer(), Stop()

    def show(self, draw: Callable[..., object], *what: object, beside_json: bool = False) -> None:
        """Print by calling `draw(terminal, *what)`. With --json, only if `beside_json`."""

    def warn(self, problem: Exception) -> None:
        pass

    def ask(self, question: str) -> bool:
        return False

    def add_to_step_summary(self, append_to: Callable[[Path], None]) -> None:
        """Have `append_to` write to the summary of the CI job, if there is one."""

    def set_exit_code(self, code: int) -> None:
        pass

    @contextmanager
    def open_recipe(
        self, request: "Request", *, without_gpus: bool = False, **progress: bool
    ) -> Iterator[tuple["Session", "Workload"]]:
        from cudabox.commands.sessions import open_recipe

        with (
            self.watching(**progress) as (observer, stop),
            open_recipe(request, observer, stop, without_gpus=without_gpus) as opened,
        ):
            yield opened

    @contextmanager
    def open_store(self, *, asks_servers_anew: bool = False, **given: Any) -> Iterator["Store"]:
        """Open the cache, for a command that has no recipe."""
        from cudabox.context.context import Context
        from cudabox.context.settings import load_settings
        from cudabox.runner.plan.request import chosen_toolkits, settings_flags
        from cudabox.store.store import Store

        settings = load_settings(settings_flags(given) | {"toolkits": chosen_toolkits(given)})
        with (
            self.watching() as (observer, stop),
            Store(Context(settings, stop, observer, asks_servers_anew=asks_servers_anew)) as store,
        ):
            yield store


SILENT = Frontend()
