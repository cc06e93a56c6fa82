"""Read a Debian mirror's package index, and accept it only if Debian signed it.

InRelease must be signed by a key whose fingerprint cudabox knows. It gives the index's SHA-256, and
the index gives each package's.
"""

import lzma
import re
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from cudabox.fetch.download import Download, fetch_all, save
from cudabox.fetch.memos import forget, remember
from cudabox.fetch.mirrors import debian_mirror
from cudabox.fetch.snapshots import archived_package
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.store.archives import unpack_deb
from cudabox.store.store import Store
from cudabox.toolchain.systems.debian_packages import Index

_KEYRING = "debian-archive-keyring"


def deb_of(index: Index, name: str) -> PackageFile:
    stanza = index.packages[name]
    return PackageFile(
        name, stanza["Version"], stanza["Filename"], stanza["SHA256"], int(stanza["Size"])
    )


class Archive:
    def __init__(
        self, store: Store, suite: str, keys: Sequence[str], component: str = "main"
    ) -> None:
        self._store = store
        self._suite = suite
        self._title = f"Debian's index of {suite}"
        self._main_path = f"main/binary-{store.context.processor.debian}"
        self._component_path = f"{component}/binary-{store.context.processor.debian}"
        self._keys = [key.lower() for key in keys]
        self._parsed: dict[str, Index] = {}

    @cached_property
    def _mirror(self) -> str:
        return debian_mirror(self._store)

    @cached_property
    def current(self) -> tuple[str, int]:
        """The SHA-256 and size of the mirror's current Packages.xz."""
        digest, size = remember(self._store, self._memo_key, self._signed_index, what=self._title)
        return digest, size

    @property
    def _memo_key(self) -> object:
        other = [self._component_path] if self._component_path != self._main_path else []
        return ("debian", self._mirror, self._suite, self._keys, *other)

    def forget(self) -> None:
        """Ask for the index again next time: a point release removes the files that it replaces."""
        if not self._store.context.settings.offline:
            forget(self._store, self._memo_key)

    def download(self, deb: PackageFile) -> Download:
        archived_at = partial(archived_package, self._store, deb)
        address = f"{self._mirror}/{deb.file}"
        return Download((address,), deb.sha256, deb.size, archived_at=archived_at)

    def index(self, digest: str, size: int, part: str | None = None) -> Index:
        if digest not in self._parsed:
            folder = f"{self._mirror}/dists/{self._suite}/{part or self._component_path}"
            addresses = (f"{folder}/Packages.xz", f"{folder}/by-hash/SHA256/{digest}")
            [file] = fetch_all(self._store, self._title, [Download(addresses, digest, size)])
            text = lzma.decompress(file.read_bytes()).decode(errors="replace")
            self._parsed[digest] = Index(text)
        return self._parsed[digest]

    def contents(self) -> list[Path]:
        """Download the gzipped lists of which package has which file."""
        release, downloads = self._signed_release(), []
        for architecture in ("all", self._store.context.processor.debian):
            file = f"main/Contents-{architecture}.gz"
            address = f"{self._mirror}/dists/{self._suite}/{file}"
            downloads.append(Download((address,), *self._digest_and_size(release, file)))
        return fetch_all(self._store, f"Debian's contents of {self._suite}", downloads)

    def _signed_index(self) -> tuple[str, int]:
        return self._digest_and_size(self._signed_release(), f"{self._component_path}/Packages.xz")

    def _signed_release(self) -> bytes:
        address = f"{self._mirror}/dists/{self._suite}/InRelease"
        with self._store.temporary_folder() as folder:
            try:
                save(self._store.context, address, folder / "release")
            except UnavailableError as error:
                remedy = "set CUDABOX_DEBIAN_MIRROR to a mirror that has this release"
                error.hint = error.hint or remedy
                raise
            release = (folder / "release").read_bytes()
            # The keyring comes from the unverified index, but only keys with known fingerprints
            # count.
            digest, size = self._digest_and_size(release, f"{self._main_path}/Packages.xz")
            index = self.index(digest, size, self._main_path)
            if _KEYRING not in index.packages:
                raise self._unsigned_error()
            keyring = self.download(deb_of(index, _KEYRING))
            [deb] = fetch_all(self._store, "Debian's keys", [keyring])
            unpack_deb(deb, folder / "keys")
            return self._verified(release, folder / f"keys/usr/share/keyrings/{_KEYRING}.gpg")

    def _digest_and_size(self, release: bytes, file: str) -> tuple[str, int]:
        """Return the digest and size that a release gives for one of its files."""
        text = release.decode(errors="replace")
        match = re.search(rf"(?m)^ ([0-9a-f]{{64}}) +(\d+) {re.escape(file)}\r?$", text)
        if match is None or not re.search(rf"(?m)^Codename: {self._suite}\r?$", text):
            raise self._unsigned_error()
        return match[1], int(match[2])

    def _verified(self, release: bytes, keyring: Path) -> bytes:
        import pysequoia

        try:
            offered = pysequoia.Cert.split_file(str(keyring))
            keys = [each for each in offered if each.fingerprint in self._keys]
            result = pysequoia.verify(bytes=release, store=lambda wanted: keys)
        except RuntimeError:
            raise self._unsigned_error() from None
        if not result.valid_sigs or result.bytes is None:
            raise self._unsigned_error()
        return result.bytes

    def _unsigned_error(self) -> UnavailableError:
        return UnavailableError(
            f"{without_credentials(self._mirror)} has no index of {self._suite} that Debian signed",
            hint="set CUDABOX_DEBIAN_MIRROR to an unaltered mirror",
        )
