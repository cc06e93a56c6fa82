"""The order in which `init --try` spends its time."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from cudabox.commands import init_try
from cudabox.context.cancellation import Stop
from cudabox.mend.edits import ToolchainEdit


@pytest.mark.parametrize(
    ("seconds_each", "expected"),
    [(10, ["cmake", "make", "script", "sources"]), (30, ["cmake", "make", "sources"])],
)
def test_half_of_the_time_is_kept_for_simpler_ways(monkeypatch, seconds_each, expected):
    tried = []
    clock = SimpleNamespace(monotonic=lambda: len(tried) * seconds_each)
    monkeypatch.setattr(init_try, "time", clock)
    search = init_try.RecipeSearch(Mock(), Mock(seconds=100), Mock(), str)
    monkeypatch.setattr(search, "_try", lambda recipe: tried.append(recipe.draft.kind))
    kinds = ["cmake", "sources", "make", "script"]
    search._search(SimpleNamespace(draft=SimpleNamespace(kind=each)) for each in kinds)
    assert tried == expected


def test_a_build_that_does_not_end_leaves_time_for_nvcc_alone(monkeypatch):
    def build(recipe):
        while recipe.draft.kind == "make":
            stop.check()
            time.sleep(0.01)
        stop.check()
        built.append(recipe.draft.kind)
        return True

    stop, built = Stop(), []
    search = init_try.RecipeSearch(Mock(context=Mock(stop=stop)), Mock(seconds=4), Mock(), str)
    monkeypatch.setattr(search, "_start_and_mend", build)
    search._search(Mock(draft=Mock(kind=each, found=each)) for each in ("make", "sources"))
    assert built == ["sources"]
    assert search._obstacles == ["The time for make ran out. --time gives more."]


def test_a_try_that_is_not_started_is_not_told_as_a_build_that_was_cut_off(monkeypatch):
    def loop(run, *_, **__):
        with pytest.raises(init_try.OutOfTriesError):
            run((ToolchainEdit("gcc", "11"),))
        return Mock(converge=lambda _: Mock(is_out_of_budget=False))

    monkeypatch.setattr(init_try, "Loop", loop)
    search = init_try.RecipeSearch(Mock(), Mock(seconds=100), Mock(), str)
    search._trials, search._latest_start = Mock(), 0
    search._mend(Mock(recipe=Mock(draft=Mock(found="make"))), may_guess=True)
    assert search._obstacles == [
        "No time was left for another try of make (gcc: 11). --time gives more."
    ]
