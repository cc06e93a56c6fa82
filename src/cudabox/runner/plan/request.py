"""Validate a command's options and recipe as far as possible without downloading anything.

`accept` turns a `Request` (the raw options) into a `Task` (with the recipe and settings loaded).
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudabox.context.settings import Settings, load_settings
from cudabox.fetch.mirrors import known_debian_mirror
from cudabox.model.errors import UnavailableError, UsageError, closest, suggest
from cudabox.model.images import OFFICIAL_TEMPLATE
from cudabox.model.recipe import HOST, VERSION_AXES, Cell, GitSource, Recipe
from cudabox.model.systems import slim_systems
from cudabox.model.toolkit_sources import NVIDIA, is_installed, uses_images
from cudabox.model.versions import parse_version
from cudabox.recipe.idle_axes import refuse_idle_axes
from cudabox.recipe.matrix import expand, select
from cudabox.recipe.overrides import cell_option_without_secrets, set_option_without_secrets
from cudabox.recipe.permissions import (
    check_permissions,
    check_source,
    parse_permissions,
    permissions_to_plan,
)
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.selectors import parse_cell_option, vocabulary
from cudabox.recipe.supplies import supplies_of
from cudabox.runner.plan.cover import PAIRS
from cudabox.runner.plan.shards import parse_shard
from cudabox.runner.plan.tree import make_plan, refuse_idle_cells
from cudabox.toolchain.toolchains import Needs

if TYPE_CHECKING:
    from typing_extensions import Self

    from cudabox.analysis.diagnosis.rules import Rule

_SETTING_OPTIONS = ("engine", "toolkits", "image", "jobs", "gpus", "on", "out", "offline")


@dataclass(frozen=True)
class Request:
    """A recipe's path and the options of a command, as the user gave them."""

    recipe: Path
    _: KW_ONLY
    cells: Sequence[str] = ()  # the values of --cell
    overrides: Sequence[str] = ()  # the values of --set
    allow: Sequence[str] = ()
    flags: Mapping[str, object] = field(default_factory=dict)  # settings, by name
    no_cache: bool = False
    retry_failed: bool = False
    fail_fast: bool = False
    require_gpu: bool = False
    locked: bool = False
    repeat: int = 1
    text: str | None = None  # the recipe's text, if it is not saved at its path
    shard: str | None = None  # I/N
    refresh: bool = False  # whether fetch steps run again
    cover: str | None = None  # `pairs`
    # Rerun the steps that have `metrics` in each repeat; others may be cached.
    remeasure: bool = False
    dry_run: bool = False  # if set, permissions that only running would need are not required

    @classmethod
    def from_options(cls, recipe: str | os.PathLike[str], **options: Any) -> "Self":
        """Make the request from a command's options, which are named as in the Python API."""
        flags = {name: options.pop(name) for name in _SETTING_OPTIONS if name in options}
        overrides = options.pop("set", ())
        return cls(Path(recipe), overrides=overrides, flags=settings_flags(flags), **options)

    def rerun_command(self, cell: Cell) -> str:
        """Return the command that runs one cell alone, and its failed step anew."""
        words = ["cudabox", "run", str(self.recipe), *self.options()]
        return shlex.join([*words, "--cell", cell.id, "--retry-failed"])

    def options(self) -> list[str]:
        """Return the command-line options that bear on a cell's result."""
        words = [word for override in self.overrides for word in ("--set", override)]
        words += [word for permission in self.allow for word in ("--allow", permission)]
        for name in ("engine", "toolkits", "image", "gpus", "on"):
            if self.flags.get(name):
                words += [f"--{name}", str(self.flags[name])]
        if self.flags.get("offline"):
            words.append("--offline")
        if self.locked:
            words.append("--locked")
        if self.repeat > 1:
            words += ["--repeat", str(self.repeat)]
        return words


@dataclass(frozen=True)
class Task:
    """A request that `accept` has checked, with its recipe and settings."""

    request: Request
    settings: Settings
    recipe: Recipe
    toolkits: str
    allowed: frozenset[str]

    @cached_property
    def rules(self) -> Sequence["Rule"]:
        """The diagnosis rules, compiled on demand: that takes longer than a cached, passing run."""
        from cudabox.analysis.diagnosis.diagnose import rules_with

        return rules_with(self.settings.rules)

    @property
    def needs(self) -> Needs:
        recipe = self.recipe
        return Needs(
            self.toolkits,
            recipe.image.name if recipe.image else self.settings.image,
            [value.text or "" for value in recipe.values("cuda")],
            recipe.components,
            recipe.packages,
            recipe.extra_toolkits,
            recipe.mounts,
        )

    @property
    def caches_compiles(self) -> bool:
        """Whether to use the compiler cache. --repeat must see each compile, so it does not."""
        return self.recipe.compiler_cache and self.request.repeat == 1

    @property
    def uses_host(self) -> bool:
        systems = [each.text for each in self.recipe.values("os")]
        return is_installed(self.toolkits) or HOST in systems

    @property
    def mirrors(self) -> list[str]:
        return list(filter(None, [known_debian_mirror(self.settings)]))

    @cached_property
    def is_listed_as_written(self) -> bool:
        """Whether this is a dry run that lists its cells without resolving their versions.

        That happens if resolving would contact an image, host, index or repository that --allow
        does not permit. With --cell, --shard or --cover the versions are needed, and so is the
        permission.
        """
        request, recipe = self.request, self.recipe
        if not request.dry_run or request.cells or request.shard or request.cover:
            return False
        return not permissions_to_plan(recipe, expand(recipe)) <= self.allowed

    def check_permissions(self, cells: Sequence[Cell]) -> None:
        offline, dry_run = self.settings.offline, self.request.dry_run
        check_permissions(self.recipe, cells, self.allowed, self.mirrors, offline, dry_run)

    def permit_submodule(self, source: GitSource) -> None:
        try:
            check_source(self.recipe, source, self.allowed, self.mirrors)
        except UsageError as error:  # found in mid-run, so not the recipe's mistake
            raise UnavailableError(f"a submodule: {error.message}", hint=error.hint) from None


