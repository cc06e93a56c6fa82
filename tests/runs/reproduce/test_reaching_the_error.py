"""`cudabox repro` comes to the reported error, though other things stand before it."""

import pytest

pytestmark = pytest.mark.thorough

CMAKE = "cmake_minimum_required(VERSION 3.18)\nproject(p CXX)\nfind_package(CUDAToolkit)\n"
NO_NVCC = "compile_ops.sh: 2: compile_ops.sh: /opt/gpu/bin/nvcc: not found"


def repro(project, files, report):
    for name, text in files.items():
        project.write(f"source/{name}", text)
    project.write("report.txt", f"CUDA 12.9\n{report}")
    return project.cudabox("repro", "report.txt", "--source", "source", "--json").json


def test_of_a_headers_users_the_one_that_the_report_names_is_compiled_first(project):
    files = {
        "CMakeLists.txt": f"{CMAKE}add_library(a a.cpp)\nadd_library(z z.cpp)\n",
        "net.h": "#ifdef NET\nint size = gone;\n#endif\n",
        "a.cpp": '#include "net.h"\nint other = unrelated;\n',
        "z.cpp": '#define NET\n#include "net.h"\n',
    }
    report = "/home/me/p/net.h:2:12: error: 'gone' was not declared in this scope\n(z.cpp)\n"
    found = repro(project, files, report)
    assert "`reported-file` fails with the reported error" in found["reason"]
    assert not found["tried"][0]["earlier"]


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("solver", "`reported-target` fails with the reported error"),
        ("other", "the same error is in the target other here, and not in solver"),
    ],
)
def test_the_target_of_a_link_error_is_built_first(project, target, reason):
    files = {
        "CMakeLists.txt": f"{CMAKE}add_library(a a.cpp)\nadd_executable({target} main.cpp)\n",
        "a.cpp": "int other;\n",
        "main.cpp": "int gone();\nint main() { return gone(); }\n",
    }
    report = (
        "main.cpp:(.text+0x5): undefined reference to `gone()'\n"
        "make[1]: *** [CMakeFiles/Makefile2:97: CMakeFiles/solver.dir/all] Error 2\n"
    )
    assert reason in repro(project, files, report)["reason"]


def test_code_is_ported_to_come_to_a_link_error(project):
    files = {
        "Makefile": "app:\n\tnvcc -c a.cu\n\tnvcc a.o -o app\n",
        "a.cu": "int gone();\nint main() { return gone() + std::vector<int>().size(); }\n",
    }
    found = repro(project, files, "a.cu:(.text+0x5): undefined reference to `gone()'")
    assert found["reproduced"]
    assert any("vector" in each for each in found["differences"])


@pytest.mark.parametrize(
    ("report", "reproduced"),
    [(NO_NVCC, True), ("compile_ops.sh:\ng++: error: made.o: No such file or directory", None)],
)
def test_a_script_goes_on_only_to_an_error_that_no_earlier_one_can_cause(
    project, report, reproduced
):
    second = "/opt/gpu/bin/nvcc -c a.cu" if reproduced else "g++ made.o # from nvcc"
    files = {
        "build.sh": "cd ops\nsh compile_ops.sh\n",
        "ops/compile_ops.sh": f"private-tool --cuda -o made.o\n{second}\ncd ..\n",
        "ops/a.cu": "__global__ void k() {}\n",
    }
    found = repro(project, files, report)
    assert found["reproduced"] is reproduced
    assert found["build"][-1].endswith("compile_ops.sh")
