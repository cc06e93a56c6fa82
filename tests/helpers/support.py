"""What the tests share: the command as users run it, and what a machine must have."""

import functools
import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import pytest

from cudabox.model import engines

REPOSITORY = Path(__file__).resolve().parents[2]
RECIPES = REPOSITORY / "recipes"
ALL_ENGINES = tuple(sorted(engines.ENGINES))
_USUAL_ENGINES = ("bubblewrap", "docker")
# Apptainer and Podman share most of their code with those, so CI holds them to the contract alone.
ENGINES = [
    name if name in _USUAL_ENGINES else pytest.param(name, marks=pytest.mark.thorough)
    for name in sorted(engines.ISOLATING_ENGINES)  # proot has the contract, and test_proot.py
]
DOCKER_IF_THOROUGH = pytest.mark.parametrize(
    "engine_name", ["bubblewrap", pytest.param("docker", marks=pytest.mark.thorough)], indirect=True
)
GPU_TOOLCHAIN = (
    ["--toolkits", "host", "--set", "os=host", "--set", "cuda=latest"]
    if os.environ.get("CUDABOX_TEST_HOST")
    else ["--set", "cuda=12.9"]
)

# Toolchains outlast the tests. Each project has a file of its own, so no step result does.
SHARED_CACHE = Path(
    os.environ.get("CUDABOX_TEST_CACHE") or platformdirs.user_cache_path("cudabox-tests")
)


# By these, `leftover_images` knows the images that this process's tests have made.
USED_CACHES, USED_ENGINES = set(), set()


def need(condition, reason):
    """Skip where the machine lacks something, except in CI, which must have it all."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@functools.cache
def _engine_problem(name):
    from cudabox.engine.choose import open_working_engine
    from cudabox.model.errors import CudaboxError

    try:
        with open_store(SHARED_CACHE, engine=name) as store:
            open_working_engine(store, name).close()
    except CudaboxError as error:
        return str(error)
    return None


def need_engine(name):
    USED_ENGINES.add(name)
    need(_engine_problem(name) is None, _engine_problem(name))
    return name


def any_engine():
    working = (name for name in _USUAL_ENGINES if _engine_problem(name) is None)
    return need_engine(next(working, _USUAL_ENGINES[0]))


def open_store(cache, observer=None, lock=None, **settings):
    from cudabox.context.context import Context
    from cudabox.context.pins import LockInUse
    from cudabox.context.progress import Observer
    from cudabox.context.settings import load_settings
    from cudabox.store.store import Store

    flags = {name.replace("_", "-"): value for name, value in settings.items()}
    given = load_settings({"cache": cache, **flags})
    USED_CACHES.add(Path(cache))
    return Store(Context(given, observer=observer or Observer(), lock=lock or LockInUse()))


def docker_api():
    import docker

    return docker.from_env().api


def in_private_mounts(setup):
    """A command prefix: run the rest in a mount namespace that `setup` has changed."""
    prefix = ["unshare", "--mount"] + ([] if os.getuid() == 0 else ["--map-root-user"])
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0
    need(works, "needs a private mount namespace")
    return [*prefix, "sh", "-ec", f'{setup}\nexec "$@"', "sh"]


def hide_from_the_daemon(project, cache):
    """Returns the empty folder that the daemon sees in the cache's place."""
    place = project.folder.parent / "cache"
    place.mkdir()
    cache.mkdir(parents=True, exist_ok=True)
    project.use_own_cache(place)
    project.prefix = in_private_mounts(shlex.join(["mount", "--bind", str(cache), str(place)]))
    return place


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if text.encode() in path.read_bytes():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


def unique_sleep():
    """A command that hangs, and that no other test's process can be taken for."""
    return f"sleep 600.{uuid.uuid4().int % 10**9}"


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @functools.cached_property
    def json(self):
        return json.loads(self.stdout)

    @property
    def cells(self):
        assert "cells" in self.json, self.stderr
        return {cell["id"]: cell for cell in self.json["cells"]}

    @property
    def cell(self):
        [only] = self.cells.values()
        return only

    @property
    def statuses(self):
        return [cell["status"] for cell in self.cells.values()]

    @property
    def table(self):
        return {name: (cell["status"], cell["failed_step"]) for name, cell in self.cells.items()}

    def log(self, cell=None, step=-1):
        return (self.folder / (cell or self.cell)["steps"][step]["log"]).read_text()

    def cached(self, cell=None):
        return [step["cached"] for step in (cell or self.cell)["steps"]]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.variables = {"CUDABOX_CACHE": str(SHARED_CACHE)}
        self.prefix = []
        self.program = [sys.executable, "-m", "cudabox"]
        self.write("unique", uuid.uuid4().hex)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def recipe(self, text):
        return self.write("recipe.yaml", textwrap.dedent(text).lstrip("\n"))

    def use_own_cache(self, folder):
        self.variables["CUDABOX_CACHE"] = str(folder)

    def start(self, *arguments, **options):
        if cache := self.variables.get("CUDABOX_CACHE"):
            USED_CACHES.add(self.folder / cache)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen(
            [*self.prefix, *self.program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.variables,
            text=True,
            **options,
        )

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=1200)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        assert "internal error" not in stderr, stderr
        return Finished(process.returncode, stdout, stderr, self.folder)

    def cudabox(self, *arguments):
        return self.finish(self.start(*arguments))

    def run(self, *arguments, recipe="recipe.yaml"):
        return self.cudabox("run", recipe, "--json", *arguments)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def base_system(packages=()):
    """The folder of a real base system."""
    from cudabox.engine.choose import open_engine
    from cudabox.toolchain.systems.debian_base import DebianBase

    with (
        open_store(SHARED_CACHE, engine=any_engine()) as store,
        closing(open_engine(store)) as engine,
    ):
        return DebianBase(store, "debian12", packages).provide(engine)[0].folder


def slim_toolkit(version, components=()):
    """The folder of a real toolkit."""
    from cudabox.fetch.conda import Channel
    from cudabox.toolchain.toolkits.slim import SlimToolkits

    with open_store(SHARED_CACHE) as store:
        toolkits = SlimToolkits(store, Channel(store), components)
        return toolkits.provide(toolkits.find(version)).folder
