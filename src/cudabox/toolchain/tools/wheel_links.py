"""Install a wheel as hard links to its one unpacked copy, so that toolchains share its files."""

import configparser
import os
import posixpath
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.records import RecordEntry
from installer.scripts import Script
from installer.sources import WheelSource

from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.model.supplies import COMMANDS, FALLBACKS, NOTES, TOOLS_HOME


def link_wheel(wheel: PackageFile, unpacked: Path, folder: Path, python: str) -> list[str]:
    """Install a wheel into `folder`, and return its paths there. `python` is like python3.12."""
    site = f"lib/{python}/site-packages"
    headers = f"include/{python}/{wheel.name}"
    schemes = {"purelib": site, "platlib": site, "headers": headers, "scripts": "bin", "data": "."}
    interpreter = f"{TOOLS_HOME}/bin/python"
    destination = _LinkingDestination(schemes, interpreter, "posix", destdir=str(folder))
    destination.written = []
    try:
        installer.install(_UnpackedWheel(unpacked), destination, {"INSTALLER": b"cudabox\n"})
    except _MALFORMED as error:
        raise UnavailableError(f"could not install {wheel.file} ({error})") from None
    return destination.written


_MALFORMED = (
    *(InstallerError, ValueError, AssertionError, configparser.Error),
    *(FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError),
)


class _UnpackedWheel(WheelSource):
    def __init__(self, folder: Path) -> None:
        # Its own spelling of its name and version may differ from the index's.
        found = [each.name for each in folder.glob("*.dist-info")]
        if len(found) != 1:
            raise ValueError("it has not exactly one .dist-info folder")
        name, _, version = found[0].removesuffix(".dist-info").rpartition("-")
        super().__init__(name, version)
        self._folder = folder

    @property
    def dist_info_filenames(self) -> list[str]:
        return os.listdir(self._folder / self.dist_info_dir)

    def read_dist_info(self, filename: str) -> str:
        return (self._folder / self.dist_info_dir / filename).read_text("utf-8")

    def get_contents(self) -> Iterator[Any]:
        for at, folders, names in os.walk(self._folder):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            inside = at[len(str(self._folder)) + 1 :]
            for name in sorted(names):
                if not os.path.islink(path := f"{at}/{name}"):
                    with open(path, "rb", buffering=0) as file:
                        record = (posixpath.join(inside, name), "", "")  # with no hash or size
                        yield record, file, False  # a hard link keeps the file's own mode


class _LinkingDestination(SchemeDictionaryDestination):
    written: list[str]

    def write_to_fs(
        self, scheme: Any, path: str, stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        name = posixpath.normpath(posixpath.join(self.scheme_dict[scheme], path))
        if name.partition("/")[0] in ("", "..", COMMANDS, FALLBACKS, NOTES):
            raise ValueError(f"{path} is no place for a wheel's file")
        target = f"{self.destdir}/{name}"
        if not os.path.isdir(folder := target.rpartition("/")[0]):
            os.makedirs(folder)
        elif os.path.lexists(target):  # another wheel's, which must not be written through
            os.unlink(target)
        if scheme != "scripts" and isinstance(source := getattr(stream, "name", None), str):
            os.link(source, target)
        else:
            Path(target).write_bytes(stream.read())
            os.chmod(target, 0o755 if scheme == "scripts" else 0o644)
        self.written.append(name)
        return RecordEntry(path, None, None)

    def write_script(self, name: str, module: str, attr: str, section: Any) -> RecordEntry:
        file, text = Script(name, module, attr, section).generate(self.interpreter, "posix")
        return self.write_to_fs("scripts", file, BytesIO(text), is_executable=True)
