"""Keep the `default` login of ~/.netrc from git, whose libcurl would send it to any host."""

import os
import re
from pathlib import Path

from cudabox.store.store import Store

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#.*|\S+')
_TAKES_A_VALUE = ("machine", "login", "password", "account")


def without_default_login(store: Store) -> dict[str, str]:
    """Return variables that give git a HOME of symlinks, whose .netrc lacks that login."""
    home = Path.home()
    file = Path(os.environ.get("NETRC") or home / ".netrc")
    texts = {path: _read(path) for path in (file, home / ".netrc")}
    if all(text == _named_entries(text) for text in texts.values()):
        return {}
    new_home = store.new_folder()
    for name in set(os.listdir(home)) - {".netrc", "_netrc"}:
        (new_home / name).symlink_to(home / name)
    (new_home / ".netrc").touch(0o600)
    (new_home / ".netrc").write_bytes(os.fsencode(_named_entries(texts[file])))
    return {"HOME": str(new_home), "NETRC": str(new_home / ".netrc")}


def _read(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def _named_entries(text: str) -> str:
    """Return a .netrc's text up to `default`, which the format puts after every `machine`."""
    is_value = False  # "default" may also be a password, say
    for token in _TOKEN.finditer(text):
        if token[0].lower() == "default" and not is_value:
            return text[: token.start()]
        is_value = not is_value and token[0].lower() in _TAKES_A_VALUE
    return text
