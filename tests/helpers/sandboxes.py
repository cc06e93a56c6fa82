"""Jobs on a real engine, with no recipe around them."""

from contextlib import contextmanager
from dataclasses import replace

from support import SHARED_CACHE, need_engine, open_store, slim_toolkit

from cudabox.engine.choose import open_engine
from cudabox.engine.interface import Job, Mount
from cudabox.model.environment import CUDA_HOME, sandbox_variables
from cudabox.toolchain.systems.debian_base import DebianBase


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
        if self.engine.name not in ("docker", "podman"):
            return []
        label = f"cudabox.run={self.store.run_id}"
        return self.engine._daemon.api.containers(all=True, filters={"label": label})


@contextmanager
def open_sandbox(kind):
    """`kind` is an engine's name, and perhaps after a comma the way in which it is to work."""
    with open_store(SHARED_CACHE, engine=need_engine(kind.split(",")[0])) as store:
        engine = open_engine(store)
        if "copying" in kind:
            engine._views._visible[store.root] = False
        if "no cgroup" in kind:
            engine.cgroups.parents = {}
        sandbox = Sandbox(store, engine)
        yield sandbox
        left = sandbox.containers()
        engine.close()
        assert not left
