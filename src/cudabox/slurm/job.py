"""The part that runs on a node: run a share of the plan, and report to the submitting run."""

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
from cudabox.slurm.shares import Share, needs_network
from cudabox.slurm.terms import Terms
from cudabox.store.store import Store
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Needs, Toolchain, Toolchains

# Slurm signals a job's processes one by one, so a step may die before this process is signalled.
_DOUBT_SECONDS = 1.0
_LIFE_SIGN_EVERY_SECONDS = 5.0


class _HeldBackCache(StepCache):
    """Holds new results back. The submitting run stores them once it has checked them."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.held: dict[str | None, Any] = {}

    def write(self, node: Node, key: str, fields: Any) -> None:
        self.held[key] = fields


class _Signals:
    def __init__(self) -> None:
        self.stop = Stop()
        self.last_resumed = 0.0
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stop.interrupt())
        signal.signal(signal.SIGCONT, lambda *_: setattr(self, "last_resumed", time.monotonic()))
        signal.signal(signal.SIGUSR2, lambda *_: None)  # on which submitit would requeue the job


@dataclass
class _Reporter:
    """A job's `StepListener`. It passes an event to the run only if no signal has followed it."""

    store: Store
    terms: Terms
    grant: Grant
    writer: JournalWriter
    signals: _Signals

    def __post_init__(self) -> None:
        self.cache = _HeldBackCache(self.store)
        self._held: deque[tuple[float, Event]] = deque()
        self._starts: dict[Node, float] = {}
        self._next_life_sign = time.monotonic() + _LIFE_SIGN_EVERY_SECONDS

    def _hold(self, event: Event) -> None:
        self._held.append((time.monotonic() + _DOUBT_SECONDS, event))

    def prepared(self, root: Root, state: State) -> None:
        """The submitting host has recorded the toolchain already."""

    def started(self, node: Node) -> None:
        self._starts[node] = time.monotonic()
        self._hold(journal.Started(node))

    def finished(self, node: Node, state: State, outcome: Outcome) -> None:
        if outcome.result.timed_out and self.signals.last_resumed > self._starts[node]:
            raise CudaboxError(f"it was suspended while `{node.step.name}` ran out of time")
        if outcome.limit == "memory-limit" and (lack := self.grant.shortage(self.terms.settings)):
            self.error(node, f"`{node.step.name}` {lack}")
        else:
            entry = self.cache.held.pop(step_key(node, state), None)
            self._hold(journal.Finished(node, outcome, entry))

    def no_gpu(self, node: Node, reason: str) -> None:
        self._hold(journal.NotRun(node, reason, lacks_gpu=True))

    def error(self, branch: Branch, reason: str) -> None:
        for node in [branch] if isinstance(branch, Node) else branch.children.values():
            self._hold(journal.NotRun(node, reason, lacks_gpu=False))

    def save_if_due(self) -> None:
        """Write the events that are no longer in doubt, and see that the run is still alive.

        This is called on the main thread, where a signal's handler runs before anything else does.
        """
        now, due = time.monotonic(), []
        while self._held and self._held[0][0] <= now:
            due.append(self._held.popleft()[1])
        wants_life_sign = now >= self._next_life_sign
        if wants_life_sign:
            self._next_life_sign = now + _LIFE_SIGN_EVERY_SECONDS
            if not self.store.seems_running(self.terms.run_id):  # it was killed outright
                commands.cancel_all(self.terms.job_name)
                raise Cancelled
        if (due or wants_life_sign) and not self.store.context.stop.requested:
            self.writer.write(*due)

    def drain(self) -> None:
        while self._held:
            self.store.context.stop.check()
            time.sleep(POLL_SECONDS)
            self.save_if_due()


def run_job(terms: Terms, share: Share, journal_path: Path) -> None:
    signals, writer = _Signals(), JournalWriter(journal_path, share.nodes(terms.settings))
    writer.write(journal.Began(os.environ.get("SLURMD_NODENAME") or socket.gethostname()))
    last: Event = journal.Ended()
    try:
        _work(terms, share, writer, signals)
    except Cancelled:
        last = journal.Signalled()
    except Exception as error:
        time.sleep(_DOUBT_SECONDS)
        last = journal.Signalled() if signals.stop.interrupted else journal.Ended(describe(error))
    with suppress(FileNotFoundError):
        writer.write(last)
    # To return would have submitit write into a folder that the run may now remove.
    raise SystemExit(0 if last == journal.Ended() else 1)


def _work(terms: Terms, share: Share, writer: JournalWriter, signals: _Signals) -> None:
    if platform.machine() != terms.processor:
        message = f"the node is {platform.machine()}, and the toolchains are for {terms.processor}"
        raise CudaboxError(message, hint="submit from a host like it")
    grant = read_grant(os.environ, share.gpus, nvidia.host_gpus() if share.gpus else ())
    settings = grant.narrow(terms.settings_on_node())
    if not any(needs_network(node) for node in share.nodes(settings)):
        settings = replace(settings, offline=True)
    with Store(Context(settings, signals.stop), borrows_seals=True) as store:
        check_locks(store)
        # If the run is dead, nobody reads this, and the job is right to end all the same.
        if not store.seems_running(terms.run_id):
            raise no_locks(store, "a node could take one that the submitting host holds")
        store.file_system.catch_up(store.root / "blobs")
        with closing(_open_engine(store)) as engine:
            if share.spec:
                reporter = _Reporter(store, terms, grant, writer, signals)
                _run_share(share, share.spec, engine, reporter)
                reporter.drain()
                store.context.stop.check()


def _run_share(share: Share, spec: Spec, engine: Engine, reporter: _Reporter) -> None:
    store, terms, grant = reporter.store, reporter.terms, reporter.grant
    toolchain = next(iter(share.starts.values())).toolchain
    if toolchain.system.is_host or is_installed(terms.needs.toolkits):
        toolchain = _on_this_host(store, engine, terms.needs, spec, toolchain)
    gpus = GpuPool(store, engine, terms.may_profile)
    gpus.discover(toolchain.system)
    # The steps that start from one state get a root of their own, which needs no preparing.
    by_identity: dict[int, Root] = {}
    states: dict[Root, State] = {}
    for node, state in share.starts.items():
        root = by_identity.setdefault(id(state), Root(toolchain=spec, sources=()))
        root.children[node] = node
        states[root] = replace(state, toolchain=toolchain)
    memory = Memory(min(engine.memory, grant.memory or engine.memory), engine.limits.memory)
    allotment = Allotment(grant.cpus, memory, partial(share.has, settings=terms.settings))
    steps = Steps(store, engine, terms.policy, reporter.cache, engine.run)
    scheduler = Scheduler(steps, gpus, reporter, allotment, terms.one_first)
    scheduler.walk(Plan((), list(states), ()), states.__getitem__)


def _on_this_host(
    store: Store, engine: Engine, needs: Needs, spec: Spec, planned: Toolchain
) -> Toolchain:
    """Return the toolchain to use on this node. Raise if it differs from the planned one."""
    own = Toolchains(store, lambda: engine, needs).provide(spec)
    here, there = _describe(own), _describe(planned)
    if here != there:
        raise CudaboxError(
            f"the node's toolchain ({here}) is not the submitting host's ({there})",
            hint="submit from a node like it, or use --toolkits slim without `os: host`",
        )
    return own if own.system.is_host else planned  # it has its own CUDA files to hide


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
