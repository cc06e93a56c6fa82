"""Install a recipe's `packages` on a container image, with the image's own apt or dnf.

The first installation takes the newest versions. They are remembered, or pinned by the lock file,
and a later installation must get the very same files.
"""

import os
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cudabox.engine.interface import Engine, System
from cudabox.fetch.download import ca_file
from cudabox.fetch.memos import forget, remember
from cudabox.model.addresses import without_credentials
from cudabox.model.errors import GoneError, NetworkError, UnavailableError
from cudabox.model.images import Reference
from cudabox.model.lock import PackageFile, SystemPackages, packages_from_json, packages_to_json
from cudabox.model.record import Part
from cudabox.model.systems import images_folder
from cudabox.store.store import Store, digest_of
from cudabox.toolchain.packages import part_of

# Seconds for which the chosen versions are kept: finding newer ones takes a whole installation.
_VERSIONS_LIFETIME = 7 * 24 * 3600

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
_UNREACHABLE = re.compile(
    "Temporary failure resolving|Could not (resolve|connect)|Unable to connect|Curl error"
    "|Failed to download metadata"
)
_ABSENT = re.compile(r"was not found|Unable to locate|No match for argument|No package|  404 ")


def with_packages(
    store: Store, engine: Engine, image: Reference, base: System, names: Sequence[str]
) -> tuple[System, Part]:
    """Install these packages on `base`, which is the image, perhaps with other packages already."""
    label = f"{', '.join(names)} for {image.label}"
    question = _memo_key(base.key, names)

    def install(pinned: Sequence[PackageFile] | None) -> tuple[System, Sequence[PackageFile]]:
        def key_of_result() -> str:
            if pinned is not None and (changed := set(_installed(log)) ^ set(pinned)):
                which = ", ".join(sorted({each.name for each in changed}))
                message = f"the image's repositories serve other files than before for {which}"
                raise GoneError(message)
            return _image_key(base.key, _installed(log))

        store.context.require_network(label)
        with (
            store.temporary_folder() as folder,
            store.context.observer.activity(f"installing {label}"),
        ):
            inputs, log = folder / "inputs", folder / "log"
            versions = [f"{package.name} {package.version}" for package in pinned or ()]
            _write_inputs(store, inputs, versions or names)
            system = engine.images.derive(base, _script(), inputs, log, key_of_result)
            if system is None:
                raise _failure(label, store.keep_log(log, digest_of(question)))
            return system, _installed(log)

    def install_newest() -> list[list[Any]]:
        return packages_to_json(install(None)[1])

    def ask() -> SystemPackages:
        listed = remember(store, question, install_newest, what=label, lifetime=_VERSIONS_LIFETIME)
        return SystemPackages(added=packages_from_json(listed))

    added = store.context.pins.answer("systems", _name_in_lock(image, names), ask).added
    key = _image_key(base.key, added)
    try:
        system = (engine.images.derived(key) or install(added)[0]) if added else base
    except GoneError as error:
        forget(store, question)
        error.hint = "run again to take what they have now"
        raise
    return system, part_of(label, key, added)


def installed_key(
    store: Store, engine: Engine, image: Reference, base: str, names: Sequence[str]
) -> str:
    """Return the key of what `with_packages` would give, or "" if that would take a download."""
    if pinned := store.context.pins.pinned("systems", _name_in_lock(image, names)):
        added = pinned.added
    else:
        memo = store.read_json("memos", digest_of(_memo_key(base, names)))
        is_offline = store.context.settings.offline
        if not memo or (time.time() - memo["time"] >= _VERSIONS_LIFETIME and not is_offline):
            return ""
        added = packages_from_json(memo["answer"])
    if not added:
        return base
    return _image_key(base, added) if engine.images.derived(_image_key(base, added)) else ""


def _script() -> str:
    return (images_folder() / "install-packages.sh").read_text()


def _memo_key(base: str, names: Sequence[str]) -> object:
    return ("image packages", base, list(names))


def _name_in_lock(image: Reference, names: Sequence[str]) -> str:
    return f"{image.label}@{image.digest[:19]} with {', '.join(names)}"


def _image_key(base: str, packages: Sequence[PackageFile]) -> str:
    return digest_of(_script(), base, [each.sha256 for each in packages])


def _write_inputs(store: Store, inputs: Path, wanted: Sequence[str]) -> None:
    inputs.mkdir()
    (inputs / "wanted").write_text("".join(f"{line}\n" for line in wanted))
    proxies = {n: os.environ.get(n) or os.environ.get(n.upper()) for n in _PROXY_VARIABLES}
    exports = (f"export {name}={shlex.quote(text)}\n" for name, text in proxies.items() if text)
    (inputs / "environment").write_text("".join(exports))
    if (ca := ca_file(store.context.settings)) and os.path.isfile(ca):
        shutil.copyfile(ca, inputs / "ca.pem")


def _installed(log: Path) -> list[PackageFile]:
    """Parse the lines in which install-packages.sh names each package that it installed."""
    text = log.read_text(errors="replace")
    rows = re.findall(r"(?m)^cudabox installs (\S+) (\S+) (\S+) (\S+) (\d+)$", text)
    return [PackageFile(name, v, file, sha, int(size)) for name, v, file, sha, size in sorted(rows)]


def _failure(label: str, log: Path) -> UnavailableError:
    text = log.read_text(errors="replace")
    lines = text.strip().splitlines() or ["no output"]
    kind: type[UnavailableError]
    if unreachable := next(filter(_UNREACHABLE.search, lines), None):
        kind, reason = NetworkError, unreachable
    else:
        kind = GoneError if _ABSENT.search(text) else UnavailableError
        reason = next((line for line in lines if re.match("E: |Error: ", line)), lines[-1])
    reason = without_credentials(reason.strip())
    return kind(f"could not install {label} ({reason})", hint=f"see {log}")
