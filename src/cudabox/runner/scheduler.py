"""Walk the plan: prepare toolchains while steps run, and start a step when the last passed."""

import heapq
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Protocol, TypeVar

from cudabox.context.cancellation import POLL_SECONDS, Stop
from cudabox.model.errors import Cancelled, UnfitGpuError, UsageError, describe
from cudabox.runner.gpus import Gpus
from cudabox.runner.memory import Memory, reserved
from cudabox.runner.plan.tree import Branch, Node, Plan, Root
from cudabox.runner.step.state import Outcome, State
from cudabox.runner.step.steps import Steps

PARALLEL_PREPARATIONS = 4
# Toolchains that are ready within this time of each other are taken in the recipe's order.
_SAME_TIME_SECONDS = 1.0

T = TypeVar("T")


@dataclass(order=True)
class _Ready:
    # What most cells wait for goes first; otherwise cells finish in their order.
    priority: tuple[int, int, int]
    node: Node = field(compare=False)
    state: State = field(compare=False)


class StepListener(Protocol):
    """What hears of each step's fate: a run's results, or a job that reports to its run."""

    def prepared(self, root: Root, state: State) -> None: ...

    def started(self, node: Node) -> None: ...

    def finished(self, node: Node, state: State, outcome: Outcome) -> None: ...

    def no_gpu(self, node: Node, reason: str) -> None: ...

    def error(self, branch: Branch, reason: str) -> None: ...

    def save_if_due(self) -> None: ...


@dataclass(frozen=True)
class Allotment:
    """The part of the machine, and of the plan, that a scheduler has."""

    cores: int
    memory: Memory
    has: Callable[[Node], bool] = lambda node: True


@contextmanager
def stopping_on_error(stop: Stop, *parts: AbstractContextManager[object]) -> Iterator[None]:
    """Close these thread pools and queues afterwards. After an error, stop their work first."""
    with ExitStack() as stack:
        for part in parts:
            stack.enter_context(part)
        try:
            yield
        except BaseException as error:
            is_meant = stop.requested or not isinstance(error, Exception)
            stop.request()
            stack.close()
            # A search may go on after the error, and would take the stop for its deadline.
            stop.requested = is_meant or stop.interrupted
            raise


