"""`history: true`, judged by this machine's git."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import git, open_store

from cudabox.commands.init import first_recipes
from cudabox.context.pins import LockInUse
from cudabox.fetch.sources.sources import Sources
from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import FolderSource, GitSource
from cudabox.recipe.reader import read_recipe
from cudabox.report.init import recipe_text
from cudabox.store.trees import load_tree, restore


def add_commit(folder, text, name="file"):
    git(folder.parent, "init", "--initial-branch=main", folder)
    (folder / name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-m", text)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    add_commit(folder, "one")
    git(folder, "tag", "-am", "one", "v1")
    add_commit(folder, "two")
    return folder


@pytest.fixture
def check_out(tmp_path):
    """As one run does. Returns its files, their key, and what a lock would get."""

    def run(url, ref="main", cache="cache", lock=None, **settings):
        in_use = LockInUse(lock, is_strict=lock is not None)
        with open_store(tmp_path / cache, lock=in_use, **settings) as store:
            sources = Sources(store, tmp_path / "r.yaml", lambda source: None)
            found = sources.prepare([GitSource(str(url), ref, history=True)])
            restore(store, load_tree(store, found.tree), work := tmp_path / store.run_id)
            return work, found.content, store.context.pins.collected()

    return run


def test_it_has_the_past_and_its_tags_and_is_clean(origin, check_out, tmp_path):
    add_commit(tmp_path / "library", "library")
    git(tmp_path / "library", "tag", "l1")
    git(origin, "submodule", "add", "../library", "third/party")
    wanted, later = add_commit(origin, "three"), add_commit(origin, "four")
    git(origin, "tag", "v2")
    work, _, _ = check_out(origin, wanted)
    git(work, "diff-index", "--quiet", "HEAD")
    assert git(work, "describe", "--dirty") == f"v1-2-g{wanted[:7]}"
    assert (git(work, "status", "--porcelain"), git(work, "tag")) == ("", "v1")
    assert git(work, "submodule", "status").split()[1:] == ["third/party", "(l1)"]
    assert later not in git(work, "cat-file", "--batch-all-objects", "--batch-check")
    git(work, "fsck", "--strict")
    assert not any(bytes(tmp_path) in p.read_bytes() for p in work.rglob("*") if p.is_file())


def test_the_key_changes_with_a_tag_of_its_past_and_nothing_else(origin, check_out):
    commit = git(origin, "rev-parse", "HEAD")
    _, first, _ = check_out(origin, commit)
    add_commit(origin, "three")
    git(origin, "tag", "v3")
    git(origin, "gc")
    assert check_out(origin, commit, cache="another")[1] == first
    git(origin, "tag", "v2", commit)
    assert check_out(origin, commit)[1] != first


def test_a_lock_leaves_out_later_tags_and_notices_lost_ones(origin, check_out):
    _, locked, lock = check_out(origin)
    git(origin, "tag", "-am", "two", "v2")
    work, content, _ = check_out(origin, cache="another", lock=lock)
    assert (git(work, "tag"), content) == ("v1", locked)
    git(origin, "tag", "--delete", "v1")
    with pytest.raises(UnavailableError, match="have changed"):
        check_out(origin, cache="a third", lock=lock)


def test_a_servers_history_serves_offline_and_keeps_no_login(origin, check_out):
    git(origin, "update-server-info")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=origin / ".git")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:passw0rd@127.0.0.1:{server.server_address[1]}/"
        _, first, lock = check_out(url)
        git(origin, "tag", "v2")
        git(origin, "update-server-info")
        _, second, _ = check_out(url)
        server.shutdown()
    work, content, _ = check_out(url, offline=True)
    assert first != second == content
    assert check_out(url, lock=lock)[1] == first
    assert (git(work, "remote"), "127.0.0.1" in str(lock)) == ("", False)
    with pytest.raises(UnavailableError, match="without --offline"):
        check_out(url, cache="empty", offline=True)


def test_a_shallow_clone_would_give_a_false_version(origin, check_out, tmp_path):
    git(tmp_path, "clone", "--depth=1", f"file://{origin}", "shallow")
    with pytest.raises(UnavailableError, match="unshallow"):
        check_out(tmp_path / "shallow")


@pytest.mark.parametrize("asks", ["", "execute_process(COMMAND ${GIT_EXECUTABLE} describe)"])
def test_init_drafts_history_where_the_build_needs_it_and_no_network_on_a_guess(
    origin, store, asks
):
    lists = f"project(a CUDA)\nFetchContent_Declare(x GIT_REPOSITORY ../x)\n{asks}"
    add_commit(origin, lists, "CMakeLists.txt")
    first = next(first_recipes(store, origin, origin / "cudabox.yaml", None, ["12.9"]))
    recipe = read_recipe(first.path, text=recipe_text(first))
    [source] = recipe.values("source")[0].sources
    assert (source == FolderSource(origin, history=True)) == bool(asks)
    assert [step.network for step in recipe.steps] == [False, False]
    assert recipe.packages.count("git") == 1
