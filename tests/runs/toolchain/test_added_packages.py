"""A further Debian package costs what it adds, and gives one system however it was reached."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support import ALL_ENGINES, SHARED_CACHE, any_engine, base_system, need_engine, open_store

from cudabox.engine.choose import open_engine
from cudabox.engine.probe import probe
from cudabox.store.store import file_digest
from cudabox.store.usage import PruneLimits, choose_victims, remove_items, size_of, stored_items
from cudabox.toolchain.systems.debian_base import DebianBase


@pytest.fixture
def cache():
    """A cache with only the plain base system."""
    base = base_system()
    with tempfile.TemporaryDirectory(dir=SHARED_CACHE.parent, prefix="cudabox-added-") as folder:
        shutil.copytree(SHARED_CACHE / "memos", Path(folder, "memos"))
        for entry in (base, SHARED_CACHE / "downloads"):
            (copy := folder / entry.relative_to(SHARED_CACHE)).parent.mkdir(exist_ok=True)
            subprocess.run(["cp", "-al", entry, copy], check=True)
        yield Path(folder)


@contextmanager
def opened(cache, engine_name):
    with open_store(cache, engine=engine_name) as store, closing(open_engine(store)) as engine:
        try:
            yield store, engine
        finally:
            images = engine.stored_items()
            remove_items(store, images, images)


def provide(store, engine, *packages):
    return DebianBase(store, "debian12", packages).provide(engine)[0]


def output(store, engine, system, script):
    with probe(store, engine.run, system, script) as answer:
        assert answer.ok, answer.output
        return answer.output


def listing(root):
    """All that a step can learn of a system's files."""

    def describe(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path), status.st_mtime_ns
        return status.st_mode, status.st_mtime_ns, path.is_file() and file_digest(path)

    paths = (Path(at, name) for at, folders, files in os.walk(root) for name in (*folders, *files))
    return {str(path.relative_to(root)): describe(path) for path in paths}


@pytest.mark.parametrize("engine_name", ALL_ENGINES)
def test_a_small_package_adds_under_20_mb_and_changes_no_other_system(cache, engine_name):
    with opened(cache, need_engine(engine_name)) as (store, engine):

        def used():
            return size_of([*stored_items(store), *engine.stored_items()])

        base = provide(store, engine)
        assert output(store, engine, base, "ls /usr/include/bzlib.h 2>/dev/null || :") == ""
        size, files = used(), listing(base.folder)
        system = provide(store, engine, "libbz2-dev")
        look = "dpkg-query --search /usr/include/bzlib.h; ls /usr/include/bzlib.h"
        assert output(store, engine, system, look).startswith("libbz2-dev")
        assert 0 < used() - size < 20e6
        assert listing(base.folder) == files


def test_a_system_is_the_same_whatever_the_cache_held(cache):
    with opened(cache, any_engine()) as (store, engine):
        at_once = provide(store, engine, "zlib1g-dev", "bc", "libbz2-dev").folder
        expected = listing(at_once)
        store.discard(at_once)
    with opened(cache, any_engine()) as (store, engine):
        provide(store, engine, "libbz2-dev", "bc")
        install, handed = engine.install, []

        def noting_install(root, script, inputs, log):
            handed.extend(deb.name.partition("_")[0] for deb in inputs.glob("*/*.deb"))
            return install(root, script, inputs, log)

        engine.install = noting_install
        in_rounds = provide(store, engine, "libbz2-dev", "bc", "zlib1g-dev").folder
        assert handed == ["zlib1g-dev"]
        assert listing(in_rounds) == expected


def test_a_system_outlasts_the_pruning_of_the_one_it_started_from(cache):
    with opened(cache, any_engine()) as (store, engine):
        base, system = provide(store, engine), provide(store, engine, "libbz2-dev")
        os.utime(base.folder, (1, 1))
        items = [each for each in stored_items(store) if each.group == "base systems"]
        left = remove_items(store, choose_victims(items, PruneLimits(age=3600)), items)
        assert not base.folder.exists()
        assert size_of(items) - size_of(left) < 20e6
        link = "echo '#include <bzlib.h>\nint main() {}' | g++ -x c++ - -lbz2 && echo linked"
        assert output(store, engine, system, link) == "linked"
