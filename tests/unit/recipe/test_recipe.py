"""Reading recipes, and the cells and variables that come of them."""

import json
import textwrap

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import RECIPES, REPOSITORY

from cudabox.model.errors import UsageError
from cudabox.model.recipe import Value
from cudabox.recipe.matrix import expand, select
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.schema import json_schema
from cudabox.runner.plan.request import Request, accept
from cudabox.runner.plan.tree import make_plan

STEPS = "\nsteps: [{run: make}]\n"
ONE = "matrix: {cuda: 12.4}"


@pytest.fixture
def write(tmp_path):
    def write(text):
        text = textwrap.dedent(text).lstrip("\n")
        path = tmp_path / "recipe.yaml"
        path.write_text(text if "steps:" in text else text + STEPS)
        return path

    return write


@pytest.fixture
def ids(write):
    def ids(text, cells=(), overrides=()):
        recipe = read_recipe(write(text), overrides)
        return [cell.id for cell in select(recipe, expand(recipe), cells)]

    return ids


@pytest.fixture
def variables(write):
    """For each cell, the variables of its last step."""

    def variables(text):
        recipe = read_recipe(write(text))
        return [path[-1].with_jobs(3) for path in make_plan(recipe, expand(recipe)).paths]

    return variables


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("name: x\nmatirx: {cuda: 12.4}", 2, "`matirx`: did you mean `matrix`?"),
        ("matrix:\n  cdua: [12.4]", 2, "did you mean `cuda`?"),
        ("matrix:\n  cuda: 12.4\n  exlude:\n  - {cuda: 12.4}", 3, "did you mean `exclude`?"),
        ("name: x\nmatrix: {a: [1]}", 2, "`cuda` is missing"),
        ("matrix:\n  cuda:\n  - 12.4\n  - twelve", 4, "`twelve` is not a CUDA version"),
        ("matrix:\n  cuda: []", 2, "has no values"),
        ("matrix:\n  cuda: [12.4, 12.4]", 2, "twice"),
        ("matrix:\n  cuda: >=12.4", 2, "quote the range"),
        ("matrix:\n  cuda: 12.4\n  cuda: 12.9", 3, "`cuda` is given twice"),
        ("matrix:\n\tcuda: 12.4", 2, "tab"),
        ("matrix:\n  cuda: [12.4\nname: x", 2, "brackets"),
        ("matrix:\n  cuda: \u201c12.4\u201d", 2, "curly quotes"),
        ("matrix:\n  cuda: 12.4\n  l: [-lm, -Wl,-rpath,/x]", 3, 'quote it: "-Wl,-rpath,/x"'),
        ("matrix:\n  cuda: 12.4\n  l: {a: -Wl,-z,now}", 3, 'quote it: "-Wl,-z,now"'),
        ("matrix:\n  cuda: 12.4\n  a: [-gencode arch=compute_80,code=sm_80]", 3, "quote it"),
        ("matrix:\n  cuda: 12.4\n  a: [-Xcompiler -O2,-g]", 3, "quote it"),
        ("matrix:\n  cuda: 12.4\n  path: [a]", 3, "shadow the sandbox's $PATH"),
        ("matrix:\n  cuda: 12.4\n  cuda-home: [a]", 3, "$CUDA_HOME"),
        ("matrix:\n  cuda: 12.4\n  a-b: [1]\n  a_b: [1]", 3, "both set $A_B"),
        ("matrix:\n  cuda: 12.4\n  env: [a]", 3, "`env` needs a map"),
        ("matrix:\n  cuda: 12.4\n  exclude:\n  - {cdua: 12.4}", 4, "did you mean `cuda`?"),
        ("matrix:\n  cuda: 12.4\n  o: [fast]\n  exclude: {o: fats}", 4, "did you mean `fast`?"),
        ("matrix:\n  cuda: 12.4\n  exclude: {cuda: 12.4}", 3, "leaves no cell"),
        ("matrix:\n  cuda: 12.4\n  o: [1, 2]\n  include: {cuda: 12.9}", 4, "has no `o`"),
        ("matrix:\n  rows: {a: {cuda: 12.4}, b: {o: 1}}", 1, "the row `b` has no `cuda`"),
        ("matrix:\n  cuda: [12.9]\n  rows: {a: {cuda: 12.4}}", 2, "would never run"),
        ("matrix:\n  cuda: 12.4\n  setup: bare\nsetup: image", 4, "both a top-level key"),
        (f"{ONE}\ncomponents: [cupit]", 2, "did you mean `cupti`?"),
        (f"{ONE}\npackages:\n- make\n- --allow-unauthenticated", 4, "not a package's name"),
        (f"{ONE}\npackages: [./x.deb]", 2, "not a package's name"),
        (f"{ONE}\nformat: 2", 2, "upgrade cudabox"),
        (f"{ONE}\nos: debain12", 2, "did you mean `debian12`?"),
        (f"{ONE}\ntoolkits: slin", 2, "did you mean `slim`?"),
        (f"{ONE}\nsource: absent", 2, "not a folder"),
        (f"{ONE}\nsource: {{url: 'https://x/y.tgz'}}", 2, "`sha256` is missing"),
        (f"{ONE}\nsource: {{git: 'https://x/y', reff: a}}", 2, "did you mean `ref`?"),
        (f"{ONE}\nsource: {{git: 'https://x/y', ref: --upload-pack=x}}", 2, "not a ref"),
        (f"{ONE}\nsource: {{path: ., into: ../x}}", 2, "leads out of /work"),
        (f"{ONE}\nenv:\n  A: $CUDA_HOEM/lib", 3, "did you mean `$CUDA_HOME`?"),
        (f"{ONE}\nenv:\n  A: x\n  B: $A", 4, "same layer"),
        (f"{ONE}\nenv:\n  A: ${{B", 3, "cannot expand"),
        (f"{ONE}\nenv:\n  A=1: x", 3, "not a variable's name"),
        (f"{ONE}\nsteps: []", 2, "at least one"),
        (f"{ONE}\nsteps:\n- make", 3, "`- run: COMMAND`"),
        (f"{ONE}\nsteps:\n- name: a", 3, "`run` is missing"),
        (f"{ONE}\nsteps:\n- run: a\n  timout: 1", 4, "did you mean `timeout`?"),
        (f"{ONE}\nsteps:\n- run: a\n  timeout: soon", 4, "30s, 2m"),
        (f"{ONE}\nsteps:\n- run: a\n  gpu: maybe", 4, "true or false"),
        (f"{ONE}\nsteps:\n- run: a\n  dir: /etc", 4, "leads out of /work"),
        (f"{ONE}\nsteps:\n- run: a\n  sees: [flags]", 4, "`flags` is not an axis"),
        (f"{ONE}\nsteps:\n- run: a\n  check: {{matches: (}}", 4, "not a regular expression"),
        (f"{ONE}\nsteps:\n- run: a\n  check: {{contains: ''}}", 4, "at least one"),
        (f"{ONE}\nsteps:\n- run: a\n  when: {{cuda: 12.9}}", 4, "no step applies"),
        (f"{ONE}\nsteps:\n- {{run: a, name: x}}\n- {{run: b, name: x}}", 4, "two steps"),
        (f"{ONE}\nknown-failures:\n- step: stpe-1", 3, "did you mean `step-1`?"),
        (
            "matrix: {cuda: 12.4, o: [1]}\nsteps:\n- run: a\n  sees: []\n  env: {A: $O}",
            5,
            "add `o` to that step's `sees`",
        ),
        (f"{ONE}\nsteps:\n- run: a\n  network: true", 3, "--allow network"),
        (f"{ONE}\nsource: ..", 2, "--allow path"),
        (f"{ONE}\nsource: {{git: 'http://x/y'}}", 2, "--allow network"),
        (f"{ONE}\nos: host", 2, "--allow host"),
        (f"{ONE}\ntoolkits: host", 2, "--allow host"),
        (f"{ONE}\nenv: &a {{<<: *a}}", 2, "circle"),
    ],
)
def test_a_mistake_gets_its_line_and_remedy(write, text, line, said):
    path = write(text)
    with pytest.raises(UsageError) as caught:
        accept(Request(path))
    assert caught.value.where == f"{path}:{line}"
    assert said in str(caught.value)


