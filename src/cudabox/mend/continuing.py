"""Make a retry incremental: start a step with the files that it built in an earlier try.

The step gets its input as usual, plus the files that it created last time. Files that it edited
are not carried over, or its `sed -i` or `patch` would be applied twice.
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
# Always reuse the earlier try's copies of these, even if the configure step has created new ones.
_NINJA_STATE = (".ninja_log", ".ninja_deps")
_INCLUDED_NAME = re.compile(r"""(?m)^\s*#\s*include\s*["<](?:[^">\n]*/)?([^">\n]+)""")


@dataclass(frozen=True)
class StepFiles:
    """The digests of a step's input and output trees in one try, and what it compiled."""

    input_tree: str
    output_tree: str
    objects: int  # how many object files it compiled or reused
    compiled_cuda: bool | None  # None if that is not known


@dataclass(frozen=True)
class Continuation:
    """How the steps of one try run: the runner calls this as its `Rehearsal` hook."""

    earlier: Mapping[str, StepFiles] = field(default_factory=dict)  # by step; none if clean
    stale: Stale = field(default_factory=Stale)  # which earlier files must be rebuilt
    keeps_going: bool = True  # the build continues past its first error, like `make -k`
    is_as_written: bool = False  # steps run unchanged, but their files are kept for later tries

    def head_start(self, store: Store, node: Node, tree: str) -> HeadStart | None:
        """Return the step's input `tree`, merged with what the step built earlier."""
        if (files := self.earlier.get(node.step.name)) is None:
            return None
        digests = tree, files.input_tree, files.output_tree
        new, before, after = (read_listing(store, each) for each in digests)
        if new is None or before is None or after is None or not is_whole(store, after):
            return None  # the cache was pruned meanwhile
        merged = continued_tree(store, new, before, after, self.stale)
        return HeadStart(save_tree(store, merged), files.compiled_cuda, new)

    def adapt(self, step: Step, job: Job, *, is_continued: bool) -> Job:
        if self.is_as_written:
            return job
        return as_a_try(step, job, is_continued=is_continued, keeps_going=self.keeps_going)


def continued_tree(store: Store, new: Tree, before: Tree, after: Tree, stale: Stale) -> Tree:
    """Return the `new` input, plus the files that the step created between `before` and `after`."""
    tree = dict(new)
    for name, entry in sorted(after.items()):
        is_product = name.endswith(_NINJA_STATE) or (name not in before and name not in new)
        # If the parent is now a symlink, the file could be written outside /work.
        parent = posixpath.dirname(name)
        has_folder = not parent or (parent in tree and tree[parent].kind == "folder")
        if is_product and has_folder and not _is_stale(name, entry, stale):
            tree[name] = entry._replace(same_as="")  # no hard link, whose target may be gone
    changed = {name for name, entry in new.items() if is_changed(before.get(name), entry)}
    outdated = changed | _includers(store, tree, changed)
    now = time.time_ns()
    for name, entry in tree.items():
        # Unchanged files keep their old mtime. The others get a new one, so make rebuilds them.
        is_unchanged = name not in outdated and not is_changed(after.get(name), entry)
        tree[name] = entry._replace(mtime=after[name].mtime if is_unchanged else now)
    return tree


def _is_stale(name: str, entry: Entry, stale: Stale) -> bool:
    is_executable = entry.kind == "file" and bool(entry.mode & stat.S_IXUSR)
    is_configuration = _CONFIGURATION.search(name) is not None
    return (stale.executables and is_executable) or (stale.configuration and is_configuration)


def _includers(store: Store, tree: Tree, changed: set[str]) -> set[str]:
    """Return the sources that include a changed file at any depth, which few Makefiles track."""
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
