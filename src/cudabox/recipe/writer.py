"""Write recipes: turn a cell back into a recipe's fields, and those into YAML."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from cudabox.model import recipe as model
from cudabox.model.recipe import TOOLCHAIN_AXES, Assignment, Cell, Entry, Recipe, Step, Value
from cudabox.model.supplies import Supplies
from cudabox.model.versions import is_within, parse_version, series
from cudabox.recipe.lookalikes import misplaced
from cudabox.recipe.prefix import uses_prefix
from cudabox.recipe.selectors import applies
from cudabox.recipe.supplies import supplies_of

Fields = dict[str, Any]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def text(self, text: str) -> yaml.Node:
        # A recipe's values are text as typed, so a version needs no quotes.
        tag = self.resolve(yaml.ScalarNode, text, (True, False))
        tag = tag if re.fullmatch(r"\d+(\.\d+)?", text) else "tag:yaml.org,2002:str"
        is_plain = text[:1].isascii() and not misplaced(text)
        if "\n" in text:
            return self.represent_scalar(tag, text, "|")
        return self.represent_scalar(tag, text, None if is_plain else "'")

    def sequence(self, items: Sequence[object]) -> yaml.Node:
        is_word = re.compile(r"[\w./+-]{1,30}").fullmatch
        is_short = all(isinstance(item, str) and is_word(item) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)
_Dumper.add_representer(tuple, _Dumper.sequence)


def to_yaml(fields: Fields) -> str:
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def one_cell(recipe: Recipe, cell: Cell, folder: Path, exact: bool = False) -> Fields:
    """Return a recipe with this cell alone, to save in `folder`. Its steps keep their cache keys.

    `exact` names the release that the cell's CUDA version resolved to.
    """
    folder = folder.resolve()
    # Of the toolchain's axes only `cuda` stays in the matrix. The others become top-level keys.
    matrix = {
        axis: [_cuda(recipe, value, exact)] if axis == "cuda" else _axis(axis, value)
        for axis, value in cell.axes.items()
        if axis == "cuda" or axis not in TOOLCHAIN_AXES
    }
    toolchain = {axis: cell.text(axis) for axis in ("os", "setup")} | dict(cell.compilers)
    patches = [patch for patch in recipe.patches if applies(patch.when, cell)]
    sources = [_source(each, folder) for each in cell.sources]
    steps = [step for step in recipe.steps if applies(step.when, cell)]
    supplies = supplies_of(cell)
    fields: Fields = {
        "name": recipe.name,
        "source": sources if len(sources) > 1 else sources[0],
        "patches": [_path_from(patch.path, folder) for patch in patches],
        "toolkits": recipe.toolkits.name if recipe.toolkits and not recipe.image else None,
        "image": recipe.image.name if recipe.image else None,
        **toolchain,
        "components": sorted({*recipe.components, *supplies.components, *supplies.libraries}),
        "packages": sorted({*recipe.packages, *supplies.packages}),
        "tools": list(supplies.tools),
        "pip": _pip(supplies),
        "extra-toolkits": dict(recipe.extra_toolkits),
        "mounts": {each.target: str(each.source) for each in recipe.mounts},
        "env": _variables(recipe.env),
        "compiler-cache": recipe.compiler_cache,
        "prefix": _prefix(recipe, cell, steps, supplies),
        "matrix": matrix,
        "steps": [_step(step, list(matrix)) for step in steps],
        "targets": [
            _without_empty({"gpu": each.gpu, "driver": each.driver and str(each.driver)})
            for each in recipe.targets
            if any(step.artifacts for step in steps)
        ],
    }
    # `prefix: false` is the one empty value that is written.
    return {key: each for key, each in fields.items() if each or (key, each) == ("prefix", False)}


def _pip(supplies: Supplies) -> object:
    requirements, indexes = list(supplies.pip), list(supplies.pip_values("index"))
    if any(kind != "index" for kind, _ in supplies.pip_options):  # only a file can hold those
        requirements += supplies.pip_files
    if not indexes:
        return requirements
    return {"index": indexes if len(indexes) > 1 else indexes[0], "requirements": requirements}


def _prefix(recipe: Recipe, cell: Cell, steps: list[Step], supplies: Supplies) -> bool | None:
    """Return `prefix` if the cell's own parts alone would decide otherwise than the recipe did."""
    axes = {axis: (value,) for axis, value in cell.axes.items()}
    alone = replace(
        recipe,
        prefix=None,
        matrix=replace(recipe.matrix, order=tuple(axes), axes=axes, rows={}, include=()),
        steps=tuple(steps),
        entries=tuple(Entry(k, text) for k in ("tools", "pip") for text in getattr(supplies, k)),
    )
    has_prefix = uses_prefix(recipe)
    return None if has_prefix == uses_prefix(alone) else has_prefix


