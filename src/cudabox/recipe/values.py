"""Check the names and values of matrix axes, whether the recipe or the command line gives them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cudabox.model.environment import RESERVED_VARIABLES
from cudabox.model.errors import UsageError, suggest
from cudabox.model.images import SYSTEM_NAME
from cudabox.model.recipe import (
    COMPILER_AXES,
    SETUPS,
    TOOLCHAIN_AXES,
    VERSION_AXES,
    Assignment,
    FolderSource,
    Value,
    axis_variable,
)
from cudabox.model.versions import Range

_PREFIXES = {"cuda": "cuda(?:[ -]toolkit)?", "gcc": r"gcc|g\+\+", "clang": r"clang(?:\+\+)?"}
_CUDA_VERSION = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}(\.[0-9]{1,4})?|latest|all")
_COMPILER_VERSION = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}|latest|all")


def check_axis_name(axis: str, others: Sequence[str], where: str) -> None:
    variable = axis_variable(axis)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", axis):
        problem, hint = "cannot name an axis", "use letters, digits, - and _"
    elif axis.lower() in (*TOOLCHAIN_AXES, "env") and not axis.islower():
        problem, hint = "is not an axis", f"did you mean `{axis.lower()}`?"
    elif variable in RESERVED_VARIABLES:
        problem = f"would shadow the sandbox's ${variable}"
        hint = "rename the axis, or set the variable in the `env` axis"
    elif any(other != axis and axis_variable(other) == variable for other in others):
        problem, hint = f"and another axis would both set ${variable}", "rename one"
    else:
        return
    raise UsageError(f"`{axis}` {problem}", hint=hint, where=where)


def without_prefix(text: str, axis: str = "cuda") -> str:
    """Return a version or range without a name or `v` in front: `CUDA 12.4`, `v12.4`, `gcc-13`."""
    text = re.sub(rf"(?i)^(?:{_PREFIXES[axis]})[\s_-]*(?=v?[0-9]|[<>!=])", "", text.strip())
    return re.sub(r"(?i)(?<![^\s<>=])v(?=[0-9])", "", text)  # also the `v` of `>=v12.4`


def find_named(axis: str, text: str, named: Mapping[str, Value]) -> Value | None:
    plain = without_prefix(text, axis) if axis in VERSION_AXES else text
    return named.get(text) or named.get(plain)


def text_value(axis: str, text: str | None, where: str, name: str | None = None) -> Value:
    """Check and return a value of any axis but `env` and `source`."""
    if axis == "cuda":
        text = without_prefix(text or "")
        if not (_CUDA_VERSION.fullmatch(text) or Range.parse(text)):
            hint = 'write 12.4, 12.4.1, a range such as ">=12.4,<13", latest or all'
            raise UsageError(f"`{text}` is not a CUDA version", hint=hint, where=where)
    if axis in COMPILER_AXES and text is not None:
        text = without_prefix(text, axis)
        if not (_COMPILER_VERSION.fullmatch(text) or Range.parse(text)):
            hint = 'write 13, 13.2, a range such as ">=11,<=15", latest or all'
            raise UsageError(f"`{text}` is not a version of {axis}", hint=hint, where=where)
    if axis == "setup" and text not in SETUPS:
        hint = suggest(text or "", SETUPS)
        raise UsageError(f"`setup` cannot be `{text}`", hint=hint, where=where)
    if axis == "os" and not re.fullmatch(SYSTEM_NAME, text or ""):
        hint = "write it as in debian12, ubuntu22.04, rockylinux8 or host"
        normalised = re.sub(r"[-: ]", "", text or "").lower()
        if re.fullmatch(SYSTEM_NAME, normalised) and normalised[-1].isdigit():
            hint = f"did you mean `{normalised}`?"
        raise UsageError(f"`os` cannot be `{text}`", hint=hint, where=where)
    return Value(name or ("null" if text is None else text), text, where=where)


def env_value(variables: tuple[Assignment, ...], where: str, name: str | None = None) -> Value:
    default_name = " ".join(
        f"{each.name}={'null' if each.template is None else each.template}" for each in variables
    )
    return Value(name or default_name or "{}", variables=variables, where=where)


def folder_source(folder: Path, text: str, where: str) -> FolderSource:
    path = folder / text
    if not os.path.isdir(path):
        if re.match(r"\w+://|git@", text):
            hint = "write {git: ADDRESS, ref: REF} or {url: ADDRESS, sha256: DIGEST}"
        else:
            hint = f"it was looked for in {folder.resolve()}"
        raise UsageError(f"the source `{text}` is not a folder", hint=hint, where=where)
    return FolderSource(path.resolve(), where=where)