@dataclass
class Scheduler:
    """Decisions are made on the calling thread alone. Workers only hand back their outcome."""

    steps: Steps
    gpus: Gpus
    listener: StepListener
    allotment: Allotment
    one_first: bool  # whether the variants of a step wait for one to fill the compiler cache
    on_free_slot: Callable[[], None] = lambda: None  # called only when all toolchains are ready

    def __post_init__(self) -> None:
        self.raised: dict[int, Exception] = {}  # for each cell that ended in one, by its position
        self._stop = self.steps.store.context.stop
        self._slots = self.steps.store.context.settings.jobs
        self._followers: dict[Node, list[_Ready]] = {}
        self._finished: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._preparing: set[Branch] = set()
        self._patient_until = 0.0
        self._ready: dict[bool, list[_Ready]] = {False: [], True: []}  # by whether it needs a GPU
        self._running: dict[Node, int] = {}  # with the memory that each has reserved
        self._unbegun: set[Node] = set()  # first steps that are ready, and have not started
        self._order = itertools.count()
        self._preparers = ThreadPoolExecutor(PARALLEL_PREPARATIONS)
        self._workers = ThreadPoolExecutor(self._slots)

    def run(self, plan: Plan, prepare: Callable[[Root], State]) -> None:
        with stopping_on_error(self._stop, self._preparers, self._workers):
            for root in plan.roots:
                self._preparing.add(root)
                self._submit(root, partial(prepare, root), partial(self._prepared, root))
            while self._preparing or self._running:
                with suppress(Empty):
                    self._finished.get(timeout=POLL_SECONDS)()
                if self._finished.empty():
                    self._start_ready_steps()
                    self.listener.save_if_due()

    def _submit(self, branch: Branch, work: Callable[[], T], then: Callable[[T], None]) -> None:
        def unless_stopped() -> T:
            self._stop.check()
            return work()

        def complete(future: Future[T]) -> None:
            self._preparing.discard(branch)
            if isinstance(branch, Node):
                del self._running[branch]
                for follower in self._followers.pop(branch, ()):
                    heapq.heappush(self._ready[False], follower)
            try:
                outcome = future.result()
            except Cancelled:
                pass
            except UsageError:
                raise
            except UnfitGpuError as error:
                assert isinstance(branch, Node)
                self.listener.no_gpu(branch, str(error))
            except Exception as error:  # whatever went wrong, it is not the project's failure
                self.listener.error(branch, describe(error))
                self.raised.update(dict.fromkeys(branch.cells, error))
            else:
                then(outcome)

        pool = self._workers if isinstance(branch, Node) else self._preparers
        future = pool.submit(unless_stopped)
        future.add_done_callback(lambda done: self._finished.put(partial(complete, done)))

    def _prepared(self, root: Root, state: State) -> None:
        self._patient_until = time.monotonic() + _SAME_TIME_SECONDS
        self.listener.prepared(root, state)
        self._go_on(root, state)

    def _go_on(self, branch: Branch, state: State) -> None:
        firsts: dict[str, Node] = {}
        for node in filter(self.allotment.has, branch.children.values()):
            obstacle = self.gpus.obstacle(node) or self.allotment.memory.obstacle(node.step)
            # A later step that lacks nothing but shared memory is taken for a test of the build.
            is_test = node.step.shm and not node.step.memory and isinstance(branch, Node)
            if obstacle and (node.step.gpu or is_test):
                self.listener.no_gpu(node, obstacle)
            elif obstacle:  # with a compile undone, nothing says that the cell builds
                self.listener.error(node, obstacle)
            else:
                priority = (-len(node.cells), node.cells[0], next(self._order))
                if isinstance(branch, Root):
                    self._unbegun.add(node)
                first = firsts.setdefault(node.step.name, node)
                if self.one_first and first is not node and not node.step.gpu:
                    self._followers.setdefault(first, []).append(_Ready(priority, node, state))
                else:
                    heapq.heappush(self._ready[node.step.gpu], _Ready(priority, node, state))

    def _start_ready_steps(self) -> None:
        while len(self._running) < self._slots and not self._stop.requested:
            self._hurry_the_last_builds()
            # A GPU is scarcer than a core, so it is not left idle.
            if not (self._start_first(self._ready[True]) or self._start_first(self._ready[False])):
                if not self._preparing:
                    self.on_free_slot()
                return

    def _hurry_the_last_builds(self) -> None:
        """Put them before the others' later steps, or they would run with the other cores idle."""
        if 0 < len(self._unbegun) < self._slots and not self._preparing:
            for ready in (each for each in self._ready[False] if each.node in self._unbegun):
                ready.priority = (-sys.maxsize, *ready.priority[1:])
            heapq.heapify(self._ready[False])
            self._unbegun.clear()

    def _would_overtake(self, node: Node) -> bool:
        """Whether a first step would take a slot that an earlier toolchain is about to need.

        Chance would then decide which build comes last, and with it how long cores stand idle.
        """
        if node not in self._unbegun or time.monotonic() > self._patient_until:
            return False
        earlier = sum(root.cells[0] < node.cells[0] for root in self._preparing)
        return len(self._running) + earlier >= self._slots

    def _start_first(self, queue: list[_Ready]) -> bool:
        """Start the first step of a queue, if there is room for it.

        Nothing overtakes it, or a step that needs much would wait for ever.
        """
        if not queue or self._would_overtake(node := queue[0].node):
            return False
        # A step's own numbers are mostly timings, which anything beside it would spoil.
        is_busy = self._running or (node.step.metrics and self._preparing)
        if is_busy and any(each.step.metrics for each in (*self._running, node)):
            return False
        gpus = sum(each.gpu_need.count for each in (*self._running, node) if each.step.gpu)
        competing = len(self._running) + len(self._ready[False]) + len(self._preparing)
        competing += min(len(self._ready[True]), len(self.gpus))
        competing = 1 if node.step.metrics else min(competing, self._slots)
        share, taken = max(1, self.allotment.cores // competing), sum(self._running.values())
        jobs = self.allotment.memory.jobs(node.step, share, competing, taken)
        if not jobs or gpus > len(self.gpus):
            return False
        ready, started = heapq.heappop(queue), self.listener.started
        self._unbegun.discard(node)
        self._running[node] = reserved(node.step, jobs)
        work = partial(execute_node, self.steps, self.gpus, node, ready.state, jobs, started)
        self._submit(node, work, partial(self._stepped, ready))
        return True

    def _stepped(self, ready: _Ready, outcome: Outcome) -> None:
        self.listener.finished(ready.node, ready.state, outcome)
        if outcome.after:
            self._go_on(ready.node, outcome.after)


def execute_node(
    steps: Steps, gpus: Gpus, node: Node, state: State, jobs: int, started: Callable[[Node], None]
) -> Outcome:
    if outcome := steps.cached(node, state, lambda later: not gpus.obstacle(later)):
        return outcome
    if not node.step.gpu:
        started(node)
        return steps.run(node, state, jobs, grant=None)
    with gpus.lease(node.gpu_need) as leased:
        started(node)
        outcome = steps.run(node, state, jobs, gpus.grant(leased, node.step, state.toolchain))
        if outcome.result.reason:  # a GPU that has gone since is not the project's fault
            gpus.prove(leased, state.toolchain, again=True)
        return outcome
