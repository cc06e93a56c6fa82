"""The compute node's side of `--on slurm`: run one job's *share* of the steps.

The job reports events to the submitting run through a journal file in the shared cache. A `Node`
here is a step in the plan's tree, and not a machine.
"""

import os
import platform
import signal
import socket
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cudabox.context.cancellation import POLL_SECONDS, Stop
from cudabox.context.context import Context
from cudabox.engine import nvidia
from cudabox.engine.choose import open_engine, open_working_engine
from cudabox.engine.interface import Engine
from cudabox.model.engines import ISOLATING_ENGINES
from cudabox.model.errors import Cancelled, CudaboxError, EngineError, describe
from cudabox.model.toolkit_sources import is_installed
from cudabox.runner.gpus import GpuPool
from cudabox.runner.memory import Memory
from cudabox.runner.plan.tree import Branch, Node, Plan, Root
from cudabox.runner.scheduler import Allotment, Scheduler
from cudabox.runner.step.state import Outcome, State, StepCache, step_key
from cudabox.runner.step.steps import Steps
from cudabox.slurm import commands, journal
from cudabox.slurm.cluster import check_locks, no_locks
from cudabox.slurm.grant import Grant, read_grant
from cudabox.slurm.journal import Event, JournalWriter
from cudabox.slurm.shares import JobConfig, Share, needs_network
from cudabox.store.store import Store
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Needs, Toolchain, Toolchains

# Slurm signals a job's processes one by one, so a step may die before this process gets its signal.
# Events therefore wait this long, lest a step that Slurm killed be reported as a failure.
_SIGNAL_GRACE_SECONDS = 1.0
_HEARTBEAT_SECONDS = 5.0


class _DeferredCache(StepCache):
    """Collects new results without storing them. The submitting run checks and stores them."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.deferred: dict[str | None, Any] = {}

    def write(self, node: Node, key: str, fields: Any) -> None:
        self.deferred[key] = fields


class _Signals:
    def __init__(self) -> None:
        self.stop = Stop()
        self.last_resumed = 0.0
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stop.interrupt())
        signal.signal(signal.SIGCONT, lambda *_: setattr(self, "last_resumed", time.monotonic()))
        signal.signal(signal.SIGUSR2, lambda *_: None)  # submitit's own handler would requeue


@dataclass
class _Reporter:
    """A job's `StepListener`. It passes an event to the run only if no signal has followed it."""

    store: Store
    config: JobConfig
    grant: Grant
    writer: JournalWriter
    signals: _Signals

    def __post_init__(self) -> None:
        self.cache = _DeferredCache(self.store)
        self._delayed: deque[tuple[float, Event]] = deque()
        self._start_times: dict[Node, float] = {}
        self._next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS

    def _delay(self, event: Event) -> None:
        self._delayed.append((time.monotonic() + _SIGNAL_GRACE_SECONDS, event))

    def prepared(self, root: Root, state: State) -> None:
        """The submitting host has recorded the toolchain already."""

    def started(self, node: Node) -> None:
        self._start_times[node] = time.monotonic()
        self._delay(journal.StepStarted(node))

    def finished(self, node: Node, state: State, outcome: Outcome) -> None:
        if outcome.result.timed_out and self.signals.last_resumed > self._start_times[node]:
            raise CudaboxError(f"it was suspended while `{node.step.name}` ran out of time")
        lack = self.grant.out_of_memory_reason(self.config.settings)
        if outcome.limit == "memory-limit" and lack:
            self.error(node, f"`{node.step.name}` {lack}")
        else:
            entry = self.cache.deferred.pop(step_key(node, state), None)
            self._delay(journal.StepFinished(node, outcome, entry))

    def no_gpu(self, node: Node, reason: str) -> None:
        self._delay(journal.StepNotRun(node, reason, lacks_gpu=True))

    def error(self, branch: Branch, reason: str) -> None:
        for node in [branch] if isinstance(branch, Node) else branch.children.values():
            self._delay(journal.StepNotRun(node, reason, lacks_gpu=False))

    def save_if_due(self) -> None:
        """Write the events whose delay is over, and check that the submitting run is alive.

        This runs on the main thread, so any signal that has arrived has been handled by now.
        """
        now, due = time.monotonic(), []
        while self._delayed and self._delayed[0][0] <= now:
            due.append(self._delayed.popleft()[1])
        is_heartbeat_due = now >= self._next_heartbeat
        if is_heartbeat_due:
            self._next_heartbeat = now + _HEARTBEAT_SECONDS
            if not self.store.seems_running(self.config.run_id):  # the run was killed
                commands.cancel_all(self.config.job_name)
                raise Cancelled
        if (due or is_heartbeat_due) and not self.store.context.stop.requested:
            self.writer.write(*due)

    def drain(self) -> None:
        while self._delayed:
            self.store.context.stop.check()
            time.sleep(POLL_SECONDS)
            self.save_if_due()


