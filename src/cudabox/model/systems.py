"""Find and read the definitions of the base systems, such as images/debian12.yaml."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

DEFAULT_SYSTEM = "debian12"


def images_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    shipped = package / "images"
    return shipped if shipped.is_dir() else package.parents[1] / "images"  # in a checkout


def slim_systems() -> list[str]:
    return sorted(path.stem for path in images_folder().glob("*.yaml"))


@cache
def needs_registry(name: str) -> bool:
    return "image" in system_definition(name)


def system_definition(name: str) -> Any:
    return yaml.safe_load((images_folder() / f"{name}.yaml").read_text())
