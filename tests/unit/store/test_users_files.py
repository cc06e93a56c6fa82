"""cudabox deletes and overwrites only what it made."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
import zstandard
from support import REPOSITORY, open_store

from cudabox.bundle.archive import check_destination as check_bundle_destination
from cudabox.commands import init
from cudabox.engine.leftovers import clear_dead_runs
from cudabox.fetch.sources.folders import RUN_MARKER
from cudabox.model.errors import UsageError
from cudabox.model.lock import Lock
from cudabox.recipe.lock_file import write_lock
from cudabox.report.destinations import check_destination
from cudabox.report.formats import RENDERERS
from cudabox.runner.results.run_folder import read_record
from cudabox.store.blobs import blob_path, move_in
from cudabox.store.kinds import KINDS
from cudabox.store.ownership import SUBFOLDER, TAG
from cudabox.store.usage import PruneLimits, choose_victims, remove_items, size_of, stored_items

FORMATS = REPOSITORY / "tests/formats"
KEY = "1" * 64
LOOKALIKES = ("thesis", "a" * 16, "b" * 64, f"run-{'c' * 16}", f"tools-{'d' * 64}")


def put(path, text="the user's"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def add_users_files(folder):
    """In each of the cache's subfolders: files, folders and links, with names much like its own."""
    elsewhere = put(folder.parent / "elsewhere/data")
    files = [elsewhere, put(folder / "notes"), put(folder / "measured")]
    files += [put(folder / "blobs" / name / ("e" * 64)) for name in ("ee", "sha256")]
    files += [put(folder / "aarch64/tmp" / ("a" * 16) / "data")]
    for kind in KINDS:
        files += [put(folder / kind / name / "data") for name in LOOKALIKES]
        files += [put(folder / kind / name.replace(name[-16:], "f" * 16)) for name in LOOKALIKES]
        (link := folder / kind / ("9" * 64)).symlink_to(elsewhere.parent)
        os.mkfifo(pipe := folder / kind / ("8" * 64))
        files += [link, pipe]
    return files


def state(files):
    """A file's change time moves with any write, rename or change of its mode."""
    return {file: file.lstat().st_ctime_ns for file in files}


def fill(store):
    """Returns an entry of each way in which entries are made."""

    def build(folder):
        put(folder / "nvcc", "whole")

    store.write_json("steps", KEY, {"tree": None})
    return [
        store.ensure("toolkits", KEY, build),
        store.ensure("downloads", KEY, lambda file: file.write_text("a package")),
        store.path("steps", KEY),
        store.keep_log(put(store.new_path()), KEY),
        Path(blob_path(store, move_in(store, put(store.new_path(), "loose")))),
    ]


def prune_all(store):
    clear_dead_runs(store)
    items = stored_items(store)
    assert not remove_items(store, choose_victims(items, PruneLimits(size=0)), items)


def tags_above(file):
    return [folder for folder in file.parents if (folder / TAG).exists()]


@pytest.mark.parametrize("exists", [True, False])
def test_a_folder_with_nothing_in_it_becomes_the_cache_and_is_tagged(tmp_path, exists):
    folder = tmp_path if exists else tmp_path / "new"
    for _ in range(2):
        with open_store(folder) as store:
            fill(store)
        assert store.root == folder
        assert list(folder.rglob(TAG)) == [folder / TAG]
    assert (folder / TAG).read_text().startswith("Signature: 8a477f597d28d172789f06886806bc55")


@pytest.mark.parametrize(
    "name",
    [
        *("notes", "tmp", "tmp/thesis/one.tex", "locks/pruning", "measured", TAG),
        *(f"tmp/{KEY[:16]}/data", f"sources/{KEY}", f"downloads/{KEY}", f"blobs/11/{KEY}"),
    ],
)
def test_a_folder_with_other_things_gets_the_cache_in_a_subfolder(tmp_path, name):
    file = put(tmp_path / name)
    before = state([file])
    for _ in range(2):
        with open_store(tmp_path) as store:
            fill(store)
            prune_all(store)
        assert store.root == tmp_path / SUBFOLDER
    assert state([file]) == before
    assert set(os.listdir(tmp_path)) == {Path(name).parts[0], SUBFOLDER}
    assert (store.root / TAG).exists()


