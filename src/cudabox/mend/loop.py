"""The search loop of `init`, `fix` and `repro`: run, read the faults, edit, and run again.

It is a best-first search over sets of edits. A *fault* is one error in a log. Each try that changes
the faults gets proposals, which join a priority queue. The loop knows nothing of recipes or
sandboxes: the command supplies the functions that propose edits and try them.
"""

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from cudabox.model.errors import Cancelled


class OutOfTriesError(Exception):
    """Raised in place of a try for which the budget has no room."""


@dataclass(frozen=True)
class Standing:
    """How far a try that misses the goal has got."""

    faults: frozenset[Hashable]
    reach: tuple[int, int]  # how many steps passed, and the phase in which the next one failed
    is_in_the_source: bool = False  # its faults are in files, and not in a command

    def is_better_than(self, other: "Standing") -> bool:
        """Tell whether the build gets further, or as far with only some of the same faults."""
        if self.reach == other.reach:
            return self.faults < other.faults
        return self.reach > other.reach

    def differs_from(self, earlier: "Standing") -> bool:
        """Tell whether a fault is gone or the build gets further. New faults alone do not count."""
        return self.reach > earlier.reach or bool(earlier.faults - self.faults)

    def has_moved_on_from(self, earlier: "Standing") -> bool:
        """Tell whether all the earlier faults are gone, and the build stops in other code."""
        is_as_far = self.reach[0] >= earlier.reach[0]
        return is_as_far and self.is_in_the_source and self.faults.isdisjoint(earlier.faults)


class Tried(Protocol):
    @property
    def meets_goal(self) -> bool: ...

    @property
    def standing(self) -> Standing | None:
        """None if the try is inconclusive."""


EditT = TypeVar("EditT", bound=Hashable)
TriedT = TypeVar("TriedT", bound=Tried)


@dataclass(frozen=True)
class Proposal(Generic[EditT]):
    """Edits that may mend a fault."""

    edits: tuple[EditT, ...]
    why: str
    # The fault that it is for. The best proposals for different faults are also tried together.
    fault: Hashable = None
    cost: int = 0  # the lowest is tried first
    is_sure: bool = False  # the build's error calls for exactly these edits
    is_guess: bool = False  # only the kind of the failure suggests it
    is_workaround: bool = False  # it takes another version of a part of the toolchain
    # Proposals with the same remedy are ways to get one thing into the build.
    remedy: Hashable = None
    # Propose it again even if the faults look the same: compilers report only the first few places.
    has_rounds: bool = False


@dataclass(frozen=True)
class Round(Generic[EditT, TriedT]):
    """One try, with the chain of rounds that led to it."""

    tried: TriedT
    edits: tuple[EditT, ...] = ()  # all edits of the try
    added: tuple[Proposal[EditT], ...] = ()  # the proposals that are new since the round `before`
    before: "Round[EditT, TriedT] | None" = None

    @property
    def history(self) -> list["Round[EditT, TriedT]"]:
        """The rounds that led from the start to this one, which is the last."""
        return [*self.before.history, self] if self.before else []

    @property
    def proposals(self) -> list[Proposal[EditT]]:
        """The proposals of this round and of all those that led to it."""
        return [proposal for each in self.history for proposal in each.added]

    @property
    def previous_standing(self) -> Standing | None:
        return self.before.tried.standing if self.before else None

    @property
    def is_progress(self) -> bool:
        now, previous = self.tried.standing, self.previous_standing
        if self.tried.meets_goal or previous is None:
            return True
        if now is None:
            return False
        if now.is_better_than(previous):
            return True
        # A remedy often removes one fault and uncovers others, which still counts as progress.
        if all(each.is_sure for each in self.added):
            return now.differs_from(previous)
        is_diagnosed = not any(each.is_guess or each.is_workaround for each in self.added)
        return is_diagnosed and now.has_moved_on_from(previous)

    @property
    def gains(self) -> int:
        return sum(each.is_progress for each in self.history)


@dataclass(frozen=True)
class Outcome(Generic[EditT, TriedT]):
    best: Round[EditT, TriedT]  # the round that met the goal, or else got furthest
    is_out_of_budget: bool


@dataclass(order=True)
class _Queued(Generic[EditT, TriedT]):
    priority: tuple[int, ...]
    proposals: tuple[Proposal[EditT], ...] = field(compare=False)
    after: Round[EditT, TriedT] = field(compare=False)


_MOST_UNSURE_PROPOSALS = 8  # in one change


