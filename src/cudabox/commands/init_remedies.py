"""The remedies that only `init --try` has, and how the edits of a search get into its recipe."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cudabox.commands.init import FirstRecipe, patch_beside, what_may_break
from cudabox.logs.missing import missing_in
from cudabox.mend.adapting import adaptations
from cudabox.mend.candidates import Candidates, no_toolkit_can_cause
from cudabox.mend.changes import TriedChange
from cudabox.mend.edits import Edit, RecipeEdit, TextEdit, ToolchainEdit
from cudabox.mend.loop import Proposal, Round
from cudabox.mend.patching.files import FileEdit
from cudabox.model.recipe import COMPILER_AXES, Recipe
from cudabox.model.supplies import name_of
from cudabox.model.versions import is_within, parse_version, version_order
from cudabox.project.draft import MAY_SKIP_CUDA
from cudabox.runner.step.checks import NO_CUDA_COMPILED
from cudabox.runner.step.fetches import failure_to_reach

InitRound = Round[Edit, TriedChange]

_SHORTEST_SUBJECT = 3
_AFTER_SUPPLYING = 5  # a proposal's cost


def adapting(recipe: FirstRecipe, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    failure, cuda = tried.trial.failure, tried.trial.cell.text("cuda") or ""
    scripts = (*recipe.draft.scripts, *recipe.draft.generated)
    paths = [each for each in scripts if each in tried.files.paths]
    log = NO_CUDA_COMPILED
    if failure and tried.log and failure.outcome.result.exit_code:
        paths += Candidates(tried.work, tried.trial).build_paths(tried.files)
        log = "\n".join(line.plain for line in tried.log.lines)
    steps = tried.work.task.recipe.steps
    for edits, why in adaptations(log, tried.files, list(dict.fromkeys(paths)), steps, cuda):
        yield Proposal(edits, why, fault=why, cost=-1, is_sure=True)


def switched_off(recipe: FirstRecipe, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose to do without a part of the project whose option is named after a missing thing."""
    line = recipe.draft.takes_switches
    steps = tuple(step.name for step in recipe.draft.steps if line in step.commands)
    for missing in missing_in(tried.log) if tried.log and steps else ():
        for switch in (each for each in recipe.draft.switches if each.is_on):
            subject = re.split("[_-]", switch.name.lower())[-1]
            if len(subject) >= _SHORTEST_SUBJECT and subject in missing.name.lower():
                edit = TextEdit(None, steps[:1], "append", switch.word, old=line)
                why = f"{switch.name} needs {missing}"
                yield Proposal((edit,), why, missing, _AFTER_SUPPLYING, is_sure=True)


def other_versions(recipe: FirstRecipe, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose the matrix's other toolkits, as the last of the guesses."""
    said, cuda = tried.trial.record.diagnosis, tried.trial.cell.text("cuda") or ""
    has_changed = any(isinstance(e, ToolchainEdit) and e.key == "cuda" for e in tried.edits)
    if said and not has_changed and not no_toolkit_can_cause(said):
        for each in (e for e in recipe.versions if parse_version(e) and not is_within(cuda, e)):
            edit = ToolchainEdit("cuda", each)
            yield Proposal((edit,), said.cause, is_guess=True, is_workaround=True)


def needs_network(tried: TriedChange) -> bool:
    failure = tried.trial.failure
    return bool(failure and failure_to_reach(failure.outcome.log))


def with_network(tried: TriedChange) -> Proposal[Edit]:
    name = tried.trial.record.failed_step or ""

    def applied(recipe: Recipe) -> Recipe:
        steps = (
            replace(e, network=True, fetch=True) if e.name == name else e for e in recipe.steps
        )
        return replace(recipe, steps=tuple(steps))

    edits = RecipeEdit("network", name, applied), ToolchainEdit("packages", "ca-certificates")
    return Proposal(edits, "the build downloads something", is_sure=True)


def in_words(edit: Edit) -> str:
    if isinstance(edit, ToolchainEdit):
        return f"{edit.key}: {edit.value}"
    if isinstance(edit, RecipeEdit):
        return f"{edit.name}: {edit.value}"
    if isinstance(edit, TextEdit) and edit.how == "set":
        return f"{edit.variable}={edit.text}" if edit.variable else f"edit `{edit.steps[0]}`"
    if isinstance(edit, TextEdit):
        what = f"with {edit.text.strip()}" if edit.text.strip() else f"without {edit.old.strip()}"
        return f"{edit.variable or 'the command'} {what}"
    return f"a patch ({edit.label if isinstance(edit, FileEdit) else edit.name})"


def mended(recipe: FirstRecipe, best: InitRound) -> FirstRecipe:
    """Return the first recipe with the edits of that round, and the reasons for them."""
    # Builds have taken the place of what reading could only suspect.
    suspicions = {MAY_SKIP_CUDA, *what_may_break(recipe.draft.limits, recipe.versions)}
    notes = (e for e in recipe.draft.notes if not (best.tried.meets_goal and e in suspicions))
    draft = replace(recipe.draft, notes=list(notes))
    recipe = replace(recipe, draft=draft, is_tried=True, reasons={})
    for proposal in best.proposals:
        for edit in proposal.edits:
            if isinstance(edit, ToolchainEdit):
                recipe = _with_toolchain(recipe, edit, proposal.why)
            for subject in _subjects(edit):
                recipe.reasons.setdefault(subject, []).append(proposal.why)
    steps = {step.name: step for step in best.tried.work.task.recipe.steps}
    draft.steps = [
        replace(each, commands=step.run.rstrip("\n").split("\n"), network=step.network)
        if (step := steps.get(each.name))
        else each
        for each in draft.steps
    ]
    variables = {name: {e.name: e.template or "" for e in steps[name].env} for name in steps}
    patch = patch_beside(recipe.path).name if best.tried.patch else None
    return replace(recipe, step_variables=variables, patch=patch)


def _subjects(edit: Edit) -> list[tuple[str, str]]:
    """Return the entries of the recipe beside which the reason for an edit belongs."""
    if isinstance(edit, ToolchainEdit):
        return [(edit.key, edit.value)]
    if isinstance(edit, RecipeEdit):
        return [("steps", edit.value)]
    if isinstance(edit, TextEdit) and edit.variable:
        return [("env", "MAKEFLAGS" if edit.through_make else edit.variable)]
    return [("steps", edit.steps[0])] if isinstance(edit, TextEdit) else [("patches", "")]


def _with_toolchain(recipe: FirstRecipe, edit: ToolchainEdit, why: str) -> FirstRecipe:
    if edit.key in COMPILER_AXES:
        return replace(recipe, compiler=(edit.key, edit.value))
    if edit.key == "cuda":  # those that fail stay beside it, for `fix`
        versions = sorted(
            dict.fromkeys([edit.value, *recipe.versions]),
            key=lambda text: version_order(text if parse_version(text) else "999"),
        )
        why = f"CUDA {edit.value} was taken after another had failed: {why}."
        return replace(recipe, versions=versions, why_versions=why)
    others = (e for e in getattr(recipe.draft, edit.key) if name_of(e) != name_of(edit.value))
    setattr(recipe.draft, edit.key, [*others, edit.value])
    return recipe
