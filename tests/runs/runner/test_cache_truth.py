"""Whatever changed, and whatever was damaged, a run gives what it would give with no cache."""

import json
import os
import random
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from support import REPOSITORY, SHARED_CACHE, in_private_mounts, need_engine

import cudabox

BENCHMARK = REPOSITORY / "benchmarks/big_source.py"
big_source = runpy.run_path(str(BENCHMARK))

# Each step passes on all that it sees. The last then spoils /work for whoever might get it next.
LOOK = """
find src -printf '%p %y %m %l %n\\n' | sort | md5sum; cat src/*/* | md5sum
find src -type f -newer src/3/3 | wc -l; stat -c %Y src/3/3; umask; ulimit -a | md5sum
echo "$V $W $PWD"; md5sum < $CUDA_HOME/include/cuda_runtime_api.h
"""
SPOIL = "echo $W >> src/0/0; rm src/1/1; chmod 700 src/2; [ $W = a ]"


class Example:
    def __init__(self, project, monkeypatch):
        self.folder = project.folder
        for number in range(110):  # enough that a step's /work is reused
            project.write(f"src/{number % 4}/{number}", f"{number:04}")
        (self.folder / "src/0/link").symlink_to("0")
        self.steps = [
            {"sees": [], "run": f"({LOOK}) > first"},
            {"sees": [], "run": "tac first | tee second", "artifacts": ["second"]},
            {"run": f"cat first second | tee third; {LOOK}{SPOIL}", "artifacts": ["third"]},
        ]
        self.keys = {"matrix": {"cuda": "12.4", "w": ["a", "b"]}, "env": {"V": "0"}}
        self.keys["steps"] = self.steps
        for name, value in project.variables.items():
            monkeypatch.setenv(name, value)

    def run(self, **options):
        """All that the user is told. `cached` says of each step whether it was."""
        (self.folder / "recipe.yaml").write_text(json.dumps(self.keys))
        record = cudabox.run(self.folder / "recipe.yaml", out=self.folder / "runs", **options)
        steps = [step for cell in record["cells"] for step in cell["steps"] if step["log"]]
        self.cached = [step["cached"] for step in steps]
        files = [each for s in steps for each in (s["log"], *(a["path"] for a in s["artifacts"]))]
        cells = [(cell["status"], cell["reason"]) for cell in record["cells"]]
        return cells, [Path(file).read_text() for file in files]


@pytest.fixture
def example(project, monkeypatch):
    return Example(project, monkeypatch)


def in_place(file, content):
    before = file.stat()
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip_a_bit(file, chance):
    content = bytearray(file.read_bytes())
    content[chance.randrange(len(content))] ^= 1
    in_place(file, content)


def changes(example, chance):
    source, steps, keys = example.folder / "src", example.steps, example.keys
    files = (source / f"{n % 4}/{n}" for n in chance.sample(range(4, 110), 10))

    def swap():
        one, other = next(files), next(files)
        os.utime(other, ns=(0, one.stat().st_mtime_ns))
        aside = one.rename(source / "aside")
        other.rename(one)
        aside.rename(other)

    def relink():
        (source / "0/link").unlink()
        (source / "0/link").symlink_to("../1/1")

    return {
        "bytes": lambda: flip_a_bit(next(files), chance),
        "two files swapped": swap,
        "a mode": lambda: next(files).chmod(0o755),
        "a read-only file": lambda: next(files).chmod(0o444),
        "a link": relink,
        "a file less": lambda: next(files).unlink(),
        "an empty folder": lambda: (source / "empty").mkdir(),
        "a variable": lambda: keys["env"].update(V="1"),
        "a step's variable": lambda: steps[0].update(env={"W": "c"}),
        "an axis": lambda: keys["matrix"]["w"].append("c"),
        "the toolkit": lambda: keys["matrix"].update(cuda="12.9"),
        "a predecessor": lambda: steps[0].update(run=steps[0]["run"] + "; echo 1 >> first"),
        "the artifacts": lambda: steps[2]["artifacts"].append("first"),
        "a check": lambda: steps[2].update(check={"lacks": "no such text", "contains": "nor this"}),
    }


