"""A step's number is its last match in all the output, whatever the log keeps."""

import random

import pytest

from cudabox.engine.interface import Exit
from cudabox.model.limits import Limits
from cudabox.model.recipe import Check, OwnMetric, Step
from cudabox.runner.step import output
from cudabox.runner.step.checks import StepJudge


@pytest.mark.parametrize("pattern", [r"(\d+) ms", r"^took (\d+)", r"(\d+)$", r"\Atook (\d+)"])
def test_windows_find_what_a_search_of_the_whole_finds(monkeypatch, pattern):
    monkeypatch.setattr(output, "_LONGEST_MATCH", 32)
    monkeypatch.setattr(output, "_WINDOW", 128)
    for chance in map(random.Random, range(200)):
        lines = [
            f"took {chance.randrange(10**6)}{chance.choice([' ms', ''])}"
            + "\n" * chance.randrange(1, 150)
            for _ in range(5)
        ]
        text, listener = "".join(lines), output.Listener(Check(), [OwnMetric("n", pattern)])
        for at in range(0, len(text), size := chance.randrange(1, 300)):
            listener.hear(text[at : at + size].encode())
        whole = [None, *(number for number, _ in output.numbers_in(pattern, text))]
        assert listener.last_number(pattern) == whole[-1]


def test_a_pattern_that_needs_the_whole_output_fails_at_the_limit(tmp_path):
    step = Step("a", "make", "", metrics=(OwnMetric("n", r"(?s)results.*took (\d+)"),))
    judge = StepJudge(step, Limits(log=1000))
    judge.listener.hear(bytes(1009))
    assert judge.verdict(Exit(0, 1, left_out=9), tmp_path)[1] == "log-limit"
