"""What the reply asks, how long it gets, and when a compiler has read the reported file."""

import io
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from cudabox.analysis.diagnosis.diagnose import rules_with
from cudabox.logs.compiler_errors import compiler_errors
from cudabox.logs.log import Log
from cudabox.mend.edits import Setting, TextEdit
from cudabox.model.supplies import TOOLS_HOME
from cudabox.project.draft import DraftStep, RecipeDraft
from cudabox.report.markdown_syntax import MOST_BYTES, size
from cudabox.report.reply import _usual_advice, _with_relative_paths, reply
from cudabox.report.reproduction import question, script_lines
from cudabox.reproduce.builds import Build
from cudabox.reproduce.failures import errors_of_failed_command, find_again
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


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("configure: error: CUDA toolkit path not found", True),
        ("configure: error: BLAS toolkit path not found", False),
        ("configure: error: path not found", False),
    ],
)
def test_only_the_quoted_part_of_a_sentence_is_the_error(printed, is_same):
    text = 'The script ends with "error CUDA toolkit path not found". I have set all that it needs.'
    log = Log(io.BytesIO(printed.encode()))
    errors = errors_of_failed_command(log, 1, rules_with([]))
    assert bool(find_again(undecided(text=text).report.error, errors, log, 1)) is is_same


def test_a_system_that_may_be_anothers_is_not_said_to_be_unnamed():
    report = undecided(text="Hello.\nIt works on Fedora.").report
    assert "operating system on line 2" in report.why_unknown("operating system", "os")
    assert report.why_unknown("host compiler", "gcc") == "the report names no host compiler"


def test_a_toolkit_that_cannot_have_the_error_is_questioned():
    error = 'a.cu(1): error: identifier "cudaThreadSynchronize" is undefined'
    asked = question(undecided(text=f"CUDA 12.4\n{error}", deciding=FAIR_TRY))
    assert "should not occur with CUDA 12.4" in asked
    assert "`nvcc --version`" in asked
    assert "should not" not in question(undecided(text=f"CUDA 13.0\n{error}", deciding=FAIR_TRY))


def test_the_commands_are_shown_as_edited_and_without_the_sandboxs_own_steps():
    steps = [DraftStep("samples-headers", ["cd /s"]), DraftStep("build", ["nvcc -std=c++20 a.cu"])]
    draft = SimpleNamespace(build=Build(RecipeDraft("sources", "", (), steps=steps)))
    edits = [TextEdit(None, ("build",), "replace", "c++17", "c++20")]
    attempt = SimpleNamespace(draft=draft, tried=SimpleNamespace(edits=edits))
    assert script_lines(undecided(deciding=attempt)) == ["nvcc -std=c++17 a.cu"]


@pytest.mark.parametrize(("gcc", "lacks"), [("4.9", "17"), ("9.4", "20"), ("12.2", None)])
def test_advice_says_which_standard_the_reporters_gcc_lacks(gcc, lacks):
    text = reply(undecided(text=f"gcc {gcc}\na.h:3:2: error: #error This requires C++17"))
    assert re.findall(r"too old for -std=c\+\+(\d\d)", text) == ([lacks] if lacks else [])


def test_advice_that_was_tried_says_so_and_has_no_folder_of_the_sandboxs_python():
    flag = f"-I{TOOLS_HOME}/lib/python3.11/site-packages/k/include"
    tried = SimpleNamespace(settings=[Setting("NVCC_APPEND_FLAGS", flag, flag)])
    advice = _usual_advice(f"Add {flag}.", undecided(fix=SimpleNamespace(tried=[tried])))
    said = _with_relative_paths(advice).replace("\\", "")
    assert said.endswith("not enough here: Add -I<site-packages>/k/include.")
    assert "not confirmed" in _usual_advice(f"Add {flag}.", undecided())


def test_the_output_names_the_unit_of_a_template_and_the_target_of_a_link():
    template = 'a.h(3): error: identifier "x" is undefined\n'
    template += '  detected during instantiation of "void f<T>()" at line 9 of /s/main.cu'
    assert undecided(text=template).report.output.sources == ("/s/main.cu",)
    link = "CMakeFiles/app.dir/a.cu.o: In function `main':\n"
    link += "a.cu:(.text+0x5): undefined reference to `f'"
    assert undecided(text=link).report.output.cmake_target == "app"
