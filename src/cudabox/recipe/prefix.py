"""Whether a recipe gets $PREFIX.

Many builds read a variable of that name, so it is set only for a recipe that asks for it, with
`prefix: true` or by using it, and has none of its own.
"""

import re
from collections.abc import Mapping

from cudabox.model.environment import CUDA_HOME, PREFIX
from cudabox.model.recipe import Assignment, Recipe, Value, axis_variable
from cudabox.model.supplies import name_of

# `${PREFIX:-x}` and its kin are written for a variable that may be unset.
_USE = rf"(?:\$PREFIX\b|\$\{{PREFIX[}}%#/]|{PREFIX}\b)"
_COMMAND = r"(?:^|[;&|({]|\b(?:then|else|do)\s)[ \t]*"
_DECLARING = r"(?:(?:export|local|declare|readonly|typeset|env)[ \t]+(?:-\w+[ \t]+)*)?"
# Neither `make PREFIX=/x` nor `PREFIX=$PREFIX make` gives the script one of its own.
_SETS = re.compile(
    rf"{_COMMAND}{_DECLARING}(?:\w+=[^\s;&|({{]*[ \t]+)*PREFIX=(?!\"?{_USE})"
    r"|\bfor\s+PREFIX\b|\bread[ \t]+(?:[-\w]+[ \t]+){0,9}PREFIX\b|\$\{PREFIX:?=",
    re.MULTILINE,
)


def _values(recipe: Recipe) -> list[Value]:
    return [value for axis in recipe.matrix.order for value in recipe.matrix.values(axis)]


def _assignments(recipe: Recipe) -> list[Assignment]:
    of_axes = (each for value in _values(recipe) for each in value.variables)
    return [*recipe.env, *of_axes, *(each for step in recipe.steps for each in step.env)]


def has_own_prefix(recipe: Recipe) -> bool:
    names = {*map(axis_variable, recipe.matrix.order), *recipe.extra_toolkits}
    names |= {each.name for each in _assignments(recipe)}
    return "PREFIX" in names or any("PREFIX" in step.secrets for step in recipe.steps)


def uses_prefix(recipe: Recipe) -> bool:
    if has_own_prefix(recipe):
        return False
    if recipe.prefix is not None:
        return recipe.prefix
    if any(
        e.key == "pip" or (e.key, name_of(e.text)) == ("tools", "python") for e in recipe.entries
    ):
        return True  # that Python is read-only, so `pip install` needs it
    templates = [each.template for each in _assignments(recipe)]
    templates += [value.text for value in _values(recipe)]
    templates += [text for step in recipe.steps for text in (step.directory, *step.artifacts)]
    if any(re.search(_USE, text.replace("$$", "")) for text in templates if text):
        return True
    return any(
        re.search(rf"(?<!\\){_USE}", step.run) and not _SETS.search(step.run)
        for step in recipe.steps
    )


def with_prefix(sandbox: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with $PREFIX, whose programs go behind nvcc and before all others.

    There is no loader or link path.
    """
    path, toolkit = sandbox["PATH"].split(":"), f"{CUDA_HOME}/bin"
    path.insert(path.index(toolkit) + 1 if toolkit in path else 0, f"{PREFIX}/bin")
    searched = {
        "CMAKE_PREFIX_PATH": [PREFIX],
        "PKG_CONFIG_PATH": [f"{PREFIX}/{each}/pkgconfig" for each in ("lib", "lib64", "share")],
    }
    lists = {n: ":".join(filter(None, [*own, sandbox.get(n)])) for n, own in searched.items()}
    lists["PYTHONUSERBASE"] = PREFIX  # where pip installs when Python is read-only
    return {**sandbox, **lists, "PREFIX": PREFIX, "PATH": ":".join(path)}
