"""Where NVIDIA's runtime is installed and cudabox does without it, it says why."""

import pytest
from drivers import install_driver
from support import SHARED_CACHE, need_engine, open_store

from cudabox.commands import doctor
from cudabox.engine.docker import engine as docker_engine
from cudabox.model.systems import DEFAULT_SYSTEM
from cudabox.toolchain.systems.debian_base import DebianBase


def test_an_engine_with_no_daemon_says_so_in_a_run(project, tmp_path):
    install_driver(project, tmp_path)
    (tmp_path / "nvidia-container-runtime").touch(0o755)
    project.variables["CUDABOX_ENGINE"] = need_engine("bubblewrap")
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: ':', gpu: true}]")
    said = "NVIDIA's container runtime is installed, but not used (bubblewrap cannot call it)"
    assert said in " ".join(project.run().stderr.split())


@pytest.fixture
def docker(bare_project, tmp_path, monkeypatch):
    """A real daemon that is said to have the runtime, and the base system on it."""
    need_engine("docker")
    install_driver(bare_project, tmp_path)
    monkeypatch.setenv("PATH", bare_project.variables["PATH"])
    monkeypatch.setattr(docker_engine, "_gpu_route", lambda info: "NVIDIA's runtime")
    with open_store(SHARED_CACHE) as store:
        engine = docker_engine.Docker(store)
        yield store, engine, DebianBase(store, DEFAULT_SYSTEM, ()).provide(engine)[0]
        engine.close()


def test_doctor_tries_the_runtime(docker):
    store, engine, _ = docker
    detail = doctor._gpu_route(store, engine).detail
    assert detail.startswith("device nodes")
    assert "could not select device driver" in detail


def test_nvidia_smi_is_found_where_this_machine_has_it(docker, tmp_path, monkeypatch):
    def as_the_runtime_does(via, gpus, host, options):
        host["mounts"] = [
            docker_engine.bind_option(tmp_path / "nvidia-smi", f"{tmp_path}/nvidia-smi")
        ]

    monkeypatch.setattr(docker_engine, "_request_gpus", as_the_runtime_does)
    _, engine, system = docker
    assert [(gpu.via, gpu.why_not_runtime) for gpu in engine.gpus(system)] == [("runtime", "")] * 2
