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
        (
            "{run: ':', sees: []}, {run: ':', sees: [], when: {flag: [a, b]}}",
            (),
            [True, True, False],
        ),
        ("{run: 'true', sees: [], when: {flag: [a, b, c]}}", ("--cell", "flag=b"), [True]),
        ("{run: 'true', env: {FLAG: $$FLAG, FLAG_2: x}}", (), [True, True, True]),
    ],
)
def test_the_table_says_which_values_were_not_tried(project, steps, options, untried):
    project.recipe(f"matrix: {{cuda: 12.9, flag: [a, b, c]}}\nsteps: [{steps}]")
    done = project.run(*options)
    assert [cell["untried_axes"] == ["flag"] for cell in done.cells.values()] == untried
    if untried[1:]:
        table = project.cudabox("report", done.json["path"], "--format", "table").stdout
        assert ["not tried" in row for row in table.splitlines()[2:5]] == untried


@pytest.mark.parametrize(
    ("axes", "step", "untried"),
    [
        ("env: {a: {X: 1}, b: {X: 2, Y: 2}, c: {Y: 3}}", "env: {X: 0}", [["env"], ["env"], []]),
        ("x: [1], env: {a: {X: 0}, b: {X: 0 $X}}", "name: a", [["x"], []]),
    ],
)
def test_a_value_that_a_later_layer_replaces_is_not_tried(project, axes, step, untried):
    project.recipe(f"matrix: {{cuda: 12.9, {axes}}}\nsteps: [{{run: ':', {step}}}]")
    done = project.run(*(["--set", "x=2"] if axes.startswith("x") else []))
    assert [cell["untried_axes"] for cell in done.cells.values()] == untried


@pytest.mark.parametrize(("sees", "result"), [("[]", "not tried"), ("[arch]", "built")])
def test_a_value_is_built_only_if_a_step_that_ran_got_it(project, sees, result):
    project.write("a.cu", "__global__ void k() {}")
    project.recipe(f"""
        matrix: {{cuda: 12.9, arch: [a, b]}}
        steps: [{{run: nvcc -ptx a.cu, sees: {sees}}}, {{run: ':', gpu: true}}]
    """)
    done = project.run("--gpus", "none")
    table = project.cudabox("report", done.json["path"], "--format", "table").stdout
    assert table.count(f"| {result} |") == 2
