"""For `cudabox fix`: drop the edits that a passing change does not need, before its clean build."""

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

_PROOF_MARGIN = 1.25


def without_idle_edits(tries: Tries, change: TriedChange) -> TriedChange:
    """Try a change without each of its edits of build files, and drop those that do nothing."""
    for edit in tries.evidence.unjustified(change.edits):
        # If the change passes, one error shows that the edit is needed, so the build may stop.
        rest = _without(edit, change.edits)
        smaller = tries.try_required(rest, keeps_going=not change.meets_goal)
        if smaller and smaller.standing and edit in tries.evidence.unjustified(change.edits):
            change = smaller
    return change


class Reduction:
    """Finds the smallest part of a solution that still passes in an incremental build."""

    def __init__(self, tries: Tries, solution: Round[Edit, TriedChange], base: Edits) -> None:
        """The edits of `base` were made for other cells, and count as required."""
        self._tries = tries
        self._solution = solution
        self._base = base
        self._best = solution.tried
        # Estimate a clean build by the sum of the incremental builds that led to the solution.
        builds = [tries.runner.start, *(each.tried for each in solution.history)]
        self._proof_seconds = _PROOF_MARGIN * sum(seconds_of(each.trial) for each in builds)
        self.was_cut_short = False  # whether --tries or --time ended the reduction

    def smallest(self, whole: TriedChange) -> TriedChange:
        """Reduce `whole`, the solution's latest result. A repeated call reuses earlier tries."""
        self._best = without_idle_edits(self._tries, whole)
        try:
            self._bisect_to_nearest_toolkit(self._needed_edits(self._best.edits))
        except (OutOfTriesError, Cancelled):
            whole.work.store.context.stop.check()  # raises if it was Ctrl-C
            self.was_cut_short = True
        return self._best

    def _needed_edits(self, edits: Edits) -> Edits:
        optional = tuple(each for each in edits if not self._is_required(each))
        candidates = edits
        if keeps_toolchain(edits):
            candidates = tuple(e for e in optional if e not in self._edits_that_fixed_a_compile())
        elif not self._base and optional != edits and self._adopt_if_passing(optional):
            edits = candidates = optional  # the other toolchain needs none of the source ports
        for edit in candidates:
            if self._adopt_if_passing(rest := _without(edit, edits)):
                edits = rest
        return edits

    def _is_required(self, edit: Edit) -> bool:
        return (isinstance(edit, FileEdit) and edit.is_needed) or edit in self._base

    def _edits_that_fixed_a_compile(self) -> Iterator[Edit]:
        """Yield each edit that alone removed a compile error. Retesting it would waste a build."""
        for round_ in self._solution.history:
            assert round_.before is not None
            diagnosis = round_.before.tried.trial.record.diagnosis
            new = round_.edits[len(round_.before.edits) :]
            if len(new) == 1 and round_.is_progress and diagnosis and diagnosis.phase == "compile":
                yield from new

    def _adopt_if_passing(self, edits: Edits) -> bool:
        """Put these edits in place of the best change, if they pass too."""
        change = self._tries.try_smaller(edits, self._proof_seconds)
        if change is None or not change.meets_goal:
            return False
        self._best = change
        return True

    def _bisect_to_nearest_toolkit(self, edits: Edits) -> None:
        """If the fix changes the CUDA version, find the nearest version that also passes."""
        change = next((e for e in edits if isinstance(e, ToolchainEdit) and e.key == "cuda"), None)
        if change is None:
            return
        start = self._tries.runner.start
        original, passing = version_order(start.trial.cell.text("cuda") or ""), change.version
        on_offer = Candidates(start.work, start.trial).toolkits_on_offer()
        low, high = sorted((original, passing))
        row = [each for each in on_offer if low < each.version < high]
        row = row if passing > original else row[::-1]
        results = {-1: False, len(row): True}  # the original fails, and the fix's version passes
        # Start next to the passing version: if that fails, as it often does, the search is over.
        chosen = [len(row) - 1] if row else []
        while chosen:
            [index] = chosen
            nearer = tuple(row[index] if each is change else each for each in edits)
            results[index] = self._adopt_if_passing(nearer)
            chosen = next_probes(results)


def _without(edit: Edit, edits: Edits) -> Edits:
    return tuple(each for each in edits if each is not edit)
