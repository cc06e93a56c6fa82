"""Take out of a passing change what it does not need, before it is built from clean."""

from collections.abc import Iterator

from cudabox.mend.candidates import Candidates
from cudabox.mend.changes import Edits, TriedChange
from cudabox.mend.edits import Edit, ToolchainEdit, keeps_toolchain
from cudabox.mend.loop import OutOfTriesError, Round
from cudabox.mend.patching.files import FileEdit
from cudabox.model.errors import Cancelled
from cudabox.model.versions import version_order
from cudabox.search.bisect.boundaries import next_probes
from cudabox.search.fix.tries import Tries, seconds_of

_MARGIN_FOR_A_PROOF = 1.25


def without_idle_edits(tries: Tries, change: TriedChange) -> TriedChange:
    """Try a change without each of its edits of build files, and drop those that do nothing."""
    for edit in tries.evidence.unjustified(change.edits):
        # Beside a try that passes, one error is enough to tell that the edit is needed.
        smaller = tries.check(_without(edit, change.edits), keeps_going=not change.meets_goal)
        if smaller and smaller.standing and edit in tries.evidence.unjustified(change.edits):
            change = smaller
    return change


class Reduction:
    """Finds the smallest part of a solution that still passes as a try."""

    def __init__(self, tries: Tries, solution: Round[Edit, TriedChange], base: Edits) -> None:
        """The edits of `base` are for other cells, and stay."""
        self._tries = tries
        self._solution = solution
        self._base = base
        self._best = solution.tried
        # Between them, the tries that led here have built all that a clean build does.
        builds = [tries.runner.start, *(each.tried for each in solution.history)]
        self._reserve = _MARGIN_FOR_A_PROOF * sum(seconds_of(each.trial) for each in builds)
        self.was_cut_short = False

    def smallest(self, whole: TriedChange) -> TriedChange:
        """`whole` is the latest result of the solution itself. No try is made twice."""
        self._best = without_idle_edits(self._tries, whole)
        try:
            self._take_the_nearest_toolkit(self._needed_edits(self._best.edits))
        except (OutOfTriesError, Cancelled):
            whole.work.store.context.stop.check()  # the user's own interruption
            self.was_cut_short = True
        return self._best

    def _needed_edits(self, edits: Edits) -> Edits:
        unported = tuple(each for each in edits if not self._is_asked_for(each))
        doubtful = edits
        if keeps_toolchain(edits):
            doubtful = tuple(e for e in unported if e not in self._seen_to_mend_a_compile())
        elif not self._base and unported != edits and self._is_enough(unported):
            edits = doubtful = unported  # under another toolchain, the source is right as it was
        for edit in doubtful:
            if self._is_enough(rest := _without(edit, edits)):
                edits = rest
        return edits

    def _is_asked_for(self, edit: Edit) -> bool:
        return (isinstance(edit, FileEdit) and edit.is_needed) or edit in self._base

    def _seen_to_mend_a_compile(self) -> Iterator[Edit]:
        """Yield each edit that took a compiler's error away alone. Dropping it costs a build."""
        for made in self._solution.history:
            assert made.before is not None
            said = made.before.tried.trial.record.diagnosis
            new = made.edits[len(made.before.edits) :]
            if len(new) == 1 and made.is_progress and said and said.phase == "compile":
                yield from new

    def _is_enough(self, edits: Edits) -> bool:
        """Put these edits in place of the best change, if they pass too."""
        change = self._tries.smaller(edits, self._reserve)
        if change is None or not change.meets_goal:
            return False
        self._best = change
        return True

    def _take_the_nearest_toolkit(self, edits: Edits) -> None:
        far = next((e for e in edits if isinstance(e, ToolchainEdit) and e.key == "cuda"), None)
        if far is None:
            return
        start = self._tries.runner.start
        here, there = version_order(start.trial.cell.text("cuda") or ""), far.version
        on_offer = Candidates(start.work, start.trial).toolkits_on_offer()
        row = [each for each in on_offer if min(here, there) < each.version < max(here, there)]
        row = row if there > here else row[::-1]
        results = {-1: False, len(row): True}
        # The toolkit before it most often tells that there is no nearer one.
        chosen = [len(row) - 1] if row else []
        while chosen:
            [at] = chosen
            results[at] = self._is_enough(tuple(row[at] if e is far else e for e in edits))
            chosen = next_probes(results)


def _without(edit: Edit, edits: Edits) -> Edits:
    return tuple(each for each in edits if each is not edit)
