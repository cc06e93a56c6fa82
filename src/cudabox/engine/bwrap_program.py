"""Find a bubblewrap that works here: this machine's, or else conda-forge's."""

import re
import shutil
import subprocess
from pathlib import Path

from cudabox.model.errors import EngineError
from cudabox.store import conda
from cudabox.store.store import Store, digest_of

OLDEST = (0, 4)  # the first with --json-status-fd


def find_bwrap(store: Store) -> str:
    program = shutil.which("bwrap")
    if program is None or _version(program) < OLDEST:
        program = _from_conda(store)
    # Unsharing can succeed where mapping ids or mounting does not, so try all of it.
    trial = [program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    answer = subprocess.run(
        [*trial, "/bin/sh", "-c", ":"], capture_output=True, text=True, check=False
    )
    if answer.returncode != 0:
        raise EngineError(f"bubblewrap does not work here ({answer.stderr.strip()})", hint=remedy())
    return program


def remedy() -> str:
    restriction = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    if restriction.exists() and restriction.read_text().strip() == "1":
        return (
            "AppArmor restricts user namespaces: use Docker, or have an administrator give bwrap "
            "a profile with `userns` or set kernel.apparmor_restrict_unprivileged_userns=0"
        )
    return "it needs user namespaces, which containers and some systems turn off; or use Docker"


def _version(program: str) -> tuple[int, ...]:
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    except OSError:
        return ()
    return tuple(map(int, re.findall(r"\d+", answer.stdout)))


def _from_conda(store: Store) -> str:
    channel = conda.Channel(store)

    def solve() -> object:
        packages = channel.solve([f"bubblewrap >={OLDEST[0]}.{OLDEST[1]}"])
        return conda.to_json([each for each in packages if each.name in ("bubblewrap", "libcap")])

    packages = conda.from_json(store.remember(("bwrap", channel.name), solve, what="bubblewrap"))

    def build(folder: Path) -> None:
        for unpacked in channel.unpack("bubblewrap", packages):
            conda.link_files(unpacked, folder)

    key = digest_of([package.sha256 for package in packages])
    return str(store.ensure("programs", key, build) / "bin/bwrap")
