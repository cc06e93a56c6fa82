"""Write recipes as YAML, such as a recipe that reruns one cell of a matrix."""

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
        # Give a version YAML's tag for numbers, so that it gets no quotes. It is read back as text.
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

    With `exact`, it names the CUDA release that the cell resolved to, such as 12.4.1 for 12.4.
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
    if any(kind != "index" for kind, _ in supplies.pip_options):  # these need `-r FILE`
        requirements += supplies.pip_files
    if not indexes:
        return requirements
    return {"index": indexes if len(indexes) > 1 else indexes[0], "requirements": requirements}


def _prefix(recipe: Recipe, cell: Cell, steps: list[Step], supplies: Supplies) -> bool | None:
    """Return the `prefix` to write, or None if the cell alone gets the same $PREFIX by default."""
    axes = {axis: (value,) for axis, value in cell.axes.items()}
    one_cell_recipe = replace(
        recipe,
        prefix=None,
        matrix=replace(recipe.matrix, order=tuple(axes), axes=axes, rows={}, include=()),
        steps=tuple(steps),
        entries=tuple(Entry(k, text) for k in ("tools", "pip") for text in getattr(supplies, k)),
    )
    has_prefix = uses_prefix(recipe)
    return None if has_prefix == uses_prefix(one_cell_recipe) else has_prefix


def _without_empty(fields: Mapping[str, Any]) -> Fields:
    return {key: each for key, each in fields.items() if each}


def _variables(assignments: Sequence[Assignment]) -> Fields:
    return {each.name: each.template for each in assignments}


def _axis(axis: str, value: Value) -> object:
    if axis == "env":
        return {value.name: _variables(value.variables)}
    return [value.text] if value.name == value.text else {value.name: value.text}


def _cuda(recipe: Recipe, value: Value, exact: bool) -> str:
    """Return the CUDA version as the recipe wrote it, or as X.Y if it came from a range."""
    release = value.text or ""
    texts = (each.text for each in recipe.values("cuda") if each.name == value.name)
    written = next(texts, value.name)
    if exact or not parse_version(release):
        return release
    return written if written and is_within(release, written) else series(release)


def _path_from(path: Path | str, folder: Path) -> str:
    relative = os.path.relpath(path, folder)
    return str(path) if relative.startswith("../../../") else relative  # absolute if it is far


def _source(source: model.Source, folder: Path) -> object:
    if isinstance(source, model.FolderSource):
        path = _path_from(source.path, folder)
        options = _without_empty({"history": source.history, "into": source.into})
        return {"path": path, **options} if options else path
    if isinstance(source, model.GitSource):
        address = _path_from(source.url, folder) if source.is_local else source.url
        options = {"subdir": source.subdir, "history": source.history, "into": source.into}
        return _without_empty({"git": address, "ref": source.ref, **options})
    return _without_empty({"url": list(source.urls), "sha256": source.sha256, "into": source.into})


def _size_text(count: int) -> str:
    units = {"GB": 10**9, "GiB": 1 << 30, "MB": 10**6, "MiB": 1 << 20, "B": 1}
    return next(f"{count // size}{unit}" for unit, size in units.items() if count % size == 0)


def _non_default_keys(instance: Any) -> Fields:
    """Return a dataclass's fields that are recipe keys and not at their defaults, by key."""
    return {
        each.metadata["key"][1].alias or each.name.replace("_", "-"): getattr(instance, each.name)
        for each in dataclasses.fields(instance)
        if each.metadata and getattr(instance, each.name) != each.default
    }


def _step(step: Step, axes: Sequence[str]) -> Fields:
    seen = [axis for axis in axes if axis in (step.sees or ()) and axis not in TOOLCHAIN_AXES]
    count = None if step.gpu_count == "1" else step.gpu_count
    # These keys need converting. Every other key is written as its field holds it.
    converted = {
        "sees": seen,
        "env": _variables(step.env),
        "check": _non_default_keys(step.check),
        "metrics": {
            each.name: {"match": each.pattern, "higher-is-better": True}
            if each.higher_is_better
            else each.pattern
            for each in step.metrics
        },
        "timeout": step.timeout and f"{step.timeout:f}".rstrip("0").rstrip(".") + "s",
        "memory": step.memory and _size_text(step.memory),
        "shm": step.shm and _size_text(step.shm),
        "gpu": _without_empty({"count": count, "arch": step.gpu_archs}) or step.gpu,
        "network": "fetch" if step.fetch else step.network,
    }
    keys = _non_default_keys(replace(step, when=()))
    order = [key for key in ("name", "sees", "dir", "env", *keys) if key in keys]
    return {key: converted.get(key, keys[key]) for key in order}
