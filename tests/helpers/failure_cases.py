"""Small programs that each fail for one reason. Their `kinds` are model-labelled.

`reported` are modelled on public bug reports. `further` were written apart from the rules,
and `to-fix` apart from the search for fixes.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

CASES = Path(__file__).parents[1] / "cases"
STEPS = [{"run": "sh build.sh"}, {"run": "if [ -f run.sh ]; then sh run.sh; fi"}]


@dataclass(frozen=True)
class Case:
    folder: Path
    kinds: list
    toolchain: dict | None  # None if no sandbox has what it needs
    fields: dict

    @property
    def name(self):
        return f"{self.folder.parent.name}-{self.folder.name}"

    @property
    def is_fixable(self):
        """By a flag, a variable or a version. None where nobody has looked."""
        return isinstance(self.fields["fix"], dict) if "fix" in self.fields else None

    @property
    def recipe(self):
        keys = {key: value for key, value in self.toolchain.items() if key != "cuda"}
        matrix = {"cuda": self.toolchain["cuda"]}
        return keys | {"source": str(self.folder), "matrix": matrix, "steps": STEPS}

    @property
    def recipe_with_older_toolkit(self):
        cuda = self.toolchain["cuda"]
        older = "12.9" if str(cuda) >= "13" else "12.1"
        return self.recipe | {"matrix": {"cuda": list(dict.fromkeys([cuda, older]))}}


def _toolchain(fields):
    if "toolchain" in fields:
        return fields["toolchain"]
    failing = fields["fails_on"]
    keys = {"cuda": failing["cuda"], "gcc": failing.get("gcc", "12").split(".")[0]}
    if "tools" in fields:
        keys["tools"] = fields["tools"]
    for need in fields["needs"]:
        if need == "cmake":
            keys["packages"] = ["cmake"]
        elif need in ("cupti", "nvrtc", "nvtx"):
            keys["components"] = [need]
        elif other := re.fullmatch(r"second toolkit (\S+) at \$(\w+)", need):
            keys["extra-toolkits"] = {other[2]: other[1]}
        elif need == "glibc 2.41 headers":
            keys |= {"os": "debian13", "gcc": "14"}
        elif need.startswith("system libstdc++"):
            keys["components"] = ["system-libstdcxx"]
        elif "sysroot" in need:
            return None
    return keys


def all_cases(sets=("further", "reported")):
    described = [
        (path.parent, yaml.safe_load(path.read_text()))
        for path in sorted(CASES.glob("*/*/case.yaml"))
        if path.parent.parent.name in sets
    ]
    return [Case(folder, f["kinds"], _toolchain(f), f) for folder, f in described]


def recipes():
    """For each set of top-level keys, a recipe whose rows are the cases that share it."""
    by_keys = {}
    for case in (each for each in all_cases() if each.toolchain):
        row = {k: v for k, v in case.toolchain.items() if k in ("cuda", "gcc", "clang", "os")}
        keys = json.dumps({k: v for k, v in case.toolchain.items() if k not in row}, sort_keys=True)
        by_keys.setdefault(keys, {})[case.name] = row | {"source": str(case.folder)}
    return [
        json.loads(keys) | {"matrix": {"rows": rows}, "steps": STEPS}
        for keys, rows in by_keys.items()
    ]
