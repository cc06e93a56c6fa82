"""For `--on slurm`: submit a run's jobs, and follow them until they end.

Each job runs a *share* of the steps and writes events to a journal file. squeue is polled too, to
notice a *loss*: a job that ends, or can never start, with steps unfinished.
"""

import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cudabox.slurm import commands
from cudabox.slurm.commands import JobStatus, Options, SlurmError
from cudabox.slurm.job import run_job
from cudabox.slurm.journal import Event, JobBegan, JobEnded, JobSignalled, JournalReader, no_mend
from cudabox.slurm.shares import JobConfig, Share
from cudabox.store.store import Store, digest_of

_READ_EVERY_SECONDS, _JOURNALS_PER_SECOND = 0.2, 100
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 1.0, 30.0
_LONG_WAIT_SECONDS = 60
_COMPLETING_SECONDS = 120  # Slurm may wait for ever for a dead node to confirm a job's end

# squeue's reasons for a pending job that mean it will never start in that partition.
# Not among them: PartitionNodeLimit also means that nodes are down or drained, and Slurm before
# 24.11 says InvalidAccount of jobs that it will run, where there is no accounting.
_PERMANENT_REASONS = re.compile(
    r"Partition(Config|TimeLimit)|BadConstraints|InvalidQOS|\w+NotAllowed"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
_EXITED = ("FAILED", "COMPLETED")
_GONE = JobStatus("GONE")


@dataclass(frozen=True)
class Loss:
    """Why a job ended with steps left undone."""

    what: str
    may_retry: bool = True  # whether another job could fare better
    blames_node: bool = False
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.what}: {self.hint}" if self.hint else self.what


_LOSSES = {
    "PREEMPTED": Loss("was pre-empted"),
    "NODE_FAIL": Loss("lost its node"),
    "BOOT_FAIL": Loss("lost its node"),
    "GONE": Loss("ended, and Slurm no longer knows why"),
    "CANCELLED": Loss("was cancelled", may_retry=False),  # someone did that on purpose
    "DEADLINE": Loss("missed its deadline", may_retry=False),
    "OUT_OF_MEMORY": Loss("ran out of memory", may_retry=False, hint="raise slurm-memory"),
    "TIMEOUT": Loss("ran out of time", hint="raise slurm-time"),
}


@dataclass(eq=False)
class SlurmJob:
    id: str
    share: Share
    reader: JournalReader
    log: Path
    host: str = ""
    has_begun: bool = False
    has_progressed: bool = False  # whether it has finished a step
    status: JobStatus = field(default_factory=lambda: JobStatus("PENDING"))
    last_ran: float = field(default_factory=time.monotonic)  # or else, when it was submitted

    def __str__(self) -> str:
        return f"Slurm's job {self.id}" + (f" on {self.host}" if self.host else "")


def loss_of(
    status: JobStatus, has_progressed: bool, idle: float, max_wait: int | None
) -> Loss | None:
    """Return the loss that a status implies, if any. `idle` is seconds, `max_wait` minutes."""
    state, reason = status.state, status.reason
    if loss := _LOSSES.get(state):
        # A retry resumes after the last finished step. With none, it would time out again.
        return replace(loss, may_retry=has_progressed) if state == "TIMEOUT" else loss
    # Slurm gives only the reason of the partition that it tried last, and another may take the job.
    is_ruled_out = _PERMANENT_REASONS.fullmatch(reason) and "," not in status.partitions
    if state == "PENDING" and (is_ruled_out or reason == "DependencyNeverSatisfied"):
        what = f"would never start ({reason})"
        return Loss(what, may_retry=False, hint="see the slurm-* settings")
    if state == "PENDING" and re.search("(?i)launch.?fail", reason):  # and Slurm holds it
        return Loss("could not be launched")
    if state == "COMPLETING" and idle > _COMPLETING_SECONDS:
        return _LOSSES["NODE_FAIL"]
    if max_wait is not None and idle > max_wait * 60:
        what = f"waited longer than slurm-wait ({reason or state})"
        return Loss(what, may_retry=False, hint="raise that, or choose another partition")
    return None


