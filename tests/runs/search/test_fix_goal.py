"""A build that exits with 0 is no fix if it leaves code out, or ignores an error."""

import json

import pytest

KERNEL = "__global__ void k() {}\n"
NEEDS_A_HEADER = "int big() { return INT_MAX; }\n"
NEEDS_A_PORT = "#include <cuda_runtime_api.h>\nint f() { return cudaThreadSynchronize(); }\n"


def fix(project, command, *arguments, remedy=None, **keys):
    """`remedy` is that of a rule for any error, so that the search tries just what a test needs."""
    project.recipe(json.dumps({"matrix": {"cuda": "13.2"}, "steps": [{"run": command}], **keys}))
    if remedy:
        rule = {"name": "own", "match": "nope", "kind": "link-flags", "cause": "x", "fix": remedy}
        rules = project.write(".cudabox/r.yaml", json.dumps({"rules": [rule]}))
        project.variables["CUDABOX_RULES"] = str(rules)
    return project.cudabox("fix", "recipe.yaml", "--json", "--keep-toolchain", *arguments)


def reasons(done):
    assert (done.code, done.json["fixes"]) == (1, []), done.stderr
    return [each["reason"] for each in done.json["tried"]]


@pytest.mark.parametrize(
    ("with_cuda", "without"),
    [
        ("nvcc -c a.cu", "true"),
        ("nvcc --nope -c a.cu", "true"),  # it fails before it reads any file
        ("nvcc -c b.cu; nvcc -c a.cu", "g++ -Dnope=1 -x c++ -c a.cu"),
        # A test of nvcc leaves it in doubt whether the step has compiled CUDA.
        ("nvcc -c a.cu", f"echo '{KERNEL} int main() {{}}' >/tmp/t.cu; nvcc /tmp/t.cu"),
    ],
)
def test_a_change_that_switches_cuda_off_is_no_fix(project, with_cuda, without):
    project.write("a.cu", "int x = nope;\n")
    project.write("b.cu", KERNEL)
    command = f'if [ -z "$OFF" ]; then {with_cuda}; else {without}; fi'
    done = fix(project, command, "--tries=1", remedy="set OFF=1")
    assert reasons(done) == ["the build leaves its CUDA code out"]


@pytest.mark.parametrize(
    ("name", "compiler", "text"),
    [
        ("a.cu", "nvcc", "int x = nope;\n"),
        ("a.cpp", "g++", "int x = nope;\n"),
        ("a.cpp", "g++", '#include "a.h"\n'),
    ],
)
def test_a_change_that_skips_the_file_that_failed_is_no_fix(project, name, compiler, text):
    project.write(name, text)
    project.write("a.h", "int x = nope;\n")
    project.write("b.cu", KERNEL)
    command = f'nvcc -c b.cu; [ -n "$OFF" ] || {compiler} -c {name}'
    done = fix(project, command, "--tries=1", remedy="set OFF=1")
    assert reasons(done) == [f"the build leaves {name} out"]


def test_a_build_whose_test_of_nvcc_fails_is_not_fixed_by_mending_its_fallback(project):
    project.write("a.cu", KERNEL)
    project.write("cpu.cpp", NEEDS_A_HEADER)
    test = "nvcc -arch=sm_35 -x cu -c /dev/null 2>/dev/null && echo yes"
    rules = "all: $(if $(GPU),a.o,cpu.o)\na.o:\n\tnvcc -c a.cu\n"
    project.write("Makefile", f"GPU := $(shell {test})\n{rules}")
    assert reasons(fix(project, "make", "--tries=1"))[0] == "the build leaves its CUDA code out"


@pytest.mark.parametrize("command", ["g++ -c cpu.cpp", "nvcc -arch=sm_35 -c cpu.cpp"])
def test_a_step_that_never_compiled_cuda_can_be_fixed(project, command):
    project.write("samples/a.cu", KERNEL)
    project.write("cpu.cpp", NEEDS_A_HEADER)
    done = fix(project, command)
    assert done.code == 0, done.stderr


def test_a_compile_that_the_log_shows_costs_no_further_build(project):
    project.write("a.cpp", "int x = nope;\n")
    done = fix(project, "make a.o", remedy="set CXXFLAGS=-Dnope=1")
    assert (done.code, "checking that the build" in done.stderr) == (0, False), done.stderr


def test_an_ignored_error_is_left_beside_a_partial_patch(project):
    project.write("a.cu", "int x = nope;\n")
    project.write("b.cu", KERNEL)
    project.write("Makefile", "all:\n\tnvcc -arch=sm_70 -c b.cu\n\tnvcc -c a.cu; true\n")
    done = fix(project, "make", "--patch=fix.patch", "--tries=1")
    assert reasons(done)[0].endswith("ignores an error: failed to compile a.cu")
    assert "sm_75" in (project.folder / done.json["partial_patch_file"]).read_text()
    assert [(each["file"], each["line"]) for each in done.json["errors_left"]] == [("a.cu", 1)]


