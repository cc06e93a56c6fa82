"""The Action's main step: it calls cudabox, and makes outputs and annotations of its answer."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inputs import REPORT, Inputs
from issue import Issue
from toolchain_cache import Restored
from workflow import CACHE, CHECKOUT, HOME, carry_out, commands_stopped, fault, set_outputs

from cudabox.model.errors import CudaboxError, ExitCode, UsageError
from cudabox.model.record import RunRecord
from cudabox.report import facts
from cudabox.report.annotations import annotation, annotations
from cudabox.report.formats import RENDERERS, append_step_summary, print_run, write
from cudabox.report.reproduction import VERDICTS
from cudabox.report.terminal import terminal_for
from cudabox.runner.results.stored_runs import open_run

_REPORTS = {"report.md": "markdown", "report.html": "html", "junit.xml": "junit"}


def execute(inputs: Inputs) -> int:
    # Outside the checkout, which is the source, and not hidden, which upload-artifact would skip.
    results = Path(tempfile.mkdtemp(prefix=f"{inputs.command}-", dir=HOME))
    printed = results / "result.json"
    set_outputs({"results": str(results), "json": str(printed)})
    if inputs.command == "repro":
        (results / REPORT).write_bytes(read_issue().encode(errors="replace"))
    restored = Restored(CACHE) if inputs.cache else None
    variables = {"CUDABOX_CACHE": str(CACHE)} if inputs.cache else {}
    with commands_stopped():
        code, last_words = call(inputs.arguments(results), printed, variables)
    if restored and restored.trim_if_grown():
        set_outputs({"cache-grew": "true"})
    document = read_document(printed)
    said = []
    if "cells" in document and not document.get("dry_run"):
        said = publish_run(open_run(printed), results, is_merged=inputs.command == "report")
    elif "include" in document:
        set_outputs({"matrix": json.dumps(document)})
    elif "boundaries" in document:
        said = publish_bisection(document, code)
    elif "fixes" in document:
        said = publish_patch(document)
    elif document.get("reply") and (document["reproduced"] or code != ExitCode.INCOMPLETE):
        said = publish_reply(document, results)
    if code and not said:
        said = [fault(document.get("error") or last_words or f"it ended with {code}")]
    if inputs.annotate and said:
        print(*said, sep="\n")
    set_outputs({"exit-code": str(int(code))})
    # "Not reproduced" is an answer, and no failure of the project's.
    return 0 if inputs.command == "repro" and code == ExitCode.UNEXPECTED else code


def read_issue() -> str:
    issue = Issue.of_event()
    if issue is None:
        raise UsageError("`repro` needs an event with an issue", hint="start it `on: issues`")
    try:
        return issue.report()
    except OSError as error:
        hint = "give the job the permission `issues: read`"
        raise CudaboxError(f"cannot read the issue's comments ({error})", hint=hint) from None


def call(arguments: Sequence[str], printed: Path, variables: Mapping[str, str]) -> tuple[int, str]:
    """The exit code, and the last line of standard error."""
    line = ""
    with (
        printed.open("w") as output,
        subprocess.Popen(
            [Path(sys.executable).with_name("cudabox"), *arguments],
            env={**os.environ, **variables},
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        # A cancelled job signals only the step's first process.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: process.send_signal(number))
        # The runner reads the two streams in no fixed order, so all goes by the one.
        for line in process.stderr or ():
            print(line.rstrip("\n"))
    if process.returncode < 0:
        return ExitCode.INCOMPLETE, f"it was killed by signal {-process.returncode}"
    return process.returncode, line.strip().removeprefix("cudabox: ")


def read_document(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except ValueError:
        return {}


def publish_run(record: RunRecord, results: Path, is_merged: bool) -> list[str]:
    failed = (cell.id for cell in record.cells if facts.standing(cell) == "failed")
    set_outputs({"failed-cell": next(failed, "")})
    for name, format_name in _REPORTS.items():
        write(results / name, RENDERERS[format_name](record))
    if is_merged:  # `run` has done both itself
        with commands_stopped():
            print_run(terminal_for(sys.stdout), record)
        append_step_summary(Path(os.environ["GITHUB_STEP_SUMMARY"]), record)
    return annotations(record, CHECKOUT)


def publish_bisection(document: Mapping[str, Any], code: int) -> list[str]:
    ends = {"last-good": document["last_good"], "first-bad": document["first_bad"]}
    set_outputs({name: version or "" for name, version in ends.items()})
    said = []
    for boundary in document["boundaries"] if code == 0 else ():
        diagnosis = boundary["diagnosis"] or {}
        lines = [f"The result changes between {boundary['from']} and {boundary['to']}."]
        lines += [f"Not tested: {', '.join(boundary['untested'])}"] if boundary["untested"] else []
        lines += diagnosis.get("evidence", ())
        lines += [diagnosis["cause"], diagnosis["advice"]] if diagnosis.get("rule") else []
        title = f"{document['axis']} {boundary['from']} to {boundary['to']}"
        said.append(annotation("notice", title, list(filter(None, lines)), CHECKOUT))
    return said


def publish_patch(document: Mapping[str, Any]) -> list[str]:
    if not document["patch_file"]:
        return [annotation("notice", "no patch", [document["conclusion"]], CHECKOUT)]
    set_outputs({"patch": document["patch_file"]})
    best = document["fixes"][0]
    lines = [*best["change"].get("patch", ()), *best["notes"], document["conclusion"]]
    return [annotation("notice", "fix.patch is among the results", lines, CHECKOUT)]


def publish_reply(document: Mapping[str, Any], results: Path) -> list[str]:
    write(results / "reply.md", document["reply"])
    write(Path(os.environ["GITHUB_STEP_SUMMARY"]), document["reply"], "a")
    patch = document.get("patch")
    set_outputs({"reply": str(results / "reply.md"), "patch": patch["file"] if patch else ""})
    if "error" in document:  # it was reproduced, and the search for a fix broke off
        return [fault(document["error"])]
    return [annotation("notice", VERDICTS[document["reproduced"]], [document["reason"]], CHECKOUT)]


if __name__ == "__main__":
    carry_out(execute)
