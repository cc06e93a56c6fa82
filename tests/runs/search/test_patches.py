"""`fix --patch`, and a recipe's `patches`."""

import json
import shutil
import subprocess

import pytest
import yaml
from failure_cases import all_cases

from cudabox.mend.patching.ports import all_ports

CONTEXT = "#include <cuda.h>\nint main() {\n\tCUcontext c;\n\treturn cuCtxCreate(&c, 0, 0);\n}\n"
REPORTED = ("ctxcreate", "findcuda-policy", "flt-max", "thrust-")


def recipe(project, command, cuda=("12.9", "13.0"), **keys):
    steps = [{"name": "build", "run": command}]
    project.recipe(json.dumps({"source": "src", "matrix": {"cuda": cuda}, "steps": steps} | keys))


def patch(project, *arguments):
    return project.cudabox("fix", "recipe.yaml", "--patch", "fix.patch", "--json", *arguments)


def apply(project):
    subprocess.run(["git", "apply", "../fix.patch"], cwd=project.folder / "src", check=True)


def cases():
    for case in all_cases(["reported", "to-fix"]):
        if case.toolchain and any(each in case.folder.name for each in REPORTED):
            marks = pytest.mark.thorough if "thrust-sort" in case.folder.name else ()
            yield pytest.param(case, id=case.folder.name, marks=marks)


@pytest.mark.parametrize("case", list(cases()))
def test_a_reported_failure_gets_a_patch_on_its_own_toolchain(project, case):
    project.recipe(json.dumps(case.recipe_with_older_toolkit))
    done = patch(project, "--allow", "path", "--cell", f"cuda={case.toolchain['cuda']}")
    assert done.code == 0, done.stderr
    best = done.json["fixes"][0]
    assert (best["keeps_toolchain"], bool(best["patch"])) == (True, True)
    assert not any("not proved" in note for note in best["notes"])
    assert len(done.json["tried"]) <= 5


def test_one_patch_mends_the_matrix_and_keeps_line_ends_and_encoding(project):
    original = f"// caf\xe9\n{CONTEXT}".replace("\n", "\r\n").encode("latin-1")
    source = project.write("src/my main.cu", "")
    source.write_bytes(original)
    project.write("src/Makefile", "COMPUTE ?= 50\nall:\n\tnvcc -arch=sm_$(COMPUTE) -c my*.cu\n")
    recipe(project, "make", cuda=["12.9", "13.0", "13.2"])
    done = patch(project)
    assert done.code == 0, done.stderr
    assert [(each["before"], each["after"]) for each in done.json["matrix"]] == [
        ("passed", "passed"),
        *[("failed", "passed")] * 2,
    ]
    assert source.read_bytes() == original
    apply(project)
    ported = source.read_bytes()
    assert ported.count(b"\n") == ported.count(b"\r\n")
    assert b"caf\xe9" in ported
    assert b"\treturn cuCtxCreate(&c, NULL, 0, 0);" in ported
    assert "COMPUTE ?= 75" in (project.folder / "src/Makefile").read_text()
    assert project.run().statuses == ["passed"] * 3


def test_a_patch_whose_proof_runs_out_of_time_is_handed_over_as_unproved(project):
    project.write("src/main.cpp", CONTEXT)
    # The try continues from the first object. Only it keeps going, so only the proof sleeps.
    compile_it = "gcc -x c -c /dev/null -o first.o; g++ -I$CUDA_HOME/include -c main.cpp"
    recipe(project, f'{compile_it} && {{ [ -n "$GNUMAKEFLAGS" ] || sleep 600; }}', cuda="13.0")
    project.run()  # the toolchain is not part of the time
    done = patch(project, "--time", "20s")
    assert (done.code, done.json["fixes"]) == (3, [])
    assert "the time ran out in its proof" in done.json["conclusion"]
    assert done.stderr.count("proving it from clean") == 1
    assert not (project.folder / "fix.patch").exists()
    assert "cuCtxCreate(&c, NULL" in (project.folder / done.json["partial_patch_file"]).read_text()


