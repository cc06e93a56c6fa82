"""The user's own checkout as a source: its history, its origin, and what a lock leaves alone."""

from types import SimpleNamespace

import pytest
from support import git, open_store

from cudabox.context.pins import LockInUse
from cudabox.fetch.sources.sources import Sources
from cudabox.model.errors import UnavailableError, UsageError
from cudabox.model.lock import Lock
from cudabox.model.recipe import FolderSource, GitSource, Value
from cudabox.model.record import SourceOrigin
from cudabox.recipe.revisions import at_revision
from cudabox.runner.plan.request import Request, accept
from cudabox.store.trees import load_tree, restore


def commit(folder, **files):
    git(folder.parent, "init", "--initial-branch=main", folder)
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "a change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "sub").mkdir()
    commit(folder, **{"a": "1", "sub/b": "1", "r.yaml": "", "r.lock": "", ".gitignore": "*.o"})
    git(folder, "tag", "-am", "one", "v1")
    commit(folder, a="2")
    return folder


@pytest.fixture
def run(tmp_path):
    def prepare(home, source, lock=None):
        in_use = LockInUse(lock, is_strict=lock is not None)
        with open_store(tmp_path / "cache", lock=in_use) as store:
            sources = Sources(store, home / "r.yaml", lambda source: None)
            found = sources.prepare([source])
            restore(store, load_tree(store, found.tree), work := tmp_path / store.run_id)
            return SimpleNamespace(
                work=work,
                key=found.key,
                origin=found.origins[0],
                lock=store.context.pins.collected(),
                notes=list(sources.notes([source])),
            )

    return prepare


def with_history(run, folder):
    return run(folder, FolderSource(folder, history=True))


def describe(folder):
    return git(folder, "describe", "--always", "--dirty")


def test_a_folder_has_its_history_and_nothing_private(project, run, tmp_path):
    git(project, "remote", "add", "origin", "https://me:passw0rd@example.invalid/x")
    (project / ".git/hooks/pre-commit").write_text("passw0rd")
    (project / "a").write_text("passw0rd")
    git(project, "stash")
    done = with_history(run, project)
    git(done.work, "diff-index", "--quiet", "HEAD")
    git(done.work, "fsck", "--strict")
    assert (describe(done.work), git(done.work, "status", "--porcelain")) == (describe(project), "")
    assert list((done.work / ".git/hooks").iterdir()) == []
    stash = git(project, "rev-parse", "stash")
    assert stash not in git(done.work, "cat-file", "--batch-all-objects", "--batch-check")
    everything = b"".join(each.read_bytes() for each in done.work.rglob("*") if each.is_file())
    assert (b"passw0rd" in everything, bytes(tmp_path) in everything) == (False, False)
    assert (done.lock.sources, done.notes) == ({}, [])


def test_edits_are_built_and_git_sees_them(project, run):
    (project / "a").write_text("3")
    (project / "sub/b").unlink()
    (project / "new").write_text("new")
    untracked = with_history(run, project)
    git(project, "add", "new")
    done = with_history(run, project)
    assert (done.work / "a").read_text() == "3"
    assert git(done.work, "status", "--porcelain").split() == ["M", "a", "A", "new", "D", "sub/b"]
    assert describe(done.work) == describe(project)
    assert untracked.key != done.key


def test_the_key_follows_commits_and_tags_and_not_the_recipe(project, run):
    keys = [with_history(run, project).key]
    git(project, "gc")
    (project / "r.yaml").write_text("edited")
    assert with_history(run, project).key == keys[0]
    git(project, "tag", "v2")
    keys.append(with_history(run, project).key)
    commit(project)
    assert len({*keys, with_history(run, project).key}) == 3


@pytest.mark.parametrize("how", ["worktree", "--depth=1", "--filter=blob:none", "--sparse"])
def test_each_kind_of_checkout_has_its_history(project, run, tmp_path, how):
    other = tmp_path / "other"
    git(project, "config", "uploadpack.allowFilter", "true")
    if how == "worktree":
        git(project, "worktree", "add", "--detach", other, "v1")
    else:
        git(tmp_path, "clone", how, f"file://{project}", other)
    done = with_history(run, other)
    assert describe(done.work) == describe(other)
    assert git(done.work, "log", "--oneline") == git(other, "log", "--oneline")
    assert done.origin == SourceOrigin(".", git(other, "rev-parse", "HEAD"))
    assert ["shallow" in each for each in done.notes] == ([True] if "depth" in how else [])


def test_a_submodule_has_its_own_history_and_edits(project, run, tmp_path):
    commit(tmp_path / "library", c="1")
    git(tmp_path / "library", "tag", "l1")
    git(project, "submodule", "add", "../library", "third/party")
    commit(project)
    done = with_history(run, project)
    assert git(done.work, "submodule", "status").split()[1:] == ["third/party", "(l1)"]
    assert (git(done.work, "status", "--porcelain"), done.origin.has_edits) == ("", False)
    (project / "third/party/c").write_text("2")
    done = with_history(run, project)
    assert (describe(done.work), done.origin.has_edits) == (describe(project), True)


