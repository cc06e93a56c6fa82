"""`cudabox explain`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cudabox.cli import options
from cudabox.model.errors import UsageError


def explain(
    log: Annotated[str, Argument(metavar="LOG", help="Any build or run log; - is standard input.")],
    rules: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Rules of your own. Repeat for more.")
    ] = None,
    as_json: options.AsJson = False,
) -> int:
    """Say why a build or run failed, from its log alone.

    Exits with 0 if it finds a cause, and 1 if it does not.
    """
    from cudabox.analysis.diagnosis.diagnose import explain_log, not_understood, rules_with
    from cudabox.context.settings import load_settings
    from cudabox.logs.log import Log
    from cudabox.report.console import console_for
    from cudabox.report.explanation import print_diagnoses

    known = rules_with([*(rules or ()), *load_settings({}).rules])
    try:
        text = Log(sys.stdin.buffer) if log == "-" else Log.read(Path(log))
    except OSError as error:
        hint = "give a log file, or - for standard input"
        raise UsageError(f"cannot read the log ({error.strerror})", hint=hint, where=log) from None
    if not text.lines:
        hint = "errors go to standard error, so save them with 2>&1"
        raise UsageError("the log is empty", hint=hint, where=log)
    diagnoses = explain_log(text, known) or [not_understood(text)]
    if as_json:
        options.print_json(diagnoses=[asdict(each) for each in diagnoses])
    else:
        print_diagnoses(console_for(sys.stdout), diagnoses)
    return int(diagnoses[0].kind == "unknown")