@pytest.mark.parametrize("status", [1, 0], ids=["it fails", "it leaves CUDA out"])
def test_a_patch_that_breaks_another_cell_is_no_fix(project, status):
    project.write("src/a.cu", CONTEXT)
    unless_patched = '[[ $CUDA_VERSION > 13 ]] || [ "$(wc -l < a.cu)" = 5 ]'
    recipe(project, f"{unless_patched} || exit {status}; nvcc -c a.cu")
    done = patch(project, "--cell", "cuda=13.0", "--keep-toolchain")
    assert (done.code, done.json["fixes"]) == (1, [])
    assert "but breaks cuda=12.9" in " ".join(done.json["notes"])
    assert not (project.folder / "fix.patch").exists()


def test_texture_references_get_their_places_and_no_patch(project):
    project.write(
        "src/a.cu",
        "texture<float, 1> t;\n// texture<int> in a comment\n"
        "void f(float *p) { cudaBindTexture(0, t, p, 4); }\n",
    )
    recipe(project, "nvcc -c a.cu", cuda="12.9")
    done = patch(project, "--keep-toolchain")
    assert (done.code, done.json["fixes"]) == (1, [])
    assert [(each["file"], each["line"]) for each in done.json["by_hand"]] == [
        ("a.cu", 1),
        ("a.cu", 3),
    ]


def test_another_toolkit_is_a_workaround_which_keep_toolchain_forbids(project):
    project.write("src/a", "")
    recipe(project, "[[ $CUDA_VERSION < 13 ]]", cuda="13.0")
    done = project.cudabox("fix", "recipe.yaml", "--json")
    assert (done.code, done.json["fixes"][0]["keeps_toolchain"]) == (0, False)
    assert "workaround" in done.json["conclusion"]
    assert patch(project).code == 1
    held = project.cudabox("fix", "recipe.yaml", "--json", "--keep-toolchain")
    assert (held.code, held.json["tried"]) == (1, [])


def test_calls_that_the_whole_warp_comes_to_get_a_full_mask(project):
    project.write("src/a.cu", "__global__ void k(int *p) { *p = __shfl_down(*p, 1) + __any(*p); }")
    recipe(project, "nvcc -arch=sm_80 -c a.cu")
    [found] = patch(project).json["fixes"]
    assert "__shfl_down_sync(0xffffffffu, *p, 1) + __any_sync(0xffffffffu, *p)" in found["patch"]


