"""The loop of `init`, `fix` and `repro`: run, read the faults, choose remedies, edit, run again.

It knows nothing of recipes or sandboxes. A command says how edits are tried, and which sources
propose them.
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
    """How a try that misses the goal has done."""

    faults: frozenset[Hashable]
    reach: tuple[int, int]  # how many steps passed, and how far the next one came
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
        """None if it tells nothing about the project."""


EditT = TypeVar("EditT", bound=Hashable)
TriedT = TypeVar("TriedT", bound=Tried)


@dataclass(frozen=True)
class Proposal(Generic[EditT]):
    """Edits that may mend a fault."""

    edits: tuple[EditT, ...]
    why: str
    # Which fault it is for. The best proposals for different faults go into one try.
    fault: Hashable = None
    cost: int = 0  # the lowest is tried first
    is_sure: bool = False  # the build has asked for just this
    is_guess: bool = False  # only the kind of the failure suggests it
    is_workaround: bool = False  # it takes another version of a part of the toolchain
    # Proposals with the same remedy are ways to get one thing into the build.
    remedy: Hashable = None
    # Compilers stop at a limit, and one error hides others, so the same faults may be other places.
    has_rounds: bool = False


@dataclass(frozen=True)
class Round(Generic[EditT, TriedT]):
    """One try, and the way to it."""

    tried: TriedT
    edits: tuple[EditT, ...] = ()  # all that it has
    added: tuple[Proposal[EditT], ...] = ()  # to those of the round before
    before: "Round[EditT, TriedT] | None" = None

    @property
    def history(self) -> list["Round[EditT, TriedT]"]:
        """The rounds that led from the start to this one, which is the last."""
        return [*self.before.history, self] if self.before else []

    @property
    def proposals(self) -> list[Proposal[EditT]]:
        """All that it has of edits, with their reasons."""
        return [proposal for each in self.history for proposal in each.added]

    @property
    def is_progress(self) -> bool:
        now, then = self.tried.standing, self.before.tried.standing if self.before else None
        if self.tried.meets_goal or then is None:
            return True
        if now is None:
            return False
        if now.is_better_than(then):
            return True
        # A remedy often takes a fault away and shows those that were behind it.
        if all(each.is_sure for each in self.added):
            return now.differs_from(then)
        is_firm = not any(each.is_guess or each.is_workaround for each in self.added)
        return is_firm and now.has_moved_on_from(then)

    @property
    def gains(self) -> int:
        return sum(each.is_progress for each in self.history)


@dataclass(frozen=True)
class Outcome(Generic[EditT, TriedT]):
    best: Round[EditT, TriedT]  # that met the goal, or else got furthest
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
        """`run` tries edits. It returns None for those that make no sense.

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
        self._followed: list[Round[EditT, TriedT]] = []
        self._useless: set[tuple[Hashable, Hashable]] = set()  # pairs of a remedy and a fault

    def converge(self, start: TriedT, edits: tuple[EditT, ...] = ()) -> Outcome[EditT, TriedT]:
        """Go on from a try, which has these edits, until one meets the goal or nothing is left."""
        try:
            solution, is_out_of_budget = next(self.solutions(start, edits), None), False
        except (OutOfTriesError, Cancelled):
            solution, is_out_of_budget = None, True
        return Outcome(solution or self.furthest or Round(start, edits), is_out_of_budget)

    def solutions(
        self, start: TriedT, edits: tuple[EditT, ...] = ()
    ) -> Iterator[Round[EditT, TriedT]]:
        """Yield each round that meets the goal. Nothing is run while the caller has its turn."""
        first = Round(self._proved(start), edits)
        for each in itertools.chain([first], iter(self._next_round, None)):
            if each.tried.meets_goal:
                yield each
            else:
                self.go_on_from(each)

    def go_on_from(self, made: Round[EditT, TriedT]) -> None:
        """Plan the tries after a round that missed the goal, or a solution that was refuted."""
        self._learn_from(made)
        if self._is_news(made):
            self._follow(made)
        elif made.added and all(each.has_rounds for each in made.added):
            for proposal in (each for each in self._proposals_for(made) if each.has_rounds):
                self._enqueue((proposal,), made)

    @property
    def furthest(self) -> Round[EditT, TriedT] | None:
        """The round that has come nearest to the goal without meeting it."""

        def rank(each: Round[EditT, TriedT]) -> tuple[int, ...]:
            assert each.tried.standing is not None
            steps, phase = each.tried.standing.reach
            return steps, each.gains, phase, -len(each.tried.standing.faults)

        return max((each for each in self._followed if each.is_progress), key=rank, default=None)

    def _next_round(self) -> Round[EditT, TriedT] | None:
        while self._queue:
            queued = heapq.heappop(self._queue)
            added, before = queued.proposals, queued.after
            if any((each.remedy, each.fault) in self._useless for each in added):
                continue
            new = (edit for each in added for edit in each.edits if edit not in before.edits)
            edits = (*before.edits, *dict.fromkeys(new))
            if (tried := self._run(edits)) is not None:
                made = Round(self._proved(tried), edits, added, before)
                self._on_round(made)
                return made
        return None

    def _proved(self, tried: TriedT) -> TriedT:
        return self._prove(tried) if tried.meets_goal else tried

    def _is_news(self, made: Round[EditT, TriedT]) -> bool:
        now = made.tried.standing
        if now is None or any(now == each.tried.standing for each in self._followed):
            return False
        then = made.before.tried.standing if made.before else None
        return then is None or now.differs_from(then)

    def _learn_from(self, made: Round[EditT, TriedT]) -> None:
        """Give up a remedy that got to the failing command and did not help there."""
        now, then = made.tried.standing, made.before.tried.standing if made.before else None
        if now and then and now.is_better_than(then) and any(e.has_rounds for e in made.added):
            # Other remedies for the faults that are left are proposed again, on top of this one.
            self._queue = sorted(
                e for e in self._queue if e.after is not made.before or e.proposals[0].is_workaround
            )
        if now is None or then is None or made.is_progress:
            return
        for each in (each for each in made.added if each.remedy is not None):
            if now.differs_from(then):
                # It arrived, since the errors are others. Only a guess is then taken to be wrong.
                is_useless = each.is_guess and now.reach == then.reach
            else:
                is_useless = self._has_reached(each, made.tried)
            if is_useless:
                self._useless.add((each.remedy, each.fault))

    def _follow(self, made: Round[EditT, TriedT]) -> None:
        self._followed.append(made)
        if sum(not each.is_sure for each in made.proposals) >= _MOST_UNSURE_PROPOSALS:
            return
        proposals = self._proposals_for(made)
        if (together := _best_for_each_fault([e for e in proposals if not e.has_rounds]))[1:]:
            self._enqueue(together, made)
        for each in proposals:
            self._enqueue((each,), made)

    def _proposals_for(self, made: Round[EditT, TriedT]) -> list[Proposal[EditT]]:
        return [
            each
            for source in self._sources
            for each in source(made.tried)
            if self._allows(each)
            and not set(each.edits) <= set(made.edits)
            and (made.is_progress or not each.is_guess)  # a guess on a guess leads nowhere
        ]

    def _enqueue(self, added: tuple[Proposal[EditT], ...], after: Round[EditT, TriedT]) -> None:
        """Workarounds come last, and guesses before them. Progress is followed up first."""
        whole = [*after.proposals, *added]
        cheapest = min(each.cost for each in added)
        priority = (
            any(each.is_workaround for each in whole),
            any(each.is_guess for each in whole),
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
