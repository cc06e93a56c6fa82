"""The submitting host's part: prepare toolchains, send shares of the plan off, take results in."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue

from cudabox.context.cancellation import POLL_SECONDS
from cudabox.context.settings import cores
from cudabox.engine.bubblewrap.program import bwrap_from_conda
from cudabox.engine.interface import DaemonImage
from cudabox.engine.leftovers import clear_dead_runs
from cudabox.engine.surroundings import folders_of
from cudabox.model.errors import Cancelled, CudaboxError, UsageError, describe
from cudabox.runner.gpus import Gpus
from cudabox.runner.memory import Memory
from cudabox.runner.plan.tree import Branch, Node, Root
from cudabox.runner.results.results import Results
from cudabox.runner.scheduler import PARALLEL_PREPARATIONS, execute_node, stopping_on_error
from cudabox.runner.step.state import Outcome, State, step_key
from cudabox.runner.step.steps import Steps
from cudabox.slurm.cluster import cluster_of
from cudabox.slurm.commands import SlurmError
from cudabox.slurm.journal import Ended, Event, Finished, NotRun, Started
from cudabox.slurm.queue import Loss, Queue, SlurmJob
from cudabox.slurm.shares import Share, Starts, divide, gpus_for, stays_with_submitter
from cudabox.slurm.terms import Terms
from cudabox.store.blobs import DamagedError, is_intact
from cudabox.store.store import Store
from cudabox.toolchain.interface import Spec

_GATHERING_SECONDS = 30  # how long a build waits for other toolchains to join its array


class SlurmExecutor:
    def check(self, store: Store) -> None:
        cluster_of(store)

    def run(self, results: Results, steps: Steps, prepare: Callable[[Root], State]) -> None:
        _Dispatcher(results, steps).run(prepare)


class _Dispatcher:
    """As in the scheduler, decisions are made on the calling thread alone."""

    def __init__(self, results: Results, steps: Steps) -> None:
        self._store = store = steps.store
        self._settings, self._stop = store.context.settings, store.context.stop
        self._steps = steps
        self._results = results
        self._cluster = cluster_of(store)
        self._queue = Queue(store, Terms.of(store.run_id, results.work.task, steps.policy))
        self._pool = ThreadPoolExecutor(PARALLEL_PREPARATIONS)
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._busy = 0
        self._waiting: dict[Share, float] = {}  # with the time since when
        self._is_probing = self._has_lost_jobs = False

    def run(self, prepare: Callable[[Root], State]) -> None:
        with suppress(Cancelled), stopping_on_error(self._stop, self._pool, closing(self._queue)):
            if self._results.work.downloads():
                self._probe()  # its answer may spare the downloads
            for root in self._results.work.plan.roots:
                self._in_background(partial(self._prepare, root, prepare), [root])
            while self._busy or self._waiting or self._queue.jobs:
                self._stop.check()
                self._take_a_turn()
        if self._has_lost_jobs:
            with suppress(Cancelled):
                clear_dead_runs(self._store)

    def _take_a_turn(self) -> None:
        with suppress(Empty):
            self._inbox.get(timeout=POLL_SECONDS)()
        if self._inbox.empty():
            for job, news in self._queue.news():
                self._hear(job, news)
            self._stop.check()
            self._submit_waiting()
            self._results.save_if_due()

    # What this host does itself, on other threads.

    def _in_background(self, work: Callable[[], None], branches: Iterable[Branch]) -> None:
        def complete(future: Future[None]) -> None:
            self._busy -= 1
            try:
                future.result()
            except (Cancelled, UsageError):
                raise
            except Exception as error:
                for branch in branches:
                    self._results.error(branch, describe(error))

        self._busy += 1
        self._pool.submit(work).add_done_callback(partial(self._post, complete))

    def _post(self, call: Callable[..., None], *arguments: object) -> None:
        """Have the deciding thread make this call."""
        self._inbox.put(partial(call, *arguments))

    def _prepare(self, root: Root, prepare: Callable[[Root], State]) -> None:
        self._stop.check()
        if self._cluster.obstacle:
            raise CudaboxError(self._cluster.obstacle)
        state = prepare(root)
        self._post(self._results.prepared, root, state)
        self._advance(root.toolchain, dict.fromkeys(root.children.values(), state))

    def _advance(self, spec: Spec, starts: Starts) -> None:
        """Go as far as is possible without a job."""
        pending, left = list(starts.items()), {}
        for node, state in pending:
            self._stop.check()
            try:
                if lack := self._lack_of_gpus(node):
                    self._post(self._results.no_gpu, node, lack)
                elif outcome := self._outcome_here(node, state):
                    self._post(self._results.finished, node, state, outcome)
                    if outcome.after:
                        pending += ((child, outcome.after) for child in node.children.values())
                else:
                    left[node] = state
            except (CudaboxError, OSError) as error:
                self._post(self._results.error, node, describe(error))
        for share in divide(spec, left):
            self._post(self._enlist, share)

    def _lack_of_gpus(self, node: Node) -> str | None:
        return self._cluster.lack_of_gpus(gpus_for(node)) if node.step.gpu else None

    def _outcome_here(self, node: Node, state: State) -> Outcome | None:
        """Take the outcome from the cache or run the step here. Return None if it needs a job."""
        steps, system = self._steps, state.toolchain.system
        if outcome := steps.cached(node, state, lambda later: not self._lack_of_gpus(later)):
            return outcome
        if stays_with_submitter(node, self._settings):
            jobs = Memory.of(steps.engine).jobs(node.step, min(self._settings.jobs, cores())) or 1
            no_gpus = Gpus(self._store, steps.engine, may_profile=False)
            return execute_node(steps, no_gpus, node, state, jobs, self._results.started)
        if isinstance(system.root, DaemonImage):
            hint = "use --engine bubblewrap or apptainer, which keep images in the shared cache"
            raise CudaboxError("the image is only in this host's Docker daemon", hint=hint)
        self._store.seals.require(folders_of(system))
        return None

    # Jobs.

    def _probe(self) -> None:
        if not (self._cluster.is_probed or self._cluster.obstacle or self._is_probing):
            self._is_probing = True
            if self._settings.engine == "bubblewrap":
                with suppress(CudaboxError):  # for nodes that lack one, as they cannot download it
                    bwrap_from_conda(self._store)
            self._store.context.observer.note("probing a node with a small job")
            self._enlist(Share(None, {}))

    def _enlist(self, share: Share) -> None:
        self._probe()
        self._waiting[share] = time.monotonic()

    def _submit_waiting(self) -> None:
        if obstacle := self._cluster.obstacle:
            while self._waiting:
                self._close(self._waiting.popitem()[0], obstacle)
        room = self._settings.slurm_max_jobs - len(self._queue.jobs)
        ready = [each for each in self._waiting if self._cluster.is_probed or not each.spec]
        if not (ready and room > 0):
            return
        if self._busy and time.monotonic() < self._waiting[ready[0]] + _GATHERING_SECONDS:
            ready = [each for each in ready if each.gpus or each.losses or not each.spec]
        arrays: dict[tuple[tuple[str, str | int | bool], ...], list[Share]] = {}
        for share in sorted(ready, key=lambda each: not each.gpus)[:room]:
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
                        self._lose(share, "Slurm's", _refusal(error))

    def _hear(self, job: SlurmJob, news: Event | Loss) -> None:
        share = job.share
        match news:
            case Started(node) if node in share.starts:
                self._results.started(node)
            case Finished():
                job.has_progressed = True
                self._accept(job, news)
            case NotRun(node, reason, lacks_gpu) if node in share.starts:
                del share.starts[node]
                (self._results.no_gpu if lacks_gpu else self._results.error)(node, reason)
            case Ended():
                self._cluster.is_probed = True
                self._close(share, f"{job} ended with no word of this step")
            case Loss():
                self._has_lost_jobs = True
                cells = self._results.work.plan.cells
                ids = [cells[each].id for node in share.starts for each in node.cells]
                self._store.context.observer.step_abandoned(ids)
                share.bad_nodes |= {job.host} if news.is_the_nodes and job.host else set()
                self._lose(share, str(job), news)

    def _accept(self, job: SlurmJob, news: Finished) -> None:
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
            self._results.error(node, describe(error))
            return
        outcome = outcome if outcome.cached else replace(outcome, host=job.host)
        self._results.finished(node, state, outcome)
        if outcome.after:
            job.share.go_on(node, outcome.after, self._settings)

    def _lose(self, share: Share, subject: str, loss: Loss) -> None:
        share.losses += 1
        retries = self._settings.slurm_retries
        if loss.may_pass and share.losses <= retries and (share.starts or not share.spec):
            again = f"submitting it again ({share.losses} of {retries})"
            self._store.context.observer.note(f"{subject} {loss.what}; {again}")
            self._enlist(share)
            return
        tries = f"after {share.losses} tries, " if share.losses > 1 else ""
        if not share.spec:
            self._cluster.obstacle = f"the probe of the nodes failed: {tries}{subject} {loss}"
        self._close(share, f"{tries}{subject} {loss}")

    def _close(self, share: Share, reason: str) -> None:
        """What it has left undone is an error. What was waiting for its end goes on."""
        for node in share.starts:
            self._results.error(node, reason)
        if share.spec and share.later:
            self._in_background(partial(self._advance, share.spec, share.later), share.later)


def _refusal(error: SlurmError) -> Loss:
    text = error.message
    is_passing = any(each in text for each in ("timed out", "Unable to contact", "temporarily"))
    hint = "lower slurm-max-jobs" if "Submit" in text else "see the slurm-* settings"
    return Loss(text, is_passing, hint=hint)
