"""Nothing that a run writes holds a password of --set or an index's token."""

import json
import shlex
import uuid

from python_indexes import Index


def written(project, *runs):
    files = [path for path in project.folder.rglob("*") if path.is_file()]
    texts = [f"{path}{path.read_bytes()}" for path in files]
    return "".join([*texts, *(each.stdout + each.stderr for each in runs)])


def test_a_password_in_set_reaches_the_step_and_nothing_else(project):
    word = uuid.uuid4().hex
    project.recipe("""
        matrix: {cuda: 12.4}
        steps:
          - run: set -x; [[ $PASSWORD == "it's "* ]]
    """)
    options = ["--set", f"password=it's {word}", "--set", f"password=not {word}"]
    done = project.run(*options, "--report", "r.html", "--report", "r.xml")
    assert done.statuses == ["passed", "failed"]
    first = next(iter(done.cells.values()))
    assert "[[ *** ==" in done.log(first)
    rerun = shlex.split(first["rerun"])[1:]
    refused = project.cudabox(*rerun)
    variable = refused.stderr.split()[-1]
    assert (refused.code, variable[:15]) == (2, "CUDABOX_SECRET_")
    project.variables[variable] = f"it's {word}"
    again = project.cudabox(*rerun, "--no-cache")
    assert again.code == 0
    assert word not in written(project, done, refused, again)


def test_a_guessed_secret_in_a_file_is_no_error(project):
    word = uuid.uuid4().hex
    project.recipe("{matrix: {cuda: 12.4}, steps: [{run: echo $TOKEN > a}, {run: 'test -s a'}]}")
    done = project.run("--set", f"token={word}")
    assert done.statuses == ["passed"]
    assert word not in json.dumps(done.json)


def test_a_step_gets_an_indexs_token_only_as_a_secret(project, server):
    token = f"Zx8{uuid.uuid4().hex}"
    project.variables["PIP_EXTRA_INDEX_URL"] = address = Index(server, f"/{token}/simple").url
    step = {"network": True, "run": "echo $PIP_EXTRA_INDEX_URL ${#PIP_EXTRA_INDEX_URL}"}
    project.recipe(json.dumps({"matrix": {"cuda": "12.4"}, "steps": [step]}))
    bare, whole = project.run("--allow", "network"), project.run("--allow", "network,secrets")
    assert int(bare.log().split()[1]) < len(address) == int(whole.log().split()[1])
    assert token not in written(project, bare, whole)


def test_checks_see_what_the_log_masks(project):
    project.variables["PIN"] = "42"
    project.recipe(r"""
        matrix: {cuda: 12.4}
        steps:
          - run: echo 142 tests passed
            secrets: [PIN]
            check: {contains: 142 tests, matches: '^\d+(?= tests)', lacks: '***'}
    """)
    done = project.run("--allow", "secrets")
    assert (done.statuses, done.log()) == (["passed"], "1*** tests passed\n")


def test_an_export_asks_for_the_secret_of_set(project):
    project.recipe("{matrix: {cuda: 12.4}, steps: [{run: 'true'}]}")
    done = project.cudabox("export", "recipe.yaml", "--set", "password=hunter2", "--out", "out")
    script = (project.folder / "out/run.sh").read_text()
    assert "need_secret PASSWORD" in script
    assert "PASSWORD=" not in script
    assert "hunter2" not in written(project, done)
