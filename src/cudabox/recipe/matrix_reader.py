"""Read a recipe's `matrix`, and the top-level keys such as `gcc: 13` that fix one axis."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cudabox.model import recipe as model
from cudabox.model.errors import UsageError, closest, suggest
from cudabox.model.keys import Variables
from cudabox.model.recipe import COMPILER_AXES, ROWS, TOOLCHAIN_AXES, Assignment, Matrix, Value
from cudabox.model.versions import parse_version
from cudabox.recipe import limits, schema
from cudabox.recipe.document import Document, Location
from cudabox.recipe.values import check_axis_name, env_value, find_named, folder_source, text_value

_SHAPES: dict[str, object] = {"env": Variables, "source": schema.Sources}  # other axes take text


def read_assignments(
    document: Document, raw: Mapping[str, str | None], at: Location
) -> tuple[Assignment, ...]:
    return tuple(Assignment(name, text, document.where(*at, name)) for name, text in raw.items())


class MatrixReader:
    def __init__(self, document: Document, shape: schema.Recipe) -> None:
        self._document = document
        self._shape = shape  # the recipe as validated by the schema
        self._listed: dict[str, dict[str, Value]] = {}  # the values under each axis, by name

    def matrix(self) -> Matrix:
        """Return the matrix. `exclude` is read later, as it may name values that `--set` adds."""
        shape = self._shape.matrix
        named_at: dict[str, Location] = {}  # where each axis first appears
        for key in self._document.data["matrix"]:
            if key == ROWS:
                for name, row in shape.rows.items():
                    for axis in row:
                        named_at.setdefault(axis, ("matrix", ROWS, name, axis))
            elif key not in ("exclude", "include"):
                named_at.setdefault(key, ("matrix", key))
                self._listed[key] = self._axis(key, dict(shape)[key])
        for index, cell in enumerate(shape.include):
            for axis in cell:
                at = ("matrix", "include", index, axis)
                if axis not in named_at and (meant := closest(axis, set(named_at) - set(cell))):
                    hint = f"did you mean `{meant}`?"
                    raise self._document.error(at, f"`{axis}` is not an axis", hint)
                named_at.setdefault(axis, at)
        for axis, place in named_at.items():
            check_axis_name(axis, list(named_at), self._document.where(*place))
        rows = {name: self._row(row, ("matrix", ROWS, name)) for name, row in shape.rows.items()}
        self._refuse_unused_values(list(rows.values()))
        include = tuple(
            self._included_cell(cell, ("matrix", "include", index))
            for index, cell in enumerate(shape.include)
        )
        axes = {axis: tuple(values.values()) for axis, values in self._listed.items()}
        return Matrix(tuple(named_at), axes, rows, (), include, self._document.where("matrix"))

    def fixed(self) -> dict[str, Value]:
        """Return the toolchain's axes that top-level keys set. Call it after `matrix`."""
        fixed = {"source": self._value("source", [], ())}  # by default, the recipe's folder
        for axis in TOOLCHAIN_AXES:
            if raw := getattr(self._shape, axis, None):
                if axis in self._listed:
                    message = f"`{axis}` is both a top-level key and an axis"
                    raise self._document.error([axis], message, "keep one")
                fixed[axis] = self._value(axis, raw, (axis,))
                if axis in COMPILER_AXES and not parse_version(fixed[axis].name):
                    hint = f"move `{axis}` into `matrix`"
                    raise self._document.error([axis], f"`{raw}` is not one version", hint)
        return fixed

    def _axis(self, axis: str, raw: Sequence[Any] | dict[str, Any]) -> dict[str, Value]:
        if not raw:
            raise self._document.error(["matrix", axis], f"`{axis}` has no values", "give one")
        if isinstance(raw, dict):
            return {key: self._value(axis, raw[key], ("matrix", axis, key), key) for key in raw}
        values: dict[str, Value] = {}
        for index, each in enumerate(raw):
            value = self._value(axis, each, ("matrix", axis, index))
            if values.setdefault(value.name, value) is not value:
                message = f"`{axis}` has the value `{value.name}` twice"
                raise UsageError(message, hint="keep one, or name them", where=value.where)
        return values

    def _row(self, raw: Mapping[str, object], at: Location) -> dict[str, Value]:
        return {axis: self._single_value(axis, each, (*at, axis)) for axis, each in raw.items()}

    def _single_value(self, axis: str, raw: object, at: Location) -> Value:
        """Read a value in a row or an included cell: one of the axis's by name, or a new one."""
        listed = self._listed.get(axis, {})
        if isinstance(raw, str) and (value := find_named(axis, raw, listed)):
            return replace(value, where=self._document.where(*at))
        if axis == "env" and isinstance(raw, str):
            raise self._document.error(at, f"`env` has no value `{raw}`", suggest(raw, listed))
        shape = _SHAPES.get(axis, str | None)
        return self._value(axis, schema.validated(shape, raw, self._document, at), at)

    def _refuse_unused_values(self, rows: Sequence[Mapping[str, Value]]) -> None:
        """Refuse an axis's value that all rows override. A named value is only a definition."""
        for axis, values in self._listed.items():
            if rows and all(axis in row for row in rows):
                used = {row[axis] for row in rows}
                for value in values.values():
                    is_unnamed = value.name == value.text
                    if is_unnamed and value not in used:
                        message = f"every row sets `{axis}`, so `{value.name}` would never run"
                        hint = f"add a row without `{axis}`, or remove the value"
                        raise UsageError(message, hint=hint, where=value.where)

    def _included_cell(self, raw: Mapping[str, object], at: Location) -> dict[str, Value]:
        """Read an entry of `include`. It may leave out the axes that have a single value."""
        cell = self._row(raw, at)
        has_compiler = any(axis in cell for axis in COMPILER_AXES)
        required = [*self._listed, "cuda"] if self._shape.matrix.rows else list(self._listed)
        for axis in (axis for axis in required if axis not in cell):
            if axis in COMPILER_AXES and has_compiler:  # so the other compiler is off
                cell[axis] = Value("null")
            elif len(self._listed.get(axis, ())) != 1:
                hint = "`include` appends whole cells: give every axis a value"
                raise self._document.error(at, f"this included cell has no `{axis}`", hint)
        return {axis: next(iter(values.values())) for axis, values in self._listed.items()} | cell

    def _value(self, axis: str, raw: Any, at: Location, name: str | None = None) -> Value:
        where = self._document.where(*at)
        if axis == "env":
            return env_value(read_assignments(self._document, raw, at), where, name)
        if axis != "source":
            return text_value(axis, raw, where, name)
        limits.SOURCES.check(len(raw), where)
        layers = [self._source(each, (*at, index)) for index, each in enumerate(raw or ["."])]
        names, sources = zip(*layers, strict=True)
        return Value(name or "+".join(names), sources=sources, where=where)

    def _source(self, raw: schema.OneSource, at: Location) -> tuple[str, model.Source]:
        """Return the name that cell ids use for the source, and the source."""
        folder, where = self._document.path.parent, self._document.where(*at)
        if isinstance(raw, str):
            return raw, folder_source(folder, raw, where)
        if isinstance(raw, schema.Folder):
            source = folder_source(folder, raw.path, where)
            return raw.path, replace(source, into=raw.into, history=raw.history)
        if isinstance(raw, schema.Url):
            file = raw.url[0].rsplit("/", 1)[-1]
            return file, model.UrlSource(raw.url, raw.sha256.lower(), raw.into, where)
        address = raw.git.removeprefix("file://")
        if not re.match(r"(https?|git|ssh)://|[\w.-]+@[\w.-]+:", address):
            address = str(folder_source(folder, address, where).path)
        return raw.ref, model.GitSource(address, raw.ref, raw.into, where, raw.subdir, raw.history)