def test_a_link_does_not_smuggle_in_a_source(write, tmp_path):
    (tmp_path / "inside").symlink_to(tmp_path.parent)
    path = write(f"{ONE}\nsource: inside")
    with pytest.raises(UsageError, match="--allow path"):
        accept(Request(path))
    assert accept(Request(path, allow=["path"])).allowed == {"path"}


def test_the_command_line_needs_no_permission(write, tmp_path):
    overrides = ["os=host", f"source={tmp_path.parent}"]
    request = Request(
        write(f"{ONE}\ntoolkits: host"), overrides=overrides, flags={"toolkits": "host"}
    )
    assert accept(request).toolkits == "host"


def test_a_recipes_name_for_the_host_is_no_permission(write):
    path = write("matrix: {cuda: 12.4, os: {plain: debian12, harmless: host}}")
    with pytest.raises(UsageError, match="--allow host"):
        accept(Request(path, overrides=["os=harmless"]))


def test_values_are_text_as_typed(ids):
    assert ids("matrix: {cuda: [12.10,12.1], x: [on, 010, 1e3, ~]}")[:5] == [
        *("cuda=12.10,x=on", "cuda=12.10,x=010", "cuda=12.10,x=1e3", "cuda=12.10,x=~"),
        "cuda=12.1,x=on",
    ]


