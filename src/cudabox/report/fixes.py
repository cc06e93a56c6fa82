"""Reports the result of `cudabox fix` in the terminal and as JSON.

A fix is a list of settings. A setting with `steps` is a variable or command of those steps, and
one without is a patch or a part of the toolchain. `whole` is its new value in full, and `written`
is the same as an extension of the old value, such as `$CXXFLAGS -O2`.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from rich.text import Text

from cudabox.mend.edits import PATCH, Setting
from cudabox.mend.patching.sites import ByHand
from cudabox.mend.patching.toolkit_home import FOUND_BY_THE_SHELL
from cudabox.mend.patching.unbuilt import NOT_BUILT
from cudabox.model.components import LIBRARIES
from cudabox.model.record import CellRecord
from cudabox.report import facts
from cudabox.report.explanation import print_failure
from cudabox.report.grid import grid, verdict
from cudabox.report.terminal import Terminal, styled
from cudabox.report.text import at_most, grouped
from cudabox.search.fix.result import Fix, FixResult, Try

# The recipe's lists of things to install, and where each list's items come from.
_INSTALL_LISTS = {
    "components": "the toolkit's",
    "packages": "the system's",
    "tools": "conda-forge's",
    "pip": "pip's",
}
_MOST_PATCH_LINES = 120
_MOST_PLACES = 30
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def _shell_word(template: str) -> str:
    """Return a recipe's value as one word for a shell, with its variables left to expand."""
    escaped = re.sub(r'["`\\]|\$\$', lambda found: f"\\{found[0][0]}", template)
    return f'"{escaped}"'.replace("!", "\"'!'\"")


def shell_lines(fix: Fix) -> Iterator[str]:
    """Yield shell commands, or comments, that apply a fix outside cudabox."""
    # The sandbox sets CUDA_HOME, but the reader's machine may not.
    if any(re.search(r"\$\{?CUDA_HOME\b", each.written) for each in fix.settings if each.steps):
        yield f'export CUDA_HOME="{FOUND_BY_THE_SHELL}"'
    for each in fix.settings:
        if each.name == PATCH:
            yield f"# apply the patch: {each.whole}"
        elif each.name.startswith("run:"):
            yield from each.whole.splitlines()
        elif each.steps:
            yield f"export {each.name}={_shell_word(each.written)}"
        elif each.name == "components" and each.whole in LIBRARIES:
            yield f"# install {LIBRARIES[each.whole].title}"
        elif each.name in _INSTALL_LISTS:
            yield f"# install {_INSTALL_LISTS[each.name]} {each.whole}"
        else:
            yield f"# use {each.name.replace('cuda', 'CUDA')} {each.whole}"


def recipe_diff(result: FixResult, fix: Fix) -> list[str]:
    lines = difflib.unified_diff(result.unfixed.splitlines(), fix.recipe.splitlines(), n=2)
    body = list(lines)[3:]  # Skip the two file names and the first hunk's header.
    return ["..." if line.startswith("@@") else line for line in body]


def _in_words(settings: Sequence[Setting]) -> str:
    return ", ".join(
        f"{each.name}={_shell_word(each.written)} from `{each.steps[0]}`"
        if each.steps
        else f"{each.name}={each.whole}"
        for each in settings
    )


def _outcome(tried: Try) -> str:
    if tried.shortfall:
        return tried.shortfall
    if tried.fails_as_before:
        return "no change"
    if tried.cell.status == "failed":
        count = " with {} of {} errors left".format(*tried.errors_left) if tried.errors_left else ""
        return f"fails at `{tried.cell.failed_step}`{count}: {facts.gist(tried.cell)}"
    return f"not tried: {tried.cell.reason}"


