"""The project that the maintainer gives `cudabox repro`: a recipe, a source folder, or both."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cudabox.fetch.git.command import git_output
from cudabox.model.durations import seconds_of_option
from cudabox.model.errors import UsageError, suggest
from cudabox.model.recipe import COMPILER_AXES, HOST, FolderSource, Recipe, axis_variable
from cudabox.model.versions import parse_version, series
from cudabox.project.files import ProjectFiles
from cudabox.recipe.overrides import NOT_AXES
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.values import folder_source
from cudabox.recipe.writer import to_yaml
from cudabox.runner.plan.request import Request, Task, accept

_UNSAVED = Path("repro.yaml")
_SETTABLE = ("cuda", *COMPILER_AXES, "os", "setup", "source", "python", "torch", "env", "rows")


@dataclass(frozen=True)
class Project:
    request: Request  # the options shared with `cudabox run`
    has_recipe: bool
    source: Path | None
    command: str | None = None  # from --command
    commit: str | None = None  # set if the source is an earlier commit of the checkout

    @cached_property
    def task(self) -> Task:
        return accept(self.request)

    def recipe_for(self, axes: Mapping[str, str]) -> Recipe:
        """Return the recipe with these axis values, except on the `fixed_axes`."""
        request, own, fixed = self.request, self.task.recipe, self.fixed_axes
        fixed |= set(COMPILER_AXES) if fixed & set(COMPILER_AXES) else set()
        overrides = [f"{axis}={text}" for axis, text in axes.items() if axis not in fixed]
        recipe = read_recipe(request.recipe, [*overrides, *request.overrides], request.text)
        return replace(recipe, toolkits=own.toolkits, image=own.image)

    @property
    def folder(self) -> Path | None:
        """The source folder, or None if the source is not a plain local folder."""
        if self.source or not self.has_recipe:
            return self.source
        first = self.task.recipe.values("source")[0].sources[0]
        return first.path if isinstance(first, FolderSource) and not first.into else None

    def at_commit(self, commit: str, folder: Path) -> "Project":
        kept = [each for each in self.request.overrides if not each.startswith("source=")]
        request = replace(self.request, overrides=[*kept, f"source={folder.resolve()}"])
        return replace(self, request=request, source=folder.resolve(), commit=commit)

    @cached_property
    def files(self) -> ProjectFiles | None:
        return ProjectFiles(self.folder, (), lambda: None) if self.folder else None

    @property
    def year(self) -> int | None:
        """The year of the source's last commit."""
        log = ("log", "-1", "--no-show-signature", "--format=%cs")
        date = git_output(self.folder, *log) if self.folder else None
        return int(date[:4]) if date else None

    @property
    def usual_versions(self) -> list[str]:
        texts = [value.text or "" for value in self.task.recipe.values("cuda")]
        return [series(text) for text in texts if parse_version(text)]

    @property
    def fixed_axes(self) -> set[str]:
        """The axes that a report may not change: those of --set, and `os` if it is the host."""
        is_host = any(value.text == HOST for value in self.task.recipe.values("os"))
        overridden = {each.partition("=")[0] for each in self.request.overrides}
        return overridden | {"os"} if is_host else overridden

    @property
    def fixed_systems(self) -> list[str]:
        values = self.task.recipe.values("os") if "os" in self.fixed_axes else ()
        return [value.text for value in values if value.text]

    @property
    def fixed_variables(self) -> set[str]:
        """The variables that --set gives a value, as `env=NAME=value` or through an axis."""
        settings = [each.split("=") for each in self.request.overrides if "=" in each]
        return {name if axis == "env" else axis_variable(axis) for axis, name, *_ in settings}


def open_project(
    recipe: Path | None,
    source: Path | None,
    command: str | None,
    timeout: str,
    options: Mapping[str, object],
) -> Project:
    """Check what the maintainer gave. `options` are those that `repro` shares with `run`."""
    request = Request.from_options(recipe or _UNSAVED, **options)
    if command is not None and (recipe or not source or not command.strip()):
        hint = "give a command and --source, or else --recipe"
        raise UsageError("this stands for the report's command", hint=hint, where="--command")
    if any(re.search(r"(^|,)\s*cuda\s*[=<>!]", option) for option in request.cells):
        hint = "to choose another than the reporter's, use --set cuda=VERSION"
        raise UsageError("the report chooses the CUDA version", hint=hint, where="--cell")
    if source:
        source = folder_source(Path(), str(source), "--source").path
        request = replace(request, overrides=[*request.overrides, f"source={source}"])
    _refuse_unknown_axes(recipe, request.overrides)
    if recipe:
        return Project(request, has_recipe=True, source=source)
    seconds_of_option(timeout, "--timeout", may_be_none=False)
    step = {"name": "command", "run": "true", "timeout": timeout}  # each draft has its own `run`
    name = (source and source.name.strip()) or "report"
    text = to_yaml({"name": name, "matrix": {"cuda": ["latest"]}, "steps": [step]})
    return Project(replace(request, text=text), has_recipe=False, source=source, command=command)


def _refuse_unknown_axes(recipe: Path | None, overrides: Sequence[str]) -> None:
    """Raise for a misspelt axis, which would only set a variable and leave the version as is."""
    for axis in (each.partition("=")[0] for each in overrides if "=" in each):
        if axis.islower() and axis not in (*_SETTABLE, *NOT_AXES):  # those have their own error
            source = [each for each in overrides if each.startswith("source=")]
            known = [*_SETTABLE, *(read_recipe(recipe, source).matrix.order if recipe else ())]
            if axis not in known:
                problem = f"`{axis}` is not an axis, nor a variable's name in capitals"
                raise UsageError(problem, hint=suggest(axis, dict.fromkeys(known)), where="--set")
