"""What the user asked for, checked as far as it can be without a download."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cudabox.model.errors import UnavailableError, UsageError
from cudabox.model.recipe import HOST, Cell, GitSource, Recipe
from cudabox.model.settings import Settings, load_settings
from cudabox.model.versions import parse_version
from cudabox.recipe.matrix import expand, select
from cudabox.recipe.permissions import check_permissions, check_source, parse_permissions
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.selectors import parse_cell_option, vocabulary
from cudabox.runner.plan import make_plan, refuse_idle_cells
from cudabox.store.mirrors import known_debian_mirror


@dataclass(frozen=True)
class Request:
    recipe: Path
    cells: Sequence[str] = ()
    overrides: Sequence[str] = ()
    allow: Sequence[str] = ()
    flags: Mapping[str, object] = field(default_factory=dict)  # settings, by name
    no_cache: bool = False
    retry_failed: bool = False
    fail_fast: bool = False
    require_gpu: bool = False

    def rerun_command(self, cell: Cell) -> str:
        """Runs that cell alone, and its failed step anew."""
        words = ["cudabox", "run", str(self.recipe)]
        words += [word for override in self.overrides for word in ("--set", override)]
        words += [word for permission in self.allow for word in ("--allow", permission)]
        for name in ("engine", "toolkits", "gpus"):
            words += [f"--{name}", str(self.flags[name])] if self.flags.get(name) else []
        words += ["--offline"] if self.flags.get("offline") else []
        return shlex.join([*words, "--cell", cell.id, "--retry-failed"])


@dataclass(frozen=True)
class Task:
    request: Request
    settings: Settings
    recipe: Recipe
    toolkits: str
    allowed: frozenset[str]

    @property
    def mirrors(self) -> list[str]:
        return list(filter(None, [known_debian_mirror(self.settings)]))

    def check_permissions(self, cells: Sequence[Cell]) -> None:
        check_permissions(self.recipe, cells, self.allowed, self.mirrors)

    def permit_submodule(self, source: GitSource) -> None:
        try:
            check_source(self.recipe, source, self.allowed, self.mirrors)
        except UsageError as error:  # found in mid-run, so not the recipe's mistake
            raise UnavailableError(f"a submodule: {error.message}", hint=error.hint) from None


def accept(request: Request) -> Task:
    settings = load_settings(request.flags)
    allowed = parse_permissions(request.allow)
    recipe = read_recipe(request.recipe, request.overrides)
    if request.flags.get("toolkits"):
        recipe = replace(recipe, toolkits=None)
    toolkits = recipe.toolkits.name if recipe.toolkits else settings.toolkits
    task = Task(request, settings, recipe, toolkits, allowed)
    for option in request.cells:
        parse_cell_option(option, vocabulary(recipe.matrix, recipe.fixed))
    # Versions are not resolved yet, so what depends on them is checked again later.
    cells = expand(recipe)
    if not request.cells:
        task.check_permissions(cells)
    plan = make_plan(recipe, cells)
    versions = {cell.text("cuda") or "" for cell in cells}
    if all(map(parse_version, versions)) and not _depends_on_patches(task):
        refuse_idle_cells(recipe, plan)
        task.check_permissions(select(recipe, cells, request.cells))
    if recipe.packages and any(cell.text("os") == HOST for cell in cells):
        raise UsageError(
            "`packages` cannot be installed with `os: host`",
            hint="install them on this machine, and take them out of the recipe",
            where=str(recipe.path),
        )
    return task


def _depends_on_patches(task: Task) -> bool:
    """Whether a selector names an X.Y.Z, which may or may not be what an X.Y resolves to."""
    recipe = task.recipe
    known = vocabulary(recipe.matrix, recipe.fixed)
    selectors = [*recipe.matrix.exclude, *(each for step in recipe.steps for each in step.when)]
    selectors += [parse_cell_option(option, known) for option in task.request.cells]
    patterns = [text for selector in selectors for text in selector.patterns.get("cuda", ())]
    return any(clause.count(".") > 1 for text in patterns for clause in text.split(","))
