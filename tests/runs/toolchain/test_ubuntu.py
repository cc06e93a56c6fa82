"""Slim Ubuntu, from a registry on loopback.

Its image is a Debian with no compiler that calls itself Ubuntu, so that its apt can use the Debian
mirror that the other tests need anyway.
"""

import sys

import pytest
from registries import unique_name
from support import DOCKER_IF_THOROUGH, need_engine

RECIPE = """
    os: ubuntu22.04
    matrix: {cuda: 12.9}
    steps: [{run: nvcc -arch=sm_80 -c a.cu && hash make && . /etc/os-release && echo $ID}]
"""


@pytest.fixture
def mirrored(project, registry):
    project.path = unique_name()
    project.digest = registry.push_ubuntu(f"{project.path}/library/ubuntu:22.04")
    project.variables["CUDABOX_REGISTRY_MIRROR"] = f"http://{registry.host}/{project.path}"
    project.write("a.cu", "__global__ void k() {}")
    project.recipe(RECIPE)
    return project


@pytest.fixture
def on_each(mirrored, engine_name):
    mirrored.variables["CUDABOX_ENGINE"] = engine_name
    return mirrored


@DOCKER_IF_THOROUGH
def test_a_lock_holds_the_image_when_its_tag_moves(on_each, registry):
    assert on_each.cudabox("lock", "recipe.yaml").code == 0
    lock = (on_each.folder / "recipe.lock").read_text()
    assert (f"ubuntu:22.04: {on_each.digest}" in lock, registry.host in lock) == (True, False)
    registry.push_ubuntu(f"{on_each.path}/library/ubuntu:22.04", "20.04")
    assert on_each.run("--locked", "--dry-run").json["downloads"] == []
    done = on_each.run("--locked", "--offline")
    assert (done.log(), done.cell["toolchain"]["os"]) == ("ubuntu\n", "ubuntu22.04"), done.stderr
    [parts] = done.json["toolchains"].values()
    assert {"g++", "make"} <= {each["name"] for each in parts["os"]["packages"]}


@pytest.mark.thorough
def test_packages_and_compilers(on_each):
    on_each.recipe("""
        os: ubuntu22.04
        packages: [bc, make]
        matrix: {cuda: 12.9, rows: {gcc: {gcc: 13}, clang: {clang: 17}}}
        steps: [{run: nvcc -arch=sm_80 -c a.cu && echo 6*7 | bc && c++ -dumpversion | cut -d. -f1}]
    """)
    done = on_each.run()
    assert done.statuses == ["passed"] * 2, done.stderr
    assert [done.log(cell).split() for cell in done.cells.values()] == [["42", "13"], ["42", "17"]]


@pytest.mark.thorough
def test_an_image_that_is_another_system_is_refused(mirrored, registry):
    registry.push_ubuntu(f"{mirrored.path}/library/ubuntu:22.04", "20.04")
    done = mirrored.run()
    assert (done.code, "is ubuntu20.04, not ubuntu22.04" in done.cell["reason"]) == (3, True)


def test_without_the_image_the_error_names_the_remedy(mirrored, server):
    done = mirrored.run("--set", "os=ubuntu24.04")
    assert (done.code, done.statuses) == (3, ["error"])
    assert (
        "have the mirror carry library/ubuntu:24.04, or use `os: debian12`" in done.cell["reason"]
    )
    server.otherwise = [418]
    mirrored.variables["CUDABOX_REGISTRY_MIRROR"] = server.url
    assert "set CUDABOX_REGISTRY_MIRROR, or use `os: debian12`" in mirrored.run().cell["reason"]


@pytest.mark.thorough
def test_repro_takes_the_reporters_ubuntu_where_it_can_be_had(mirrored):
    systems = []
    for version in ("22.04", "24.04"):
        mirrored.write("report.txt", f"CUDA 12.9, gcc 12, Ubuntu {version}\n")
        done = mirrored.cudabox(
            "repro", "report.txt", "--command", "nvcc -c a.cu", "--source", ".", "--json"
        )
        systems.append(done.json["tried"][0]["cell"]["toolchain"]["os"])
    assert systems == ["ubuntu22.04", "debian12"]
    assert "doing without ubuntu24.04" in done.stderr


def test_repro_asks_no_registry_when_the_system_is_set(project, server):
    project.variables["CUDABOX_REGISTRY_MIRROR"] = server.url
    project.write("report.txt", "CUDA 12.9, gcc 12, Ubuntu 22.04\n")
    arguments = ("repro", "report.txt", "--command", "nvcc -c a.cu", "--source", ".", "--dry-run")
    assert project.cudabox(*arguments, "--set", "os=debian12").code == 0
    assert not server.requests
    project.cudabox(*arguments)
    assert server.requests


AS_A_MAC = """
import os, platform, select
platform.system, platform.machine = lambda: "Darwin", lambda: "arm64"
for module, names in ((os, "sched_getaffinity ST_NODEV pidfd_open"), (select, "poll epoll")):
    for name in names.split():
        delattr(module, name)
from cudabox.cli.main import main
main()
"""


def test_a_mac_takes_the_packages_of_its_daemons_processor(mirrored):
    need_engine("docker")
    del mirrored.variables["CUDABOX_ENGINE"]
    mirrored.program = [sys.executable, "-c", AS_A_MAC]
    done = mirrored.run("--set", "os=ubuntu22.04", "--set", "os=host")
    assert done.statuses == ["passed", "error"], done.stderr
    assert done.json["cells"][0]["toolchain"]["machine"] == "x86_64"
    assert "this is macOS on aarch64" in done.json["cells"][1]["reason"]
