"""Which edits of build files the tries of a search have shown to matter."""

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
        """Take the proposals of a change that has passed. The last for each fault has mended it.

        If that was a guess or had several edits, only further tries can tell which of them did.
        """
        last = {each.fault: each for each in proposals}.values()
        alone = {each.edits[0] for each in last if len(each.edits) == 1 and not each.is_guess}
        self._latest_credit = alone - self._trusted
        self._trusted |= alone

    def withdraw_credit(self) -> None:
        """Undo the latest `credit`, since that change did not pass from clean."""
        self._trusted -= self._latest_credit

    def unjustified(self, edits: Edits) -> Edits:
        """Return the edits of files that no compiler has asked for and no try has borne out."""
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
    now, then = tried.standing, other.standing
    if now is None or then is None or other.meets_goal:
        return False
    if now.has_moved_on_from(then):
        return True
    # Errors also vanish from a build that stops earlier.
    return now.reach >= then.reach and now.differs_from(then)
