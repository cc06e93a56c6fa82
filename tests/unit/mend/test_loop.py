"""The loop's choices, on builds that are only a function from edits to faults."""

from dataclasses import dataclass, replace

from cudabox.mend.loop import Loop, OutOfTriesError, Proposal, Standing


@dataclass(frozen=True)
class Built:
    edits: tuple
    faults: frozenset
    phase: int = 0

    @property
    def meets_goal(self):
        return not self.faults

    @property
    def standing(self):
        return Standing(self.faults, (0, self.phase))


class Build:
    """`faults_with` gives the faults that a set of edits leaves, and `remedies` those of each."""

    def __init__(self, faults_with, remedies, most=30):
        self.faults_with = faults_with
        self.remedies = remedies
        self.most = most
        self.tried = []

    def run(self, edits):
        if len(self.tried) == self.most:
            raise OutOfTriesError
        self.tried.append("+".join(edits))
        return self.built(edits)

    def built(self, edits):
        return Built(edits, frozenset(self.faults_with(set(edits))))

    def propose(self, built):
        for fault in sorted(built.faults):
            yield from (replace(each, fault=fault) for each in self.remedies.get(fault, ()))

    def converge(self, **options):
        return Loop(self.run, [self.propose], **options).converge(self.built(()))


def edit(name, **traits):
    return Proposal((name,), f"why {name}", **traits)


def each_mends_its_own(faults):
    """The edit `a` mends the fault `A`."""
    return lambda edits: {each for each in faults if each.lower() not in edits}


def test_remedies_for_several_faults_go_into_one_try():
    build = Build(each_mends_its_own("ABC"), {each: [edit(each.lower())] for each in "ABC"})
    best = build.converge().best
    assert (build.tried, best.tried.meets_goal) == (["a+b+c"], True)
    assert [each.why for each in best.proposals] == ["why a", "why b", "why c"]


def test_one_harmful_remedy_does_not_spoil_the_others():
    def faults_with(edits):
        return {"A", "B", "X"} if "bad" in edits else each_mends_its_own("AB")(edits)

    build = Build(faults_with, {"A": [edit("a")], "B": [edit("bad"), edit("b")]})
    assert build.converge().best.edits == ("a", "b")


def test_faults_that_hide_one_another_take_a_try_each():
    remedies = {each: [edit(each.lower()), edit(f"other-{each}")] for each in "ABC"}
    build = Build(lambda edits: sorted(each_mends_its_own("ABC")(edits))[:1], remedies)
    assert build.converge().best.tried.meets_goal
    assert build.tried == ["a", "a+b", "a+b+c"]


def test_fewer_faults_are_progress_though_the_first_stays():
    build = Build(each_mends_its_own("AB"), {"B": [edit("useless"), edit("b")]})
    outcome = build.converge()
    assert (outcome.best.edits, outcome.best.tried.faults) == (("b",), {"A"})
    assert not outcome.is_out_of_budget


def test_a_build_that_gets_further_is_progress_with_any_number_of_faults():
    few, many = frozenset("A"), frozenset("BCD")
    assert Standing(many, (0, 2)).is_better_than(Standing(few, (0, 1)))
    assert not Standing(few, (0, 1)).is_better_than(Standing(many, (0, 2)))
    assert not Standing(few, (0, 1)).is_better_than(Standing(many, (0, 1)))


def test_what_the_build_asked_for_is_kept_though_it_shows_more_faults():
    def faults_with(edits):
        return "BC" if edits else "A"

    assert Build(faults_with, {"A": [edit("a", is_sure=True)]}).converge().best.edits == ("a",)
    assert Build(faults_with, {"A": [edit("a", is_guess=True)]}).converge().best.edits == ()


def test_a_build_has_moved_on_if_only_other_code_fails():
    before = Standing(frozenset("A"), (0, 4))
    assert Standing(frozenset("B"), (0, 3), is_in_the_source=True).has_moved_on_from(before)
    assert not Standing(frozenset("B"), (0, 2)).has_moved_on_from(before)
    assert not Standing(frozenset("AB"), (0, 3), is_in_the_source=True).has_moved_on_from(before)


def test_a_remedy_that_arrived_and_did_not_help_is_not_tried_in_other_ways():
    ways = [edit(variable, remedy="c++20") for variable in ("unread", "read", "x", "y")]
    build = Build(lambda _: "A", {"A": [*ways, edit("other", remedy="c++17")]})
    build.converge(has_reached=lambda proposal, _: proposal.edits == ("read",))
    assert build.tried == ["unread", "read", "other"]


def test_a_guess_that_only_changes_the_errors_is_not_tried_in_other_ways_or_built_on():
    ways = [edit(variable, remedy="c++20", is_guess=True) for variable in "xyz"]
    build = Build(lambda edits: "B" if edits else "A", {"A": ways, "B": [edit("b", is_guess=True)]})
    build.converge()
    assert build.tried == ["x"]


def test_the_least_invasive_comes_first_and_what_is_not_allowed_never():
    remedies = [
        edit("toolkit", is_workaround=True),
        edit("guess", is_guess=True),
        edit("barred"),
        edit("package", cost=1),
        edit("flag"),
    ]
    build = Build(lambda _: "A", {"A": remedies})
    build.converge(allows=lambda proposal: proposal.edits != ("barred",))
    assert build.tried == ["flag", "package", "guess", "toolkit"]


def test_a_change_that_fails_its_proof_is_no_answer_and_the_loop_goes_on_from_there():
    def prove(built):
        return built if "b" in built.edits else replace(built, faults=frozenset("B"))

    remedies = {"A": [edit("a")], "B": [edit("b")]}
    assert Build(each_mends_its_own("A"), remedies).converge(prove=prove).best.edits == ("a", "b")
    del remedies["B"]
    assert not Build(each_mends_its_own("A"), remedies).converge(prove=prove).best.tried.meets_goal


def test_the_best_try_outlasts_the_budget():
    build = Build(each_mends_its_own("AB"), {"A": [edit("a")], "B": [edit("x"), edit("y")]}, most=2)
    rounds = []
    outcome = build.converge(on_round=rounds.append)
    assert (outcome.is_out_of_budget, outcome.best.tried.faults) == (True, {"B"})
    assert len(rounds) == 2