def test_flags_that_are_separate_need_no_quotes(ids):
    assert ids("matrix: {cuda: 12.4, o: [-O2,-arch=sm_80,-g]}")[1] == "cuda=12.4,o=-arch%3Dsm_80"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recipes_as_windows_saves_them(tmp_path, encoding):
    text = "matrix:\r\n  cuda: [CUDA 12.4, v12.9]\r\nsteps:\r\n- run: |\r\n    a\r\n    b\r\n"
    (tmp_path / "r.yaml").write_bytes(text.encode(encoding))
    recipe = read_recipe(tmp_path / "r.yaml")
    assert [cell.id for cell in expand(recipe)] == ["cuda=12.4", "cuda=12.9"]
    assert recipe.steps[0].run == "a\nb\n"


def test_anchors_and_merge_keys(write):
    steps = "steps:\n- &first {run: a, timeout: 1h30m}\n- {run: b, <<: *first}"
    recipe = read_recipe(write(f"{ONE}\n{steps}"))
    assert [(step.run, step.timeout) for step in recipe.steps] == [("a", 5400), ("b", 5400)]


MATRIX = """
    matrix:
      o: {plain: -a, fancy: "-Wl,-b"}
      cuda: [12.4, 12.9.1, 13.2]
      exclude:
        - {cuda: "<=12.9", o: fancy}
      include:
        - {cuda: 12.4, o: fancy}
        - {cuda: 12.1, o: -c}
"""


def test_exclude_and_include(ids):
    assert ids(MATRIX) == [
        *("o=plain,cuda=12.4", "o=plain,cuda=12.9.1", "o=plain,cuda=13.2"),
        *("o=fancy,cuda=13.2", "o=fancy,cuda=12.4", "o=-c,cuda=12.1"),
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["cuda=12.9"], ["o=plain,cuda=12.9.1"]),
        (["cuda=12.1,12.9"], ["o=plain,cuda=12.9.1", "o=-c,cuda=12.1"]),
        (["cuda=>12.4,<13"], ["o=plain,cuda=12.9.1"]),
        (["cuda>=13,o=fancy"], ["o=fancy,cuda=13.2"]),
        (["o=-c", "cuda=13,o=plain"], ["o=plain,cuda=13.2", "o=-c,cuda=12.1"]),
    ],
)
def test_selecting_cells(ids, options, expected):
    assert ids(MATRIX, options) == expected


