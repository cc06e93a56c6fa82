"""Run one step of the plan in its sandbox, or find its result in the step cache.

A step takes a `State` (a toolchain and a stored tree of files) and gives an `Outcome`, whose
`after` is the next step's state. `Result.reason` says why a step failed, and is None if it passed.
In `cudabox fix`, the state's `rehearsal` may give a step a head start: the files of an earlier try.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cudabox.engine.interface import Engine, Exit, Job, RunJob
from cudabox.engine.surroundings import Surroundings, folders_of
from cudabox.model.recipe import Step
from cudabox.runner.gpus import GpuGrant
from cudabox.runner.plan.tree import Node
from cudabox.runner.step import fetches, files
from cudabox.runner.step.access import outside_access
from cudabox.runner.step.checks import StepJudge, is_lasting, refuse_full_disk
from cudabox.runner.step.command_watch import (
    failed_sources,
    may_have_noticed_the_watch,
    with_command_watch,
)
from cudabox.runner.step.compile_watch import CompileWatch
from cudabox.runner.step.kernel_watch import check_kernels, was_in_the_way, with_kernel_checks
from cudabox.runner.step.measurements import NotMeasuredError, measure
from cudabox.runner.step.secrets import Secrets
from cudabox.runner.step.state import (
    CachePolicy,
    HeadStart,
    Outcome,
    Result,
    State,
    StepCache,
    borders_a_fetch,
    state_after,
    step_key,
)
from cudabox.store.blobs import blob_path, is_intact, move_in
from cudabox.store.store import Store
from cudabox.store.work_folders import WorkFolder, put_aside


@dataclass(frozen=True)
class _Execution:
    """A step that has ended, with all that watched it."""

    job: Job
    work: WorkFolder
    ended: Exit
    secrets: Secrets
    is_masked: bool  # secrets were masked, so the log may differ from the output
    judge: StepJudge
    compiles: CompileWatch
    surroundings: Surroundings


@dataclass
class Steps:
    """Runs single steps, and looks them up in the cache."""

    store: Store
    engine: Engine
    policy: CachePolicy
    cache: StepCache
    run_job: RunJob

    def cached(
        self, node: Node, state: State, can_run: Callable[[Node], bool] = lambda node: True
    ) -> Outcome | None:
        """Return the step's stored outcome, if the cache still has all that is needed of it."""
        store = self.store
        key = step_key(node, state) if self._may_reuse(node.step) else None
        if not key or not (fields := self.cache.read(key)):
            return None
        result = Result(**fields)
        if result.reason and not self.policy.reuse_failures:
            return None
        if state.watches_commands and not node.step.fetch and result.failed_sources is None:
            return None  # it was stored by a run that did not watch the commands
        if not is_intact(store, result.log) or not self._has_artifacts(node, state, result):
            return None
        if borders_a_fetch(node) and result.tree and not is_intact(store, result.tree):
            return None
        after = state_after(store, node, state, result)
        outcome = Outcome(result, cached=True, log=Path(blob_path(store, result.log)), after=after)
        if result.reason or not self._needs_its_files(node):
            return outcome
        if after is None or not is_intact(store, after.tree):
            return None
        # Verify the files only if a later step will run on them. Do it now, while this step can
        # still be rerun to replace them.
        later = (child for child in node.children.values() if can_run(child))
        if not self.policy.keeps_last and all(self.cached(each, after, can_run) for each in later):
            return outcome
        return outcome if files.has_files(store, after.tree, state.mend) else None

    def _may_reuse(self, step: Step) -> bool:
        if step.fetch:
            return self._is_offline(step) or (self.policy.reuse and not self.policy.refresh)
        return self.policy.reuse and not (step.metrics and self.policy.remeasures)

    def _is_offline(self, step: Step) -> bool:
        """Tell whether this is a fetch step that --offline keeps from the network."""
        return step.fetch and self.store.context.settings.offline

    def _has_artifacts(self, node: Node, state: State, result: Result) -> bool:
        return not node.artifacts or (
            result.tree is not None
            and result.only in (None, node.artifacts)
            and files.has_files(self.store, result.tree, state.mend, node.artifacts)
        )

    def _needs_its_files(self, node: Node) -> bool:
        return bool(node.children) or self.policy.keeps_last

    def lay_out(self, node: Node, state: State, jobs: int, folder: Path) -> tuple[Job, WorkFolder]:
        """Return the step's job, with its /work in the folder."""
        step, system = node.step, state.toolchain.system
        self.store.seals.require(folders_of(system))
        work = files.lay_out_files(self.store, state.tree, state.mend, folder / "work")
        job = Job(system, step.run, node.with_jobs(jobs), work.path, folder / "log", node.directory)
        has_network = step.network and not self._is_offline(step)
        job = replace(job, timeout=step.timeout, network=has_network, shm=step.shm)
        return (files.take_prefix_out(job) if node.has_prefix else job), work

    def run(
        self,
        node: Node,
        state: State,
        jobs: int,
        grant: GpuGrant | None,
        may_watch: bool = True,
        failed: list[str] | None = None,
    ) -> Outcome:
        """Lay out the step's files, run it, judge it, and keep its files and its result.

        A step that notices a watcher runs again without it. `may_watch` is then off for the watcher
        of kernels, or `failed` has the sources that the watcher of commands has found.
        """
        step, key = node.step, step_key(node, state)
        if self._is_offline(step):
            raise fetches.not_fetched(step, can_be_kept=key is not None)
        machine = state.toolchain.record.machine
        watches_commands = state.watches_commands and not step.fetch and failed is None
        rehearsal = None if step.fetch else state.rehearsal
        head_start = rehearsal.head_start(self.store, node, state.tree) if rehearsal else None
        with self.store.temporary_folder() as folder:
            start = replace(state, tree=head_start.tree) if head_start else state
            job, work = self.lay_out(node, start, jobs, folder)
            job = rehearsal.adapt(step, job, is_continued=bool(head_start)) if rehearsal else job
            job = grant(job) if grant else job
            job = with_kernel_checks(job, step, machine, may_watch)
            job = with_command_watch(job, machine) if watches_commands else job
            done = self._execute(node, replace(job, scratch=folder / "own"), work)
            if was_in_the_way(job):  # Nsight Compute refused to run beside the kernel watcher
                return self.run(node, state, jobs, grant, may_watch=False, failed=failed)
            own_files = head_start.own_files if head_start else None
            if watches_commands and may_have_noticed_the_watch(job):
                failed = failed_sources(job, work, own_files)
                return self.run(node, state, jobs, grant, may_watch, failed)
            outcome = self._judge(node, done, head_start)
            if watches_commands:  # only now, since /work is listed once, and must have $PREFIX back
                failed = failed_sources(job, work, own_files)
            is_wanted = rehearsal is not None
            if not is_wanted and key and not outcome.result.reason:
                is_wanted = files.fits(work, self.policy.room_for_last)
            result = self._with_files(outcome.result, node, done, is_wanted)
            result = replace(result, failed_sources=failed)
            put_aside(self.store, work)
        if key and not (step.fetch and result.reason):  # a failed fetch keeps the earlier result
            is_altered = done.is_masked or watches_commands
            is_in_doubt = done.surroundings.was_tight or (result.reason and is_altered)
            if not is_in_doubt and is_lasting(result.reason, done.ended, outcome.log):
                self.cache.write(node, key, asdict(result))
            else:  # an earlier result must not outlive this newer one
                self.cache.discard(key)
        return replace(outcome, result=result, after=state_after(self.store, node, state, result))

    def _execute(self, node: Node, job: Job, work: WorkFolder) -> _Execution:
        limits, compiles = self.engine.limits, CompileWatch()
        judge = StepJudge(node.step, limits, node.failure_patterns)
        job = replace(job, limits=limits, listener=judge.listener.hear)
        with (
            outside_access(self.store, node, job, self.policy.shares_logins) as (equipped, secrets),
            Surroundings(self.store, job.system) as surroundings,
            compiles.watching(equipped),
        ):
            ended = self.run_job(equipped)
        is_masked = bool(equipped.masked)
        return _Execution(job, work, ended, secrets, is_masked, judge, compiles, surroundings)

    def _judge(self, node: Node, done: _Execution, head_start: HeadStart | None) -> Outcome:
        """Return the step's outcome, without its files. Raise if the project is not to blame."""
        store, step, job, ended = self.store, node.step, done.job, done.ended
        kernels = check_kernels(job, step)
        if node.has_prefix:
            files.put_prefix_back(store, step, job)
        compiled_cuda = done.compiles.verdict(job, ended, done.work)
        if head_start and not compiled_cuda and head_start.compiled_cuda is not False:
            compiled_cuda = head_start.compiled_cuda
        reason, limit = done.judge.verdict(ended, job.log, compiled_cuda)
        added = ""
        if fault := kernels.fault:
            reason = reason or fault.reason
            with job.log.open("a", encoding="utf-8") as file:
                file.write(added := "".join(f"\n{line}" for line in fault.lines) + "\n")
        try:
            metrics = [] if reason else measure(node, done.work, done.judge.listener, done.secrets)
        except NotMeasuredError as error:
            metrics, reason = [], str(error)

        refuse_full_disk(job.log, ended, done.surroundings, has_failed=bool(reason))
        done.surroundings.confirm(has_failed=bool(reason), is_step=True)
        if reason and step.fetch:
            fetches.check_reached(store, step, job.log)

        result = Result(
            reason=reason,
            exit_code=ended.code,
            timed_out=ended.timed_out,
            seconds=ended.seconds,
            log_size=job.log.stat().st_size,
            log=move_in(store, job.log),
            compiled_cuda=compiled_cuda,
            compiled_sources=done.compiles.compiled_sources(done.work),
            metrics=[asdict(each) for each in metrics],
            not_checked=[] if reason else list(kernels.not_checked),
        )
        return Outcome(
            result,
            cached=False,
            log=Path(blob_path(store, result.log)),
            gpus=job.gpus,
            limit=limit,
            left_out=ended.left_out,
            matched=done.judge.matched(added) if reason and done.is_masked else None,
            was_continued=head_start is not None,
        )

    def _with_files(self, result: Result, node: Node, done: _Execution, is_wanted: bool) -> Result:
        """Store all the step's files if they are needed or wanted, or else only its artifacts.

        Files that hold a secret are never stored. That is an error unless they can be done without.
        """
        is_needed = not result.reason and self._needs_its_files(node)
        if is_needed or is_wanted:
            if not (leak := files.find_leak(node.step, done.secrets, done.work, None)):
                return replace(result, tree=files.keep_files(self.store, done.work, None))
            if is_needed:
                raise leak
        if not (only := node.artifacts):
            return result
        if not (leak := files.find_leak(node.step, done.secrets, done.work, only)):
            return replace(result, tree=files.keep_files(self.store, done.work, only), only=only)
        if not result.reason:
            raise leak
        self.store.context.observer.note(str(leak))  # raising would hide the step's own failure
        return result
