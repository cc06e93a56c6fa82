"""`repro` in a terminal, and as JSON."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import NamedTuple

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.logs.facts import LOOKALIKES, TOPICS, Fact
from cudabox.model.recipe import NO_TOOLKIT
from cudabox.model.record import Diagnosis
from cudabox.report.fixes import fixes_document
from cudabox.report.markdown_syntax import clipped
from cudabox.report.terminal import Terminal, styled
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.drafts import Draft
from cudabox.reproduce.failures import Error
from cudabox.reproduce.flags import quoted_flags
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
_LEADS_TO_NVCC = re.compile(r"^PATH$|CUDA|NVCC")  # a variable's name
_CAPTURE = (
    "Could you run the failing command as `cudabox capture -- COMMAND`, and attach the file that "
    "it writes? It records the toolchain and the output, and leaves out secrets."
)
_QUESTIONS = {
    "no-error": "Could you paste the failing command and all that it prints, as text?",
    "toolkit-unknown": "What does `nvcc --version` print, in the shell in which the build fails?",
    "pytorch-unknown": "What does `python -m torch.utils.collect_env` print?",
    "not-installed": "What does `type nvcc gcc g++; ls -d /usr/local/cuda*` print?",
    "command-unknown": "Which commands did you run after cloning, and in which folder?",
}


def conflicts(report: BugReport) -> Iterator[tuple[Fact, Fact]]:
    """What is believed, and a statement against it."""
    for topic, belief in report.beliefs.items():
        if topic not in (*LOOKALIKES, "nvcc", "cuda-release", "gpu"):
            yield from ((belief.fact, rival) for rival in belief.rivals[:_MOST_RIVALS])


def readings(report: BugReport) -> Iterator[tuple[str, str, str]]:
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
    error: str = ""  # only one that is not the reported one
    why: str = ""  # it was left


def tries(found: Reproduction) -> Iterator[TryInWords]:
    for passed in found.passed_over:
        yield TryInWords(passed.label, "not tried", why=passed.why)
    for attempt in (each for last in found.attempts for each in (*last.earlier, last)):
        why = why_it_moved_on(attempt) or ""
        error = attempt.error.text if attempt.error and why else ""
        result, wanted = OUTCOMES[attempt.outcome], found.report.error
        if why and attempt.error and wanted and attempt.error.is_crash_like(wanted):
            result = "the same kind of crash"
        yield TryInWords(attempt.draft.label, result, error, why)


def why_it_moved_on(attempt: Replay) -> str | None:
    """Return why a try was left, or None for the one that reproduced the failure.

    It holds no path of this machine.
    """
    if attempt.obstacle or attempt.outcome == "same":
        return attempt.obstacle
    return "the reported failure did not appear"


def diagnosis_of(found: Reproduction) -> Diagnosis | None:
    """Return the diagnosis, less a cause in the machine that the run has refuted."""
    said = found.diagnosis
    if said is None or not _misses_nvcc_on_a_sound_machine(found):
        return said
    return replace(
        said,
        kind="project",
        cause="the build misses nvcc here too, where it is on PATH and CUDA_HOME names its "
        "toolkit, so the build's own files or the command look for it in another place",
        advice="Find where they set nvcc's path, the toolkit's folder or PATH. Have that line "
        "use the nvcc on PATH, or set the variable that it reads.",
    )


def _misses_nvcc_on_a_sound_machine(found: Reproduction) -> bool:
    report, attempt = found.report, found.deciding
    if not found.reproduced or attempt is None or found.supposed or report.is_capture:
        return False
    # PyTorch's CPU-only build also says that it finds no toolkit, and no nvcc mends that.
    is_of_nvcc = any(each.verb == "own-nvcc" for each in report.remedies)
    recipe = attempt.work.task.recipe
    assigned = [*recipe.env, *(each for step in recipe.steps for each in step.env)]
    has_toolkit = attempt.work.specs[0].setup != NO_TOOLKIT
    is_sound = has_toolkit and not any(_LEADS_TO_NVCC.search(each.name) for each in assigned)
    return report.error_has(Trait.LACKS_NVCC) and is_of_nvcc and is_sound


def question(found: Reproduction) -> str | None:
    """Return what would decide an open report, or None if the reporter has no more to tell."""
    report, doubt = found.report, found.doubt
    if found.reproduced or found.fault or found.deciding is None or doubt == "timed-out":
        return None
    if doubt == "toolkit-unavailable":
        if found.deciding.obstacle:
            return None
        return f"Does it also fail for you with CUDA {found.deciding.cuda}?"
    if report.is_capture:
        return None
    if doubt == "needs-gpu":
        return None if report.value("gpu") else "What does `nvidia-smi` print?"
    return _QUESTIONS.get(doubt or "", _CAPTURE)


def script_lines(draft: Draft | None) -> list[str]:
    return "\n".join(draft.commands).splitlines() if draft else []


def _fault(attempt: Replay) -> str | None:
    if attempt.outcome != "error":
        return None
    return attempt.cell.reason or (attempt.step.reason if attempt.step else None)


def run_command(found: Reproduction) -> str | None:
    if found.deciding is None:
        return None
    request = found.deciding.work.task.request
    return shlex.join(["cudabox", "run", str(request.recipe), *request.options()])


def print_reading(terminal: Terminal, report: BugReport) -> None:
    def row(name: str, text: str, note: str) -> None:
        terminal.say(
            styled(f"  {name:<19}", "dim"),
            clipped(text, _LONGEST),
            styled(f"  ({note})", "dim"),
        )

    terminal.say(styled("the capture says" if report.is_capture else "the report says", "bold"))
    for reading in readings(report):
        row(*reading)
    shown = [
        e for e in report.variables if not report.is_capture or e.name not in ("LANG", "LC_ALL")
    ]
    for each in shown[: 2 * _MOST_LISTED]:
        name = "variable" if each.is_in_force else "not applied"
        row(name, f"{each.name}={each.value}", f"line {each.line}, {each.origin}")
    for command in report.commands[:_MOST_LISTED]:
        row("command", command.text, f"line {command.line}" if command.line else "from its output")
    for flags in quoted_flags(report):
        row(f"{flags.kind} flags", " ".join(flags.words), f"line {flags.line}")
    for warning in report.warnings[:_MOST_LISTED]:
        row("warning", warning, "the capture's")
    for at, error in enumerate(_distinct(report)[:_MOST_ERRORS]):
        row(
            "also" if at else "error",
            error.text,
            f"line {error.line}" if error.line else "the capture",
        )
    if report.error is None:
        row("error", "none", "--line N names one")


def _distinct(report: BugReport) -> list[Error]:
    firsts: dict[str, Error] = {}
    for error in report.errors:
        firsts.setdefault(error.identity, error)
    return list(firsts.values())


def print_reproduction(terminal: Terminal, found: Reproduction) -> None:
    """Print the verdict and where its files are. The cause and the fix are in the reply."""
    is_preview = found.deciding is None and found.fault is None
    if found.drafts or found.attempts or found.passed_over:
        terminal.heading("would try" if is_preview else "tried")
        _print_attempts(terminal, found)
    if found.differences and (is_preview or found.fault):
        terminal.heading("differences from the reporter's machine")
        for text in found.differences:
            terminal.prose("  * ", clipped(text))
    if found.nearer_image:
        terminal.prose("  * ", f"the image {found.nearer_image} is nearer: add --toolkits nvidia")
    if found.deciding or found.fault:
        terminal.say()
        terminal.say(
            styled(VERDICTS[found.reproduced], _STYLES[found.reproduced]),
            f": {found.reason}",
        )
        terminal.field("reason", found.fault)
    elif found.draft:
        terminal.say()
    script = [clipped(line, _LONGEST) for line in script_lines(found.draft)[:_MOST_LISTED]]
    terminal.field("build" if is_preview else "ran", *script)
    if found.deciding:
        _print_deciding(terminal, found, found.deciding)
    elif found.recipe_path:
        terminal.field("recipe", str(found.recipe_path))
    terminal.field("patch", str(found.patch.file) if found.patch else None)
    terminal.field("fixed", found.fix.command if found.fix else None)
    terminal.field("tries", str(found.fix.folder / "logs") if found.fix else None)


def _print_attempts(terminal: Terminal, found: Reproduction) -> None:
    for each in tries(found):
        terminal.say(f"  {each.label}: ", styled(each.result, "bold"))
        for text in filter(None, (clipped(each.error, _LONGEST), each.why)):
            terminal.prose("    ", text)
    rest = list(found.untried)
    if not found.attempts:
        for draft in rest[:_MOST_LISTED]:
            terminal.say(f"  {draft.label}")
        rest = rest[_MOST_LISTED:]
    if rest and not found.reproduced and found.report.error:
        terminal.say(f"  {len(rest)} more left out: choose among them with --cell or --set")


def _print_deciding(terminal: Terminal, found: Reproduction, attempt: Replay) -> None:
    step = attempt.step
    if attempt.error:
        terminal.field("error", clipped(attempt.error.text))
        later = [each for each in found.report.errors[1:] if each.is_same(attempt.error)]
        if later and not found.reproduced:
            terminal.field(
                "note",
                f"the report has this one too: follow it with --line {later[0].line}",
            )
    terminal.prose_field("known", attempt.known_failure)
    if step:
        terminal.field("log", f"{step.log} (cached)" if step.cached else step.log)
    terminal.field("rerun", run_command(found))


def reproduction_document(found: Reproduction) -> dict[str, object]:
    report, said = found.report, diagnosis_of(found)
    topics = ("cuda", "gcc", "os", "driver", *TOPICS)
    return {
        "environment": {topic.replace("-", "_"): report.value(topic) for topic in topics}
        | {"variables": report.environment},
        "differences": list(found.differences),
        "reproduced": found.reproduced,
        "reason": found.reason,
        "facts": [_fact(belief.fact) for belief in report.beliefs.values()],
        "conflicts": [{"believed": _fact(a), "against": _fact(b)} for a, b in conflicts(report)],
        "variables": [asdict(each) for each in report.variables],
        "commands": [asdict(each) for each in report.commands],
        "flags": [asdict(each) for each in quoted_flags(report)],
        "errors": [{"text": each.text, "line": each.line} for each in _distinct(report)],
        "nearer_image": found.nearer_image,
        "build": script_lines(found.draft),
        "mended_by": found.mended_by and found.mended_by.id,
        "planned": [draft.label for draft in found.drafts],
        "tried": [
            _try(each) | {"earlier": [_try(earlier) for earlier in each.earlier]}
            for each in found.attempts
        ],
        "passed_over": [asdict(each) for each in found.passed_over],
        "diagnosis": asdict(said) if said else None,
        "supposed": _supposed(found.supposed, found.cured) if found.supposed else None,
        "question": question(found),
        "patch": _patch(found.patch) if found.patch else None,
        "fix": fixes_document(found.fix) if found.fix else None,
        "recipe": found.recipe_path and str(found.recipe_path),
        "rerun": run_command(found),
        **({"error": found.fault} if found.fault else {}),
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
        "why": ": ".join(filter(None, (why_it_moved_on(attempt), _fault(attempt)))) or None,
        "conclusive": attempt.obstacle is None,
        "cell": asdict(attempt.cell),
    }


def _fact(fact: Fact) -> dict[str, object]:
    return {"topic": fact.topic, "value": fact.value, "line": fact.line, "origin": fact.origin}
