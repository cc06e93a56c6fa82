"""Write and read a bundle file, for `run --bundle` and `resume`.

It is a zstd-compressed tar: a JSON header with the manifest's digest, then one member for each
distinct file, named by its SHA-256. Members go into the cache by digest, never by a path.
"""

import io
import json
import os
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import zstandard

from cudabox.model.errors import CudaboxError, UsageError
from cudabox.store.blobs import blob_path, move_in
from cudabox.store.store import Store, file_digest

BUNDLE_FORMAT = 1
DIGEST = re.compile("[0-9a-f]{64}")

_HEADER = "cudabox-bundle.json"
_MAX_HEADER_BYTES = 4096
_ZSTD_LEVEL = 9  # higher levels take many times as long, and save only a few percent
_WINDOW_LOG = 27  # 128 MiB, to reach back to the previous toolkit's build of the same program
_COMPRESSED_READ_BYTES = 2048  # kept small, because zstd may expand them 30,000 times
_CHUNK_BYTES = 1 << 20


class DamageError(Exception):
    """A bundle is damaged. The message says how."""


def check_destination(file: Path) -> None:
    """Raise, before a long run, if the bundle cannot be written or would replace another file."""
    folder = next(each for each in file.absolute().parents if os.path.exists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError("a bundle cannot be written here", where=str(file))
    if os.path.exists(file) and not _is_empty_or_a_bundle(file):
        raise UsageError("this is not a bundle, so it stays", hint="name another", where=str(file))


def _is_empty_or_a_bundle(file: Path) -> bool:
    """Whether the file may be overwritten. A bundle is recognised by its first tar member."""
    if not file.is_file():
        return False
    first_name = _HEADER.encode() + b"\0"
    with suppress(OSError, zstandard.ZstdError), file.open("rb") as opened:
        start = zstandard.ZstdDecompressor().stream_reader(opened).read(len(first_name))
        return start == first_name or file.stat().st_size == 0
    return False


class BundleContents:
    """Collects the files that go into a bundle, once for each digest, and writes the bundle."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, Path] = {}

    def add_file(self, path: Path) -> str:
        self._store.context.stop.check()
        self._files.setdefault(digest := file_digest(path), path)
        return digest

    def add_blob(self, digest: str) -> None:
        self._files.setdefault(digest, Path(blob_path(self._store, digest)))

    def add_bytes(self, content: bytes) -> str:
        (path := self._store.new_path()).write_bytes(content)
        return self.add_file(path)

    def write(self, manifest: str, file: Path) -> None:
        """Write the bundle atomically: the file is either complete or unchanged."""
        temporary = file.with_name(f".cudabox-{self._store.run_id}.part")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("xb") as output:
                self._pack(manifest, output)
                output.flush()
                os.fsync(output.fileno())
            os.replace(temporary, file)
        except OSError as error:
            message = f"cannot write the bundle ({error.strerror})"
            raise CudaboxError(message, where=str(file)) from None
        finally:
            with suppress(OSError):
                temporary.unlink()

    def _pack(self, manifest: str, output: IO[bytes]) -> None:
        settings = zstandard.ZstdCompressionParameters.from_level(
            _ZSTD_LEVEL,
            window_log=_WINDOW_LOG,
            enable_ldm=True,
            write_checksum=True,
            threads=self._store.context.settings.jobs,
        )
        compressor = zstandard.ZstdCompressor(compression_params=settings)
        header = json.dumps({"format": BUNDLE_FORMAT, "manifest": manifest}).encode()
        with (
            compressor.stream_writer(output, closefd=False) as stream,
            tarfile.open(fileobj=stream, mode="w|") as archive,
        ):
            archive.addfile(_member(_HEADER, len(header)), io.BytesIO(header))
            for digest, path in self._files.items():
                with path.open("rb") as file:
                    content = _HashingReader(file, self._store.context.stop.check)
                    archive.addfile(_member(digest, os.fstat(file.fileno()).st_size), content)
                if content.digest.hexdigest() != digest:
                    raise CudaboxError(f"{path} changed while it was packed", hint="run again")


def _member(name: str, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size = size
    return member


class _HashingReader:
    """Wraps a file, and computes the SHA-256 of all that is read from it."""

    def __init__(self, file: IO[bytes], check_stop: Callable[[], None]) -> None:
        self._file = file
        self._check_stop = check_stop
        self.digest = sha256()

    def read(self, size: int = -1, /) -> bytes:
        self._check_stop()
        self.digest.update(chunk := self._file.read(size))
        return chunk


class _StrictZstdReader(io.RawIOBase):
    """A zstd stream that raises if it is cut short, which zstandard's own reader does not."""

    def __init__(self, file: IO[bytes], check_stop: Callable[[], None]) -> None:
        self._file = file
        self._check_stop = check_stop
        self._decompressor = zstandard.ZstdDecompressor().decompressobj()
        self._buffered = memoryview(b"")

    def readinto(self, buffer: Any, /) -> int:
        while not self._buffered and not self._decompressor.eof:
            self._check_stop()
            if not (chunk := self._file.read(_COMPRESSED_READ_BYTES)):
                raise DamageError("it is cut short")
            self._buffered = memoryview(self._decompressor.decompress(chunk))
        size = min(len(buffer), len(self._buffered))
        buffer[:size], self._buffered = self._buffered[:size], self._buffered[size:]
        return size


@contextmanager
def reporting_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (DamageError, zstandard.ZstdError, tarfile.TarError) as error:
        hint = "copy it again, or make it anew with `cudabox run --bundle`"
        raise UsageError(f"the bundle is damaged ({error})", hint=hint, where=str(file)) from None


def unpack(store: Store, file: Path) -> tuple[str, frozenset[str]]:
    """Put a bundle's contents into the store. Return the manifest's digest, and all digests."""
    try:
        opened = file.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read the bundle ({error.strerror})", where=str(file)) from None
    with opened, reporting_damage(file):
        if not opened.peek().startswith(zstandard.FRAME_HEADER):
            raise _not_a_bundle(file)
        stream, digests = _StrictZstdReader(opened, store.context.stop.check), set()
        try:
            archive = tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16)  # noqa: SIM115
        except tarfile.ReadError:
            raise _not_a_bundle(file) from None
        with archive:
            manifest = _read_header(archive, file)
            while member := archive.next():
                digests.add(_store_member(store, archive, member))
        while stream.read(_CHUNK_BYTES):  # zstd verifies its checksum only at the end
            pass
    return manifest, frozenset(digests)


