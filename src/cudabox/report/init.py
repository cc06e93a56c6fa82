"""A first recipe's text, with its comments, and what the command prints."""

import shlex
import textwrap
from collections.abc import Iterator

from rich.console import Console

from cudabox.commands.init import FirstRecipe
from cudabox.project.draft import DraftStep
from cudabox.recipe.writer import Fields, to_yaml
from cudabox.report.console import field, prose_field, say, styled
from cudabox.report.text import printable

_WIDTH = 96
_GPU_TIMEOUT = "10m"
_VARIABLES = {
    "CPATH": "the host compiler does not know the toolkit's headers",
    "LIBRARY_PATH": "the linker does not know the toolkit's libraries, nor the stub for -lcuda",
    "LD_LIBRARY_PATH": "the loader does not know the toolkit's libraries",
    "TORCH_CUDA_ARCH_LIST": "a build has no GPU to take the architecture from",
    "CUDAARCHS": "a build has no GPU to take the architecture from",
    "MAX_JOBS": "or PyTorch starts more compilers than the memory holds",
}


def recipe_text(recipe: FirstRecipe) -> str:
    draft = recipe.draft
    folder = recipe.source if recipe.source != "." else None
    head: Fields = {
        "name": printable(recipe.name),
        "source": {"path": recipe.source, "history": True} if draft.has_history else folder,
        "components": draft.components,
        "packages": draft.packages,
        "tools": draft.tools,
        "pip": draft.pip,
    }
    blocks = [
        _comment(f"A first recipe for {draft.found}. `cudabox schema` lists every key.")
        + "".join(map(_comment, draft.notes))
        + to_yaml({key: each for key, each in head.items() if each})
    ]
    if draft.env:
        lines = (
            f"  {to_yaml({name: text}).rstrip()}  # {_VARIABLES.get(name, 'the build reads it')}\n"
            for name, text in draft.env.items()
        )
        blocks.append("env:\n" + "".join(lines))
    more = "`cuda: all` tries every version. More axes: `gcc: [11, 13]`, or any variable."
    axes: Fields = {"cuda": list(recipe.versions)}
    if recipe.pytorch:
        more = "More axes: `gcc: [11, 13]`, or any variable."
        rows = {f"cuda-{c}": {"cuda": c, "torch": torch} for c, torch in recipe.pytorch.items()}
        axes = {"rows": rows}
    axis = _comment(recipe.why_versions, 2) + _indent(to_yaml(axes))
    blocks.append(f"{_comment(more)}matrix:\n{axis}")
    blocks.append("steps:\n" + "".join(_step(each, draft.directory) for each in draft.steps))
    return "\n".join(blocks)


def _comment(text: str, depth: int = 0) -> str:
    lines = textwrap.wrap(printable(text), _WIDTH - depth, break_on_hyphens=False)
    return "".join(f"{' ' * depth}# {line}\n" for line in lines)


def _indent(text: str, lead: str = "  ") -> str:
    return "".join(f"{lead}{line}\n" for line in text.rstrip("\n").split("\n"))


def _step(step: DraftStep, directory: str) -> str:
    fields: Fields = {
        "name": step.name,
        "dir": directory.replace("$", "$$"),
        "run": "\n".join(step.commands) + ("\n" if len(step.commands) > 1 else ""),
        "check": step.compiles_cuda and {"compiles-cuda": True},
        "network": step.network and "fetch",
        "gpu": step.gpu,
        "timeout": step.gpu and _GPU_TIMEOUT,
    }
    text = to_yaml({"steps": [{key: each for key, each in fields.items() if each}]})
    text = textwrap.dedent(text.removeprefix("steps:\n"))
    why = step.why or "Without a GPU, a cell stops before this and is `built`." * step.gpu
    return _comment(why, 2) + _indent(text, "  " if step.is_ready else "  # ")


def run_command(recipe: FirstRecipe) -> str:
    allowed = [word for name in recipe.permissions for word in ("--allow", name)]
    path = f"./{recipe.path}" if str(recipe.path).startswith("-") else str(recipe.path)
    return shlex.join(["cudabox", "run", path, *allowed])


def notes(recipe: FirstRecipe) -> Iterator[str]:
    draft = recipe.draft
    yield from filter(None, [recipe.why_versions, *draft.notes])
    yield from (step.why for step in draft.steps if step.name == "adapt" or not step.is_ready)


def print_first_recipe(console: Console, recipe: FirstRecipe) -> None:
    draft = recipe.draft
    say(console, styled(f"wrote {recipe.path}", "bold"), f", for {draft.found}")
    field(console, "cuda", ", ".join(recipe.versions))
    field(console, "torch", ", ".join(recipe.pytorch.values()))
    field(
        console, "needs", ", ".join([*draft.components, *draft.packages, *draft.tools, *draft.pip])
    )
    field(console, "steps", ", ".join(step.name for step in draft.steps if step.is_ready))
    for note in notes(recipe):
        prose_field(console, "note", note)
    field(console, "next", run_command(recipe))
