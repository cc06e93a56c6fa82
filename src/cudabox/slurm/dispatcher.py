"""The submitting host's part: prepare toolchains, send shares of the plan off, take results in."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cudabox.context.settings import cores
from cudabox.engine.bubblewrap.program import bwrap_from_conda
from cudabox.engine.interface import DaemonImage
from cudabox.engine.leftovers import clear_dead_runs
from cudabox.engine.surroundings import folders_of
from cudabox.model.errors import Cancelled, CudaboxError, describe
from cudabox.runner.memory import Memory
from cudabox.runner.plan.tree import Branch, Node, Root
from cudabox.runner.results.results import Results
from cudabox.runner.step.state import Outcome, State, step_key
from cudabox.runner.step.steps import Steps
from cudabox.runner.walker import PARALLEL_PREPARATIONS, Walker
from cudabox.slurm.cluster import cluster_of
from cudabox.slurm.commands import SlurmError
from cudabox.slurm.journal import Ended, Event, Finished, NotRun, Started
from cudabox.slurm.queue import Loss, Queue, SlurmJob
from cudabox.slurm.shares import Share, Starts, divide, gpus_for, stays_with_submitter
from cudabox.slurm.terms import Terms
from cudabox.store.blobs import DamagedError, is_intact
from cudabox.store.store import Store

_GATHERING_SECONDS = 30  # how long a build waits for other toolchains to join its array


class SlurmExecutor:
    """The `Executor` for `--on slurm`."""

    def check(self, store: Store) -> None:
        cluster_of(store)

    def run(self, results: Results, steps: Steps, prepare: Callable[[Root], State]) -> None:
        _Dispatcher(results, steps).run(prepare)


class _Dispatcher(Walker):
    """Takes each root as far as this host can, one step at a time, and has jobs do the rest."""

    def __init__(self, results: Results, steps: Steps) -> None:
        self._store = store = steps.store
        super().__init__(store.context.stop, results, PARALLEL_PREPARATIONS)
        self._settings = store.context.settings
        self._steps = steps
        self._work = work = results.work
        self._cluster = cluster_of(store)
        self._queue = Queue(store, Terms.of(store.run_id, work.task, steps.policy))
        self._closing.callback(self._queue.close)
        self._root_of_cell = {cell: root for root in work.plan.roots for cell in root.cells}
        self._reached: dict[Root, deque[tuple[Node, State]]] = defaultdict(deque)  # to look up here
        self._for_jobs: dict[Root, Starts] = defaultdict(dict)  # what this host could not do
        self._waiting: dict[Share, float] = {}  # to be submitted, with the time since when
        self._is_probing = self._has_lost_jobs = False

    def run(self, prepare: Callable[[Root], State]) -> None:
        def prepare_if_nodes_work(root: Root) -> State:
            if self._cluster.obstacle:
                raise CudaboxError(self._cluster.obstacle)
            return prepare(root)

        with suppress(Cancelled):
            if self._work.downloads():
                self._probe()  # its answer may spare the downloads
            self.walk(self._work.plan, prepare_if_nodes_work)
        if self._has_lost_jobs:
            with suppress(Cancelled):
                clear_dead_runs(self._store)

    def _has_work(self) -> bool:
        return bool(self._preparing or self._reached or self._waiting or self._queue.jobs)

    def _start_steps(self) -> None:
        self._stop.check()
        for job, news in self._queue.news():
            self._handle_news(job, news)
        self._stop.check()
        busy = {self._root_of_cell[node.cells[0]] for node in self._running}
        for root in [root for root in self._reached if root not in busy]:
            self._take_next_step(root)
        self._submit_waiting()

    # What this host does itself.

    def _go_on(self, branch: Branch, state: State) -> None:
        for node in branch.children.values():
            self._reach(node, state)

    def _reach(self, node: Node, state: State) -> None:
        if lack := self._lack_of_gpus(node):
            self._listener.no_gpu(node, lack)
        else:
            self._reached[self._root_of_cell[node.cells[0]]].append((node, state))

    def _take_next_step(self, root: Root) -> None:
        """Look a root's next step up. With none left, queue jobs for all that need one."""
        if not self._reached[root]:
            del self._reached[root]
            for share in divide(root.toolchain, self._for_jobs.pop(root, {})):
                self._queue_share(share)
            return
        node, state = self._reached[root].popleft()

        def then(outcome: Outcome | None) -> None:
            if outcome:
                self._stepped(node, state, outcome)
            else:
                self._for_jobs[root][node] = state

        self._submit(node, partial(self._outcome_here, node, state), then)

    def _lack_of_gpus(self, node: Node) -> str | None:
        return self._cluster.lack_of_gpus(gpus_for(node)) if node.step.gpu else None

    def _outcome_here(self, node: Node, state: State) -> Outcome | None:
        """Take the outcome from the cache or run the step here. Return None if it needs a job."""
        steps, system = self._steps, state.toolchain.system
        if outcome := steps.cached(node, state, lambda later: not self._lack_of_gpus(later)):
            return outcome
        if stays_with_submitter(node, self._settings):
            jobs = Memory.of(steps.engine).jobs(node.step, min(self._settings.jobs, cores())) or 1
            self._listener.started(node)
            return steps.run(node, state, jobs, grant=None)
        if isinstance(system.root, DaemonImage):
            hint = "use --engine bubblewrap or apptainer, which keep images in the shared cache"
            raise CudaboxError("the image is only in this host's Docker daemon", hint=hint)
        self._store.seals.require(folders_of(system))
        return None

    # Jobs.

    def _probe(self) -> None:
        """Queue one small job, with no steps, that shows whether the nodes can run sandboxes."""
        if not (self._cluster.is_probed or self._cluster.obstacle or self._is_probing):
            self._is_probing = True
            if self._settings.engine == "bubblewrap":
                with suppress(CudaboxError):  # for nodes that lack one, as they cannot download it
                    bwrap_from_conda(self._store)
            self._store.context.observer.note("probing a node with a small job")
            self._queue_share(Share(None, {}))

    def _queue_share(self, share: Share) -> None:
        self._probe()
        self._waiting[share] = time.monotonic()

    def _submit_waiting(self) -> None:
        """Submit the waiting shares that the queue has room for, as few arrays as possible."""
        if obstacle := self._cluster.obstacle:
            while self._waiting:
                self._close(self._waiting.popitem()[0], obstacle)
        room = self._settings.slurm_max_jobs - len(self._queue.jobs)
        ready = [share for share in self._waiting if self._cluster.is_probed or share.is_probe]
        if not (ready and room > 0):
            return
        is_more_coming = self._preparing or self._reached
        if is_more_coming and time.monotonic() < self._waiting[ready[0]] + _GATHERING_SECONDS:
            ready = [share for share in ready if share.gpus or share.losses or share.is_probe]
        arrays: dict[tuple[tuple[str, str | int | bool], ...], list[Share]] = {}
        for share in sorted(ready, key=lambda share: not share.gpus)[:room]:
            del self._waiting[share]
            arrays.setdefault(tuple(self._cluster.options_for(share).items()), []).append(share)
        size = self._cluster.array_size
        for options, shares in arrays.items():
            for array in (shares[start : start + size] for start in range(0, len(shares), size)):
                self._stop.check()
                try:
                    self._queue.submit(array, dict(options))
                except SlurmError as error:
                    self._stop.check()  # Ctrl-C reaches sbatch too
                    for share in array:
                        self._retry_or_give_up(share, "Slurm's", _refusal(error))

    def _handle_news(self, job: SlurmJob, news: Event | Loss) -> None:
        share = job.share
        match news:
            case Started(node) if node in share.starts:
                self._listener.started(node)
            case Finished():
                job.has_progressed = True
                self._accept(job, news)
            case NotRun(node, reason, lacks_gpu) if node in share.starts:
                del share.starts[node]
                tell = self._listener.no_gpu if lacks_gpu else self._listener.error
                tell(node, reason)
            case Ended():
                self._cluster.is_probed = True
                self._close(share, f"{job} ended with no word of this step")
            case Loss():
                self._has_lost_jobs = True
                cells = self._work.plan.cells
                ids = [cells[cell].id for node in share.starts for cell in node.cells]
                self._store.context.observer.step_abandoned(ids)
                if news.blames_node and job.host:
                    share.bad_nodes |= {job.host}
                self._retry_or_give_up(share, str(job), news)

    def _accept(self, job: SlurmJob, news: Finished) -> None:
        """Record a step that a job ran, if its log has arrived and its toolchain is intact."""
        node, outcome, seals = news.node, news.outcome, self._store.seals
        if (state := job.share.starts.pop(node, None)) is None:
            return  # it follows a step that was not accepted
        try:
            if not is_intact(self._store, outcome.result.log):
                raise DamagedError(self._store, outcome.result.log)
            folders = folders_of(state.toolchain.system)
            if outcome.result.reason:
                seals.confirm(folders, may_wait=True)
            else:
                seals.confirm_later(folders)
            if news.entry and (key := step_key(node, state)):
                self._steps.cache.write(node, key, news.entry)
        except (CudaboxError, OSError) as error:
            self._listener.error(node, describe(error))
            return
        outcome = outcome if outcome.cached else replace(outcome, host=job.host)
        self._listener.finished(node, state, outcome)
        if outcome.after:
            job.share.go_on(node, outcome.after, self._settings)

    def _retry_or_give_up(self, share: Share, subject: str, loss: Loss) -> None:
        """Submit a lost job's share again, or give it up if no try is left."""
        share.losses += 1
        retries = self._settings.slurm_retries
        if loss.may_retry and share.losses <= retries and (share.starts or share.is_probe):
            again = f"submitting it again ({share.losses} of {retries})"
            self._store.context.observer.note(f"{subject} {loss.what}; {again}")
            self._queue_share(share)
            return
        tries = f"after {share.losses} tries, " if share.losses > 1 else ""
        if share.is_probe:
            self._cluster.obstacle = f"the probe of the nodes failed: {tries}{subject} {loss}"
        self._close(share, f"{tries}{subject} {loss}")

    def _close(self, share: Share, reason: str) -> None:
        """Record the steps that a share left undone as errors, and go on with its later ones."""
        for node in share.starts:
            self._listener.error(node, reason)
        for node, state in share.later.items():
            self._reach(node, state)


def _refusal(error: SlurmError) -> Loss:
    text = error.message
    is_passing = any(sign in text for sign in ("timed out", "Unable to contact", "temporarily"))
    hint = "lower slurm-max-jobs" if "Submit" in text else "see the slurm-* settings"
    return Loss(text, is_passing, hint=hint)
