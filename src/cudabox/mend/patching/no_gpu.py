"""Patch a setup.py that refuses to build if PyTorch sees no GPU, though a toolkit is enough."""

import ast
import re

from cudabox.mend.patching.dialects import Dialect, parsed_python
from cudabox.mend.patching.python_scripts import split_before, with_import

_HAS_GPU = "torch.cuda.is_available()"
_HAS_TOOLKIT = "CUDA_HOME is not None"
_IMPORT = "from torch.utils.cpp_extension import CUDA_HOME\n"
# Every CUDA from 10 on builds for sm_75, and later GPUs compile its PTX.
_ARCHITECTURE = f"""\
# Without a GPU, PyTorch must be told which one to build for.
if not {_HAS_GPU}:
    os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "7.5+PTX")


"""


def building_without_a_gpu(text: str, dialect: Dialect) -> str:
    """Let the toolkit's presence pass the script's test. With a GPU, it builds as before."""
    if dialect != "python" or (script := parsed_python(text)) is None:
        return text
    tests = [(top, e) for top in script.body for e in map(_refusing_test, ast.walk(top)) if e]
    if not tests:
        return text
    lines = text.split("\n")
    for at in {n for _, test in tests for n in range(test.lineno - 1, test.end_lineno or 0)}:
        # A test that asks for the toolkit as well need only stop asking for the GPU.
        line = re.sub(rf"(?<!not ){re.escape(_HAS_GPU)} and (?=\(?{_HAS_TOOLKIT})", "", lines[at])
        lines[at] = line.replace(_HAS_GPU, f"({_HAS_GPU} or {_HAS_TOOLKIT})")
    before, rest = split_before(tests[0][0], "\n".join(lines))
    if not re.search(r"(?m)^import (.*, *)?torch\b(?!\S* as)", before):
        return text
    has_cuda_home = re.search(r"(?m)^(from .* import .*|)\bCUDA_HOME\b", before)
    before = with_import("os", before) + ("" if has_cuda_home else f"{_IMPORT}\n")
    return before + _ARCHITECTURE + rest


def _refusing_test(node: ast.AST) -> ast.expr | None:
    """Return the condition of a statement that ends the script for want of a GPU."""
    if not (isinstance(node, ast.If | ast.Assert) and _HAS_GPU in ast.unparse(node.test)):
        return None
    branches = [*node.body, *node.orelse] if isinstance(node, ast.If) else [node]
    refuses = any(re.match(r"raise\b|assert\b|(sys\.)?exit\(", ast.unparse(e)) for e in branches)
    return node.test if refuses else None
