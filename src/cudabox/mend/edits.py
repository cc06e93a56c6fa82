"""The changes that mend a build, and the recipe that has them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from cudabox.mend.patching.files import FileEdit
from cudabox.mend.patching.proposals import file_edits_among
from cudabox.model.components import LIBRARIES
from cudabox.model.environment import CUDA_HOME, JOBS
from cudabox.model.recipe import COMPILER_AXES, Assignment, Cell, Entry, Recipe, Step, Value
from cudabox.model.supplies import name_of
from cudabox.model.versions import Version, version_order
from cudabox.recipe.selectors import applies
from cudabox.recipe.variables import step_variables

How = Literal["append", "prepend", "replace", "set"]


@dataclass(frozen=True)
class TextEdit:
    """Of a variable, or with no `variable` of the steps' own commands."""

    variable: str | None
    steps: tuple[str, ...]
    how: How
    text: str
    old: str = ""  # what `replace` replaces, or the command that `append` goes after
    default: str = ""  # what the build takes if the variable is empty
    through_make: bool = False

    def applied(self, value: str) -> str:
        if self.variable is None and self.how == "append":
            return value.replace(self.old, f"{self.old} {self.text}")
        if self.how == "set":
            return self.text
        if self.how == "prepend":
            return ":".join(filter(None, [self.text, value]))
        value = value or self.default
        if self.how == "append":
            return f"{value} {self.text}".strip()
        changed = value.replace(self.old, self.text) if self.old else value
        if self.variable is None or changed == value:
            return changed
        # An empty variable would bring the build's default back.
        return changed.strip(" :") or (" " if self.default else "")


@dataclass(frozen=True)
class ToolchainEdit:
    key: Literal["cuda", "gcc", "clang", "components", "packages", "tools", "pip"]
    value: str
    release: str | None = None  # of CUDA

    @property
    def version(self) -> Version:
        return version_order(self.release or self.value)

    @property
    def keeps_toolchain(self) -> bool:
        """Adding a part that was missing keeps it, and choosing a version does not."""
        is_entry = self.key in ("components", "packages", "tools", "pip")
        return is_entry and name_of(self.value) == self.value


@dataclass(frozen=True)
class RecipeEdit:
    """Any other change to the recipe, such as the network for a step."""

    name: str
    value: str
    applied: Callable[[Recipe], Recipe] = field(compare=False)


Edit = TextEdit | ToolchainEdit | RecipeEdit | FileEdit
PATCH = "patch"  # the name of the `Setting` that stands for all edits of files


def keeps_toolchain(edits: Sequence[Edit]) -> bool:
    return all(each.keeps_toolchain for each in edits if isinstance(each, ToolchainEdit))


def is_patch_alone(edits: Sequence[Edit]) -> bool:
    return all(isinstance(each, FileEdit) for each in edits)


@dataclass(frozen=True)
class Setting:
    """One thing that is changed. Both texts are as a recipe writes them."""

    name: str
    whole: str
    written: str  # in terms of the old value, where it only grew
    steps: tuple[str, ...] = ()  # empty for the toolchain


@dataclass(frozen=True)
class Changed:
    recipe: Recipe
    cell: Cell
    settings: tuple[Setting, ...]


def apply_edits(
    recipe: Recipe, cell: Cell, sandbox: Mapping[str, str], edits: Sequence[Edit]
) -> Changed:
    settings: dict[str, Setting] = {}
    for edit in (each for each in edits if isinstance(each, ToolchainEdit)):
        recipe, cell = _with_toolchain(recipe, cell, edit)
        is_list = edit.key in ("components", "packages", "tools", "pip") and edit.key in settings
        text = f"{settings[edit.key].whole}, {edit.value}" if is_list else edit.value
        settings[edit.key] = Setting(edit.key, text, text)
    for other in (each for each in edits if isinstance(each, RecipeEdit)):
        recipe = other.applied(recipe)
        settings[other.name] = Setting(other.name, other.value, other.value)
    if labels := "; ".join(dict.fromkeys(each.label for each in file_edits_among(edits))):
        settings[PATCH] = Setting(PATCH, labels, labels)
    steps = []
    for step in recipe.steps:
        own = [e for e in edits if isinstance(e, TextEdit) and step.name in e.steps]
        if own and applies(step.when, cell):
            step, changed = _with_texts(recipe, cell, step, sandbox, own)
            for each in changed:
                first = settings.get(each.name, replace(each, steps=()))
                settings[each.name] = replace(first, steps=(*first.steps, step.name))
        steps.append(step)
    return Changed(replace(recipe, steps=tuple(steps)), cell, tuple(settings.values()))


