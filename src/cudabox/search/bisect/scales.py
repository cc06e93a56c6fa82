"""What `cudabox bisect` moves along: versions of CUDA, a compiler or a package, or commits."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from cudabox.fetch.git.commits import is_checked_out
from cudabox.fetch.git.log import History
from cudabox.model.errors import NetworkError, UsageError, suggest
from cudabox.model.recipe import VERSION_AXES, Cell, Entry, Recipe, Value, axis_variable
from cudabox.model.supplies import DRIVER, name_of
from cudabox.model.versions import parse_version, series, version_order
from cudabox.recipe.revisions import at_revision, versioned_layer
from cudabox.recipe.supplies import supplies_of
from cudabox.recipe.values import text_value
from cudabox.runner.plan.workload import Workload
from cudabox.toolchain.interface import Catalogue
from cudabox.toolchain.toolkits.image_tags import published_releases

# A point and the exact release that it resolved to, such as ("12.4", "12.4.1").
Exact = tuple[str, str]

_VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")


def short(point: str) -> str:
    return point[:12]  # abbreviates a commit's hash, and leaves a version whole


class Scale(ABC):
    """An ordered list of *points*. A point is a version or a commit, as the user writes it."""

    @abstractmethod
    def point(self, text: str, where: str) -> str:
        """Return the point that `--good` or `--bad` names."""

    @abstractmethod
    def value(self, point: str) -> Value:
        """Return the axis value of a point, whose `name` is what `--set` takes."""

    @abstractmethod
    def between(self, good: str, bad: str) -> list[str]:
        """Return both ends and what lies between them, starting from the good one."""

    def finer(self, left: Exact, right: Exact) -> list[str]:
        """Return finer points to search between two neighbours, such as patch releases, if any."""
        return []

    def is_later(self, point: str, other: str) -> bool:
        one, two = (version_order(self.value(each).text or each) for each in (point, other))
        return one > two

    def may_be_cached(self, point: str) -> bool:
        """Tell whether the step cache can be asked about a point without a download."""
        return False

    def title(self, point: str) -> str | None:
        return None


class VersionScale(Scale):
    """The versions of CUDA or a compiler: first by *series* (12.4, gcc 13), then by patch."""

    def __init__(self, work: Workload, cell: Cell, axis: str, patches: bool) -> None:
        self._axis = axis
        self._patches = patches
        self._system = cell.text("os")
        self._versions = work.toolchains.versions
        self._aliases = {each.name: each.text or "" for each in work.task.recipe.values(axis)}
        compilers, supplier = work.toolchains.compilers, work.toolchains.supplier
        self._catalogue: Catalogue = compilers.get(axis) or supplier.catalogue(self._system)

    def point(self, text: str, where: str) -> str:
        requested = self._aliases.get(text) or text_value(self._axis, text, where).name
        if requested == "latest":
            [value] = self._versions.resolve(self._axis, Value(text, requested), self._system)
            if error := self._versions.unresolved.get((self._axis, requested, self._system)):
                raise error
            return self._series(value.text or "")
        if not parse_version(requested):
            hint = f"give one, such as {'12.4' if self._axis == 'cuda' else '13'}, or latest"
            raise UsageError(f"`{text}` is not one version", hint=hint, where=where)
        return text if text in self._aliases and parse_version(text) else requested

    def value(self, point: str) -> Value:
        named = self._aliases.get(point, "")
        value = Value(point, named if parse_version(named) else point)
        return self._versions.resolve(self._axis, value, self._system)[0]

    def _series(self, version: str) -> str:
        return series(version) if self._axis == "cuda" else version.partition(".")[0]

    def _all_series(self, low: str, high: str) -> list[str]:
        """Return every series from that of `low` to that of `high`, even an unavailable one."""
        first, last = (version_order(self._series(each)) for each in (low, high))
        if self._axis != "cuda":
            return [str(major) for major in range(first[0], last[0] + 1)]
        known = {*self._catalogue.series(), *map(series, (*published_releases(), low, high))}
        within = (version for version in known if first <= version_order(version) <= last)
        return sorted(within, key=version_order)

    def between(self, good: str, bad: str) -> list[str]:
        exact = {each: self.value(each).text or each for each in (good, bad)}
        low, high = sorted((good, bad), key=lambda each: version_order(exact[each]))
        if exact[low] == exact[high]:
            raise UsageError(f"--good and --bad are both {exact[low]}", hint="give two versions")
        first, *later = self._all_series(exact[low], exact[high])
        self._patches = self._patches or not later  # ends in one series imply --patches
        # If the lower end is an early patch, such as 12.4.0, try the newest of its series too.
        has_later_patch = bool(later) and self.value(first).text != exact[low]
        row = [low, *([first] if has_later_patch else []), *later[:-1], high]
        return row if low == good else row[::-1]

    def finer(self, left: Exact, right: Exact) -> list[str]:
        if not self._patches:
            return []
        low, high = sorted((left[1], right[1]), key=version_order)
        releases = set(published_releases() if self._axis == "cuda" else ())
        for each in self._all_series(low, high):
            with suppress(NetworkError):
                releases |= set(self._catalogue.releases(each))
        first, last = version_order(low), version_order(high)
        inside = [release for release in releases if first < version_order(release) < last]
        return [left[0], *sorted(inside, key=version_order, reverse=left[1] == high), right[0]]

    def may_be_cached(self, point: str) -> bool:
        return True


def _available_versions(work: Workload, cell: Cell, key: str, name: str) -> list[str]:
    """Return the final releases of a package in the recipe's list `key`, oldest first."""
    toolchains = work.toolchains
    listed: Iterable[str]
    if key == "components" and name == DRIVER:
        listed = (each.version for each in toolchains.libraries.releases.drivers())
    elif key == "components":
        listed = toolchains.libraries.releases.versions(name, cell.text("cuda") or "")
    else:
        listed = toolchains.tools.versions(key, name, supplies_of(cell))
    public = {each.partition("+")[0] for each in listed}  # 2.8.0+cu129 counts as 2.8.0
    return sorted(filter(_VERSION.fullmatch, public), key=version_order)


