"""Add imports and top-level statements to a setup.py."""

import ast
import re

from cudabox.mend.patching.dialects import statements

# The modules that a guard from build_guards.py may need, each with a regex for that guard's code.
_USES = {
    "torch": r'\.cuda or 0\)|if torch\.__version__ < "',
    "subprocess": r'", subprocess\.getoutput\(',
    "re": r'", subprocess\.getoutput\(',
    "os": r'2>&1"\) == 0',
}


def split_before(statement: ast.stmt, text: str) -> tuple[str, str]:
    """Split a script in two, before the first line of a statement or of its decorators."""
    first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])
    rest = text.split("\n", first - 1)[-1]
    return text.removesuffix(rest), rest


def with_imports(text: str) -> str:
    """Import the modules that the guards in a setup.py use."""
    for module, use in _USES.items():
        text = with_import(module, text) if re.search(use, text) else text
    return text


def with_import(module: str, text: str) -> str:
    """Import a module, unless that is done already. `torch` goes before its submodules."""
    before_use = re.split(_USES[module], text)[0]
    if re.search(rf"(?m)^import (.*, *)?{module}\b(?!\S* as)", before_use):
        return text
    first = r"(import|from) torch\b" if module == "torch" else r"import |from (?!__)"
    at = next((e.start() for e in statements(text, "python") if re.match(first, e[0])), 0)
    return f"{text[:at]}import {module}\n{text[at:]}"
