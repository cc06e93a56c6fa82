"""Hooks that make the tries of a search, such as `cudabox fix`, incremental.

A try continues from the files of an earlier build and keeps going after errors, so its result is
not the recipe's and must stay out of the real step cache. A "proof" is a clean run as written.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from cudabox.mend.continuing import Continuation, StepFiles
from cudabox.mend.staleness import Setup, what_is_stale
from cudabox.runner.plan.tree import Node, Root
from cudabox.runner.seams import RunHooks
from cudabox.runner.step.state import Outcome, State, StepCache
from cudabox.store.store import Store
from cudabox.store.trees import read_listing

_OBJECTS = (".o", ".obj", ".rlib")


class PrivateStepCache(StepCache):
    """Keeps the results of tries in memory, where no later run can take them for real ones."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._in_memory: dict[str, Any] = {}
        self.is_real_run = False  # such a run reads nothing of tries, and its passes are stored

    def read(self, key: str) -> Any:
        from_a_try = None if self.is_real_run else self._in_memory.get(key)
        fields = from_a_try or super().read(key)
        # Never reuse a failure: it stopped at its first error, and may not even happen again.
        return fields if fields and not fields["reason"] else None

    def write(self, node: Node, key: str, fields: Any) -> None:
        if node.step.fetch or (self.is_real_run and not fields["reason"]):
            super().write(node, key, fields)  # the step ran as written
        else:
            self._in_memory[key] = fields

    def discard(self, key: str) -> None:
        self._in_memory.pop(key, None)


@dataclass
class _Build:
    setup: Setup
    files: dict[str, StepFiles] = field(default_factory=dict)  # by the step's name


class Proving(RunHooks):
    """Runs steps as they are written, and notes the compiles and links that fail in them."""

    def starting_state(self, root: Root, state: State) -> State:
        return replace(state, watches_commands=True)


class Attempts(RunHooks):
    """Turns runs of one cell into tries. `start` comes before each run."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache = PrivateStepCache(store)
        self._builds: list[_Build] = []
        self.start(may_continue=False)

    def start(
        self, *, may_continue: bool, keeps_going: bool = True, may_be_its_proof: bool = False
    ) -> None:
        """Set up the next try. With `may_be_its_proof`, it runs as written if it starts clean."""
        self._may_continue = may_continue
        self._keeps_going = keeps_going
        self._may_be_its_proof = may_be_its_proof
        self.is_as_written = False
        self._tree = ""  # the next step's input
        self.continued_steps: set[str] = set()

    def forget_builds(self) -> None:
        self._builds.clear()
        self._cache = PrivateStepCache(self._store)

    def step_cache(self, store: Store) -> PrivateStepCache:
        return self._cache

    def starting_state(self, root: Root, state: State) -> State:
        setup = Setup(state.toolchain, state.tree, list(root.below()))
        continuation = self._best_continuation(setup) if self._may_continue else Continuation()
        self._builds.append(_Build(setup))
        self._tree = state.tree
        self.is_as_written = self._may_be_its_proof and not continuation.earlier
        self._cache.is_real_run = self.is_as_written
        how = replace(continuation, keeps_going=self._keeps_going, is_as_written=self.is_as_written)
        return replace(state, rehearsal=how, watches_commands=True)

    def step_finished(self, node: Node, outcome: Outcome) -> None:
        result, name = outcome.result, node.step.name
        if outcome.was_continued:
            self.continued_steps.add(name)
        if result.tree is None or result.only:
            return
        given, self._tree = self._tree, result.tree
        objects = len(self._objects(result.tree) - self._objects(given))
        # A step with `caches` keeps its own build, and one that compiles nothing gains nothing.
        if (objects or result.compiled_cuda) and not node.caches:
            files = StepFiles(given, result.tree, objects, result.compiled_cuda)
            self._builds[-1].files[name] = files

    def _objects(self, tree: str) -> set[str]:
        return {name for name in read_listing(self._store, tree) or () if name.endswith(_OBJECTS)}

    def _best_continuation(self, setup: Setup) -> Continuation:
        """Choose the reusable build with the most object files, the latest on a tie.

        A build of the same source goes first: one changed header may outdate every object.
        """

        def worth(build: _Build) -> tuple[bool, int]:
            objects = sum(each.objects for each in build.files.values())
            return build.setup.source == setup.source, objects

        latest_first = [build for build in reversed(self._builds) if build.files]
        for build in sorted(latest_first, key=worth, reverse=True):
            has_cuda = any(each.compiled_cuda is not False for each in build.files.values())
            if stale := what_is_stale(self._store, build.setup, setup, has_cuda_objects=has_cuda):
                return Continuation(build.files, stale)
        return Continuation()
