"""Where in the source a reporter's commands run, and which of its files the report blames."""

import pytest
from bug_reports import read

from cudabox.project.files import ProjectFiles
from cudabox.reproduce.paths import PathMap
from cudabox.reproduce.suspects import find_suspects
from cudabox.reproduce.typed import folder_to_type_in, typed_lines

SOURCE = {
    "Makefile": "",
    "ops/Makefile": "",
    "ops/scan.cu": '#include "tile.cuh"\n',
    "ops/tile.cuh": "texture<float> t;\n",
    "ops/warp.cu": "",
    "tools/main.cpp": '#include "part.cu"\n',
    "tools/part.cu": "",
    "tools/demo.py": "",
}


@pytest.fixture
def files(tmp_path):
    for name, text in SOURCE.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return ProjectFiles(tmp_path, (), lambda: None)


@pytest.mark.parametrize(
    ("typed", "lines"),
    [
        ("cd app\nmake", ["make"]),
        ("cd ~/code/app/ops && make", ["cd ops && make"]),
        (
            "git clone https://example.org/a/app.git\nmkdir app/out\ncd app/out\ncmake ..",
            ["mkdir -p out", "cd out", "cmake .."],
        ),
    ],
)
def test_commands_start_in_the_checkout(typed, lines, files):
    report = read(typed)
    assert typed_lines(report, files, PathMap(report, None, {})) == lines


def test_a_script_runs_in_the_one_folder_that_has_it(files):
    assert folder_to_type_in(["python demo.py --size 4"], files, [""]) == "tools"
    assert folder_to_type_in(["python train.py"], files, [""]) is None


def test_only_a_configure_step_that_points_upwards_runs_in_a_build_folder(files):
    assert folder_to_type_in(["nvcc -I ../include scan.cu"], files, ["", "ops"]) == "ops"


def test_a_source_that_another_includes(files):
    report = read("part.cu(1): error: texture is not a template")
    assert find_suspects(report, files).units == ("tools/part.cu", "tools/main.cpp")


@pytest.mark.parametrize(
    ("compiled", "units"), [("scan", ("ops/scan.cu",)), ("warp", ("ops/warp.cu", "ops/scan.cu"))]
)
def test_a_source_near_a_headers_error_may_be_of_another_job(compiled, units, files):
    report = read(f"nvcc -c ops/{compiled}.cu\nops/tile.cuh(1): error: texture is not a template")
    assert find_suspects(report, files).units == units
