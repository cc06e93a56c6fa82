"""Whether a change has mended a cell. That its steps exit with 0 does not tell."""

from pathlib import Path

from cudabox.logs.faults import essence, is_from_cuda_code
from cudabox.logs.first_error import definite_error
from cudabox.logs.log import Log
from cudabox.mend.trials import Trial


def is_mended(start: Trial, trial: Trial) -> bool:
    """Tell whether the step that failed at the start passes, and no other step fails."""
    failing, record = start.record.failed_step, trial.record
    if not trial.needs_proof and _leaves_cuda_out(start, trial):
        return False
    step = next((e for e in record.steps if e.name == failing and e.status == "passed"), None)
    if step is None or record.status not in ("passed", "built"):
        return False
    return not (step.log and _ignores_an_error(start, Log.read(Path(step.log))))


def _leaves_cuda_out(start: Trial, trial: Trial) -> bool:
    if trial.record.compiled_cuda is not False:
        return False
    if start.record.compiled_cuda:
        return True
    # The compile that failed may have been the first, and its file may have no kernel.
    lines = Log.read(start.failure.outcome.log).lines if start.failure else []
    has_failed_in_cuda = any(is_from_cuda_code(each.plain) for each in lines)
    return has_failed_in_cuda and trial.record.skipped_cuda_sources


def _ignores_an_error(start: Trial, log: Log) -> bool:
    """A loop over makes, or a script without `set -e`, exits as its last command does.

    Other errors than those of CUDA code or of the toolkit may come from a test for a feature.
    """
    said = start.record.diagnosis
    reported = set(map(essence, said.evidence)) if said and said.kind == "toolkit" else set()
    errors = filter(None, map(definite_error, log.lines))
    return any(is_from_cuda_code(e.line) or essence(e.line) in reported for e in errors)
