"""Write the recipes that `cudabox repro` tries, each with one cell like the reporter's machine.

A `Draft` combines a toolchain (`Pick`), the steps (a `Build`, or the maintainer's recipe), the
reporter's variables and, optionally, a simulated fault of the machine (`Supposition`).
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from cudabox.mend.changes import Edits
from cudabox.mend.edits import ToolchainEdit, apply_edits
from cudabox.model.environment import CUDA_HOME, extra_toolkit_home
from cudabox.model.errors import UnavailableError, UsageError
from cudabox.model.recipe import (
    HOST,
    TOOLCHAIN_AXES,
    Assignment,
    Cell,
    FolderSource,
    Recipe,
    UrlSource,
    Value,
    axis_variable,
)
from cudabox.model.supplies import name_of
from cudabox.model.toolkit_sources import NVIDIA, uses_images
from cudabox.model.versions import series
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS, RecipeDraft, as_path
from cudabox.recipe.matrix import expand, select
from cudabox.recipe.selectors import applies
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.reproduce import environment
from cudabox.reproduce.available import AvailableToolchains
from cudabox.reproduce.bug_report import BugReport, Installation
from cudabox.reproduce.builds import ADDED_STEPS, Build, Builds
from cudabox.reproduce.nearest import Pick, picks
from cudabox.reproduce.paths import PathMap, find_checkout
from cudabox.reproduce.project import Project
from cudabox.reproduce.python import PythonSetup, python_setup, without_python
from cudabox.reproduce.supplies import components_for, first_supplies
from cudabox.reproduce.suppositions import Supposition, suppositions
from cudabox.reproduce.suspects import Commit, Suspects, find_suspects, removal_of_quoted_line
from cudabox.toolchain.interface import Spec

# Which compiler flags a maintainer's recipe gets. "reported": the reporter's, over the recipe's.
# "only-reported": the recipe's others are emptied, since a capture shows that they were not set.
# "not-quoted": none from quoted command lines, since the build itself may have added those.
Flags = Literal["reported", "only-reported", "not-quoted"]
Plan = list[list["Draft"]]  # for each toolchain, a draft for each build

_MOST_CELLS = 50
_MOST_OTHER_TOOLKITS = 2


@dataclass(frozen=True)
class Draft:
    text: str  # the recipe, as YAML
    spec: Spec
    label: str  # for the user, to tell the drafts apart
    recipe: Recipe  # the recipe and cell that it was derived from
    cell: Cell
    build: Build | None  # None if the steps are the maintainer's
    report: BugReport
    project: Project
    suspects: Suspects
    differences: tuple[str, ...]  # from the reporter's set-up, as sentences
    supposed: Supposition | None = None

    @property
    def commands(self) -> tuple[str, ...]:
        """The shell lines of its build."""
        if self.build is None:
            return ()
        method = self.build.method
        steps = (e for e in method.steps if e.name not in ADDED_STEPS)
        lines = (line for step in steps for line in step.commands)
        return (*([f"cd {as_path(method.directory)}"] if method.directory else []), *lines)


class Drafter:
    def __init__(self, report: BugReport, project: Project, available: AvailableToolchains) -> None:
        self._report = report
        self._project = project
        self._available = available
        self._checkout = find_checkout(report, project.folder)
        files = project.files
        self.suspects = find_suspects(report, files) if files else Suspects()
        self._builds = Builds(report, files, self.suspects) if files else None
        self.first_build = next(iter(self.builds({})), None)
        own = project.task.recipe.components
        self.components = components_for(report, self.first_build).union(own)

    @property
    def removal(self) -> Commit | None:
        """The commit that removed the source line which the reported error quotes."""
        files = self._project.files if self._project.source else None
        return removal_of_quoted_line(self._report, files, self.suspects) if files else None

    def builds(self, others: Mapping[Installation, str]) -> list[Build]:
        """List the builds. `others` maps the reporter's further toolkits to sandbox folders."""
        if self._builds is None or self._project.has_recipe:
            return []
        to_sandbox = PathMap(self._report, self._checkout, others)
        return self._builds.likeliest_first(self._project.command, to_sandbox)

    def planned(self, path: Path) -> Plan:
        """Return the drafts for each toolchain worth trying, written to be saved at `path`."""
        path.parent.mkdir(parents=True, exist_ok=True)  # its source is found from there
        build, usual = self.first_build, self._project.usual_versions
        pytorch = build is not None and build.method.pytorch is not None
        year = self._project.year
        chosen = picks(self._report, self._available, self.components, usual, pytorch, year)
        if not chosen:
            hint = "`cudabox images` and `cudabox doctor` tell more"
            raise UnavailableError("no version of CUDA can be had", hint=hint)
        machines = self._machines(chosen)
        return _distinct(
            e for pick, fault in machines for e in self.drafts(pick, path.parent, fault)
        )

    def _machines(self, chosen: Sequence[Pick]) -> list[tuple[Pick, Supposition | None]]:
        """Pair each toolchain with a simulated fault, or with None for a healthy machine.

        With a likely fault no healthy machine is tried, since its errors show under the fault too.
        """
        first, *others = chosen
        faults = suppositions(self._report, first, self._project.files, self.first_build)
        if self.first_build and self.first_build.method.kind in STAND_INS:
            faults = [each for each in faults if not each.script]
        if uses_images(self._available.toolkits) or self._project.fixed_axes & {"setup", "os"}:
            faults = [each for each in faults if not each.setup]
        if faults and faults[0].is_likely:
            return [*((first, each) for each in faults), *((each, faults[0]) for each in others)]
        return [*((each, None) for each in chosen), *((first, each) for each in faults)]

    def drafts(self, pick: Pick, folder: Path, supposed: Supposition | None = None) -> Plan:
        """Return each build's draft for each cell of the recipe that the report leaves possible."""
        recipe = self._project.recipe_for(pick.axes)
        cells = sorted(self._cells(recipe, pick), key=self._count_unreported)[:_MOST_CELLS]
        variants: list[tuple[Cell, Flags]] = [(cell, "reported") for cell in cells]
        if self._project.has_recipe and self._report.is_capture:
            variants.append((cells[0], "only-reported"))
        elif self._project.has_recipe:
            variants += [(cell, "not-quoted") for cell in cells]
        builds = self.builds(self._other_toolkits(pick))
        # A scripted fault would break any build, so skip STAND_INS, the builds that we made up.
        if supposed and supposed.script:
            builds = [_without_hints(each) for each in builds if each.method.kind not in STAND_INS]
        builds_or_recipe: Sequence[Build | None] = builds or [None]
        return _distinct(
            [self._draft(recipe, cell, pick, e, flags, folder, supposed) for e in builds_or_recipe]
            for cell, flags in variants
        )

    def _cells(self, recipe: Recipe, pick: Pick) -> list[Cell]:
        def resolve(axis: str, value: Value, system: str | None) -> list[Value]:
            is_picked = (axis, value.text) == ("cuda", pick.cuda)
            return [replace(value, text=pick.release) if is_picked else value]

        try:
            cells = expand(recipe, resolve)
        except UsageError:  # the recipe's `exclude` rules out the reporter's toolchain
            cells = expand(replace(recipe, matrix=replace(recipe.matrix, exclude=())), resolve)
        cells = select(recipe, cells, self._project.request.cells)
        self._project.task.check_permissions(cells)
        return cells

    def _count_unreported(self, cell: Cell) -> int:
        """Count the cell's flags and variables that the report does not mention."""
        report = self._report
        text = " ".join([report.text, *(f"{n} {v}" for n, v in report.environment.items())])
        values = [value for axis, value in cell.axes.items() if axis not in TOOLCHAIN_AXES]
        words = [word for value in values for word in (value.text or "").split() if word[0] == "-"]
        words += [each.name for value in values for each in value.variables]
        return sum(not re.search(rf"{re.escape(word)}(?!\w)", text) for word in words)

    def _draft(
        self,
        base_recipe: Recipe,
        base_cell: Cell,
        pick: Pick,
        build: Build | None,
        flags: Flags,
        folder: Path,
        supposed: Supposition | None,
    ) -> Draft:
        report, project, spec = self._report, self._project, Spec.of(base_cell)
        if not any(applies(step.when, base_cell) for step in base_recipe.steps):
            hint = "widen a step's `when`, or choose another version with --set"
            problem = f"no step applies to {base_cell.id}"
            raise UsageError(problem, hint=hint, where=str(base_recipe.path))
        # First the toolchain and the steps, then the reporter's variables, then the notes.
        python = self._python(spec, pick, build)
        entries = self._additions(base_recipe, base_cell, pick, build, python)
        supplied = apply_edits(base_recipe, base_cell, {}, entries)
        recipe, cell = supplied.recipe, supplied.cell
        if build:
            recipe, cell = _with_method(recipe, cell, build.method, python)
        others = self._other_toolkits(pick)
        to_sandbox = PathMap(report, self._checkout, others)
        recipe_sets = _variables_set(recipe, cell)
        recipe_reads = re.findall(r"\$\{?(\w+)", to_yaml(one_cell(recipe, cell, folder)))
        takes_flags = project.has_recipe and flags != "not-quoted"
        used = {*recipe_sets, *recipe_reads} if takes_flags else None
        reported = environment.reporters_variables(report, used, project.fixed_variables)
        is_exact = report.is_capture and not project.has_recipe
        variables = environment.in_sandbox(report, reported, to_sandbox, Spec.of(cell), is_exact)
        variables = {**pick.variables, **variables}
        unreported = recipe_sets - set(reported) - project.fixed_variables
        stripped = environment.emptied(unreported) if flags == "only-reported" else {}
        recipe, cell = _with_variables(recipe, cell, stripped | variables, build)
        recipe = self._with_toolkits(recipe, others, to_sandbox)

        paths = [value for name, value in reported.items() if name != "PATH"]
        paths += [each.text for each in report.commands if build and not project.command]
        open_axes = _open_axes(recipe, cell, project.fixed_axes)
        alike = f"the recipe's `{', '.join(open_axes)}` is like the reporter's set-up"
        notes = [
            *_note_overrides(recipe, cell, variables),
            *(build.guesses if build else ()),
            *python.differences,
            *_note_missing_paths(path for text in paths for path in to_sandbox.unknown_in(text)),
        ]
        notes += [f"it is assumed that {alike}"] if open_axes else []
        notes += [f"it is assumed that {supposed.fault}"] if supposed else []
        label = [str(spec), *([f"setup={spec.setup}"] if spec.setup != "bare" else []), *open_axes]
        label += [f"without the recipe's {', '.join(stripped)}"] if stripped else []
        label += [f"where {supposed.fault}"] if supposed else []
        label += [build.method.found] if build and build.is_from_source else []
        label += [f"at the commit {project.commit[:12]}"] if project.commit else []
        fields = one_cell(recipe, cell, folder)
        text, name = to_yaml(supposed.applied(fields) if supposed else fields), ", ".join(label)
        origin = base_recipe, base_cell, build, report, project, self.suspects
        return Draft(text, spec, name, *origin, tuple(notes), supposed)

    def _additions(
        self, recipe: Recipe, cell: Cell, pick: Pick, build: Build | None, python: PythonSetup
    ) -> Edits:
        """Return the components, packages and tools to add to the cell's toolchain."""
        present = set(map(name_of, [*recipe.components, *Spec.of(cell).supplies.libraries]))
        driver = self._available.driver(self._report.value("driver") or "")
        return (
            *(
                each
                for each in first_supplies(self._report, build, driver)
                if name_of(each.value) not in present
                if each.key != "packages" or cell.text("os") != HOST
            ),
            *(ToolchainEdit("components", each) for each in sorted(pick.components)),
            *(ToolchainEdit("tools", each) for each in python.tools),
            *(ToolchainEdit("pip", each) for each in python.pip),
        )

    def _python(self, spec: Spec, pick: Pick, build: Build | None) -> PythonSetup:
        """Choose Python and PyTorch. In a maintainer's recipe, only reported versions change."""
        report = self._report
        if build and build.uses_python:
            return python_setup(report, build.method, self._available, pick.release)
        if not (spec.supplies.has_python and (report.value("python") or report.value("torch"))):
            # A capture always records a Python, even if the build uses none.
            is_incidental = report.is_capture and not report.settings
            return PythonSetup() if is_incidental else without_python(report)
        setup = python_setup(report, None, self._available, pick.release)
        has_torch = "torch" in map(name_of, spec.supplies.pip)
        return setup if has_torch else PythonSetup(setup.tools if report.value("python") else ())

    def _with_toolkits(
        self, recipe: Recipe, others: Mapping[Installation, str], to_sandbox: PathMap
    ) -> Recipe:
        """Add the reporter's further toolkits, and any link to nvcc from outside its toolkit."""
        report = self._report
        further = (each.version for each, home in others.items() if home != CUDA_HOME)
        named = {f"CUDA_{each.replace('.', '_')}_HOME": each for each in further if each}
        recipe = replace(recipe, extra_toolkits={**recipe.extra_toolkits, **named})
        if uses_images(self._available.toolkits):
            recipe = replace(recipe, toolkits=Value(NVIDIA, NVIDIA))
        if report.first_nvcc and not report.first_nvcc.has_profile:
            link = environment.stray_nvcc_step(report, to_sandbox)
            recipe = replace(recipe, steps=(link, *recipe.steps))
        return recipe

    def _other_toolkits(self, pick: Pick) -> Mapping[Installation, str]:
        """Map the further toolkits that the reporter's settings name to sandbox folders."""
        report = self._report
        first = [report.first_nvcc.real_path] if report.first_nvcc else []
        commands = [*report.commands, *(report.quoted_commands if self._project.has_recipe else ())]
        text = " ".join([*report.environment.values(), *(each.text for each in commands), *first])
        components = pick.components | set(self._project.task.recipe.components)
        homes: dict[Installation, str] = {}
        for toolkit in report.other_toolkits:
            roots = (re.escape(root) for root in toolkit.roots if root != "/usr")
            if not toolkit.version or not any(re.search(rf"{r}(?![\w.+-])", text) for r in roots):
                continue
            has_room = len(set(homes.values()) - {CUDA_HOME}) < _MOST_OTHER_TOOLKITS
            if toolkit.version in (series(pick.release), report.value("cuda")):
                homes[toolkit] = CUDA_HOME
            elif has_room and self._available.release(toolkit.version, components):
                homes[toolkit] = extra_toolkit_home(toolkit.version)
        return homes


