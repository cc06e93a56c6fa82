"""Steps that take too much or leave odd things. None takes over 400 processes or 400 MB."""

import os
import shutil

import pytest
from support import SHARED_CACHE, git, need

HOG = "perl -e '$x = q(x); $x x= 3e8; sleep 600'"
SMALL = {"CUDABOX_MEMORY_LIMIT": "100MB", "CUDABOX_PROCESS_LIMIT": "40", "CUDABOX_LOG_LIMIT": "1MB"}


def one_cell_for_each(project, scripts, rest):
    for name, script in scripts.items():
        project.write(f"{name}.sh", script)
    project.recipe(f"matrix: {{cuda: 12.4, how: [{', '.join(scripts)}]}}\n{rest}")


def by_name(done):
    return {cell["axes"]["how"]: cell for cell in done.cells.values()}


def test_a_limit_is_named_and_neither_excused_nor_cached(on_each_engine):
    project = on_each_engine
    project.variables |= SMALL
    scripts = {
        "memory": "perl -e '$x = q(x); $x x= 3e8; sleep 1' 2>/dev/null || exit 2",
        "process": "perl -e 'for (1..100) { (fork // last) or exec qw(sleep 9) } sleep 1'",
    }
    one_cell_for_each(project, scripts, "steps: [{run: . ./$HOW.sh}]\nknown-failures: [{}]")
    done = project.run()
    assert (done.code, done.statuses) == (1, ["failed", "failed"])
    for name, cell in by_name(done).items():
        assert (cell["expected"], cell["steps"][0]["limit"]) == (False, f"{name}-limit")
        assert f"CUDABOX_{name.upper()}_LIMIT" in cell["diagnosis"]["advice"]
    assert by_name(done)["memory"]["reason"] == "ran out of memory (memory-limit is 100MB)"
    project.variables |= dict.fromkeys(SMALL, "none")
    assert [cell["steps"][0]["exit_code"] for cell in project.run().cells.values()] == [0, 0]


def test_checks_see_what_a_log_leaves_out(project):
    project.variables |= SMALL
    middles = {"good": "sum: 42", "bad": "sum: 42 WRONG", "unsure": "sum: none"}
    scripts = {name: f"seq 400000; echo {text}; seq 400000" for name, text in middles.items()}
    check = r"{contains: 'sum:', lacks: [WRONG, left out], matches: '^sum: \d+'}"
    one_cell_for_each(project, scripts, f"steps: [{{run: . ./$HOW.sh, check: {check}}}]")
    done = project.run()
    good, bad, unsure = done.cells.values()
    assert (good["status"], bad["reason"]) == ("passed", "the output contains `WRONG`")
    assert [cell["steps"][0]["limit"] for cell in (good, bad, unsure)] == [None, None, "log-limit"]
    assert "sum:" not in done.log(good)
    assert "CUDABOX_LOG_LIMIT" in done.json["notes"][-1]
    project.variables["CUDABOX_LOG_LIMIT"] = "none"
    assert "sum: 42" in project.run("--cell", "how=good").log()


def test_a_gigabyte_of_bytes_that_are_no_text(on_each_engine):
    project = on_each_engine
    project.recipe(r"""
        matrix: {cuda: 12.4}
        steps:
          - run: |
              printf 'start \xff\xc3\n'; seq 99; head -c 999MB /dev/zero
              printf '\na.cu(1): error: \x80\e[2J is undefined\n'; exit 1
    """)
    project.variables["CUDABOX_LOG_LIMIT"] = "2MB"
    done = project.run("--report", "r.html", "--report", "r.xml", "--report", "r.md")
    [step] = done.cell["steps"]
    log = (project.folder / step["log"]).read_bytes()
    assert (done.code, log[:9]) == (1, b"start \xff\xc3\n")
    assert len(log) < 2_001_000
    assert step["left_out"] > 996_000_000
    assert "is undefined" in done.cell["diagnosis"]["evidence"][-1]
    assert "is undefined" in (project.folder / "r.md").read_text()


