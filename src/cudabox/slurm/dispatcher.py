"""The login node's side of `--on slurm`: prepare toolchains, submit jobs and collect results.

The plan is a tree of steps (`Node`s, not cluster nodes) under each `Root`, a toolchain with a
source. This host takes cached steps and runs those that need the network. It groups the others
into *shares*, one for each job. A small *probe* job checks a cluster node before any is submitted.
"""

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
from cudabox.slurm.journal import Event, JobEnded, StepFinished, StepNotRun, StepStarted
from cudabox.slurm.queue import Loss, Queue, SlurmJob
from cudabox.slurm.shares import JobConfig, Share, Starts, divide, gpus_for, stays_with_submitter
from cudabox.store.blobs import DamagedError, is_intact
from cudabox.store.store import Store

_BATCHING_SECONDS = 30  # how long a build waits for other toolchains to join its array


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
        self._queue = Queue(store, JobConfig.of(store.run_id, work.task, steps.policy))
        self._closing.callback(self._queue.close)
        self._root_of_cell = {cell: root for root in work.plan.roots for cell in root.cells}
        self._to_look_up: dict[Root, deque[tuple[Node, State]]] = defaultdict(deque)
        self._needing_a_job: dict[Root, Starts] = defaultdict(dict)
        self._unsubmitted: dict[Share, float] = {}  # with the time at which each was queued
        self._is_probing = self._has_lost_jobs = False

    def run(self, prepare: Callable[[Root], State]) -> None:
        def prepare_if_nodes_work(root: Root) -> State:
            if self._cluster.obstacle:
                raise CudaboxError(self._cluster.obstacle)
            return prepare(root)

        with suppress(Cancelled):
            if self._work.downloads():
                self._probe()  # early, since a failed probe saves the downloads
            self.walk(self._work.plan, prepare_if_nodes_work)
        if self._has_lost_jobs:
            with suppress(Cancelled):
                clear_dead_runs(self._store)

    def _has_work(self) -> bool:
        return bool(self._preparing or self._to_look_up or self._unsubmitted or self._queue.jobs)

    def _start_steps(self) -> None:
        self._stop.check()
        for job, news in self._queue.news():
            self._handle_news(job, news)
        self._stop.check()
        busy = {self._root_of_cell[node.cells[0]] for node in self._running}
        for root in [root for root in self._to_look_up if root not in busy]:
            self._take_next_step(root)
        self._submit_waiting()

    def _go_on(self, branch: Branch, state: State) -> None:
        for node in branch.children.values():
            self._enqueue(node, state)

    def _enqueue(self, node: Node, state: State) -> None:
        if lack := self._lack_of_gpus(node):
            self._listener.no_gpu(node, lack)
        else:
            self._to_look_up[self._root_of_cell[node.cells[0]]].append((node, state))

    def _take_next_step(self, root: Root) -> None:
        """Look up a root's next step. Once none remains, queue jobs for those that need one."""
        if not self._to_look_up[root]:
            del self._to_look_up[root]
            for share in divide(root.toolchain, self._needing_a_job.pop(root, {})):
                self._queue_share(share)
            return
        node, state = self._to_look_up[root].popleft()

        def on_done(outcome: Outcome | None) -> None:
            if outcome:
                self._stepped(node, state, outcome)
            else:
                self._needing_a_job[root][node] = state

        self._submit(node, partial(self._outcome_here, node, state), on_done)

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

    def _probe(self) -> None:
        """Queue one small job, with no steps, that shows whether the nodes can run sandboxes."""
        if not (self._cluster.is_probed or self._cluster.obstacle or self._is_probing):
            self._is_probing = True
            if self._settings.engine == "bubblewrap":
                with suppress(CudaboxError):  # fetch bwrap for the nodes, which cannot download it
                    bwrap_from_conda(self._store)
            self._store.context.observer.note("probing a node with a small job")
            self._queue_share(Share(None, {}))

    def _queue_share(self, share: Share) -> None:
        self._probe()
        self._unsubmitted[share] = time.monotonic()

    def _submit_waiting(self) -> None:
        """Submit the shares that the queue has room for, in as few job arrays as possible."""
        if obstacle := self._cluster.obstacle:
            while self._unsubmitted:
                self._finish_share(self._unsubmitted.popitem()[0], obstacle)
        room = self._settings.slurm_max_jobs - len(self._queue.jobs)
        ready = [share for share in self._unsubmitted if self._cluster.is_probed or share.is_probe]
        if not (ready and room > 0):
            return
        is_more_coming = self._preparing or self._to_look_up
        if is_more_coming and time.monotonic() < self._unsubmitted[ready[0]] + _BATCHING_SECONDS:
            # Hold back builds that are on their first submission, so that others can join them.
            ready = [share for share in ready if share.gpus or share.lost_jobs or share.is_probe]
        arrays: dict[tuple[tuple[str, str | int | bool], ...], list[Share]] = {}
        for share in sorted(ready, key=lambda share: not share.gpus)[:room]:
            del self._unsubmitted[share]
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
            case StepStarted(node) if node in share.starts:
                self._listener.started(node)
            case StepFinished():
                job.has_progressed = True
                self._accept(job, news)
            case StepNotRun(node, reason, lacks_gpu) if node in share.starts:
                del share.starts[node]
                report = self._listener.no_gpu if lacks_gpu else self._listener.error
                report(node, reason)
            case JobEnded():
                self._cluster.is_probed = True
                self._finish_share(share, f"{job} ended with no word of this step")
            case Loss():
                self._has_lost_jobs = True
                cells = self._work.plan.cells
                ids = [cells[cell].id for node in share.starts for cell in node.cells]
                self._store.context.observer.step_abandoned(ids)
                if news.blames_node and job.host:
                    share.bad_nodes |= {job.host}
                self._retry_or_give_up(share, str(job), news)

    def _accept(self, job: SlurmJob, news: StepFinished) -> None:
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
            job.share.advance(node, outcome.after, self._settings)

    def _retry_or_give_up(self, share: Share, subject: str, loss: Loss) -> None:
        """Submit a lost job's share again, or give it up if no try is left."""
        share.lost_jobs += 1
        retries = self._settings.slurm_retries
        if loss.may_retry and share.lost_jobs <= retries and (share.starts or share.is_probe):
            again = f"submitting it again ({share.lost_jobs} of {retries})"
            self._store.context.observer.note(f"{subject} {loss.what}; {again}")
            self._queue_share(share)
            return
        tries = f"after {share.lost_jobs} tries, " if share.lost_jobs > 1 else ""
        if share.is_probe:
            self._cluster.obstacle = f"the probe of the nodes failed: {tries}{subject} {loss}"
        self._finish_share(share, f"{tries}{subject} {loss}")

    def _finish_share(self, share: Share, reason: str) -> None:
        """Record a share's unfinished steps as errors, and queue the steps meant for later jobs."""
        for node in share.starts:
            self._listener.error(node, reason)
        for node, state in share.later.items():
            self._enqueue(node, state)


def _refusal(error: SlurmError) -> Loss:
    text = error.message
    is_transient = any(sign in text for sign in ("timed out", "Unable to contact", "temporarily"))
    hint = "lower slurm-max-jobs" if "Submit" in text else "see the slurm-* settings"
    return Loss(text, is_transient, hint=hint)
