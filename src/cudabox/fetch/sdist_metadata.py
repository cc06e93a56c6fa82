"""What a source distribution needs, as far as its files say so. Nothing of it runs here."""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

import tomli

from cudabox.model.errors import UnavailableError

_WANTED = re.compile(r"[^/]+/(PKG-INFO|pyproject\.toml|(?:src/)?[^/]+\.egg-info/requires\.txt)")
_MOST_BYTES = 4 << 20


def sdist_metadata(archive: Path, file: str) -> str:
    """Return metadata like a wheel's, with the build's requirements as `Requires-Build`.

    It is built among the cell's other packages, as an extension of PyTorch must be.
    """
    texts: dict[str, str] = {}
    try:
        with tarfile.open(archive) as members:
            for each in members:
                if each.isfile() and _WANTED.fullmatch(each.name):
                    content = members.extractfile(each)
                    text = content.read(_MOST_BYTES) if content else b""
                    texts[each.name.rpartition("/")[2]] = text.decode(errors="replace")
        settings = tomli.loads(texts.get("pyproject.toml", ""))
        needs = [*map(str, settings.get("build-system", {}).get("requires", ()))]
    except (tarfile.TarError, EOFError, OSError, ValueError, TypeError, AttributeError):
        raise UnavailableError(f"{file} is not a source distribution") from None
    fields = [("Requires-Build", each) for each in needs]
    fields += [("Requires-Dist", e) for e in _of_older_setuptools(texts.get("requires.txt", ""))]
    lines = (f"{name}: {' '.join(text.split())}\n" for name, text in fields)
    return "".join(lines) + texts.get("PKG-INFO", "")


def _of_older_setuptools(text: str) -> Iterator[str]:
    """A heading such as `[socks:python_version<"3.8"]` names an extra, a condition or both."""
    conditions: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            conditions = [
                *([f'extra == "{extra}"'] * bool(extra)),
                *([f"({marker})"] * bool(marker)),
            ]
        else:
            yield f"{line}; {' and '.join(conditions)}" if conditions else line
