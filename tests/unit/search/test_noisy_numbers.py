"""Bisecting a timing, against a simulated machine that is noisy and drifts."""

import random
from types import SimpleNamespace

import pytest

from cudabox.analysis.matrix.numbers import pooled
from cudabox.model.record import Metric
from cudabox.search.bisect.boundaries import gaps, next_probes
from cudabox.search.bisect.criterion import NoAnswerError
from cudabox.search.bisect.numbers import NoisyCriterion
from cudabox.search.bisect.probes import Probe
from cudabox.search.bisect.result import WantedMetric

ROW = [str(n) for n in range(16)]


class Machine:
    def __init__(self, seed, noise, slowdown):
        self.random, self.noise, self.slowdown = random.Random(seed), noise, slowdown
        self.speed, self.probes = 1.0, {}

    def time(self, point):
        self.speed *= 1.001
        hiccup = 1.5 if self.random.random() < 0.03 else 1
        value = self.speed * hiccup * self.random.gauss(1, self.noise)
        value *= 1 + self.slowdown * (int(point) >= 11)
        return Metric("ms", None, None, value, None, (value,))

    def run_interleaved(self, points, rounds):
        turns = [list(map(self.time, points)) for _ in range(rounds)]
        for point, samples in zip(points, zip(*turns, strict=True), strict=True):
            record = SimpleNamespace(metrics=[pooled(samples)], status="passed")
            self.probes[point] = Probe(SimpleNamespace(record=record))


def answer(machine):
    criterion = NoisyCriterion(machine, WantedMetric("ms"), repeat=1)
    try:
        criterion.check_ends(ROW[0], ROW[-1])
        while True:
            results = {int(each): criterion.result(each) for each in machine.probes}
            if not (chosen := next_probes(results)):
                break
            criterion.probe([ROW[n] for n in chosen])
        [gap] = gaps(results)
        return criterion.confirm(ROW[gap.left], ROW[gap.right]) and gap.right
    except NoAnswerError as ending:
        return ending.problem.partition(":")[0]


def test_a_slowdown_is_found_on_a_quiet_machine():
    assert {answer(Machine(seed, 0.01, 0.1)) for seed in range(50)} == {11}


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.2])
def test_no_innocent_version_is_named(noise):
    for slowdown, right in ((0, set()), (0.1, {11})):
        answers = {answer(Machine(seed, noise, slowdown)) for seed in range(100)}
        assert {each for each in answers if isinstance(each, int)} <= right


def test_it_says_which_it_is():
    assert answer(Machine(1, 0.005, 0)) == "no difference"
    assert answer(Machine(1, 0.2, 0.1)) == "too noisy to tell"
