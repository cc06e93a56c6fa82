"""Read a repository's commit graph, for `bisect` to walk."""

from contextlib import suppress

from cudabox.fetch.git.command import run_git
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import UnavailableError, UsageError
from cudabox.model.recipe import GitSource
from cudabox.store.store import Store


class History:
    def __init__(self, store: Store, source: GitSource) -> None:
        self._store = store
        self._label = without_credentials(source.url)
        self._folder = store.new_folder()
        if not source.is_local:
            store.context.require_network(f"the history of {self._label}")
        # Mirror a local checkout, so that its refs such as origin/main keep their meaning.
        options = ["--mirror", "--shared"] if source.is_local else ["--bare", "--filter=tree:0"]
        with store.context.observer.activity(f"reading the history of {self._label}"):
            self._git("clone", *options, "--", source.url, ".")

    def _git(self, *arguments: str) -> str:
        return run_git(self._store, self._folder, *arguments).strip()

    def commit(self, ref: str, where: str) -> str:
        try:
            return self._git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except UnavailableError:
            hint = self._hint("give a branch, a tag or a commit")
            raise UsageError(f"{self._label} has no `{ref}`", hint=hint, where=where) from None

    def _hint(self, otherwise: str) -> str:
        is_shallow = self._git("rev-parse", "--is-shallow-repository") == "true"
        return "this clone is shallow: run `git fetch --unshallow`" if is_shallow else otherwise

    def subject(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%s", commit)

    def parents(self, commit: str) -> list[str]:
        return self._git("rev-list", "-1", "--parents", commit).split()[1:]

    def fork_point(self, one: str, other: str) -> str | None:
        with suppress(UnavailableError):
            return self._git("merge-base", one, other)
        return None

    def path(self, start: str, end: str) -> list[str]:
        """List the commits from `start` back to the merge base, and from there on to `end`."""
        fork = self.fork_point(start, end)
        if fork is None:
            message = f"{start[:12]} and {end[:12]} have no history in common"
            raise UsageError(message, hint=self._hint("give two commits of one project"))
        return [*self._back_to(start, fork), fork, *reversed(self._back_to(end, fork))]

    def _back_to(self, commit: str, ancestor: str) -> list[str]:
        """List the commits down to an ancestor, excluding it. First parents are preferred."""
        listing = self._git("rev-list", "--parents", "--ancestry-path", f"{ancestor}..{commit}")
        parents = {words[0]: words[1:] for words in map(str.split, listing.splitlines())}
        commits = []
        while commit != ancestor:
            commits.append(commit)
            commit = next(each for each in parents[commit] if each in parents or each == ancestor)
        return commits
