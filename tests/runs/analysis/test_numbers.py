"""Kernels' numbers and a step's own, with real toolkits."""

import re
from pathlib import Path

import pytest
from support import RECIPES, git

KERNELS = """
namespace { __global__ void hidden(int *p) { *p = 1; } }
static __global__ void tiled(int *p) {
    __shared__ int s[100]; s[threadIdx.x] = p[0]; __syncthreads(); p[1] = s[p[2]];
}
template <class T> __global__ void gather(T *p, int n) {
    T a[30]; for (int i = 0; i < 30; i++) a[i] = p[i]; p[0] = a[n];
}
int main() { hidden<<<1, 1>>>(0); tiled<<<1, 1>>>(0); gather<<<1, 1>>>((float *)0, 0); }
"""
NAMES = {"hidden": "hidden", "tiled": "tiled", "gather": "gather<float>"}


def numbers(holder):
    return {(e["name"], e["kernel"], e["arch"]): e["value"] for e in holder["metrics"]}


def name_in(symbol):
    return next(name for word, name in NAMES.items() if word in symbol)


@pytest.mark.parametrize("cuda", ["12.1", "13.2"])
def test_the_numbers_are_those_of_ptxas_and_cuobjdump(project, cuda):
    project.write("a.cu", KERNELS)
    project.recipe(f"""
        components: [cuobjdump]
        matrix: {{cuda: {cuda}}}
        steps:
          - run: |
              nvcc -arch=sm_80 -Xptxas -v -c a.cu
              nvcc -arch=sm_90 -rdc=true -Xfatbin -compress-all a.cu -o app
              ar rc liba.a a.o; nvcc -arch=sm_80 -cubin a.cu; readelf -SW a.cubin 2>/dev/null
              cuobjdump --dump-resource-usage app
            kernels: [liba.a, a.o, app]
            artifacts: [app]
    """)
    done = project.run()
    measured, log = numbers(done.cell), done.log()
    of_ptxas = re.findall(r"properties for (\S+)\s+(\d+) bytes stack.*\n.*Used (\d+) reg(.*)", log)
    said = {}
    for symbol, stack, registers, rest in of_ptxas:
        shared = "".join(re.findall(r"(\d+) bytes smem", rest)) or 0
        size = re.search(rf"\.text\.{symbol} +PROGBITS +\S+ \S+ (\S+)", log)[1]
        values = {"registers": registers, "stack": stack, "shared": shared}
        said |= {(n, name_in(symbol), "sm_80"): int(value) for n, value in values.items()}
        said["code-bytes", name_in(symbol), "sm_80"] = int(size, 16)
    for symbol, *values in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", log):
        named = zip(("registers", "stack", "shared"), values, strict=True)
        said |= {(n, name_in(symbol), "sm_90"): int(value) for n, value in named}
    assert (len(said), len(measured)) == (21, 24)
    assert said.items() <= measured.items()
    shown = project.cudabox("inspect", done.cell["steps"][0]["artifacts"][0]["path"], "--json")
    assert numbers(shown.json) == {k: v for k, v in measured.items() if k[2] == "sm_90"}
    again = project.run()
    assert (again.cached(), numbers(again.cell)) == ([True], measured)


def test_a_file_with_no_numbers_fails_its_step_and_says_why(project):
    project.write("a.cu", "__global__ void k() {}")
    project.recipe("""
        matrix:
          cuda: 12.9
          make:
            absent: "true"
            text: echo hello > a.o
            host: echo 'int x;' | gcc -x c -c - -o a.o
            ptx: nvcc -arch=compute_80 -c a.cu
            cut: nvcc -c a.cu && truncate -s 2000 a.o
            outside: ln -s /bin/true a.o
        steps: [{run: eval "$MAKE", kernels: a.o}]
    """)
    done = project.run()
    endings = ["no such file", "no object", "no kernels", "only PTX", "damaged", "no such file"]
    assert set(done.statuses) == {"failed"}
    for cell, ending in zip(done.cells.values(), endings, strict=True):
        assert ending in cell["reason"]


