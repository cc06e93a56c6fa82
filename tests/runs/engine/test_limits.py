"""Limits against the real engines. No script takes over 400 processes or 400 MB, limit or not."""

import os
from contextlib import suppress

import pytest
from sandboxes import open_sandbox
from support import ENGINES, need, processes_with, unique_sleep

from cudabox.engine.daemonless import process
from cudabox.model.limits import Limits

LIMITS = Limits(memory=100 * 10**6, processes=40, log=10**5)
KINDS = [
    *ENGINES,
    "bubblewrap, no cgroup",
    pytest.param("apptainer, no cgroup", marks=pytest.mark.thorough),
]


@pytest.fixture(scope="module", params=KINDS)
def sandbox(request):
    with open_sandbox(request.param) as opened:
        need(opened.engine.limits.memory and opened.engine.limits.processes, "needs cgroups")
        yield opened
        assert not cgroups_of(opened)


def cgroups_of(sandbox):
    if sandbox.engine.name not in ("bubblewrap", "apptainer"):
        return []
    parents = sandbox.engine.cgroups.parents.values()
    return [each for parent in parents for each in parent.glob(f"*{sandbox.store.run_id}*")]


def met(sandbox, script):
    """The limits that it met. A time-out would mean that it was left to go on."""
    ended = sandbox.run(script, limits=LIMITS, timeout=120)
    assert not ended.timed_out
    return {name for name in ("memory", "processes") if getattr(ended, f"out_of_{name}")}


def hold(megabytes, then="sleep 600"):
    return f"perl -e '$x = q(x); $x x= {megabytes}e6; {then}'"


@pytest.mark.parametrize(
    "script",
    [
        f"{hold(300)} || exit 2",
        f"{hold(300)} || true",
        f"for n in 1 2 3 4; do {hold(60)} & done; wait -n",
        "head -c 300M /dev/zero > /dev/shm/file; sleep 600",
        "head -c 300M /dev/zero > /var/tmp/file; sleep 600",
    ],
    ids=["as an exit code", "ignored", "together", "/dev/shm", "/var/tmp"],
)
def test_memory(sandbox, script):
    if "/var/tmp" in script and sandbox.engine.name == "apptainer":
        pytest.skip("Apptainer has /var/tmp on disk")
    assert met(sandbox, script) == {"memory"}


def test_shared_pages_address_space_and_files_on_disk_are_within_the_limit(sandbox):
    reserve = "syscall(9, 0, 2**40, 0, 0x4022, -1, 0) != -1 or die"  # as CUDA and sanitizers do
    forks = hold(40, f"{reserve}; fork for 1..3; select undef, undef, undef, 0.3")
    assert met(sandbox, f"{forks}; head -c 150M /dev/zero > /tmp/file; echo done") == set()
    assert sandbox.log.read_text() == "done\n"


@pytest.mark.parametrize(
    "script",
    [
        "split() {{ if (($1)); then split $(($1 - 1)) & split $(($1 - 1)) & fi; exec {sleep}; }}\n"
        "split 7 & {sleep}",
        "perl -e 'for (1..300) {{ exec qw({sleep}) if (fork // 1) == 0 }} sleep 600'",
    ],
    ids=["a tree", "past refusals"],
)
def test_processes(sandbox, script):
    sleep = unique_sleep()
    assert met(sandbox, script.format(sleep=sleep)) == {"processes"}
    assert not processes_with(sleep.split()[1])


def test_a_refused_fork_that_becomes_an_exit_code(sandbox):
    forks = "for (1..300) { (fork // exit 2) or last } sleep 600"
    assert met(sandbox, f"perl -e '{forks}'") == {"processes"}


def test_threads_count_as_processes(sandbox):
    (sandbox.work / "threads.c").write_text("""
        #include <pthread.h>
        #include <unistd.h>
        void *rest(void *unused) { pause(); }
        int main() { pthread_t t; for (int n = 300; n--;) pthread_create(&t, 0, rest, 0); pause(); }
    """)
    assert met(sandbox, "gcc threads.c -o threads && ./threads") == {"processes"}


def test_many_processes_in_turn_are_within_the_limit(sandbox):
    assert met(sandbox, "for n in $(seq 60); do (/bin/true &) | cat; done; echo done") == set()
    assert sandbox.log.read_text() == "done\n"


def test_a_log_over_its_limit_keeps_its_start_and_its_end(sandbox):
    heard = []
    ended = sandbox.run("seq 500000; printf '\\xff'; exit 3", limits=LIMITS, listener=heard.append)
    whole = "".join(f"{n}\n" for n in range(1, 500001)).encode() + b"\xff"
    start, rest = sandbox.log.read_bytes().split(b"\n[cudabox: ")
    said, end = rest.split(b"]\n")
    assert (ended.code, b"".join(heard)) == (3, whole)
    assert whole == start + whole[len(start) :][: ended.left_out] + end
    assert 0.99 * LIMITS.log < len(start) + len(end) <= LIMITS.log
    assert said.startswith(f"{ended.left_out:,} bytes are left out".encode())
    assert b"CUDABOX_LOG_LIMIT" in said


def test_a_time_out_ends_a_step_that_never_stops_printing(sandbox):
    assert sandbox.run("while :; do echo more; done", limits=LIMITS, timeout=0.5).timed_out
    assert sandbox.log.stat().st_size < LIMITS.log + 200


def test_where_a_cgroup_can_be_had_the_kernel_holds_the_limit_and_leftovers_go():
    with open_sandbox("bubblewrap") as sandbox:
        if not sandbox.engine.has_cgroups:
            pytest.skip("no cgroup can be had here")
        adopted = "until grep -q cudabox- /proc/self/cgroup; do sleep 0.05; done"
        forks = "$| = 1; for (1..300) { (fork // exit) or sleep 600; print q(.) }"
        assert met(sandbox, f"{adopted}; perl -e '{forks}'") == {"processes"}
        assert 0 < sandbox.log.read_text().count(".") < LIMITS.processes
        cgroups = sandbox.engine.cgroups
        live = cgroups.new(LIMITS)
        dead = [f"{parent}/{cgroups.prefix}0-0" for parent in cgroups.parents.values()]
        for folder in dead:
            with suppress(FileExistsError):
                os.mkdir(folder)
        sandbox.engine.remove_leftovers()
        spared = cgroups_of(sandbox)
        live.remove()
        assert spared
        assert not any(map(os.path.exists, dead))


def test_a_kill_by_the_machine_during_a_failed_step_is_noticed(monkeypatch):
    kills = iter(range(10))
    monkeypatch.setattr(process, "machine_kills", lambda: next(kills))
    with open_sandbox("bubblewrap") as sandbox:
        assert sandbox.run("false").machine_ran_short
        assert not sandbox.run("true").machine_ran_short
