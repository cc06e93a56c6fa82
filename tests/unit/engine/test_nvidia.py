"""Drivers that the tests' machines do not have, after what their nvidia-smi prints."""

import os
import shutil
import subprocess
import uuid
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import need, open_store

from cudabox.engine import nvidia
from cudabox.engine.interface import System
from cudabox.runner.gpus import GpuPool, choose_gpus

BEFORE_COMPUTE_CAP = """
    case "$1" in
      *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;;
      *) echo '0, GPU-11, Tesla T4, Tesla T4, 470.57.02';;
    esac
"""
DIVIDED = """
    [ "$1" = -L ] || exec echo '0, GPU-11, NVIDIA A100, 8.0, 550.54'
    echo 'GPU 0: NVIDIA A100 (UUID: GPU-11)'
    echo '  MIG 3g.20gb     Device  0: (UUID: MIG-aa)'
    echo '  MIG 1g.5gb      Device  1: (UUID: MIG-bb)'
"""
SHOWS_THE_SECOND_GPU = """
    #include <string.h>
    int cuInit(unsigned flags) { return 0; }
    int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, 0x22, 16), device ? 101 : 0; }
"""


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def test_a_driver_that_cannot_tell_the_architecture_still_has_its_gpu(nvidia_smi):
    nvidia_smi(BEFORE_COMPUTE_CAP)
    [gpu] = nvidia.host_gpus()
    assert (gpu.name, gpu.driver) == ("Tesla T4", "470.57.02")


@pytest.mark.parametrize("via", ["devices", "runtime"])
@pytest.mark.parametrize("option", [None, "MIG-bb"])
def test_a_part_of_a_divided_gpu_is_chosen(nvidia_smi, monkeypatch, tmp_path, via, option):
    nvidia_smi(DIVIDED)
    if option is None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-bb")
    engine = SimpleNamespace(gpus=lambda _: [replace(g, via=via) for g in nvidia.host_gpus()])
    with open_store(tmp_path / "cache", gpus=option) as store:
        found = GpuPool(store, engine, may_profile=False).discover(None)
    [part] = choose_gpus(found, option)
    assert (part.uuid, part.name, part.arch) == ("MIG-bb", "NVIDIA A100 MIG 1g.5gb", "sm_80")
    assert part.via == via


@pytest.mark.parametrize(
    ("variables", "name"),
    [({}, "H100"), ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, "T4"), ({"SLURM_JOB_ID": "7"}, "T4")],
)
def test_a_number_means_the_gpu_that_it_means_to_cuda(
    nvidia_smi, monkeypatch, tmp_path, variables, name
):
    need(shutil.which("cc"), "needs a C compiler")
    slow, fast = (f"GPU-{uuid.UUID(digit * 32)}" for digit in "12")
    nvidia_smi(f"echo '0, {slow}, T4, 7.5, 580'; echo '1, {fast}, H100, 9.0, 580'")
    compile_driver = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compile_driver, input=SHOWS_THE_SECOND_GPU, text=True, check=True)
    variables = variables | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"}
    for variable, text in variables.items():
        monkeypatch.setenv(variable, text)
    assert [gpu.name for gpu in choose_gpus(nvidia.host_gpus(), None)] == [name]
    assert [gpu.name for gpu in choose_gpus(nvidia.host_gpus(), "0")] == ["T4"]


def test_on_wsl_the_driver_store_is_mounted(tmp_path, monkeypatch):
    folder = tmp_path / "nv_dispi.inf_amd64_1"
    folder.mkdir()
    (folder / "libcuda.so.1.1").touch()
    monkeypatch.setattr(nvidia, "_WSL_DRIVERS", tmp_path)
    access = nvidia.direct_access(System(tmp_path, "key"), [])
    assert folder in [mount.source for mount in access.system.mounts]
