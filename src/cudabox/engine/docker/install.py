"""Change a system's folder by a script that runs in a container."""

from collections.abc import Sequence
from pathlib import Path

from cudabox.engine.as_if_root import as_if_root
from cudabox.engine.docker.account import Account
from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.images import Images
from cudabox.engine.docker.system_views import Contents, SystemViews, bind_option
from cudabox.engine.interface import INSTALL_VARIABLES, Mount, command_line
from cudabox.store.archives import unpack_tar

# The folders that packages fill. The daemon has files of its own for /etc.
_BOUND = ("usr", "var")


class Installation:
    def __init__(self, daemon: Daemon, images: Images, root: Path, inputs: Path, log: Path) -> None:
        self._daemon = daemon
        self._images = images
        self._root = root
        self._inputs = inputs
        self._log = log

    def run(self, script: str, views: SystemViews) -> int:
        (self._root / "inputs").mkdir(exist_ok=True)
        command = command_line(script, INSTALL_VARIABLES, "/")
        account = Account.on(self._daemon)
        if not self._daemon.maps_users:
            binds = [Mount(self._root / name, f"/{name}") for name in _BOUND]
            with self._images.imported_for_now(
                self._root, emptied=_BOUND, owner=account.ids
            ) as image:
                if views.sees(self._daemon.store.root, lambda: Contents(image, binds)):
                    return self._in_place(image, binds, account, command)
        return self._on_a_copy(command)

    def _in_place(
        self, image: str, binds: Sequence[Mount], account: Account, command: Sequence[str]
    ) -> int:
        """Run the script as the user, so that the files it leaves in the cache are the user's.

        Changes of owner are ignored, as on the other engines.
        """
        mounts = [bind_option(each.source, each.target, read_only=False) for each in binds]
        mounts.append(bind_option(self._inputs, "/inputs"))
        host = {**account.host_options, "read_only": False, "mounts": mounts}
        # A container's / is always root's, and packages add folders to it.
        command, user, host["cap_add"] = account.with_capability(
            "dac_override", as_if_root(command)
        )
        with self._daemon.container(image, command, host=host, user=user) as container:
            return self._execute(container, kept=_BOUND)

    def _on_a_copy(self, command: Sequence[str]) -> int:
        host = {"mounts": [{"Type": "volume", "Target": "/inputs"}]}
        with (
            self._images.imported_for_now(self._root) as image,
            self._daemon.container(image, command, host=host) as container,
        ):
            self._images.send(container, self._inputs, "/inputs", (0, 0))
            return self._execute(container, kept=())

    def _execute(self, container: str, kept: Sequence[str]) -> int:
        """After a success, the container's files replace all of the root but the `kept` folders."""
        store = self._daemon.store
        with self._log.open("wb") as output:
            if code := self._daemon.execute(container, output).code:
                return code
        with store.temporary_folder() as folder, (folder / "root.tar").open("w+b") as file:
            with self._daemon.faults("export a container"):
                for chunk in self._daemon.api.export(container):
                    store.context.stop.check()
                    file.write(chunk)
            for path in list(self._root.iterdir()):
                if path.name not in kept:
                    store.discard(path)
            file.seek(0)
            unpack_tar(file, self._root, store.context.stop.check)
        (self._root / ".dockerenv").unlink(missing_ok=True)
        return 0
