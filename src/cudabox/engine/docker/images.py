"""Build Docker images from systems. Files go through the API, so the daemon may be remote.

A root folder becomes a "base" image. A "sandbox" image adds a layer of files, links and mounts.
"""

import io
import json
import os
import re
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import IO

from docker.errors import APIError
from docker.utils import parse_repository_tag

from cudabox.engine.docker.daemon import RUN_LABEL, Daemon
from cudabox.engine.docker.ledger import CACHE_LABEL, Ledger
from cudabox.engine.interface import DaemonImage, Mount, System
from cudabox.engine.view import WRITABLE
from cudabox.engine.wrapper import install_command
from cudabox.model.environment import WORK
from cudabox.model.errors import EngineError
from cudabox.store.archives import add_to_tar
from cudabox.store.layers import resolve_in
from cudabox.store.store import digest_of, state_of

Owner = tuple[int, int]
ROOT = (0, 0)
_Fill = Callable[[tarfile.TarFile], None]


class Images:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._api = daemon.api
        self._owner = daemon.account.ids_in_images
        self._store = daemon.store
        self._known_tags: set[str] = set()
        self._state_of = cache(state_of)
        self.ledger = Ledger(daemon)

    def of_system(
        self, system: System, copied: Sequence[Mount] = (), *, emptied: Sequence[str] = ()
    ) -> str:
        """Return an image of the root with its files, and with copies of some mounts.

        The folders in `emptied` are left empty in the image, so the container must bind them.
        """
        if isinstance(system.root, DaemonImage):
            base = system.root.name
        else:
            key = digest_of(system.key, emptied) if emptied else system.key
            base = self._ensure("base", key, partial(self._import, system.root, emptied=emptied))

        def add_layer(tag: str) -> None:
            fill = partial(self._fill_layer, system=system, copied=copied)
            with (
                self._daemon.container(base, ["/bin/true"], host={}) as container,
                self._archive(fill, "make an image") as layer,
            ):
                self._api.put_archive(container, "/", layer)
                self.commit(container, tag)

        # A mount with no content key is identified by the present state of its files.
        keyed = tuple(replace(each, key=each.key or self._state_of(each.source)) for each in copied)
        key = digest_of(replace(system, mounts=keyed).identity, self._owner, *emptied)
        return self._ensure("sandbox", key, add_layer)

    def tag(self, kind: str, key: str) -> str:
        return f"cudabox/{kind}:{self.ledger.cache_id}-{key[:24]}"

    def commit(self, container: str, tag: str) -> None:
        labels = {RUN_LABEL: "", CACHE_LABEL: self.ledger.cache_id}  # the image outlasts the run
        with self._daemon.faults("make an image"):
            self._api.commit(container, *tag.split(":"), conf={"Labels": labels})
        self.ledger.claim(tag)
        self._store.has_grown = True

    def send(self, container: str, folder: Path, target: str, owner: Owner = ROOT) -> None:
        with self._archive(self._folder_filler(folder, owner), "receive files") as data:
            self._api.put_archive(container, target, data)

    @contextmanager
    def installer(
        self, image: str, script: str, inputs: Path, network: str = "none"
    ) -> Iterator[str]:
        """Yield a container that will run a script as root, with a copy of `inputs` at /inputs."""
        host = {"network_mode": network, "mounts": [{"Type": "volume", "Target": "/inputs"}]}
        command = install_command(script)
        with self._daemon.container(image, command, host=host, user="0") as container:
            self.send(container, inputs, "/inputs")
            yield container

    def publish(self, system: System, variables: Mapping[str, str], name: str) -> str:
        """Make an ordinary image of one layer, which is the user's and needs no cache."""
        repository, tag = parse_repository_tag(name)
        changes = [f"ENV {key}={_dockerfile_quoted(text)}" for key, text in variables.items()]
        changes += [f"WORKDIR {WORK}", 'CMD ["/bin/bash"]']
        image = self.of_system(system, system.mounts)
        with (
            self._store.context.observer.activity(f"making the Docker image {name}"),
            self._daemon.container(image, ["/bin/true"], host={}) as container,
            self._daemon.faults("make an image"),
        ):
            files, full_name = self._api.export(container), f"{repository}:{tag or 'latest'}"
            send = partial(self._api.import_image_from_data, files, full_name, changes=changes)
            return _imported_id(self._daemon.stop.call(send))

    def of_skeleton(self, skeleton: Path) -> str:
        """Return an image of the tree of mount points into which `os: host` binds the host."""
        paths = sorted(skeleton.rglob("*"))
        key = digest_of([(str(path.relative_to(skeleton)), _content_key(path)) for path in paths])
        return self._ensure("host", key, partial(self._import, skeleton))

    @contextmanager
    def imported_for_now(
        self, root: Path, emptied: Sequence[str] = (), owner: Owner = ROOT
    ) -> Iterator[str]:
        image = self._import(root, None, emptied, owner)
        try:
            yield image
        finally:
            with suppress(APIError, OSError):
                self._api.remove_image(image)

    def _import(
        self, root: Path, tag: str | None, emptied: Sequence[str] = (), owner: Owner = ROOT
    ) -> str:
        """Make an image of a folder, and return its id."""
        self._store.seals.require([root])  # raises if the cached folder was removed or replaced
        labels = [f'LABEL {CACHE_LABEL}="{self.ledger.cache_id}"']
        if not tag:
            labels.append(f'LABEL {RUN_LABEL}="{self._store.run_id}"')
        with self._archive(self._folder_filler(root, owner, emptied), "import an image") as data:
            # The tag goes with the repository's name: Podman before 4.5.1 ignores one given apart.
            return _imported_id(self._api.import_image_from_data(data, tag, changes=labels))

    def _folder_filler(self, folder: Path, owner: Owner, emptied: Sequence[str] = ()) -> _Fill:
        return lambda tar: add_to_tar(tar, folder, ".", owner, self._daemon.stop.check, emptied)

    @contextmanager
    def _archive(self, fill: _Fill, doing: str) -> Iterator[IO[bytes]]:
        """Yield a filled tar file, for a request that is `doing` something with it."""
        with self._store.temporary_folder() as folder, (folder / "archive").open("w+b") as file:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
                fill(archive)
            file.seek(0)
            with self._daemon.faults(doing):
                yield file

    def _fill_layer(
        self, archive: tarfile.TarFile, system: System, copied: Sequence[Mount]
    ) -> None:
        for path in (*WRITABLE, *system.places):  # a new volume takes its owner from the image
            folder = tarfile.TarInfo(path.lstrip("/"))
            folder.type, folder.mode, (folder.uid, folder.gid) = tarfile.DIRTYPE, 0o755, self._owner
            archive.addfile(folder)
        for path, content in system.files.items():
            file = tarfile.TarInfo(_name_in_tar(system, path))
            file.size = len(content)
            archive.addfile(file, io.BytesIO(content))
        for path, target in system.links.items():
            link = tarfile.TarInfo(_name_in_tar(system, path))
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        self._store.seals.require(mount.source for mount in copied)
        for mount in copied:
            name = _name_in_tar(system, mount.target)
            add_to_tar(archive, mount.source, name, self._owner, self._daemon.stop.check)

    def _ensure(self, kind: str, key: str, make: Callable[[str], object]) -> str:
        """Return the tag for this content, after calling `make(tag)` if the daemon lacks it."""
        tag = self.tag(kind, key)
        if tag not in self._known_tags:
            with self._store.lock(f"image-{key}"):
                if self._daemon.inspect_image(tag) is None:
                    doing = f"making a {self._daemon.product} image of the {kind}"
                    with self._store.context.observer.activity(doing):
                        make(tag)
            self.ledger.claim(tag)
            self._known_tags.add(tag)
        return tag


def _name_in_tar(system: System, path: str) -> str:
    return (resolve_in(system.root, path) if isinstance(system.root, Path) else path).lstrip("/")


def _dockerfile_quoted(text: str) -> str:
    return '"' + re.sub(r'["$\\]', r"\\\g<0>", text.replace("\n", " ")) + '"'


def _imported_id(answer: str) -> str:
    """Return an imported image's id. The daemon reports a failure in the body of a 200."""
    last = json.loads(answer.strip().splitlines()[-1])
    if "errorDetail" in last:
        raise EngineError(f"Docker could not import an image: {last['errorDetail']['message']}")
    return str(last["status"])


def _content_key(path: Path) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    return f"file {path.read_bytes().hex()}" if path.is_file() else "folder"