def run_job(config: JobConfig, share: Share, journal_path: Path) -> None:
    signals, writer = _Signals(), JournalWriter(journal_path, share.nodes(config.settings))
    writer.write(journal.JobBegan(os.environ.get("SLURMD_NODENAME") or socket.gethostname()))
    last: Event = journal.JobEnded()
    try:
        _run(config, share, writer, signals)
    except Cancelled:
        last = journal.JobSignalled()
    except Exception as error:
        time.sleep(_SIGNAL_GRACE_SECONDS)
        was_signalled = signals.stop.interrupted
        last = journal.JobSignalled() if was_signalled else journal.JobEnded(describe(error))
    with suppress(FileNotFoundError):
        writer.write(last)
    # Exit here: on a return, submitit would write into a folder that the run may have removed.
    raise SystemExit(0 if last == journal.JobEnded() else 1)


def _run(config: JobConfig, share: Share, writer: JournalWriter, signals: _Signals) -> None:
    if platform.machine() != config.processor:
        message = f"the node is {platform.machine()}, and the toolchains are for {config.processor}"
        raise CudaboxError(message, hint="submit from a host like it")
    grant = read_grant(os.environ, share.gpus, nvidia.host_gpus() if share.gpus else ())
    settings = grant.restrict(config.settings_on_node())
    if not any(needs_network(node) for node in share.nodes(settings)):
        settings = replace(settings, offline=True)
    with Store(Context(settings, signals.stop), borrows_seals=True) as store:
        check_locks(store)
        # The run holds a lock. If it looks free, locks fail between hosts, or the run is dead.
        if not store.seems_running(config.run_id):
            raise no_locks(store, "a node could take one that the submitting host holds")
        store.file_system.catch_up(store.root / "blobs")
        with closing(_open_engine(store)) as engine:
            if share.spec:
                reporter = _Reporter(store, config, grant, writer, signals)
                _run_share(share, share.spec, engine, reporter)
                reporter.drain()
                store.context.stop.check()


def _run_share(share: Share, spec: Spec, engine: Engine, reporter: _Reporter) -> None:
    store, config, grant = reporter.store, reporter.config, reporter.grant
    toolchain = next(iter(share.starts.values())).toolchain
    if toolchain.system.is_host or is_installed(config.needs.toolkits):
        toolchain = _on_this_host(store, engine, config.needs, spec, toolchain)
    gpus = GpuPool(store, engine, config.may_profile)
    gpus.discover(toolchain.system)
    # Give the scheduler one root for each distinct starting state.
    by_identity: dict[int, Root] = {}
    states: dict[Root, State] = {}
    for node, state in share.starts.items():
        root = by_identity.setdefault(id(state), Root(toolchain=spec, sources=()))
        root.children[node] = node
        states[root] = replace(state, toolchain=toolchain)
    memory = Memory(min(engine.memory, grant.memory or engine.memory), engine.limits.memory)
    allotment = Allotment(grant.cpus, memory, partial(share.has, settings=config.settings))
    steps = Steps(store, engine, config.policy, reporter.cache, engine.run)
    scheduler = Scheduler(steps, gpus, reporter, allotment, config.one_first)
    scheduler.walk(Plan((), list(states), ()), states.__getitem__)


def _on_this_host(
    store: Store, engine: Engine, needs: Needs, spec: Spec, planned: Toolchain
) -> Toolchain:
    """Return the toolchain to use on this node. Raise if it differs from the planned one."""
    local = Toolchains(store, lambda: engine, needs).provide(spec)
    on_node, on_submitter = _describe(local), _describe(planned)
    if on_node != on_submitter:
        raise CudaboxError(
            f"the node's toolchain ({on_node}) is not the submitting host's ({on_submitter})",
            hint="submit from a node like it, or use --toolkits slim without `os: host`",
        )
    return local if local.system.is_host else planned  # each host has its own CUDA files to hide


def _describe(toolchain: Toolchain) -> str:
    record = toolchain.record
    return f"nvcc {record.nvcc} with {record.compiler} on {record.os}"


def _open_engine(store: Store) -> Engine:
    """Open the run's engine. If the node refuses it, raise an error that names one that works."""
    try:
        return open_engine(store)
    except CudaboxError as error:
        failures = [error.message]
        for name in (name for name in ISOLATING_ENGINES if name != store.context.settings.engine):
            try:
                open_working_engine(store, name).close()
            except CudaboxError as other:
                failures.append(other.message)
            else:
                hint = f"{name} works there: use --engine {name}"
                raise EngineError(error.message, hint=hint) from None
        message = f"the node allows no engine: {', and '.join(failures)}"
        raise EngineError(message, hint=error.hint) from None
