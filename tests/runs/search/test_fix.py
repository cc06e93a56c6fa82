import json
import shlex
import subprocess

import pytest
from failure_cases import all_cases
from support import RECIPES

DRIVER_CALL = "#include <cuda.h>\nint main() { return cuInit(0); }\n"
RUNTIME_CALL = "#include <cuda_runtime.h>\nint main() { int v; cudaRuntimeGetVersion(&v); }\n"
THOROUGH_CASES = (
    "amx-intrinsics-gcc",
    "arch-too-new-sm100",
    "archive-order",
    "cannot-find-lcuda",
    "cccl-needs-cxx17",
    "cmake-kepler-list",
    "cmake-native-arch-no-gpu",
    "extended-lambda",
    "lto-fatbindata",
    "memprefetch-location",
    "missing-device-link",
    "missing-fpic",
    "missing-lcudart",
    "nvlink-newer-library",
    "nvtx-header-moved",
    "own-half-operator",
    "ptxas-from-older-toolkit",
    "regcount-of-callee",
    "texture-reference",
    "wgmma-wrong-target",
)


def fix(project, *arguments, recipe="recipe.yaml"):
    return project.cudabox("fix", recipe, "--json", *arguments)


def change(done):
    assert done.code == 0, done.stderr
    return done.json["fixes"][0]["change"]


def steps(project, *commands, cuda="12.9", **keys):
    listed = [{"run": each} if isinstance(each, str) else each for each in commands]
    project.recipe(json.dumps({"matrix": {"cuda": cuda}, "steps": listed} | keys))


def cases():
    """benchmarks/fixes.py has them all. These of `to-fix` each take a way that no other does."""
    further = ("archive-order", "make-stray-toolkit-root", "cmake-kepler-list", "make-async-copy")
    for case in all_cases(["reported", "to-fix"]):
        name = case.folder.name
        is_labelled = case.toolchain and case.is_fixable is not None
        if is_labelled and (case.name.startswith("reported") or name in further):
            marks = pytest.mark.thorough if name in THOROUGH_CASES else ()
            yield pytest.param(case, id=name, marks=marks)


@pytest.mark.parametrize("case", list(cases()))
def test_each_case_is_mended_unless_its_source_must_change(project, case):
    project.recipe(json.dumps(case.recipe))
    done = fix(project, "--allow", "path")
    assert done.code == (0 if case.is_fixable else 1), done.stderr
    assert done.json["needs_source_change"] is not case.is_fixable
    assert len(done.json["tried"]) <= 5
    assert not case.is_fixable or change(done) not in case.fields.get("not_fixes", ())


def test_one_change_uncovers_the_next_and_the_saved_recipe_passes(project):
    project.write("main.cpp", DRIVER_CALL)
    compile_step = {"name": "compile", "run": "nvcc -c main.cpp", "sees": []}
    link = {"name": "link", "run": "g++ main.o $LDFLAGS -o app"}
    matrix = {"cuda": ["12.4", "12.9"], "ldflags": {"a": "-lm", "b": "-ldl"}}
    known = [{"when": {"ldflags": "a"}, "step": "link"}]
    gpu = {"run": "./app", "gpu": True}
    steps(project, compile_step, link, gpu, matrix=matrix, **{"known-failures": known})
    assert "4 cells match" in fix(project, "--write", "one.yaml").json["error"]
    assert fix(project, "--cell", "cuda=12.9,ldflags=a", "--write", "recipe.yaml").code == 2

    done = fix(project, "--cell", "cuda=12.9,ldflags=a", "--write", "fixed/one.yaml")
    assert change(done) == {"LDFLAGS": "-lm -lcuda -L$CUDA_HOME/lib64/stubs"}
    [found] = done.json["fixes"]
    assert (found["steps"], found["status"]) == (["link"], "built")
    assert "could not be tried, because no GPU" in found["notes"][0]
    assert "+      LDFLAGS: $LDFLAGS -lcuda" in found["diff"]
    assert [each["status"] for each in done.json["tried"]] == ["failed", "built", "failed"]
    assert (project.folder / "fixed/one.yaml").read_text() == found["recipe"]
    command = shlex.split(done.stderr.partition("saved: cudabox ")[2].splitlines()[0])
    assert project.cudabox(*command, "--json", "--no-cache").statuses == ["built"]
    script = "\n".join(["LDFLAGS=-lm CUDA_HOME=/c", *found["shell"], 'echo "$LDFLAGS"'])
    assert subprocess.check_output(["sh", "-c", script]) == b"-lm -lcuda -L/c/lib64/stubs\n"
    unset = subprocess.check_output(["sh", "-c", script.replace("=/c", "=")], text=True)
    assert "-L/lib64" not in unset


