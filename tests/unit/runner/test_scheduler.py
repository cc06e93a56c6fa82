"""The order of steps, with stand-ins for toolchains and sandboxes."""

import threading
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from support import open_store

from cudabox.model.errors import UsageError
from cudabox.model.recipe import Step
from cudabox.runner import scheduler
from cudabox.runner.memory import Memory
from cudabox.runner.plan.tree import Node, Root


def run_builds(cache, count, jobs, prepare, results, one_first=False, **options):
    """One toolchain and one step for each cell. Returns the cells in the order of their start."""
    roots = [
        Root([n], {n: Node([n], step=Step("build", "make", ""))}, toolchain=None, sources=())
        for n in range(count)
    ]
    steps, gpus = MagicMock(), MagicMock()
    steps.cached.return_value = gpus.obstacle.return_value = None
    steps.run.return_value.after = None
    steps.engine.memory, steps.engine.limits.memory = 1 << 40, None
    allotment = scheduler.Allotment(jobs, Memory.of(steps.engine))
    with open_store(cache, jobs=jobs) as steps.store:
        walker = scheduler.Scheduler(steps, gpus, results, allotment, one_first, **options)
        walker.walk(SimpleNamespace(roots=roots), prepare)
    results.error.assert_not_called()
    results.jobs = {call.args[0].cells[0]: call.args[2] for call in steps.run.call_args_list}
    return [call.args[0].cells[0] for call in results.started.call_args_list]


def first_waits_for(event):
    def prepare(root):
        assert root.cells != [0] or event.wait(60)
        return MagicMock()

    return prepare


def test_toolchains_that_are_ready_together_go_in_the_recipes_order(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "_SAME_TIME_SECONDS", 60)
    results, is_held_back = MagicMock(), threading.Event()
    results.save_if_due.side_effect = lambda: results.prepared.called and is_held_back.set()
    assert run_builds(tmp_path, 2, 1, first_waits_for(is_held_back), results) == [0, 1]


def test_a_slow_toolchain_keeps_no_other_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "_SAME_TIME_SECONDS", 0.01)
    results, has_started = MagicMock(), threading.Event()
    results.started.side_effect = lambda node: has_started.set()
    assert run_builds(tmp_path, 2, 1, first_waits_for(has_started), results) == [1, 0]


def test_a_free_slot_is_offered_only_when_all_toolchains_are_ready(tmp_path):
    results, has_started, ready = MagicMock(), threading.Event(), set()
    results.started.side_effect = lambda node: has_started.set()

    def on_free_slot():
        ready.add(results.prepared.call_count)

    run_builds(tmp_path, 2, 3, first_waits_for(has_started), results, on_free_slot=on_free_slot)
    assert ready == {2}


@pytest.mark.parametrize(("one_first", "jobs"), [(False, 1), (True, 2)])
def test_the_toolchain_that_fills_the_compiler_cache_gets_all_cores(tmp_path, one_first, jobs):
    results, has_started = MagicMock(), threading.Event()
    results.started.side_effect = lambda node: has_started.set()
    first, *_ = run_builds(tmp_path, 4, 2, first_waits_for(has_started), results, one_first)
    assert results.jobs[first] == jobs


def test_an_error_leaves_no_stop_behind_that_would_pass_for_a_deadline(tmp_path):
    steps, prepare = MagicMock(), MagicMock(side_effect=UsageError("no such recipe"))
    plan = SimpleNamespace(roots=[Root([0], {}, toolchain=None, sources=())])
    with open_store(tmp_path) as steps.store:
        walker = scheduler.Scheduler(steps, steps, MagicMock(), MagicMock(), False)
        with pytest.raises(UsageError):
            walker.walk(plan, prepare)
        assert not steps.store.context.stop.requested
