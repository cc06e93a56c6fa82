"""`cudabox.repro`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cudabox.api.calls import VERSIONED, BuildOptions, Document, FileName, api_function
from cudabox.api.frontend import SILENT, Frontend
from cudabox.model.errors import Cancelled, ExitCode, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from cudabox.reproduce.bug_report import BugReport
    from cudabox.reproduce.project import Project


@api_function
def repro(
    report: FileName,
    *,
    recipe: FileName | None = None,
    source: FileName | None = None,
    command: str | None = None,
    line: int | None = None,
    dry_run: bool = False,
    fix: bool = False,
    write: FileName | None = None,
    reply: FileName | None = None,
    timeout: str = "30m",
    _frontend: Frontend = SILENT,
    **options: "Unpack[BuildOptions]",
) -> Document:
    """Reproduce the bug report in a file, and write a reply to it, as `cudabox repro` does."""
    from cudabox.commands.sessions import new_session
    from cudabox.context.context import Context
    from cudabox.mend.saving import with_lasting_patches
    from cudabox.report import formats
    from cudabox.report.reply import reply as reply_to
    from cudabox.report.reproduction import print_reading, print_reproduction, reproduction_document
    from cudabox.reproduce.mending import with_fix
    from cudabox.reproduce.project import open_project
    from cudabox.reproduce.reproduce import Reproducer, Reproduction

    recipe, source, write, reply = (Path(e) if e else None for e in (recipe, source, write, reply))
    if not (recipe or source or dry_run):
        hint = "add --source FOLDER or --recipe FILE, or --dry-run to only read the report"
        raise UsageError("there is no project to build", hint=hint)
    if dry_run and (fix or reply):
        raise UsageError(f"--{'fix' if fix else 'reply'} needs a run", hint="leave out --dry-run")
    if write and not (recipe or source):
        hint = "add --source or --recipe"
        raise UsageError("a recipe needs a project", hint=hint, where="--write")
    _check_outputs(write, reply, [Path(each) for each in (report, recipe) if each and each != "-"])
    project = open_project(recipe, source, command, timeout, options)
    bug = _read(report, project, line)
    _frontend.show(print_reading, bug, beside_json=True)
    with (
        _frontend.watching(brief=True) as (observer, stop),
        new_session(Context(project.task.settings, stop, observer)) as session,
    ):
        reproducer = Reproducer(bug, project, session)
        try:
            result = reproducer.preview(write) if dry_run else reproducer.run(write)
        except Cancelled:
            if dry_run:
                raise
            # The reply can still tell what was read, and what the error usually means.
            result = Reproduction(
                bug, None, "the run was cut short", fault="interrupted", doubt="our-fault"
            )
        if result.recipe_path and result.draft:
            text, _ = with_lasting_patches(result.draft.text, result.recipe_path)
            formats.write(result.recipe_path, text)
        # A `supposed` failure simulates a fault of the reporter's machine, which no patch mends.
        if fix and result.reproduced and not result.supposed:
            observer.note(f"reproduced: {result.reason}")
            result = with_fix(result, session, lambda e: _save_reply(reply_to(e), reply, e.folder))
    _frontend.show(print_reproduction, result, beside_json=True)
    markdown = None if dry_run else reply_to(result)
    _save_reply(markdown or "", reply, result.folder)
    if markdown and (result.reproduced or not result.fault):
        shown = f"\nA reply, in Markdown:\n\n{markdown}"
        _frontend.show(lambda terminal: terminal.write(shown), beside_json=True)
    code = ExitCode.AS_EXPECTED if dry_run or result.reproduced else ExitCode.UNEXPECTED
    if result.fault:
        code = ExitCode.INTERRUPTED if stop.interrupted else ExitCode.INCOMPLETE
    _frontend.set_exit_code(code)
    return VERSIONED | reproduction_document(result) | {"reply": markdown, "exit_code": int(code)}


def _save_reply(markdown: str, chosen: Path | None, run_folder: Path | None) -> None:
    from cudabox.report import formats

    for file in filter(None, (chosen, run_folder and run_folder / "reply.md")):
        formats.write(file, markdown)


def _check_outputs(write: Path | None, reply: Path | None, inputs: list[Path]) -> None:
    from cudabox.report.destinations import check_destination

    for file in filter(None, (write, reply)):
        if any(_is_same_file(file, each) for each in inputs):
            raise UsageError("this file is an input", hint="choose another name", where=str(file))
        check_destination(file, is_recipe=file == write)
    if write and reply and _is_same_file(write, reply):
        problem = "--write and --reply name the same file"
        raise UsageError(problem, hint="choose another name", where=str(reply))


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:  # one of them is yet to be written
        return os.path.realpath(one) == os.path.realpath(other)


def _read(report: FileName, project: "Project", line: int | None) -> "BugReport":
    from cudabox.reproduce.reading.reader import read_report

    rules = project.task.rules
    try:
        if report == "-":
            return read_report(sys.stdin.buffer, "standard input", rules, line)
        with open(report, "rb") as file:
            return read_report(file, os.fspath(report), rules, line)
    except OSError as error:
        hint = "give a file with the report's text, or - for standard input"
        message = f"cannot read the report ({error.strerror})"
        raise UsageError(message, hint=hint, where=os.fspath(report)) from None
