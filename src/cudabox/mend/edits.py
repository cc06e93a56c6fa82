"""The kinds of edit that a try can make, and how they are applied to a recipe and its cell."""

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
_LIST_KEYS = ("components", "packages", "tools", "pip")  # a recipe has a list under each


@dataclass(frozen=True)
class TextEdit:
    """An edit of an environment variable in these steps, or with no `variable` of their command."""

    variable: str | None
    steps: tuple[str, ...]
    how: How
    text: str
    old: str = ""  # what `replace` replaces, or the command that `append` goes after
    default: str = ""  # the value that the build uses if the variable is empty
    through_make: bool = False  # pass it in MAKEFLAGS, which overrides a makefile's assignment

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
        # Leave a space, since an empty variable would bring the build's default back.
        return changed.strip(" :") or (" " if self.default else "")


@dataclass(frozen=True)
class ToolchainEdit:
    key: Literal["cuda", "gcc", "clang", "components", "packages", "tools", "pip"]
    value: str
    release: str | None = None  # the exact release of CUDA that `value` resolves to

    @property
    def version(self) -> Version:
        return version_order(self.release or self.value)

    @property
    def keeps_toolchain(self) -> bool:
        """Whether this only adds a missing part, and chooses no version."""
        return self.key in _LIST_KEYS and name_of(self.value) == self.value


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
    """One changed variable, command or part of the toolchain, as a recipe would write it."""

    name: str
    whole: str  # the new value in full
    written: str  # the same, but as `$CXXFLAGS -O2` if the old value was only extended
    steps: tuple[str, ...] = ()  # empty for the toolchain


@dataclass(frozen=True)
class Changed:
    recipe: Recipe
    cell: Cell
    settings: tuple[Setting, ...]


def apply_edits(
    recipe: Recipe, cell: Cell, sandbox: Mapping[str, str], edits: Sequence[Edit]
) -> Changed:
    """Apply all but the file edits. `sandbox` has the variables that the toolchain sets."""
    settings: dict[str, Setting] = {}
    for edit in (each for each in edits if isinstance(each, ToolchainEdit)):
        recipe, cell = _with_toolchain(recipe, cell, edit)
        is_list = edit.key in _LIST_KEYS and edit.key in settings
        text = f"{settings[edit.key].whole}, {edit.value}" if is_list else edit.value
        settings[edit.key] = Setting(edit.key, text, text)
    for other in (each for each in edits if isinstance(each, RecipeEdit)):
        recipe = other.applied(recipe)
        settings[other.name] = Setting(other.name, other.value, other.value)
    if labels := "; ".join(dict.fromkeys(each.label for each in file_edits_among(edits))):
        settings[PATCH] = Setting(PATCH, labels, labels)
    steps = []
    for step in recipe.steps:
        step_edits = [e for e in edits if isinstance(e, TextEdit) and step.name in e.steps]
        if step_edits and applies(step.when, cell):
            step, changed = _with_texts(recipe, cell, step, sandbox, step_edits)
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
    if edit.key in ("tools", "pip"):  # replace any other version of the same package
        name = name_of(edit.value)
        kept = (e for e in cell.entries if (e.key, name_of(e.text)) != (edit.key, name))
        return recipe, replace(cell, entries=(*kept, Entry(edit.key, edit.value)))
    replaced = COMPILER_AXES if edit.key in COMPILER_AXES else ()
    axes = {axis: value for axis, value in cell.axes.items() if axis not in replaced}
    fixed = {axis: value for axis, value in cell.fixed.items() if axis not in replaced}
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
    """Write a new value in recipe syntax, with `$NAME` for the old value if it extends that."""

    def escaped(text: str) -> str:
        text = text.replace("$", "$$").replace(JOBS, "${JOBS}")
        may_abbreviate = has_home and name != "CUDA_HOME"
        return re.sub(rf"{CUDA_HOME}(?![\w.-])", "$CUDA_HOME", text) if may_abbreviate else text

    if old and new.startswith(f"{old} "):
        return f"${name}{escaped(new.removeprefix(old))}"
    if old and new.endswith(f":{old}"):
        return f"{escaped(new.removesuffix(old))}${name}"
    return escaped(new)
