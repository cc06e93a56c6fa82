import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from records import (
    HOSTILE,
    cell,
    hostile_run,
    run_with_every_result,
    store_run,
    thousand_cells,
    write_log,
)

from cudabox.analysis.matrix.changes import compare
from cudabox.model.errors import CudaboxError, ExitCode
from cudabox.model.record import NOT_UNDERSTOOD, Diagnosis
from cudabox.report.bisections import bisection_document, bisection_markdown
from cudabox.report.facts import gist
from cudabox.report.formats import CHANGE_RENDERERS, RENDERERS, append_step_summary
from cudabox.report.junit import junit
from cudabox.report.logs import excerpt
from cudabox.report.markdown import markdown
from cudabox.report.markdown_syntax import code, prose
from cudabox.report.text import printable
from cudabox.search.bisect.result import Bisection, Boundary, Point

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f\u202e]")


def tokens(text):
    return [each for token in GITHUB.parse(text) for each in (token, *(token.children or ()))]


def test_only_a_cell_that_passed_is_a_passed_test(tmp_path):
    [suite] = JUnitXml.fromstring(junit(run_with_every_result(tmp_path)).encode())
    cases = {case.name.split("=")[-1]: case for case in suite}
    assert {name: [type(each).__name__ for each in c.result] for name, c in cases.items()} == {
        "passed": [],
        **{name: ["Skipped"] for name in ("built", "known", "not-run")},
        **{name: ["Failure"] for name in ("failed", "flaky", "unexpected")},
        "error": ["Error"],
    }
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (16, 6, 2, 6)
    assert cases["built"].result[0].message == "built, not passed: there is no GPU here"


@pytest.mark.parametrize("name", ["markdown", "junit", "html"])
def test_each_format_tells_the_whole_story(tmp_path, name):
    text = RENDERERS[name](run_with_every_result(tmp_path))
    for said in (
        "case failed or known fails to link",
        "The program calls the driver",
        "-lcuda",
        "link-flags",
        "undefined reference to",
        "nvcc app.cu",
        "it needs the driver",
        "cudabox run recipe.yaml --cell cuda=12.9,case=failed",
        "gcc 12.2.0",
        "a note on the run",
        "predicted to run",
        "built, not passed",
    ):
        assert said in text


@pytest.mark.parametrize("name", ["markdown", "junit", "html"])
def test_an_empty_diagnosis_is_left_out(tmp_path, name):
    empty = {"diagnosis": Diagnosis("unknown", "unknown", None, (), "")}
    text = RENDERERS[name](store_run(tmp_path, [cell("failed", changes=empty)]))
    assert not re.search("unknown|Cause|Advice|None", text)


@pytest.mark.parametrize("name", ["terminal", "markdown", "junit", "html"])
def test_a_guess_is_called_a_guess_wherever_it_is_shown(tmp_path, name):
    guess = Diagnosis("Bad luck", "project", "link", ("oops",), "", "a-rule", confidence="guess")
    record = store_run(tmp_path, [cell("failed", changes={"diagnosis": guess}), cell(cuda="13.2")])
    text = RENDERERS[name](record)
    assert text.count("Bad luck") == text.count("a guess: Bad luck") >= 2


@pytest.mark.parametrize("name", RENDERERS)
def test_no_format_passes_an_escape_code_on(tmp_path, name):
    record = hostile_run(tmp_path)
    texts = [RENDERERS[name](record)]
    if name in CHANGE_RENDERERS:
        texts.append(CHANGE_RENDERERS[name](compare(store_run(tmp_path / "a", [cell()]), record)))
    for text in texts:
        assert not CONTROL.search(text.encode().decode())
        assert re.search(r"\\(x|u00)1b", text)


def test_hostile_text_stays_text_in_junit(tmp_path):
    [suite] = JUnitXml.fromstring(junit(hostile_run(tmp_path)).encode())
    assert HOSTILE[:90] in next(iter(suite)).system_out


def test_hostile_text_stays_text_in_markdown(tmp_path):
    parsed = tokens(markdown(hostile_run(tmp_path)))
    markup = [each.content.strip() for each in parsed if each.type.startswith("html")]
    assert markup == ["<details><summary>Its log</summary>", "</details>", "<sub>", "</sub>"]
    assert not [each for each in parsed if each.type in ("link_open", "image")]
    assert not [each for each in parsed if each.type == "text" and "@" in each.content]
    row = [each.content for each in parsed if each.type == "code_inline"]
    assert printable(HOSTILE) in "".join(each.content for each in parsed if each.type == "fence")
    assert "__proto__" in row
    assert sum(each.type == "td_open" for each in parsed) == 4


@given(st.text("`\\*_[]()<>&#@:|~-+=!1. a\n", min_size=1).filter(str.strip))
def test_any_words_come_through_markdown_unchanged(text):
    [span] = GITHUB.parseInline(code(text))[0].children
    assert (span.type, span.content) == ("code_inline", printable(text))
    parsed = tokens(prose(text))
    plain = {"paragraph_open", "paragraph_close", "inline", "text", "code_inline"}
    assert {each.type for each in parsed} <= plain
    shown = "".join(each.content for each in parsed if each.type != "inline")
    assert re.sub(r"[`\s]", "", shown) == re.sub(r"[`\s]", "", text)


