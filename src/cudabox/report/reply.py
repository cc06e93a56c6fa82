"""The answer to a bug report, in Markdown. It holds no path of this machine."""

import re
import shlex
from collections.abc import Iterator, Sequence

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.mend.architectures import refused_in
from cudabox.mend.edits import PATCH
from cudabox.model.environment import WORK
from cudabox.model.wording import listed
from cudabox.report import facts
from cudabox.report.fixes import shell_lines
from cudabox.report.markdown_syntax import (
    MOST_BYTES,
    clipped,
    code,
    fenced,
    prose,
    short_prose,
    size,
    table_head,
    table_row,
)
from cudabox.report.reproduction import (
    VERDICTS,
    diagnosis_of,
    question,
    readings,
    script_lines,
    tries,
)
from cudabox.report.text import at_most
from cudabox.reproduce.bug_report import BugReport
from cudabox.reproduce.failures import Error
from cudabox.reproduce.replay import Replay
from cudabox.reproduce.reproduce import ProvedPatch, Reproduction

_MOST_COMMANDS = 10
_MOST_ITEMS = 30
_LONGEST_CELL = 160
_IN_THE_CHECKOUT = re.compile(rf"(?:(?<=-[IL])|(?<![\w./~-])){WORK}(?![\w-]|\.\w)")
_NOT_QUOTED = "This patch cannot be quoted exactly. Its file is among the results of the run."
_LEFT_OUT = "The rest is left out for lack of room."


def reply(found: Reproduction) -> str:
    """What settles the thread comes first, since the end is left out if it is too long."""
    blocks = [f"**{VERDICTS[found.reproduced].capitalize()}**: {_sentence(found.reason)}"]
    if found.deciding and found.deciding.outcome != "error":
        blocks += _what_happened(found, found.deciding)
    if found.reproduced:
        blocks += _section("What you can do now", *_for_the_reporter(found))
        if found.patch and found.deciding:
            blocks += _section(
                "The patch", *_for_the_maintainer(found.patch, found.deciding.changes)
            )
        places = found.fix.by_hand if found.fix else ()
        by_hand = [f"`{each.file}:{each.line}`: `{each.name}`: {each.how}" for each in places]
        blocks += _section("To port by hand", _bullets(by_hand))
    elif found.reproduced is None:
        blocks += _section("What you can do now", *_usual_cause(found.report))
    if asked := question(found):
        blocks += _section("One question", prose(asked))
    blocks += _details(found)
    if size("\n\n".join(blocks)) > MOST_BYTES:
        while size("\n\n".join([*blocks, _LEFT_OUT])) > MOST_BYTES:
            blocks.pop()
        blocks.append(_LEFT_OUT)
    return "\n\n".join(blocks) + "\n"


def _what_happened(found: Reproduction, attempt: Replay) -> Iterator[str]:
    if ran := attempt.cell.toolchain:
        tools = f", and {ran.tools}" if ran.tools else ""
        yield _sentence(
            f"This is CUDA {ran.cuda} (nvcc {ran.nvcc}) with {ran.compiler} on {ran.os}{tools}"
        )
    lines = [f"$ {line}" for line in script_lines(attempt.draft)[:_MOST_COMMANDS]]
    lines += _lines_of(attempt.error)
    if lines:
        yield fenced("\n".join(map(clipped, lines)))
    wanted = found.report.error
    if wanted and not set(_lines_of(wanted)) <= set(_lines_of(attempt.error)):
        yield "Your report has:\n\n" + fenced("\n".join(map(clipped, _lines_of(wanted))))
    if found.supposed:
        yield (
            "That fault of the machine is supposed from your error, and was made here on purpose. "
            "Yours may have another. If the project should build on such a machine, "
            "the fault is the project's."
        )
    elif found.reproduced and (said := diagnosis_of(found)) and said.rule:
        yield _of_the_checkout(f"The cause: {facts.worded_cause(said)}")
        if refused_in(found.report.error_text) and not found.report.stated("cuda"):
            yield "An nvcc that is too old for that GPU says the same, so check `nvcc --version`."


def _lines_of(error: Error | None) -> list[str]:
    return list(filter(None, [error.text, error.argument_types])) if error else []


def _of_the_checkout(text: str) -> str:
    """Make a sentence whose paths lead into the reader's checkout, and not into the sandbox's."""
    text = text.removesuffix(".")
    relative = _IN_THE_CHECKOUT.sub(".", text)
    aside = " (paths start at the project's top folder)" if relative != text else ""
    return _sentence(relative + aside)