def test_a_subfolder_has_the_history_also_at_another_commit(project, run):
    folder = project / "sub"
    (project / "a").write_text("an edit elsewhere")
    done = with_history(run, folder)
    assert (describe(done.work), done.origin.has_edits) == (git(project, "describe"), False)
    assert git(done.work, "status", "--porcelain") == ""
    (folder / "b").write_text("2")
    assert describe(with_history(run, folder).work) == describe(project)
    value, old = Value("", sources=(FolderSource(folder, history=True),)), "v1^{commit}"
    done = run(folder, at_revision(value, old := git(project, "rev-parse", old), "").sources[0])
    assert (describe(done.work), done.origin) == ("v1", SourceOrigin(".", old))


def test_a_folder_without_a_commit_has_no_history(run, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    assert run(folder, FolderSource(folder)).origin == SourceOrigin(".")
    with pytest.raises(UnavailableError, match="not in a git checkout"):
        with_history(run, folder)
    git(folder, "init")
    with pytest.raises(UnavailableError, match="no commit yet"):
        with_history(run, folder)


def test_a_history_from_outside_the_recipes_folder_takes_permission(project, tmp_path):
    (folder := tmp_path / "download").mkdir()
    (folder / ".git").write_text(f"gitdir: {project}/.git")
    text = "{source: {path: ., history: true}, matrix: {cuda: [12.9]}, steps: [{run: ls}]}"
    with pytest.raises(UsageError, match="leads git to"):
        accept(Request(folder / "r.yaml", text=text))


@pytest.mark.parametrize(
    ("name", "flag", "is_edit"),
    [
        ("a", None, True),
        ("untracked", None, True),
        ("a", "--assume-unchanged", True),
        ("a", "--skip-worktree", True),
        ("ignored.o", None, False),
        ("r.yaml", None, False),
    ],
)
def test_the_origin_says_whether_what_was_built_has_edits(project, run, name, flag, is_edit):
    if flag:
        git(project, "update-index", flag, name)
    assert not run(project, FolderSource(project)).origin.has_edits
    (project / name).write_text("edited")
    head = git(project, "rev-parse", "HEAD")
    assert run(project, FolderSource(project)).origin == SourceOrigin(".", head, is_edit)
    done = run(project, GitSource(str(project)))
    assert done.origin == SourceOrigin(".", head)
    assert ["edits are not built" in each for each in done.notes] == ([True] if is_edit else [])


def test_a_checkouts_own_filter_is_not_run_and_its_index_is_not_written(project, run, tmp_path):
    git(project, "config", "filter.own.clean", f"touch {tmp_path}/ran; cat")
    (project / ".git/info/attributes").write_text("* filter=own")
    (project / "a").write_text("2")
    index = (project / ".git/index").read_bytes()
    assert not with_history(run, project).origin.has_edits
    assert ((tmp_path / "ran").exists(), (project / ".git/index").read_bytes()) == (False, index)


@pytest.mark.parametrize("ref", ["HEAD", "main", "refs/heads/main", "HEAD~0"])
@pytest.mark.parametrize("home", ["project", "project/sub", "worktree"])
def test_a_lock_does_not_hold_the_own_checkout_back(project, run, tmp_path, home, ref):
    git(project, "worktree", "add", "--detach", tmp_path / "worktree")
    source = GitSource(str(project), ref, history=True)
    before = run(tmp_path / home, source)
    assert before.lock.sources == {}
    released = Lock(sources={f"{before.origin.name} at {ref}": before.origin.commit})
    later = commit(project, a="3")
    assert run(tmp_path / home, source, released).origin.commit == later


@pytest.mark.parametrize("name", [".", "library"])
def test_a_lock_in_a_submodule_does_not_hold_the_project_back(project, run, name):
    commit(project / "ci", c="1")
    commit(project / "library", c="1")
    assert run(project / "ci", GitSource(str(project / name))).lock.sources == {}


def test_all_that_git_lists_is_there_and_the_recipe_is_the_commits(project, run):
    commit(project, **{"r.yaml": "committed"})
    (project / "r.yaml").write_text("edited")
    work = with_history(run, project).work
    assert all((work / name).exists() for name in git(work, "ls-files").split())
    assert ((work / "r.yaml").read_text(), git(work, "status", "-s")) == ("committed", "")


def test_a_lock_still_pins_a_tag_and_another_repository(project, run, tmp_path):
    pinned = commit(tmp_path / "library", c="1")
    assert run(project, GitSource(str(tmp_path / "library"))).lock.sources == {
        "../library at HEAD": pinned
    }
    assert list(run(project, GitSource(str(project), "v1")).lock.sources) == [". at v1"]