def test_what_was_not_needed_is_removed(project):
    project.write("main.cpp", RUNTIME_CALL)
    steps(project, "g++ -I$CUDA_HOME/include $LDFLAGS main.cpp -L$CUDA_HOME/lib64 -o app")
    # Only the order is known: whether this linker drops a library that comes first is not.
    done = fix(project)
    assert change(done) == {"LDFLAGS": "-Wl,--no-as-needed -lcudart"}
    project.write("main.c", "double cos(double); int main(int n, char **v) { return cos(n); }")
    steps(project, "gcc main.c $LDFLAGS -o app")
    rule = "{name: own, match: undefined ref, kind: link-flags, cause: x, fix: link -ldl -lm -lrt}"
    project.variables["CUDABOX_RULES"] = str(project.write(".cudabox/r.yaml", f"rules: [{rule}]"))
    assert change(fix(project)) == {"LDFLAGS": "-lm"}


def test_a_build_that_reads_no_variable(project):
    project.write("host.cpp", DRIVER_CALL)
    project.write("kernel.cu", "void f() { auto g = [] __device__ {}; }")
    project.write("build.sh", "set -e; nvcc -c kernel.cu\ng++ host.cpp -lcuda -o app")
    steps(project, "sh build.sh")
    assert change(fix(project)) == {
        "NVCC_APPEND_FLAGS": "--extended-lambda",
        "CPATH": "$CUDA_HOME/include",
        "LIBRARY_PATH": "$CUDA_HOME/lib64/stubs",
    }


def test_a_makefile_that_sets_its_own_variables(project):
    project.write("main.cpp", RUNTIME_CALL)
    project.write(
        "Makefile",
        "TOP = /usr/local/cuda\nLIBS = -L$(TOP)/lib64\nLIBS += -lm\n"
        "app: main.cpp\n\tg++ -I$(TOP)/include $< $(LIBS) -o $@\n",
    )
    steps(project, "make")
    assert change(fix(project)) == {"MAKEFLAGS": r"LIBS=-L$$$$(TOP)/lib64\ -lm\ -lcudart"}


def test_the_recipes_own_command_is_the_last_resort(project):
    project.write("main.cpp", RUNTIME_CALL)
    steps(project, "nvcc -c main.cpp && g++ main.o -L$CUDA_HOME/lib64 -o app")
    assert change(fix(project))["run:step-1"].endswith("-o app -lcudart")


def test_an_earlier_step_is_changed_only_when_the_failing_one_is_not_enough(project):
    project.write("a.cu", "int shared; int *f() { return &shared; }")
    steps(project, "nvcc $FLAGS -c a.cu", "nvcc $FLAGS -shared a.o -o a.so")
    done = fix(project)
    assert change(done) == {"FLAGS": "-Xcompiler -fPIC"}
    starts = [each["steps"][0] for each in done.json["tried"]]
    assert (starts[0], starts[-1]) == ("step-2", "step-1")


def test_a_missing_component_and_a_dropped_architecture(project):
    project.write("a.cu", "#include <nvtx3/nvToolsExt.h>\n")
    archs = "-gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80"
    steps(project, "nvcc $ARCHS -c a.cu", cuda="13.2", env={"ARCHS": archs})
    done = fix(project)
    assert change(done) == {"ARCHS": archs.replace("70", "75"), "components": ["nvtx"]}
    assert "other GPUs" in done.json["fixes"][0]["notes"][0]


def test_the_nearest_toolkit_that_works(project):
    steps(project, "[[ $CUDA_VERSION < 12.7 ]] || { echo odd; false; }", cuda="13.2")
    assert change(fix(project)) == {"cuda": "12.6"}


