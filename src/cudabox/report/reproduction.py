"""Reports the result of `cudabox repro` in the terminal and as JSON.

A draft is a recipe that was derived from the bug report, and an attempt (`Replay`) is a run of
one. `deciding` is the attempt on which the verdict rests, `supposed` a simulated fault of the
reporter's machine, and `fault` a failure of cudabox itself.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import NamedTuple

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.logs.facts import LOOKALIKES, TOPICS, Fact
from cudabox.mend.edits import TextEdit
from cudabox.model.recipe import NO_TOOLKIT
from cudabox.model.record import Diagnosis
from cudabox.model.versions import Range
from cudabox.project.draft import as_path
from cudabox.report.fixes import fixes_document
from cudabox.report.markdown_syntax import clipped
from cudabox.report.terminal import Terminal, styled
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.builds import ADDED_STEPS
from cudabox.reproduce.failures import Error
from cudabox.reproduce.flags import quoted_flags
from cudabox.reproduce.occurrence import cures_named
from cudabox.reproduce.remedies import is_keep_going
from cudabox.reproduce.replay import Replay
from cudabox.reproduce.reproduce import ProvedPatch, Reproduction
from cudabox.reproduce.suppositions import Supposition

VERDICTS = {True: "reproduced", False: "not reproduced", None: "cannot tell"}
OUTCOMES = {
    "same": "the reported failure",
    "different": "another failure",
    "passed": "passes",
    "built": "no GPU for its GPU steps",
    "timed-out": "ran out of time",
    "error": "could not be tried",
}
_STYLES = {True: "bold green", False: "bold red", None: "bold yellow"}
_MOST_LISTED = 12
_MOST_RIVALS = 4
_MOST_ERRORS = 4
_LONGEST = 300
_PREPARING_STEPS = (*ADDED_STEPS, "samples-headers")
_NVCC_VARIABLE = re.compile(r"^PATH$|CUDA|NVCC")  # variables that affect which nvcc is found
_ASK_FOR_A_CAPTURE = (
    "Could you run the failing command as `cudabox capture -- COMMAND`, and attach the file that "
    "it writes? It records the toolchain and the output, and leaves out secrets."
)
# What to ask the reporter, for each reason why the verdict is open.
_QUESTIONS = {
    "no-error": "Could you paste the failing command and all that it prints, as text?",
    "toolkit-unknown": "What does `nvcc --version` print, in the shell in which the build fails?",
    "pytorch-unknown": "What does `python -m torch.utils.collect_env` print?",
    "not-installed": "What does `type nvcc gcc g++; ls -d /usr/local/cuda*` print?",
    "command-unknown": "Which commands did you run after cloning, and in which folder?",
}


def conflicts(report: BugReport) -> Iterator[tuple[Fact, Fact]]:
    """Yield pairs of an accepted fact and a statement in the report that contradicts it."""
    for topic, belief in report.beliefs.items():
        if topic not in (*LOOKALIKES, "nvcc", "cuda-release", "gpu"):
            yield from ((belief.fact, rival) for rival in belief.rivals[:_MOST_RIVALS])


def machine_facts(report: BugReport) -> Iterator[tuple[str, str, str]]:
    """Yield the name, value and origin of each fact about the reporter's machine."""
    if "cuda" not in report.beliefs:
        yield "CUDA", "unknown", "no toolkit's version is named"
    for topic, belief in report.beliefs.items():
        fact = belief.fact
        aside = f"; {LOOKALIKES[topic]}, so not the compiler" if topic in LOOKALIKES else ""
        yield TOPICS[topic], fact.value, f"line {fact.line}, {fact.origin}{aside}"
        for rival in (rival for believed, rival in conflicts(report) if believed is fact):
            yield "  in conflict with", rival.value, f"line {rival.line}, {rival.origin}"


class TryInWords(NamedTuple):
    label: str
    result: str
    error: str = ""  # the error that it hit, unless it reproduced the reported one
    why: str = ""  # why the search moved on from it