def test_a_steps_own_numbers(project):
    project.recipe(r"""
        matrix: {cuda: 12.9, rate: [7.5, fast, null]}
        steps:
          - run: echo took 99 ms; echo took $RANDOM.5 ms; echo ${RATE:+rate $RATE}
            metrics:
              ms: took (\S+) ms
              rate: {match: 'rate (\S+)', higher-is-better: true}
    """)
    good, text, silent = project.run("--repeat", 3).cells.values()
    ms, rate = good["metrics"]
    low, middle, high = sorted(ms["samples"])
    assert (ms["value"], ms["spread"]) == (middle, high - low)
    assert (rate["value"], rate["spread"], rate["higher_is_better"]) == (7.5, 0, True)
    assert (text["status"], "not a number" in text["reason"]) == ("failed", True)
    assert (silent["status"], "does not match" in silent["reason"]) == ("failed", True)


def test_nothing_runs_beside_a_step_that_measures(project):
    project.recipe(r"""
        matrix: {cuda: 12.9, n: [1, 2, 3]}
        steps:
          - run: echo from $(date +%s.%N); sleep 0.3; echo to $(date +%s.%N)
            metrics: {from: from (.+), to: to (.+)}
    """)
    cells = project.run("--jobs", 3).cells.values()
    spans = sorted([each["value"] for each in cell["metrics"]] for cell in cells)
    moments = [moment for span in spans for moment in span]
    assert moments == sorted(moments)


def test_the_shipped_spill_is_bisected(project):
    ends = ("--good", "12.4", "--bad", "13.2", "--json")
    recipe = RECIPES / "spill.yaml"
    [found] = project.cudabox("bisect", recipe, "--metric", "stack", *ends).json["boundaries"]
    assert (found["from"], found["to"], found["metrics"][0]["after"]) == ("12.9", "13.0", 8)
    assert re.search(r"(?m)^\+STL", Path(project.folder, found["sass_diff"]).read_text())
    level = project.cudabox("bisect", recipe, "--metric", "registers", *ends)
    assert (level.code, level.json["error"][:13]) == (1, "no difference")
    other = project.cudabox("bisect", recipe, "--metric", "stack", "--kernel", "^x", *ends)
    assert (other.code, "no kernel that fits" in other.json["error"]) == (3, True)


def test_each_worsening_of_a_printed_number_is_found_among_commits(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: head -1 size, metrics: {size: '\\d+'}}]")
    git(project.folder, "init", "--quiet")
    commits = []
    for number, size in enumerate([100, 100, 102, 102, 130, 130]):
        project.write("size", f"{size}\n{number}\n")
        git(project.folder, "add", "size", "unique")
        git(project.folder, "commit", "--message", str(number))
        commits.append(git(project.folder, "rev-parse", "HEAD"))
    command = ["bisect", "recipe.yaml", "--axis", "source", "--metric", "size", "--json"]
    command += ["--good", commits[0], "--bad", commits[-1]]
    every, large = project.cudabox(*command), project.cudabox(*command, "--threshold", "10%")
    assert [each["to"] for each in every.json["boundaries"]] == [commits[2], commits[4]]
    assert [each["to"] for each in large.json["boundaries"]] == [commits[4]]


def commit_each(project, *versions):
    git(project.folder, "init", "--quiet")
    commits = []
    for number, files in enumerate(versions):
        for name, text in files.items():
            project.write(name, text)
        git(project.folder, "add", *files, "unique")
        git(project.folder, "commit", "--allow-empty", "--message", str(number))
        commits.append(git(project.folder, "rev-parse", "HEAD"))
    return commits


def boundaries(project, metric, commits):
    ends = ("--good", commits[0], "--bad", commits[-1], "--json")
    done = project.cudabox("bisect", "recipe.yaml", "--axis", "source", "--metric", metric, *ends)
    return [commits.index(each["to"]) for each in done.json["boundaries"]]


