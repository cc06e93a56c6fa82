"""For `--on slurm`: what is sent to a job, which is a *share* of the plan's steps and a config."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cudabox.context.settings import Settings, load_settings
from cudabox.model.addresses import safe_to_show
from cudabox.runner.plan.request import Task
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.state import CachePolicy, State
from cudabox.toolchain.interface import Spec
from cudabox.toolchain.toolchains import Needs

Starts = dict[Node, State]  # steps that are ready to run, each with its toolchain and files


def needs_network(node: Node) -> bool:
    return node.step.network or node.step.fetch


def stays_with_submitter(node: Node, settings: Settings) -> bool:
    """Whether a step runs on the submitting host, as compute nodes often have no network."""
    return needs_network(node) and not (node.step.gpu or settings.slurm_network)


def gpus_for(node: Node) -> int:
    return node.gpu_need.count if node.step.gpu else 0


@dataclass(eq=False)
class Share:
    """Steps of one toolchain, with all their successors that need no more GPUs than they do.

    `starts` advances as results come in, so it is always where a replacement job would begin.
    """

    spec: Spec | None  # the toolchain; None for the probe, a job that only tests a cluster node
    starts: Starts
    gpus: int = 0
    later: Starts = field(default_factory=dict)  # ready steps that are left to later jobs
    lost_jobs: int = 0
    bad_nodes: frozenset[str] = frozenset()  # the cluster's nodes on which its jobs failed

    @property
    def is_probe(self) -> bool:
        return self.spec is None

    def has(self, node: Node, settings: Settings) -> bool:
        return gpus_for(node) <= self.gpus and not stays_with_submitter(node, settings)

    def nodes(self, settings: Settings) -> Iterator[Node]:
        """Yield all the share's steps, in an order on which a job and its run agree."""
        found = list(self.starts)
        for node in found:  # breadth first: the list grows as it is walked
            found += (child for child in node.children.values() if self.has(child, settings))
            yield node

    def advance(self, node: Node, after: State, settings: Settings) -> None:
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


@dataclass(frozen=True)
class JobConfig:
    """The same for all jobs of a run. It is written to the cache, so it must hold no secret."""

    run_id: str
    settings: Settings
    withheld: tuple[str, ...]  # the names of settings that are blanked, as they hold a login
    policy: CachePolicy
    needs: Needs  # what the recipe asks of every toolchain
    may_profile: bool
    one_first: bool  # whether a step's variants wait for one to fill the compiler cache
    processor: str = field(default_factory=platform.machine)  # of the submitting host

    @classmethod
    def of(cls, run_id: str, task: Task, policy: CachePolicy) -> "JobConfig":
        given = vars(task.settings).items()
        texts = {name: value for name, value in given if isinstance(value, str)}
        withheld = tuple(name for name, text in texts.items() if safe_to_show(text) != text)
        changes: dict[str, Any] = dict.fromkeys(withheld)
        # A job starts in another folder.
        changes["toolkit_dirs"] = tuple(folder.absolute() for folder in task.settings.toolkit_dirs)
        settings = replace(task.settings, **changes)
        may_profile, one_first = "profiling" in task.allowed, task.caches_compiles
        return cls(run_id, settings, withheld, policy, task.needs, may_profile, one_first)

    @property
    def job_name(self) -> str:
        return f"cudabox-{self.run_id}"

    def settings_on_node(self) -> Settings:
        """Return the settings, with the withheld ones read again from the environment or file."""
        loaded = vars(load_settings({})) if self.withheld else {}
        return replace(self.settings, **{name: loaded[name] for name in self.withheld})