def tries(repro: Reproduction) -> Iterator[TryInWords]:
    for skipped in repro.passed_over:
        yield TryInWords(skipped.label, "not tried", why=skipped.why)
    for attempt in (each for last in repro.attempts for each in (*last.earlier, last)):
        why = why_it_moved_on(attempt) or ""
        error = attempt.error.text if attempt.error and why else ""
        result, reported = OUTCOMES[attempt.outcome], repro.report.error
        if why and attempt.error and reported and attempt.error.is_crash_like(reported):
            result = "the same kind of crash"
        yield TryInWords(attempt.draft.label, result, error, why)


def why_it_moved_on(attempt: Replay) -> str | None:
    """Return why an attempt did not end the search, or None if it reproduced the failure."""
    if attempt.obstacle or attempt.outcome == "same":
        return attempt.obstacle
    return "the reported failure did not appear"


def diagnosis_of(repro: Reproduction) -> Diagnosis | None:
    """Return the diagnosis, but blame the project for a missing nvcc that is installed here."""
    diagnosis = repro.diagnosis
    if diagnosis is None or not _misses_installed_nvcc(repro):
        return diagnosis
    return replace(
        diagnosis,
        kind="project",
        cause="the build misses nvcc here too, where it is on PATH and CUDA_HOME names its "
        "toolkit, so the build's own files or the command look for it in another place",
        advice="Find where they set nvcc's path, the toolkit's folder or PATH. Have that line "
        "use the nvcc on PATH, or set the variable that it reads.",
    )


def _misses_installed_nvcc(repro: Reproduction) -> bool:
    report, attempt = repro.report, repro.deciding
    if not repro.reproduced or attempt is None or repro.supposed or report.is_capture:
        return False
    # PyTorch's CPU-only build also finds no toolkit, so check that the remedy is about nvcc.
    is_about_nvcc = any(each.verb == "own-nvcc" for each in report.remedies)
    recipe = attempt.work.task.recipe
    assigned = [*recipe.env, *(each for step in recipe.steps for each in step.env)]
    has_toolkit = attempt.work.specs[0].setup != NO_TOOLKIT
    is_installed = has_toolkit and not any(_NVCC_VARIABLE.search(each.name) for each in assigned)
    return report.error_has(Trait.LACKS_NVCC) and is_about_nvcc and is_installed


def question(repro: Reproduction) -> str | None:
    """Return what would decide an open report, or None if the reporter has no more to tell."""
    report, doubt = repro.report, repro.doubt
    if repro.reproduced or repro.fault or repro.deciding is None or doubt == "timed-out":
        return None
    if contradiction := _contradicted_toolkit(report):
        asked = _ASK_FOR_A_CAPTURE if report.shows_nvcc else _QUESTIONS["toolkit-unknown"]
        return f"{contradiction}. Your build may use another toolkit. {asked}"
    if doubt == "toolkit-unavailable":
        if repro.deciding.obstacle:
            return None
        return f"Does it also fail for you with CUDA {repro.deciding.cuda}?"
    if report.is_capture:
        return None
    if doubt == "needs-gpu":
        return None if report.value("gpu") else "What does `nvidia-smi` print?"
    return _QUESTIONS.get(doubt or "", _ASK_FOR_A_CAPTURE)


def _contradicted_toolkit(report: BugReport) -> str | None:
    """Say so if the reporter states a CUDA version with which the error should not occur."""
    cuda, error = report.stated("cuda") or "", report.error
    if report.is_capture or "." not in cuda or not error or error.diagnosis.kind != "toolkit":
        return None
    cures = filter(None, map(Range.parse, cures_named(report, "cuda")))
    if not any(cuda in each for each in cures):
        return None
    return f"Your error should not occur with CUDA {cuda}, since {error.diagnosis.cause}"