def _without_empty(fields: Mapping[str, Any]) -> Fields:
    return {key: each for key, each in fields.items() if each}


def _variables(assignments: Sequence[Assignment]) -> Fields:
    return {each.name: each.template for each in assignments}


def _axis(axis: str, value: Value) -> object:
    if axis == "env":
        return {value.name: _variables(value.variables)}
    return [value.text] if value.name == value.text else {value.name: value.text}


def _cuda(recipe: Recipe, value: Value, exact: bool) -> str:
    release = value.text or ""
    texts = (each.text for each in recipe.values("cuda") if each.name == value.name)
    written = next(texts, value.name)
    if exact or not parse_version(release):
        return release
    return written if written and is_within(release, written) else series(release)


def _path_from(path: Path | str, folder: Path) -> str:
    relative = os.path.relpath(path, folder)
    return str(path) if relative.startswith("../../../") else relative


def _source(source: model.Source, folder: Path) -> object:
    if isinstance(source, model.FolderSource):
        path = _path_from(source.path, folder)
        places = _without_empty({"history": source.history, "into": source.into})
        return {"path": path, **places} if places else path
    if isinstance(source, model.GitSource):
        address = _path_from(source.url, folder) if source.is_local else source.url
        places = {"subdir": source.subdir, "history": source.history, "into": source.into}
        return _without_empty({"git": address, "ref": source.ref, **places})
    return _without_empty({"url": list(source.urls), "sha256": source.sha256, "into": source.into})


def _size(count: int) -> str:
    units = {"GB": 10**9, "GiB": 1 << 30, "MB": 10**6, "MiB": 1 << 20, "B": 1}
    return next(f"{count // size}{unit}" for unit, size in units.items() if count % size == 0)


def _keys(declared: Any) -> Fields:
    """Return the keys that a dataclass declares, less those that have their defaults."""
    return {
        each.metadata["key"][1].alias or each.name.replace("_", "-"): getattr(declared, each.name)
        for each in dataclasses.fields(declared)
        if each.metadata and getattr(declared, each.name) != each.default
    }


def _step(step: Step, axes: Sequence[str]) -> Fields:
    seen = [axis for axis in axes if axis in (step.sees or ()) and axis not in TOOLCHAIN_AXES]
    count = None if step.gpu_count == "1" else step.gpu_count
    # The keys that need converting. Any other is written as its field has it.
    converted = {
        "sees": seen,
        "env": _variables(step.env),
        "check": _keys(step.check),
        "metrics": {
            each.name: {"match": each.pattern, "higher-is-better": True}
            if each.higher_is_better
            else each.pattern
            for each in step.metrics
        },
        "timeout": step.timeout and f"{step.timeout:f}".rstrip("0").rstrip(".") + "s",
        "memory": step.memory and _size(step.memory),
        "shm": step.shm and _size(step.shm),
        "gpu": _without_empty({"count": count, "arch": step.gpu_archs}) or step.gpu,
        "network": "fetch" if step.fetch else step.network,
    }
    keys = _keys(replace(step, when=()))
    order = [key for key in ("name", "sees", "dir", "env", *keys) if key in keys]
    return {key: converted.get(key, keys[key]) for key in order}
