"""For `cudabox repro`: writes the Markdown reply to a bug report, with no path of this machine.

`deciding` is the attempt on which the verdict rests. `supposed` is a fault of the reporter's
machine that was simulated to get the error, and `cured` is the rerun without that fault.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

from cudabox.analysis.diagnosis.traits import Trait
from cudabox.mend.architectures import refused_in
from cudabox.mend.edits import PATCH
from cudabox.model.environment import WORK
from cudabox.model.supplies import TOOLS_HOME
from cudabox.model.versions import version_order
from cudabox.model.wording import listed
from cudabox.project.draft import STAND_INS
from cudabox.report import facts, reproduction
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
from cudabox.report.text import at_most
from cudabox.reproduce.failures import Error
from cudabox.reproduce.mending import tries_without_the_error
from cudabox.reproduce.replay import Replay
from cudabox.reproduce.reproduce import ProvedPatch, Reproduction

_MOST_COMMANDS = 10
_MOST_ITEMS = 30
_LONGEST_CELL = 160
# The sandbox's /work at the start of a path, as in `-I/work/include` but not `/a/work`.
_WORK_FOLDER = re.compile(rf"(?:(?<=-[IL])|(?<![\w./~-])){WORK}(?![\w-]|\.\w)")
_SITE_PACKAGES = re.compile(rf"{TOOLS_HOME}/lib/python[\d.]+/site-packages")
_FIRST_GCC_WITH = {"-std=c++14": 5, "-std=c++17": 7, "-std=c++20": 10}  # as nvcc's host compiler
_NOT_QUOTED = "This patch cannot be quoted exactly. Its file is among the results of the run."
_LEFT_OUT = "The rest is left out for lack of room."


def reply(repro: Reproduction) -> str:
    """Put the verdict and the fix first, since a reply that is too long loses its end."""
    verdict = reproduction.VERDICTS[repro.reproduced]
    blocks = [f"**{verdict.capitalize()}**: {_sentence(repro.reason)}"]
    if repro.deciding and repro.deciding.outcome != "error":
        blocks += _what_happened(repro, repro.deciding)
    if repro.reproduced:
        blocks += _section("What you can do now", *_for_the_reporter(repro))
        if repro.patch and repro.deciding:
            patch = _for_the_maintainer(repro.patch, repro.deciding.changes)
            blocks += _section("The patch", *patch)
        places = repro.fix.by_hand if repro.fix else ()
        by_hand = [f"`{each.file}:{each.line}`: `{each.name}`: {each.how}" for each in places]
        blocks += _section("To port by hand", _bullets(by_hand))
    elif repro.reproduced is None:
        blocks += _section("What you can do now", *_usual_cause(repro))
    if asked := reproduction.question(repro):
        blocks += _section("One question", prose(asked))
    blocks += _details(repro)
    if size("\n\n".join(blocks)) > MOST_BYTES:
        while size("\n\n".join([*blocks, _LEFT_OUT])) > MOST_BYTES:
            blocks.pop()
        blocks.append(_LEFT_OUT)
    return "\n\n".join(blocks) + "\n"


def _what_happened(repro: Reproduction, attempt: Replay) -> Iterator[str]:
    if used := attempt.cell.toolchain:
        tools = f", and {used.tools}" if used.tools else ""
        yield _sentence(
            f"This is CUDA {used.cuda} (nvcc {used.nvcc}) with {used.compiler} on {used.os}{tools}"
        )
    lines = [f"$ {line}" for line in reproduction.script_lines(repro)[:_MOST_COMMANDS]]
    lines += _lines_of(attempt.error)
    if lines:
        yield fenced("\n".join(map(clipped, lines)))
    reported = repro.report.error
    if reported and not set(_lines_of(reported)) <= set(_lines_of(attempt.error)):
        yield "Your report has:\n\n" + fenced("\n".join(map(clipped, _lines_of(reported))))
    if repro.supposed:
        yield (
            "That fault of the machine is supposed from your error, and was made here on purpose. "
            "Yours may have another. If the project should build on such a machine, "
            "the fault is the project's."
        )
    elif repro.reproduced and (diagnosis := reproduction.diagnosis_of(repro)) and diagnosis.rule:
        yield _with_relative_paths(f"The cause: {facts.worded_cause(diagnosis)}")
        if refused_in(repro.report.error_text) and not repro.report.stated("cuda"):
            yield "An nvcc that is too old for that GPU says the same, so check `nvcc --version`."


def _lines_of(error: Error | None) -> list[str]:
    return list(filter(None, [error.text, error.argument_types])) if error else []


def _with_relative_paths(text: str) -> str:
    """Make a sentence whose paths lead into the reader's checkout, and not into the sandbox's."""
    text = _without_our_python(text.removesuffix("."))
    relative = _WORK_FOLDER.sub(".", text)
    aside = " (paths start at the project's top folder)" if relative != text else ""
    return _sentence(relative + aside)


def _without_our_python(text: str) -> str:
    """Put placeholders for the folders of the sandbox's Python."""
    return _SITE_PACKAGES.sub("<site-packages>", text).replace(TOOLS_HOME, "<Python prefix>")


