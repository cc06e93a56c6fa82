"""What users have stored must keep opening. Never change a sample in tests/formats: add one."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

import cudabox
from cudabox.commands.sessions import open_recipe
from cudabox.context.cancellation import Stop
from cudabox.context.progress import Observer
from cudabox.model.errors import UsageError
from cudabox.recipe.lock_file import read_lock, write_lock
from cudabox.runner.plan.request import Request

FORMATS = Path(__file__).parents[1] / "formats"
LOCK = FORMATS / "recipe-1/recipe.lock"


def assert_holds(opened, stored):
    """Later releases may add fields, and lose none."""
    if isinstance(stored, dict):
        for name in stored.keys() - {"path", "log"}:
            assert_holds(opened[name], stored[name])
    elif isinstance(stored, list):
        for one, other in zip(opened, stored, strict=True):
            assert_holds(one, other)
    else:
        assert opened == stored


def test_a_run_record_opens_whole_where_it_now_is():
    record = cudabox.read_record(FORMATS / "run-1")
    assert_holds(record, json.loads((FORMATS / "run-1/run.json").read_text()))
    steps = [step for cell in record["cells"] for a in cell["attempts"] for step in a["steps"]]
    paths = [step["log"] for step in steps if step["log"]]
    paths += [artifact["path"] for step in steps for artifact in step["artifacts"]]
    assert paths
    assert all(Path(path).is_file() for path in paths)


def test_a_lock_opens_whole_and_is_written_back_the_same(tmp_path):
    assert_holds(asdict(read_lock(LOCK)), yaml.safe_load(LOCK.read_text()))
    write_lock(tmp_path / "a.lock", read_lock(LOCK))
    assert read_lock(tmp_path / "a.lock") == read_lock(LOCK)


def test_a_stored_recipe_finds_its_pins_with_no_index(tmp_path):
    flags = {"cache": tmp_path, "offline": True}
    request = Request(FORMATS / "recipe-1/recipe.yaml", flags=flags, locked=True)
    with open_recipe(request, Observer(), Stop()) as (_, work):
        assert [str(spec) for spec in work.specs] == ["CUDA 12.4.1 with gcc 11", "CUDA 13.5.0"]
        assert len(work.plan.cells) == 3
        downloads = work.toolchains.missing(work.specs[0])
    assert [each.label for each in downloads][-3:] == ["CUDA 12.4.1", "CUDA 12.2.2", "gcc 11.4.0"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("format: 1", "format: 2", "upgrade cudabox"),
        ("format: 1\n", "", "damaged"),
        ("\nsystems:", "\n<<<<<<< HEAD\nsystems:", r"a\.lock:\d+: not YAML"),
        ("file: pool/", "file: ../../pool/", "is not a file's name"),
        ("size: ", "size: x", "size is damaged"),
    ],
)
def test_a_lock_that_cannot_be_read_says_why(tmp_path, old, new, said):
    (tmp_path / "a.lock").write_text(LOCK.read_text().replace(old, new, 1))
    with pytest.raises(UsageError, match=said):
        read_lock(tmp_path / "a.lock")


def test_another_programs_lock_is_not_overwritten(tmp_path):
    (tmp_path / "pixi.lock").write_text("version: 6\n")
    with pytest.raises(UsageError, match="rename the recipe"):
        write_lock(tmp_path / "pixi.lock", read_lock(LOCK))
    assert (tmp_path / "pixi.lock").read_text() == "version: 6\n"


def test_a_newer_record_asks_for_an_upgrade(tmp_path):
    run = shutil.copytree(FORMATS / "run-1", tmp_path / "run") / "run.json"
    run.write_text(run.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(UsageError, match="upgrade cudabox"):
        cudabox.read_record(run)