def test_after_any_one_change_the_cache_agrees_with_a_run_without_it(example):
    chance = random.Random(1)
    before, all_changes = example.run(), list(changes(example, chance).items())
    assert [status for status, _ in before[0]] == ["passed", "failed"]
    assert (example.run(), set(example.cached)) == (before, {True})
    chance.shuffle(all_changes)
    for name, change in all_changes:
        change()
        after = example.run()
        assert after == example.run(no_cache=True), name
        assert after != before, f"{name} changed nothing, so it proves nothing"
        before = after


def test_times_ulimits_and_the_umask_change_neither_a_result_nor_a_key(example, project, tmp_path):
    chance = random.Random(3)

    def touch():  # as a fresh clone does
        for file in (example.folder / "src").rglob("*"):
            os.utime(file, (0, 10**9 + chance.random() / 10), follow_symlinks=False)

    def clone_under_another_umask():
        for path in (example.folder / "src").rglob("*"):
            path.chmod(path.stat().st_mode & 0o700)

    def logs(*options):
        done = project.run("--out=runs", *options)
        steps = [step for cell in done.cells.values() for step in cell["steps"]]
        return [(project.folder / each["log"]).read_text() for each in steps], steps[0]["cached"]

    touch()
    right, usual = example.run(), logs()[0]
    for change in (touch, clone_under_another_umask):
        change()
        assert (example.run(), set(example.cached)) == (right, {True})
        assert example.run(no_cache=True) == right
    for setting in ("umask 077", "ulimit -Sn 200", "ulimit -Ss 2048", "ulimit -Sv 80000000"):
        project.prefix = ["bash", "-c", f'{setting}; exec "$@"', "bash"]
        assert (logs(), logs("--no-cache")) == ((usual, True), (usual, False)), setting
    project.prefix = ["bash", "-c", 'ulimit -n 200; exec "$@"', "bash"]  # no step can raise this
    assert logs()[0] == logs("--no-cache")[0]


def test_an_object_left_in_the_source_is_built_again(project):
    project.write("a.c", "syntax error")
    project.write("a.o", "")
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: make a.o}]")
    assert project.run().statuses == ["failed"]


def test_an_edit_is_newer_than_what_a_steps_cache_holds(project):
    project.write("Makefile", "out/copy: text\n\tcp text out/copy\n")
    project.recipe("""
        matrix: {cuda: 12.4}
        steps: [{run: ':'}, {run: make -s; cat out/copy, caches: [out]}]
    """)
    for text in ("one", "two", "one"):
        project.write("text", text)
        assert project.run().log() == text


def test_a_build_in_a_steps_cache_follows_patches_and_is_kept_otherwise(project):
    project.write("Makefile", "out/copy: text\n\tcp text out/copy; echo built\n")
    project.write("text", "plain\n")
    project.write("p.patch", "--- a/text\n+++ b/text\n@@ -1 +1 @@\n-plain\n+patched\n")

    def log(keys=""):
        steps = "[{run: make -s; cat out/copy, caches: [out]}]"
        project.recipe(f"{keys}\nmatrix: {{cuda: 12.4}}\nsteps: {steps}")
        return project.run().log().split()

    assert log("patches: [p.patch]") == ["built", "patched"]
    assert (log(), log()) == (["built", "plain"], ["plain"])
    assert log("env: {CFLAGS: -O2}") == ["built", "plain"]


