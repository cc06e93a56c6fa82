"""`cudabox.explain`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from cudabox.api.calls import VERSIONED, Document, FileName, api_function
from cudabox.api.frontend import SILENT, Frontend
from cudabox.model.errors import UsageError


@api_function
def explain(
    log: FileName, *, rules: Sequence[FileName] = (), _frontend: Frontend = SILENT
) -> Document:
    """Say why a build or run failed, from the file with its log, as `cudabox explain` does."""
    from cudabox.analysis.diagnosis.diagnose import explain_log, not_understood, rules_with
    from cudabox.context.settings import load_settings
    from cudabox.logs.log import Log
    from cudabox.report.explanation import print_diagnoses

    known = rules_with([*map(Path, rules), *load_settings({}).rules])
    try:
        text = Log(sys.stdin.buffer) if log == "-" else Log.read(Path(log))
    except OSError as error:
        message = f"cannot read the log ({error.strerror})"
        hint = "give a log file, or - for standard input"
        raise UsageError(message, hint=hint, where=os.fspath(log)) from None
    if not text.lines:
        hint = "errors go to standard error, so save them with 2>&1"
        raise UsageError("the log is empty", hint=hint, where=os.fspath(log))
    diagnoses = explain_log(text, known) or [not_understood(text)]
    _frontend.show(print_diagnoses, diagnoses)
    _frontend.set_exit_code(1 if diagnoses[0].kind == "unknown" else 0)
    return VERSIONED | {"diagnoses": [asdict(each) for each in diagnoses]}
