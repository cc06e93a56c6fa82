"""A diagnosis in words."""

from collections.abc import Sequence

from rich.console import Console

from cudabox.model.record import Diagnosis
from cudabox.report.console import field, prose, prose_field, styled


def labelled_cause(said: Diagnosis) -> str:
    return f"{said.cause} ({', '.join(filter(None, (said.kind, said.phase)))})"


def print_diagnoses(console: Console, diagnoses: Sequence[Diagnosis]) -> None:
    for number, said in enumerate(diagnoses):
        if number:
            console.print()
        prose(console, "also:  " if number else "cause: ", styled(labelled_cause(said), "bold"))
        for at, line in enumerate(said.evidence):
            field(console, "" if at else "error" if said.rule or said.phase else "line", line)
        prose_field(console, "try", said.advice)