def _conclusion(result: FixResult) -> str:
    if result.problem:
        return result.problem
    count = f"{len(result.tried)} {'try' if len(result.tried) == 1 else 'tries'}"
    if result.fixes and not result.fixes[0].keeps_toolchain:
        return f"no fix on this toolchain, but a workaround, in {count}"
    if result.fixes:
        built, sources = result.fixes[0].built
        share = "all the project's" if built == sources else f"{built} of the project's {sources}"
        is_known = built or (sources and result.fixes[0].cell.skipped_cuda_sources)
        return f"fixed, in {count}" + (f"; the recipe builds {share} .cu files" if is_known else "")
    if result.partial:
        return f"not fixed: a partial patch takes some errors away, in {count}"
    diagnosis = (result.furthest.cell if result.furthest else result.cell).diagnosis
    if result.needs_source_change and diagnosis:
        if diagnosis.kind == "project":
            return "no fix: by the diagnosis, the source must change"
        return "no fix among flags, variables and versions: the source or its build must change"
    if result.tried:
        return f"no fix found, in {count}"
    if result.is_out_of_budget:
        return "no fix: no try was finished"
    return "no fix: there is nothing to try"


def print_fixes(terminal: Terminal, result: FixResult) -> None:
    terminal.say()
    if result.cell.diagnosis:
        terminal.say(styled(f"failed {result.cell.failed_step}", "red"), f": {result.cell.id}")
        has_an_answer = result.fixes or result.furthest or any(e.passes for e in result.tried)
        print_failure(terminal, result.cell, with_advice=not has_an_answer)
        terminal.say()
    if failures := [each for each in result.tried if not each.passes]:
        terminal.say(styled("not enough", "bold"))
        for each in failures:
            terminal.say(f"  {_in_words(each.settings)}")
            terminal.prose("    ", styled(_outcome(each), "dim"))
        terminal.say()
    if result.cut_off:
        terminal.say(styled("cut off by --time", "bold"))
        terminal.lines(map(_in_words, result.cut_off), "  ")
        terminal.say()
    for number, fix in enumerate(result.fixes):
        title = "another fix" if number else "the fix"
        _print_fix(terminal, result, fix, title if fix.keeps_toolchain else "a workaround")
    for how, places in grouped((each.how, each) for each in result.by_hand).items():
        _print_places(terminal, f"to port by hand: {how}", places)
    _print_places(terminal, NOT_BUILT, result.fixes[0].not_built if result.fixes else ())
    if result.partial:
        remaining = [
            f"{each.file}:{each.line}: {each.how}" if each.file else each.how
            for each in result.partial.errors_left
        ]
        _print_list(terminal, "errors left with the partial patch", remaining)
    if result.matrix:
        before, after = zip(*result.matrix, strict=True)
        for title, cells in (("before", before), ("with the patch", after)):
            terminal.lines([styled(title, "bold"), *grid(cells, terminal, _status), ""])
    if not result.fixes and (furthest := result.furthest) and furthest.cell.diagnosis:
        terminal.say(styled("it gets further", "bold"), f" with {_in_words(furthest.settings)}")
        print_failure(terminal, furthest.cell)
        terminal.say()
    for note in result.notes:
        terminal.prose("note: ", note)
    terminal.say(f"logs: {result.folder / 'logs'}")
    if result.patch_file:
        terminal.say(f"patch: {result.patch_file} (`git apply` takes it in the source's folder)")
    if result.partial:
        doubt = "not proved from clean" if result.partial.awaits_proof else "not enough by itself"
        terminal.say(f"partial patch: {result.partial.file} (it is {doubt})")
    if result.command:
        terminal.say(f"saved: {result.command}")
    terminal.say(styled(_conclusion(result), "bold red" if result.exit_code else "bold green"))


def _status(cell: CellRecord) -> Text:
    """Return a cell's verdict, without calling it unexpected that a known failure is fixed."""
    return verdict(cell if cell.status == "failed" else replace(cell, expected=None))


def _print_places(terminal: Terminal, title: str, places: Sequence[ByHand]) -> None:
    _print_list(terminal, title, [f"{each.file}:{each.line}: {each.name}" for each in places])