@pytest.mark.parametrize("option", ["cuda=12.6", "cuda=1", "o=plian", "x=1", "12.4", ""])
def test_selecting_nothing_is_an_error(ids, option):
    with pytest.raises(UsageError) as caught:
        ids(MATRIX, ["cuda=12.4", option])
    assert caught.value.where == f"--cell {option}"


def test_selectors_see_the_resolved_version(write):
    recipe = read_recipe(write("matrix: {cuda: [12.4, latest]}"))
    resolved = {"12.4": "12.4.1", "latest": "13.2.0"}
    cells = expand(recipe, lambda axis, value, system: [Value(value.name, resolved[value.name])])
    assert [cell.id for cell in select(recipe, cells, ["cuda>=13"])] == ["cuda=latest"]
    assert [cell.id for cell in select(recipe, cells, ["cuda=12.4.1"])] == ["cuda=12.4"]


ROWS = """
    matrix:
      rows:
        oldest: {cuda: 12.1, std: 14}
        newest: {cuda: 13.2, std: 20, env: {A: 1}}
      o: [1, 2]
"""


def test_rows(ids):
    assert ids(ROWS, ["o=1"]) == ["cuda=12.1,std=14,o=1", "cuda=13.2,std=20,env=A%3D1,o=1"]
    assert ids(ROWS, ["rows=oldest"]) == ids(ROWS, ["std<17"]) == ids(ROWS)[:2]


def test_set_replaces_or_adds_an_axis(ids):
    assert ids(MATRIX, [], ["cuda=13.0", "o=fancy", "o=-d", "new=1"]) == [
        "o=fancy,cuda=13.0,new=1",
        "o=-d,cuda=13.0,new=1",
    ]
    assert ids(ROWS, ["o=1,std=14"], ["cuda=12.6"]) == ["cuda=12.6,std=14,o=1"]


def test_a_matrix_has_a_limit(ids):
    with pytest.raises(UsageError, match="10,000 cells"):
        ids("matrix:\n  cuda: 12.4\n" + "".join(f"  a{n}: [1, 2, 3]\n" for n in range(30)))


def test_variables_come_in_layers(variables):
    [seen] = variables("""
        env: {A: top, PATH: /mine:$PATH, GONE: x, FLAGS: default}
        matrix:
          cuda: 12.4
          env: {only: {B: $BUILD_TYPE+env, GONE: null, WORD: "null"}}
          build-type: [$A+axis]
          flags: [null]
        steps:
          - {run: make, env: {C: $B+step -j$JOBS, A: changed, D: $A}}
    """)
    assert (seen["C"], seen["D"], seen["WORD"]) == ("top+axis+env+step -j3", "top", "null")
    assert seen["PATH"].startswith("/mine:/usr/local/cuda/bin:")
    assert not {"GONE", "FLAGS"} & set(seen)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${CUDA_HOME}/a $CUDA_HOME", "/usr/local/cuda/a /usr/local/cuda"),
        ("${NONE:-${TZ}:x} ${TZ:-x}", "UTC:x UTC"),
        ("-rpath,$ORIGIN:${ORIGIN}/lib", "-rpath,$ORIGIN:${ORIGIN}/lib"),
        ("$$TZ costs 5$", "$TZ costs 5$"),
        ("$(touch x) `y` $1", "$(touch x) `y` $1"),
        ("$NONE:/a:${NONE}:/b:$NONE", "/a:/b"),
        ("/a::/b", "/a::/b"),
        ("$DOLLAR", "$TZ"),
    ],
)
def test_expansion(variables, template, expected):
    step = json.dumps({"run": "make", "env": {"X": template}})
    [seen] = variables(f"{ONE}\nenv: {{DOLLAR: $$TZ}}\nsteps: [{step}]")
    assert seen["X"] == expected


