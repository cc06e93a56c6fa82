"""A session holds one command's cache, engine and run folder, and runs cells with them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from cudabox.context.context import Context
from cudabox.engine.choose import engine_on_demand
from cudabox.model.errors import Cancelled, CudaboxError, describe
from cudabox.runner.cache_limit import keep_within_limit
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.workload import Workload
from cudabox.runner.seams import RunHooks, Work
from cudabox.runner.step.state import CachePolicy
from cudabox.store.store import Store
from cudabox.store.work_folders import clear_spares

if TYPE_CHECKING:  # a dry run imports nothing that only running needs
    from cudabox.runner.gpus import GpuPool
    from cudabox.runner.results.results import Results
    from cudabox.runner.results.run_folder import RunFolder
    from cudabox.runner.run_plan import Executor
    from cudabox.runner.step.steps import Steps

_PARALLEL_EARLY_DOWNLOADS = 3
_NO_HOOKS = RunHooks()


class Session:
    """The way to run cells, for `run`, `shell`, `bisect`, `fix`, `repro` and `resume`.

    with Session(context) as session:
        record = session.run(session.workload(task)).record
    """

    def __init__(self, context: Context, executor: "Executor | None" = None) -> None:
        """Without an `executor`, steps run on this machine."""
        self.context = context
        self.store = Store(context)
        self._executor = executor
        self._folder: RunFolder | None = None
        self._has_run_steps = False

    def __enter__(self) -> "Session":
        with ExitStack() as stack:
            stack.enter_context(self.store)
            self.engine = stack.enter_context(engine_on_demand(self.store))
            self._downloads = stack.enter_context(ThreadPoolExecutor(_PARALLEL_EARLY_DOWNLOADS))
            stack.callback(self.context.stop.request)  # which ends the downloads
            self._exit = stack.pop_all()
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with self._exit:
            if self._has_run_steps and failure is None:
                clear_spares(self.store)
                with suppress(Cancelled, CudaboxError, OSError):  # the answer stands without it
                    keep_within_limit(self.store, self.engine())

    def workload(self, task: Task) -> Workload:
        """Resolve a recipe's versions, and plan its cells."""
        return Workload(task, self.store, self.engine)

    def check(self, work: Work, *, runs_here: bool = False) -> None:
        """Refuse work that cannot succeed, before anything is downloaded for it."""
        from cudabox.runner.step.secrets import require_secrets

        require_secrets(work.plan, self.context.settings)
        if self._executor and not runs_here:
            self._executor.check(self.store)

    def start_folder(self, name: str) -> "RunFolder":
        """Make the folder that gets the logs and records of all runs from now on."""
        from cudabox.runner.results.run_folder import RunFolder

        self._folder = RunFolder(self.store, name)
        return self._folder

    def download_early(self, download: Callable[[], object]) -> None:
        """Start a download in the background. Its error shows when the toolchain is needed."""
        self._downloads.submit(download)

    def gpus(self, work: Work) -> "GpuPool":
        from cudabox.runner.gpus import GpuPool

        return GpuPool(self.store, self.engine(), may_profile="profiling" in work.task.allowed)

    def steps(
        self, work: Work, hooks: RunHooks = _NO_HOOKS, *, keeps_last: bool = False
    ) -> "Steps":
        """Return the object that runs single steps, with the request's cache policy."""
        from cudabox.runner.step.files import room_for_last_steps
        from cudabox.runner.step.steps import Steps

        request, engine = work.task.request, self.engine()
        policy = CachePolicy(
            reuse=not request.no_cache and (request.repeat == 1 or request.remeasure),
            remeasures=request.remeasure,
            reuse_failures=not request.retry_failed,
            keeps_last=keeps_last,
            room_for_last=room_for_last_steps(work.plan),
            refresh=request.refresh,
            shares_logins="secrets" in work.task.allowed,
        )
        cache = hooks.step_cache(self.store)
        return Steps(self.store, engine, policy, cache, partial(hooks.run_job, engine))

    def run(self, work: Work, hooks: RunHooks = _NO_HOOKS) -> "Results":
        """Run every cell, diagnose the failures, and save the record."""
        from cudabox.runner.results.results import Results
        from cudabox.runner.run_plan import run_plan

        def start(engine_name: str) -> Results:
            folder = self._folder or self.start_folder(work.task.recipe.name)
            return Results(self.store, work, engine_name, folder, hooks)

        if not work.plan.cells:  # an empty shard
            return start("none").finish()
        self.check(work)
        self.context.observer.will_download(work.downloads())
        try:
            engine = self.engine()
        except CudaboxError as error:
            results = start("none")
            for root in work.plan.roots:
                results.error(root, describe(error))
            return results.finish()
        results, steps = start(engine.name), self.steps(work, hooks)
        for download in work.head_starts():
            self.download_early(download)
        self._has_run_steps = True
        try:
            run_plan(results, steps, self.gpus(work), self._executor)
        except KeyboardInterrupt:  # in a program that has not set its own handler
            self.context.stop.interrupt()
            results.diagnose(steps)
            results.finish()
            raise
        return results.finish()
