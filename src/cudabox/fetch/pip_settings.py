"""Read the user's pip settings, such as `index-url`, from PIP_* variables and pip.conf files."""

import configparser
import os
import sys
from collections.abc import Iterator

import platformdirs

from cudabox.model.addresses import keep_private
from cudabox.model.errors import NetworkError


class PipUrl(str):
    """Marks a URL that pip would request. pip's `cert` and `trusted-host` apply only to these."""


def pip_setting(name: str) -> str | None:
    underscored = name.replace("-", "_")
    if value := os.environ.get(f"PIP_{underscored.upper()}"):
        return value
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read(_pip_files())
    except (configparser.Error, UnicodeError) as error:
        detail = " ".join(str(error).split())
        keep_private(detail)
        raise NetworkError(f"pip's settings cannot be read ({detail})") from None
    for section in ("download", "install", "global"):
        for option in (name, underscored):
            if found := config.get(section, option, fallback=None):
                return found
    return None


def _pip_files() -> Iterator[str]:
    """Yield pip's configuration files in its own order, in which later files win."""
    explicit = os.environ.get("PIP_CONFIG_FILE")
    if explicit == os.devnull:
        return
    site_folders = platformdirs.site_config_dir("pip", multipath=True).split(":")
    yield from (f"{folder}/pip.conf" for folder in site_folders)
    yield "/etc/pip.conf"
    if not (explicit and os.path.exists(explicit)):
        yield os.path.expanduser("~/.pip/pip.conf")
        yield f"{platformdirs.user_config_dir('pip')}/pip.conf"
    yield f"{sys.prefix}/pip.conf"
    if explicit:
        yield explicit
