"""Maps each report format to its renderer and its file suffix, and writes report files."""

import io
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from cudabox.analysis.matrix.changes import Changes
from cudabox.model.errors import CudaboxError, UsageError
from cudabox.model.record import RunRecord
from cudabox.model.wording import listed
from cudabox.report.comparison import changes_json, changes_markdown, print_changes
from cudabox.report.junit import junit
from cudabox.report.logs import is_readable_log
from cudabox.report.markdown import markdown
from cudabox.report.markdown_syntax import MOST_BYTES, size
from cudabox.report.page import page
from cudabox.report.summary import print_summary
from cudabox.report.support import support_picture, support_table
from cudabox.report.terminal import Terminal, terminal_for
from cudabox.runner.results.run_folder import to_json

REPORT_SUFFIXES = {".xml": "junit", ".md": "markdown", ".html": "html", ".svg": "svg"}
ALL_SUFFIXES = {**REPORT_SUFFIXES, ".json": "json", ".txt": "terminal", "": "terminal"}

_MOST_BYTES_IN_A_STEP_SUMMARY = 1 << 20
_MOST_LOGS_NAMED = 3


def print_run(terminal: Terminal, record: RunRecord) -> None:
    logs = dict.fromkeys(step.log for cell in record.cells for step in cell.steps if step.log)
    if missing := [log for log in logs if not is_readable_log(log)]:
        named = listed(missing, _MOST_LOGS_NAMED)
        note = f"missing logs ({len(missing)} of {len(logs)}): {named}"
        record = replace(record, notes=(*record.notes, note))
    print_summary(terminal, record)


def _as_text(draw: Callable[[Terminal], None]) -> str:
    """Return what a terminal would show, without its colours."""
    text = io.StringIO()
    draw(terminal_for(text))
    return text.getvalue()


RENDERERS: dict[str, Callable[[RunRecord], str]] = {
    "terminal": lambda record: _as_text(lambda terminal: print_run(terminal, record)),
    "markdown": markdown,
    "junit": junit,
    "html": page,
    "json": to_json,
    "svg": support_picture,
    "table": support_table,
}
CHANGE_RENDERERS: dict[str, Callable[[Changes], str]] = {
    "terminal": lambda changes: _as_text(lambda terminal: print_changes(terminal, changes)),
    "markdown": changes_markdown,
    "json": changes_json,
}


def format_of(file: Path, suffixes: Mapping[str, str]) -> str:
    if (name := suffixes.get(file.suffix.lower())) is None:
        hint = f"end it in one of {', '.join(filter(None, suffixes))}"
        raise UsageError("the file's name tells no format", hint=hint, where=str(file))
    return name


def write(file: Path, text: str, mode: str = "w") -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open(mode, encoding="utf-8", newline="\n") as stream:
            stream.write(text)
    except OSError as error:
        raise CudaboxError(f"cannot write the report ({error.strerror})", where=str(file)) from None


def append_step_summary(file: Path, record: RunRecord) -> None:
    """Append a run's Markdown to GitHub's step summary, which is dropped if it exceeds 1 MiB."""
    room = _MOST_BYTES_IN_A_STEP_SUMMARY - (os.path.getsize(file) if os.path.isfile(file) else 0)
    text = f"\n{markdown(record, min(room - 2, MOST_BYTES))}\n"
    if size(text) > room:
        raise CudaboxError("the step summary is full", where=str(file))
    write(file, text, "a")
