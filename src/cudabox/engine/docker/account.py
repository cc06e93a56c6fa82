"""Choose the user ID and the privileges with which a step runs in a Docker container."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_USUAL_MAPPED_IDS = 65536  # a user's range in /etc/subuid
_SUBSTITUTE_ID = 1000
SETPRIV = "/usr/bin/setpriv"


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int
    keeps_ids: bool = False  # whether rootless Podman maps the user to the same numbers inside

    @classmethod
    def of_user(cls, *, is_mapped: bool, keeps_ids: bool) -> "Account":
        """Return the current user's IDs, or substitutes if a user namespace cannot map them."""
        uid, gid = os.getuid(), os.getgid()
        if is_mapped and not keeps_ids:  # such a daemon gets copies of files, so any ID will do
            uid, gid = (each if each < _USUAL_MAPPED_IDS else _SUBSTITUTE_ID for each in (uid, gid))
        return cls(uid, gid, keeps_ids)

    @property
    def ids(self) -> tuple[int, int]:
        return self.uid, self.gid

    @property
    def ids_in_images(self) -> tuple[int, int]:
        """The owner for files in images. Podman cannot map a high id while it makes one."""
        return (0, 0) if self.keeps_ids and max(self.ids) >= _USUAL_MAPPED_IDS else self.ids

    @property
    def user(self) -> str:
        return f"{self.uid}:{self.gid}"

    @property
    def host_options(self) -> dict[str, Any]:
        """The SDK's options for a container with no privileges, and no way to gain any."""
        options = {"read_only": True, "cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
        return options | ({"userns_mode": "keep-id"} if self.keeps_ids else {})

    def with_capability(
        self, name: str, command: Sequence[str]
    ) -> tuple[list[str], str, list[str]]:
        """Return the command, user and capabilities with which `command` has capability `name`.

        Docker makes an added capability effective only for root. So the container starts as root,
        and setpriv switches to the user while keeping that one capability as an ambient one.
        """
        if self.uid == 0:
            return list(command), self.user, [name.upper()]
        become_the_user = [
            *(SETPRIV, f"--reuid={self.uid}", f"--regid={self.gid}", "--clear-groups"),
            *(f"--inh-caps=+{name},-setuid,-setgid,-setpcap", f"--ambient-caps=+{name}"),
            "--bounding-set=-setuid,-setgid,-setpcap",
        ]
        return [*become_the_user, *command], "0:0", [name.upper(), "SETUID", "SETGID", "SETPCAP"]