def accept(request: Request) -> Task:
    settings = load_settings(request.flags)
    allowed = parse_permissions(request.allow)
    if request.repeat < 1:
        raise UsageError(f"`{request.repeat}` will not do", hint="give 1 or more", where="--repeat")
    if request.refresh and settings.offline:
        raise UsageError("offline, nothing can be fetched", hint="keep one", where="--refresh")
    if request.shard is not None:
        parse_shard(request.shard)
    if request.cover not in (None, PAIRS):
        raise UsageError(f"`{request.cover}` will not do", hint=f"write {PAIRS}", where="--cover")
    recipe = read_recipe(request.recipe, request.overrides, request.text)
    request = replace(  # hide the secrets, since records and reports quote the request
        request,
        overrides=[set_option_without_secrets(each, recipe.matrix) for each in request.overrides],
        cells=[cell_option_without_secrets(each, recipe.matrix) for each in request.cells],
    )
    from_command_line = chosen_toolkits(request.flags)
    if from_command_line:
        keeps_image = uses_images(from_command_line) and not request.flags.get("image")
        recipe = replace(recipe, toolkits=None, image=recipe.image if keeps_image else None)
    toolkits = from_command_line or (recipe.toolkits.name if recipe.toolkits else settings.toolkits)
    task = Task(request, settings, recipe, toolkits, allowed)
    if settings.rules:
        _ = task.rules  # compile the user's rules now, to report a mistake before any run
    _check_systems(task)
    refuse_idle_axes(recipe)
    for target in recipe.targets:
        from cudabox.runner.results.predictions import architecture_of

        architecture_of(target)  # raises for an unknown GPU
    for option in request.cells:
        parse_cell_option(option, vocabulary(recipe.matrix, recipe.fixed))
    # Versions are not resolved yet, so what depends on them is checked again later.
    cells = expand(recipe)
    if task.is_listed_as_written:
        return task
    if not request.cells:
        task.check_permissions(cells)
    plan = make_plan(recipe, cells)
    versions = {text for cell in cells for axis in VERSION_AXES if (text := cell.text(axis))}
    if all(map(parse_version, versions)) and not _selects_patch_versions(task):
        refuse_idle_cells(recipe, plan)
        task.check_permissions(select(recipe, cells, request.cells))
    on_host = (cell for cell in cells if cell.text("os") == HOST)
    if any(recipe.packages or supplies_of(cell).packages for cell in on_host):
        raise UsageError(
            "`packages` cannot be installed with `os: host`",
            hint="install them on this machine, and take them out or give them a `when`",
            where=str(recipe.path),
        )
    return task


def settings_flags(given: Mapping[str, object]) -> dict[str, object]:
    """Drop the switches that are off, so that they do not override a configured setting."""
    return {name: each for name, each in given.items() if each is not False}


def chosen_toolkits(flags: Mapping[str, object]) -> str | None:
    """Return the source of toolkits that the command line names, if it names one."""
    toolkits = flags.get("toolkits")
    if flags.get("image") and toolkits and not uses_images(str(toolkits)):
        raise UsageError(f"--image does not go with --toolkits {toolkits}", hint="keep one")
    if toolkits:
        return str(toolkits)
    return NVIDIA if flags.get("image") else None


def _check_systems(task: Task) -> None:
    """Raise if a value of the `os` axis does not go with the chosen source of toolkits."""
    systems, template = [*slim_systems(), HOST], task.needs.image or OFFICIAL_TEMPLATE
    for value in task.recipe.values("os"):
        name = value.text or ""
        if not uses_images(task.toolkits) and name not in systems:
            problem = f"`os` cannot be `{name}` with {task.toolkits} toolkits"
            hint = suggest(name, systems)
            hint += "" if closest(name, systems) else ", or use --toolkits nvidia"
        elif uses_images(task.toolkits) and name == HOST:
            problem, hint = "`os: host` does not go with an image", "use --toolkits host or slim"
        elif uses_images(task.toolkits) and "{os}" not in template:
            problem = f"`os` has no say in the image {template}"
            hint = "put {os} into its tag, or leave `os` out"
        else:
            continue
        raise UsageError(problem, hint=hint, where=value.where)


def _selects_patch_versions(task: Task) -> bool:
    """Whether a selector names an X.Y.Z, which may or may not be what an X.Y resolves to."""
    recipe = task.recipe
    known = vocabulary(recipe.matrix, recipe.fixed)
    selectors = [*recipe.matrix.exclude, *(each for step in recipe.steps for each in step.when)]
    selectors += [parse_cell_option(option, known) for option in task.request.cells]
    patterns = [text for selector in selectors for text in selector.patterns.get("cuda", ())]
    return any(clause.count(".") > 1 for text in patterns for clause in text.split(","))