def script_lines(repro: Reproduction) -> list[str]:
    """Return the build's shell lines as they ran, without the steps that prepare the sandbox."""
    draft, attempt = repro.draft, repro.deciding
    if draft is None or draft.build is None:
        return []
    method = draft.build.method
    lines = [f"cd {as_path(method.directory)}"] if method.directory else []
    steps = [each for each in method.steps if each.name not in _PREPARING_STEPS]
    edits = attempt.tried.edits if attempt and attempt.tried else ()
    of_commands = [e for e in edits if isinstance(e, TextEdit) and not e.variable]
    for step in steps:
        script = "\n".join(step.commands)
        for edit in (e for e in of_commands if step.name in e.steps and not is_keep_going(e)):
            script = edit.applied(script)
        lines += script.splitlines()
    return lines


def _own_failure(attempt: Replay) -> str | None:
    if attempt.outcome != "error":
        return None
    return attempt.cell.reason or (attempt.step.reason if attempt.step else None)


def run_command(repro: Reproduction) -> str | None:
    if repro.deciding is None:
        return None
    request = repro.deciding.work.task.request
    return shlex.join(["cudabox", "run", str(request.recipe), *request.options()])


def print_reading(terminal: Terminal, report: BugReport) -> None:
    def row(name: str, text: str, note: str) -> None:
        text = clipped(text, _LONGEST)
        terminal.say(styled(f"  {name:<19}", "dim"), text, styled(f"  ({note})", "dim"))

    terminal.say(styled("the capture says" if report.is_capture else "the report says", "bold"))
    for reading in machine_facts(report):
        row(*reading)
    hidden = ("LANG", "LC_ALL") if report.is_capture else ()
    shown = [each for each in report.variables if each.name not in hidden]
    for each in shown[: 2 * _MOST_LISTED]:
        name = "variable" if each.is_in_force else "not applied"
        row(name, f"{each.name}={each.value}", f"line {each.line}, {each.origin}")
    for command in report.commands[:_MOST_LISTED]:
        row("command", command.text, f"line {command.line}" if command.line else "from its output")
    for flags in quoted_flags(report):
        row(f"{flags.kind} flags", " ".join(flags.words), f"line {flags.line}")
    for warning in report.warnings[:_MOST_LISTED]:
        row("warning", warning, "the capture's")
    for at, error in enumerate(_distinct_errors(report)[:_MOST_ERRORS]):
        origin = f"line {error.line}" if error.line else "the capture"
        row("also" if at else "error", error.text, origin)
    if report.error is None:
        row("error", "none", "--line N names one")


def _distinct_errors(report: BugReport) -> list[Error]:
    firsts: dict[str, Error] = {}
    for error in report.errors:
        firsts.setdefault(error.identity, error)
    return list(firsts.values())


def print_reproduction(terminal: Terminal, repro: Reproduction) -> None:
    """Print the verdict and where its files are. The cause and the fix are in the reply."""
    is_preview = repro.deciding is None and repro.fault is None
    if repro.drafts or repro.attempts or repro.passed_over:
        terminal.heading("would try" if is_preview else "tried")
        _print_attempts(terminal, repro)
    if repro.differences and (is_preview or repro.fault):
        terminal.heading("differences from the reporter's machine")
        for text in repro.differences:
            terminal.prose("  * ", clipped(text))
    if repro.nearer_image:
        terminal.prose("  * ", f"the image {repro.nearer_image} is nearer: add --toolkits nvidia")
    if repro.deciding or repro.fault:
        terminal.say()
        verdict = styled(VERDICTS[repro.reproduced], _STYLES[repro.reproduced])
        terminal.say(verdict, f": {repro.reason}")
        terminal.field("reason", repro.fault)
    elif repro.draft:
        terminal.say()
    script = [clipped(line, _LONGEST) for line in script_lines(repro)[:_MOST_LISTED]]
    terminal.field("build" if is_preview else "ran", *script)
    if repro.deciding:
        _print_deciding(terminal, repro, repro.deciding)
    elif repro.recipe_path:
        terminal.field("recipe", str(repro.recipe_path))
    terminal.field("patch", str(repro.patch.file) if repro.patch else None)
    terminal.field("fixed", repro.fix.command if repro.fix else None)
    terminal.field("tries", str(repro.fix.folder / "logs") if repro.fix else None)