def _without_hints(build: Build) -> Build:
    """Remove the options and variables by which cudabox tells a build where the toolkit is."""
    method = build.method
    env = {name: value for name, value in method.env.items() if value != "$CUDA_HOME"}
    if not build.is_from_source:
        return replace(build, method=replace(method, env=env))
    without = partial(re.compile(r" \S+=\S*\$CUDA_HOME\S*").sub, "")
    steps = [replace(each, commands=[*map(without, each.commands)]) for each in method.steps]
    line = without(method.takes_switches)
    return replace(build, method=replace(method, env=env, steps=steps, takes_switches=line))


def _with_method(
    recipe: Recipe, cell: Cell, method: RecipeDraft, python: PythonSetup
) -> tuple[Recipe, Cell]:
    """Replace the placeholder step with the build's steps, and add its variables and sources."""
    # Each new step inherits the placeholder's timeout.
    [template], directory = recipe.steps, method.directory.replace("$", "$$") or "."
    steps = tuple(
        replace(template, name=e.name, run="\n".join(e.commands), gpu=e.gpu, directory=directory)
        for e in method.steps
    )
    variables = python.variables or method.env
    env = tuple(Assignment(*each) for each in variables.items())
    checkout = cell.sources[0]
    if method.has_history and isinstance(checkout, FolderSource):
        checkout = replace(checkout, history=True)
    downloads = [UrlSource((e["url"],), e["sha256"], e["into"]) for e in method.downloads]
    sources = Value("source", sources=(checkout, *downloads))
    cell = replace(cell, axes={**cell.axes, "source": sources})
    return replace(recipe, steps=steps, env=env), cell


