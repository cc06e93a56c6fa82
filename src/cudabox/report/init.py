"""For `cudabox init`: writes the first recipe as commented YAML, and prints what it contains."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from cudabox.analysis.binaries.compiler_output import source_stem
from cudabox.commands.init import FirstRecipe
from cudabox.commands.init_goal import ending_of, has_ended_well
from cudabox.commands.init_try import TryResult
from cudabox.mend.patching.unbuilt import compiled_cuda
from cudabox.model.errors import ExitCode
from cudabox.model.record import CellRecord
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_IN_MARK, STAND_INS, DraftStep
from cudabox.recipe.writer import Fields, to_yaml
from cudabox.report.facts import evidence
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import counted, printable

_WIDTH = 96
_READ_FROM_FILES = "the project's files call for it"
_GPU_TIMEOUT = "10m"
_WITHOUT_A_GPU = "Without a GPU, a cell stops before this and is `built`."
# The comment that explains each variable in the recipe's `env`.
_VARIABLES = {
    "CPATH": "the host compiler does not know these headers",
    "LIBRARY_PATH": "the linker does not know the toolkit's libraries, nor the stub for -lcuda",
    "LD_LIBRARY_PATH": "the loader does not know the toolkit's libraries",
    "TORCH_CUDA_ARCH_LIST": "a build has no GPU to take the architecture from",
    "CUDAARCHS": "a build has no GPU to take the architecture from",
    "TORCH_EXTENSIONS_DIR": "only what is under /work outlasts a step",
    "MAX_JOBS": "or PyTorch starts more compilers than the memory holds",
}


def recipe_text(recipe: FirstRecipe) -> str:
    draft = recipe.draft
    folder = {"path": recipe.source, "history": True} if draft.has_history else recipe.source
    source = [folder, *draft.downloads] if draft.downloads else folder
    head: Fields = {"name": printable(recipe.name), "source": None if source == "." else source}
    blocks = [
        _comment(f"A first recipe for {draft.found}. `cudabox schema` lists every key.")
        + "".join(map(_comment, draft.notes))
        + to_yaml({key: each for key, each in head.items() if each})
        + "".join(_supplies(recipe))
    ]
    if draft.has_much_host_code and len(recipe.versions) > 1:
        why = "toolkits share the compiles that read none of their files"
        blocks[0] += _commented(to_yaml({"compiler-cache": True}), why)
    if draft.env:
        lines = (
            _commented(to_yaml({name: text}), _VARIABLES.get(name, "the build reads it"))
            for name, text in draft.env.items()
        )
        blocks.append("env:\n" + _indent("".join(lines)))
    more = "`cuda: all` tries every version. More axes: `gcc: [11, 13]`, or any variable."
    axes: Fields = {"cuda": list(recipe.versions)}
    if recipe.pytorch:
        more = "More axes: `gcc: [11, 13]`, or any variable."
        pairs = ((cuda, recipe.pytorch.get(cuda)) for cuda in recipe.versions)
        rows = {f"cuda-{c}": {"cuda": c, "torch": torch} for c, torch in pairs}
        axes = {"rows": rows}
    axis = _comment(recipe.why_versions, 2) + _indent(to_yaml(axes))
    blocks.append(f"{_comment(more)}matrix:\n{axis}")
    blocks.append("steps:\n" + "".join(_step(each, recipe) for each in draft.steps))
    return "\n".join(blocks)


def _supplies(recipe: FirstRecipe) -> Iterator[str]:
    """Yield the YAML for patches, compiler and dependencies. After --try, each has a reason."""
    if recipe.patch:
        why = f"For the sandbox's copy only: {_reason(recipe, 'patches', '')}."
        yield _comment(why) + to_yaml({"patches": [recipe.patch]})
    if recipe.compiler:
        yield _commented(to_yaml(dict([recipe.compiler])), _reason(recipe, *recipe.compiler))
    for key in ("components", "packages", "tools", "pip"):
        entries = getattr(recipe.draft, key)
        if entries and recipe.is_tried:
            reasons = (
                _reason(recipe, key, each) or recipe.draft.reasons.get(each, _READ_FROM_FILES)
                for each in entries
            )
            items = ("  -" + to_yaml({key: each}).removeprefix(f"{key}:") for each in entries)
            yield f"{key}:\n" + "".join(map(_commented, items, reasons))
        elif entries:
            yield to_yaml({key: entries})


def _reason(recipe: FirstRecipe, key: str, name: str) -> str:
    return "; ".join(dict.fromkeys(recipe.reasons.get((key, name), ())))


def _commented(line: str, why: str) -> str:
    return f"{line.rstrip()}  # {printable(' '.join(why.split()))}\n"


def _comment(text: str, depth: int = 0) -> str:
    lines = textwrap.wrap(printable(text), _WIDTH - depth, break_on_hyphens=False)
    return "".join(f"{' ' * depth}# {line}\n" for line in lines)


def _indent(text: str, lead: str = "  ") -> str:
    return "".join(f"{lead}{line}\n" for line in text.rstrip("\n").split("\n"))


def _step(step: DraftStep, recipe: FirstRecipe) -> str:
    """Return a step's YAML. A step that is not ready to run is commented out."""
    variables = recipe.step_variables.get(step.name, {})
    commands = list(step.commands)
    if recipe.draft.kind in STAND_INS and step.name == "build" and STAND_IN_MARK not in commands:
        commands.insert(0, STAND_IN_MARK)
    checks = {"compiles-cuda": step.compiles_cuda, "lacks": list(step.lacks)}
    fields: Fields = {
        "name": step.name,
        "dir": recipe.draft.directory.replace("$", "$$"),
        "env": dict(variables),
        "run": "\n".join(commands) + ("\n" if len(commands) > 1 else ""),
        "check": {key: each for key, each in checks.items() if each},
        "network": step.network and "fetch",
        "gpu": step.gpu,
        "timeout": step.gpu and _GPU_TIMEOUT,
    }
    text = to_yaml({"steps": [{key: each for key, each in fields.items() if each}]})
    text = textwrap.dedent(text.removeprefix("steps:\n"))
    why = step.why or (_WITHOUT_A_GPU if step.gpu else "")
    comments = [why, *(f"{name}: {_reason(recipe, 'env', name)}." for name in variables)]
    if edited := _reason(recipe, "steps", step.name):
        comments.append(f"Changed after a try: {edited}.")
    lead = "".join(_comment(each, 2) for each in comments)
    return lead + _indent(text, "  " if step.is_ready else "  # ")


