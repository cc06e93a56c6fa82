"""Diagnoses a status code of CUDA or its libraries, such as cudaErrorIllegalAddress."""

from dataclasses import replace

from cudabox.analysis.diagnosis.reasoners.clue import Clue, Verdict
from cudabox.analysis.diagnosis.reasoners.known_names import known_name
from cudabox.knowledge.statuses import common_name
from cudabox.logs.entities import status_in


def status(clue: Clue) -> Verdict | None:
    text = clue.line.plain
    below = "".join(line.plain for line in clue.log.following(clue.at, 1))
    # The message may continue below. A CUDA_ERROR_ name there gets a diagnosis of its own.
    if text.endswith(":") and not below.startswith("CUDA_ERROR_"):
        text = f"{text} {below}"
    if not (given := status_in(text)):
        return None
    code, written = given
    verdict = _advice(clue, text, code.name, common_name(code.name))
    if not verdict or written == "file not found":  # Many other programs use these words too.
        return None
    # Small numbers meant other statuses before CUDA 10.1.
    is_guess = verdict.is_guess or (written.isdigit() and not clue.cuda)
    cause = f"{code.name}: {verdict.cause}"
    return replace(verdict, cause=cause, subject=code.name, is_guess=is_guess)


def out_of_memory(clue: Clue) -> Verdict | None:
    """Treat a program's own words for "out of memory" as CUDA's status for it."""
    name = "cudaErrorMemoryAllocation"
    verdict = _advice(clue, clue.line.plain, name, name)
    return replace(verdict, subject=name) if verdict else None


def _advice(clue: Clue, text: str, name: str, common: str) -> Verdict | None:
    """Look up the advice for a status in a message like `text`, or else for the status alone."""
    specific = known_name("status-in-context", clue, f"{text} {name}")
    return specific or known_name("status", clue, common)
