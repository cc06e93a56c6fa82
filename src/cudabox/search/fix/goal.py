"""Whether a change has mended a cell. That its steps exit with 0 does not tell."""

from dataclasses import replace

from cudabox.analysis.diagnosis.diagnose import diagnose
from cudabox.logs.faults import essence
from cudabox.mend.changes import ChangeRunner, TriedChange
from cudabox.mend.ignored_errors import IgnoredError, errors_of, ignored_error
from cudabox.mend.trials import Trial, log_of_step
from cudabox.project.probes import tests_of_the_machine
from cudabox.search.fix.left_out import what_is_left_out


def passes_after(start: Trial, trial: Trial) -> bool:
    """Tell whether the step that failed at the start passes, and no other step fails."""
    passed = [each.name for each in trial.record.steps if each.status == "passed"]
    return start.record.failed_step in passed and trial.record.status in ("passed", "built")


class Goal:
    """Refutes a passing change whose build ignores an error, or leaves code out."""

    def __init__(self, runner: ChangeRunner) -> None:
        self._runner = runner
        self._start, files = runner.start.trial, runner.start.files
        self._cuda_files = files.cuda_compiled_by()
        probes = tests_of_the_machine(files)
        if probes.issuperset(self._cuda_files):  # a small project's one program may look like one
            probes -= set(self._cuda_files)
        self._sources = [name for name in files.code if name not in probes]
        self._probes = probes

    def judged(self, change: TriedChange) -> TriedChange:
        """Return the change with its `shortfall`, if it has one."""
        if not change.meets_goal:
            return change
        if error := self.ignored_error_in(change.trial):
            shortfall = f"the build exits with 0, but ignores an error: {error.what}"
            change = self._failing_for(error, change)
        elif change.trial.needs_proof:  # it may have taken over objects, and compiled only a few
            return change
        elif lacking := what_is_left_out(self._runner, change, self._sources):
            shortfall = f"the build leaves {lacking} out"
        else:
            return change
        return self._runner.remember(replace(change, meets_goal=False, shortfall=shortfall))

    def ignored_error_in(self, trial: Trial) -> IgnoredError | None:
        failing, said = self._start.record.failed_step, self._start.record.diagnosis
        if error := ignored_error(
            trial.record, failing, self._sources, self._cuda_files, self._probes
        ):
            return error
        # What the toolkit lacked at the start is no test for a feature, wherever it shows.
        reported = set(map(essence, said.evidence)) if said and said.kind == "toolkit" else set()
        [step] = (each for each in trial.record.steps if each.name == failing)
        again = (each for each in errors_of(step) if essence(each.line) in reported)
        return next((IgnoredError(step, each.line) for each in again), None)

    def _failing_for(self, error: IgnoredError, change: TriedChange) -> TriedChange:
        """Run it with a check for that error, so that it has a diagnosis and the search goes on."""
        check = error.check_for_it(change.work.task.recipe)
        checked = self._runner.run((*change.edits, check)).trial if check else change.trial
        if checked.failure is None:
            return replace(change, hides_an_error=True)
        # A run does not blame an error that its step has survived.
        for cause in diagnose(log_of_step(error.step), change.work.task.rules)[:1]:
            checked = replace(checked, record=replace(checked.record, diagnosis=cause.diagnosis))
        return replace(change, trial=checked, has_kept_going=True)