def _for_the_reporter(found: Reproduction) -> Iterator[str]:
    """What was seen to work, or else the diagnosis's advice."""
    if commit := found.mended_by:
        yield f"Update your copy: the commit {commit.id} ({_code(commit.subject)}) has mended it."
    elif found.is_mended:
        yield "Update your copy: the current source no longer has this error."
    if found.is_mended:
        return
    patch, said = found.patch, diagnosis_of(found)
    if found.supposed:
        yield _sentence(f"{found.supposed.cure}. Then build again from clean")
        yield from _without_the_fault(found.cured, found.report.errors)
        if said and said.rule and said.advice:
            yield _of_the_checkout(
                f"If your machine has no such fault, the usual advice is: {said.advice}"
            )
        return
    fix = next(iter(found.fix.fixes), None) if found.fix else None
    if patch:
        # A comment cannot hold the line ends of Windows.
        words = ["git", "apply", *(["--ignore-whitespace"] if b"\r\n" in patch.content else [])]
        words += [f"--directory={patch.folder}"] if patch.folder else []
        is_quoted = _quoted_patch(patch.content) != _NOT_QUOTED
        which = "Save the patch below" if is_quoted else "Ask a maintainer for the patch, save it"
        yield (
            f"{which} as `fix.patch` in the project's top folder, "
            f"run {_code(shlex.join([*words, 'fix.patch']))} there, and build again from clean."
        )
    if fix and (patch is None or patch.run.error):
        kind = "fix" if fix.keeps_toolchain else "workaround"
        seen = "pass" if fix.cell.status == "passed" else "build"
        yield f"With this {kind}, all of it was seen to {seen}:"
        yield fenced("\n".join(map(clipped, shell_lines(fix))), "sh")
        if any(each.name == PATCH for each in fix.settings):
            yield _quoted_patch(fix.patch or fix.partial_patch or b"")
        yield from (_sentence(f"Note that {each}") for each in fix.caveats)
    if patch is None and fix is None:
        if found.fix:
            yield "No change was found with which the build passes."
        if said and said.rule and said.advice:
            yield _of_the_checkout(f"The usual advice, not confirmed here: {said.advice}")


def _without_the_fault(cured: Replay | None, reported: Sequence[Error]) -> Iterator[str]:
    seen = "Without that fault, the same build here does not have your error"
    if cured is None:
        yield "This is not confirmed here: without that fault, the build did not get further."
    elif cured.error:
        too = ", which your report has too" if any(map(cured.error.is_same, reported)) else ""
        yield f"{seen}. It then fails with another{too}:"
        yield from _next_error(cured.error)
    elif cured.outcome == "timed-out":
        yield f"{seen}. It went on for much longer, and was stopped before its end."
    else:
        yield f"{seen}, and the step that failed passes."


def _next_error(error: Error) -> Iterator[str]:
    yield fenced("\n".join(map(clipped, _lines_of(error))))
    if error.is_understood:
        yield _of_the_checkout(f"Its cause: {facts.worded_cause(error.diagnosis)}")


def _usual_cause(report: BugReport) -> Iterator[str]:
    """An error that was not seen here may still be well known, such as that of a missing nvcc."""
    if report.error is None or (report.error_has(Trait.LACKS_NVCC) and report.shows_nvcc):
        return  # the advice is to install what the reporter has
    said = report.error.diagnosis
    if said.rule and said.advice and said.confidence != "guess":
        yield _sentence(f"By its words alone, your error means that {said.cause}")
        yield _sentence(f"The usual advice, not confirmed here: {said.advice}")


def _for_the_maintainer(patch: ProvedPatch, changes: Sequence[str]) -> Iterator[str]:
    if error := patch.run.error:
        yield "With it the reported error is gone, but the build then fails with another:"
        yield from _next_error(error)
    else:
        steps = "every step" if patch.run.outcome == "passed" else "every step that needs no GPU"
        if patch.run.obstacle:
            yield _sentence(f"With it {steps} passes, but {patch.run.obstacle}")
        else:
            yield f"With it the reported error is gone, and {steps} passes."
    yield _quoted_patch(patch.content)
    also = f", with what got past earlier errors: {'; '.join(changes)}" if changes else ""
    how = "from clean" if patch.is_from_clean else "on top of an earlier build"
    yield _sentence(f"It was tried {how}, and only on the toolchain above{also}")
    yield from (_sentence(f"Note that {each}") for each in patch.caveats)
    if places := [f"`{each.file}:{each.line}`" for each in patch.not_built]:
        yield _sentence(f"The same is in code that was not built or edited: {listed(places)}")


def _quoted_patch(content: bytes) -> str:
    text = content.decode(errors="surrogateescape").replace("\r\n", "\n").removesuffix("\n")
    quoted = fenced(text, "diff")
    return _NOT_QUOTED if text not in quoted or size(quoted) > MOST_BYTES // 2 else quoted


def _details(found: Reproduction) -> Iterator[str]:
    yield from _section("Differences from your machine", _bullets(list(found.differences)))
    read = [[name, _code(value), short_prose(note)] for name, value, note in readings(found.report)]
    yield from _section("What was read", _table(["Your machine", "Value", "From"], read))
    tried = [
        [
            short_prose(each.label),
            f"{each.result} {_code(each.error)}".strip(),
            short_prose(each.why),
        ]
        for each in tries(found)
    ]
    if tried[1:] or not found.reproduced:
        yield from _section(
            "What was tried", _table(["Set-up", "Result", "Why it was left"], tried)
        )


def _section(title: str, *blocks: str) -> list[str]:
    return [f"### {title}\n\n{blocks[0]}", *blocks[1:]] if any(blocks) else []


def _sentence(text: str) -> str:
    return prose(f"{clipped(text, 2000).removesuffix('.')}.")


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {short_prose(each)}" for each in at_most(items, _MOST_ITEMS))


def _table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join([table_head(headings), *map(table_row, rows)]) if rows else ""


def _code(text: str) -> str:
    return code(clipped(text, _LONGEST_CELL)) if text else ""
