"""For `cudabox init`: add PyTorch to a draft, and draft extensions that are compiled at run time.

Such a just-in-time (jit) extension is built by a script's call of `cpp_extension.load`.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from cudabox.model.environment import WORK
from cudabox.project.draft import DraftStep, RecipeDraft, Start, as_path
from cudabox.project.files import ProjectFiles

# Every CUDA from 11.1 on builds for it, and later GPUs compile its PTX.
_ARCHITECTURE_LIST = "8.0+PTX"
# PyTorch's headers for CUDA include those of cuBLAS, cuSPARSE and cuSOLVER.
_NEEDS_LIBRARIES = re.compile(r"(ATen/(native/)?(cuda|cudnn)|THC)/")
_LOADS_CUDA = re.compile(r"(?s)cpp_extension\b.*\bload(_inline)?\(")
_RUN_UNTIL_LOADED = """\
import os, runpy, sys
from torch.utils import cpp_extension
def exiting(load):
    return lambda *args, **options: (load(*args, **options), sys.exit())
cpp_extension.load = exiting(cpp_extension.load)
cpp_extension.load_inline = exiting(cpp_extension.load_inline)
del sys.argv[0]
sys.path.append(os.path.dirname(sys.argv[0]))"""


def add_pytorch(project: ProjectFiles, draft: RecipeDraft, releases: str = "") -> None:
    """Add what any build against PyTorch needs. `releases` is a specifier such as ">=2.4"."""
    draft.pytorch = releases
    draft.pip += [each for each in ("ninja", "numpy") if each not in draft.pip]
    draft.env |= {"TORCH_CUDA_ARCH_LIST": _ARCHITECTURE_LIST, "MAX_JOBS": "$JOBS"}
    if any(_NEEDS_LIBRARIES.match(path) for path, _ in project.foreign_includes(draft.code)):
        draft.components += ["cublas", "cusolver", "cusparse"]


def jit_files(project: ProjectFiles, top: str) -> list[str]:
    script = project.script(top)
    return [top] if _LOADS_CUDA.search(script) and re.search(r"\.cu\b|cuda_sources", script) else []


def jit_drafts(project: ProjectFiles, start: Start) -> Iterator[RecipeDraft]:
    draft = replace(start.new_draft(), found=f"the PyTorch extension that {start.top} loads")
    # Run the script from the project's root if it names a .cu file by its path from there.
    if any(map(project.file_at, re.findall(r"[\w./-]+\.cu\b", project.script(start.top)))):
        draft.directory = ""
    draft.code = project.code_under(draft.directory)
    add_pytorch(project, draft)
    draft.env["TORCH_EXTENSIONS_DIR"] = "/work/.extensions"
    script = as_path(posixpath.relpath(start.top, draft.directory or "."))
    run = ['runpy.run_path(sys.argv[0], run_name="__main__")']
    if re.search(r"(?m)^\s*from \.", project.script(start.top)):  # relative imports need a package
        module = start.top.removesuffix(".py").replace("/", ".")
        run = [f"sys.path.append({WORK!r})", f"runpy.run_module({module!r}, run_name='__main__')"]
    commands = [f"python - {script} <<'END'", *_RUN_UNTIL_LOADED.split("\n"), *run, "END"]
    why = "The script runs until its first extension is built, since the rest may need a GPU."
    draft.steps.append(DraftStep("build", commands, why, compiles_cuda=True))
    yield draft
