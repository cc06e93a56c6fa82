"""A step's variables: set in layers, each expanded once against the layers before."""

import re
from collections.abc import Mapping, Sequence

from cudabox.model.environment import CUDA_HOME, extra_toolkit_home
from cudabox.model.errors import UsageError, closest
from cudabox.model.recipe import TOOLCHAIN_AXES, Assignment, Cell, Recipe, Step, axis_variable

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\$(?:\$|(?P<bare>{_NAME})|\{{(?:(?P<braced>{_NAME})(?P<end>\}}|:-))?)")
_LOADER_TOKEN = "ORIGIN"
_MAX_NESTING = 20


class _TemplateError(Exception):
    """A malformed reference, or, with `name`, one to a variable that is not set."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name


def variable_layers(recipe: Recipe, cell: Cell, step: Step) -> tuple[tuple[Assignment, ...], ...]:
    seen = {axis: v for axis, v in cell.axes.items() if step.sees is None or axis in step.sees}
    axes = [
        Assignment(axis_variable(axis), value.text, value.where)
        for axis, value in seen.items()
        if axis not in (*TOOLCHAIN_AXES, "env")
    ]
    return recipe.env, tuple(axes), seen["env"].variables if "env" in seen else (), step.env


def extra_variables(recipe: Recipe) -> dict[str, str]:
    return {name: extra_toolkit_home(each) for name, each in recipe.extra_toolkits.items()}


def step_variables(
    recipe: Recipe, cell: Cell, step: Step, sandbox: Mapping[str, str]
) -> dict[str, str]:
    variables = {**sandbox, **extra_variables(recipe)}
    # An image as shipped may not set it, and a recipe's values still need to say where CUDA is.
    implied = {} if "CUDA_HOME" in sandbox else {"CUDA_HOME": CUDA_HOME}
    for layer in variable_layers(recipe, cell, step):
        before = implied | variables
        for each in layer:
            if each.template is None:
                variables.pop(each.name, None)
            else:
                variables[each.name] = expand(each.template, before, each.where, cell, step, layer)
    return variables


def expand(
    template: str,
    variables: Mapping[str, str],
    where: str,
    cell: Cell,
    step: Step,
    layer: Sequence[Assignment] = (),
) -> str:
    """The last three arguments serve to explain an undefined name."""
    try:
        return _expand(template, variables, 0)
    except _TemplateError as error:
        if error.name is None:
            hint = "write $NAME, ${NAME} or ${NAME:-default}, and $$ for a dollar"
            raise UsageError(f"cannot expand `{template}`", hint=hint, where=where) from None
        name = error.name
    unseen = {
        axis
        for axis, value in cell.axes.items()
        if step.sees is not None and axis not in (*step.sees, *TOOLCHAIN_AXES)
        if name in (axis_variable(axis), *(each.name for each in value.variables))
    }
    if unseen:
        hint = f"add `{min(unseen)}` to that step's `sees`"
    elif any(each.name == name and each.template != template for each in layer):
        hint = "it is set in the same layer, and a value sees only the layers before"
    elif meant := closest(name, variables):
        hint = f"did you mean `${meant}`?"
    else:
        hint = f"set it under `env`, or write ${{{name}:-}} for nothing or $${name} for a dollar"
    raise UsageError(f"${name} is not defined in step `{step.name}`", hint=hint, where=where)


def _expand(template: str, variables: Mapping[str, str], depth: int) -> str:
    elements: list[str | None] = []
    current: str | None = ""  # None once this element of a colon list is dropped
    position = 0
    while position < len(template):
        match = _REFERENCE.match(template, position)
        if match is None:
            if template[position] == ":":
                elements.append(current)
                current = ""
            else:
                current = (current or "") + template[position]
            position += 1
            continue
        name, start, position = match["bare"] or match["braced"], position, match.end()
        if match[0] == "$$":
            text = "$"
        elif name is None or depth > _MAX_NESTING:
            raise _TemplateError
        elif match["end"] == ":-":
            default, position = _until_closing_brace(template, position)
            text = variables.get(name) or _expand(default, variables, depth + 1)
        elif name == _LOADER_TOKEN:
            text = match[0]
        elif name in variables:
            text = variables[name]
        else:
            neighbours = template[max(start - 1, 0) : start] + template[position : position + 1]
            if neighbours not in (":", "::"):
                raise _TemplateError(name)
            current = None
            continue
        current = (current or "") + text
    return ":".join(element for element in (*elements, current) if element is not None)


def _until_closing_brace(template: str, start: int) -> tuple[str, int]:
    depth = 1
    for index in range(start, len(template)):
        depth += {"{": 1, "}": -1}.get(template[index], 0)
        if depth == 0:
            return template[start:index], index + 1
    raise _TemplateError
