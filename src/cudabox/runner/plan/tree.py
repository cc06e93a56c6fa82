"""The plan of a run, as a tree of steps. A cell is one combination of the matrix's values.

There is a `Root` for each toolchain, source and set of patches, and a `Node` for each run of a
step. Cells share a node if they give the same variables to that step and to all steps before it.
"""

import posixpath
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cudabox.model.environment import JOBS, PREFIX, PREFIX_IN_TREE, WORK
from cudabox.model.errors import UsageError
from cudabox.model.gpu_need import GpuNeed
from cudabox.model.recipe import Cell, Patch, Recipe, Source, Step
from cudabox.recipe import limits
from cudabox.recipe.caches import cache_places
from cudabox.recipe.prefix import uses_prefix
from cudabox.recipe.selectors import applies
from cudabox.recipe.variables import expand, step_variables, variable_layers
from cudabox.toolchain.interface import Spec

_PREFIX_FROM_WORK = posixpath.relpath(PREFIX, WORK)


@dataclass(frozen=True, order=True)
class Cache:
    """One folder of a step's `caches`."""

    place: str
    owner: str  # the recipe's path: steps write to a cache, so no two recipes share one


@dataclass(eq=False)
class Branch:
    """A state of /work, the cells that pass through it, and the steps that go on from it."""

    cells: list[int] = field(default_factory=list)  # positions in the plan's cells
    children: dict[Hashable, "Node"] = field(default_factory=dict)

    def below(self) -> Iterator["Node"]:
        for child in self.children.values():
            yield child
            yield from child.below()


@dataclass(eq=False, kw_only=True)
class Root(Branch):
    toolchain: Spec
    sources: tuple[Source, ...]
    patches: tuple[Patch, ...] = ()


@dataclass(eq=False, kw_only=True)
class Node(Branch):
    step: Step
    variables: Mapping[str, str] = field(default_factory=dict)
    directory: str = "."
    gpu_need: GpuNeed = field(default_factory=GpuNeed)
    caches: tuple[Cache, ...] = ()
    failure_patterns: Sequence[str] = ()

    @property
    def has_prefix(self) -> bool:
        return self.variables.get("PREFIX") == PREFIX

    @property
    def artifacts(self) -> list[str]:
        """The step's `artifacts` patterns, relative to the top of its stored tree."""
        return [self._in_tree(each) for each in self.step.artifacts]

    @property
    def kernel_files(self) -> list[str]:
        return [self._in_tree(each) for each in self.step.kernels]

    def _in_tree(self, pattern: str) -> str:
        """Make a pattern relative to the stored tree, in which $PREFIX is a subfolder."""
        path = posixpath.normpath(f"{self.directory}/{pattern}")
        if self.has_prefix:
            path = _rebased(path, _PREFIX_FROM_WORK, PREFIX_IN_TREE) or path
            for name in ("$PREFIX", "${PREFIX}"):
                path = _rebased(pattern, name, PREFIX_IN_TREE) or path
        return path

    def with_jobs(self, jobs: int) -> dict[str, str]:
        return {name: text.replace(JOBS, str(jobs)) for name, text in self.variables.items()}


@dataclass(frozen=True)
class Plan:
    cells: Sequence[Cell]
    roots: Sequence[Root]
    paths: Sequence[Sequence[Node]]  # for each cell, the steps that apply to it


def _rebased(path: str, old: str, new: str) -> str | None:
    """Replace the leading folder `old` of a path with `new`. Return None if it has another."""
    return new + path.removeprefix(old) if f"{path}/".startswith(f"{old}/") else None


def make_plan(recipe: Recipe, cells: Sequence[Cell]) -> Plan:
    roots: dict[Hashable, Root] = {}
    paths = []
    size, has_prefix = 0, uses_prefix(recipe)
    for position, cell in enumerate(cells):
        spec = Spec.of(cell)
        patches = tuple(each for each in recipe.patches if applies(each.when, cell))
        root = Root(toolchain=spec, sources=cell.sources, patches=patches)
        branch: Branch = roots.setdefault((spec, cell.sources, patches), root)
        branch.cells.append(position)
        path = []
        for step in recipe.steps:
            if applies(step.when, cell):
                node = Node(step=step, failure_patterns=recipe.failure_patterns)
                inputs: Hashable
                if spec.setup == "as-shipped":  # its variables are unknown until the image is here
                    inputs = variable_layers(recipe, cell, step)
                else:
                    _bind(node, recipe, cell, spec.variables, has_prefix)
                    inputs = frozenset(node.variables.items())
                    size += sum(map(len, node.variables.values())) + len(node.directory)
                    limits.PLAN_BYTES.check(size, step.where)
                branch = node = branch.children.setdefault((step.name, inputs), node)
                branch.cells.append(position)
                path.append(node)
        paths.append(path)
    return Plan(cells, list(roots.values()), paths)


def bind_variables(recipe: Recipe, plan: Plan, root: Root, sandbox: Mapping[str, str]) -> None:
    """Bind the steps of an `as-shipped` image, now that the image's variables are known."""
    if root.toolchain.setup == "as-shipped":
        has_prefix = uses_prefix(recipe)
        for node in root.below():
            _bind(node, recipe, plan.cells[node.cells[0]], sandbox, has_prefix)


def _bind(
    node: Node, recipe: Recipe, cell: Cell, sandbox: Mapping[str, str], has_prefix: bool
) -> None:
    """Fill in what a step takes from its cell: variables, folder, caches and GPUs."""
    step = node.step
    node.variables = step_variables(recipe, cell, step, sandbox, has_prefix)
    if clashing := [name for name in step.secrets if name in node.variables]:
        message = f"${clashing[0]} is both a secret and a variable of step `{step.name}`"
        raise UsageError(message, hint="give the secret another name", where=step.where)

    def expanded(template: str) -> str:
        return expand(template, node.variables, step.where, cell, step).replace(JOBS, "")

    node.directory = expanded(step.directory)
    if has_prefix:
        node.directory = _rebased(node.directory, PREFIX, _PREFIX_FROM_WORK) or node.directory
    if step.caches:
        written, owner = [expanded(each) for each in step.caches], str(recipe.path.resolve())
        places = cache_places(recipe, step, written, sandbox["PATH"].split(":"))
        node.caches = tuple(Cache(place, owner) for place in places)
    if step.gpu:
        archs = [expanded(each) for each in step.gpu_archs]
        node.gpu_need = GpuNeed.parse(expanded(step.gpu_count), archs, step.where)


def refuse_idle_cells(
    recipe: Recipe, plan: Plan, is_resolved: Callable[[Cell], bool] = lambda cell: True
) -> None:
    """Raise if a cell has no step, since it would pass without anything having run."""
    for cell, path in zip(plan.cells, plan.paths, strict=True):
        if not path and is_resolved(cell):
            raise UsageError(
                f"no step applies to the cell {cell.id}",
                hint="widen a step's `when`, or exclude the cell",
                where=recipe.steps[0].when[0].where,
            )
