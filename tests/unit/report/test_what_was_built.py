"""Every report names the code that was built, and qualifies a pass that says less than it seems."""

import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from records import HOSTILE, cell, store_run

from cudabox.analysis.matrix.changes import compare
from cudabox.model.record import SourceOrigin
from cudabox.report.formats import CHANGE_RENDERERS, RENDERERS
from cudabox.report.text import printable
from cudabox.runner.results.merge import merge
from cudabox.runner.results.repeats import combine

PLAIN = SourceOrigin(".", "1234567890ab" + "c" * 28)
PATCHED = replace(PLAIN, has_edits=True, patches=("cuda13.patch",))
UNSEEN = "Refused launches were not checked in ./app, because it is stripped."


def built(origin=PLAIN, unseen=(), untried=(), **axes):
    made = cell(changes={"built_from": (origin,), "untried_axes": untried}, **axes)
    return replace(made, steps=(made.steps[0], replace(made.steps[1], not_checked=unseen)))


def table_rows(record):
    return [line for line in RENDERERS["table"](record).splitlines() if line[:2] == "| "][1:]


@pytest.mark.parametrize("name", [each for each in RENDERERS if each != "json"])
def test_a_merged_report_names_what_was_built_and_not_checked(tmp_path, name):
    one = store_run(tmp_path / "a", [built(unseen=(UNSEEN,))])
    other = store_run(tmp_path / "b", [built(PATCHED, cuda="13.2")])
    text = RENDERERS[name](merge([one, other]))
    for said in ("1234567890ab", "uncommitted edits", "cuda13.patch", f"{UNSEEN} (cuda=12.9)"):
        assert said in text


@pytest.mark.parametrize("name", CHANGE_RENDERERS)
def test_a_comparison_names_both_sides(tmp_path, name):
    before = store_run(tmp_path / "a", [built(replace(PLAIN, commit="f" * 40))])
    after = store_run(tmp_path / "b", [built(PATCHED, (UNSEEN,))])
    text = CHANGE_RENDERERS[name](compare(before, after))
    for said in ("f" * 12, "1234567890ab", "cuda13.patch", UNSEEN):
        assert said in text


def test_what_any_attempt_did_not_check_is_told():
    assert combine([built(), built(unseen=(UNSEEN,))]).not_checked == (UNSEEN,)


def test_a_big_matrix_is_not_flooded(tmp_path):
    cells = [built(unseen=(UNSEEN, f"And in app{n}."), n=str(n)) for n in range(200)]
    text = RENDERERS["terminal"](store_run(tmp_path, cells))
    assert (text.count("passed (partly checked)"), text.count(UNSEEN)) == (200, 1)
    assert text.count("not checked: ") == 9


def test_the_support_table_qualifies_each_pass_and_explains_its_words(tmp_path):
    cells = [
        built(flag="a"),
        built(PATCHED, flag="b"),
        built(unseen=(UNSEEN,), flag="c"),
        built(untried=("flag",), flag="d"),
    ]
    record = store_run(tmp_path, cells)
    results = ["passed", "passed with patch", "passed, partly checked", "not tried"]
    assert [row.split(" | ")[1][:-2] for row in table_rows(record)] == results
    texts = [each.text or "" for each in ElementTree.fromstring(RENDERERS["svg"](record))]
    assert [each for each in texts if each in results] == results
    for word in ("passed", "with patch", "partly checked", "not tried"):
        assert f"- **{word}**: " in RENDERERS["table"](record)
        assert any(each.startswith(f"{word}: ") for each in texts)


def test_a_released_records_untried_values_are_no_pass(tmp_path):
    note = (
        "the axis `flag` reaches no step, so its values were not tried: add it to a step's `sees`"
    )
    record = store_run(tmp_path, [cell(flag="a"), cell(flag="b")], notes=(note,))
    assert table_rows(record) == ["| a | not tried |", "| b | not tried |"]


@pytest.mark.parametrize("name", ["svg", "junit"])
def test_no_character_breaks_xml(tmp_path, name):
    text = f"\ufffe{HOSTILE}"
    origin = SourceOrigin(text, text, patches=(text,))
    cells = [built(origin, (text,), cuda=text, **{text: each}) for each in (text, "b")]
    root = ElementTree.fromstring(RENDERERS[name](store_run(tmp_path, cells, text, engine=text)))
    assert "\\ufffe" in "".join(root.itertext())


def test_printable_text_is_allowed_in_xml():
    every = printable("".join(map(chr, range(sys.maxunicode + 1))))
    element = ElementTree.Element("a")
    element.text = every
    assert ElementTree.fromstring(ElementTree.tostring(element, "utf-8")).text == every
