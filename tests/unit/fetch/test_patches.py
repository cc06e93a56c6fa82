"""A recipe's `patches`, judged by what `git apply` does to a real checkout."""

import os
import subprocess

import pytest
from support import git

from cudabox.fetch.sources.patches import patched
from cudabox.fetch.sources.sources import Sources
from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import FolderSource, Patch
from cudabox.recipe.matrix import expand
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.source_files import read_source_file
from cudabox.recipe.supplies import supplies_of
from cudabox.store.trees import load_tree, restore

START = """
mkdir -p deep/er lone; seq 20 > a; seq 5 > deep/er/b; echo c > deep/c; echo d > lone/d
echo true > run; chmod +x run; ln -s a link; printf '\\0\\1' > data
echo '*.bat eol=crlf' > .gitattributes; printf 'one\\r\\n' > x.bat
"""
CHANGE = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-1\n+one\n 2\n"


def shell(folder, script):
    folder.mkdir(exist_ok=True)
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, umask=0o022)


@pytest.fixture
def checkout(tmp_path):
    shell(folder := tmp_path / "checkout", START)
    git(folder, "init")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "start")
    return folder


def diff_of(checkout, script):
    """Return git's patch for what the script does, and undo that."""
    shell(checkout, script)
    git(checkout, "add", "-A")
    file = checkout.parent / "p.patch"
    git(checkout, "diff", "--cached", "--binary", "--find-copies-harder", f"--output={file}")
    git(checkout, "reset", "--hard")
    return file


def with_patches(store, folder, *files, into=""):
    source = FolderSource(folder, into)
    plain = Sources(store, folder / "r.yaml", lambda source: None).prepare([source])
    result = patched(store, plain, [Patch(each) for each in files], source, folder)
    restore(store, load_tree(store, result.tree), work := store.new_path())
    return work / into


