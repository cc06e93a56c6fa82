"""Compute a step's environment variables, and expand $NAME, ${NAME} and ${NAME:-default}.

Four layers go over the sandbox's variables: the recipe's `env`, the cell's axes, its `env` axis,
and the step's `env`. A value can refer only to variables of the layers before its own.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from cudabox.model.environment import CUDA_HOME, extra_toolkit_home
from cudabox.model.errors import UsageError, closest
from cudabox.model.keys import VARIABLE
from cudabox.model.recipe import (
    TOOLCHAIN_AXES,
    Assignment,
    Cell,
    Recipe,
    Step,
    Value,
    axis_variable,
)
from cudabox.recipe import limits
from cudabox.recipe.prefix import uses_prefix, with_prefix

_REFERENCE = re.compile(
    rf"\$(?:\$|(?P<bare>{VARIABLE})|\{{(?:(?P<braced>{VARIABLE})(?P<end>\}}|:-))?)"
)
_BRACE = re.compile("[{}]")
_LOADER_TOKEN = "ORIGIN"  # $ORIGIN in an rpath is for the loader, and stays as it is
_MAX_NESTING = 20


class _TemplateError(Exception):
    """A malformed reference, or, with `name`, one to a variable that is not set."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name


def variable_layers(recipe: Recipe, cell: Cell, step: Step) -> tuple[tuple[Assignment, ...], ...]:
    """Return the four layers. A step with `sees` gets only the axes that it lists there."""
    visible = {axis: v for axis, v in cell.axes.items() if step.sees is None or axis in step.sees}
    axes = [
        each
        for axis, value in visible.items()
        if axis not in (*TOOLCHAIN_AXES, "env")
        for each in settings_of(axis, value)
    ]
    return recipe.env, tuple(axes), visible["env"].variables if "env" in visible else (), step.env


def settings_of(axis: str, value: Value) -> tuple[Assignment, ...]:
    """Return the assignments by which an axis gives its value to the steps that see it."""
    if axis == "env":
        return value.variables
    return (Assignment(axis_variable(axis), value.text, value.where),)


def surviving_settings(recipe: Recipe, cell: Cell, step: Step) -> set[Assignment]:
    """Return the assignments that affect the step: those not overridden, and those they use."""
    origins: dict[str, set[Assignment]] = {}
    for layer in variable_layers(recipe, cell, step):
        before = dict(origins)
        for assignment in layer:
            references = _REFERENCE.finditer(assignment.template or "")
            names = (match["bare"] or match["braced"] for match in references)
            origins[assignment.name] = {assignment}.union(*(before.get(name, ()) for name in names))
    return set().union(*origins.values())


def extra_variables(recipe: Recipe) -> dict[str, str]:
    return {name: extra_toolkit_home(each) for name, each in recipe.extra_toolkits.items()}


def step_variables(
    recipe: Recipe,
    cell: Cell,
    step: Step,
    sandbox: Mapping[str, str],
    has_prefix: bool | None = None,
) -> dict[str, str]:
    """Return a step's variables. Pass `uses_prefix(recipe)` as `has_prefix`, to save time."""
    if has_prefix is None:
        has_prefix = uses_prefix(recipe)
    if has_prefix:
        sandbox = with_prefix(sandbox)
    variables = {**sandbox, **extra_variables(recipe)}
    # A recipe's values may refer to $CUDA_HOME even in an image that does not set it.
    defaults = {} if "CUDA_HOME" in sandbox else {"CUDA_HOME": CUDA_HOME}
    size = 0
    for layer in variable_layers(recipe, cell, step):
        before = defaults | variables
        for each in layer:
            if each.template is None:
                variables.pop(each.name, None)
            else:
                variables[each.name] = expand(each.template, before, each.where, cell, step, layer)
                size += len(each.name) + len(variables[each.name].encode(errors="replace"))
                limits.STEP_VARIABLE_BYTES.check(size, each.where)
    return variables


