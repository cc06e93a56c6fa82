"""Logs that are huge, repetitive or damaged, and patterns that never end."""

import io

import pytest
from failure_cases import all_cases
from hypothesis import given
from hypothesis import strategies as st
from mutations import spliced
from patience import patience

from cudabox.analysis.diagnosis.diagnose import diagnose, not_understood, rules_with
from cudabox.analysis.diagnosis.signature import signature
from cudabox.analysis.diagnosis.witness import Witness
from cudabox.logs.log import Log
from cudabox.model.errors import CudaboxError
from cudabox.model.record import KINDS
from cudabox.runner.step import log_search
from cudabox.runner.step.files import path_matches
from cudabox.runner.step.log_search import search_log

LOGS = [(case.folder / "log.txt").read_bytes() for case in all_cases()]
PIECES = [b"\n", b"\r", b"\0", b"\xff", b"'", b'"', b"\x1b[", b"\x1b]", b"9" * 5000, b" " * 50]


def log_of(text):
    return Log(io.BytesIO(text.encode()))


def rules_in(text, witness=None):
    return [each.diagnosis.rule for each in diagnose(log_of(text), rules_with([]), witness)]


@given(st.sampled_from(LOGS).flatmap(lambda log: spliced(log, PIECES)))
def test_a_damaged_log_is_diagnosed_with_its_own_words(content):
    with patience():
        log = Log(io.BytesIO(content))
        said = [each.diagnosis for each in diagnose(log, rules_with([]))] or [not_understood(log)]
        signature(log, rules_with([]))
    for each in said:
        assert each.kind in KINDS
        assert all(any(quote in line.text for line in log.lines) for quote in each.evidence)


@pytest.mark.parametrize("word", ["error ", "fatal", "lib", "CMake Error CUDA::a ", "clang"])
def test_no_rule_reads_a_line_again_from_each_repeat_of_a_word(word):
    line = word * (40_000 // len(word))  # forty times what a rule is ever shown
    with patience(3):
        worded = [rule for rule in rules_with([]) if not rule.ask.startswith("known-name")]
        matching = [rule.name for rule in worded if rule.match.search(line)]
    # That rule hands every error of CMake's to the table of providers.
    assert set(matching) <= {"package-not-found"}


def test_a_fault_is_found_after_long_lines_full_of_the_word_error():
    noise = "".join(f"{n} {'error ' * 600}\n" for n in range(100))
    assert rules_in(f"{noise}ld: cannot find -lcuda") == ["missing-at-link"]


def test_the_whole_log_is_not_searched_again_for_each_line():
    crashes = "".join(f"{n} Segmentation fault\n" for n in range(4000))
    with patience(5):
        assert rules_in(f"{crashes}in cupti") == []


def test_the_toolchain_is_asked_a_bounded_number_of_questions():
    class Counting(Witness):
        asked = 0

        def locate(self, name):
            self.asked += 1
            return []

    witness = Counting()
    noise = "".join(f"a.c:1:1: fatal error: h{n}.h: No such file\n" for n in range(1000))
    assert rules_in(f"{noise}ld: cannot find -lcuda", witness)[-1] == "missing-at-link"
    assert 0 < witness.asked <= 200


@pytest.mark.parametrize("before", [9_999, 10_000, 10_997, 11_000, 500_000])
def test_of_a_huge_log_the_start_the_suspects_and_the_end_are_kept(before):
    log = log_of("ok\n" * before + "it \x1b[31mfa\x1b[0mtal\n" + "ok\n" * 2010)
    suspect = range(max(before - 29, 10_001), before + 32 if before >= 10_000 else 0)
    end = range(before + 1712, before + 2012)
    assert [line.number for line in log.lines] == [*range(1, 10_001), *suspect, *end]


def test_a_search_sees_lines_and_any_bytes(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"\xff\r\nd\xc3\xa9j\xc3\xa0 42\r\nend")
    found = [search_log(log, pattern) for pattern in (r"^déjà \d+$", "^42", "^", "end$")]
    assert found == [True, False, True, True]
    log.write_text("42 and more")
    assert search_log(log, "^42")


def test_a_search_with_no_end_is_neither_a_match_nor_none(tmp_path, monkeypatch):
    monkeypatch.setattr(log_search, "SECONDS", 0.1)
    (tmp_path / "log").write_text("a" * 100 + "!")
    with pytest.raises(CudaboxError, match="given up"):
        search_log(tmp_path / "log", "(a+)+$")


def test_a_pattern_for_artifacts_may_have_many_stars():
    with patience():
        assert not path_matches("a/" * 40 + "b", ["**/" * 40 + "c"])
        assert path_matches("a/" * 40 + "b", ["**/" * 40 + "b"])


def test_gcc_is_not_blamed_for_the_header_of_another_library():
    line = '/usr/include/vision4/cuda/common.hpp(99): error: identifier "oldThing" is undefined'
    [found] = diagnose(log_of(f"nvcc -c a.cu\n{line}\n"), rules_with([]))
    assert (found.diagnosis.kind, found.diagnosis.confidence) == ("toolkit", "guess")
