import hashlib
import io
import os
import tarfile
import zipfile

import pytest
from support import git, open_store

from cudabox.model.errors import UnavailableError
from cudabox.model.recipe import FolderSource, GitSource, UrlSource
from cudabox.store.folders import RUN_MARKER
from cudabox.store.sources import Sources
from cudabox.store.trees import load_tree, restore


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def prepare(store, *sources, permit=lambda source: None):
    return Sources(store, store.root / "recipe.yaml", permit).prepare(sources)


def files_of(store, *sources, **options):
    work = store.new_path()
    restore(store, load_tree(store, prepare(store, *sources, **options).tree), work)
    return {str(p.relative_to(work)): p.read_text() for p in work.rglob("*") if p.is_file()}


def commit(folder, files):
    write(folder, files)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--force", *files)
    git(folder, "commit", "-m", "a change")
    return git(folder, "rev-parse", "HEAD")


IGNORING = {".gitignore": "*.o\nbuild/", "a.c": "", "a.o": "", "build/b.c": ""}
IGNORING |= {"sub/.gitignore": "!keep.o", "sub/keep.o": "", "sub/other.o": ""}
KEPT = {".gitignore", "a.c", "sub/.gitignore", "sub/keep.o"}


def test_ignore_files_hold_outside_a_checkout_too(store, tmp_path):
    assert set(files_of(store, FolderSource(write(tmp_path / "s", IGNORING)))) == KEPT


def test_a_checkout_keeps_what_it_tracks(store, tmp_path):
    folder = write(tmp_path / "s", IGNORING)
    commit(folder, {"tracked.o": ""})
    assert set(files_of(store, FolderSource(folder))) == KEPT | {"tracked.o"}
    assert set(files_of(store, FolderSource(folder / "sub"))) == {".gitignore", "keep.o"}
    assert set(files_of(store, FolderSource(folder / "build"))) == {"b.c"}


def test_the_identity_of_a_source_is_its_content(store, tmp_path):
    folder = write(tmp_path / "s", {"a": "1"})
    file, seen = folder / "a", []

    def is_new():
        seen.append(prepare(store, FolderSource(folder)).content)
        return seen.count(seen[-1]) == 1

    assert is_new()
    os.utime(file, (1, 1))
    write(folder, {f"results/one/{RUN_MARKER}": "", "results/one/run.json": ""})
    assert not is_new()
    file.write_text("2")
    os.utime(file, (1, 1))
    assert is_new()
    file.chmod(0o755)
    assert is_new()
    (folder / "link").symlink_to("a")
    assert is_new()
    (folder / "empty").mkdir()
    assert is_new()


def test_sources_are_laid_one_over_the_other(store, tmp_path):
    outside = write(tmp_path / "outside", {"x": "untouched"})
    lower = write(tmp_path / "lower", {"a": "lower", "b": "lower", "c/deep": ""})
    (lower / "link").symlink_to(outside)
    upper = write(tmp_path / "upper", {"a": "upper", "c": "now a file"})
    extra = write(tmp_path / "extra", {"x": "extra"})
    layers = FolderSource(lower), FolderSource(upper), FolderSource(extra, "link")
    assert files_of(store, *layers) == {
        "a": "upper",
        "b": "lower",
        "c": "now a file",
        "link/x": "extra",
    }
    assert (outside / "x").read_text() == "untouched"


def test_git_refs(store, tmp_path):
    folder = tmp_path / "repository"
    first = commit(folder, {"v": "1"})
    git(folder, "tag", "-a", "-m", "one", "v1")
    assert files_of(store, GitSource(str(folder), "main")) == {"v": "1"}
    commit(folder, {"v": "2"})
    for ref, version in {"main": "2", "v1": "1", first: "1", first[:8]: "1", "HEAD~1": "1"}.items():
        assert files_of(store, GitSource(str(folder), ref)) == {"v": version}, ref
    with pytest.raises(UnavailableError, match="no ref `v9`"):
        files_of(store, GitSource(str(folder), "v9"))


def test_submodules_come_at_their_pinned_commit_and_need_permission(store, tmp_path):
    commit(tmp_path / "library", {"l": "pinned"})
    commit(tmp_path / "main", {"m": ""})
    git(tmp_path / "main", "submodule", "add", "../library", "third/party")
    git(tmp_path / "main", "commit", "-m", "add it")
    commit(tmp_path / "library", {"l": "later"})
    for _ in ("fetched", "stored"):
        asked = []
        files = files_of(store, GitSource(str(tmp_path / "main")), permit=asked.append)
        assert files["third/party/l"] == "pinned"
        assert [source.url for source in asked] == [str(tmp_path / "library")]


def tar_of(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            if kind == tarfile.REGTYPE:
                member.size = len(text)
            else:
                member.linkname = text
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def zip_of(name, text):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, text)
    return data.getvalue()


def serve(server, name, body, prefix=None):
    server.routes[f"/{name}"] = [body]
    return UrlSource((f"{prefix or server.url}/{name}",), hashlib.sha256(body).hexdigest())


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("p.tar.gz", tar_of(("p-1.0/a.cu", tarfile.REGTYPE, "code"))),
        ("p.tgz", tar_of(("a.cu", tarfile.REGTYPE, "code"))),
        ("p.zip", zip_of("p/a.cu", "code")),
        ("a.cu", b"code"),
    ],
    ids=["wrapped", "flat", "zip", "one file"],
)
def test_url_sources_lose_their_top_folder(store, server, name, body):
    assert files_of(store, serve(server, name, body)) == {"a.cu": "code"}


def test_the_debian_mirror_scheme(tmp_path, server):
    with open_store(tmp_path, debian_mirror=server.url) as store:
        assert files_of(store, serve(server, "a", b"x", "mirror://debian")) == {"a": "x"}


@pytest.mark.parametrize("attack", ["dots", "absolute", "through a link", "hard link"])
def test_an_archive_cannot_reach_outside(store, server, tmp_path, attack):
    victim = write(tmp_path / "outside", {"x": "untouched"})
    members = {
        "dots": [("../" * 20 + str(victim / "x"), tarfile.REGTYPE, "")],
        "absolute": [(str(victim / "x"), tarfile.REGTYPE, "")],
        "through a link": [("l", tarfile.SYMTYPE, str(victim)), ("l/x", tarfile.REGTYPE, "")],
        "hard link": [("h", tarfile.LNKTYPE, str(victim / "x"))],
    }
    with pytest.raises(UnavailableError, match="leads outside"):
        files_of(store, serve(server, "p.tgz", tar_of(*members[attack])))
    assert (victim / "x").read_text() == "untouched"