def _for_the_reporter(repro: Reproduction) -> Iterator[str]:
    """Yield the fix that was seen to work, or else the diagnosis's advice."""
    if commit := repro.mended_by:
        yield f"Update your copy: the commit {commit.id} ({_code(commit.subject)}) has mended it."
    elif repro.is_mended:
        yield "Update your copy: the current source no longer has this error."
    if repro.is_mended:
        return
    patch, diagnosis = repro.patch, reproduction.diagnosis_of(repro)
    if repro.supposed:
        yield _sentence(f"{repro.supposed.cure}. Then build again from clean")
        yield from _cured_run(repro.cured, repro.report.errors)
        if diagnosis and diagnosis.rule and diagnosis.advice:
            yield _with_relative_paths(
                f"If your machine has no such fault, the usual advice is: {diagnosis.advice}"
            )
        return
    fix = next(iter(repro.fix.fixes), None) if repro.fix else None
    if patch:
        words = ["git", "apply"]
        if b"\r\n" in patch.content:  # The patch loses its CRLF line ends when it is posted.
            words.append("--ignore-whitespace")
        if patch.folder:
            words.append(f"--directory={patch.folder}")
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
        yield fenced(_without_our_python("\n".join(map(clipped, shell_lines(fix)))), "sh")
        if any(each.name == PATCH for each in fix.settings):
            yield _quoted_patch(fix.patch or fix.partial_patch or b"")
        yield from (_sentence(f"Note that {each}") for each in fix.caveats)
    if patch is None and fix is None:
        if repro.fix:
            yield "No change was found with which the build passes."
            yield from _partial_remedies(repro)
        if diagnosis and diagnosis.rule and diagnosis.advice:
            yield _with_relative_paths(_usual_advice(diagnosis.advice, repro))


def _partial_remedies(repro: Reproduction) -> Iterator[str]:
    """List the single settings with which the build failed otherwise."""
    items = [
        _without_our_python(f"`{setting.name}={setting.written}`: `{error.text}`")
        for tried, error in tries_without_the_error(repro)
        for setting in tried.settings
        if len(tried.settings) == 1 and setting.name != PATCH
    ]
    if items:
        yield "With each of these your error did not appear, but another did, which may hide it:"
        yield _bullets(items)


def _usual_advice(advice: str, repro: Reproduction) -> str:
    """Word advice, and say if its flags were tried in vain or the reporter's gcc lacks them."""
    flags = set(re.findall(r"(?<!\S)-\S*\w", advice))
    settings = (e for tried in repro.fix.tried for e in tried.settings) if repro.fix else ()
    is_tried = flags and flags <= {word for each in settings for word in each.whole.split()}
    status = "which was not enough here" if is_tried else "not confirmed here"
    gcc = repro.report.value("gcc")
    for flag, first in _FIRST_GCC_WITH.items():
        if gcc and flag in flags and version_order(gcc)[0] < first:
            advice = f"Your gcc {gcc} is too old for {flag}, which takes gcc {first}. {advice}"
            break
    return f"The usual advice, {status}: {advice}"


def _cured_run(cured: Replay | None, reported: Sequence[Error]) -> Iterator[str]:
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
        yield _with_relative_paths(f"Its cause: {facts.worded_cause(error.diagnosis)}")


def _usual_cause(repro: Reproduction) -> Iterator[str]:
    """Give the usual advice for a well-known error that could not be reproduced."""
    report = repro.report
    if report.error is None or (report.error_has(Trait.LACKS_NVCC) and report.shows_nvcc):
        return  # The advice would be to install nvcc, which the reporter has.
    diagnosis = report.error.diagnosis
    if diagnosis.rule and diagnosis.advice and diagnosis.confidence != "guess":
        yield _sentence(f"By its words alone, your error means that {diagnosis.cause}")
        yield _sentence(_usual_advice(diagnosis.advice, repro))


def _for_the_maintainer(patch: ProvedPatch, changes: Sequence[str]) -> Iterator[str]:
    if error := patch.run.error:
        yield "With it the reported error is gone, but the build then fails with another:"
        yield from _next_error(error)
    else:
        steps = "every step" if patch.run.outcome == "passed" else "every step that needs no GPU"
        build = patch.run.draft.build
        if patch.run.obstacle:
            yield _sentence(f"With it {steps} passes, but {patch.run.obstacle}")
        elif build and build.method.kind in STAND_INS:
            built = f"With it the reported error is gone from what was built: {build.method.found}"
            yield _sentence(f"{built}. No build of the project's own was run with it")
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


def _details(repro: Reproduction) -> Iterator[str]:
    yield from _section("Differences from your machine", _bullets(list(repro.differences)))
    machine = reproduction.machine_facts(repro.report)
    read = [[name, _code(value), short_prose(note)] for name, value, note in machine]
    yield from _section("What was read", _table(["Your machine", "Value", "From"], read))
    tried = [
        [short_prose(label), f"{result} {_code(error)}".strip(), short_prose(why)]
        for label, result, error, why in reproduction.tries(repro)
    ]
    if len(tried) > 1 or not repro.reproduced:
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
