"""What is chosen, or refused, on machines that the tests do not run on."""

import io
import json
import platform
import struct
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile
from support import open_store

from cudabox.context import machine
from cudabox.context.pins import LockInUse, Pins
from cudabox.engine.choose import open_engine
from cudabox.engine.seccomp import ignore_chown_and_sync
from cudabox.fetch.conda import Channel
from cudabox.fetch.registry import Repository
from cudabox.fetch.wheels import PipIndex
from cudabox.model.errors import CudaboxError
from cudabox.model.images import Reference
from cudabox.model.lock import Lock
from cudabox.model.processors import AARCH64
from cudabox.toolchain.systems.bases import require_fitting_machine
from cudabox.toolchain.toolkits.layout import arrange_conda
from cudabox.toolchain.toolkits.stubs import shared_library

SHA = "0" * 64


@pytest.fixture
def store_on(monkeypatch, tmp_path, server):
    """`daemon` is the processor of a Docker daemon on loopback, which can only describe itself."""

    def open_on(system, processor, daemon=None, **settings):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: processor)
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.port}")
        machine._machine_of_daemon.cache_clear()
        if daemon:
            server.routes["/version"] = [b'{"ApiVersion": "1.41"}']
            server.routes["/v1.41/info"] = [json.dumps({"Architecture": daemon}).encode()]
        return open_store(tmp_path / "cache", **settings)

    return open_on


@pytest.mark.parametrize(
    ("system", "processor", "daemon", "engine", "expected"),
    [
        ("Darwin", "arm64", "aarch64", None, "aarch64"),
        ("Darwin", "arm64", "x86_64", None, "x86_64"),
        ("Darwin", "x86_64", "aarch64", None, "aarch64"),
        ("Linux", "aarch64", "x86_64", None, "x86_64"),
        ("Linux", "aarch64", "x86_64", "bubblewrap", "aarch64"),
        ("Linux", "aarch64", None, None, "aarch64"),
    ],
)
def test_the_daemons_processor_counts(
    store_on, tmp_path, system, processor, daemon, engine, expected
):
    store = store_on(system, processor, daemon, engine=engine)
    assert store.context.machine == expected
    assert (store.root == tmp_path / "cache") == (expected == "x86_64")


@pytest.mark.parametrize(
    ("system", "processor", "toolkits", "os", "said"),
    [
        (
            "Darwin",
            "arm64",
            "host",
            None,
            "`toolkits: host` needs Linux on aarch64, and this is macOS",
        ),
        ("Darwin", "arm64", "slim", "host", "`os: host` needs Linux"),
        ("Linux", "ppc64le", "nvidia", None, "not for ppc64le: use this machine's own"),
    ],
)
def test_refusals(store_on, system, processor, toolkits, os, said):
    with store_on(system, processor) as store, pytest.raises(CudaboxError) as refused:
        require_fitting_machine(store, toolkits, os)
    assert said in str(refused.value)


def test_a_file_system_that_ignores_case_takes_no_debian(store):
    (store.root / "MEMOS").symlink_to("memos")
    require_fitting_machine(store, "slim", "ubuntu24.04")
    require_fitting_machine(store, "nvidia", None)
    with pytest.raises(CudaboxError, match="ignores letter case: use `os: ubuntu24"):
        require_fitting_machine(store, "slim", None)


@pytest.mark.parametrize(
    ("engine", "said"),
    [("bubblewrap", "bubblewrap needs Linux.*: use --engine docker$"), (None, "DOCKER_HOST$")],
)
def test_macos_is_never_sent_to_bubblewrap(store_on, engine, said):
    with (
        store_on("Darwin", "arm64", engine=engine) as store,
        pytest.raises(CudaboxError, match=said),
    ):
        open_engine(store)


def test_a_daemon_of_an_unexpected_processor_is_refused(store_on):
    with store_on("Linux", "x86_64", "aarch64", engine="docker") as store:
        vars(store.context)["machine"] = "x86_64"  # as for a socket forwarded from elsewhere
        with pytest.raises(CudaboxError, match="runs on aarch64, where x86_64 was expected"):
            open_engine(store)


def test_conda_packages_for_arm_servers(store_on, tmp_path):
    def record(name, build, number=0, depends=()):
        fields = {"name": name, "version": "1", "build": build, "build_number": number}
        return {f"{name}-1-{build}.conda": fields | {"depends": depends, "sha256": SHA}}

    arm = record("arm-variant", "sbsa") | record("arm-variant", "tegra")
    arm |= record("nvcc", "server", 0, ["arm-variant * sbsa"])
    arm |= record("nvcc", "jetson", 1, ["arm-variant * tegra"])
    for subdir, records in {
        "linux-aarch64": arm,
        "linux-64": record("nvcc", "pc", 2),
        "noarch": {},
    }.items():
        (tmp_path / subdir).mkdir()
        index = {"info": {"subdir": subdir}, "packages.conda": records}
        (tmp_path / subdir / "repodata.json").write_text(json.dumps(index))
    with store_on("Linux", "aarch64", conda_channel=tmp_path.as_uri()) as store:
        assert Channel(store).solve(["nvcc"])[-1].file == "linux-aarch64/nvcc-1-server.conda"