RUNTIME_PORTS = """
    #include <cuda.h>
    #include <cuda_runtime.h>
    #include <nvToolsExt.h>
    int properties(int device, cudaDeviceProp *given) {
      cudaDeviceProp p;
      cudaGetDeviceProperties(&p, device);
      return p.clockRate + p.memoryClockRate + p.computeMode + p.deviceOverlap +
             given->kernelExecTimeoutEnabled + given->maxTexture1DLinear +
             given->singleToDoublePrecisionPerfRatio;
    }
    void memory(void *p, CUdeviceptr d, cudaStream_t s) {
      cudaMemAdvise(p, 4, cudaMemAdviseSetReadMostly, 0);
      cudaMemPrefetchAsync(p, 4, cudaCpuDeviceId);
      cudaMemPrefetchAsync(p, 4, 0, s);
      cuMemAdvise(d, 4, CU_MEM_ADVISE_SET_READ_MOSTLY, 0);
      cuMemPrefetchAsync(d, 4, 0, s);
    }
    void graphs(cudaGraph_t g, cudaGraphNode_t *n, size_t *count, cudaStream_t s,
                cudaGraphNodeParams *parameters, cudaStreamCaptureStatus *status,
                const cudaGraphNode_t **last, unsigned long long *id) {
      cudaGraphAddDependencies(g, n, n, 1);
      cudaGraphRemoveDependencies(g, n, n, 1);
      cudaGraphGetEdges(g, n, n, count);
      cudaGraphNodeGetDependencies(*n, n, count);
      cudaGraphNodeGetDependentNodes(*n, n, count);
      cudaGraphAddNode(n, g, n, 1, parameters);
      cudaStreamUpdateCaptureDependencies(s, n, 1, 0);
      cudaStreamGetCaptureInfo(s, status, id, &g, last, count);
      cuGraphAddDependencies(g, n, n, 1);
      cuGraphGetEdges(g, n, n, count);
      cuGraphNodeGetDependencies(*n, n, count);
    }
    void threads(size_t *limit, cudaFuncCache *cache) {
      cudaThreadSynchronize();
      cudaThreadGetLimit(limit, cudaLimitStackSize);
      cudaThreadSetLimit(cudaLimitStackSize, 1);
      cudaThreadGetCacheConfig(cache);
      cudaThreadSetCacheConfig(*cache);
      cudaThreadExit();
    }
"""
LIBRARY_PORTS = """
    #include <cub/cub.cuh>
    #include <thrust/functional.h>
    struct Twice : public thrust::unary_function<int, int> {
      __host__ __device__ int operator()(int x) const { return 2 * x; }
    };
    __global__ void kernel(int *p) {
      int a = p[0], b = p[1];
      cub::CountingInputIterator<int> counting(0);
      cub::ConstantInputIterator<int> constant(1);
      cub::TransformInputIterator<int, Twice, int *> twice(p, Twice());
      cub::Int2Type<1> one;
      cub::CTA_SYNC();
      p[2] = cub::Sum()(a, b) + cub::Max()(a, b) + cub::Min()(a, b) + cub::Difference()(a, b);
      p[3] = cub::Division()(a, b) + cub::Equality()(a, b) + cub::Inequality()(a, b);
      p[4] = CUB_MAX(a, b) + CUB_MIN(a, b) + CUB_ROUND_UP_NEAREST(a, b);
      p[5] = cub::LaneId() + cub::WarpId() + cub::LaneMaskLt() + cub::LaneMaskGe();
      p[6] = counting[a] + constant[a] + twice[a] + thrust::identity<int>()(a);
    }
"""


@pytest.mark.parametrize(
    "source",
    [RUNTIME_PORTS, pytest.param(LIBRARY_PORTS, marks=pytest.mark.thorough)],
    ids=["cuda", "cccl"],
)
def test_ported_code_builds_with_cuda_13_and_still_with_12(project, source):
    project.write("src/a.cu", source)
    recipe(project, "nvcc -c a.cu", cuda=["12.4", "13.0"], components=["nvtx"])
    done = patch(project)
    assert done.code == 0, done.stderr
    assert [each["after"] for each in done.json["matrix"]] == ["passed"] * 2


def test_each_port_has_a_successor_or_a_way_by_hand():
    for port in all_ports():
        assert (
            any([port.to, port.insert, port.location, port.drop, port.by_hand, port.helper])
            or port.kind == "base"
        )


DIFF = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-old\n+new\n"


def test_a_recipe_applies_patches_where_they_are_wanted_and_notices_their_change(project):
    source = project.write("src/a.txt", "old\n")
    project.write("a.patch", DIFF)
    recipe(project, "cat a.txt", patches=[{"file": "a.patch", "when": {"cuda": ">=13"}}])
    done = project.run()
    assert [done.log(cell) for cell in done.cells.values()] == ["old\n", "new\n"]
    project.write("a.patch", DIFF.replace("new", "newer"))
    done = project.run("--cell", "cuda=13.0")
    assert (done.log(), source.read_text()) == ("newer\n", "old\n")


