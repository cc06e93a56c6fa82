"""Entries of the cache that are no longer as they were written."""

import hashlib
import io
import json
import os
import shutil
import time
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import open_store

from cudabox.fetch.conda import link_files
from cudabox.fetch.memos import remember
from cudabox.fetch.wheels import PipIndex
from cudabox.model.errors import CudaboxError
from cudabox.store import seals
from cudabox.store.usage import PruneLimits, choose_victims, remove_items, stored_items

VALUE = {"reason": None, "exit_code": 0}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(start=st.integers(0, 110), length=st.integers(0, 110), instead=st.binary(max_size=8))
def test_an_entry_is_right_or_absent(store, start, length, instead):
    store.write_json("steps", "key", VALUE)
    path = store.path("steps", "key")
    whole = path.read_bytes()
    path.write_bytes(whole[:start] + instead + whole[start + length :])
    assert store.read_json("steps", "key") in (VALUE, None)


@pytest.mark.parametrize(
    "text", ["", "{}", "[]", "7", '{"time": "x"}', '{"answer": 1}', "[" * 9999]
)
def test_a_memo_of_the_wrong_shape_is_asked_for_again(store, text):
    remember(store, "q", lambda: 1, what="it")
    [memo] = store.root.glob("memos/*")
    memo.write_text(text)
    assert remember(store, "q", lambda: 2, what="it") == 2


def test_an_entry_cannot_pass_for_another_and_a_folder_for_none(store):
    store.write_json("steps", "one", VALUE)
    shutil.copy(store.path("steps", "one"), store.path("steps", "copy"))
    store.path("steps", "folder").mkdir()
    for key in ("copy", "folder"):
        assert store.read_json("steps", key) is None
        store.write_json("steps", key, VALUE)
        assert store.read_json("steps", key) == VALUE


def test_a_memo_with_no_checksum_is_a_miss_and_is_replaced(store):
    remember(store, "q", lambda: 1, what="it")
    [memo] = store.root.glob("memos/*")
    memo.write_text(json.dumps({"time": 1.0, "answer": 5}))
    assert remember(store, "q", lambda: 2, what="it") == 2
    assert store.own_entries("memos") == [memo]


