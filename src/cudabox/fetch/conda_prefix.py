"""Install conda packages so that they work at the path where a sandbox will mount them."""

import asyncio
import json
import re
from collections.abc import Sequence
from pathlib import Path

from cudabox.fetch.conda import Channel
from cudabox.model.errors import UnavailableError
from cudabox.model.lock import PackageFile
from cudabox.store.store import Store, remove_tree


def install_prefix(
    store: Store,
    channel: Channel,
    label: str,
    packages: Sequence[PackageFile],
    prefix: Path,
    home: str,
) -> dict[str, list[str]]:
    """Install packages for the prefix `home`, running no link script. Return each one's files."""
    import rattler
    from rattler.exceptions import InstallerError

    folders = channel.unpack(label, packages)
    with store.temporary_folder() as cache:
        records = []
        for package, folder in zip(packages, folders, strict=True):
            # rattler finds the package in this stand-in cache, and so downloads nothing.
            file = Path(package.file).name
            (cache / re.sub(r"\.(conda|tar\.bz2)$", "", file)).symlink_to(folder)
            record = rattler.PackageRecord.from_index_json(folder / "info/index.json")
            address = cache.as_uri()
            records.append(rattler.RepoDataRecord(record, file, f"{address}/{file}", address))
        installing = rattler.install(
            records,
            prefix,
            cache_dir=cache,
            platform=rattler.Subdir(channel.subdir),
            execute_link_scripts=False,
            show_progress=False,
            alternative_target_prefix=home,
        )
        try:
            asyncio.run(installing)
        except InstallerError as error:
            detail = " ".join(str(error).split())
            raise UnavailableError(f"cannot install {label}: {detail}") from None
    installed = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    remove_tree(prefix / "conda-meta")  # it holds this machine's paths
    (prefix / "CACHEDIR.TAG").unlink(missing_ok=True)  # backups would leave it out of the cache
    return {metadata["name"]: metadata["files"] for metadata in installed}
