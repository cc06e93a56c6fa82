"""`make test-gpu`. With CUDABOX_TEST_HOST=1, on this machine's own system and toolkit."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from binaries import SILENT, build_binaries
from support import ALL_ENGINES, GPU_TOOLCHAIN, RECIPES, need_engine

from cudabox.engine.nvidia import host_gpus

pytestmark = pytest.mark.gpu

ON_HOST = os.environ.get("CUDABOX_TEST_HOST")


@pytest.fixture(params=ALL_ENGINES)
def run(request, bare_project):
    if not host_gpus():
        pytest.skip("there is no GPU here")
    options = ["--engine", need_engine(request.param), "--require-gpu", *GPU_TOOLCHAIN]
    return lambda recipe, *more: bare_project.run(*options, *more, recipe=recipe)


def test_the_kernel_checks_its_numbers(run):
    done = run(RECIPES / "kernel.yaml", "--cell", "arch=all-major")
    assert (done.code, done.statuses) == (0, ["passed"]), done.stderr
    gpu = done.cell["steps"][-1]["gpu"]
    assert (gpu["name"], gpu["driver"]) in [(each.name, each.driver) for each in host_gpus()]


def test_papi_counts_512_warps(run):
    options = ["--cell", "ldflags=stubs-lcuda", "--set", "cflags=-include stdbool.h"]
    done = run(RECIPES / "papi.yaml", *options, "--allow", "profiling")
    assert (done.code, done.statuses) == (0, ["passed"] * 2), done.stderr
    assert [done.log(cell) for cell in done.cells.values()] == ["PAPI counted 512 warps\n"] * 2


def test_only_gpu_steps_see_the_driver(run, bare_project):
    bare_project.write(
        "a.c", '#include <dlfcn.h>\nint main() { return !dlopen("libcuda.so.1", 1); }'
    )
    recipe = bare_project.recipe("""
        matrix: {cuda: 12.9}
        steps:
          - run: cc a.c -ldl; if ./a.out || ls /dev/nvidia* || nvidia-smi -L; then false; fi
          - {run: ./a.out; nvidia-smi -L, gpu: true}
    """)
    done = run(recipe)
    assert done.statuses == ["passed"], done.stderr
    assert len(done.log().splitlines()) == 1


@pytest.fixture
def gpu():
    if not host_gpus():
        pytest.skip("there is no GPU here")
    return host_gpus()[0]


@pytest.fixture
def binaries(bare_project, gpu):
    """CUDABOX_TEST_BINARIES names a folder of them, for a machine that cannot download toolkits."""
    given = os.environ.get("CUDABOX_TEST_BINARIES")
    return Path(given) if given else build_binaries(bare_project)


def test_inspect_predicts_what_each_binary_does(bare_project, binaries, gpu):
    outcomes = []
    for program in sorted(binaries.glob("*/*")):
        if os.access(program, os.X_OK):
            rows = bare_project.cudabox("inspect", program, "--json").json["gpus"]
            [row] = [each for each in rows if each["arch"] == gpu.arch]
            predicted = row["runs"] and row["min_driver"] <= int(gpu.driver.split(".")[0])
            output = subprocess.run([program], capture_output=True, text=True).stdout
            assert predicted == (output == "no error 42\n"), program
            outcomes.append(predicted)
    print(f"{len(outcomes)} binaries, of which {sum(outcomes)} run")
    assert len(outcomes) >= 12
    assert set(outcomes) == {True, False}


def test_kernels_that_fail_without_a_word_are_caught(run, bare_project, binaries, gpu):
    if gpu.arch != "sm_90" or not 575 <= int(gpu.driver.split(".")[0]) < 595:
        pytest.skip("these binaries fail in this way on sm_90, with a driver from 575 to 590")
    for name, program in SILENT.items():
        shutil.copy(binaries / program, bare_project.folder / name)
    recipe = bare_project.recipe(f"""
        matrix: {{cuda: 12.9, program: {list(SILENT)}, probing: [no, yes]}}
        steps:
          - {{name: strict, when: {{probing: no}}, run: ./$PROGRAM, gpu: true}}
          - {{name: lax, when: {{probing: yes}}, run: ./$PROGRAM, gpu: true, may-fall-back: true}}
    """)
    cells = list(run(recipe).cells.values())
    kinds = [cell["diagnosis"] and cell["diagnosis"]["kind"] for cell in cells]
    assert kinds == ["driver", None, "architecture", None, None, None]
    assert [cell["status"] for cell in cells].count("passed") == 4


def test_fix_builds_for_the_gpu_that_is_here(bare_project, gpu, engine_name):
    shutil.copy(RECIPES / "kernel/saxpy.cu", bare_project.folder)
    other = "80" if gpu.arch == "sm_75" else "75"
    recipe = bare_project.recipe(f"""
        env: {{ARCHS: "-gencode arch=compute_{other},code=sm_{other}"}}
        matrix: {{cuda: 12.9}}
        steps: [{{run: nvcc $ARCHS saxpy.cu}}, {{run: ./a.out, gpu: true}}]
    """)
    done = bare_project.cudabox("fix", recipe, "--json", "--engine", engine_name, *GPU_TOOLCHAIN)
    [found] = done.json["fixes"]
    assert (found["status"], found["change"]["ARCHS"][-5:]) == ("passed", gpu.arch[-5:])


PROGRAMS = Path(__file__).parent / "programs"
RULE_OF_FAULT = {
    "oversize-block": "block-too-large",
    "oversize-grid": "launch-out-of-range",
    "empty-grid": "launch-out-of-range",
    "cooperative": "launch-out-of-range",
    "shared-memory": "too-much-dynamic-shared-memory",
    "registers": "too-many-registers",
    "bad-address": "illegal-address",
    "graph": "illegal-address",
    "misaligned": "misaligned-address",
    "assert": "device-assert",
    "trap": "kernel-fault",
    "healthy": None,
}


def test_a_kernel_that_fails_fails_its_step_with_the_cause(run, bare_project, gpu):
    shutil.copy(PROGRAMS / "faults.cu", bare_project.folder)
    recipe = bare_project.recipe(f"""
        matrix: {{cuda: 12.9, fault: {list(RULE_OF_FAULT)}, style: {{lax: "", checked: checked}}}}
        steps:
          - {{run: nvcc -arch={gpu.arch} faults.cu, sees: []}}
          - {{run: ./a.out $FAULT $STYLE, gpu: true}}
    """)
    cells = run(recipe).cells.values()
    rules = [(e["axes"]["fault"], e["diagnosis"] and e["diagnosis"]["rule"]) for e in cells]
    expected = dict(RULE_OF_FAULT)
    if next(iter(cells))["toolchain"]["cuda"] < "13":  # its runtime refuses without the driver
        expected["oversize-block"] = "launch-out-of-range"
    assert rules == [pair for pair in expected.items() for _ in ("lax", "checked")]
    assert [cell["status"] for cell in cells].count("passed") == 2


def test_healthy_frameworks_pass(run, bare_project):
    """CUDABOX_TEST_FRAMEWORKS names a virtual environment that has all three."""
    if not (folder := os.environ.get("CUDABOX_TEST_FRAMEWORKS")):
        pytest.skip("CUDABOX_TEST_FRAMEWORKS is not set")
    shutil.copy(PROGRAMS / "healthy.py", bare_project.folder)
    recipe = bare_project.recipe(f"""
        mounts: {{/opt/frameworks: {folder}}}
        matrix: {{cuda: 12.9, framework: [torch, cupy, jax]}}
        steps:
          - run: /opt/frameworks/bin/python3 healthy.py $FRAMEWORK
            env: {{USER: someone}}
            gpu: true
            check: {{matches: ^42$}}
    """)
    done = run(recipe, "--allow", "path")
    assert done.statuses == ["passed"] * 3, [done.log(each) for each in done.cells.values()]
    said = [each for cell in done.cells.values() for each in cell["steps"][0]["not_checked"]]
    assert [each for each in said if "stripped" not in each] == []


def test_only_the_sound_kernel_passes(run, bare_project, gpu):
    for name in ("quiet.cu", "quiet.yaml"):
        shutil.copy(PROGRAMS / name, bare_project.folder)
    faults = "fault=sound,last-call,block,empty-grid,overrun"
    done = run("quiet.yaml", "--cell", f"manner=plain,{faults}")
    passed = [cell["axes"]["fault"] for cell in done.cells.values() if cell["status"] != "failed"]
    assert (passed, done.statuses.count("passed")) == (["sound"] * 2, 2), done.stderr


@pytest.mark.skipif(not ON_HOST, reason="the slim toolkits have no profiler")
def test_nvidias_tools_run_as_they_do_without_cudabox(run, bare_project, gpu):
    shutil.copy(PROGRAMS / "faults.cu", bare_project.folder)
    profile = "--clock-control none --metrics smsp__warps_launched.sum ./a.out healthy"
    bare_project.write("profile.sh", f"ncu {profile} | grep smsp__warps_launched")
    bare_project.write("Makefile", f"all: ; ncu {profile}")
    recipe = bare_project.recipe(f"""
        mounts: {{/opt/nvidia: /opt/nvidia}}
        matrix:
          cuda: 12.9
          tool: {{named: bash profile.sh, hidden: make, sanitizer: compute-sanitizer a.out healthy}}
        steps:
          - {{run: nvcc -arch={gpu.arch} faults.cu, sees: []}}
          - run: $TOOL
            gpu: true
            profiling: true
            check: {{matches: "smsp__warps_launched|ERROR SUMMARY: 0"}}
    """)
    done = run(recipe, "--allow", "path", "--allow", "profiling")
    assert done.statuses == ["passed"] * 3, [done.log(each) for each in done.cells.values()]