def _with_toolchain(recipe: Recipe, cell: Cell, edit: ToolchainEdit) -> tuple[Recipe, Cell]:
    if edit.key == "components" and edit.value in LIBRARIES:
        return recipe, replace(cell, entries=(*cell.entries, Entry(edit.key, edit.value)))
    if edit.key == "components":
        return replace(recipe, components=(*recipe.components, edit.value)), cell
    if edit.key == "packages":
        return replace(recipe, packages=(*recipe.packages, edit.value)), cell
    if edit.key in ("tools", "pip"):  # in place of another version of it
        name = name_of(edit.value)
        kept = (e for e in cell.entries if (e.key, name_of(e.text)) != (edit.key, name))
        return recipe, replace(cell, entries=(*kept, Entry(edit.key, edit.value)))
    gone = COMPILER_AXES if edit.key in COMPILER_AXES else ()
    axes = {axis: value for axis, value in cell.axes.items() if axis not in gone}
    fixed = {axis: value for axis, value in cell.fixed.items() if axis not in gone}
    axes[edit.key] = Value(edit.value, edit.release or edit.value)
    return recipe, replace(cell, axes=axes, fixed=fixed)


def _with_texts(
    recipe: Recipe, cell: Cell, step: Step, sandbox: Mapping[str, str], edits: Sequence[TextEdit]
) -> tuple[Step, list[Setting]]:
    before = step_variables(recipe, cell, step, sandbox)
    inherited = step_variables(recipe, cell, replace(step, env=()), sandbox)
    values, run = dict(before), step.run
    for_make: dict[str, str] = {}
    for edit in edits:
        if edit.variable is None:
            run = edit.applied(run)
        elif edit.through_make:
            for_make[edit.variable] = edit.applied(for_make.get(edit.variable, ""))
        else:
            values[edit.variable] = edit.applied(values.get(edit.variable, ""))
    for name, text in for_make.items():
        escaped = re.sub(r"[\\\s]", r"\\\g<0>", text).replace("$", "$$")
        values["MAKEFLAGS"] = f"{values.get('MAKEFLAGS', '')} {name}={escaped}".strip()
    settings = [Setting(f"run:{step.name}", run, run)] if run != step.run else []
    env = {each.name: each for each in step.env}
    has_home = inherited.get("CUDA_HOME") == CUDA_HOME
    for name, value in values.items():
        if value != before.get(name, ""):
            old = inherited.get(name, "")
            env[name] = Assignment(name, _template(name, old, value, has_home), step.where)
            whole = _template(name, old if name == "PATH" else "", value, has_home=True)
            settings.append(Setting(name, whole, _template(name, old, value, has_home=True)))
    return replace(step, run=run, env=tuple(env.values())), settings


def _template(name: str, old: str, new: str, has_home: bool) -> str:
    def written(text: str) -> str:
        text = text.replace("$", "$$").replace(JOBS, "${JOBS}")
        is_named = has_home and name != "CUDA_HOME"
        return re.sub(rf"{CUDA_HOME}(?![\w.-])", "$CUDA_HOME", text) if is_named else text

    if old and new.startswith(f"{old} "):
        return f"${name}{written(new.removeprefix(old))}"
    if old and new.endswith(f":{old}"):
        return f"{written(new.removesuffix(old))}${name}"
    return written(new)
