"""Merge a recipe's sources (folders, git commits, downloads) into the initial files of /work.

A tree is a stored listing of files. Its mtimes are normalised (see times.py), so that equal sources
give equal cache keys.
"""

import os
import re
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cudabox.context.pins import LockInUse, Pins
from cudabox.context.progress import Missing
from cudabox.fetch.git.checkout import committed_files, has_edits, read_checkout
from cudabox.fetch.git.commits import find_commit, is_fixed_name, read_git
from cudabox.fetch.git.dot_git import GitHistory, dot_git_of, without_varying_files
from cudabox.fetch.sources import times
from cudabox.fetch.sources.downloads import file_name, is_downloaded, read_download
from cudabox.fetch.sources.folders import Omission, read_folder
from cudabox.fetch.sources.own_checkout import is_own, leaves_out_edits
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import lock_path
from cudabox.model.recipe import FolderSource, GitSource, Source, UrlSource
from cudabox.model.record import SourceOrigin
from cudabox.store.blobs import add_blob
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree, digest_of_tree, listing_of, overlay


@dataclass(frozen=True)
class SourceTree:
    tree: str  # the digest of its stored listing of files
    content: str  # a digest without mtimes, by which records tell sources apart
    key: str  # a digest with mtimes, for the steps' cache keys
    mend: Callable[[], None] = field(compare=False)  # stores again what the cache has lost of it
    origins: tuple[SourceOrigin, ...] = ()


@dataclass(frozen=True)
class _Layer:
    """One source, as it was read."""

    source: Source
    files: Tree
    origin: SourceOrigin
    order: Mapping[str, int] = field(default_factory=dict)  # a folder's files, ranked by mtime


def content_of(tree: Tree) -> str:
    """Return a digest of the tree that leaves out modification times."""
    return digest_of_tree(tree, with_times=False)


