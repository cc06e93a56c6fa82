"""The values of each kind of axis, whether the recipe or the command line gives them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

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
    GitSource,
    Source,
    UrlSource,
    Value,
    axis_variable,
)
from cudabox.model.versions import Range
from cudabox.recipe import limits, schema
from cudabox.recipe.document import Document, Location
from cudabox.recipe.fields import Variables, to_usage_error

_PROGRAMS = {"cuda": "cuda(?:[ -]toolkit)?", "gcc": r"gcc|g\+\+", "clang": r"clang(?:\+\+)?"}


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
    """`CUDA 12.4` and `v12.4` are 12.4, `gcc-13` is 13, and so in a range."""
    text = re.sub(rf"(?i)^(?:{_PROGRAMS[axis]})[\s_-]*(?=v?[0-9]|[<>!=])", "", text.strip())
    return re.sub(r"(?i)(?<![^\s<>=])v(?=[0-9])", "", text)


def find_named(axis: str, text: str, named: Mapping[str, Value]) -> Value | None:
    plain = without_prefix(text, axis) if axis in VERSION_AXES else text
    return named.get(text) or named.get(plain)


def text_value(axis: str, text: str | None, where: str, name: str | None = None) -> Value:
    """A value of any axis but `env` and `source`."""
    if axis == "cuda":
        text = without_prefix(text or "")
        is_version = re.fullmatch(r"[0-9]{1,4}\.[0-9]{1,4}(\.[0-9]{1,4})?|latest|all", text)
        if not is_version and Range.parse(text) is None:
            raise UsageError(
                f"`{text}` is not a CUDA version",
                hint='write 12.4, 12.4.1, a range such as ">=12.4,<13", latest or all',
                where=where,
            )
    if axis in COMPILER_AXES and text is not None:
        text = without_prefix(text, axis)
        is_version = re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}|latest|all", text)
        if not is_version and Range.parse(text) is None:
            hint = 'write 13, 13.2, a range such as ">=11,<=15", latest or all'
            raise UsageError(f"`{text}` is not a version of {axis}", hint=hint, where=where)
    if axis == "setup" and text not in SETUPS:
        raise UsageError(
            f"`setup` cannot be `{text}`", hint=suggest(text or "", SETUPS), where=where
        )
    if axis == "os" and not re.fullmatch(SYSTEM_NAME, text or ""):
        hint = "write it as in debian12, ubuntu22.04, rockylinux8 or host"
        if re.fullmatch(SYSTEM_NAME, joined := re.sub(r"[-: ]", "", text or "").lower()):
            hint = f"did you mean `{joined}`?" if joined[-1].isdigit() else hint
        raise UsageError(f"`os` cannot be `{text}`", hint=hint, where=where)
    return Value(name or ("null" if text is None else text), text, where=where)


def env_value(variables: tuple[Assignment, ...], where: str, name: str | None = None) -> Value:
    spelled_out = " ".join(
        f"{each.name}={'null' if each.template is None else each.template}" for each in variables
    )
    return Value(name or spelled_out or "{}", variables=variables, where=where)


def folder_source(folder: Path, text: str, where: str, into: str = "") -> FolderSource:
    path = folder / text
    if not os.path.isdir(path):
        if re.match(r"\w+://|git@", text):
            hint = "write {git: ADDRESS, ref: REF} or {url: ADDRESS, sha256: DIGEST}"
        else:
            hint = f"it was looked for in {folder.resolve()}"
        raise UsageError(f"the source `{text}` is not a folder", hint=hint, where=where)
    return FolderSource(path.resolve(), into, where)


class ValueReader:
    """Makes values from the validated parts of one document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._folder = document.path.parent
        self._named: dict[str, dict[str, Value]] = {}

    def assignments(self, raw: Mapping[str, str | None], at: Location) -> tuple[Assignment, ...]:
        return tuple(
            Assignment(name, text, self._document.where(*at, name)) for name, text in raw.items()
        )

    def value(self, axis: str, raw: Any, at: Location, name: str | None = None) -> Value:
        where = self._document.where(*at)
        if axis == "env":
            return env_value(self.assignments(raw, at), where, name)
        if axis != "source":
            return text_value(axis, raw, where, name)
        layers = raw or ["."]
        limits.SOURCES.check(len(layers), where)
        sources = tuple(self._source(layer, (*at, i)) for i, layer in enumerate(layers))
        return Value(name or "+".join(map(_source_name, layers)), sources=sources, where=where)

    def setting(self, axis: str, raw: object, at: Location, named: Sequence[Value]) -> Value:
        """A value in a row or an included cell: one of the axis's by name, or a new one."""
        if axis not in self._named:
            self._named[axis] = {value.name: value for value in named}
        if isinstance(raw, str) and (value := find_named(axis, raw, self._named[axis])):
            return replace(value, where=self._document.where(*at))
        if axis == "env" and isinstance(raw, str):
            raise UsageError(
                f"`env` has no value `{raw}`",
                hint=suggest(raw, [value.name for value in named]),
                where=self._document.where(*at),
            )
        try:
            return self.value(axis, _setting_shape(axis).validate_python(raw), at)
        except ValidationError as failure:
            raise to_usage_error(failure, self._document, *at) from None

    def _source(self, raw: str | schema.Folder | schema.Git | schema.Url, at: Location) -> Source:
        where = self._document.where(*at)
        if isinstance(raw, str):
            return folder_source(self._folder, raw, where)
        if isinstance(raw, schema.Folder):
            folder = folder_source(self._folder, raw.path, where, raw.into)
            return replace(folder, history=raw.history)
        if isinstance(raw, schema.Url):
            return UrlSource(tuple(raw.url), raw.sha256.lower(), raw.into, where)
        address = raw.git.removeprefix("file://")
        if not re.match(r"(https?|git|ssh)://|[\w.-]+@[\w.-]+:", address):
            address = str(folder_source(self._folder, address, where).path)
        return GitSource(address, raw.ref, raw.into, where, raw.subdir, raw.history)


@cache
def _setting_shape(axis: str) -> TypeAdapter[Any]:
    shapes: dict[str, Any] = {"env": Variables, "source": schema.Sources}
    return TypeAdapter(shapes.get(axis, str | None))


def _source_name(raw: str | schema.Folder | schema.Git | schema.Url) -> str:
    if isinstance(raw, schema.Url):
        return raw.url[0].rsplit("/", 1)[-1]
    if isinstance(raw, schema.Git):
        return raw.ref
    return raw if isinstance(raw, str) else raw.path
