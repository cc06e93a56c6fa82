"""Ports edit only what was built, and lose no progress."""

import json
import shutil
import subprocess
from pathlib import Path

COMPILE = "g++ -I$CUDA_HOME/include"
SYNC = "#include <cuda_runtime_api.h>\nint f() { return cudaThreadSynchronize(); }\n"


def recipe(project, *commands, cuda="13.2", **keys):
    steps = [{"run": each} for each in commands]
    project.recipe(json.dumps({"source": "src", "matrix": {"cuda": cuda}, "steps": steps} | keys))


def fix(project, *arguments):
    options = ["--keep-toolchain", "--patch", "fix.patch", "--json"]
    return project.cudabox("fix", "recipe.yaml", *options, *arguments)


def test_what_the_recipe_does_not_build_is_listed_and_not_edited(project):
    for folder in ("one", "two"):
        project.write(f"src/{folder}/a.cu", f"{SYNC}__global__ void k() {{}}\n")
    recipe(project, "make -C two -f /dev/null --eval 'all:; nvcc -c a.cu'")
    done = fix(project)
    [found] = done.json["fixes"]
    assert ("two/a.cu" in found["patch"], "one/a.cu" in found["patch"]) == (True, False)
    assert [(each["file"], each["line"]) for each in found["not_built"]] == [("one/a.cu", 2)]
    assert "builds 1 of the project's 2 .cu files" in done.json["conclusion"]


def test_a_partial_patch_has_another_name_and_lists_what_is_left(project):
    project.write("src/a.cpp", "#error read the README\n#include <nvToolsExt.h>\n")
    recipe(project, f"{COMPILE} -c a.cpp", components=["nvtx"])
    earlier = project.write("fix.patch", "from an earlier day\n")
    done = fix(project, "--tries", "2")
    assert (done.code, done.json["fixes"], earlier.read_text()) == (1, [], "from an earlier day\n")
    [saved] = project.folder.glob("fix-partial-*.patch")
    assert "+#include <nvtx3/nvToolsExt.h>" in saved.read_text()
    assert done.json["partial_patch_file"] == saved.name
    assert [(each["file"], each["line"]) for each in done.json["errors_left"]] == [("a.cpp", 1)]


def test_the_partial_patch_of_a_fix_is_the_one_that_it_passed_with(project):
    """A patch of the script gets part of the way. The fix has a variable in its place."""
    project.write("src/a.cpp", SYNC)
    project.write("src/b.cpp", "#include <cuda_runtime_api.h>\n")
    project.write("src/build.sh", "g++ $CXXFLAGS -c a.cpp\n")
    recipe(project, "sh build.sh && g++ $CXXFLAGS -c b.cpp")
    done = fix(project)
    saved = (project.folder / done.json["partial_patch_file"]).read_text()
    assert (done.code, saved) == (1, done.json["fixes"][0]["partial_patch"])


def test_ports_go_on_past_a_compilers_limit_of_errors(project):
    calls = "".join(f"int f{n}(CUcontext c) {{ return cuCtxCreate(&c, 0, 0); }}\n\n" for n in "123")
    project.write("src/a.cpp", f"#include <cuda.h>\n{calls}{SYNC}")
    recipe(project, f"{COMPILE} -fmax-errors=1 -c a.cpp")
    done = fix(project, "--tries", "3")
    assert (done.code, len(done.json["tried"])) == (0, 4), done.stderr


def test_a_deprecated_type_gets_its_successor_and_the_warning_stays_on(project):
    project.write(
        "src/a.cu", "double4 moved(double4 b) {\n  return make_double4(b.x, 0, 0, 0);\n}\n"
    )
    recipe(project, "nvcc --Werror=all-warnings $NVCCFLAGS -c a.cu")
    patch = fix(project).json["fixes"][0]["patch"]
    assert "+double4_16a moved(double4_16a b) {\n+  return make_double4_16a(" in patch
    assert patch.count("#if") == 1