def state(folder):
    def of(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.is_dir() or (path.read_bytes(), path.stat().st_mode & 0o100)

    paths = (each for each in folder.rglob("*") if ".git" not in each.relative_to(folder).parts)
    return {str(each.relative_to(folder)): of(each) for each in paths}


@pytest.mark.parametrize(
    "script",
    [
        "cp a copy; echo more >> a",
        "mv a deep/moved; mv deep/er/b a",
        "chmod -x run; chmod +x a",
        "ln -s deep/c new; ln -sfn run link",
        "rm link; echo text > link; rm a; ln -s run a",
        "rm lone/d deep/c",
        "rm -r lone; echo file > lone; rm run; mkdir run; echo x > run/x",
        "printf '\\0\\2' > data; : > empty; printf 'no end' > a",
        "echo x > 'with space'; echo y > café; mkdir -p n/e; echo w > n/e/w",
        "printf 'two\\r\\n' >> x.bat; echo 'space at the end ' >> a",
    ],
)
def test_a_patch_does_what_git_apply_does(store, checkout, script, monkeypatch):
    file = diff_of(checkout, script)
    with monkeypatch.context() as users:
        users.setenv("GIT_CONFIG_PARAMETERS", "'apply.whitespace=fix'")
        work = with_patches(store, checkout, file, into="below/here")
    git(checkout, "apply", file)
    assert state(work) == state(checkout)


def test_a_patch_from_a_subfolder_has_paths_from_the_top(store, checkout):
    work = with_patches(store, checkout / "deep", diff_of(checkout, "echo new > deep/new"))
    assert sorted(state(work)) == ["c", "er", "er/b", "new"]


@pytest.mark.parametrize("options", [[], ["--no-prefix"]])
def test_files_outside_the_subfolder_are_left_alone(store, checkout, tmp_path, options):
    shell(checkout, "echo d > deep/d; git add deep; echo new | tee a deep/c lone/d")
    git(checkout, "diff", *options, f"--output={tmp_path}/p.patch")
    git(checkout, "checkout", ".")
    work = with_patches(store, checkout / "deep", tmp_path / "p.patch")
    assert [(work / name).read_text() for name in ("c", "d")] == ["new\n", "d\n"]


@pytest.mark.parametrize(
    ("folder", "name"), [(".", "new"), ("deep", "new"), ("deep", "b/new"), ("deep", "b/deep/new")]
)
def test_a_plain_diff_adds_a_file_where_git_does(store, checkout, tmp_path, folder, name):
    (tmp_path / "p.patch").write_text(f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n")
    work = with_patches(store, checkout / folder, tmp_path / "p.patch")
    git(checkout / folder, "apply", tmp_path / "p.patch")
    assert state(work) == state(checkout / folder)


def test_a_patch_relative_to_the_subfolder_applies(store, checkout, tmp_path):
    shell(checkout / "deep", f"echo new > c; git diff --relative > {tmp_path}/p; git checkout .")
    assert (with_patches(store, checkout / "deep", tmp_path / "p") / "c").read_text() == "new\n"


def test_each_patch_is_newer_than_all_before_it(store, checkout, tmp_path):
    first = diff_of(checkout, "echo more >> run").rename(tmp_path / "first.patch")
    work = with_patches(store, checkout, first, diff_of(checkout, "echo more >> a"))
    times = [(work / name).stat().st_mtime for name in ("data", "run", "a")]
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    ("text", "line_end"),
    [
        ("\ufeff" + CHANGE.replace("\n", "\r\n"), "\n"),
        (CHANGE, "\r\n"),
        (CHANGE.replace("a/a", "a.orig").replace("b/a", "a"), "\n"),
    ],
)
def test_a_patch_as_people_save_it(store, tmp_path, text, line_end):
    (folder := tmp_path / "s").mkdir()
    (folder / "a").write_bytes(f"1{line_end}2{line_end}".encode())
    (tmp_path / "p.patch").write_bytes(text.encode())
    work = with_patches(store, folder, tmp_path / "p.patch")
    assert (work / "a").read_bytes() == f"one{line_end}2{line_end}".encode()


@pytest.mark.parametrize("name", ["out/new", "../new", ".git/config", "a"])
def test_what_git_refuses_is_refused(store, checkout, tmp_path, name):
    (checkout / "out").symlink_to(tmp_path)
    (tmp_path / "p.patch").write_text(f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n")
    with pytest.raises(UnavailableError, match=r"p\.patch does not apply"):
        with_patches(store, checkout, tmp_path / "p.patch")
    assert not (tmp_path / "new").exists()


def test_a_file_is_read_before_the_sandbox_as_steps_will_find_it(checkout, tmp_path):
    diff_of(checkout, "echo patched > a; cp lone/d copy; rm run; ln -s deep/er short")
    shell(tmp_path / "over", "echo over > c")
    (checkout / "out").symlink_to(tmp_path)
    text = """
        source: [checkout, {path: over, into: deep}]
        patches: [{file: p.patch, when: {cuda: 13.0}}]
        matrix: {cuda: [12.9, 13.0]}
        steps: [{run: "true"}]
    """
    plain, changed = expand(read_recipe(tmp_path / "r.yaml", text=text))
    assert read_source_file(plain, "link").startswith(b"1\n2\n")
    wanted = {"a": b"patched\n", "link": b"patched\n", "copy": b"d\n", "deep/c": b"over\n"}
    wanted |= {"short/../../lone/d": b"d\n", "run": None, "../p.patch": None, "out/p.patch": None}
    assert {name: read_source_file(changed, name) for name in wanted} == wanted


def test_requirements_are_read_patched_also_where_the_patch_changes_a_download(tmp_path):
    shell(tmp_path / "s", "echo '-r more.txt' > all.txt; echo numpy==1.26.4 > more.txt")
    newer = "--- a/more.txt\n+++ b/more.txt\n@@ -1 +1 @@\n-numpy==1.26.4\n+numpy==2.1.3\n"
    (tmp_path / "p.patch").write_text(CHANGE + newer)
    text = f"""
        source: [s, {{url: "https://example.invalid/a", sha256: {"a" * 64}}}]
        patches: [{{file: p.patch, when: {{cuda: 13.0}}}}]
        pip: [-r all.txt]
        matrix: {{cuda: [12.9, 13.0]}}
        steps: [{{run: "true"}}]
    """
    cells = expand(read_recipe(tmp_path / "r.yaml", text=text))
    assert [supplies_of(cell).pip for cell in cells] == [("numpy==1.26.4",), ("numpy==2.1.3",)]