def run_command(recipe: FirstRecipe) -> str:
    allowed = [word for name in recipe.permissions for word in ("--allow", name)]
    path = f"./{recipe.path}" if str(recipe.path).startswith("-") else str(recipe.path)
    return shlex.join(["cudabox", "run", path, *allowed])


def notes(recipe: FirstRecipe) -> Iterator[str]:
    draft = recipe.draft
    yield from filter(None, [recipe.why_versions, *draft.notes])
    for step in (each for each in draft.steps if not each.is_ready):
        why = _reason(recipe, "steps", step.name)
        yield f"The step `{step.name}` is a comment, since {why}" if why else step.why


def first_recipe_document(recipe: FirstRecipe, text: str, is_saved: bool) -> dict[str, object]:
    draft = recipe.draft
    return {
        "path": str(recipe.path) if is_saved else None,
        "kind": draft.kind,
        "cuda": recipe.versions,
        "components": draft.components,
        "packages": draft.packages,
        "tools": draft.tools,
        "pip": draft.pip,
        "notes": list(notes(recipe)),
        "command": run_command(recipe),
        "recipe": text,
    }


def try_document(result: TryResult) -> dict[str, object]:
    recipe = result.recipe
    return first_recipe_document(recipe, result.text, is_saved=True) | {
        "exit_code": int(result.exit_code),
        "built": result.exit_code == ExitCode.AS_EXPECTED,
        "patch": str(recipe.path.with_name(recipe.patch)) if recipe.patch else None,
        "rounds": result.tries,
        "cells": [asdict(each) for each in result.cells],
        "left": result.left,
    }


def print_try(terminal: Terminal, result: TryResult) -> None:
    recipe, is_built = result.recipe, result.exit_code == ExitCode.AS_EXPECTED
    _print_contents(terminal, recipe)
    terminal.field("patch", recipe.patch and f"{recipe.patch}, for the sandbox's copy only")
    for cell in result.cells:
        terminal.prose_field("seen", f"on {cell.id}, {ending_of(recipe, cell)}")
        if cell.failure:
            terminal.field("error", next(iter(evidence(cell)), None))
            terminal.field("log", cell.failure.log)
        elif cell is result.cells[0] and has_ended_well(cell):
            terminal.prose_field("built", _how_much(recipe, cell))
    for sentence in result.left:
        terminal.field("left", sentence)  # on one line, since it may end in a command
    words = shlex.split(run_command(recipe))
    for cell in (each for each in result.cells if each.status == "failed" and each.diagnosis):
        command = shlex.join(["cudabox", "fix", *words[2:], "--cell", cell.id])
        terminal.field("to mend", f"{command} --patch fix.patch")
    if is_built:
        terminal.field("next", run_command(recipe))
    else:
        terminal.say(styled("no recipe was seen to build; this is the best draft", "bold red"))


def _how_much(recipe: FirstRecipe, cell: CellRecord) -> str:
    """Say how many of the project's .cu files a cell compiled, and name those that it did not."""
    stems = cell.compiled_stems
    seen = compiled_cuda(recipe.cuda_files, cell)
    lacking = Counter(map(source_stem, recipe.cuda_files)) - seen
    unseen = [each for each in recipe.cuda_files if source_stem(each) not in seen]
    unseen += [f"{n} of those named {stem}.cu" for stem, n in lacking.items() if stem in seen]
    if not stems:
        return "device code was compiled" if cell.compiled_cuda else "no device code was compiled"
    if seen:
        text = f"{seen.total()} of {counted(len(recipe.cuda_files), '.cu file')}"
    else:
        text = f"{counted(len(set(stems)), 'source')} as CUDA"
    text += f"; not compiled: {listed(unseen)}" if unseen else ""
    return text + ("; steps that need a GPU were not run" if cell.status == "built" else "")


def print_first_recipe(terminal: Terminal, recipe: FirstRecipe) -> None:
    _print_contents(terminal, recipe)
    terminal.prose_field("note", "Nothing was run. `init --try` builds the draft, and mends it.")
    terminal.field("next", run_command(recipe))


def _print_contents(terminal: Terminal, recipe: FirstRecipe) -> None:
    draft = recipe.draft
    terminal.say(styled(f"wrote {recipe.path}", "bold"), f", for {draft.found}")
    terminal.field("cuda", ", ".join(recipe.versions))
    terminal.field("torch", ", ".join(recipe.pytorch.values()))
    needs = [*draft.components, *draft.packages, *draft.tools, *draft.pip]
    terminal.field("needs", ", ".join(needs))
    terminal.field("steps", ", ".join(step.name for step in draft.steps if step.is_ready))
    for note in notes(recipe):
        terminal.prose_field("note", note)