class Queue:
    def __init__(self, store: Store, config: JobConfig) -> None:
        self._store = store
        self._config = config
        self._folder = store.new_folder()
        self.jobs: list[SlurmJob] = []
        self._may_have_untracked_jobs = False
        self._last_change = self._next_reading = 0.0
        self._next_poll = math.inf
        self._summary = ""

    def submit(self, shares: Sequence[Share], options: Options) -> None:
        readers, calls = [], []
        for share in shares:
            first = next(iter(share.starts.values()), None)
            steps = share.nodes(self._config.settings)
            reader = JournalReader(self._store.new_path(), steps, first)
            # Steps that share a state must still share it in the job, which groups them by it.
            sent = {id(state): replace(state, mend=no_mend) for state in share.starts.values()}
            starts = {node: sent[id(state)] for node, state in share.starts.items()}
            job_share = replace(share, starts=starts, later={})
            readers.append(reader)
            calls.append(partial(run_job, self._config, job_share, reader.path))
        # Python imports from the folder that it starts in, so that must not be the project's.
        run_options = {"job-name": self._config.job_name, "chdir": str(self._folder)}
        had_untracked = self._may_have_untracked_jobs
        self._may_have_untracked_jobs = True  # sbatch may queue the jobs and still fail
        logs = commands.submit(self._folder, {**options, **run_options}, calls)
        self._may_have_untracked_jobs = had_untracked
        for share, reader, (job_id, log) in zip(shares, readers, logs.items(), strict=True):
            self.jobs.append(SlurmJob(job_id, share, reader, log))
        self._poll_soon()

    def news(self) -> Iterator[tuple[SlurmJob, Event | Loss]]:
        """Yield what has happened to the jobs. A job's last news is a `Loss` or `JobEnded`."""
        if not self.jobs or time.monotonic() < self._next_reading:
            return
        # Poll before reading, so that a job that Slurm shows as ended has its journal complete.
        if was_polled := time.monotonic() >= self._next_poll:
            self._poll_slurm()
        pause = max(_READ_EVERY_SECONDS, len(self.jobs) / _JOURNALS_PER_SECOND)
        self._next_reading = time.monotonic() + pause
        reports = [(job, job.reader.read()) for job in self.jobs]
        if any(events for _, events in reports):
            self._store.file_system.catch_up(self._store.root / "blobs")
        for job, events in reports:
            yield from ((job, news) for news in self._news_of(job, events, was_polled))
        if was_polled or not self.jobs:
            self._summarise()

    def close(self) -> None:
        if self.jobs or self._may_have_untracked_jobs:
            try:
                commands.cancel_all(self._config.job_name)
            except SlurmError as error:
                self._store.context.observer.note(f"{error}; the jobs will end by themselves")
        self.jobs = []
        self._summarise()

    def _news_of(
        self, job: SlurmJob, events: Sequence[Event], was_polled: bool
    ) -> Iterator[Event | Loss]:
        for event in events:
            if isinstance(event, JobBegan) and job.has_begun:  # Slurm started it over
                yield self._abandon(job, Loss("was requeued"))
                return
            if isinstance(event, JobBegan):
                job.host, job.has_begun = event.host, True
            elif isinstance(event, JobSignalled):
                self._poll_soon()
            elif isinstance(event, JobEnded):
                self._drop(job)
                fault = Loss(f"gave up: {event.fault}", blames_node=True)
                yield fault if event.fault else event
                return
            else:
                yield event
        if was_polled and (loss := self._silent_loss(job)):
            yield self._abandon(job, loss)

    def _abandon(self, job: SlurmJob, loss: Loss) -> Loss:
        self._drop(job)
        if job.status.state not in (*_LOSSES, *_EXITED):
            with suppress(SlurmError):
                commands.ask("scancel", job.id)
        return loss

    def _drop(self, job: SlurmJob) -> None:
        self.jobs.remove(job)
        job.reader.path.unlink()  # if the job is still alive, its next write fails and ends it

    def _silent_loss(self, job: SlurmJob) -> Loss | None:
        """Return the loss of a job that has reported no end, judging by Slurm and by its log."""
        idle, max_wait = time.monotonic() - job.last_ran, self._config.settings.slurm_wait
        if job.status.state not in _EXITED:
            if idle > _LONG_WAIT_SECONDS and job.status.state == "PENDING":
                note = f"waiting in Slurm's queue ({job.status.reason})"
                self._store.context.note_once((self, note), note)
            return loss_of(job.status, job.has_progressed, idle, max_wait)
        self._store.file_system.catch_up(self._folder.parent)
        if not job.log.exists():
            what = f"failed before it could write to {self._store.root}"
            hint = "set CUDABOX_CACHE to a folder that the nodes share with this host"
            return Loss(what, blames_node=True, hint=hint)
        lines = job.log.read_text(errors="replace").strip().splitlines()
        last = lines[-1] if lines else "it said nothing"
        kept = self._store.keep_log(job.log, digest_of(str(job.log)))
        hint = f"see {kept}" if job.has_begun else f"the nodes need this host's Python; see {kept}"
        return Loss(f"failed ({last[-200:]})", blames_node=True, hint=hint)

    def _poll_soon(self) -> None:
        self._last_change = time.monotonic()
        self._next_poll = min(self._next_poll, self._last_change + _MIN_POLL_SECONDS)

    def _poll_slurm(self) -> None:
        """Ask squeue for all the jobs at once. Poll less often with many jobs, or no changes."""
        try:
            found = self._store.context.stop.call(partial(commands.statuses, self._config.job_name))
        except SlurmError as error:  # jobs go on while the controller is away
            self._store.context.note_once((self, str(error)), f"{error}; trying again")
            found = {job.id: JobStatus("UNKNOWN", reason=str(error)) for job in self.jobs}
        now = time.monotonic()
        for job in self.jobs:
            job.status = found.get(job.id, _GONE)
            job.host = job.host or job.status.node
            if job.status.state == "RUNNING":
                job.last_ran = now
        pause = max(_MIN_POLL_SECONDS, len(self.jobs) / 20, (now - self._last_change) / 10)
        self._next_poll = now + min(pause, _MAX_POLL_SECONDS)

    def _summarise(self) -> None:
        states = Counter(job.status.state.lower() for job in self.jobs)
        reasons = {job.status.reason for job in self.jobs if job.status.state == "PENDING"}
        summary = ", ".join(f"{states[state]} {state}" for state in sorted(states, reverse=True))
        if why := ", ".join(sorted(reasons - {"None", ""})):
            summary += f" ({why})"
        if summary != self._summary:
            self._summary = summary
            text = f"Slurm's jobs: {summary}" if summary else ""
            self._store.context.observer.queue_changed(text)
