"""A step is the same whatever the state of the process that started cudabox."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from sandboxes import open_sandbox
from support import ENGINES

from cudabox.engine.ulimits import Ulimits

LOOK = """
    cat /proc/self/limits /proc/self/personality; umask; nice; ls /proc/self/fd
    grep -E '^Sig(Blk|Ign)' /proc/self/status
    stat -c '%a %n' / /etc /etc/hosts /usr /usr/local /home $HOME /tmp /var/tmp /dev/shm /dev/null
"""
ODD_PARENT = """
os.umask(0o077)
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1):
    signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGPIPE, signal.SIGALRM])
os.dup2(os.open("/dev/null", os.O_RDONLY), 40)
ctypes.CDLL(None).personality(0x40000)
soft = dict(NOFILE=300, STACK=4 << 20, AS=1 << 40, FSIZE=1 << 33, CPU=999, MEMLOCK=0, NPROC=3000)
for name, value in soft.items():
    number = getattr(resource, f"RLIMIT_{name}")
    resource.setrlimit(number, (value, resource.getrlimit(number)[1]))
"""


def seen_after(preparation, kind):
    program = f"""
import ctypes, json, os, resource, signal, sys
sys.path.insert(0, {str(Path(__file__).parents[2] / "helpers")!r})
from sandboxes import open_sandbox
{preparation}
with open_sandbox({kind!r}) as sandbox:
    print(json.dumps([sandbox.output({LOOK!r}), sandbox.engine.inherited(sandbox.system)]))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", program]))


@pytest.mark.parametrize("kind", ENGINES)
def test_what_a_step_inherits_is_always_the_same_or_is_declared(kind):
    with open_sandbox(kind) as sandbox:
        usual = [sandbox.output(LOOK), sandbox.engine.inherited(sandbox.system)]
    assert f"SigBlk:\t{0:016}\n" in usual[0]
    assert seen_after(ODD_PARENT, kind) == usual
    seen, declared = seen_after("resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))", kind)
    if kind == "docker":
        assert [seen, declared] == usual
    else:
        assert "open files 300" in declared
        assert "Max open files 300 300" in " ".join(seen.split())


@pytest.mark.parametrize(
    "oddity",
    [
        "signal.signal(signal.SIGHUP, signal.SIG_IGN)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])",
        "ctypes.CDLL(None).personality(0x40000)",
        "resource.setrlimit(12, (0, resource.getrlimit(12)[1]))",  # message queues
    ],
)
def test_each_oddity_of_the_parent_is_noticed_alone(oddity):
    program = f"""
import ctypes, resource, signal
from cudabox.engine.daemonless.inheritance import reset_inherited_state, has_inherited_state
reset_inherited_state()
print(has_inherited_state())
{oddity}
print(has_inherited_state())
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False", b"True"]


def test_a_process_limit_that_moves_with_the_memorys_size_is_rounded():
    one, other = (Ulimits({"processes": count}) for count in (63838, 63790))
    assert one.shortfall == other.shortfall == ["processes 61440"]
    assert one.script() == other.script()


def test_a_gpu_step_may_lock_all_the_memory_that_the_machine_allows():
    assert "ulimit -l 8192;" in Ulimits({}).script()
    assert "ulimit -l unlimited;" in Ulimits({}).script(has_gpu=True)