class Sources:
    """Reads the sources of one recipe. `permit` raises to refuse a submodule's address."""

    def __init__(
        self,
        store: Store,
        recipe: Path,
        permit: Callable[[GitSource], None],
        reads_all: bool = False,
    ) -> None:
        """`reads_all` reads even the files that have not changed since the last run."""
        self._folder = recipe.parent.resolve()
        # The recipe is no part of the source, or changing its last step would rerun them all.
        beside = (self._folder / file.name for file in (recipe, lock_path(recipe)))
        self._leave_out = {store.root, recipe.resolve(), *beside}
        self._store = store
        self._permit = permit
        self._reads_all = reads_all
        self._repair_lock = threading.Lock()
        self.omissions: dict[str, Omission] = {}  # by the names that they would have in /work

    def leave_out(self, output: Path) -> None:
        """Keep a file that the run writes out of the next run's source."""
        self._leave_out.add(output.parent.resolve() / output.name)

    def prepare(self, sources: Sequence[Source]) -> SourceTree:
        read = [self._read(source) for source in sources]
        layers = list(self._as_steps_see_them(read))
        tree = stable = _merge(layers)  # `stable` omits .git files that vary between fetches
        if any(map(_has_history, sources)):
            stable = _merge(
                (source, without_varying_files(files) if _has_history(source) else files)
                for source, files in layers
            )
        listing = b"".join(listing_of(tree))
        return SourceTree(
            tree=add_blob(self._store, listing),
            content=content_of(stable),
            key=digest_of_tree(stable),
            mend=partial(self._mend, sources, listing),
            origins=tuple(layer.origin for layer in read),
        )

    def _as_steps_see_them(self, layers: Sequence[_Layer]) -> Iterator[tuple[Source, Tree]]:
        """Yield each source's files with the times, modes and history that steps see."""
        when = times.time_after(layer.files for layer in layers if _has_own_times(layer.source))
        for layer in layers:
            source = layer.source
            if _has_own_times(source):
                files = times.with_settled_folders(layer.files)
            else:
                files = times.settled(self._store, layer.files, when, layer.order)
            if isinstance(source, FolderSource) and source.history:
                files = self._with_history(source, source.path, files, when)
            yield source, files
            when = times.next_time(when, layer.order)

    def _with_history(self, source: FolderSource, folder: Path, files: Tree, when: int) -> Tree:
        """Add a .git to the files of a folder, and one to each of its submodules."""
        try:
            checkout = read_checkout(self._store, folder, self._leave_out)
        except UnavailableError as error:
            message = f"{folder} has no history to give: {error.message}"
            hint = "use a git clone of the project, or take `history` out"
            raise UnavailableError(message, hint=hint, where=source.where) from None
        # Tracked files that were left out, such as the recipe, come from the commit instead.
        files = files | committed_files(self._store, checkout, files, when)
        layers = [("", files | dot_git_of(self._store, checkout, files))]
        for name in checkout.submodules:
            self._permit(GitSource(str(folder / name), where=source.where))
            paths = (path for path in files if path.startswith(f"{name}/"))
            inside = {path.removeprefix(f"{name}/"): files[path] for path in paths}
            layers.append((name, self._with_history(source, folder / name, inside, when)))
        return overlay(layers)

    def _mend(self, sources: Sequence[Source], listing: bytes) -> None:
        """Store lost blobs again, but keep the old listing, so that no new edit enters the run."""
        with self._repair_lock:
            list(self._as_steps_see_them([self._read(source) for source in sources]))
            add_blob(self._store, listing)

    def missing(self, sources: Sequence[Source]) -> list[Missing]:
        missing = []
        for source in sources:
            if isinstance(source, GitSource) and not source.is_local:
                label = f"{without_credentials(source.url)} at {source.ref}, if it is new"
                missing.append(Missing(label, None, is_certain=False))
            elif isinstance(source, UrlSource) and not is_downloaded(self._store, source):
                missing.append(Missing(file_name(source), None))
        return missing

    def pin_name(self, source: GitSource | UrlSource) -> str:
        """Return the source's name in a lock file, which has no address in it."""
        if isinstance(source, UrlSource):
            return f"{file_name(source)} ({source.sha256[:8]})"
        if source.is_local:
            return f"{os.path.relpath(source.url, self._folder)} at {source.ref}"
        address = without_credentials(source.url).rstrip("/")
        return f"{re.split('[/:]', address)[-1]} ({digest_of(address)[:8]}) at {source.ref}"

    def is_pinned(self, source: GitSource | UrlSource) -> bool:
        """Whether a lock pins this source. It must not keep the user's project at an old commit."""
        if isinstance(source, GitSource) and is_own(self._store, source, self._folder):
            return is_fixed_name(self._store, source)
        return True

    def notes(self, sources: Iterable[Source]) -> Iterator[str]:
        """Yield warnings that steps get less of a local checkout than its user may expect."""
        for source in sources:
            if not isinstance(source, UrlSource):
                with suppress(UnavailableError):  # reading the source reports it, if it matters
                    yield from self._notes_on(source)

    def _notes_on(self, source: FolderSource | GitSource) -> Iterator[str]:
        store = self._store
        if isinstance(source, GitSource):
            if leaves_out_edits(store, source, self._folder, self._leave_out):
                keys = f"path: {self._name(source)}" + (", history: true" if source.history else "")
                yield (
                    f"the source `{self.pin_name(source)}` is a commit, so your uncommitted edits "
                    f"are not built: to build them, write `source: {{{keys}}}`"
                )
        elif source.history and read_checkout(store, source.path).shallow:
            yield (
                f"the source `{self._name(source)}` is a shallow clone, so `git describe` may "
                "fail or give another version: run `git fetch --unshallow --tags`, or check "
                "out with `fetch-depth: 0`"
            )

    def _name(self, source: FolderSource | GitSource) -> str:
        if isinstance(source, FolderSource):
            return os.path.relpath(source.path, self._folder)
        if source.is_local:
            return os.path.relpath(Path(source.url, source.subdir), self._folder)
        return without_credentials(source.url)

    def _read(self, source: Source) -> _Layer:
        if isinstance(source, FolderSource):
            return self._read_folder(source)
        if isinstance(source, GitSource):
            return self._read_git(source)
        self._store.context.pins.answer("sources", self.pin_name(source), lambda: source.sha256)
        return _Layer(source, read_download(self._store, source), SourceOrigin(file_name(source)))

    def _read_folder(self, source: FolderSource) -> _Layer:
        store, name = self._store, self._name(source)
        found: list[Omission] = []
        tree = read_folder(store, source.path, self._leave_out, self._reads_all, found.append)
        for omission in found:
            self.omissions[str(source.into / omission.path.relative_to(source.path))] = omission
        try:
            checkout = read_checkout(store, source.path, self._leave_out)
            files = [path for path, entry in tree.items() if entry.kind != "folder"]
            origin = SourceOrigin(name, checkout.commit, has_edits(store, checkout, files))
            return _Layer(source, tree, origin, times.order_of_writing(tree, checkout.changed))
        except UnavailableError:
            return _Layer(source, tree, SourceOrigin(name), times.order_of_writing(tree, edited=()))

    def _read_git(self, source: GitSource) -> _Layer:
        store = self._store
        context = store.context
        pins = context.pins if self.is_pinned(source) else Pins(context.machine, LockInUse())

        def tags_of(repo: GitSource, history: GitHistory) -> str:
            return pins.answer("sources", f"the tags of {self.pin_name(repo)}", history.tags_now)

        commit = pins.answer("sources", self.pin_name(source), lambda: find_commit(store, source))
        tree = read_git(store, replace(source, ref=commit), self._permit, tags_of)
        return _Layer(source, tree, SourceOrigin(self._name(source), commit))


def _merge(layers: Iterable[tuple[Source, Tree]]) -> Tree:
    tree = overlay((source.into, files) for source, files in layers)
    for name, entry in tree.items():
        if entry.kind == "folder":  # a read-only original must not make the build fail
            tree[name] = entry._replace(mode=entry.mode | stat.S_IRWXU)
    return tree


def _has_history(source: Source) -> bool:
    return not isinstance(source, UrlSource) and source.history


def _has_own_times(source: Source) -> bool:
    """Whether its files keep their times: an archive's, or a commit's that git's index records."""
    return isinstance(source, UrlSource) or (isinstance(source, GitSource) and source.history)
