"""Systems share the files that are equal, and no others."""

import os

import pytest

from cudabox.store.sharing import copy_system, share_files

PACKAGED = 1_500_000_000


def packaged(path, content="old", mode=0o644, mtime=PACKAGED):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(mode)
    os.utime(path, (mtime, mtime))


def add_system(store, name, install):
    def build(root):
        started = store.clock()
        install(root)
        share_files(store, root, started)

    return store.ensure("systems", name * 64, build)


@pytest.mark.parametrize("difference", [{}, {"content": "new"}, {"mode": 0o755}, {"mtime": 1}])
def test_a_file_is_shared_only_if_no_step_could_tell(store, difference):
    first = add_system(store, "a", lambda root: packaged(root / "usr/file"))
    second = add_system(store, "b", lambda root: packaged(root / "usr/file", **difference))
    assert (first / "usr/file").samefile(second / "usr/file") == (not difference)


def test_what_two_installations_generate_alike_is_shared(store):
    def install(root):
        root.mkdir()
        (root / "generated").write_text("the same")

    first, second = (add_system(store, name, install) for name in "ab")
    assert (first / "generated").samefile(second / "generated")


def test_an_installation_that_writes_into_a_file_spares_the_system_it_started_from(store):
    first = add_system(store, "a", lambda root: packaged(root / "usr/lib.so"))

    def install(root):
        copy_system(store, first, root, may_link=lambda path: False)
        (root / "usr/lib.so").write_text("new")

    second = add_system(store, "b", install)
    assert [(each / "usr/lib.so").read_text() for each in (first, second)] == ["old", "new"]


def test_nothing_is_shared_through_a_link_that_leaves_a_system(store, tmp_path):
    packaged(tmp_path / "host/file")

    def install(root):
        root.mkdir()
        (root / "run").symlink_to(tmp_path / "host")

    add_system(store, "a", install)
    second = add_system(store, "b", lambda root: packaged(root / "run/file"))
    assert (second / "run/file").stat().st_nlink == 1