@pytest.mark.parametrize(
    ("diff", "why"),
    [
        (DIFF.replace("-old", "-other"), "patch failed: a.txt:1"),
        (DIFF.replace("a.txt", "../a.txt"), "../a.txt"),
        (DIFF.replace("a.txt", "b.txt"), "b.txt: No such file"),
        ("some words\n", "not a unified diff"),
    ],
)
def test_a_patch_that_does_not_apply_is_not_the_projects_failure(project, diff, why):
    project.write("src/a.txt", "old\n")
    project.write("a.patch", diff)
    recipe(project, "cat a.txt", cuda="12.9", patches=["a.patch"])
    done = project.run()
    assert (done.code, done.statuses) == (3, ["error"])
    assert why in done.cell["reason"]


def test_make_takes_a_patched_file_for_changed_and_the_record_names_the_patch(project):
    project.write("src/Makefile", "shown: made\n\tcat made\nmade: a.txt\n\tcp a.txt made\n")
    project.write("src/a.txt", "old\n")
    project.write("src/made", "old\n")
    project.write("a.patch", DIFF)
    recipe(project, "make -s", cuda="12.9", patches=["a.patch"])
    for _ in ("run", "from the cache"):
        done = project.run()
        assert done.log() == "new\n"
        [origin] = done.cell["built_from"]
        assert (origin["name"], origin["patches"]) == ("src", ["a.patch"])
    assert done.cell["steps"][0]["cached"]


def test_a_written_recipe_outlives_the_run(project, tmp_path):
    project.write("src/a.cu", CONTEXT)
    recipe(project, "nvcc -c a.cu", cuda="13.0")
    runs = tmp_path / "elsewhere"
    done = project.cudabox("fix", "recipe.yaml", "--write", "one.yaml", "--out", runs, "--json")
    assert done.code == 0, done.stderr
    shutil.rmtree(runs)
    written = (project.folder / "one.yaml").read_text()
    [beside] = project.folder.glob("one-*.patch")
    assert yaml.safe_load(written)["patches"] == [beside.name]
    assert done.json["fixes"][0]["recipe"] == written
    assert project.cudabox("run", "one.yaml").code == 0


def test_fix_does_not_replace_a_patch_that_the_recipe_applies(project):
    project.write("src/a.txt", "old\n")
    own = project.write("fix.patch", DIFF)
    recipe(project, "false", cuda="13.0", patches=["fix.patch"])
    assert (patch(project).code, own.read_text()) == (2, DIFF)


@pytest.mark.parametrize(
    ("libraries", "patched"), [(" $(LIBS)", "LIBS = -lm -lcuda"), ("", "\tnvcc a.o -lcuda")]
)
def test_a_library_goes_where_the_makefile_links(project, libraries, patched):
    project.write("a.cpp", "#include <cuda.h>\nint main() { return cuInit(0); }\n")
    rules = f"app: a.o\n\tnvcc a.o{libraries}\na.o:\n\tnvcc -c a.cpp\n"
    project.write("Makefile", f"LIBS = -lm\n{rules}")
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: make}]")
    done = project.cudabox("fix", "recipe.yaml", "--patch", "fix.patch", "--json")
    lines = done.json["fixes"][0]["patch"].splitlines()[2:]
    assert [each[1:] for each in lines if each.startswith("+")] == [patched]


def test_a_patch_made_smaller_as_the_tries_run_out_is_still_proved_on_the_matrix(project):
    project.write("src/a.c", "double cos(double); int main(int n, char **v) { return cos(n); }")
    project.write("src/Makefile", "LIBS =\napp:\n\tgcc a.c $(LIBS) -o app\n")
    recipe(project, "make")
    rule = "{name: own, match: undefined ref, kind: link-flags, cause: x, fix: link -ldl -lm -lrt}"
    project.variables["CUDABOX_RULES"] = str(project.write(".cudabox/r.yaml", f"rules: [{rule}]"))
    done = patch(project, "--cell", "cuda=13.0", "--tries", "2")
    [fix] = done.json["fixes"]
    assert "-ldl" not in fix["patch"]
    assert "running 1 of the matrix's cells with the patch" in done.stderr
    assert "not proved" not in " ".join(fix["notes"])