def test_nothing_that_hides_the_failure_is_tried(project):
    project.write("main.cpp", DRIVER_CALL)
    project.write("own.cpp", "void f(); int main() { f(); }")
    hiding = "loader $CUDA_HOME/lib64/stubs | rpath /x/stubs | linker -Wl,--warn-unresolved-symbols"
    rule = f"{{name: own, match: 'f\\(|libcuda', kind: link-flags, cause: x, fix: '{hiding}'}}"
    project.variables["CUDABOX_RULES"] = str(project.write(".cudabox/r.yaml", f"rules: [{rule}]"))
    for command in ("g++ own.cpp $LDFLAGS", "nvcc main.cpp -lcuda && ./a.out"):
        steps(project, command)
        done = fix(project, "--write", "fixed.yaml")
        assert (done.code, done.json["tried"]) == (1, [])
    assert not (project.folder / "fixed.yaml").exists()


def test_a_toolkit_for_which_the_failing_step_is_skipped_is_no_fix(project):
    steps(project, "true", {"run": "false", "when": {"cuda": ">=12.9"}})
    done = fix(project)
    assert done.code == 1
    assert all(each["change"]["cuda"] > "12.9" for each in done.json["tried"])


def test_how_far_it_gets_is_told_when_the_source_is_wrong_too(project):
    project.write("main.cpp", f"{RUNTIME_CALL}void own(); void use() {{ own(); }}")
    steps(project, "g++ $CXXFLAGS -c main.cpp", "nvcc main.o")
    done = fix(project)
    assert (done.code, done.json["conclusion"]) == (
        1,
        "no fix: by the diagnosis, the source must change",
    )
    assert 'it gets further with CXXFLAGS="-I$CUDA_HOME/include"' in done.stderr


def test_budgets(project):
    project.write("main.cpp", DRIVER_CALL)
    steps(project, "nvcc -c main.cpp", "g++ main.o $LDFLAGS")
    done = fix(project, "--tries", "1")
    assert (done.code, len(done.json["tried"]), done.json["needs_source_change"]) == (1, 1, False)
    done = fix(project, "--tries", "2")
    assert "smallest" in done.json["notes"][0]
    assert change(done) == {"LDFLAGS": "-lcuda -L$CUDA_HOME/lib64/stubs"}
    steps(project, "nvcc -c main.cpp", '[ -z "$LDFLAGS" ] || sleep 600; g++ main.o $LDFLAGS')
    done = fix(project, "--time", "20s")
    assert (done.code, "budget ran out" in done.json["notes"][0]) == (1, True)
    assert (done.json["tried"], done.json["cut_off"]) == ([], [{"LDFLAGS": "-lcuda"}])
    assert done.json["conclusion"] == "no fix: no try was finished"
    assert fix(project, "--time", "soon").code == 2


def test_several_fixes_best_first(on_each_engine):
    on_each_engine.write("main.cpp", RUNTIME_CALL)
    build = "g++ -I$CUDA_HOME/include main.cpp -L$CUDA_HOME/lib64 $LDFLAGS -o app"
    steps(on_each_engine, build, "./app", env={"LDFLAGS": "-lcudart"})
    found = [each["change"] for each in fix(on_each_engine, "--fixes", "2").json["fixes"]]
    assert found[0] == {"LDFLAGS": "-lcudart -Wl,-rpath,$CUDA_HOME/lib64"}
    assert len(found) == 2


def test_a_cell_that_does_not_fail(project):
    steps(project, "true")
    assert (fix(project).code, fix(project).json["fixes"]) == (1, [])
    steps(project, "true", {"run": "false", "gpu": True})
    assert fix(project).code == 3
    steps(project, "false", cuda="12.7")
    assert fix(project).code == 3


def test_the_mex_gets_its_runtime_and_an_rpath(project):
    cell = "cuda=12.9,ldflags=none,env=clean,launcher=resetting"
    done = fix(project, "--cell", cell, recipe=RECIPES / "knn-mex.yaml")
    assert change(done) == {"LDFLAGS": "-lcudart -Wl,-rpath,$CUDA_HOME/lib64"}
    assert done.json["fixes"][0]["steps"] == ["link"]


def test_papi_gets_the_header_that_cuda_13_needs(project):
    cell = "cuda=13.2,ldflags=stubs-lcuda,env=clean"
    done = fix(project, "--cell", cell, recipe=RECIPES / "papi.yaml")
    assert change(done) == {"CFLAGS": "-include stdbool.h"}


