"""Install packages into a system's root folder, by a script that runs in a Docker container."""

from collections.abc import Sequence
from pathlib import Path

from cudabox.engine.docker.daemon import Daemon
from cudabox.engine.docker.system_views import Contents, SystemViews, bind_option
from cudabox.engine.interface import Mount
from cudabox.engine.seccomp import as_if_root
from cudabox.engine.wrapper import install_command
from cudabox.store.archives import unpack_tar

# Packages mostly fill these folders. /etc is not bound, as the daemon mounts its own files there.
_BOUND = ("usr", "var")


def install(views: SystemViews, root: Path, script: str, inputs: Path, log: Path) -> int:
    """Run the script on `root` in place if the daemon sees the cache, and else on a copy."""
    daemon, images, account = views.daemon, views.images, views.daemon.account
    (root / "inputs").mkdir(exist_ok=True)
    if not daemon.maps_users:  # in a user namespace, the files would get another owner
        binds = [Mount(root / name, f"/{name}") for name in _BOUND]
        with images.imported_for_now(root, _BOUND, account.ids) as image:
            if views.sees(daemon.store.root, lambda: Contents(image, binds)):
                # Run as the user, who must own the cache's files, and fake root's ID and chown.
                mounts = [bind_option(bind.source, bind.target, read_only=False) for bind in binds]
                mounts.append(bind_option(inputs, "/inputs"))
                host = {**account.host_options, "read_only": False, "mounts": mounts}
                # DAC_OVERRIDE lets packages add folders to /, which always belongs to root.
                command = as_if_root(install_command(script))
                command, user, host["cap_add"] = account.with_capability("dac_override", command)
                with daemon.container(image, command, host=host, user=user) as container:
                    return _execute(daemon, container, root, log, bound=_BOUND)
    with (
        images.imported_for_now(root) as image,
        images.installer(image, script, inputs) as container,
    ):
        return _execute(daemon, container, root, log, bound=())


def _execute(daemon: Daemon, container: str, root: Path, log: Path, bound: Sequence[str]) -> int:
    """Run the container. On success, export its files over `root`, except the `bound` folders."""
    with log.open("wb") as output:
        if code := daemon.execute(container, output).code:
            return code
    with daemon.store.temporary_folder() as folder, (folder / "root.tar").open("w+b") as file:
        with daemon.faults("export a container"):
            for chunk in daemon.api.export(container):
                daemon.stop.check()
                file.write(chunk)
        for path in list(root.iterdir()):
            if path.name not in bound:
                daemon.store.discard(path)
        file.seek(0)
        unpack_tar(file, root, daemon.stop.check)
    (root / ".dockerenv").unlink(missing_ok=True)
    return 0