@pytest.mark.parametrize("template", ["$NONE", "$NONE/lib:/a", "/a:x$NONE"])
def test_an_undefined_name_is_dropped_only_as_a_whole_element(variables, template):
    with pytest.raises(UsageError, match="NONE is not defined"):
        variables(f"{ONE}\nenv: {{X: '{template}'}}")


def test_unseen_axes_are_absent(variables):
    [seen] = variables("""
        matrix: {cuda: 12.4, a: 1, b: 2, env: {only: {C: 3}}}
        steps: [{run: make, sees: [a]}]
    """)
    assert {"A", "B", "C"} & set(seen) == {"A"}


def test_the_published_schema_is_current():
    assert (REPOSITORY / "docs/recipe.schema.json").read_text() == json_schema(), "make schema"


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.name)
def test_shipped_recipes_need_no_permission_and_fit_the_schema(path):
    assert accept(Request(path)).recipe.name == path.stem
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(json_schema()))


def test_the_recipe_in_the_manual_has_the_cells_of_its_workflow(ids):
    page = (REPOSITORY / "docs/from-github-actions.md").read_text()
    workflow, recipe = (block.partition("```")[0] for block in page.split("```yaml\n")[1:])
    matrix = yaml.safe_load(workflow)["jobs"]["build"]["strategy"]["matrix"]
    assert ids(recipe) == [
        "cuda={cuda},gcc={gcc},arch={arch}".format(**toolchain) + f",py={python},config={config}"
        for toolchain in matrix["toolchain"]
        for python in matrix["python"]
        for config in matrix["config"]
        if {"python": python, "config": config} not in matrix["exclude"]
    ]


def test_the_schema_refuses_an_empty_list_where_an_entry_is_needed():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"matrix": {"cuda": [12.4]}, "steps": []}, json.loads(json_schema()))


def test_the_schema_refuses_a_misspelt_key():
    with pytest.raises(jsonschema.ValidationError, match="timout"):
        jsonschema.validate(
            {"matrix": {"cuda": [12.4]}, "steps": [{"run": "make"}], "timout": 1},
            json.loads(json_schema()),
        )


TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0$"), max_size=8)


@given(values=st.lists(TEXTS, min_size=2, max_size=4, unique=True))
def test_an_id_selects_its_cell_alone(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "ids.yaml"
    matrix = {"cuda": "12.4", "x": values, "y": ["1", "2"]}
    path.write_text(yaml.safe_dump({"matrix": matrix}, default_style='"') + STEPS)
    recipe = read_recipe(path)
    cells = expand(recipe)
    for cell in cells:
        assert select(recipe, cells, [cell.id]) == [cell]


KEYS = [
    "matrix",
    "cuda",
    "steps",
    "run",
    "env",
    "rows",
    "include",
    "exclude",
    "source",
    "url",
    "git",
    "when",
    "sees",
    "check",
    "x",
]
WORDS = st.sampled_from([*KEYS, "12.4", ">=12", "", "$X", "${", "."]) | st.none()
DOCUMENTS = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2)
)


@given(key=st.sampled_from(KEYS), value=DOCUMENTS, place=st.integers(0, 2))
def test_any_recipe_is_accepted_or_refused_with_its_place(tmp_path_factory, key, value, place):
    document = {"matrix": {"cuda": "12.4"}, "steps": [{"run": "make"}]}
    (document, document["matrix"], document["steps"][0])[place][key] = value
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(yaml.safe_dump(document))
    where = f"{path}:"
    try:
        accept(Request(path))
    except UsageError as error:
        where = error.where
    assert where.startswith(f"{path}:")
