"""The traits of built-in diagnosis rules, which other code tests instead of the rules' names.

A rule lists its `traits` in data/rules. A user's rule inherits those of the rule that it replaces.
"""

from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cudabox.knowledge.cuda_index import DATA
from cudabox.model.record import Diagnosis
from cudabox.recipe.syntax import FAST_LOADER

RULES = DATA / "rules"
BUILT_IN_KEYS = ("traits", "twin")


class Trait(Enum):
    NEEDS_GPU = "needs-gpu"  # the driver, or a kernel that really ran, was involved
    SAME_WITHOUT_GPU = "same-without-gpu"  # it fails at run time, but a GPU makes no difference
    BARE_CRASH = "bare-crash"  # the log shows only that the program crashed
    REASON_FOLLOWS = "reason-follows"  # a later line may give a more specific reason
    ANY_COMPILE_ERROR = "any-compile-error"  # the catch-all for compile errors
    TOLD_BY_ITS_WORDS = "told-by-its-words"  # two such failures differ only in their message
    HIDDEN_BY_OTHER_COMPILERS = "hidden-by-other-compilers"  # another would only overlook the bug
    NAMES_THE_NVCC = "names-the-nvcc"  # the error has the path at which nvcc was expected
    ABSENCE = "absence"  # a header, library or program is not there
    LACKS_LIBRARY_TO_LOAD = "lacks-library-to-load"
    LACKS_LIBRARY_TO_LINK = "lacks-library-to-link"
    LACKS_PROGRAM = "lacks-program"
    LACKS_GPU = "lacks-gpu"
    LACKS_HOST_COMPILER = "lacks-host-compiler"
    LACKS_NEWER_LIBSTDCXX = "lacks-newer-libstdcxx"
    LACKS_TMPDIR = "lacks-tmpdir"
    LACKS_NVCC = "lacks-nvcc"


def built_in_files() -> list[Path]:
    """Return the rule files in name order, which puts specific rules before general ones."""
    return sorted(RULES.glob("*.yaml"))


@cache
def composed(path: Path) -> Any:
    """Return a rule file as YAML nodes, which carry line numbers for error messages."""
    return yaml.compose(path.read_bytes(), FAST_LOADER)


@cache
def _built_in_rules() -> dict[str, dict[str, str]]:
    rules = {}
    for file in built_in_files():
        sections = {key.value: node for key, node in composed(file).value}
        for node in sections["rules"].value:
            rule = {key.value: value.value for key, value in node.value}
            rules[rule["name"]] = rule
    return rules


def has_trait(diagnosis: Diagnosis | None, trait: Trait) -> bool:
    return diagnosis is not None and rule_has(diagnosis.rule, trait)


def rule_has(rule: str, trait: Trait) -> bool:
    return trait.value in _built_in_rules().get(rule, {}).get("traits", "").split()


def family_of(diagnosis: Diagnosis) -> str:
    """Return the rule's name, or that of its `twin`, which matches another wording of the error."""
    return _built_in_rules().get(diagnosis.rule, {}).get("twin", diagnosis.rule)
