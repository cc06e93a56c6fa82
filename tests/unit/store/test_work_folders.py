"""A /work made from an earlier one must be the same as one made from nothing."""

import json
import mmap
import os
import random
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from support import need, open_store

from cudabox.store.blobs import DamagedError, blob_path
from cudabox.store.store import digest_of
from cudabox.store.trees import Entry, capture, digest_of_tree, listing_of, restore
from cudabox.store.work_folders import clear_spares, lay_out, put_aside


@pytest.fixture(params=["disk", "memory"])
def store(request, tmp_path):
    """tmpfs lists a folder in the order of its making, and misses writes through a mapping."""
    parent = tmp_path if request.param == "disk" else "/dev/shm"
    need(os.access(parent, os.W_OK), "needs /dev/shm")
    with tempfile.TemporaryDirectory(dir=parent) as cache, open_store(cache) as empty:
        yield empty


def sample(store):
    folder = store.new_folder()
    for number in range(110):
        file = folder / f"{number % 3}/{number % 4}/f{number}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{number:04}")
    (folder / "0/link").symlink_to("0/f0")
    os.link(folder / "1/1/f1", folder / "2/twin")
    os.mkfifo(folder / "2/pipe")
    return capture(store, folder)


def all_about(folder):
    found = []
    for name in os.listdir(folder):  # unsorted: a link line may come from `find`
        path = folder / name
        status = path.lstat()
        found += [name, status.st_mode, status.st_mtime_ns, status.st_nlink]
        if stat.S_ISLNK(status.st_mode):
            found.append(os.readlink(path))
        elif stat.S_ISDIR(status.st_mode):
            found += [os.listxattr(path), all_about(path)]
        elif stat.S_ISREG(status.st_mode):
            found += [os.listxattr(path), path.read_bytes()]
    return found


def rewrite(path):
    status = path.stat()
    path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def write_through_a_mapping(path):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        content[0] ^= 1


def swap_folders(path):
    first, second = sorted(each for each in path.parents[1].iterdir() if each.is_dir())[:2]
    aside = first.rename(first.with_name("aside"))
    second.rename(first)
    aside.rename(second)


def replace_folder_with_a_link(path):
    shutil.rmtree(path.parent)
    path.parent.symlink_to("nowhere")


def mark(path):
    with suppress(OSError):  # not every file system has attributes
        os.setxattr(path, "user.mark", b"1")


CHANGES = [
    rewrite,
    write_through_a_mapping,
    swap_folders,
    replace_folder_with_a_link,
    mark,
    Path.unlink,
    Path.touch,
    lambda path: mark(path.parent),
    lambda path: path.chmod(0o700),
    lambda path: path.parent.chmod(0o750),
    lambda path: path.rename(f"{path}-moved"),
    lambda path: os.link(path, f"{path}-twin"),
    lambda path: Path(f"{path}-new").write_text("new"),
]


def test_no_step_can_tell_who_had_its_files_before(store):
    chance, trees = random.Random(7), [sample(store)]
    for change in chance.sample(CHANGES * 2, 2 * len(CHANGES)):
        tree, fresh = chance.choice(trees[-3:]), store.new_path()
        work = lay_out(store, tree, store.new_path())
        restore(store, tree, fresh)
        assert all_about(work.path) == all_about(fresh)
        name = chance.choice([name for name in tree if "/f" in name])
        for folder in (work.path, fresh):
            change(folder / name)
        if chance.random() < 0.6:
            trees.append(capture(store, work.path, work.statuses, work.unchanged))
            timeless = [
                {name: entry._replace(mtime=0) for name, entry in each.items()}
                for each in (trees[-1], capture(store, fresh))
            ]
            assert timeless[0] == timeless[1]
        put_aside(store, work)


@pytest.mark.parametrize("store", ["disk"], indirect=True)
def test_untouched_files_are_moved_on_and_not_copied(store):
    tree = sample(store)
    first = lay_out(store, tree, store.new_path())
    if not first.marks:
        pytest.skip("this file system does not show every write")
    (first.path / "0/0/f0").write_text("changed")
    put_aside(store, first)
    for name in ("0/0/f12", "1/0/f4"):
        os.unlink(blob_path(store, tree[name].content))
    second = lay_out(store, tree, store.new_path())
    texts = [(second.path / name).read_text() for name in ("0/0/f0", "0/0/f12", "1/0/f4")]
    assert (texts, first.path.exists()) == (["0000", "0012", "0004"], False)
    put_aside(store, second)
    clear_spares(store)
    assert not second.path.exists()


def test_a_blob_that_is_damaged_after_it_was_checked_is_not_laid_out(store):
    tree = sample(store)
    lay_out(store, tree, store.new_path())
    blob = Path(blob_path(store, tree["0/0/f0"].content))
    rewrite(blob)
    with pytest.raises(DamagedError, match="damaged: run again"):
        lay_out(store, tree, store.new_path())
    assert not blob.exists()


def test_closed_folders_and_files_stay_closed(store):
    work = lay_out(store, sample(store), store.new_path())
    modes = {"0/0/f0": 0, "0/1": 0, "1/1": 0o500, "2": 0o555}
    for name, mode in modes.items():
        (work.path / name).chmod(mode)
    for _ in range(3):
        tree = capture(store, work.path, work.statuses, work.unchanged)
        put_aside(store, work)
        work = lay_out(store, tree, store.new_path())
        assert {name: (work.path / name).stat().st_mode & 0o777 for name in modes} == modes
        assert (len(tree), (work.path / "1/1/f13").read_text()) == (128, "0013")


@pytest.mark.parametrize("count", [0, 1, 1000, 2001])
def test_a_tree_has_the_digests_that_records_and_caches_already_hold(count):
    tree = {f"é/{-n}": Entry("file", 0o644, n, f"{n:064}", n) for n in range(count)}
    timeless = {name: entry._replace(mtime=0) for name, entry in tree.items()}
    assert b"".join(listing_of(tree)).decode() == json.dumps(tree, sort_keys=True)
    assert digest_of_tree(tree) == digest_of(tree)
    assert digest_of_tree(tree, with_times=False) == digest_of(timeless)
