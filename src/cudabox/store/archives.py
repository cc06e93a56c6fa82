"""Pack and unpack tar, zip and .deb files, with exact mtimes, and never outside their folder."""

import calendar
import errno
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO

from cudabox.model.errors import UnavailableError

_SECOND_NS = 1_000_000_000
_DAMAGED_ARCHIVE_ERRORS = (
    *(tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError),
    *(ValueError, ArithmeticError, NotImplementedError),  # from a name, a time or a method
)
_CONFLICTING_MEMBER_ERRNOS = (errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENOENT, errno.ELOOP)


def _leads_outside(member: str) -> UnavailableError:
    return UnavailableError(f"the archive's `{member}` leads outside its folder")


class Unpacker:
    """Writes an archive's members. Links may point anywhere, but never lead a write outside."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._root = os.path.realpath(folder)
        self._folders: dict[str, tuple[int, int]] = {}  # modes and times, which `finish` sets
        self._real_parents: dict[str, str] = {}  # a cache, cleared whenever a link may change

    def _destination(self, name: str) -> str:
        """Return where a member goes, with the links among its parents followed."""
        parent, base = os.path.split(os.path.normpath(name))
        if parent not in self._real_parents:
            self._real_parents[parent] = self._resolve(parent, name)
        if base == "..":
            raise _leads_outside(name)
        return os.path.normpath(os.path.join(self._real_parents[parent], base))

    def _resolve(self, path: str, member: str) -> str:
        real = os.path.realpath(os.path.join(self._root, path))
        # At a symlink loop realpath stops, and leaves later links unresolved. So resolve twice.
        if os.path.realpath(real) != real or not f"{real}/".startswith(f"{self._root}/"):
            raise _leads_outside(member)
        return real

    def _cleared_path(self, name: str) -> str:
        path = self._destination(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.lexists(path):
            os.unlink(path)
            self._real_parents.clear()
        return path

    def folder(self, name: str, mode: int, mtime: int) -> None:
        path = self._destination(name)
        if not os.path.islink(path):
            os.makedirs(path, exist_ok=True)
            self._folders[path] = (mode, mtime)

    def file(self, name: str, content: IO[bytes], mode: int, mtime: int) -> None:
        path = self._cleared_path(name)
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file, 1 << 20)
        self._set_mode_and_time(path, mode, mtime)

    def pipe(self, name: str, mode: int, mtime: int) -> None:
        path = self._cleared_path(name)
        os.mkfifo(path)
        self._set_mode_and_time(path, mode, mtime)

    def symlink(self, name: str, target: str, mtime: int) -> None:
        path = self._cleared_path(name)
        os.symlink(target, path)
        os.utime(path, ns=(mtime, mtime), follow_symlinks=False)
        self._real_parents.clear()

    def hard_link(self, name: str, target: str) -> None:
        os.link(self._destination(target), self._cleared_path(name), follow_symlinks=False)
        self._real_parents.clear()  # it may be a link to a symbolic link

    def finish(self) -> None:
        for path in sorted(self._folders, reverse=True):
            self._set_mode_and_time(path, *self._folders[path])

    @staticmethod
    def _set_mode_and_time(path: str, mode: int, mtime: int) -> None:
        is_folder = os.path.isdir(path)
        os.chmod(path, mode & (0o3777 if is_folder else 0o777))  # no set-user-id programs
        os.utime(path, ns=(mtime, mtime))


class ConfinedUnpacker(Unpacker):
    """Also refuses links that point outside the folder, for an archive that stands alone."""

    def finish(self) -> None:
        # Only now, since a later member can change where an earlier link leads.
        for folder, subfolders, files in os.walk(self._root):
            for path in (os.path.join(folder, name) for name in (*subfolders, *files)):
                if os.path.islink(path):
                    self._resolve(path, os.path.relpath(path, self._root))
        super().finish()


@contextmanager
def _unpacking(folder: Path, kind: type[Unpacker]) -> Iterator[Unpacker]:
    """Yield an unpacker, and turn the errors of a bad archive into `UnavailableError`."""
    unpacker = kind(folder)
    try:
        yield unpacker
        unpacker.finish()
    except _DAMAGED_ARCHIVE_ERRORS as error:
        raise UnavailableError(f"a damaged archive ({error})") from None
    except OSError as error:
        if error.errno not in _CONFLICTING_MEMBER_ERRNOS:
            raise
        raise UnavailableError(
            f"the archive's members do not fit together ({error.strerror})"
        ) from None


def unpack_tar(
    stream: IO[bytes],
    folder: Path,
    checkpoint: Callable[[], None] = lambda: None,
    kind: type[Unpacker] = Unpacker,
    is_wanted: Callable[[str], bool] = lambda member: True,
) -> None:
    with _unpacking(folder, kind) as unpacker, tarfile.open(fileobj=stream, mode="r|*") as archive:
        for member in archive:
            checkpoint()
            if not is_wanted(member.name):
                continue
            # tarfile's own mtime is a float, which loses the nanoseconds that make compares.
            mtime = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * _SECOND_NS)
            if member.isdir():
                unpacker.folder(member.name, member.mode, mtime)
            elif member.issym():
                unpacker.symlink(member.name, member.linkname, mtime)
            elif member.islnk():
                unpacker.hard_link(member.name, member.linkname)
            elif member.isfifo():
                unpacker.pipe(member.name, member.mode, mtime)
            elif content := archive.extractfile(member):
                unpacker.file(member.name, content, member.mode, mtime)


def unpack_zip(path: Path, folder: Path) -> None:
    with _unpacking(folder, ConfinedUnpacker) as unpacker, zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            mode = member.external_attr >> 16
            mtime = calendar.timegm(member.date_time) * _SECOND_NS
            if member.is_dir():
                unpacker.folder(member.filename, mode or 0o755, mtime)
            elif stat.S_ISLNK(mode):
                unpacker.symlink(member.filename, os.fsdecode(archive.read(member)), mtime)
            else:
                with archive.open(member) as content:
                    unpacker.file(member.filename, content, mode & 0o777 or 0o644, mtime)


def unpack_deb(
    path: Path,
    folder: Path,
    is_wanted: Callable[[str], bool] = lambda member: True,
    part: str = "data",
) -> None:
    """Unpack one `part` of a .deb: `data` holds the files, and `control` describes them."""
    with path.open("rb") as file:
        file.seek(len(b"!<arch>\n"))
        while header := file.read(60):  # a .deb is an ar archive: 60-byte headers, even offsets
            size = int(header[48:58])
            if header.startswith(f"{part}.tar".encode()):
                return unpack_tar(file, folder, is_wanted=is_wanted)
            file.seek(size + size % 2, os.SEEK_CUR)
    raise UnavailableError(f"{path} is not a Debian package")


def decompress_deb(path: Path, target: Path) -> Path:
    """Write the same package with its xz members decompressed, and return `target`."""
    with path.open("rb") as file, target.open("wb") as plain:
        plain.write(file.read(len(b"!<arch>\n")))
        while header := file.read(60):
            name, size = header[:16], int(header[48:58])
            content = file.read(size + size % 2)[:size]
            if b".tar.xz" in name:
                name, content = name.replace(b".xz", b""), lzma.decompress(content)
            plain.write(b"%-16s%s%-10d`\n" % (name, header[16:48], len(content)))
            plain.writelines([content, b"\n" * (len(content) % 2)])
    return target


def add_to_tar(
    archive: tarfile.TarFile,
    source: Path,
    name: str,
    owner: tuple[int, int] = (0, 0),
    checkpoint: Callable[[], None] = lambda: None,
    emptied: Collection[str] = (),
) -> None:
    """Add a file or a whole folder, with times to the nanosecond.

    Its subfolders that are named in `emptied` are added without their content.
    """

    def with_exact_time(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        checkpoint()
        below = os.path.relpath(member.name, name)
        if os.path.dirname(below) in emptied:
            return None
        mtime = os.lstat(source / below).st_mtime_ns
        member.pax_headers = {"mtime": f"{Decimal(mtime).scaleb(-9):f}"}
        member.uid, member.gid = owner
        member.uname = member.gname = ""
        return member

    archive.add(source, name, filter=with_exact_time)
