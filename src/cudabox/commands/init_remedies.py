"""The remedies that only `init --try` proposes, and how accepted edits get into its recipe."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cudabox.commands.init import FirstRecipe, patch_beside, pytorch_for_each
from cudabox.commands.init_goal import ignored_failure
from cudabox.knowledge.providers import Missing, preferred_providers
from cudabox.mend.candidates import no_toolkit_can_cause
from cudabox.mend.changes import TriedChange
from cudabox.mend.edits import Edit, RecipeEdit, TextEdit, ToolchainEdit
from cudabox.mend.loop import Proposal, Round
from cudabox.model.recipe import COMPILER_AXES, Step
from cudabox.model.supplies import name_of
from cudabox.model.versions import is_within, parse_version
from cudabox.project.draft import DraftStep
from cudabox.store.store import Store

InitRound = Round[Edit, TriedChange]


def other_versions(recipe: FirstRecipe, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """As a last guess, propose each other CUDA version of the matrix."""
    diagnosis, cuda = tried.trial.record.diagnosis, tried.trial.cell.text("cuda") or ""
    has_changed_cuda = any(isinstance(e, ToolchainEdit) and e.key == "cuda" for e in tried.edits)
    if diagnosis and not has_changed_cuda and not no_toolkit_can_cause(diagnosis):
        for each in (e for e in recipe.versions if parse_version(e) and not is_within(cuda, e)):
            edits = _version_edits(each, recipe.pytorch.get(each))
            yield Proposal(edits, diagnosis.cause, is_guess=True, is_workaround=True)


def checking_output(recipe: FirstRecipe, tried: TriedChange) -> Iterator[Proposal[Edit]]:
    """Propose that an error which the build ignores fails its step, so that it can be mended."""
    error = ignored_failure(recipe, tried.trial.record)
    if error and (edit := error.check_for_it(tried.work.task.recipe)):
        why = "the build exits with 0 after an error, so its output is checked"
        yield Proposal((edit,), why, cost=-2, is_sure=True)


def completed(store: Store, recipe: FirstRecipe, proposal: Proposal[Edit]) -> Proposal[Edit] | None:
    """Add what a proposal needs to work: a -l flag's package, or the CUDA that fits a PyTorch."""
    for edit in proposal.edits:
        if recipe.pytorch and isinstance(edit, ToolchainEdit):
            if edit.key == "cuda":  # a PyTorch release works only with its own CUDA
                return None
            if edit.key == "pip" and name_of(edit.value) == "torch":
                draft = replace(recipe.draft, pytorch=edit.value.removeprefix("torch"), notes=[])
                pairs = list(pytorch_for_each(store, draft, ()).items())
                return replace(proposal, edits=_version_edits(*pairs[-1])) if pairs else None
    if all(isinstance(e, ToolchainEdit) and e.key == "tools" for e in proposal.edits):
        return replace(proposal, is_sure=not proposal.is_guess)  # kept if its error goes away
    flags = " ".join(each.text for each in proposal.edits if isinstance(each, TextEdit))
    linked = (Missing("library", name) for name in re.findall(r"(?<!\S)-l(\S+)", flags))
    providers = (each for name in linked for each in (preferred_providers(name) or [])[:1])
    entries = (ToolchainEdit(each.key, each.name) for each in providers)
    return replace(proposal, edits=(*proposal.edits, *entries))


def _version_edits(cuda: str, torch: str | None) -> tuple[Edit, ...]:
    cuda_edit = ToolchainEdit("cuda", cuda)
    return (cuda_edit, ToolchainEdit("pip", f"torch=={torch}")) if torch else (cuda_edit,)


def mended(recipe: FirstRecipe, best: InitRound) -> FirstRecipe:
    """Return the drafted recipe with the edits of the best round, and the reasons for them."""
    draft = replace(recipe.draft, notes=list(recipe.draft.notes))
    recipe = replace(recipe, draft=draft, is_tried=True, reasons={})
    draft.notes += [f"{each.why}." for each in best.proposals if "empty submodule" in each.why]
    for proposal in best.proposals:
        for edit in proposal.edits:
            if isinstance(edit, ToolchainEdit) and recipe.pytorch and "torch==" in edit.value:
                cuda, torch = best.tried.trial.cell.axes["cuda"], edit.value.removeprefix("torch==")
                recipe = replace(recipe, pytorch={**recipe.pytorch, cuda.name: torch})
            elif isinstance(edit, ToolchainEdit):
                recipe = _with_toolchain(recipe, edit, proposal.why)
            for subject in _subjects(edit):
                recipe.reasons.setdefault(subject, []).append(proposal.why)
    steps = {step.name: step for step in best.tried.work.task.recipe.steps}
    draft.steps = [_as_tried(each, steps.get(each.name)) for each in draft.steps]
    variables = {name: {e.name: e.template or "" for e in steps[name].env} for name in steps}
    patch = patch_beside(recipe.path).name if best.tried.patch else None
    return replace(recipe, step_variables=variables, patch=patch)


def _as_tried(drafted: DraftStep, tried: Step | None) -> DraftStep:
    if tried is None:  # it will be written as a comment
        return replace(drafted, is_ready=False)
    commands = tried.run.rstrip("\n").split("\n")
    return replace(drafted, commands=commands, network=tried.network, lacks=tried.check.lacks)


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
    if edit.key == "cuda":  # the versions that failed stay in the matrix, for `fix`
        versions = sorted(
            dict.fromkeys([edit.value, *recipe.versions]),
            key=lambda text: parse_version(text) or (999,),  # `latest` and ranges go last
        )
        why = f"CUDA {edit.value} was taken after another had failed: {why}."
        return replace(recipe, versions=versions, why_versions=why)
    others = (e for e in getattr(recipe.draft, edit.key) if name_of(e) != name_of(edit.value))
    setattr(recipe.draft, edit.key, [*others, edit.value])  # a list such as `packages` or `pip`
    return recipe
