"""A value that reaches no step is never shown as supported."""

import pytest


@pytest.mark.parametrize(
    ("steps", "options", "untried"),
    [
        ("{run: 'true', sees: []}", (), [True, True, True]),
        ("{run: 'true', sees: []}", ("--cell", "flag=b"), [True]),
        ("{run: 'true', env: {FLAG: x}}", (), [True, True, True]),
        ("{run: 'true', env: {FLAG: x $FLAG}}", (), [False, False, False]),
        ("{run: 'true', sees: []}, {run: 'true', when: {flag: a}}", (), [False, True, True]),
        ("{run: 'true', sees: []}, {run: 'true', when: {flag: [a, b]}}", (), [False] * 3),
    ],
)
def test_the_table_says_which_values_were_not_tried(project, steps, options, untried):
    project.recipe(f"matrix: {{cuda: 12.9, flag: [a, b, c]}}\nsteps: [{steps}]")
    done = project.run(*options)
    assert [cell["untried_axes"] == ["flag"] for cell in done.cells.values()] == untried
    if untried[1:]:
        table = project.cudabox("report", done.json["path"], "--format", "table").stdout
        assert ["not tried" in row for row in table.splitlines()[2:5]] == untried