class EntryScale(Scale):
    """The versions of a `pip`, `tools` or `components` entry that an axis chooses.

    Its points have as many numbers as the ends: 3.28 for a series, and 2.8.0 for a release.
    """

    def __init__(self, work: Workload, cell: Cell, axis: str, entry: Entry) -> None:
        self._aliases = {each.name: each.text or "" for each in work.task.recipe.values(axis)}
        self._available = _available_versions(work, cell, entry.key, name_of(entry.text))

    def point(self, text: str, where: str) -> str:
        version = self._aliases.get(text, text)
        version = self._available[-1] if version == "latest" and self._available else version
        if not _VERSION.fullmatch(version):
            hint = "give one, or latest"
            raise UsageError(f"`{text}` is not one version", hint=hint, where=where)
        return version

    def value(self, point: str) -> Value:
        return Value(point, point)

    def between(self, good: str, bad: str) -> list[str]:
        low, high = sorted((good, bad), key=version_order)
        if low == high:
            raise UsageError(f"--good and --bad are both {low}", hint="give two versions")
        depth = min(each.count(".") + 1 for each in (good, bad))
        first, last = version_order(low)[:depth], version_order(high)[:depth]
        points = dict.fromkeys(".".join(each.split(".")[:depth]) for each in self._available)
        row = [low, *(each for each in points if first < version_order(each) < last), high]
        return row if low == good else row[::-1]


class CommitScale(Scale):
    def __init__(self, work: Workload, cell: Cell) -> None:
        self._store = work.store
        self._source = cell.get("source") or Value("")
        self._prefix = self._source.name if "source" in cell.axes else ""
        self._history = History(work.store, versioned_layer(self._source, "--axis source")[1])

    def point(self, text: str, where: str) -> str:
        return self._history.commit(text, where)

    def value(self, point: str) -> Value:
        return replace(at_revision(self._source, point, ""), name=f"{self._prefix}@{point}")

    def between(self, good: str, bad: str) -> list[str]:
        if good == bad:
            raise UsageError(f"--good and --bad are both {short(good)}", hint="give two commits")
        return self._history.path(good, bad)

    def finer(self, left: Exact, right: Exact) -> list[str]:
        """Return the commits of the branch that a merge brought in."""
        row = self._merged_branch(left[0], right[0])
        return list(row or self._merged_branch(right[0], left[0])[::-1])

    def _merged_branch(self, parent: str, merge: str) -> Sequence[str]:
        parents = self._history.parents(merge)
        if parent not in parents or len(parents) != 2:
            return []
        [tip] = set(parents) - {parent}
        fork = self._history.fork_point(parent, tip)
        return self._history.path(fork, tip) if fork and fork != tip else []

    def is_later(self, point: str, other: str) -> bool:
        return self._history.fork_point(point, other) == other

    def may_be_cached(self, point: str) -> bool:
        return is_checked_out(self._store, point)

    def title(self, point: str) -> str:
        return self._history.subject(point)


def check_axis(recipe: Recipe, axis: str) -> None:
    """Raise unless the axis can be bisected."""
    entries = [each for each in recipe.matrix.order if _entry_chosen_by(recipe, each)]
    known = [*VERSION_AXES, "source", *entries]
    if axis not in known and not _entry_chosen_by(recipe, axis):
        hint = f"{suggest(axis, known)}; an axis may also choose an entry, as in torch==$TORCH"
        raise UsageError(f"`{axis}` cannot be bisected", hint=hint, where="--axis")


def scale_of(work: Workload, cell: Cell, axis: str, patches: bool) -> Scale:
    if axis == "source":
        return CommitScale(work, cell)
    if axis not in VERSION_AXES and (entry := _entry_chosen_by(work.task.recipe, axis)):
        return EntryScale(work, cell, axis, entry)
    return VersionScale(work, cell, axis, patches)


def _entry_chosen_by(recipe: Recipe, axis: str) -> Entry | None:
    """Return the entry that reads as NAME==$AXIS."""
    variable = re.escape(axis_variable(axis))
    shape = re.compile(rf"[\w.+-]+(\[.*\])? *==? *\$({variable}\b|\{{{variable}\}})")
    entries = (entry for entry in recipe.entries if entry.key != "packages")
    return next((entry for entry in entries if shape.match(entry.text)), None)
