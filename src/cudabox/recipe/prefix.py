"""Decide whether a recipe's steps get $PREFIX, a folder to install into.

Many builds read a variable of that name. So it is set only if the recipe asks for it, with
`prefix: true` or by using it, and does not define a PREFIX of its own.
"""

import re
from collections.abc import Mapping

from cudabox.model.environment import CUDA_HOME, PREFIX
from cudabox.model.recipe import Assignment, Recipe, axis_variable
from cudabox.model.supplies import name_of

# `${PREFIX:-x}` does not count as a use: it is written for a variable that may be unset.
_USE = rf"(?:\$PREFIX\b|\$\{{PREFIX[}}%#/]|{PREFIX}\b)"
_COMMAND_START = r"(?:^|[;&|({]|\b(?:then|else|do)\s)[ \t]*"
_DECLARATION = r"(?:(?:export|local|declare|readonly|typeset|env)[ \t]+(?:-\w+[ \t]+)*)?"
# This matches `export PREFIX=/x`, `for PREFIX in`, `read PREFIX` and `${PREFIX:=/x}`, but neither
# `make PREFIX=/x` nor `PREFIX=$PREFIX make`, which leave the script's own $PREFIX as it is.
_SETS_PREFIX = re.compile(
    rf"{_COMMAND_START}{_DECLARATION}(?:\w+=[^\s;&|({{]*[ \t]+)*PREFIX=(?!\"?{_USE})"
    r"|\bfor\s+PREFIX\b|\bread[ \t]+(?:[-\w]+[ \t]+){0,9}PREFIX\b|\$\{PREFIX:?=",
    re.MULTILINE,
)


def _assignments(recipe: Recipe) -> list[Assignment]:
    in_env_axis = (each for value in recipe.matrix.values("env") for each in value.variables)
    return [*recipe.env, *in_env_axis, *(each for step in recipe.steps for each in step.env)]


def has_own_prefix(recipe: Recipe) -> bool:
    names = {*map(axis_variable, recipe.matrix.order), *recipe.extra_toolkits}
    names |= {each.name for each in _assignments(recipe)}
    return "PREFIX" in names or any("PREFIX" in step.secrets for step in recipe.steps)


def uses_prefix(recipe: Recipe) -> bool:
    if has_own_prefix(recipe):
        return False
    if recipe.prefix is not None:
        return recipe.prefix
    for entry in recipe.entries:
        if entry.key == "pip" or (entry.key == "tools" and name_of(entry.text) == "python"):
            return True  # that Python is read-only, so `pip install` needs $PREFIX
    templates = [each.template for each in _assignments(recipe)]
    templates += [each.text for axis in recipe.matrix.order for each in recipe.matrix.values(axis)]
    templates += [text for step in recipe.steps for text in (step.directory, *step.artifacts)]
    if any(re.search(_USE, text.replace("$$", "")) for text in templates if text):
        return True
    return any(
        re.search(rf"(?<!\\){_USE}", step.run) and not _SETS_PREFIX.search(step.run)
        for step in recipe.steps
    )


def with_prefix(sandbox: Mapping[str, str]) -> dict[str, str]:
    """Add $PREFIX to the variables. It goes on PATH after the toolkit, and on no library path."""
    path, toolkit = sandbox["PATH"].split(":"), f"{CUDA_HOME}/bin"
    path.insert(path.index(toolkit) + 1 if toolkit in path else 0, f"{PREFIX}/bin")
    pkgconfig = ":".join(f"{PREFIX}/{each}/pkgconfig" for each in ("lib", "lib64", "share"))
    variables = dict(sandbox)
    for name, folders in (("CMAKE_PREFIX_PATH", PREFIX), ("PKG_CONFIG_PATH", pkgconfig)):
        variables[name] = f"{folders}:{sandbox[name]}" if sandbox.get(name) else folders
    # pip installs into PYTHONUSERBASE when Python is read-only.
    return variables | {"PYTHONUSERBASE": PREFIX, "PREFIX": PREFIX, "PATH": ":".join(path)}
