"""What every engine must do, against the real thing."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace

import pytest
from sandboxes import open_sandbox
from support import ALL_ENGINES, REPOSITORY, SHARED_CACHE, processes_with, unique_sleep, wait_until

from cudabox.engine.surroundings import folders_of
from cudabox.model.environment import sandbox_variables
from cudabox.model.errors import Cancelled, EngineError


@pytest.fixture(scope="module", params=[*ALL_ENGINES, "docker, copying"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def _opened(kind):
    with open_sandbox(kind) as opened:
        yield opened


@pytest.fixture
def sandbox(_opened):
    _opened.work = _opened.store.new_folder()
    yield _opened
    assert not _opened.containers()


def unless_proot(name, difference):
    """The manual lists each of these."""
    if name == "proot":
        pytest.skip(difference)


def test_real_nvcc_builds_a_program(sandbox):
    (sandbox.work / "a.cu").write_text("__global__ void k() {} int main() { return 0; }")
    assert "release 12.4" in sandbox.output("nvcc a.cu -o a && ./a && nvcc --version")
    assert (sandbox.work / "a").stat().st_uid == os.getuid()
    sandbox.store.seals.confirm(folders_of(sandbox.system))  # the engine left no file in them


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


def test_no_process_in_the_sandbox_has_the_hosts_variables(kind, monkeypatch, server):
    unless_proot(kind, "its /proc is the machine's")
    monkeypatch.setenv("ftp_proxy", f"http://me:the-password@127.0.0.1:{server.port}")
    with open_sandbox(kind) as sandbox:
        seen = sandbox.output("cat /proc/[0-9]*/environ 2>/dev/null || true")
    assert ("CUDA_HOME=" in seen, "the-password" in seen) == (True, False)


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


def test_nothing_of_the_store_or_the_host_is_writable(sandbox):
    """It only asks, so that a fault here would change nothing."""
    script = r"""
        find / -regex '/proc/[0-9]+' -prune -o -writable \( -type f -o -type d \) \
            ! -samefile /dev/null -print -prune 2>/dev/null || true
        ln /usr/local/cuda/bin/nvcc /work/alias 2>/dev/null && echo /work/alias
        stat -c %d:%i /dev/null
    """
    *writable, null = sandbox.output(script).split()
    # The first two take a capability to write, and the others only set an alarm for the writer.
    harmless = ("/proc/mtrr", "/proc/sys/kernel/ns_last_pid", "/proc/pressure/")
    own = {"/work", "/tmp", "/var/tmp", "/dev", "/dev/shm", "/dev/mqueue", "/home/cudabox"}
    if sandbox.engine.name == "podman":  # without root it binds devices, which find takes for files
        own |= {"/run", "/dev/full", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"}
    assert {path for path in writable if not path.startswith(harmless)} <= own
    assert "/work" in writable
    hosts = os.stat("/dev/null")
    if sandbox.engine.name != "proot":  # which has the host's, and refuses to change it
        assert hosts.st_uid != os.getuid() or null != f"{hosts.st_dev}:{hosts.st_ino}"


def test_no_privileges(sandbox):
    assert sandbox.output("grep CapEff /proc/self/status").split() == ["CapEff:", "0" * 16]


def test_no_network_but_loopback(sandbox, server):
    unless_proot(sandbox.engine.name, "its network is the machine's")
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
    daemons = f"setsid {sleep} & for n in $(seq 50); do (setsid {sleep} <&- >&- 2>&- &); done"
    assert sandbox.output(f"{daemons}; echo started") == "started\n"
    assert not processes_with(sleep.split()[1])


def test_a_time_out_ends_every_process(sandbox):
    sleep = unique_sleep()
    hang = "wait" if sandbox.engine.name == "proot" else "kill -STOP $$"  # it ignores SIGSTOP
    ended = sandbox.run(
        f"trap '' TERM; echo begun; exec >&- 2>&-; setsid {sleep} & {hang}", timeout=3
    )
    assert (ended.timed_out, sandbox.log.read_text()) == (True, "begun\n")
    assert not processes_with(sleep.split()[1])


def test_a_stop_ends_every_process(kind):
    sleep = unique_sleep()

    def stop_once_it_runs():
        wait_until(lambda: processes_with(sleep.replace(" ", "\0")))
        sandbox.store.context.stop.request()

    with open_sandbox(kind) as sandbox:  # of its own, since a stop is for good
        threading.Thread(target=stop_once_it_runs).start()
        with pytest.raises(Cancelled):
            sandbox.run(f"setsid {sleep} & {sleep}")
        assert not processes_with(sleep.split()[1])


def test_nothing_outlasts_a_killed_cudabox_and_the_next_run(sandbox, kind):
    sleep = unique_sleep()
    program = f"import sandboxes\nwith sandboxes.open_sandbox({kind!r}) as s: s.run({sleep!r})"
    with subprocess.Popen([sys.executable, "-c", program], cwd=REPOSITORY / "tests/helpers") as run:
        wait_until(lambda: run.poll() or processes_with(sleep.replace(" ", "\0")))
        run.kill()
    sandbox.engine.remove_leftovers()
    assert run.returncode == -signal.SIGKILL
    wait_until(lambda: not processes_with(sleep.split()[1]))


def test_a_sandbox_that_cannot_start_is_no_failed_step(sandbox):
    no_shell = sandbox.store.new_folder()
    (no_shell / "etc").mkdir()
    with pytest.raises(EngineError):
        sandbox.run("true", system=replace(sandbox.system, root=no_shell, key="empty", mounts=()))


def test_a_job_may_bring_its_own_scratch_folder(sandbox):
    scratch = sandbox.store.new_folder()
    ended = sandbox.run("touch ~/a /tmp/b", scratch=scratch)
    left = sorted(str(path.relative_to(scratch)) for path in scratch.glob("*/*"))
    assert left == ([] if ended.folders_were_copied else ["home/a", "tmp/b"])


def test_an_installation_leaves_alone_what_a_link_in_the_system_leads_to(sandbox):
    if sandbox.engine.name in ("docker", "podman"):
        pytest.skip("the daemon lays out the container")
    root, inputs, outside = (sandbox.store.new_folder() for _ in range(3))
    (outside / "passwd").touch()
    (outside / "resolv.conf").symlink_to("passwd")
    (root / "etc").symlink_to(outside)
    with suppress(EngineError):  # this system has no shell
        sandbox.engine.install(root, "true", inputs, sandbox.log, network=True)
    assert sorted(os.listdir(outside)) == ["passwd", "resolv.conf"]
    assert (outside / "resolv.conf").is_symlink()