def test_odd_files_pass_on_and_links_are_not_followed(on_each_engine, engine_name, tmp_path):
    project, outside = on_each_engine, tmp_path / "outside"
    outside.mkdir(mode=0o750)
    (outside / "file").write_text("the host's")
    before = [os.stat(path) for path in (outside, outside / "file")]
    # Nothing is unreadable to root, whose Podman and Apptainer need that power for their mounts.
    if os.getuid() == 0 and engine_name in ("bubblewrap", "docker"):
        need(shutil.which("setpriv"), "needs setpriv")
        project.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    project.write(
        "leave.sh",
        rf"""
        mkdir -p closed/inner; echo secret > closed/inner/file; echo kept > $'odd\xff'; mkfifo pipe
        ln -s {outside} folder; ln -s {outside}/file link; ln -s ../../.. up; ln -s loop loop
        perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; bind S, pack_sockaddr_un "socket"'
        for at in /tmp $HOME; do
            ln -s {outside} $at/folder; mkdir -p $at/$(printf 'deeper/%.0s' $(seq 1100))
            chmod 0 $at/deeper $at
        done
        chmod 0 closed/inner/file closed/inner closed .
        """,
    )
    project.recipe("""
        matrix: {cuda: 12.4}
        steps:
          - {run: . ./leave.sh, artifacts: ["*"]}
          - run: |
              stat -c %a closed; chmod -R u+rwX closed; cat closed/inner/file odd*
              test -p pipe; test -L up; test -L link; test ! -e link
    """)
    done = project.run()
    assert (done.code, done.log()) == (0, "0\nsecret\nkept\n")
    names = {each["name"] for each in done.cell["steps"][0]["artifacts"]}
    assert names == {"closed/inner/file", "odd\udcff", "leave.sh", "unique"}
    assert project.cudabox("report", done.json["path"]).code == 0
    after = [os.stat(path) for path in (outside, outside / "file")]
    assert [each.st_ctime_ns for each in after] == [each.st_ctime_ns for each in before]
    run = done.json["path"].split("/")[-2][-4:]
    assert not list(SHARED_CACHE.glob(f"tmp/{run}*"))


def test_a_step_changes_nothing_for_other_cells_or_later_runs(on_each_engine):
    project = on_each_engine
    project.write("file", "source\n")
    project.recipe("""
        matrix: {cuda: 12.4, n: [1, 2, 3]}
        steps:
          - {run: echo shared > made, sees: []}
          - run: |
              cat file made; find /tmp /var/tmp /dev/shm $HOME -name mark
              echo $N | tee -a file made /tmp/mark /var/tmp/mark /dev/shm/mark > $HOME/mark
    """)
    for done in project.run("--cell", "n=1,2"), project.run("--cell", "n=3"):
        assert {done.log(cell) for cell in done.cells.values()} == {"source\nshared\n"}
    assert done.cached() == [True, False]
    assert (project.folder / "file").read_text() == "source\n"


def test_fix_does_not_search_round_a_limit(project):
    project.variables |= SMALL
    project.write("hog.sh", HOG)
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: . ./hog.sh}]")
    done = project.cudabox("fix", "recipe.yaml", "--json")
    assert (done.code, done.json["tried"]) == (3, [])
    assert "CUDABOX_MEMORY_LIMIT" in done.json["error"]


@pytest.mark.parametrize(
    ("middle", "options", "variable"),
    [
        (HOG, (), "CUDABOX_MEMORY_LIMIT"),
        ("seq 400000; echo broken; seq 400000; exit 1", ("--match", "broken"), "CUDABOX_LOG_LIMIT"),
    ],
    ids=["memory", "log"],
)
def test_bisect_leaves_a_point_untested_for_a_limit(project, middle, options, variable):
    project.variables |= SMALL
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: . ./step.sh}]")
    git(project.folder, "init")
    for script in ("true", middle, "echo broken; exit 1"):
        project.write("step.sh", script)
        git(project.folder, "add", ".")
        git(project.folder, "commit", "-m", "A change")
    ends = ("--axis", "source", "--good", "HEAD~2", "--bad", "HEAD")
    done = project.cudabox("bisect", "recipe.yaml", "--json", *ends, *options)
    [boundary] = done.json["boundaries"]
    assert len(boundary["untested"]) == 1
    assert variable in done.stdout
