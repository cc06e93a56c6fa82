"""Run a plan's steps on this machine, as many at a time as its cores, memory and GPUs allow."""

import heapq
import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from cudabox.runner.gpus import GpuPool
from cudabox.runner.memory import Memory, reserved
from cudabox.runner.plan.tree import Branch, Node, Root
from cudabox.runner.step.state import Outcome, State
from cudabox.runner.step.steps import Steps
from cudabox.runner.walker import StepListener, Walker

# Toolchains that are ready within this time of each other are taken in the recipe's order.
_SAME_TIME_SECONDS = 1.0


@dataclass(order=True)
class _Ready:
    # The step that most cells wait for goes first; otherwise cells finish in their order.
    priority: tuple[int, int, int]
    node: Node = field(compare=False)
    state: State = field(compare=False)


@dataclass(frozen=True)
class Allotment:
    """The cores and memory that a scheduler may use, and which steps are its to run (`has`)."""

    cores: int
    memory: Memory
    has: Callable[[Node], bool] = lambda node: True


class Scheduler(Walker):
    """Queues each step once its predecessor has passed, and starts it when there is room."""

    def __init__(
        self,
        steps: Steps,
        gpus: GpuPool,
        listener: StepListener,
        allotment: Allotment,
        one_first: bool,
        on_free_slot: Callable[[], None] = lambda: None,
    ) -> None:
        """With `one_first`, one variant of a step runs first, to fill the compiler cache.

        Other toolchains do not wait, since much of their work is their own. The first of them to
        start a step gets all the cores, so that it stays ahead and the rest find its objects.

        `on_free_slot` is called while all toolchains are ready and fewer steps run than may.
        """
        self._slots = steps.store.context.settings.jobs
        super().__init__(steps.store.context.stop, listener, self._slots)
        self._steps = steps
        self._gpus = gpus
        self._allotment = allotment
        self._one_first = one_first
        self._on_free_slot = on_free_slot
        self._cpu_queue: list[_Ready] = []  # both are heaps
        self._gpu_queue: list[_Ready] = []
        self._followers: dict[Node, list[_Ready]] = {}  # by the variant that they wait for
        self._reserved: dict[Node, int] = {}  # the memory of each running step
        self._unstarted_first_steps: set[Node] = set()  # queued steps that begin a cell
        self._started_names: set[str] = set()  # of the steps that have started in any cell
        self._keep_order_until = 0.0
        self._order = itertools.count()

    def _go_on(self, branch: Branch, state: State) -> None:
        if isinstance(branch, Root):
            self._keep_order_until = time.monotonic() + _SAME_TIME_SECONDS
        first_variants: dict[str, Node] = {}
        for node in filter(self._allotment.has, branch.children.values()):
            obstacle = self._gpus.obstacle(node) or self._allotment.memory.obstacle(node.step)
            # A later step that only declares `shm` counts as a test, so its cell is still `built`.
            is_test = node.step.shm and not node.step.memory and isinstance(branch, Node)
            if obstacle and (node.step.gpu or is_test):
                self._listener.no_gpu(node, obstacle)
                continue
            if obstacle:  # a compile cannot run, so nothing shows that the cell builds
                self._listener.error(node, obstacle)
                continue
            if isinstance(branch, Root):
                self._unstarted_first_steps.add(node)
            ready = _Ready((-len(node.cells), node.cells[0], next(self._order)), node, state)
            first = first_variants.setdefault(node.step.name, node)
            if node.step.gpu:
                heapq.heappush(self._gpu_queue, ready)
            elif self._one_first and first is not node:
                self._followers.setdefault(first, []).append(ready)
            else:
                heapq.heappush(self._cpu_queue, ready)

    def _start_steps(self) -> None:
        for ended in self._reserved.keys() - self._running:
            del self._reserved[ended]
            for follower in self._followers.pop(ended, ()):
                heapq.heappush(self._cpu_queue, follower)
        while len(self._running) < self._slots and not self._stop.requested:
            self._promote_last_builds()
            # A GPU is scarcer than a core, so it is not left idle.
            if not (self._start_head(self._gpu_queue) or self._start_head(self._cpu_queue)):
                if not self._preparing:
                    self._on_free_slot()
                return

    def _promote_last_builds(self) -> None:
        """Move the last few first steps to the front, so that they do not run alone at the end."""
        if 0 < len(self._unstarted_first_steps) < self._slots and not self._preparing:
            for ready in self._cpu_queue:
                if ready.node in self._unstarted_first_steps:
                    ready.priority = (-sys.maxsize, *ready.priority[1:])
            heapq.heapify(self._cpu_queue)
            self._unstarted_first_steps.clear()

    def _would_overtake(self, node: Node) -> bool:
        """Tell whether a first step would take a slot that an earlier toolchain is about to need.

        Chance would then decide which build comes last, and with it how long cores stand idle.
        """
        if node not in self._unstarted_first_steps or time.monotonic() > self._keep_order_until:
            return False
        earlier = [root for root in self._preparing if root.cells[0] < node.cells[0]]
        return len(self._running) + len(earlier) >= self._slots

    def _start_head(self, queue: list[_Ready]) -> bool:
        """Start the head of a queue, if there is room for it.

        No other step may overtake it, or a step that needs much memory would wait for ever.
        """
        if not queue or self._would_overtake(queue[0].node):
            return False
        node, state = queue[0].node, queue[0].state
        if not (jobs := self._jobs_for(node)):
            return False
        heapq.heappop(queue)
        self._unstarted_first_steps.discard(node)
        self._started_names.add(node.step.name)
        self._reserved[node] = reserved(node.step, jobs)
        started = self._listener.started
        work = partial(execute_node, self._steps, self._gpus, node, state, jobs, started)
        self._submit(node, work, partial(self._stepped, node, state))
        return True

    def _jobs_for(self, node: Node) -> int:
        """Return a step's $JOBS beside the steps that are running, or 0 if it must wait."""
        together = (*self._running, node)
        # A step with `metrics` runs alone, since anything beside it would spoil its timings.
        is_busy = self._running or (node.step.metrics and self._preparing)
        if is_busy and any(each.step.metrics for each in together):
            return 0
        if sum(each.gpu_need.count for each in together if each.step.gpu) > len(self._gpus):
            return 0
        competing = len(self._running) + len(self._cpu_queue) + len(self._preparing)
        competing += min(len(self._gpu_queue), len(self._gpus))
        competing = 1 if node.step.metrics else min(competing, self._slots)
        is_first_of_its_name = self._one_first and node.step.name not in self._started_names
        cores = max(1, self._allotment.cores // (1 if is_first_of_its_name else competing))
        reserved_bytes = sum(self._reserved.values())
        return self._allotment.memory.jobs(node.step, cores, competing, reserved_bytes)


def execute_node(
    steps: Steps,
    gpus: GpuPool,
    node: Node,
    state: State,
    jobs: int,
    started: Callable[[Node], None],
) -> Outcome:
    """Take a step's outcome from the cache, or else run it, with the GPUs that it needs."""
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
