"""A pattern that is compiled late finds what it would have found anyway."""

import random
import re
from pathlib import Path

import pytest

from cudabox.analysis.diagnosis.traits import _built_in_rules
from cudabox.logs.entities import vocabulary
from cudabox.logs.log import Log
from cudabox.logs.patterns import LazyPattern

REPORTS = Path(__file__).parents[2] / "logs/reports"
# Each with a text that it matches, or with a number of times that it allows.
ATOMS = {"a": "a", "B": "B", " ": " ", ".": "z", "]": "]", "{x}": "{x}", r"\d": "7", r"\x41": "A"}
ATOMS |= {r"\|": "|", r"\(": "(", r"\\": "\\", "[a|(]": "(", "[]a]": "]", r"[^\]]": "q"}
REPEATS = {"": 1, "?": 0, "*": 0, "*?": 2, "+": 2, "+?": 1, "{0,2}": 0, "{,1}": 0, "{2}": 2}


def pattern_and_text(chance, depth):
    alternatives = []
    for _ in range(chance.randint(1, 3)):
        pattern = text = ""
        for _ in range(chance.randint(1, 5)):
            atom, sample = chance.choice(list(ATOMS.items()))
            if depth and chance.random() < 0.2:
                inner, sample = pattern_and_text(chance, depth - 1)
                atom = f"({inner})"
            repeat = chance.choice(list(REPEATS)) if chance.random() < 0.4 else ""
            is_one_item = atom != "{x}"
            pattern += atom + (repeat if is_one_item else "")
            text += sample * (REPEATS[repeat] if is_one_item else 1)
        alternatives.append((pattern, text))
    return "|".join(pattern for pattern, _ in alternatives), chance.choice(alternatives)[1]


def test_no_text_that_matches_is_passed_over():
    chance = random.Random(0)
    for _ in range(1000):
        pattern, text = pattern_and_text(chance, depth=2)
        assert LazyPattern(pattern).search(text), (pattern, text)


@pytest.mark.parametrize("text", ["R\u0130SK", "r\u0131sk", "ri\u017fk", "ris\u212a"])
def test_letters_that_count_as_those_of_ascii(text):
    assert LazyPattern("(?i)risk").search(text)


def test_a_text_needs_all_plain_parts_of_one_alternative():
    pattern = LazyPattern(r"cannot (find|open) -l\w+|no such files?")
    assert pattern.may_match("ld: No such file")
    assert not pattern.may_match("cannot find such files")


def test_the_built_in_patterns_on_reported_logs():
    patterns = [rule["match"] for rule in _built_in_rules().values() if "match" in rule]
    for table in ("entities", "complaints", "forms", "statuses"):
        patterns += vocabulary()[table].values()
    logs = map(Log.read, sorted(REPORTS.glob("*/log.txt"))[::4])
    lines = {line.plain for log in logs for line in log.lines}
    assert len(lines) > 200
    for pattern in patterns:
        found = filter(re.compile(pattern).search, lines)
        assert all(map(LazyPattern(pattern).may_match, found)), pattern
