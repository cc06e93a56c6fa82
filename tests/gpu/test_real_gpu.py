"""`make test-gpu`. With CUDABOX_TEST_HOST=1, on this machine's own system and toolkit."""

import os

import pytest
from support import RECIPES, need_engine

from cudabox.engine.nvidia import host_gpus

pytestmark = pytest.mark.gpu

ON_HOST = os.environ.get("CUDABOX_TEST_HOST")
HOST = ["--toolkits", "host", "--set", "os=host", "--set", "cuda=latest"]
TOOLCHAIN = HOST if ON_HOST else ["--set", "cuda=12.9"]


@pytest.fixture(params=["bubblewrap", "docker"])
def run(request, bare_project):
    if not host_gpus():
        pytest.skip("there is no GPU here")
    options = ["--engine", need_engine(request.param), "--require-gpu", *TOOLCHAIN]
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