def _print_list(terminal: Terminal, title: str, lines: list[str]) -> None:
    if lines:
        terminal.prose("", title)
        terminal.lines(at_most(lines, _MOST_PLACES, "and {} more, which --json lists"), "  ")
        terminal.say()


def _as_text(patch: bytes | None) -> str | None:
    return None if patch is None else patch.decode("utf-8", "surrogateescape")


def _patch_lines(fix: Fix) -> list[str]:
    lines = (fix.patch or fix.partial_patch or b"").decode("utf-8", "replace").splitlines()
    return at_most(lines, _MOST_PATCH_LINES, "... and {} more lines")


def _print_fix(terminal: Terminal, result: FixResult, fix: Fix, title: str) -> None:
    seen = "seen to pass" if fix.cell.status == "passed" else "seen to build"
    terminal.say(styled(title, "bold green"), f", {seen}")
    terminal.lines(shell_lines(fix), "  ")
    terminal.say()
    has_settings = any(each.name != PATCH for each in fix.settings)
    if has_settings:
        _print_diff(terminal, "in the cell's recipe", recipe_diff(result, fix))
    patch_title = "or in the project" if has_settings and fix.patch else "in the project"
    _print_diff(terminal, patch_title, _patch_lines(fix))
    for caveat in fix.caveats:
        terminal.prose("note: ", caveat)


def _print_diff(terminal: Terminal, title: str, lines: Sequence[str]) -> None:
    if lines:
        terminal.say(styled(title, "bold"))
        for line in lines:
            terminal.say("  ", styled(line.expandtabs(4), _DIFF_STYLES.get(line[:1], "")))
        terminal.say()


def _change(settings: Sequence[Setting]) -> dict[str, object]:
    separators = {**dict.fromkeys(_INSTALL_LISTS, ", "), PATCH: "; "}
    return {
        e.name: e.whole.split(separators[e.name]) if e.name in separators else e.whole
        for e in settings
    }


def _steps(settings: Sequence[Setting]) -> list[str]:
    return list(dict.fromkeys(step for each in settings for step in each.steps))


def fixes_document(result: FixResult) -> dict[str, object]:
    return {
        "cell": asdict(result.cell),
        "fixes": [
            {
                "change": _change(fix.settings),
                "steps": _steps(fix.settings),
                "status": fix.cell.status,
                "shell": list(shell_lines(fix)),
                "diff": "\n".join(recipe_diff(result, fix)),
                "recipe": fix.recipe,
                "notes": fix.caveats,
                "keeps_toolchain": fix.keeps_toolchain,
                "patch": _as_text(fix.patch),
                "partial_patch": _as_text(fix.partial_patch),
                "cuda_sources": dict(zip(("built", "total"), fix.built, strict=True)),
                "not_built": list(map(asdict, fix.not_built)),
            }
            for fix in result.fixes
        ],
        "tried": [
            {
                "change": _change(each.settings),
                "steps": _steps(each.settings),
                "status": each.cell.status,
                "failed_step": each.cell.failed_step,
                "reason": each.shortfall or each.cell.reason,
                "diagnosis": asdict(each.cell.diagnosis) if each.cell.diagnosis else None,
                "log": step.log if (step := each.cell.failure) else None,
            }
            for each in result.tried
        ],
        "cut_off": list(map(_change, result.cut_off)),
        "patch_file": str(result.patch_file) if result.patch_file else None,
        "partial_patch_file": str(result.partial.file) if result.partial else None,
        "errors_left": list(map(asdict, result.partial.errors_left if result.partial else ())),
        "by_hand": list(map(asdict, result.by_hand)),
        "matrix": [{"id": a.id, "before": a.status, "after": b.status} for a, b in result.matrix],
        "needs_source_change": result.needs_source_change,
        "conclusion": _conclusion(result),
        "written": str(result.written) if result.written else None,
        "notes": result.notes,
        "folder": str(result.folder),
        "exit_code": result.exit_code,
        "error": result.problem,
    }
