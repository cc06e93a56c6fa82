import hashlib
import json

import pytest
from servers import Server
from snapshots import archive_file
from support import open_store

from cudabox.fetch import download, mirrors, snapshots
from cudabox.model.errors import GoneError, NetworkError, UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.toolchain.systems.debian_archive import Archive

NAME = "libstdc++6_12.2.0-14+b1_amd64.deb"
PAGE = "binary/libstdc++6/1:12.2.0-14+b1/binfiles"
DEB = PackageFile(
    "libstdc++6",
    "1:12.2.0-14+b1",
    f"pool/main/g/gcc-12/{NAME}",
    hashlib.sha256(b"pinned").hexdigest(),
    6,
)


@pytest.fixture
def archive():
    with Server() as running:
        yield running


def fetched(cache, mirror, snapshot):
    with open_store(cache, debian_mirror=mirror.url, snapshot_mirror=snapshot) as store:
        wanted = Archive(store, "bookworm", []).download(DEB)
        return download.fetch_all(store, "a package", [wanted])[0].read_bytes()


def test_a_package_that_the_mirror_dropped_comes_from_the_archive(tmp_path, server, archive):
    archive_file(archive, PAGE, NAME, b"pinned")
    assert fetched(tmp_path, server, archive.url) == b"pinned"
    assert sum(archive.requests.values()) == 2


def test_the_archive_is_left_alone_unless_the_file_is_gone(tmp_path, server, archive, monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0)
    server.otherwise = [503]
    with pytest.raises(NetworkError):
        fetched(tmp_path, server, archive.url)
    server.otherwise = [b"pinned"]
    assert fetched(tmp_path, server, archive.url) == b"pinned"
    assert not archive.requests


def test_the_archive_is_not_trusted(tmp_path, server, archive):
    archive_file(archive, PAGE, NAME, b"forged")
    with pytest.raises(GoneError, match="has the digest"):
        fetched(tmp_path, server, archive.url)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (404, "/mr/binary/.* answered HTTP 404"),
        (b"{}", "has no libstdc"),
        (b"<html>", "does not answer as a snapshot archive"),
        (b'{"fileinfo": [1]}', "does not answer as a snapshot archive"),
    ],
)
def test_an_error_tells_of_the_mirror_and_the_archive(tmp_path, server, archive, answer, said):
    archive.otherwise = [answer]
    with pytest.raises(GoneError, match=f"amd64.deb answered HTTP 404; .*{said}"):
        fetched(tmp_path, server, archive.url)


def test_none_asks_no_archive(tmp_path, server):
    with pytest.raises(GoneError, match="`snapshot-mirror` is `none`"):
        fetched(tmp_path, server, "none")


def test_a_source_is_looked_for_in_each_revision_of_its_version(tmp_path, archive):
    versions = [{"version": each} for each in ("7.3.0-1", "1:7.2.0-2", "1:7.2.0-1")]
    archive.routes["/mr/package/papi/"] = [json.dumps({"result": versions}).encode()]
    archive_file(archive, "package/papi/1:7.2.0-2/srcfiles", "papi_7.2.0-2.dsc", b"")
    archive_file(archive, "package/papi/1:7.2.0-1/srcfiles", "papi_7.2.0.orig.tar.gz", b"code")
    with open_store(tmp_path, snapshot_mirror=archive.url) as store:
        [address] = snapshots.archived_source(store, "pool/main/p/papi/papi_7.2.0.orig.tar.gz")
        assert download.ask(store.context, address).content == b"code"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("etc/apt/sources.list.d/debian.sources", "# {}/archive/debian/20250520T000000Z\n"),
        ("apt.conf", 'Acquire::Snapshots::URI::Origin::Debian "{}/archive/debian/@SNAPSHOTID@/";'),
    ],
)
def test_the_default_is_the_archive_that_the_machine_knows(
    tmp_path, server, archive, monkeypatch, file, text
):
    root = tmp_path / "root"
    (root / "etc/apt/sources.list.d").mkdir(parents=True)
    (root / "apt-config").write_text(f"#!/bin/sh\n/bin/cat '{root}/apt.conf'\n")
    (root / "apt-config").chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    monkeypatch.setattr(mirrors, "MACHINE_ROOT", root)
    monkeypatch.delenv("CUDABOX_SNAPSHOT_MIRROR")
    monkeypatch.setenv("CUDABOX_REGISTRY_MIRROR", "none")
    with pytest.raises(UnavailableError, match="set CUDABOX_SNAPSHOT_MIRROR"):
        fetched(tmp_path / "cache", server, None)
    (root / file).write_text(text.format(archive.url))
    archive_file(archive, PAGE, NAME, b"pinned")
    assert fetched(tmp_path / "cache", server, None) == b"pinned"
