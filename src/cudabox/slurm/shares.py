"""Divide the plan into shares. A share is the steps that one Slurm job runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cudabox.context.settings import Settings
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.state import State
from cudabox.toolchain.interface import Spec

Starts = dict[Node, State]  # steps that are ready to run, each with the state that it starts from


def needs_network(node: Node) -> bool:
    return node.step.network or node.step.fetch


def stays_with_submitter(node: Node, settings: Settings) -> bool:
    """Whether a step runs on the submitting host, as compute nodes often have no network."""
    return needs_network(node) and not (node.step.gpu or settings.slurm_network)


def gpus_for(node: Node) -> int:
    return node.gpu_need.count if node.step.gpu else 0


@dataclass(eq=False)
class Share:
    """Steps of one toolchain, and all that follows them and needs no more GPUs than they do.

    As results come in, `starts` moves on, so it is always what another job would have to do.
    """

    spec: Spec | None  # None for the probe, which has no steps
    starts: Starts
    gpus: int = 0
    later: Starts = field(default_factory=dict)  # for the jobs after this one
    losses: int = 0
    bad_nodes: frozenset[str] = frozenset()

    @property
    def is_probe(self) -> bool:
        return self.spec is None

    def has(self, node: Node, settings: Settings) -> bool:
        return gpus_for(node) <= self.gpus and not stays_with_submitter(node, settings)

    def nodes(self, settings: Settings) -> Iterator[Node]:
        """Yield all the share's steps, in an order on which a job and its run agree."""
        found = list(self.starts)
        for node in found:
            found += (child for child in node.children.values() if self.has(child, settings))
            yield node

    def go_on(self, node: Node, after: State, settings: Settings) -> None:
        for child in node.children.values():
            starts = self.starts if self.has(child, settings) else self.later
            starts[child] = after


def divide(spec: Spec, starts: Starts) -> list[Share]:
    """Group steps into shares by the GPUs that they need.

    Any builds go first and alone, so that one job can then take all the GPU steps of a size.
    """
    by_gpus: dict[int, Starts] = {}
    for node, state in starts.items():
        by_gpus.setdefault(gpus_for(node), {})[node] = state
    if builds := by_gpus.pop(0, None):
        later = {node: state for node, state in starts.items() if node not in builds}
        return [Share(spec, builds, later=later)]
    return [Share(spec, steps, count) for count, steps in by_gpus.items()]
