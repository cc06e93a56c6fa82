"""Prints diagnoses in the terminal: the error, its cause, and what to try."""

from collections.abc import Sequence

from cudabox.model.record import CellRecord, Diagnosis
from cudabox.report.facts import evidence, labelled_cause
from cudabox.report.terminal import Terminal, styled


def print_failure(
    terminal: Terminal, cell: CellRecord, *, with_cause: bool = True, with_advice: bool = True
) -> None:
    """Print a failed cell's first error, its cause, and what to try."""
    terminal.field("error", next(iter(evidence(cell)), cell.reason))
    if cell.diagnosis and with_cause:
        terminal.prose_field("cause", labelled_cause(cell.diagnosis))
    if cell.diagnosis and with_advice:
        terminal.prose_field("try", cell.diagnosis.advice)


def print_diagnoses(terminal: Terminal, diagnoses: Sequence[Diagnosis]) -> None:
    for number, diagnosis in enumerate(diagnoses):
        if number:
            terminal.say()
        lead = "also:  " if number else "cause: "
        terminal.prose(lead, styled(labelled_cause(diagnosis), "bold"))
        # With these rules, or none, the quoted line may not be an error at all.
        is_error = diagnosis.rule not in ("", "cut-trace", "only-a-summary", "no-error")
        terminal.field("error" if diagnosis.phase or is_error else "line", *diagnosis.evidence)
        terminal.prose_field("try", diagnosis.advice)
