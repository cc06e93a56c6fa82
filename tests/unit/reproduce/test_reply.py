"""What the reply asks, how long it gets, and when a compiler has read the reported file."""

import io
from dataclasses import replace
from types import SimpleNamespace

import pytest

from cudabox.analysis.diagnosis.diagnose import rules_with
from cudabox.logs.compiler_errors import compiler_errors
from cudabox.logs.log import Log
from cudabox.report.markdown_syntax import MOST_BYTES, size
from cudabox.report.reply import _with_relative_paths, reply
from cudabox.report.reproduction import question
from cudabox.reproduce.mending import _shows_file_was_read
from cudabox.reproduce.reading.reader import read_report
from cudabox.reproduce.reproduce import Reproduction

FAIR_TRY = SimpleNamespace(cuda="11.2.2", obstacle=None)


def undecided(doubt=None, text="CUDA 9.2\na.cu(1): error: no", **fields):
    report = read_report(io.BytesIO(text.encode()), "report", rules_with([]))
    return Reproduction(report, None, "it cannot be told", doubt=doubt, **fields)


@pytest.mark.parametrize(
    ("doubt", "asked"),
    [
        ("no-error", "all that it prints"),
        ("toolkit-unknown", "`nvcc --version`"),
        ("toolkit-unavailable", "also fail for you with CUDA 11.2.2?"),
        ("pytorch-unknown", "collect_env"),
        ("command-unknown", "Which commands"),
        ("needs-gpu", "`nvidia-smi`"),
        ("stopped-short", "cudabox capture"),
        (None, "cudabox capture"),
    ],
)
def test_one_question_is_asked_about_what_is_in_doubt(doubt, asked):
    said = question(undecided(doubt, deciding=FAIR_TRY))
    assert (asked in said, said.count("?")) == (True, 1)


def test_nothing_is_asked_that_the_reporter_has_told_or_cannot_help():
    found = undecided("toolkit-unknown", deciding=FAIR_TRY)
    assert question(replace(found, report=replace(found.report, is_capture=True))) is None
    assert question(replace(found, doubt="timed-out")) is None
    assert question(replace(found, doubt="our-fault", fault="no disk")) is None
    assert question(undecided("needs-gpu", "GPU: RTX 4090", deciding=FAIR_TRY)) is None


def test_a_long_reply_keeps_its_verdict_and_says_that_it_is_cut():
    text = reply(undecided(differences=("\U0001f600" * 900,) * 40))
    assert text.startswith("**Cannot tell**")
    assert size(text) <= MOST_BYTES
    assert text.endswith("left out for lack of room.\n")


@pytest.mark.parametrize(
    ("reported", "later", "was_read"),
    [
        ("a.cu(3): error: x", "a.cu(9): error: y", True),
        ("a.cu(3): error: x", "b.cu(9): error: y", False),
        ("a.cu:1:10: fatal error: THC/THC.h: No such file or directory", "a.cu(9): error: y", True),
        ("a.cpp:9:1: error: x", "a.cpp:1:10: fatal error: b.h: No such file or directory", False),
        ("a.cu:9:1: error: from the host compiler", "a.cu(2): error: y", False),
    ],
)
def test_only_some_errors_show_that_the_reported_file_was_read(reported, later, was_read):
    [old], [new] = (compiler_errors(Log(io.BytesIO(e.encode()))) for e in (reported, later))
    assert _shows_file_was_read(new, old) is was_read


@pytest.mark.parametrize(
    ("advice", "said"),
    [
        ("Add -I/work/include.", "Add -I./include (paths start at"),
        ("Add -I/work.", "Add -I. (paths start at"),
        ("It is in /work/a/b, so look", "It is in ./a/b, so look (paths start at"),
        ("Add -I/home/me/work/a or -I/workspace.", "Add -I/home/me/work/a or -I/workspace."),
    ],
)
def test_advice_has_no_path_of_the_sandbox(advice, said):
    assert _with_relative_paths(advice).startswith(said)


def test_whoever_shows_an_nvcc_is_not_told_to_install_one():
    text = "$ make\nmake: /opt/gone/bin/nvcc: No such file or directory\n"
    assert "Install the CUDA toolkit" in reply(undecided(text=text))
    assert "Install" not in reply(undecided(text=f"{text}$ which nvcc\n/opt/cuda/bin/nvcc\n"))
