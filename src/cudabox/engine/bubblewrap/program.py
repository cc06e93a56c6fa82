"""Find bubblewrap, this machine's or else conda-forge's, and learn whether it works here."""

import subprocess
from pathlib import Path
from typing import Any

from cudabox.engine.programs import OLDEST, find_program
from cudabox.fetch import conda
from cudabox.fetch.memos import remember
from cudabox.model.errors import EngineError, NoSuchEngineError
from cudabox.model.lock import packages_from_json, packages_to_json
from cudabox.store.store import Store, digest_of

_MAX_ATTEMPTS = 3
_GENERAL_REMEDY = (
    "it needs user namespaces, which containers and some systems turn off; "
    "or use Docker, or on a cluster --engine apptainer"
)
# For each setting of the kernel: the value that blocks bwrap, what that means, and the remedy.
_BLOCKING_SETTINGS = {
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor restricts user namespaces",
        "give bwrap a profile with `userns` or set kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    "kernel/unprivileged_userns_clone": (
        "0",
        "only root may make user namespaces",
        "set kernel.unprivileged_userns_clone=1",
    ),
    "user/max_user_namespaces": ("0", "user namespaces are off", "raise user.max_user_namespaces"),
}


def find_bwrap(store: Store) -> str:
    return find_program("bwrap", lambda: bwrap_from_conda(store))


def try_bwrap(program: str) -> None:
    # Unsharing can succeed where mapping ids or mounting does not, so try all of it.
    trial = [program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    for _ in range(_MAX_ATTEMPTS):
        answer = subprocess.run([*trial, "/bin/sh", "-c", ":"], capture_output=True, text=True)
        # Retry only this race: some mount of the host may go away while / is being bound.
        if "Unable to apply mount flags" not in answer.stderr:
            break
    if answer.returncode != 0:
        remedies = "; ".join(f"{what}: {remedy}" for what, remedy in namespace_limits())
        message = f"bubblewrap does not work here ({answer.stderr.strip()})"
        raise EngineError(message, hint=remedies or _GENERAL_REMEDY)


def namespace_limits(settings: Path = Path("/proc/sys")) -> list[tuple[str, str]]:
    """Return the kernel's settings that forbid user namespaces, each with its remedy."""
    return [
        (what, f"use Docker or Apptainer, or have an administrator {remedy}")
        for name, (value, what, remedy) in _BLOCKING_SETTINGS.items()
        if (settings / name).exists() and (settings / name).read_text().strip() == value
    ]


def bwrap_from_conda(store: Store) -> str:
    channel = conda.Channel(store)

    def solve() -> list[Any]:
        try:
            packages = channel.solve([f"bubblewrap >={OLDEST['bwrap']}"])
        except ImportError:
            message = "there is no py-rattler to fetch conda-forge's bwrap"
            raise NoSuchEngineError(message, hint="install py-rattler") from None
        needed = [package for package in packages if package.name in ("bubblewrap", "libcap")]
        return packages_to_json(needed)

    solution = remember(store, ("bwrap", channel.name), solve, what="bubblewrap")
    packages = packages_from_json(solution)

    def build(folder: Path) -> None:
        for unpacked in channel.unpack("bubblewrap", packages):
            conda.link_files(unpacked, folder)

    key = digest_of([package.sha256 for package in packages])
    return str(store.ensure("programs", key, build) / "bin/bwrap")