def test_a_thousand_cells_fit_in_an_issue(tmp_path):
    text = markdown(thousand_cells(tmp_path))
    assert len(text.encode()) <= 60_000
    assert "1000 cells: 500 failed; 500 passed" in text
    assert "more left out for lack of room. The HTML report has all." in text
    assert text.count("<details>") == text.count("</details>") > 0


def test_a_cut_comparison_points_to_its_json(tmp_path):
    def failed(number):
        said = Diagnosis(f"cause {number} " * 30, "project", "link", (), "", "a-rule")
        return cell("failed", changes={"diagnosis": said}, flags=f"f{number}")

    before = store_run(tmp_path / "before", [cell(flags=f"f{n}") for n in range(300)])
    changes = compare(before, store_run(tmp_path / "after", list(map(failed, range(300)))))
    text = CHANGE_RENDERERS["markdown"](changes)
    assert len(text.encode()) <= 60_000
    assert "more left out for lack of room. The output of `--json` has all." in text
    assert "HTML" not in text
    assert len(json.loads(CHANGE_RENDERERS["json"](changes))["newly_failing"]) == 300


def test_a_cut_bisection_points_to_its_json(tmp_path):
    points = tuple(Point(f"12.{n}", "good", cell(cuda=f"12.{n}")) for n in range(100))
    boundaries = (Boundary(points[0], points[1], (), differences=("other steps " * 40,)),) * 100
    notes = ("a long note " * 40,) * 100
    command, code = "cudabox bisect", ExitCode.AS_EXPECTED
    found = Bisection("demo", "cuda", command, tmp_path, {}, points, boundaries, notes, code, None)
    text = bisection_markdown(found)
    assert text.count("more left out for lack of room. The output of `--json` has all.") == 3
    assert "HTML" not in text
    document = bisection_document(found, "bisect.md")
    assert [len(document[key]) for key in ("probes", "boundaries", "notes")] == [100, 100, 100]


def test_a_cut_table_keeps_its_failures(tmp_path):
    cells = [cell("failed" if n == 299 else "passed", flags=f"f{n}") for n in range(300)]
    assert "| `f299` | **FAILED build** |" in markdown(store_run(tmp_path, cells))


def test_a_step_summary_never_outgrows_githubs_limit(tmp_path):
    record, summary = run_with_every_result(tmp_path), tmp_path / "summary"
    summary.write_text("x" * (2**20 - 2000))
    append_step_summary(summary, record)
    assert "16 cells" in summary.read_text()
    assert summary.stat().st_size <= 2**20
    summary.write_text("x" * (2**20 - 10))
    with pytest.raises(CudaboxError, match="full"):
        append_step_summary(summary, record)


def test_a_long_log_keeps_its_start_its_evidence_and_its_end(tmp_path):
    lines = [f"line {number}" for number in range(1, 10_001)]
    lines[4999] = "a.cu:1: \x1b[01;31merror:\x1b[m\x1b[K oh no"
    lines[6999:7001] = ["CMake Error at CMakeLists.txt:3 (project):", "  No CUDA"]
    lines[7999] = "x" * 1_000_000
    evidence = ["a.cu:1: error: oh no", "CMake Error at CMakeLists.txt:3 (project): No CUDA"]
    cut = excerpt(str(write_log(tmp_path, "long", "\n".join(lines))), evidence, 2000)
    shown = str(cut).split("\n")
    assert (cut.evidence, cut.lines, len(cut.passages)) == ((5000, 7000), 10_000, 4)
    assert {"line 1", "line 4999", "line 5001", "  No CUDA", "line 10000"} <= set(shown)
    assert len(str(cut)) < 2000


@pytest.mark.parametrize(
    "line",
    [
        "error: unused [\x1b]8;;https://gcc.gnu.org/w\x07-Werror=unused\x1b]8;;\x07]",
        "\x1b[1merror:\x1b(B\x1b[m unused [-Werror=unused]",
    ],
)
def test_evidence_is_found_behind_any_escape_code_that_the_diagnosis_drops(tmp_path, line):
    log = write_log(tmp_path, "coloured", f"one\n{line}\nthree")
    assert excerpt(str(log), ["error: unused [-Werror=unused]"], 2000).evidence == (2,)


def test_a_short_log_is_whole(tmp_path):
    text = "one\n" + "\n" * 100 + "two"
    assert str(excerpt(str(write_log(tmp_path, "short", text)), [], 200)) == text


@pytest.mark.parametrize("name", ["terminal", "markdown", "junit"])
def test_a_missing_log_is_shown_as_missing(tmp_path, name):
    record = store_run(tmp_path, [cell("failed", tmp_path / "logs/gone.log")])
    assert re.search(r"missing logs|log is missing|\(missing\)", RENDERERS[name](record))


@pytest.mark.parametrize("log", ["../private", "logs/link.log", "logs", "logs/\x00"])
def test_a_record_cannot_have_other_files_put_in_a_report(tmp_path, log):
    (tmp_path / "private").write_text("not for others")
    write_log(tmp_path / "run", "real", "").with_name("link.log").symlink_to("../../private")
    record = store_run(tmp_path / "run", [cell("failed", f"{tmp_path}/run/{log}")])
    assert not [name for name, render in RENDERERS.items() if "not for others" in render(record)]


@pytest.mark.parametrize("cause", [NOT_UNDERSTOOD, "unknown"])
def test_the_gist_of_an_unexplained_failure_is_its_first_error(cause):
    said = Diagnosis(cause, "unknown", None, ("oops",), "")
    assert gist(cell("failed", changes={"diagnosis": said})) == "oops"