DAMAGE = [
    flip_a_bit,
    lambda blob, chance: in_place(blob, bytes(blob.stat().st_size)),
    lambda blob, chance: os.truncate(blob, blob.stat().st_size // 2),
    lambda blob, chance: blob.unlink(),
]


def test_damaged_blobs_are_made_again_in_the_same_run(example, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDABOX_ENGINE", need_engine("bubblewrap"))
    right, chance = example.run(), random.Random(2)
    cache = big_source["borrow_toolchains"](SHARED_CACHE, tmp_path / "cache")
    monkeypatch.setenv("CUDABOX_CACHE", str(cache))
    monkeypatch.setenv("CUDABOX_CACHE_LIMIT", "none")
    example.run()
    kinds = {
        "sources": lambda content: len(content) == 4,
        "listings": lambda content: content.startswith(b"{"),
        "what steps wrote": lambda content: content.startswith(right[1][1].encode()),
        "all but the sources": lambda content: len(content) > 4,
        "all": bool,
    }
    for number, (name, is_hit) in enumerate(kinds.items()):
        for reruns_the_last_step in (False, True):
            blobs = [each for each in sorted(cache.glob("blobs/*/*")) if is_hit(each.read_bytes())]
            assert blobs, name
            for blob in blobs:
                (chance.choice(DAMAGE) if name == "all" else flip_a_bit)(blob, chance)
            if reruns_the_last_step:
                example.steps[2]["timeout"] = f"{number + 1}h"
            assert example.run() == right, name
            if name == "sources":  # they are read again, and no step is repeated for them
                assert example.cached == [True, True, not reruns_the_last_step] * 2
    assert (example.run(), set(example.cached)) == (right, {True})


def test_large_files_of_last_steps_are_kept_only_without_variants(project):
    def run(variants, more=""):
        project.recipe(f"""
            matrix: {{cuda: 12.4, n: {variants}}}
            steps:
              - {{run: 'truncate -s ${{N}}M big; echo $N > small', artifacts: [small]}}
              {more}
        """)
        done = project.run()
        assert set(done.statuses) == {"passed"}
        return [done.cached(cell)[0] for cell in done.cells.values()]

    assert (run([1, 17]), run([1, 17]), run([33])) == ([False, False], [True, True], [False])
    assert run([1, 17, 33], "- run: test -s big") == [True, False, True]


def test_disk_in_use_grows_with_jobs_and_not_with_variants(project, monkeypatch, tmp_path):
    need_engine("bubblewrap")
    size, output = 5 * 10**6, 4 * 10**6
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: ':'}]")
    project.run()
    (project.write("data/large", "")).write_bytes(os.urandom(size))
    big_source["write_recipe"](project.folder, 12, output)
    cache = big_source["borrow_toolchains"](SHARED_CACHE, tmp_path / "cache")
    figures = big_source["two_runs"](project.folder, cache, 2, lambda: big_source["size_of"](cache))
    assert figures["final_bytes"] < size + output
    # One output to spare: the measuring is not instant.
    assert figures["peak_bytes"] < size + 2 * (size + output) + 1.5 * output


def test_reflinks_take_no_space_and_keep_the_store_from_a_step(project, tmp_path):
    need_engine("bubblewrap")
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    image.touch()
    os.truncate(image, 320 << 20)
    mounting = f"mount -o loop '{image}' '{disk}'"
    if not shutil.which("mkfs.xfs"):
        pytest.skip("needs mkfs.xfs")
    subprocess.run(["mkfs.xfs", "-q", "-m", "reflink=1", image], check=True)
    if subprocess.run([*in_private_mounts(mounting), "true"]).returncode:
        pytest.skip("needs root, and a kernel that mounts XFS from a file")
    project.recipe("matrix: {cuda: 12.4}\nsteps: [{run: ':'}]")
    project.run()
    big_source["borrow_toolchains"](SHARED_CACHE, tmp_path / "cache")
    project.variables |= {"CUDABOX_CACHE": str(disk / "cache"), "CUDABOX_CACHE_LIMIT": "none"}
    project.prefix = in_private_mounts(f"""
        {mounting}; cp -a '{tmp_path}/cache' '{disk}'; mkdir '{disk}/source'
        head -c 40M /dev/zero > '{disk}/source/large'; sync -f '{disk}'
        df -m --output=used '{disk}' | tail -1 > '{disk}/source/used'
    """)
    project.recipe(f"""
        source: {disk}/source
        matrix: {{cuda: 12.4, n: [1, 2, 3]}}
        steps:
          - run: |
              (( $(df -m --output=used . | tail -1) < $(cat used) + 20 ))
              cmp -n 40M large /dev/zero
              echo $N | dd of=large conv=notrunc
    """)
    assert project.run("--allow", "path").statuses == ["passed"] * 3