def test_a_conda_toolkit_is_arranged_around_sbsa(tmp_path):
    for file in ("bin/nvcc", "targets/sbsa-linux/include/cuda.h", "targets/sbsa-linux/bin/nvcc"):
        (tmp_path / "package" / file).parent.mkdir(parents=True)
        (tmp_path / "package" / file).touch()
    arrange_conda([tmp_path / "package"], cuda := tmp_path / "cuda", "12.9.1", AARCH64)
    assert (cuda / "include/cuda.h").exists()
    assert not (cuda / "targets/sbsa-linux/bin").exists()
    assert "-I$(TOP)/targets/sbsa-linux/include" in (cuda / "bin/nvcc.profile").read_text()


def test_wheels_and_images_for_arm(store_on, server):
    wheels = [f"a-1-py3-none-manylinux2014_{each}.whl" for each in ("x86_64", "aarch64")]
    page = "".join(f'<a href="{each}#sha256={SHA}">{each}</a>' for each in wheels).encode()
    server.routes["/a/"] = [lambda request: request.reply(200, page, Content_Type="text/html")]
    with store_on("Linux", "aarch64", pip_index=server.url, registry_mirror=server.url) as store:
        assert [each.file for each in PipIndex(store).wheels("a")] == wheels[1:]

        listed = []
        for digit, name in enumerate(("amd64", "arm64"), 1):
            blob = {"digest": f"sha256:{SHA}", "size": digit}
            store.write_json("memos", str(digit) * 64, {"config": blob, "layers": []})
            described = {"os": "linux", "architecture": name}
            listed.append({"digest": f"sha256:{str(digit) * 64}", "platform": described})
        store.write_json("memos", SHA, {"manifests": listed})
        image = Reference(f"127.0.0.1:{server.port}", "a", "1", f"sha256:{SHA}")
        assert Repository(store, image).manifest(image).config.size == 2


def test_stubs_for_arm_suit_large_pages():
    elf = ELFFile(io.BytesIO(shared_library("libcuda.so.1", ["cuInit"], 34, AARCH64)))
    assert elf["e_machine"] == "EM_AARCH64"
    assert {each["p_align"] for each in elf.iter_segments("PT_LOAD")} == {64 << 10}


@pytest.mark.parametrize(
    ("architecture", "calls"),
    [
        (0xC000003E, [74, 75, 92, 93, 94, 162, 260, 277, 306]),
        (0xC00000B7, [54, 55, 81, 82, 83, 84, 267]),
        (0x40000003, []),
    ],
)
def test_the_filter_answers_only_chown_and_sync(architecture, calls):
    program = list(struct.iter_unpack("HBBI", ignore_chown_and_sync()))

    def is_answered(call):
        at, held = 0, None
        while program[at][0] != 0x06:
            code, if_equal, otherwise, value = program[at]
            if code == 0x20:
                held = architecture if value else call
            at += 1 + (if_equal if held == value else otherwise)
        return program[at][3] != 0x7FFF0000

    assert list(filter(is_answered, range(500))) == calls


def test_each_processor_has_its_own_pins_in_a_lock():
    pc, arm = Pins("x86_64", LockInUse()), Pins("aarch64", LockInUse())
    for pins, release in ((pc, "12.9.1"), (arm, "12.9.0")):
        pins.answer("versions", "CUDA 12.9", lambda release=release: (release,))
    both = Lock(
        toolchains=("a", arm.for_machine("a")),
        versions=pc.collected().versions | arm.collected().versions,
        sources={"url": SHA},
    )
    pc.lock = arm.lock = both
    assert [each.pinned("versions", "CUDA 12.9") for each in (pc, arm)] == [
        ("12.9.1",),
        ("12.9.0",),
    ]
    assert arm.pinned("sources", "url") == SHA
    assert arm.of_other_machines(both) == Lock(
        toolchains=("a",), versions={"CUDA 12.9": ("12.9.1",)}
    )
    assert pc.of_other_machines(both).toolchains == ("a [aarch64]",)


IMPORT_ALL_AS_A_MAC = """
import importlib, os, pkgutil, select, cudabox
del select.poll, select.epoll, os.sched_getaffinity, os.ST_NODEV
for module in pkgutil.walk_packages(cudabox.__path__, "cudabox."):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except (ImportError, AttributeError):
        print(module.name)
"""


def test_a_mac_can_import_all_but_the_watch_on_folders():
    failed = subprocess.check_output([sys.executable, "-c", IMPORT_ALL_AS_A_MAC], text=True)
    assert failed.split() == ["cudabox.runner.step.watched_tree"]
