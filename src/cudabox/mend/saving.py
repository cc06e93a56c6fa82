"""Save a recipe's patches and lock beside it, so that it outlives the stored runs."""

import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import yaml

from cudabox.context.pins import Section
from cudabox.fetch.sources.folders import RUN_MARKER
from cudabox.fetch.sources.sources import Sources
from cudabox.model.lock import Lock, lock_path
from cudabox.model.recipe import GitSource
from cudabox.recipe.lock_file import read_lock, write_lock
from cudabox.runner.plan.workload import Workload

_DIGEST_IN_NAME = 12


def save_patch(patch: Path, recipe: Path, mark: str = "") -> Path:
    """Copy a patch beside the recipe. A digest in its name keeps it from replacing another."""
    content = patch.read_bytes()
    digest = hashlib.sha256(content).hexdigest()[:_DIGEST_IN_NAME]
    beside = recipe.with_name(f"{recipe.stem}-{mark}{digest}.patch")
    if _is_device(recipe):
        beside = Path(beside.name)
    if not (beside.is_file() and beside.read_bytes() == content):
        with beside.open("xb") as file:
            file.write(content)
    return beside


def with_lasting_patches(text: str, recipe: Path) -> tuple[str, list[Path]]:
    """Copy each patch that lies in a stored run beside the recipe, whose text `to_yaml` wrote.

    Return the text that names the copies, and the copies.
    """
    document = yaml.compose(text)
    assert document is not None
    fields = {key.value: value for key, value in document.value}
    folder, copies = recipe.parent.resolve(), list[Path]()
    for entry in reversed(fields["patches"].value if "patches" in fields else []):
        patch = (folder / entry.value).resolve()
        if patch.parent == folder or not any((e / RUN_MARKER).exists() for e in patch.parents):
            continue
        copies.insert(0, copy := save_patch(patch, recipe))
        name = str(copy.resolve()) if _is_device(recipe) else copy.name
        if not re.fullmatch(r"\w[\w.-]*", name):
            name = json.dumps(name, ensure_ascii=False)
        text = text[: entry.start_mark.index] + name + text[entry.end_mark.index :]
    return text, copies


def pin_sources_for(work: Workload, recipe: Path) -> None:
    """Repeat the pins of sources under the names that a recipe at this path gives them."""
    read_lock(lock_path(recipe))  # fail before the search if a file there is no valid lock
    pins = work.store.context.pins
    if pins.lock is None:
        return
    from_there = Sources(work.store, recipe, work.task.permit_submodule)
    renamed = {}
    for source in (each for cell in work.plan.cells for each in cell.sources):
        if isinstance(source, GitSource) and work.sources.is_pinned(source):
            for prefix in ("", "the tags of "):
                if pin := pins.pinned("sources", prefix + work.sources.pin_name(source)):
                    renamed[prefix + from_there.pin_name(source)] = pin
    pins.lock = replace(pins.lock, sources=pins.lock.sources | renamed)


def save_lock(work: Workload, recipe: Path) -> Path | None:
    """Write the pins that `work` ran with as the recipe's lock, if either recipe has a lock."""
    pins, path = work.store.context.pins, lock_path(recipe)
    if _is_device(recipe) or work.task.uses_host:
        return None
    earlier = read_lock(path)  # keep its other pins, which the original recipe may use
    if pins.lock is None and earlier is None:
        return None
    earlier, used = earlier or Lock(), pins.collected()
    sections: dict[str, Any] = {
        section: getattr(earlier, section) | getattr(used, section) for section in get_args(Section)
    }
    names = dict.fromkeys([*earlier.toolchains, *map(work.toolchains.name, work.specs)])
    date = (pins.lock or earlier).date
    write_lock(path, replace(earlier, date=date, toolchains=tuple(names), **sections))
    return path


def _is_device(recipe: Path) -> bool:
    return recipe.absolute().parent in (Path("/dev"), Path("/dev/fd"))  # such as /dev/stdout