@pytest.mark.parametrize(
    ("command", "what"),
    [
        ("nvcc -ptx a.cu >log 2>&1 || echo skipped", "failed to build a.cu"),
        ("g++ -c c.cpp 2>/dev/null; true", "failed to build c.cpp"),
        ("-cc d.c 2>/dev/null", "failed to build d.c"),
        ("-mpicxx c.cpp", "did not find mpicxx"),
    ],
)
def test_an_error_counts_though_the_build_hides_its_message(project, command, what):
    project.write("a.cu", "int x = nope;\n")
    project.write("b.cu", KERNEL)
    project.write("c.cpp", "#include <string>\nint x = nope;\n")
    project.write("d.c", "void lost(); int main() { lost(); }\n")
    project.write("Makefile", f"all:\n\tnvcc -arch=sm_70 -ptx b.cu\n\t{command}\n")
    done = fix(project, "make", "--patch=fix.patch", "--tries=1")
    assert reasons(done)[0].endswith(f"ignores an error: {what}")
    assert "sm_75" in (project.folder / done.json["partial_patch_file"]).read_text()
    assert done.json["errors_left"][0]["how"].endswith(what)


def test_a_hidden_test_for_a_feature_of_the_host_may_fail(project):
    project.write("b.cu", KERNEL)
    project.write("checks/regex.cpp", "#include <string>\nint main() { return nope(); }\n")
    project.write("have_numa.c", "#include <absent/numa.h>\n")
    probes = "g++ checks/regex.cpp 2>/dev/null || gcc -c have_numa.c 2>/dev/null || true"
    done = fix(project, f"{probes}; nvcc -arch=sm_70 -ptx b.cu")
    assert done.code == 0, done.stderr


def test_a_cmake_build_whose_test_of_nvcc_fails_is_not_fixed_on_its_cpu_path(project):
    project.write("a.cu", KERNEL)
    project.write("cpu.cpp", NEEDS_A_HEADER)
    test = "execute_process(\n  COMMAND nvcc -arch=sm_35\n  -ptx ../a.cu ERROR_QUIET)"
    project.write("CMakeLists.txt", f"project(p CXX)\n{test}\nadd_library(p cpu.cpp)\n")
    done = fix(project, "cmake -B b && cmake --build b", "--tries=1", tools=["cmake=3"])
    assert reasons(done)[0] == "the build leaves its CUDA code out"


def test_an_ignored_error_is_ported_too(project):
    project.write("a.cpp", NEEDS_A_PORT)
    project.write("b.cu", KERNEL)
    commands = "\tnvcc -arch=sm_70 -c b.cu\n\t-nvcc -c a.cpp\n"
    project.write("Makefile", f"all:\n{commands}")
    done = fix(project, "make", "--patch=fix.patch")
    assert done.code == 0, done.stderr
    assert "cudaDeviceSynchronize" in done.json["fixes"][0]["patch"]


def test_an_error_with_no_line_is_left_too(project):
    project.write("a.cpp", f"{NEEDS_A_HEADER}void lost(); int main() {{ lost(); }}\n")
    done = fix(project, "g++ a.cpp")
    [left] = done.json["errors_left"]
    assert (left["file"], left["line"]) == (None, None)
    assert "undefined reference to" in left["how"]


def test_a_fix_is_made_smaller_before_its_one_clean_build(project):
    project.write("main.c", "double cos(double); int main(int n, char **v) { return cos(n); }")
    done = fix(
        project,
        "gcc -c main.c; gcc main.o $LDFLAGS || { echo nope; false; }",
        remedy="link -ldl -lm -lrt",
    )
    assert done.json["fixes"][0]["change"] == {"LDFLAGS": "-lm"}
    assert done.stderr.count("proving it from clean") == 1


@pytest.mark.parametrize("code", [KERNEL, "int x = nope;\n"])
def test_a_try_that_starts_clean_is_its_own_proof_or_else_goes_on(project, code):
    project.write("a.cu", code)
    project.write("b.cu", code)
    project.write("Makefile", "all: a.o b.o\n%.o: %.cu\n\tnvcc -arch=sm_70 -c $<\n")
    done = fix(project, "make -j1", "--patch=fix.patch", "--tries=1")
    assert done.code == (code != KERNEL), done.stderr
    assert [each["file"] for each in done.json["errors_left"]] == ["a.cu", "b.cu"] * done.code
    # The cell as it is, the try, and then either the control or the rest of the try.
    assert len(list((project.folder / done.json["folder"]).glob("logs/*.log"))) == 3
