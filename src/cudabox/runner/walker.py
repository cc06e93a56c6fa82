"""Walk the plan's tree: prepare each root's toolchain, and follow each step that passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Protocol, TypeVar

from cudabox.context.cancellation import POLL_SECONDS, Stop
from cudabox.model.errors import Cancelled, UnfitGpuError, UsageError, describe
from cudabox.runner.plan.tree import Branch, Node, Plan, Root
from cudabox.runner.step.state import Outcome, State

PARALLEL_PREPARATIONS = 4

T = TypeVar("T")


class StepListener(Protocol):
    """Receives what becomes of each step. It is a run's results, or a cluster job's reporter."""

    def prepared(self, root: Root, state: State) -> None: ...

    def started(self, node: Node) -> None: ...

    def finished(self, node: Node, state: State, outcome: Outcome) -> None: ...

    def no_gpu(self, node: Node, reason: str) -> None: ...

    def error(self, branch: Branch, reason: str) -> None: ...

    def save_if_due(self) -> None: ...


class Walker(ABC):
    """Walks a plan. A subclass says when and where each step runs: here, or in Slurm's jobs.

    Decisions are made on the calling thread alone. Workers only hand back their outcome.
    """

    def __init__(self, stop: Stop, listener: StepListener, workers: int) -> None:
        # The exception that ended a cell, by the cell's position.
        self.raised: dict[int, Exception] = {}
        self._stop = stop
        self._listener = listener
        self._preparing: set[Branch] = set()
        self._running: set[Node] = set()
        self._completions: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._closing = ExitStack()  # what must end with the walk
        self._preparers = self._closing.enter_context(ThreadPoolExecutor(PARALLEL_PREPARATIONS))
        self._workers = self._closing.enter_context(ThreadPoolExecutor(workers))

    @abstractmethod
    def _go_on(self, branch: Branch, state: State) -> None:
        """Queue the steps that follow a root that is ready, or a step that has passed."""

    @abstractmethod
    def _start_steps(self) -> None:
        """Start those of the queued steps that can start now."""

    def _has_work(self) -> bool:
        return bool(self._preparing or self._running)

    def walk(self, plan: Plan, prepare: Callable[[Root], State]) -> None:
        try:
            for root in plan.roots:
                self._submit(root, partial(prepare, root), partial(self._prepared, root))
            while self._has_work():
                with suppress(Empty):
                    self._completions.get(timeout=POLL_SECONDS)()
                if self._completions.empty():
                    self._start_steps()
                    self._listener.save_if_due()
        except BaseException as error:
            stays_stopped = self._stop.requested or not isinstance(error, Exception)
            self._stop.request()
            self._closing.close()
            # The stop was only to end the workers. Withdraw it unless it was asked for, or a search
            # that goes on after the error would take it for its deadline.
            self._stop.requested = stays_stopped or self._stop.interrupted
            raise
        self._closing.close()

    def _submit(self, branch: Branch, work: Callable[[], T], then: Callable[[T], None]) -> None:
        """Do a root's or a step's work in a pool, and pass its result to `then` on this thread."""

        def unless_stopped() -> T:
            self._stop.check()
            return work()

        def complete(future: Future[T]) -> None:
            self._preparing -= {branch}
            self._running -= {branch}
            try:
                result = future.result()
            except Cancelled:
                pass
            except UsageError:
                raise
            except UnfitGpuError as error:
                assert isinstance(branch, Node)
                self._listener.no_gpu(branch, str(error))
            except Exception as error:  # whatever went wrong, it is not the project's failure
                self._listener.error(branch, describe(error))
                self.raised.update(dict.fromkeys(branch.cells, error))
            else:
                then(result)

        if isinstance(branch, Node):
            self._running.add(branch)
            future = self._workers.submit(unless_stopped)
        else:
            self._preparing.add(branch)
            future = self._preparers.submit(unless_stopped)
        future.add_done_callback(lambda done: self._completions.put(partial(complete, done)))

    def _prepared(self, root: Root, state: State) -> None:
        self._listener.prepared(root, state)
        self._go_on(root, state)

    def _stepped(self, node: Node, state: State, outcome: Outcome) -> None:
        self._listener.finished(node, state, outcome)
        if outcome.after:
            self._go_on(node, outcome.after)
