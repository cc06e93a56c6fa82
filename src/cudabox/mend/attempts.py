"""What the tries of one search share: their own step cache, and the files that each has built."""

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
        self._held: dict[str, Any] = {}
        self.is_for_a_real_run = False  # which takes nothing from tries, and whose passes last

    def read(self, key: str) -> Any:
        held = None if self.is_for_a_real_run else self._held.get(key)
        fields = held or super().read(key)
        # A remembered failure stopped at its first error, and may not even happen again.
        return fields if fields and not fields["reason"] else None

    def write(self, node: Node, key: str, fields: Any) -> None:
        if node.step.fetch or (self.is_for_a_real_run and not fields["reason"]):
            super().write(node, key, fields)  # the step has run as it is written
        else:
            self._held[key] = fields

    def discard(self, key: str) -> None:
        self._held.pop(key, None)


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
        """With `may_be_its_proof`, a try that no earlier build fits runs as it is written."""
        self._may_continue = may_continue
        self._keeps_going = keeps_going
        self._may_be_its_proof = may_be_its_proof
        self.is_as_written = False
        self._tree = ""  # what the next step is given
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
        self._cache.is_for_a_real_run = self.is_as_written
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
        """Of the builds that still fit, take the one that leaves least to compile, or the latest.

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