def build(folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/nvcc").write_text("right")
    (folder / "bin/nvcc").chmod(0o755)
    (folder / "link").symlink_to("bin")


def is_built(cache):
    """By a new run."""
    with open_store(cache) as store:
        assert (store.ensure("toolkits", "key", build) / "link/nvcc").read_text() == "right"
        return store.has_grown


def change_unseen(folder):
    before = (folder / "bin/nvcc").stat()
    (folder / "bin/nvcc").write_text("wrong")
    os.utime(folder / "bin/nvcc", ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "lost file": lambda folder: (folder / "bin/nvcc").unlink(),
    "lost folder": lambda folder: shutil.rmtree(folder / "bin"),
    "emptied": lambda folder: (folder / "bin/nvcc").write_text(""),
    "same size and time": change_unseen,
    "mode": lambda folder: (folder / "bin/nvcc").chmod(0o644),
    "link": lambda folder: [(folder / "link").unlink(), (folder / "link").symlink_to("nib")],
    "added": lambda folder: (folder / "bin/gcc").touch(),
    "a file": lambda folder: [shutil.rmtree(folder), folder.touch()],
    "a link to nothing": lambda folder: [shutil.rmtree(folder), folder.symlink_to("absent")],
    "its seal": lambda folder: (folder.parents[1] / "seals/toolkits-key").write_text("{}"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_folder_is_built_again(tmp_path, damage):
    assert [is_built(tmp_path), is_built(tmp_path)] == [True, False]
    DAMAGE[damage](tmp_path / "toolkits/key")
    assert [is_built(tmp_path), is_built(tmp_path)] == [True, False]


def test_a_copy_is_not_damage_even_without_the_seals(tmp_path):
    is_built(tmp_path / "old")
    new = shutil.copytree(tmp_path / "old", tmp_path / "new", True, copy_function=shutil.copy)
    assert not is_built(new)
    shutil.rmtree(new / "seals")
    assert not is_built(new)
    change_unseen(new / "toolkits/key")
    assert is_built(new)


def test_after_a_failure_all_bytes_are_read_once_a_day(store, monkeypatch):
    folder = store.ensure("toolkits", "key", build)
    seal = store.read_json("seals", "toolkits-key")
    change_unseen(folder)
    store.write_json("seals", "toolkits-key", seal | {"checked": store.clock() + 1})  # as if by rot
    store.seals.confirm([folder])
    monkeypatch.setattr(seals, "_READ_ALL_EVERY_SECONDS", -1)
    with pytest.raises(CudaboxError, match="damaged"):
        store.seals.confirm([folder])


def test_a_run_notices_that_another_has_replaced_its_folder(store):
    folder = store.ensure("toolkits", "key", build)
    change_unseen(folder)
    assert is_built(store.root)
    with pytest.raises(CudaboxError, match="damaged"):
        store.seals.confirm([folder])


def test_results_from_after_the_damage_go_with_it(store):
    folder = store.ensure("toolkits", "key", build)
    store.write_json("steps", "before", VALUE)
    os.utime(store.path("steps", "before"), (1, 1))
    change_unseen(folder)
    store.write_json("steps", "after", VALUE)
    assert is_built(store.root)
    assert os.listdir(store.root / "steps") == ["before"]


@pytest.mark.parametrize("is_sealed", [True, False])
def test_damage_is_not_built_in_again_from_a_package_that_shares_it(tmp_path, server, is_sealed):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("bin/nvcc", "right")
    name, digest = "p-1-py3-none-any.whl", hashlib.sha256(data.getvalue()).hexdigest()
    page = f'<a href="/{name}#sha256={digest}">{name}</a>'.encode()
    server.routes["/p/"] = [lambda request: request.reply(200, page, Content_Type="text/html")]
    server.routes[f"/{name}"] = [data.getvalue()]

    def provide():
        with open_store(tmp_path, pip_index=server.url) as store:
            index = PipIndex(store)
            return store.ensure(
                "toolkits", "key", lambda to: link_files(*index.unpack("p", index.wheels("p")), to)
            )

    change_unseen(provide())
    if not is_sealed:
        (tmp_path / f"seals/wheels-{digest}").unlink()
    assert (provide() / "bin/nvcc").read_text() == "right"


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_second_link_to_a_large_file_is_no_reason_to_read_it(tmp_path, monkeypatch, is_changed):
    def unpack(folder):
        folder.mkdir()
        (folder / "large").write_bytes(bytes(2 << 20))
        os.utime(folder / "large", (1, 1))

    def provide(key):
        with open_store(tmp_path) as store:

            def install(folder):
                since = store.clock()
                store.seals.discard_unless_sealed(store.path("wheels", "key"))
                link_files(wheel := store.ensure("wheels", "key", unpack, check=False), folder)
                time.sleep(0.02)  # a tick of the clock that stamps files
                store.seals.lend([wheel], checked_since=since)

            return store.ensure("tools", key, install) / "large"

    large = provide("first")
    assert provide("second").samefile(large)
    if is_changed:
        large.write_bytes(b"1" * (2 << 20))
        os.utime(large, (1, 1))
    read, content = [], seals._checksum
    monkeypatch.setattr(seals, "_checksum", lambda *file: read.append(file) or content(*file))
    assert provide("first").read_bytes() == bytes(2 << 20)
    assert bool(read) == is_changed


def test_pruning_copes_with_damage_and_takes_the_seals_too(store):
    store.ensure("toolkits", "key", build)
    store.write_json("steps", "key", [])
    items = stored_items(store)
    assert not remove_items(store, choose_victims(items, PruneLimits(size=0)), items)
    assert not [*store.root.glob("seals/*"), *store.root.glob("steps/*")]
