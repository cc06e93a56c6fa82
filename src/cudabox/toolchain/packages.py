"""Helpers for every source of packages: remember an index's answers, and choose among versions."""

from collections.abc import Callable, Iterable, Sequence

from cudabox.context.progress import Missing
from cudabox.fetch.conda import Channel
from cudabox.fetch.download import Download, total_size
from cudabox.fetch.memos import remember
from cudabox.model.lock import PackageFile, packages_from_json, packages_to_json
from cudabox.model.record import Part
from cudabox.model.versions import is_within, series, version_order
from cudabox.store.store import Store

Packages = tuple[PackageFile, ...]


def index_of(channel: Channel) -> str:
    """Return what messages call a channel's index."""
    return f"the index of {channel.label}"


def remember_packages(
    store: Store, question: object, ask: Callable[[], Iterable[PackageFile]], what: str
) -> Packages:
    """Return an index's cached choice of packages. `what` names the index in messages."""
    return packages_from_json(remember(store, question, lambda: packages_to_json(ask()), what=what))


def part_of(label: str, key: str, packages: Iterable[PackageFile]) -> Part:
    return Part(label, key, tuple(each.identity for each in packages))


def as_missing(label: str, downloads: Sequence[Download]) -> list[Missing]:
    """Return a list with one `Missing` for all these downloads, or an empty list."""
    return [Missing(label, total_size(downloads))] if downloads else []


def series_of(releases: Iterable[str]) -> list[str]:
    """Return each X.Y once, oldest first."""
    return sorted(set(map(series, releases)), key=version_order)


def newest_first(releases: Iterable[str], within: str) -> list[str]:
    """Return the releases that a version such as 12.4 stands for."""
    fitting = (each for each in releases if is_within(each, within))
    return sorted(fitting, key=version_order, reverse=True)
