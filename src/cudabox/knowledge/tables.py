"""Read the YAML tables in the data folder."""

from functools import cache
from typing import Any

import yaml

from cudabox.knowledge.cuda_index import DATA
from cudabox.recipe.syntax import FAST_LOADER


@cache
def read_table(*names: str, has_numbers: bool = False) -> Any:
    """Return these files as one table. Unless it `has_numbers`, each of its values is text."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader) if has_numbers else FAST_LOADER
    return yaml.load(b"".join((DATA / f"{name}.yaml").read_bytes() for name in names), loader)
