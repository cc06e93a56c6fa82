"""What goes wrong around a run is never the project's failure, nor a pass that did not run."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import git

INCLUDES = "matrix: {cuda: 12.9}\nsteps: [{run: gcc -c src/a.c}]"


@pytest.mark.parametrize("way", ["no checkout", "ignored folder", "link"])
def test_a_file_that_was_left_out_is_named_as_the_cause(project, way):
    name = "gen/x.h" if way == "ignored folder" else "x.h"
    project.write("src/a.c", f'#include "{name}"\n')
    if way == "link":
        (project.folder / "src/x.h").symlink_to(project.write("../x.h", ""))
    else:
        project.write(f"src/{name}", "")
        project.write(".gitignore", "x.h\n" if way == "no checkout" else "gen/\n")
    if way == "ignored folder":
        git(project.folder, "init")
    project.recipe(INCLUDES)
    said = project.run().cell["diagnosis"]
    assert (said["rule"], said["kind"], said["subject"]) == (
        "left-out",
        "environment",
        f"src/{name}",
    )


def test_an_ignored_file_of_another_name_takes_no_blame(project):
    project.write("src/a.c", '#include "x.h"\n')
    project.write("build/old/y.h", "")
    project.write(".gitignore", "build\n")
    project.recipe(INCLUDES)
    done = project.run()
    assert done.cell["diagnosis"]["kind"] == "project"
    assert "left out of /work: build" in done.stderr


def test_an_axis_that_reaches_no_step_is_named(project):
    project.recipe("""
        matrix: {cuda: 12.9, cflags: [-O2, --nonsense], n: [1, 2]}
        steps: [{run: 'echo $N', sees: [n]}]
    """)
    [note] = project.run().json["notes"]
    assert note.startswith("the axis `cflags` reaches no step, so its values were not tried")


@pytest.mark.parametrize("needs", ["shm: 1MB, memory: 900000GB", "shm: 900000GB"])
def test_a_build_that_has_no_room_is_not_built(project, needs):
    project.recipe(f"matrix: {{cuda: 12.9}}\nsteps: [{{run: ':', {needs}}}]")
    done = project.run()
    assert (done.code, done.statuses) == (3, ["error"])


def test_a_closed_pipe_changes_neither_the_exit_code_nor_the_report(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: ':'}]")
    reading, writing = os.pipe()
    os.close(reading)
    process = project.start("run", "recipe.yaml", "--report=r.xml", stdout=writing, stderr=writing)
    os.close(writing)
    assert (process.wait(), (project.folder / "r.xml").exists()) == (0, True)
    project.prefix = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh"]
    assert project.run().code == 0


def test_an_ascii_locale_changes_nothing(project):
    project.variables |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.write("größe", "")
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{name: größe, run: ls größe}]")
    done = project.run()
    assert (done.statuses, done.log(), done.stderr.isascii()) == (["passed"], "größe\n", True)


def test_ctrl_c_in_the_middle_of_an_import_is_an_interruption():
    program = f"""if True:
        import os, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Interrupter:
            def find_spec(self, name, *rest):
                if name == "typer":
                    os.kill(os.getpid(), {signal.SIGINT})
        sys.meta_path.insert(0, Interrupter())
        import cudabox.__main__
    """
    ended = subprocess.run([sys.executable, "-c", program, "run", "--json"], capture_output=True)
    assert (ended.returncode, ended.stderr) == (130, b"cudabox: interrupted\n")
    assert json.loads(ended.stdout)["exit_code"] == 130


def test_a_log_gives_no_commands_to_a_ci_service(project):
    project.variables["GITHUB_ACTIONS"] = "true"
    project.write("log", "a.c:1:1: error: ##[add-mask]y ##vso[task.complete]\n")
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: cat log; false}]")
    done = project.run()
    assert "add-mask" in done.stderr
    assert not [mark for mark in ("##[", "##vso[") if mark in done.stdout + done.stderr]
    assert "##[add-mask]y" in done.cell["diagnosis"]["evidence"][0]


def test_runs_of_different_sources_neither_complete_nor_hide_each_other(project):
    project.recipe("matrix: {cuda: 12.9, n: [1, 2]}\nsteps: [{run: grep -q good f}]")

    def run(content, *options):
        project.write("f", content)
        return project.run(*options).json["path"]

    bad, good, half = run("bad"), run("good"), run("good too", "--cell=n=1")
    for runs in ([bad, good], [good, half]):
        done = project.cudabox("report", *runs)
        assert (done.code, "of different sources" in done.stdout) == (3, True)
    assert project.cudabox("report", good, bad).code == 1


def test_an_added_cell_that_fails_fails_a_comparison(project):
    def run(values):
        project.recipe(f"matrix: {{cuda: 12.9, n: {values}}}\nsteps: [{{run: test $N != 3}}]")
        return project.run().json["path"]

    before = run([1])
    codes = [project.cudabox("report", "--compare", before, run([1, n])).code for n in (2, 3)]
    assert codes == [0, 1]


def test_reports_in_the_folder_are_no_part_of_the_source(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: ls}]")
    first = project.run("--report=r.md", "--report=r.xml", "--report=r.html")
    project.write("r.json", first.stdout)
    assert project.run().cached() == [True]


def test_a_quota_that_is_used_up_is_not_the_projects_failure(project):
    project.recipe("""
        matrix: {cuda: 12.4}
        steps: [{run: 'echo "as: cannot write a.o: Disk quota exceeded"; exit 1'}]
    """)
    done = project.run()
    assert (done.code, done.statuses) == (3, ["error"])
    assert "quota" in done.cell["reason"]