def test_a_number_that_two_steps_print_is_bisected_in_both(project):
    project.recipe(r"""
        matrix: {cuda: 12.9}
        steps: [{run: cat a, metrics: {n: '\d+'}}, {run: cat b, metrics: {n: '\d+'}}]
    """)
    commits = commit_each(project, {"a": "1", "b": "50"}, {"a": "9"}, {"a": "9"}, {"b": "60"})
    assert boundaries(project, "n", commits) == [1, 3]


def with_shared(name, size):
    body = f"__shared__ char s[{size}]; s[threadIdx.x] = *p; __syncthreads(); *p = s[p[1]];"
    return f"static __global__ void k(char *p) {{ {body} }} void {name}() {{ k<<<1, 1>>>(0); }}"


def test_static_kernels_of_one_name_are_told_apart_by_their_sources(project):
    project.write("a.cu", with_shared("a", 100))
    project.write("b.cu", with_shared("b", 500))
    project.recipe("""
        matrix: {cuda: 12.9}
        steps:
          - run: |
              nvcc -c -Xcompiler -fPIC a.cu b.cu; ar rc k.a b.o a.o
              nvcc -shared b.o a.o -o k.so; strip k.so -o bare.so
              nvcc -shared -Xcompiler -fPIC -rdc=true a.cu b.cu -o rdc.so
            kernels: [k.a, k.so, "*.so"]
    """)
    metrics = [each for each in project.run().cell["metrics"] if each["name"] == "shared"]
    assert {place: each["value"] for each in metrics for place in each["places"]} == {
        **dict.fromkeys(["a in k.a", "a in k.so", "bare.so (2 of 2)", "a in rdc.so"], 100),
        **dict.fromkeys(["b in k.a", "b in k.so", "bare.so (1 of 2)", "b in rdc.so"], 500),
    }


def test_a_static_kernel_that_grows_like_its_namesake_is_bisected(project):
    project.recipe("matrix: {cuda: 12.9}\nsteps: [{run: nvcc -c a.cu b.cu, kernels: '*.o'}]")
    first = {"a.cu": with_shared("a", 500), "b.cu": with_shared("b", 100)}
    commits = commit_each(project, first, {"b.cu": with_shared("b", 500)})
    assert boundaries(project, "shared", commits) == [1]


def test_numbers_that_leave_out_what_a_kernel_calls_are_refused(project):
    project.write(
        "a.cu", "__device__ int f(); __global__ void k(int *p) { *p = f(); } int main() {}"
    )
    project.write("f.cu", "__device__ int f() { return 1; }")
    project.recipe("""
        matrix: {cuda: 12.9}
        steps:
          - {run: nvcc -dc a.cu f.cu && nvcc a.o f.o -o app, kernels: [a.o, app]}
          - {run: 'true', kernels: a.o}
    """)
    cell = project.run().cell
    assert {each["places"][0] for each in cell["metrics"]} == {"app"}
    assert (cell["failed_step"], "not linked yet" in cell["reason"]) == ("step-2", True)


def test_shards_of_a_cover_make_up_that_cover(project):
    project.recipe("matrix: {cuda: [12.4, 12.9], a: [1, 2], b: [1, 2]}\nsteps: [{run: 'true'}]")
    whole = project.run("--cover", "pairs")
    parts = [project.run("--cover", "pairs", "--shard", f"{n}/2").json["path"] for n in (1, 2)]
    merged = project.cudabox("report", *parts, "--json")
    assert (len(whole.cells), set(merged.cells), merged.json["cover"]) == (
        4,
        set(whole.cells),
        "pairs",
    )
    assert [each["outcome"] for each in merged.json["findings"]] == ["passed"]


def test_with_a_driver_a_bare_lcuda_links_and_loads(on_each_engine):
    done = on_each_engine.run("--cell", "case=link", recipe=RECIPES / "driver.yaml")
    assert (done.code, done.statuses) == (0, ["failed", "passed"])
    cell = done.cells["cuda=13.2,driver=595,case=link"]
    assert cell["toolchain"]["libraries"][0].startswith("driver 595.")
    assert "the driver has CUDA 13.2" in done.log(cell, 1)
