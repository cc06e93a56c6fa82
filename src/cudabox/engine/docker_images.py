"""Systems as Docker images, sent through the API so that the daemon may be anywhere."""

import io
import json
import os
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import docker.errors

from cudabox.engine.docker_daemon import LABEL, Daemon, daemon_faults
from cudabox.engine.interface import Mount, System
from cudabox.engine.view import WRITABLE, resolve_in
from cudabox.model.errors import EngineError
from cudabox.store.archives import add_to_tar
from cudabox.store.store import digest_of

USER = (os.getuid(), os.getgid())


class Images:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._api = daemon.api
        self._store = daemon.store
        self._present: set[str] = set()

    def of_system(self, system: System, copied: Sequence[Mount] = ()) -> str:
        """The system's root with its files, and copies of the mounts that cannot be bound."""

        def add_layer(tag: str) -> None:
            base = self._ensure(
                "base", system.key, lambda tag: self.import_folder(system.root, tag)
            )
            with (
                self._daemon.container(base, ["/bin/true"], host={}) as container,
                self.archive(lambda archive: self._fill_layer(archive, system, copied)) as layer,
                daemon_faults("make an image"),
            ):
                self._api.put_archive(container, "/", layer)
                self._api.commit(container, *tag.split(":"), conf={"Labels": {"cudabox.run": ""}})

        contents = System(system.root, system.key, files=system.files, mounts=tuple(copied))
        return self._ensure("sandbox", digest_of(contents.identity, USER), add_layer)

    def of_skeleton(self, skeleton: Path) -> str:
        listing = [
            (str(path.relative_to(skeleton)), _describe(path))
            for path in sorted(skeleton.rglob("*"))
        ]
        return self._ensure(
            "host", digest_of(listing), lambda tag: self.import_folder(skeleton, tag)
        )

    def import_folder(self, root: Path, tag: str | None = None) -> str:
        """Returns the image's id."""
        repository, version = tag.split(":") if tag else (None, None)
        with (
            self.archive(
                lambda tar: add_to_tar(tar, root, ".", (0, 0), self._store.stop.check)
            ) as data,
            daemon_faults("import an image"),
        ):
            answer = self._api.import_image_from_data(
                data, repository, version, changes=[f'LABEL {LABEL}=""']
            )
        # The daemon answers 200 and reports a failure in the body.
        last = json.loads(answer.strip().splitlines()[-1])
        if "errorDetail" in last:
            raise EngineError(f"Docker could not import an image: {last['errorDetail']['message']}")
        return str(last["status"])

    @contextmanager
    def archive(self, fill: Callable[[tarfile.TarFile], None]) -> Iterator[IO[bytes]]:
        with self._store.temporary_folder() as folder, (folder / "archive").open("w+b") as file:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
                fill(archive)
            file.seek(0)
            yield file

    def _fill_layer(
        self, archive: tarfile.TarFile, system: System, copied: Sequence[Mount]
    ) -> None:
        for path in WRITABLE:  # a new volume takes its owner from the image
            folder = tarfile.TarInfo(path.lstrip("/"))
            folder.type, folder.mode, (folder.uid, folder.gid) = tarfile.DIRTYPE, 0o755, USER
            archive.addfile(folder)
        for path, content in system.files.items():
            file = tarfile.TarInfo(resolve_in(system.root, path).lstrip("/"))
            file.size = len(content)
            archive.addfile(file, io.BytesIO(content))
        for mount in copied:
            name = resolve_in(system.root, mount.target).lstrip("/")
            add_to_tar(archive, mount.source, name, USER, self._store.stop.check)

    def _ensure(self, kind: str, key: str, make: Callable[[str], object]) -> str:
        tag = f"cudabox/{kind}:{key[:24]}"
        if tag not in self._present:
            with self._store.lock(f"image-{key}"):
                if not self._exists(tag):
                    with self._store.observer.activity(f"making the Docker image {tag}"):
                        make(tag)
            self._present.add(tag)
        return tag

    def _exists(self, tag: str) -> bool:
        with daemon_faults("look for an image"):
            try:
                self._api.inspect_image(tag)
            except docker.errors.NotFound:
                return False
        return True


def _describe(path: Path) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    return f"file {path.read_bytes().hex()}" if path.is_file() else "folder"