class Loop(Generic[EditT, TriedT]):
    def __init__(
        self,
        run: Callable[[tuple[EditT, ...]], TriedT | None],
        sources: Sequence[Callable[[TriedT], Iterable[Proposal[EditT]]]],
        *,
        allows: Callable[[Proposal[EditT]], bool] = lambda _: True,
        has_reached: Callable[[Proposal[EditT], TriedT], bool] = lambda _proposal, _tried: False,
        prove: Callable[[TriedT], TriedT] = lambda tried: tried,
        on_round: Callable[[Round[EditT, TriedT]], None] = lambda _: None,
    ) -> None:
        """`run` tries edits, and returns None if they cannot be applied.

        Each of `sources` proposes edits for a try that missed the goal, the likeliest first.
        `has_reached` tells whether a try shows a proposal in the command that failed. `prove`
        runs a try that met the goal again, from clean, and only that result counts.
        """
        self._run = run
        self._sources = sources
        self._allows = allows
        self._has_reached = has_reached
        self._prove = prove
        self._on_round = on_round
        self._queue: list[_Queued[EditT, TriedT]] = []
        self._order = itertools.count()
        self._expanded: list[Round[EditT, TriedT]] = []
        self._useless: set[tuple[Hashable, Hashable]] = set()  # pairs of a remedy and a fault

    def converge(self, start: TriedT) -> Outcome[EditT, TriedT]:
        """Search from this try, until one meets the goal or no proposal remains."""
        try:
            solution, is_out_of_budget = next(self.solutions(start), None), False
        except (OutOfTriesError, Cancelled):
            solution, is_out_of_budget = None, True
        return Outcome(solution or self.furthest or Round(start), is_out_of_budget)

    def solutions(
        self, start: TriedT, edits: tuple[EditT, ...] = ()
    ) -> Iterator[Round[EditT, TriedT]]:
        """Yield each round that meets the goal. Nothing runs until the caller asks for the next."""
        first = Round(self._proved(start), edits)
        for each in itertools.chain([first], iter(self._next_round, None)):
            if each.tried.meets_goal:
                yield each
            else:
                self.go_on_from(each)

    def go_on_from(self, round_: Round[EditT, TriedT]) -> None:
        """Plan the tries after a round that missed the goal, or a solution that was refuted."""
        self._learn_from(round_)
        if self._is_new_state(round_):
            self._expand(round_)
        elif round_.added and all(each.has_rounds for each in round_.added):
            for proposal in (each for each in self._proposals_for(round_) if each.has_rounds):
                self._enqueue((proposal,), round_)

    @property
    def furthest(self) -> Round[EditT, TriedT] | None:
        """The round that has come nearest to the goal without meeting it."""

        def rank(each: Round[EditT, TriedT]) -> tuple[int, ...]:
            assert each.tried.standing is not None
            steps, phase = each.tried.standing.reach
            return steps, each.gains, phase, -len(each.tried.standing.faults)

        return max((each for each in self._expanded if each.is_progress), key=rank, default=None)

    def _next_round(self) -> Round[EditT, TriedT] | None:
        while self._queue:
            queued = heapq.heappop(self._queue)
            added, before = queued.proposals, queued.after
            if any((each.remedy, each.fault) in self._useless for each in added):
                continue
            new = (edit for each in added for edit in each.edits if edit not in before.edits)
            edits = (*before.edits, *dict.fromkeys(new))
            if (tried := self._run(edits)) is not None:
                round_ = Round(self._proved(tried), edits, added, before)
                self._on_round(round_)
                return round_
        return None

    def _proved(self, tried: TriedT) -> TriedT:
        return self._prove(tried) if tried.meets_goal else tried

    def _is_new_state(self, round_: Round[EditT, TriedT]) -> bool:
        """Tell whether a round has removed a fault or got further, unlike any round before it."""
        now = round_.tried.standing
        if now is None or any(now == each.tried.standing for each in self._expanded):
            return False
        previous = round_.previous_standing
        return previous is None or now.differs_from(previous)

    def _learn_from(self, round_: Round[EditT, TriedT]) -> None:
        """Drop the queued proposals that this round has superseded or shown to be useless."""
        now, previous = round_.tried.standing, round_.previous_standing
        is_better = now and previous and now.is_better_than(previous)
        if is_better and any(each.has_rounds for each in round_.added):
            # Drop this round's siblings: they are proposed again on top of it, if still needed.
            self._queue = sorted(
                e
                for e in self._queue
                if e.after is not round_.before or e.proposals[0].is_workaround
            )
        if now is None or previous is None or round_.is_progress:
            return
        for each in (each for each in round_.added if each.remedy is not None):
            if now.differs_from(previous):
                # The errors changed, so the remedy had an effect. Give it up only if it is a guess.
                is_useless = each.is_guess and now.reach == previous.reach
            else:
                is_useless = self._has_reached(each, round_.tried)
            if is_useless:
                self._useless.add((each.remedy, each.fault))

    def _expand(self, round_: Round[EditT, TriedT]) -> None:
        self._expanded.append(round_)
        if sum(not each.is_sure for each in round_.proposals) >= _MOST_UNSURE_PROPOSALS:
            return
        proposals = self._proposals_for(round_)
        together = _best_for_each_fault([each for each in proposals if not each.has_rounds])
        if len(together) > 1:
            self._enqueue(together, round_)
        for each in proposals:
            self._enqueue((each,), round_)

    def _proposals_for(self, round_: Round[EditT, TriedT]) -> list[Proposal[EditT]]:
        return [
            each
            for source in self._sources
            for each in source(round_.tried)
            if self._allows(each)
            and not set(each.edits) <= set(round_.edits)
            and (round_.is_progress or not each.is_guess)  # a guess on a guess leads nowhere
        ]

    def _enqueue(self, added: tuple[Proposal[EditT], ...], after: Round[EditT, TriedT]) -> None:
        """Queue a try. Guesses come late and workarounds last; otherwise follow progress first."""
        all_proposals = [*after.proposals, *added]
        cheapest = min(each.cost for each in added)
        priority = (
            any(each.is_workaround for each in all_proposals),
            any(each.is_guess for each in all_proposals),
            -after.gains,
            max([cheapest, *(each.cost for each in after.proposals if not after.is_progress)]),
            -len(after.edits),
            next(self._order),
        )
        heapq.heappush(self._queue, _Queued(priority, added, after))


def _best_for_each_fault(proposals: Sequence[Proposal[EditT]]) -> tuple[Proposal[EditT], ...]:
    best: dict[Hashable, Proposal[EditT]] = {}
    for each in sorted(proposals, key=lambda proposal: proposal.cost):
        is_new = all(each.edits != other.edits for other in best.values())
        if each.fault is not None and is_new and not (each.is_guess or each.is_workaround):
            best.setdefault(each.fault, each)
    return tuple(best.values())
