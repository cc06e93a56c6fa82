"""A run's jobs in Slurm's queue: what they report, and how they end when they report nothing."""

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
from cudabox.slurm.commands import JobStanding, Options, SlurmError
from cudabox.slurm.job import run_job
from cudabox.slurm.journal import Began, Ended, Event, JournalReader, Signalled, no_mend
from cudabox.slurm.shares import Share
from cudabox.slurm.terms import Terms
from cudabox.store.store import Store, digest_of

_READ_EVERY_SECONDS, _JOURNALS_PER_SECOND = 0.2, 100
_LEAST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 30.0
_LONG_WAIT_SECONDS = 60
_COMPLETING_SECONDS = 120  # Slurm may wait for ever for a dead node to confirm a job's end

# The reasons for which a job waits that do not pass with time, in the partition that gave them.
# Not among them: PartitionNodeLimit also means that nodes are down or drained, and Slurm before
# 24.11 says InvalidAccount of jobs that it will run, where there is no accounting.
_HOPELESS = re.compile(
    r"Partition(Config|TimeLimit)|BadConstraints|InvalidQOS|\w+NotAllowed"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
_EXITED = ("FAILED", "COMPLETED")
_GONE = JobStanding("GONE")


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
    "CANCELLED": Loss("was cancelled", may_retry=False),  # by someone who meant it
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
    has_progressed: bool = False
    standing: JobStanding = field(default_factory=lambda: JobStanding("PENDING"))
    last_ran: float = field(default_factory=time.monotonic)  # or else, when it was submitted

    def __str__(self) -> str:
        return f"Slurm's job {self.id}" + (f" on {self.host}" if self.host else "")


def loss_of(
    standing: JobStanding, has_progressed: bool, idle: float, most: int | None
) -> Loss | None:
    """Return the loss that a job's state means, if any. `idle` is in seconds, `most` minutes."""
    state, reason = standing.state, standing.reason
    if loss := _LOSSES.get(state):
        # The next job takes up where this one ended, so it gets further only if this one did.
        return replace(loss, may_retry=has_progressed) if state == "TIMEOUT" else loss
    # Slurm gives only the reason of the partition that it tried last, and another may take the job.
    is_ruled_out = _HOPELESS.fullmatch(reason) and "," not in standing.partitions
    if state == "PENDING" and (is_ruled_out or reason == "DependencyNeverSatisfied"):
        what = f"would never start ({reason})"
        return Loss(what, may_retry=False, hint="see the slurm-* settings")
    if state == "PENDING" and re.search("(?i)launch.?fail", reason):  # and Slurm holds it
        return Loss("could not be launched")
    if state == "COMPLETING" and idle > _COMPLETING_SECONDS:
        return _LOSSES["NODE_FAIL"]
    if most is not None and idle > most * 60:
        what = f"waited longer than slurm-wait ({reason or state})"
        return Loss(what, may_retry=False, hint="raise that, or choose another partition")
    return None


class Queue:
    def __init__(self, store: Store, terms: Terms) -> None:
        self._store = store
        self._terms = terms
        self._folder = store.new_folder()
        self.jobs: list[SlurmJob] = []
        self._may_have_strays = False
        self._last_change = self._next_reading = 0.0
        self._next_asking = math.inf
        self._summary = ""

    def submit(self, shares: Sequence[Share], options: Options) -> None:
        readers, calls = [], []
        for share in shares:
            first = next(iter(share.starts.values()), None)
            reader = JournalReader(self._store.new_path(), share.nodes(self._terms.settings), first)
            # Steps that share a state must still share it in the job, which groups them by it.
            sent = {id(state): replace(state, mend=no_mend) for state in share.starts.values()}
            starts = {node: sent[id(state)] for node, state in share.starts.items()}
            own = replace(share, starts=starts, later={})
            readers.append(reader)
            calls.append(partial(run_job, self._terms, own, reader.path))
        # Python imports from the folder that it starts in, so that must not be the project's.
        place = {"job-name": self._terms.job_name, "chdir": str(self._folder)}
        had_strays, self._may_have_strays = self._may_have_strays, True  # sbatch may fail late
        receipts = commands.submit(self._folder, {**options, **place}, calls)
        self._may_have_strays = had_strays
        for share, reader, receipt in zip(shares, readers, receipts, strict=True):
            self.jobs.append(SlurmJob(receipt.id, share, reader, receipt.log))
        self._expect_change()

    def news(self) -> Iterator[tuple[SlurmJob, Event | Loss]]:
        """Yield what has happened to the jobs. A job's last news is a `Loss`, or `Ended`."""
        if not self.jobs or time.monotonic() < self._next_reading:
            return
        # Slurm first, so that all that a job wrote before its end is read before it is missed.
        if is_fresh := time.monotonic() >= self._next_asking:
            self._ask_slurm()
        pause = max(_READ_EVERY_SECONDS, len(self.jobs) / _JOURNALS_PER_SECOND)
        self._next_reading = time.monotonic() + pause
        reports = [(job, job.reader.read()) for job in self.jobs]
        if any(events for _, events in reports):
            self._store.file_system.catch_up(self._store.root / "blobs")
        for job, events in reports:
            yield from ((job, news) for news in self._news_of(job, events, is_fresh))
        if is_fresh or not self.jobs:
            self._summarise()

    def close(self) -> None:
        if self.jobs or self._may_have_strays:
            try:
                commands.cancel_all(self._terms.job_name)
            except SlurmError as error:
                self._store.context.observer.note(f"{error}; the jobs will end by themselves")
        self.jobs = []
        self._summarise()

    def _news_of(
        self, job: SlurmJob, events: Sequence[Event], is_fresh: bool
    ) -> Iterator[Event | Loss]:
        for event in events:
            if isinstance(event, Began) and job.has_begun:  # from the start, with other files
                yield self._abandon(job, Loss("was requeued"))
                return
            if isinstance(event, Began):
                job.host, job.has_begun = event.host, True
            elif isinstance(event, Signalled):
                self._expect_change()
            elif isinstance(event, Ended):
                self._drop(job)
                fault = Loss(f"gave up: {event.fault}", blames_node=True)
                yield fault if event.fault else event
                return
            else:
                yield event
        if is_fresh and (loss := self._silent_loss(job)):
            yield self._abandon(job, loss)

    def _abandon(self, job: SlurmJob, loss: Loss) -> Loss:
        self._drop(job)
        if job.standing.state not in (*_LOSSES, *_EXITED):
            with suppress(SlurmError):
                commands.ask("scancel", job.id)
        return loss

    def _drop(self, job: SlurmJob) -> None:
        self.jobs.remove(job)
        job.reader.path.unlink()  # a job that was only cut off ends when it finds that gone

    def _silent_loss(self, job: SlurmJob) -> Loss | None:
        """Return the loss of a job that has reported no end, judging by Slurm and by its log."""
        idle, most = time.monotonic() - job.last_ran, self._terms.settings.slurm_wait
        if job.standing.state not in _EXITED:
            if idle > _LONG_WAIT_SECONDS and job.standing.state == "PENDING":
                note = f"waiting in Slurm's queue ({job.standing.reason})"
                self._store.context.note_once((self, note), note)
            return loss_of(job.standing, job.has_progressed, idle, most)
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

    def _expect_change(self) -> None:
        self._last_change = time.monotonic()
        self._next_asking = min(self._next_asking, self._last_change + _LEAST_PAUSE_SECONDS)

    def _ask_slurm(self) -> None:
        """Ask for all the jobs' states at once, and ever more rarely while nothing is submitted."""
        try:
            found = self._store.context.stop.call(partial(commands.standings, self._terms.job_name))
        except SlurmError as error:  # jobs go on while the controller is away
            self._store.context.note_once((self, str(error)), f"{error}; trying again")
            found = {job.id: JobStanding("UNKNOWN", reason=str(error)) for job in self.jobs}
        now = time.monotonic()
        for job in self.jobs:
            job.standing = found.get(job.id, _GONE)
            job.host = job.host or job.standing.node
            if job.standing.state == "RUNNING":
                job.last_ran = now
        pause = max(_LEAST_PAUSE_SECONDS, len(self.jobs) / 20, (now - self._last_change) / 10)
        self._next_asking = now + min(pause, _LONGEST_PAUSE_SECONDS)

    def _summarise(self) -> None:
        states = Counter(job.standing.state.lower() for job in self.jobs)
        reasons = {job.standing.reason for job in self.jobs if job.standing.state == "PENDING"}
        summary = ", ".join(f"{states[state]} {state}" for state in sorted(states, reverse=True))
        if why := ", ".join(sorted(reasons - {"None", ""})):
            summary += f" ({why})"
        if summary != self._summary:
            self._summary = summary
            text = f"Slurm's jobs: {summary}" if summary else ""
            self._store.context.observer.queue_changed(text)