def _variables_set(recipe: Recipe, cell: Cell) -> set[str]:
    """Return the variables that a recipe sets for all steps, or by an axis."""
    axes = {axis_variable(axis) for axis in cell.axes if axis not in (*TOOLCHAIN_AXES, "source")}
    listed_by_axis = (each for value in cell.axes.values() for each in value.variables)
    return axes | {each.name for each in (*recipe.env, *listed_by_axis)}


def _with_variables(
    recipe: Recipe, cell: Cell, variables: Mapping[str, str | None], build: Build | None
) -> tuple[Recipe, Cell]:
    """Set the reporter's variables for every step, replacing the recipe's. None unsets one."""
    axes = {}
    for axis, value in cell.axes.items():
        kept = tuple(each for each in value.variables if each.name not in variables)
        is_replaced = not kept if axis == "env" else axis_variable(axis) in variables
        if axis in TOOLCHAIN_AXES or not is_replaced:
            axes[axis] = replace(value, variables=kept)
    env = {each.name: each.template for each in recipe.env}
    for name, text in variables.items():
        literal = text and text.replace("$", "$$")  # a recipe expands variables
        # A build's own search folders stay, after the reporter's.
        is_added = build and literal and name in environment.SEARCH_PATHS and env.get(name)
        env[name] = f"{literal}:{env[name]}" if is_added else literal
    assignments = tuple(Assignment(*each) for each in env.items())
    return replace(recipe, env=assignments), replace(cell, axes=axes)


def _note_overrides(recipe: Recipe, cell: Cell, variables: Mapping[str, object]) -> Iterator[str]:
    for step in (each for each in recipe.steps if applies(each.when, cell)):
        for name in (each.name for each in step.env if each.name in variables):
            yield f"the step `{step.name}` sets {name} itself, in place of the reporter's value"


def _distinct(drafts: Iterable[list[Draft]]) -> Plan:
    firsts: dict[str, list[Draft]] = {}
    for builds in drafts:
        firsts.setdefault(builds[0].text, builds)
    return list(firsts.values())


def _open_axes(recipe: Recipe, cell: Cell, fixed: set[str]) -> list[str]:
    """Return `axis=value` for each axis whose value neither the report nor --set has chosen."""
    chosen = {*TOOLCHAIN_AXES, *fixed}
    if len(recipe.matrix.values("source")) <= 1:
        chosen.add("source")
    return [f"{axis}={value.name}" for axis, value in cell.axes.items() if axis not in chosen]


def _note_missing_paths(paths: Iterable[str]) -> list[str]:
    quoted = [f"`{path}`" for path in dict.fromkeys(paths)]
    return [f"the sandbox has nothing for the reporter's {listed(quoted)}"] if quoted else []
