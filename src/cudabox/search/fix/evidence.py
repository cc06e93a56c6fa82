"""For `cudabox fix`: track which edits of build files matter, so that a patch has no others."""

from collections.abc import Sequence

from cudabox.mend.changes import Edits, TriedChange
from cudabox.mend.edits import Edit
from cudabox.mend.loop import Proposal
from cudabox.mend.patching.proposals import file_edits_among


class Evidence:
    """An edit matters if two tries differ only by it, and the one that has it does better."""

    def __init__(self, start: TriedChange, trusted: Edits) -> None:
        """`trusted` are the edits that an earlier search has shown to matter."""
        self._trusted = set(trusted)
        self._latest_credit: set[Edit] = set()
        self._tries: dict[frozenset[Edit], TriedChange] = {frozenset(): start}

    def record(self, edits: Edits, tried: TriedChange) -> None:
        self._tries[frozenset(edits)] = tried

    def credit(self, proposals: Sequence[Proposal[Edit]]) -> None:
        """Trust the last proposal for each fault in a passing change, since that one fixed it.

        A guess, or a proposal with several edits, is not trusted: only further tries can tell.
        """
        last = {each.fault: each for each in proposals}.values()
        credited = {each.edits[0] for each in last if len(each.edits) == 1 and not each.is_guess}
        self._latest_credit = credited - self._trusted
        self._trusted |= credited

    def withdraw_credit(self) -> None:
        """Undo the latest `credit`, since that change failed in a clean build."""
        self._trusted -= self._latest_credit

    def unjustified(self, edits: Edits) -> Edits:
        """Return the file edits that no compiler error required and no try has shown to matter."""
        unasked = (each for each in file_edits_among(edits) if not each.is_needed)
        return tuple(e for e in unasked if e not in self._trusted and not self._matters(e))

    def _matters(self, edit: Edit) -> bool:
        return any(
            _does_better(tried, self._tries[edits - {edit}])
            for edits, tried in self._tries.items()
            if edit in edits and edits - {edit} in self._tries
        )


def _does_better(tried: TriedChange, other: TriedChange) -> bool:
    if tried.meets_goal:
        return not (other.meets_goal or other.trial.obstacle)
    with_edit, without_edit = tried.standing, other.standing
    if with_edit is None or without_edit is None or other.meets_goal:
        return False
    if with_edit.has_moved_on_from(without_edit):
        return True
    # A vanished error counts only if the build gets as far, since stopping early hides errors too.
    return with_edit.reach >= without_edit.reach and with_edit.differs_from(without_edit)