def _print_attempts(terminal: Terminal, repro: Reproduction) -> None:
    for each in tries(repro):
        terminal.say(f"  {each.label}: ", styled(each.result, "bold"))
        for text in filter(None, (clipped(each.error, _LONGEST), each.why)):
            terminal.prose("    ", text)
    rest = list(repro.untried)
    if not repro.attempts:
        for draft in rest[:_MOST_LISTED]:
            terminal.say(f"  {draft.label}")
        rest = rest[_MOST_LISTED:]
    if rest and not repro.reproduced and repro.report.error:
        terminal.say(f"  {len(rest)} more left out: choose among them with --cell or --set")


def _print_deciding(terminal: Terminal, repro: Reproduction, attempt: Replay) -> None:
    step = attempt.step
    if attempt.error:
        terminal.field("error", clipped(attempt.error.text))
        later = [each for each in repro.report.errors[1:] if each.is_same(attempt.error)]
        if later and not repro.reproduced:
            note = f"the report has this one too: follow it with --line {later[0].line}"
            terminal.field("note", note)
    terminal.prose_field("known", attempt.known_failure)
    if step:
        terminal.field("log", f"{step.log} (cached)" if step.cached else step.log)
    terminal.field("rerun", run_command(repro))


def reproduction_document(repro: Reproduction) -> dict[str, object]:
    report, diagnosis = repro.report, diagnosis_of(repro)
    topics = ("cuda", "gcc", "os", "driver", *TOPICS)
    return {
        "environment": {topic.replace("-", "_"): report.value(topic) for topic in topics}
        | {"variables": report.environment},
        "differences": list(repro.differences),
        "reproduced": repro.reproduced,
        "reason": repro.reason,
        "facts": [_fact(belief.fact) for belief in report.beliefs.values()],
        "conflicts": [{"believed": _fact(a), "against": _fact(b)} for a, b in conflicts(report)],
        "variables": [asdict(each) for each in report.variables],
        "commands": [asdict(each) for each in report.commands],
        "flags": [asdict(each) for each in quoted_flags(report)],
        "errors": [{"text": each.text, "line": each.line} for each in _distinct_errors(report)],
        "nearer_image": repro.nearer_image,
        "build": script_lines(repro),
        "mended_by": repro.mended_by and repro.mended_by.id,
        "planned": [draft.label for draft in repro.drafts],
        "tried": [
            _try(each) | {"earlier": [_try(earlier) for earlier in each.earlier]}
            for each in repro.attempts
        ],
        "passed_over": [asdict(each) for each in repro.passed_over],
        "diagnosis": asdict(diagnosis) if diagnosis else None,
        "supposed": _supposed(repro.supposed, repro.cured) if repro.supposed else None,
        "question": question(repro),
        "patch": _patch(repro.patch) if repro.patch else None,
        "fix": fixes_document(repro.fix) if repro.fix else None,
        "recipe": repro.recipe_path and str(repro.recipe_path),
        "rerun": run_command(repro),
        **({"error": repro.fault} if repro.fault else {}),
    }


def _supposed(supposed: Supposition, cured: Replay | None) -> dict[str, object]:
    return {"fault": supposed.fault, "cure": supposed.cure, "cured": cured and _try(cured)}


def _patch(patch: ProvedPatch) -> dict[str, object]:
    return {
        "file": str(patch.file),
        "text": patch.content.decode(errors="surrogateescape"),
        "next_error": patch.run.error and patch.run.error.text,
    }


def _try(attempt: Replay) -> dict[str, object]:
    return {
        "label": attempt.draft.label,
        "outcome": attempt.outcome,
        "error": attempt.error and attempt.error.text,
        "why": ": ".join(filter(None, (why_it_moved_on(attempt), _own_failure(attempt)))) or None,
        "conclusive": attempt.obstacle is None,
        "cell": asdict(attempt.cell),
    }


def _fact(fact: Fact) -> dict[str, object]:
    return {"topic": fact.topic, "value": fact.value, "line": fact.line, "origin": fact.origin}
