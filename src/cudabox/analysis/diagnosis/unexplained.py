"""For `cudabox explain`: a last-resort diagnosis of a log that no rule matches.

It quotes the likeliest error message, or else says why the log lacks one and where to look.
`shown(table, text)` yields the entries of a table in knowledge/data whose signs the text has.
"""

import re
from dataclasses import replace

from cudabox.analysis.diagnosis.rules import fill
from cudabox.logs.first_error import EXCEPTION, LONGEST_EVIDENCE, is_echo, quoted, reports_no_fault
from cudabox.logs.log import Line, Log, may_tell
from cudabox.logs.programs import Message, is_frame, is_summary, messages, programs_of, shown
from cudabox.model.record import Diagnosis

UNKNOWN_ERROR, CUT_TRACE, ONLY_A_SUMMARY = "unknown-error", "cut-trace", "only-a-summary"

_LINES_READ = 300  # this many lines at the end, and as many suspicious lines before them
_LINES_OF_A_NOTE = 5  # a text this short may be a person's note, and not a program's output
_PACKAGE = re.compile(r'-packages[/\\]+([A-Za-z]\w+)[/\\]|File "(\w+)/\S+\.pyx')  # in a frame
_QUOTED_OR_PATH = re.compile(r"""(?<!n)['"]([^'"]{1,120})['"](?!\w)|: .*?([\w~/.\\-]+\.\w+)""")
_OTHER_LOG = re.compile(r"(?<![^\s'\"(])[\w./\\:~-]+\.(log|err)\b|(?<=look at the )/\S+")
_NOT_HERE = "the real error is not in this text"
_RERUN = "Then explain that whole log."
_ANY_PROGRAM = "Its message is above this line or cut off below it; save all with `> log 2>&1`."
_TO_THE_END = "An error comes last, so save the output to its end, with `> log 2>&1`."
_SEARCH = (
    "Check the input or setting that it names. Try the project's own example, with the versions "
    "that it names or its latest release, and search its issues for these words."
)


def unexplained(log: Log) -> Diagnosis | None:
    """Report an unknown error, else a cut stack trace, else a bare "step failed", else no error."""
    early, late = log.lines[log.start : -_LINES_READ], log.lines[log.start :][-_LINES_READ:]
    suspicious = [e for e in early if may_tell(e.plain) and (not is_echo(e) or is_summary(e))]
    lines = suspicious[:_LINES_READ] + late
    frames = [line for line in log.lines[log.start :] if is_frame(line)]
    found = messages(lines, log)
    failures = [line for line in lines if is_summary(line)] + [each.lines[0] for each in found]
    trace = next(shown("traces", "\n".join(line.plain for line in frames)))
    is_cut_off = frames and not _has_message(frames, lines, failures, "ends_in_message" in trace)
    programs = programs_of(log)
    name = programs[-1]["name"] if programs else "the program"
    activity = next(shown("activities", log.plain), {}) if frames else {}
    packages = ["".join(each) for line in frames for each in _PACKAGE.findall(line.plain)]
    context = f" in {packages[-1]}" if packages else ""  # the Python package of the last frame
    context += f" while {activity['doing']}" if activity else ""
    other_logs = [f"Read {each[0]} too." for each in _OTHER_LOG.finditer(log.plain[-3000:])]
    hints = [activity.get("advice", ""), *(each["shows"] for each in programs), *other_logs[-1:]]
    error = next((each for each in found if not (is_cut_off and each.is_aside)), None)
    if error and (error.gives_a_reason or (error.meaning and not is_cut_off)):
        fixes = [each.get("mends", "") for each in programs]
        if error.meaning:
            return _by_wording(error, context, hints[0], fixes)
        cause = f"cudabox has no rule for this failure, but this is the error{context}"
        return _answer(UNKNOWN_ERROR, cause, error.lines, [*hints, *fixes, _SEARCH])
    step = next(shown("steps", "\n".join(line.plain for line in failures)), None)
    step_advice = [step["advice"]] if step else []
    if is_cut_off:
        cause = f"{_NOT_HERE}; {trace['name']} is cut off from its message"
        cause += f", and shows only a failure{context}" if context else ""
        last = next((line for line in reversed(frames) if ", line " in line.plain), frames[0])
        return _answer(CUT_TRACE, cause, [last], [trace["where"], *step_advice, *hints, _RERUN])
    if failures:
        cause = f"{_NOT_HERE}; {name} only reports that a step failed, and not why"
        if found:  # A message that seems to give no reason may still be the error.
            cause = f"a guess: {cause}"
        if not programs and not step_advice:
            hints.append(_ANY_PROGRAM)
        return _answer(ONLY_A_SUMMARY, cause, failures[:1], [*step_advice, *hints, _RERUN])
    if programs or len(lines) > _LINES_OF_A_NOTE or any(map(reports_no_fault, lines)):
        cause = f"cudabox sees no error in this output of {name}, which may be cut before it"
        return _answer("no-error", cause, lines[-1:], [*hints, _TO_THE_END, _RERUN])
    return None


def _has_message(frames: list[Line], lines: list[Line], errors: list[Line], is_last: bool) -> bool:
    """Tell whether a stack trace has its message. Python's comes last, and most others first."""
    if is_last:
        return any(e.number > frames[-1].number and EXCEPTION.match(e.plain) for e in errors)
    above = [line for line in lines if line.number < frames[0].number]
    return any(line in errors for line in above[-2:])


def _by_wording(error: Message, context: str, activity_advice: str, fixes: list[str]) -> Diagnosis:
    """Explain an error by the entry of error_words.yaml that its words match."""
    named = _QUOTED_OR_PATH.search(" ".join(line.plain for line in error.lines))
    thing = {"name": f"`{named[1] or named[2]}`" if named else "what the message names"}
    cause, advice = (fill(error.meaning[key], thing) for key in ("means", "advice"))
    if "kind" not in error.meaning:  # The entry is vague, so add what the stack trace shows.
        cause = f"a guess: {cause},{context}" if context else f"a guess: {cause}"
        advice += f" {activity_advice}"
    diagnosis = _answer(UNKNOWN_ERROR, cause, error.lines, [advice, *fixes])
    return replace(diagnosis, kind=error.meaning.get("kind", "unknown"), subject=cause)


def _answer(rule: str, cause: str, lines: list[Line], hints: list[str]) -> Diagnosis:
    evidence = tuple(quoted(line)[:LONGEST_EVIDENCE] for line in lines)
    advice = " ".join(" ".join(hints).split())
    return Diagnosis(cause, "unknown", None, evidence, advice, rule, "", "guess")