def _not_a_bundle(file: Path) -> UsageError:
    hint = "make one with `cudabox run RECIPE --bundle FILE`"
    return UsageError("not a bundle", hint=hint, where=str(file))


def _read_header(archive: tarfile.TarFile, file: Path) -> str:
    member = archive.next()
    is_header = member is not None and member.name == _HEADER and member.isreg()
    if not (member and is_header and (content := archive.extractfile(member))):
        raise _not_a_bundle(file)
    try:
        header = json.loads(content.read(_MAX_HEADER_BYTES))
        if header["format"] > BUNDLE_FORMAT:
            message = f"this bundle has format {header['format']}"
            raise UsageError(message, hint="upgrade cudabox", where=str(file))
        return str(header["manifest"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise DamageError("its header cannot be read") from None


def _store_member(store: Store, archive: tarfile.TarFile, member: tarfile.TarInfo) -> str:
    is_content = member.type == tarfile.REGTYPE and DIGEST.fullmatch(member.name)
    if not (is_content and (content := archive.extractfile(member))):
        raise DamageError(f"`{member.name[:100]}` does not belong in it")
    if member.size > shutil.disk_usage(store.root).free:
        hint = "free some space, or move CUDABOX_CACHE"
        raise CudaboxError("the disk has no room for the bundle", hint=hint, where=str(store.root))
    with (path := store.new_path()).open("wb") as copy:
        shutil.copyfileobj(content, copy, _CHUNK_BYTES)
    if move_in(store, path) != member.name:
        raise DamageError(f"the content {member.name[:12]} has another digest")
    return member.name