def refuse_too_many_variables(recipe: Recipe, cells: Sequence[Cell]) -> None:
    """Refuse a recipe whose variables would take too long to expand for all steps of all cells."""
    steps = recipe.steps
    uses = Counter(id(value) for cell in cells for value in cell.axes.values())  # cells per value
    values = {id(value): value for cell in cells for value in cell.axes.values()}

    def texts_of(assignments: Iterable[Assignment]) -> list[str]:
        return [f"{each.name}={each.template or ''}" for each in assignments]

    texts_and_repeats = [(texts_of(recipe.env), len(cells) * len(steps))]
    texts_and_repeats += [([*texts_of(step.env), step.directory], len(cells)) for step in steps]
    texts_and_repeats += [
        ([*texts_of(value.variables), value.text or value.name], uses[key] * len(steps))
        for key, value in values.items()
    ]
    references = size = 0
    for texts, times in texts_and_repeats:
        references += times * sum(1 + max(text.count("$"), text.count("}")) for text in texts)
        size += times * sum(map(len, texts))
    size += sum(len(value.name) * uses[key] for key, value in values.items())  # in the cells' ids
    limits.REFERENCES.check(references, recipe.matrix.where)
    limits.PLAN_BYTES.check(size, recipe.matrix.where)


def expand(
    template: str,
    variables: Mapping[str, str],
    where: str,
    cell: Cell,
    step: Step,
    layer: Sequence[Assignment] = (),
) -> str:
    """Replace the variables in a template. `cell`, `step` and `layer` only serve the error."""
    try:
        return _expand(template, variables, where, 0) if "$" in template else template
    except _TemplateError as error:
        if error.name is None:
            hint = "write $NAME, ${NAME} or ${NAME:-default}, and $$ for a dollar"
            raise UsageError(f"cannot expand `{template}`", hint=hint, where=where) from None
        name = error.name
    hidden_axes = {
        axis
        for axis, value in cell.axes.items()
        if step.sees is not None and axis not in (*step.sees, *TOOLCHAIN_AXES)
        if name in (axis_variable(axis), *(each.name for each in value.variables))
    }
    if hidden_axes:
        hint = f"add `{min(hidden_axes)}` to that step's `sees`"
    elif name in step.secrets:
        hint = "it is a secret, which only the step's `run` can use"
    elif name == "PREFIX":
        hint = "for a place to install to, write `prefix: true`, and set no PREFIX of your own"
    elif any(each.name == name and each.template != template for each in layer):
        hint = "it is set in the same layer, and a value sees only the layers before"
    elif meant := closest(name, variables):
        hint = f"did you mean `${meant}`?"
    else:
        hint = f"set it under `env`, or write ${{{name}:-}} for nothing or $${name} for a dollar"
    raise UsageError(f"${name} is not defined in step `{step.name}`", hint=hint, where=where)


def _expand(template: str, variables: Mapping[str, str], where: str, depth: int) -> str:
    pieces: list[str] = []
    position = size = 0
    list_start = 0  # where the template's first element starts, once unset ones are dropped
    while match := _REFERENCE.search(template, position):
        pieces.append(template[position : match.start()])
        name, start, position = match["bare"] or match["braced"], match.start(), match.end()
        if match[0] == "$$":
            text = "$"
        elif name is None or depth > _MAX_NESTING:
            raise _TemplateError
        elif match["end"] == ":-":
            default, position = _until_closing_brace(template, position)
            text = variables.get(name) or _expand(default, variables, where, depth + 1)
        elif name == _LOADER_TOKEN:
            text = match[0]
        elif name in variables:
            text = variables[name]
        else:
            neighbours = template[max(start - 1, 0) : start] + template[position : position + 1]
            if neighbours not in (":", "::"):
                raise _TemplateError(name)
            # Drop an unset list element and one colon: `$UNSET:/a` and `/a:$UNSET` both give `/a`.
            if start == list_start:
                list_start = position = position + 1
            else:
                pieces[-1] = pieces[-1][:-1]
            continue
        pieces.append(text)
        size += len(text)
        limits.EXPANDED_BYTES.check(size, where)
    whole = "".join([*pieces, template[position:]])
    limits.EXPANDED_BYTES.check(len(whole.encode(errors="replace")), where)
    return whole


def _until_closing_brace(template: str, start: int) -> tuple[str, int]:
    depth = 1
    for brace in _BRACE.finditer(template, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return template[start : brace.start()], brace.end()
    raise _TemplateError
