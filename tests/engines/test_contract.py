"""What every engine must do, against the real thing."""

import os
import threading
from dataclasses import replace

import pytest
from support import (
    SHARED_CACHE,
    docker_api,
    need_engine,
    open_store,
    processes_with,
    slim_toolkit,
    unique_sleep,
    wait_until,
)

from cudabox.engine.choose import open_engine
from cudabox.engine.interface import Job, Mount
from cudabox.model.environment import CUDA_HOME, sandbox_variables
from cudabox.model.errors import Cancelled, EngineError
from cudabox.toolchain.debian_base import DebianBase


class Sandbox:
    def __init__(self, store, engine):
        self.store, self.engine = store, engine
        base, _ = DebianBase(store, "debian12", []).provide(engine)
        toolkit = slim_toolkit("12.4")
        self.system = replace(base, mounts=(Mount(toolkit, CUDA_HOME, toolkit.name),))
        self.work = store.new_folder()
        self.log = store.new_path()

    def run(self, script, variables=None, system=None, **options):
        variables = sandbox_variables("12.4.1", "bare") | {"JOBS": "1"} | (variables or {})
        job = Job(system or self.system, script, variables, self.work, self.log, **options)
        return self.engine.run(job)

    def output(self, script, **options):
        ended = self.run(script, **options)
        assert ended.code == 0, self.log.read_text()
        return self.log.read_text()

    def containers(self):
        if self.engine.name != "docker":
            return []
        label = f"cudabox.run={self.store.run_id}"
        return docker_api().containers(all=True, filters={"label": label})


@pytest.fixture(params=["bubblewrap", "docker", "docker, copying"])
def sandbox(request):
    with open_store(SHARED_CACHE, engine=need_engine(request.param.split(",")[0])) as store:
        engine = open_engine(store)
        if "copying" in request.param:
            engine._visible[store.root] = False
        sandbox = Sandbox(store, engine)
        yield sandbox
        left = sandbox.containers()
        engine.close()
        assert not left


def test_real_nvcc_builds_a_program(sandbox):
    (sandbox.work / "a.cu").write_text("__global__ void k() {} int main() { return 0; }")
    assert "release 12.4" in sandbox.output("nvcc a.cu -o a && ./a && nvcc --version")
    assert (sandbox.work / "a").stat().st_uid == os.getuid()


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("exit 125", 125),
        ("false; true", 1),
        ("false | true", 1),
        ("no-such-program", 127),
        ("kill -SEGV $$", 139),
        ("read line", 1),
    ],
)
def test_exit_codes(sandbox, script, code):
    assert sandbox.run(script).code == code


def test_the_log_has_both_streams_whole_and_in_order(sandbox):
    sandbox.run("echo 1; echo 2 >&2; echo 3 >/dev/stderr; printf '\\xff'; seq 200000")
    numbers = "".join(f"{n}\n" for n in range(1, 200001)).encode()
    assert sandbox.log.read_bytes() == b"1\n2\n3\n\xff" + numbers


def test_only_the_given_variables_arrive(sandbox, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "x")
    odd = "a 'b' \"c\" $(d)\n=e"
    listing = sandbox.output("env -0", variables={"ODD": odd})
    seen = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    assert seen["ODD"] == odd
    assert set(seen) == {*sandbox_variables("", "bare"), "ODD", "PWD", "SHLVL", "_"}


def test_a_broken_path_is_the_steps_own_affair(sandbox):
    assert sandbox.output("echo still here", variables={"PATH": "/nowhere"}) == "still here\n"


def test_the_folder(sandbox):
    (sandbox.work / "a b").mkdir()
    assert sandbox.output("pwd", directory="a b") == "/work/a b\n"
    assert sandbox.run("true", directory="absent").code == 1
    assert "absent: No such file" in sandbox.log.read_text()


def test_only_work_lasts_and_only_scratch_folders_are_writable(sandbox, tmp_path):
    script = """
        for folder in / /etc /usr/bin /usr/local/cuda /work /tmp /var/tmp /dev/shm $HOME; do
            if [ -e $folder/mark ]; then echo kept $folder; fi
            if cp /bin/true $folder/mark 2>/dev/null; then echo wrote $folder; fi
        done
        /tmp/mark
    """
    writable = ["/work", "/tmp", "/var/tmp", "/dev/shm", "/home/cudabox"]
    wrote = "".join(f"wrote {folder}\n" for folder in writable)
    assert sandbox.output(script) == wrote
    assert sandbox.output(script) == "kept /work\n" + wrote
    assert sandbox.run(f"ls {tmp_path} || ls {SHARED_CACHE} || ls /dev/nvidia*").code != 0


def test_no_privileges(sandbox):
    assert sandbox.output("grep CapEff /proc/self/status").split() == ["CapEff:", "0" * 16]


def test_no_network_but_loopback(sandbox, server):
    connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.port}"
    assert sandbox.run(connect).code != 0
    assert "refused" in sandbox.log.read_text()  # not "unreachable": loopback is up
    assert "127.0.0.1" in sandbox.output("getent ahosts localhost; getent hosts $(hostname)")
    assert sandbox.run(connect, network=True).code == 0


def test_work_is_kept_exactly(sandbox):
    listing = "find . -mindepth 1 -printf '%p %y %m %n %l %T@\\n' | sort"
    made = sandbox.output(f"""
        mkdir -p d/empty; echo x > d/f; ln d/f hard; ln -s /etc/passwd soft; mkfifo pipe
        echo x > $'odd\\nname'; chmod 751 d/f; touch -d '2020-01-01 00:00:00.123456789' d/f
        chmod 555 d; {listing}
    """)
    assert ".1234567890" in made
    assert sandbox.output(listing) == made
    assert {path.lstat().st_uid for path in sandbox.work.rglob("*")} == {os.getuid()}


def test_a_daemon_that_a_step_leaves_is_ended(sandbox):
    sleep = unique_sleep()
    assert sandbox.output(f"setsid {sleep} & echo started") == "started\n"
    assert not processes_with(sleep.split()[1])


def test_a_time_out_ends_every_process(sandbox):
    sleep = unique_sleep()
    ended = sandbox.run(f"trap '' TERM; echo begun; setsid {sleep} & {sleep}", timeout=3)
    assert (ended.timed_out, sandbox.log.read_text()) == (True, "begun\n")
    assert not processes_with(sleep.split()[1])


def test_a_stop_ends_every_process(sandbox):
    sleep = unique_sleep()

    def stop_once_it_runs():
        wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
        sandbox.store.stop.request()

    threading.Thread(target=stop_once_it_runs).start()
    with pytest.raises(Cancelled):
        sandbox.run(f"setsid {sleep} & {sleep}")
    assert not processes_with(sleep.split()[1])


def test_a_sandbox_that_cannot_start_is_no_failed_step(sandbox):
    no_shell = sandbox.store.new_folder()
    (no_shell / "etc").mkdir()
    with pytest.raises(EngineError):
        sandbox.run("true", system=replace(sandbox.system, root=no_shell, key="empty", mounts=()))
