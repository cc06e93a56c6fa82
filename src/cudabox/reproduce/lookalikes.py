"""Detect false matches in `cudabox repro`: the reported words in other code, or merely echoed."""

import itertools
import posixpath
import re
from collections.abc import Sequence

from cudabox.logs.first_error import quoted
from cudabox.logs.log import Log
from cudabox.project.files import ProjectFiles
from cudabox.project.readers.shell import files_run_by
from cudabox.reproduce.bug_report import BugReport, BuildOutput
from cudabox.reproduce.failures import COMPARED_LENGTH, Error, argument_types_in
from cudabox.reproduce.reading.build_output import read_build_output
from cudabox.reproduce.suspects import files_meant_by, is_installed

_MOST_REPEATS = 50
_MISSING_SYMBOL = re.compile(r"undefined reference to \W*([\w:]+)")
_FAILED_CMAKE_TARGET = re.compile(r"\*\*\* \[.*?CMakeFiles/([\w.+-]+)\.dir/")
# Releases of a library differ in a type's scope and in its template's arguments.
_SPELLING_OF_TYPES = re.compile(r"<.*>|\w+::|\bconst\b|\s")
# A command whose output is text that its own words do not show: a file's, or something encoded.
_PRINTS_UNSEEN_TEXT = re.compile(
    r"(?m)(?:^|[;&(`'\"=]|\|\|)\s*(?:\S*/)?"
    r"(?:(?:cat|tac|head|tail|grep|awk|perl|base64|xxd|sed(?! -i)) [^;&>\n]*(?:$|[;&]|>&)"
    r"|(?:echo|printf) [^;&\n]*(?:\\[xu0-7]|\$[({']|\|(?!\|)))"
)


def is_in_reported_file(
    error: Error, log: Log, report: BugReport, files: ProjectFiles | None
) -> bool:
    """Tell whether an error of a step's log is where the report has it, if the report says."""

    def is_in_project(path: str) -> bool:
        return bool(files_meant_by(path, files)) if files else not is_installed(path)

    def is_same_file(theirs: str, ours: str) -> bool:
        if files and is_in_project(theirs):  # two of the project's files may have one name
            return not set(files_meant_by(theirs, files)).isdisjoint(files_meant_by(ours, files))
        return posixpath.basename(theirs) == posixpath.basename(ours)

    def fits(ours: BuildOutput) -> bool:
        place = report.output.place
        if place and is_in_project(place.file):
            if ours.place is None or not is_same_file(place.file, ours.place.file):
                return False
            if not error.names_nothing:
                return True
            # A quoted line with no word, such as `}`, could be anywhere.
            if ours.code and re.search(r"\w", report.output.code):
                return ours.code.split() == report.output.code.split()
            return place.line == ours.place.line
        if ours.place is None or error.diagnosis.kind == "host-compiler":  # any source shows it
            return True
        # An error in a library's header belongs to the source that includes it.
        units = [each for each in report.output.sources if is_in_project(each)]
        if units and ours.sources:
            return any(itertools.starmap(is_same_file, itertools.product(units, ours.sources)))
        is_absent = place is not None and not is_installed(place.file)
        return not (is_absent and is_in_project(ours.place.file))

    # An error is repeated word for word for each source that includes its header,
    # and for each instance of its template.
    start = error.text[:COMPARED_LENGTH]
    repeats = [at for at, each in enumerate(log.lines) if quoted(each)[:COMPARED_LENGTH] == start]
    alike = [log.lines[at].number for at in repeats if _has_reported_types(log, at, report)]
    numbers = alike[:_MOST_REPEATS] if repeats else [error.line]
    return any(fits(read_build_output(log.lines, each)) for each in numbers)


def why_link_error_may_be_another(report: BugReport, log: Log) -> str | None:
    """Say why a link error with the reported symbol does not show the reported failure."""
    if report.error and len(set(_MISSING_SYMBOL.findall(report.error.text))) > 1:
        return "the report quotes several errors in one line, and one of them may be past"
    theirs, ours = (_FAILED_CMAKE_TARGET.findall(text) for text in (report.text, log.plain))
    if theirs and ours and set(theirs).isdisjoint(ours):
        return f"the same error is in the target {ours[0]} here, and not in {theirs[0]}"
    return None


def _has_reported_types(log: Log, at: int, report: BugReport) -> bool:
    """Tell whether a call's argument types are the reported ones, or unknown on either side."""
    ours = argument_types_in("".join(each.plain for each in log.lines[at + 1 : at + 2]))
    theirs = report.error.argument_types if report.error else ""
    return len({_SPELLING_OF_TYPES.sub("", each) for each in (ours, theirs) if each}) < 2


def may_be_only_printed(
    error: Error,
    typed: Sequence[str],
    report: BugReport,
    files: ProjectFiles | None,
    from_source: Sequence[str] = (),
) -> bool:
    """Tell whether typed commands or the reporter's variables may have written the error.

    A project's script may fail with words of its own, but not with a compiler's or a linker's.
    """
    texts = [*typed, *report.environment.values()]
    if error.is_from_build and any(map(_PRINTS_UNSEEN_TEXT.search, texts)):
        return True
    if files and error.is_from_build and (error.has_place or error.diagnosis.phase == "link"):
        scripts = files_run_by(files, "\n".join([*typed, *from_source]), "")
        texts += (line for script in scripts for line in script.lines)
    return _letters(error.text) in _letters("\n".join(texts))


def _letters(text: str) -> str:
    """Return only the letters and digits, since a shell's quoting may change all else."""
    return re.sub(r"\\n|[\W_]", "", text) or text