def test_a_failure_that_goes_away_by_itself_has_no_fix(project, server):
    server.routes["/coin"] = [b"tails", b"heads"]
    ask = f"exec 3<>/dev/tcp/127.0.0.1/{server.port}; printf 'GET /coin\\r\\n\\r\\n' >&3"
    steps(project, {"run": f"{ask}; grep heads <&3", "network": True}, cuda="12.2")
    done = fix(project, "--allow", "network")
    assert (done.code, done.json["fixes"], "--repeat" in done.json["error"]) == (1, [], True)


@pytest.mark.parametrize("header", ["config.h", "utils.h", "version.h", "detail/config.h"])
def test_a_missing_header_is_not_mended_with_a_strangers(project, header):
    project.write("a.cu", f'#include "{header}"\nint main() {{}}\n')
    project.write(f"third_party/other/{header}", "")
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: nvcc -c a.cu}]")
    said = project.run().cell["diagnosis"]
    assert (said["kind"], "-I" in said["advice"]) == ("project", False)


@pytest.mark.parametrize(
    "command", ["nvcc -Werror all-warnings -c a.cu", "g++ -O2 -Wall -Werror -x c++ -c a.cu"]
)
def test_silencing_the_warning_of_a_fault_is_no_fix(project, command):
    project.write("a.cu", "int main() { int x; return x + 1; }\n")
    project.recipe(f"matrix: {{cuda: 12.9}}\nsteps: [{{run: {command}}}]")
    done = project.cudabox("fix", "recipe.yaml", "--json")
    assert (done.code, done.json["fixes"], done.json["tried"]) == (1, [], [])


def test_the_time_limit_holds_for_the_first_run_too(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: sleep 600}]")
    done = project.cudabox("fix", "recipe.yaml", "--time", "2s")
    assert (done.code, "raise --time" in done.stderr) == (3, True)


def test_a_gpu_steps_secret_is_not_asked_for_without_a_gpu(project):
    project.recipe("""
        matrix: {cuda: 12.9}
        steps: [{run: ':'}, {run: ':', gpu: true, secrets: [ABSENT]}]
    """)
    for command, *rest in (["fix"], ["shell", "--", "true"]):
        done = project.cudabox(command, "recipe.yaml", "--allow=secrets", *rest)
        assert "ABSENT" not in done.stderr


def test_a_search_on_the_hosts_own_system_comes_to_an_end(project):
    project.recipe("matrix: {cuda: 12.9, os: host}\nsteps: [{run: 'false'}]")
    done = project.cudabox("fix", "recipe.yaml", "--allow=host", "--tries=1", "--offline")
    assert "No such file" not in done.stderr
    assert done.code in (1, 3)


def test_a_variable_after_the_objects_is_tried_before_one_that_needs_a_second_flag(project):
    project.write("main.cpp", RUNTIME_CALL)
    steps(project, "g++ -I$CUDA_HOME/include $EARLY main.cpp -L$CUDA_HOME/lib64 $LIBS -o app")
    done = fix(project)
    assert (change(done), len(done.json["tried"])) == ({"LIBS": "-lcudart"}, 1)


def test_remedies_for_two_faults_share_a_try_and_fewer_errors_are_progress(project):
    project.write("a.cu", "void f() { auto g = [] __device__ {}; }")
    project.write("b.cpp", DRIVER_CALL)
    project.write("c.c", "int f() { return 1 +; }")
    project.write("Makefile", "all: a.o b.o c.o\na.o: a.cu\n\tnvcc -c $<\n")
    steps(project, "make")
    done = fix(project, "--tries", "1")
    assert set(done.json["tried"][0]["change"]) == {"NVCC_APPEND_FLAGS", "CXXFLAGS"}
    assert "with 1 of 3 errors left" in done.stderr
    assert "it gets further" in done.stderr


def test_no_other_toolkit_is_tried_for_a_file_that_the_project_lacks(project):
    project.write("a.cu", '#include "theirs/alone.h"\n')
    steps(project, "nvcc -c a.cu")
    done = fix(project)
    assert (done.code, done.json["tried"]) == (1, [])


def test_a_cuda_file_with_no_kernel_can_be_mended(project):
    project.write("a.cu", "#include <nvtx3/nvToolsExt.h>\nint main() {}\n")
    steps(project, "nvcc -c a.cu")
    assert change(fix(project)) == {"components": ["nvtx"]}
