"""`cudabox lock`, and runs that obey it."""

import re
import shutil
from functools import partial
from pathlib import Path

import pytest
import yaml
from snapshots import archive_file
from support import RECIPES, git

from cudabox.fetch.download import save
from cudabox.fetch.mirrors import debian_mirror


@pytest.fixture
def locked(project):
    """A locked recipe whose source is a branch."""
    origin = project.folder / "origin"
    project.write("origin/word", "first")
    git(origin, "init", "--initial-branch=main")
    git(origin, "add", ".")
    git(origin, "commit", "-m", "first")
    project.recipe("""
        source: {git: origin, ref: main}
        matrix: {cuda: [12.4], gcc: [11]}
        steps: [{run: cat word}]
    """)
    done = project.cudabox("lock", "recipe.yaml")
    assert (done.code, "recipe.lock pins 1 toolchain" in done.stdout) == (0, True), done.stderr
    project.lock = project.folder / "recipe.lock"
    return project


def drop_from_the_mirror(project, server, store, tmp_path):
    """Leave the locked system's packages only in a snapshot archive."""
    mirror = debian_mirror(store)

    def relay(file, request):
        save(store.context, f"{mirror}/{file}", tmp_path / Path(file).name)
        request.reply(200, (tmp_path / Path(file).name).read_bytes())

    [system] = yaml.safe_load((project.folder / "recipe.lock").read_text())["systems"].values()
    for deb in (deb for group in system.values() for deb in group):
        page = f"binary/{deb['name']}/{deb['version']}/binfiles"
        archive_file(server, page, Path(deb["file"]).name, partial(relay, deb["file"]))
    project.variables["CUDABOX_DEBIAN_MIRROR"] = f"{server.url}/debian"
    project.variables["CUDABOX_SNAPSHOT_MIRROR"] = server.url


def test_empty_caches_give_the_same_before_and_after_a_point_release(
    project, server, store, tmp_path
):
    shutil.copytree(RECIPES / "kernel", project.folder / "kernel")
    project.recipe(
        (RECIPES / "kernel.yaml").read_text().replace("[12.4, 12.9, 13.2]", "[12.4, 13.2]")
    )
    assert project.cudabox("lock", "recipe.yaml").code == 0
    runs = []
    for name in ("before", "after"):
        if name == "after":
            drop_from_the_mirror(project, server, store, tmp_path)
        project.use_own_cache(tmp_path / name)
        runs.append(project.run("--locked", "--cell", "arch=all-major"))
        project.cudabox("cache", "prune", "--all")
        assert runs[-1].statuses == ["built"] * 2, runs[-1].stderr
        assert "index" not in runs[-1].stderr
    one, other = (
        [
            (cell["toolchain"], cell["steps"][0]["artifacts"][0]["sha256"])
            for cell in done.cells.values()
        ]
        for done in runs
    )
    assert (one, runs[0].json["toolchains"]) == (other, runs[1].json["toolchains"])
    assert sum(path.startswith("/file/") for path in server.requests) > 100


def test_the_lock_pins_everything_and_holds_no_address(locked):
    text = locked.lock.read_text()
    for name in ("cuda-nvcc-impl", "gxx_impl_linux-64", "libc6"):
        assert re.search(rf"name: {name}, version: \S+, file: \S+, sha256: '?[0-9a-f]{{64}}", text)
    assert git(locked.folder / "origin", "rev-parse", "HEAD") in text
    assert "://" not in text
    assert "as it did" in locked.cudabox("lock", "recipe.yaml").stdout
    assert locked.lock.read_text() == text


def test_a_branch_moves_only_on_update(locked):
    locked.write("origin/word", "second")
    git(locked.folder / "origin", "commit", "-am", "second")
    done = locked.run("--offline")
    assert (done.log(), done.json["lock"]) == ("first", "recipe.lock")
    updated = locked.cudabox("lock", "recipe.yaml", "--update", "--json")
    assert "sources: origin at main" in updated.json["changed"]
    assert locked.run("--locked").log() == "second"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("12.4]", "12.4, 12.9]"),
        ("[12.4]", "latest"),
        ("[11]", "[12]"),
        ("ref: main", "ref: HEAD"),
        ("steps:", "components: cupti\nsteps:"),
        ("steps:", "packages: bc\nsteps:"),
        ("steps:", "extra-toolkits: {OLD: 12.2}\nsteps:"),
    ],
)
def test_locked_refuses_a_stale_lock_and_a_plain_run_says_so(locked, old, new):
    locked.recipe((locked.folder / "recipe.yaml").read_text().replace(old, new))
    done = locked.run("--locked")
    assert (done.code, "recipe.lock: the lock is stale" in done.json["error"]) == (2, True)
    assert "run `cudabox lock`" in locked.run("--dry-run").json["notes"][0]


def test_other_steps_and_flags_leave_a_lock_fresh(locked):
    locked.recipe((locked.folder / "recipe.yaml").read_text().replace("cat word", "echo $FLAG"))
    assert locked.run("--locked", "--set", "flag=on").log() == "on\n"


def test_flags_add_to_the_lock_and_a_plain_lock_tidies_it(locked):
    locked.cudabox("lock", "recipe.yaml", "--set", "cuda=12.9")
    both = ["--locked", "--dry-run", "--set", "cuda=12.4", "--set", "cuda=12.9"]
    assert locked.run(*both).code == 0
    assert locked.cudabox("lock", "recipe.yaml", "--json").json["removed"]
    assert locked.run(*both).code == 2


@pytest.mark.parametrize("package", ["cuda-cudart", "gxx_impl_linux-64", "make"])
def test_a_pin_that_cannot_be_had_is_an_error(locked, package):
    pin = rf"(name: {package}, version: \S+, file: \S+, sha256: )\S+,"
    locked.lock.write_text(re.sub(pin, rf"\g<1>{'a' * 64},", locked.lock.read_text()))
    done = locked.run()
    assert (done.code, done.statuses) == (3, ["error"])
    assert "nothing else is taken in place of what recipe.lock pins" in done.json["error"]


def test_without_a_lock(project):
    project.recipe("matrix: {cuda: [12.4, 12.7]}\nsteps: [{run: ':'}]")
    done = project.run("--locked")
    assert (done.code, "there is no lock" in done.json["error"]) == (2, True)
    assert project.cudabox("lock", "recipe.yaml").code == 3
    assert project.cudabox("lock", "recipe.yaml", "--toolkits", "host").code == 2
    assert not (project.folder / "recipe.lock").exists()
