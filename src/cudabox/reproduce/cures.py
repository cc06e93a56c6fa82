"""The same build without the supposed fault, which shows whether that fault is the cause."""

from dataclasses import replace
from pathlib import Path

from cudabox.mend.edits import apply_edits
from cudabox.mend.trials import Trials, log_of_step
from cudabox.recipe.matrix import expand
from cudabox.recipe.reader import read_recipe
from cudabox.recipe.writer import one_cell, to_yaml
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.obstacles import judged
from cudabox.reproduce.replay import Replay
from cudabox.reproduce.replayer import task_of
from cudabox.runner.results.run_folder import RunFolder
from cudabox.runner.session import Session

# A cured build may take hours, so it only has to go on for much longer than it took to fail.
_TIMES_AS_LONG = 4
_LEAST_SECONDS = 120
_PAST_CONFIGURING = ("compile", "link", "load", "run")


def without_fault(draft: Draft, path: Path) -> Draft:
    """Return a draft that differs from this one in nothing but the supposed fault."""
    supposed, recipe = draft.supposed, read_recipe(path, text=draft.text)
    assert supposed is not None
    steps = tuple(replace(each, run=each.run.replace(supposed.script, "")) for each in recipe.steps)
    supplied = apply_edits(replace(recipe, steps=steps), expand(recipe)[0], {}, supposed.lacks)
    fields = one_cell(supplied.recipe, supplied.cell, path.parent)
    fields["setup"] = draft.spec.setup
    fields["components"] = [e for e in fields.get("components", ()) if e not in supposed.adds]
    label = draft.label.replace(f", where {supposed.fault}", "")
    notes = tuple(each for each in draft.differences if supposed.fault not in each)
    return replace(draft, text=to_yaml(fields), label=label, differences=notes, supposed=None)


def run_without_fault(faulty: Replay, session: Session, folder: RunFolder, path: Path) -> Replay:
    """Run a try that has shown the error again, on a sound machine, up to the step that failed."""
    draft, failed = without_fault(faulty.draft, path), faulty.step
    assert failed is not None
    session.context.observer.note("trying it without the supposed fault")
    task = task_of(draft, path)
    count = [each.name for each in task.recipe.steps].index(failed.name) + 1
    *before, last = task.recipe.steps[:count]
    last = replace(last, timeout=max(_LEAST_SECONDS, _TIMES_AS_LONG * failed.seconds))
    work = faulty.work.varied(replace(task, recipe=replace(task.recipe, steps=(*before, last))))
    trials = Trials(session, work, "repro", folder)
    [trial] = trials.run(work)
    session.context.stop.check()
    return judged(Replay(draft, work, trial, trials.records[-1]))


def is_cured(faulty: Replay, sound: Replay) -> bool:
    """Tell whether the build came to the step that had failed, and got further in it."""
    assert faulty.step is not None
    assert faulty.error is not None
    if sound.outcome in ("same", "error") or (sound.error and sound.error.is_same(faulty.error)):
        return False
    if sound.trial.did_not_reach(faulty.step.name):
        return False
    if sound.error is None:
        return True
    # A build that still cannot be configured, or fails as it also did before, has gained nothing.
    is_new = sound.error.text not in log_of_step(faulty.step).plain
    return is_new and sound.error.diagnosis.phase in _PAST_CONFIGURING
