"""The compiler cache's folder stays within its limit."""

import os

from cudabox.toolchain.compilers import cache


def test_the_compiles_that_went_unused_the_longest_are_removed(store, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 250)
    folder = cache.compiled_folder(store, tmp_path / "recipe.yaml", is_lasting=True)
    for name, last_use in {"a": 3, "b": 1, "c": 2}.items():
        (folder / name).mkdir()
        (folder / name / "entry").write_bytes(bytes(100))
        os.utime(folder / name, (last_use, last_use))
    assert cache.compiled_folder(store, tmp_path / "recipe.yaml", is_lasting=True) == folder
    assert sorted(os.listdir(folder)) == ["a", "c"]
