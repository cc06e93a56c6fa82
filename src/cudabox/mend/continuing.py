"""Start a step from what it built in an earlier try, so that it redoes only what has changed.

The step gets its own files as usual, and beside them those that it created last time. What it
edited last time is not carried over, or its `sed -i` or `patch` would be applied twice.
"""

import posixpath
import re
import stat
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from cudabox.engine.interface import Job
from cudabox.mend.keep_going import as_a_try
from cudabox.mend.patching.cpp import SOURCE_FILE
from cudabox.mend.staleness import Stale, is_changed, text_of
from cudabox.model.recipe import Step
from cudabox.runner.plan.tree import Node
from cudabox.runner.step.state import HeadStart
from cudabox.store.store import Store
from cudabox.store.trees import Entry, Tree, is_whole, read_listing, save_tree

_CONFIGURATION = re.compile(r"(^|/)(CMakeCache\.txt|meson-private|config\.(status|cache))$")
# Configuring may create these, but only the build step's own say what has been built.
_NINJAS_RECORDS = (".ninja_log", ".ninja_deps")
_INCLUDED_NAME = re.compile(r"""(?m)^\s*#\s*include\s*["<](?:[^">\n]*/)?([^">\n]+)""")


@dataclass(frozen=True)
class StepFiles:
    """What one step of a try was given and what it left, as digests of trees."""

    given: str
    left: str
    objects: int  # how many it compiled, or took over
    compiled_cuda: bool | None


@dataclass(frozen=True)
class Continuation:
    """The `Rehearsal` of one try. With no `earlier` files, the try starts clean."""

    earlier: Mapping[str, StepFiles] = field(default_factory=dict)  # by the step's name
    stale: Stale = field(default_factory=Stale)
    keeps_going: bool = True  # past its first error
    is_as_written: bool = False  # its steps run unchanged, and only their files are kept

    def head_start(self, store: Store, node: Node, tree: str) -> HeadStart | None:
        if (files := self.earlier.get(node.step.name)) is None:
            return None
        new, given, left = (read_listing(store, each) for each in (tree, files.given, files.left))
        if new is None or given is None or left is None or not is_whole(store, left):
            return None  # the cache was pruned meanwhile
        merged = continued_tree(store, new, given, left, self.stale)
        return HeadStart(save_tree(store, merged), files.compiled_cuda, new)

    def adapt(self, step: Step, job: Job, *, is_continued: bool) -> Job:
        if self.is_as_written:
            return job
        return as_a_try(step, job, is_continued=is_continued, keeps_going=self.keeps_going)


def continued_tree(store: Store, new: Tree, given: Tree, left: Tree, stale: Stale) -> Tree:
    """Return the `new` files, with those that the step made when it turned `given` into `left`."""
    tree = dict(new)
    for name in sorted(left):
        entry, parent = left[name], posixpath.dirname(name)
        is_made = name.endswith(_NINJAS_RECORDS) or (name not in given and name not in new)
        # Below a link, a file would be written outside /work.
        has_place = not parent or (parent in tree and tree[parent].kind == "folder")
        if is_made and has_place and not _is_stale(name, entry, stale):
            tree[name] = entry._replace(same_as="")
    changed = {name for name, entry in new.items() if is_changed(given.get(name), entry)}
    outdated, now = changed | _including(store, tree, changed), time.time_ns()
    for name, entry in tree.items():
        # The time that it was left with tells make whether it has been compiled since it changed.
        is_as_left = name not in outdated and not is_changed(left.get(name), entry)
        tree[name] = entry._replace(mtime=left[name].mtime if is_as_left else now)
    return tree


def _is_stale(name: str, entry: Entry, stale: Stale) -> bool:
    is_linked = entry.kind == "file" and bool(entry.mode & stat.S_IXUSR)
    is_configuration = _CONFIGURATION.search(name) is not None
    return (stale.links and is_linked) or (stale.configuration and is_configuration)


def _including(store: Store, tree: Tree, changed: set[str]) -> set[str]:
    """Return the sources that include a changed one, however indirectly. Few Makefiles know."""
    pending = [name for name in changed if SOURCE_FILE.search(name)]
    if not pending:
        return set()
    includers: dict[str, list[str]] = {}
    for name in filter(SOURCE_FILE.search, tree):
        for included in _INCLUDED_NAME.findall(text_of(store, tree[name])):
            includers.setdefault(included, []).append(name)
    found: set[str] = set()
    while pending:
        direct = includers.pop(posixpath.basename(pending.pop()), [])
        found.update(direct)
        pending += direct
    return found