def test_a_link_with_the_name_of_a_subfolder_is_not_followed(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch/tmp").symlink_to(tmp_path / "elsewhere")
    with open_store(tmp_path / "scratch"):
        assert not os.listdir(tmp_path / "elsewhere")


@pytest.mark.parametrize("is_of_the_first_release", [False, True])
def test_files_that_come_after_the_cache_are_not_counted_removed_or_tagged(
    tmp_path, is_of_the_first_release
):
    folder = tmp_path / "scratch"
    with open_store(folder) as store:
        ours = fill(store)
        size = size_of(stored_items(store))
    if is_of_the_first_release:
        (folder / TAG).unlink()
        (folder / f"seals/downloads-{KEY}").unlink()
    files = add_users_files(folder)
    before = state(files)
    with open_store(folder) as store:
        assert store.root == folder
        assert not any(map(tags_above, files))
        assert size_of(stored_items(store)) == size
        for name in os.listdir(folder / "tmp"):
            assert store.is_running(name) == (name == store.run_id)
        put(ours[0] / "nvcc", "damaged, so that the results since then are dropped")
        store.seals.discard_if_damaged(ours[0])
        prune_all(store)
    assert state(files) == before
    assert not any(entry.exists() for entry in ours)


def test_in_a_shared_cache_the_subfolders_with_only_entries_are_tagged(tmp_path):
    with open_store(tmp_path) as store:
        toolkit, download, *_ = fill(store)
    content = b"the user's, under its own digest"
    file = put(tmp_path / "downloads" / hashlib.sha256(content).hexdigest(), content.decode())
    with open_store(tmp_path) as store:
        assert (tags_above(toolkit), tags_above(download)) == ([toolkit.parent], [])
        prune_all(store)
    file.unlink()
    with open_store(tmp_path):
        assert list(tmp_path.rglob(TAG)) == [tmp_path / TAG]


def test_a_cache_is_found_though_a_cluster_has_purged_its_locks(tmp_path):
    with open_store(tmp_path) as store:
        store.write_json("memos", KEY, "an answer")
    shutil.rmtree(tmp_path / "locks")
    (tmp_path / TAG).unlink()
    put(tmp_path / "notes")
    with open_store(tmp_path) as store:
        assert store.read_json("memos", KEY) == "an answer"


def test_toolchains_that_were_restored_alone_are_found(tmp_path):
    put(tmp_path / "toolkits" / KEY / "nvcc")
    with open_store(tmp_path) as store:
        assert store.root == tmp_path
        store.ensure("toolkits", KEY, lambda folder: pytest.fail("it was built again"))
        assert [item.group for item in stored_items(store)] == ["toolkits"]


def test_what_a_killed_run_left_is_removed(store):
    put(store.root / "tmp" / ("a" * 16) / "half-made")
    for run_id in ("a" * 16, "b" * 16):  # the second was killed before it had a folder
        (store.root / f"locks/run-{run_id}").touch()
    clear_dead_runs(store)
    assert os.listdir(store.root / "tmp") == [store.run_id]
    assert [lock.name for lock in store.root.glob("locks/run-*")] == [f"run-{store.run_id}"]


def test_another_programs_lock_stays_though_it_names_cudabox(tmp_path):
    lock = put(tmp_path / "uv.lock", '[[package]]\nname = "cudabox"\n')
    with pytest.raises(UsageError, match="not a lock of cudabox"):
        write_lock(lock, Lock())


def test_a_bundle_replaces_a_bundle_and_no_other_archive(tmp_path):
    check_bundle_destination(shutil.copyfile(FORMATS / "bundle-1.tar.zst", tmp_path / "old"))
    check_bundle_destination(put(tmp_path / "empty", ""))
    (archive := tmp_path / "data.tar.zst").write_bytes(zstandard.compress(b"results.csv" * 99))
    with pytest.raises(UsageError, match="not a bundle"):
        check_bundle_destination(archive)


def test_a_forced_init_replaces_a_link_and_not_its_target(tmp_path):
    (recipe := tmp_path / "cudabox.yaml").symlink_to(put(tmp_path / "profile"))
    init.save(recipe, b"a recipe", overwrite=True)
    assert (recipe.read_text(), (tmp_path / "profile").read_text()) == ("a recipe", "the user's")


@pytest.mark.parametrize(
    "name", ["r.yaml", "r.lock", "main.cu", "CMakeLists.txt", "run/run.json", "run/logs/1.log"]
)
def test_a_report_does_not_replace_what_a_run_is_made_of(tmp_path, name):
    put(tmp_path / "run" / RUN_MARKER)
    with pytest.raises(UsageError, match="so it stays"):
        check_destination(put(tmp_path / name))


@pytest.mark.parametrize("name", ["markdown", "junit", "html", "json"])
def test_a_report_goes_through_a_link_only_onto_a_report(tmp_path, name):
    (link := tmp_path / "report.md").symlink_to(target := put(tmp_path / "notes.md"))
    check_destination(target)
    with pytest.raises(UsageError, match="link to"):
        check_destination(link)
    target.write_text(RENDERERS[name](read_record(FORMATS / "run-1")))
    check_destination(link)


def test_a_written_recipe_replaces_a_recipe_and_no_source_file(tmp_path):
    check_destination(put(tmp_path / "fixed.yaml"), is_recipe=True)
    (link := tmp_path / "link.yaml").symlink_to(put(tmp_path / "settings.yaml"))
    for file in (put(tmp_path / "main.cu"), put(tmp_path / "r.lock"), link):
        with pytest.raises(UsageError, match="so it stays"):
            check_destination(file, is_recipe=True)
