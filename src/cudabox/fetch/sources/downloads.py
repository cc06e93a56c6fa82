"""Download a recipe's `url` source, an archive or a single file, and store its files."""

import os
import shutil
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from cudabox.fetch.download import Download, discard_if_damaged, fetch_all
from cudabox.fetch.mirrors import DEBIAN_SCHEME, debian_mirror
from cudabox.fetch.snapshots import archived_source
from cudabox.fetch.sources.times import SETTLED_TIME
from cudabox.model.errors import GoneError, UnavailableError, suggest
from cudabox.model.recipe import UrlSource
from cudabox.store.archives import ConfinedUnpacker, unpack_tar, unpack_zip
from cudabox.store.store import Store, digest_of
from cudabox.store.trees import Tree, cached_tree, capture

_PYPI_SCHEME = "mirror://pypi/"


def file_name(source: UrlSource) -> str:
    name = unquote(urlsplit(source.urls[0]).path).rsplit("/", 1)[-1]
    return "download" if name in ("", ".", "..") or "\0" in name else name


def _key(source: UrlSource) -> str:
    return digest_of("url", source.sha256, file_name(source))


def is_downloaded(store: Store, source: UrlSource) -> bool:
    entries = [("downloads", source.sha256), ("sources", _key(source))]
    return any(store.path(*entry).exists() for entry in entries)


def read_download(store: Store, source: UrlSource) -> Tree:
    return cached_tree(
        store, _key(source), lambda: _unpack(store, _download(store, source), file_name(source))
    )


def _download(store: Store, source: UrlSource) -> Path:
    discard_if_damaged(store, source.sha256)
    is_cached = store.path("downloads", source.sha256).exists()
    addresses = source.urls if is_cached else _addresses(store, source)
    download = Download(addresses, source.sha256, archived_at=lambda: _snapshots(store, source))
    return fetch_all(store, file_name(source), [download])[0]


def _unpack(store: Store, file: Path, name: str) -> Tree:
    """Return an archive's files without a single top folder. Any other file is kept as it is."""
    with store.temporary_folder() as folder:
        if tarfile.is_tarfile(file):
            with file.open("rb") as stream:
                unpack_tar(stream, folder, store.context.stop.check, ConfinedUnpacker)
        elif zipfile.is_zipfile(file):
            unpack_zip(file, folder)
        elif ".tar" in name or name.endswith((".tgz", ".zip", ".7z", ".rar")):
            hint = "use a zip file, or a tar file made with gzip, bzip2 or xz"
            raise UnavailableError(f"cannot unpack {name}", hint=hint)
        else:
            shutil.copyfile(file, folder / name).chmod(0o644)
            os.utime(folder / name, ns=(SETTLED_TIME, SETTLED_TIME))
        top = list(folder.iterdir())
        has_top_folder = len(top) == 1 and top[0].is_dir() and not top[0].is_symlink()
        return capture(store, top[0] if has_top_folder else folder)


def _addresses(store: Store, source: UrlSource) -> tuple[str, ...]:
    """Resolve `mirror://` addresses. One that fails is passed over, if there is an alternative."""
    addresses, failures = [], []
    for url in source.urls:
        try:
            if url.startswith(DEBIAN_SCHEME):
                addresses.append(f"{debian_mirror(store)}/{url.removeprefix(DEBIAN_SCHEME)}")
            elif url.startswith(_PYPI_SCHEME):
                addresses.append(_sdist_address(store, unquote(url.removeprefix(_PYPI_SCHEME))))
            else:
                addresses.append(url)
        except UnavailableError as error:
            failures.append(error)
    if not addresses:
        raise failures[0]
    return tuple(addresses)


def _sdist_address(store: Store, file: str) -> str:
    """Find a source distribution on whichever index pip is set to."""
    from packaging.utils import InvalidSdistFilename, parse_sdist_filename

    from cudabox.fetch.wheels import INDEX_NAME, Indexes, is_wheel

    try:
        project, _ = parse_sdist_filename(file)
    except InvalidSdistFilename:
        hint = "write mirror://pypi/NAME-VERSION.tar.gz"
        raise UnavailableError(f"`{file}` is not a source distribution", hint=hint) from None
    indexes = Indexes(store)
    store.context.require_network(file)
    listed = {each.name: each for each in indexes.files(project) if not is_wheel(each.name)}
    if file not in listed:
        hint = suggest(file, listed) if listed else f"it has no source of `{project}`"
        raise GoneError(f"{INDEX_NAME} has no {file}", hint=hint)
    return indexes.urls(listed[file])[0]


def _snapshots(store: Store, source: UrlSource) -> list[str]:
    """Return where Debian's snapshot archive has a file that its mirrors have dropped."""
    in_debian = [url for url in source.urls if url.startswith(f"{DEBIAN_SCHEME}pool/")]
    paths = [unquote(url.removeprefix(DEBIAN_SCHEME)) for url in in_debian]
    return [address for path in paths for address in archived_source(store, path)]