def test_a_continued_macro_is_guarded_whole_in_a_file_with_mixed_line_ends(project):
    macro = b"#define CREATE(c) \\\r\n  cuCtxCreate(c, 0, 0)\r\n"
    head, tail = b"#include <cuda.h>\n", b"int f(CUcontext *c) { return CREATE(c); }\n"
    source = project.write("src/a.cpp", "")
    source.write_bytes(head + macro + tail)
    recipe(project, f"{COMPILE} -c a.cpp")
    assert fix(project).code == 0
    subprocess.run(["git", "apply", "../fix.patch"], cwd=source.parent, check=True)
    ported = source.read_bytes()
    assert (ported.startswith(head), ported.endswith(tail), macro in ported) == (True, True, True)
    assert ported.count(b"#define CREATE(c) \\\r\n") == 2


def test_a_partial_patch_that_breaks_another_cell_is_not_offered(project):
    project.write("src/a.cpp", f"{SYNC}#if CUDART_VERSION >= 13000\n#error no port\n#endif\n")
    is_as_it_was = "[[ $CUDA_VERSION > 13 ]] || grep -q cudaThread a.cpp"
    recipe(project, is_as_it_was, f"{COMPILE} -c a.cpp", cuda=["12.9", "13.2"])
    done = fix(project, "--cell", "cuda=13.2", "--tries", "2")
    assert (done.code, done.json["partial_patch_file"]) == (1, None)
    assert "but breaks cuda=12.9" in done.json["notes"][-1]


def test_a_property_that_cannot_be_read_stops_the_program(project):
    project.write(
        "src/a.cpp",
        "#include <cuda_runtime_api.h>\nint rate(cudaDeviceProp of) { return of.clockRate; }\n"
        "int main() { return rate({}); }\n",
    )
    shutil.copy(Path(__file__).parents[2] / "ports" / "stand_in.cpp", project.folder / "src")
    build = f"{COMPILE} a.cpp stand_in.cpp"
    recipe(project, build)
    assert fix(project).code == 0
    recipe(project, f"{build} && ./a.out", patches=["fix.patch"])
    done = project.run()
    assert (done.code, "of the GPU at 0000:00:00.0" in done.log()) == (1, True)


def test_a_vote_that_only_the_driver_would_refuse_is_not_called_fixed(project):
    project.write("src/a.cu", "__global__ void k(int *p) {\n  if (*p) *p = __ballot(p[1]);\n}\n")
    project.write("src/Makefile", "ARCH = -arch=compute_50\nall:\n\tnvcc -w $(ARCH) -c a.cu\n")
    recipe(project, "make")
    done = fix(project, "--tries", "2")
    assert (done.code, done.json["fixes"], (project.folder / "fix.patch").exists()) == (
        1,
        [],
        False,
    )
    assert [(each["file"], each["line"]) for each in done.json["by_hand"]] == [("a.cu", 2)]
    assert "compute_75" in (project.folder / done.json["partial_patch_file"]).read_text()


def test_a_call_with_another_meaning_is_listed_beside_a_partial_patch(project):
    call = "void g() { cudaStreamUpdateCaptureDependencies(0, NULL, 0, 1); }"
    project.write("src/a.cpp", f"{SYNC}int a = misspelt;\n{call}\n")
    recipe(project, f"{COMPILE} -c a.cpp")
    done = fix(project, "--tries", "1")
    assert [(each["file"], each["line"]) for each in done.json["by_hand"]] == [("a.cpp", 4)]


def test_a_call_with_another_meaning_is_ported_in_a_file_with_no_error(project):
    call = "cudaStreamUpdateCaptureDependencies(0, NULL, {}0, cudaStreamSetCaptureDependencies);"
    project.write("src/a.cpp", SYNC)
    project.write(
        "src/b.cpp", f"#include <cuda_runtime_api.h>\nvoid g() {{\n{call.format('')}\n}}\n"
    )
    recipe(project, f"{COMPILE} -c a.cpp b.cpp")
    assert f"+{call.format('NULL, ')}" in fix(project).json["fixes"][0]["patch"]
