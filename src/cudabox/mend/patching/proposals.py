"""From a failure to the edits of the project's files that are worth trying."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudabox.analysis.diagnosis.diagnose import Found
from cudabox.logs.first_error import is_echo
from cudabox.logs.log import Log
from cudabox.mend.patching.files import EditedFiles, FileEdit
from cudabox.mend.patching.ports import include_edit, port_edit, ports_named_in

_ERROR = re.compile(
    r"(?:(.+?)(?::(\d+)(?::\d+)?|\((\d+)\)): )?.*?\b(?:error|undefined reference)\b"
)
_MOST_ERRORS = 200
_LINES_OF_A_CALL = 6


@dataclass(frozen=True)
class PortEdit:
    """All of a change's ports are made at once, since two of them may share a line."""

    name: str


def names_to_port(
    log: Log, found: Sequence[Found], files: EditedFiles, cuda: str
) -> frozenset[str]:
    errors: list[str] = []
    code: list[str] = []
    for at, line in enumerate(log.lines):
        if len(errors) < _MOST_ERRORS and not is_echo(line) and (error := _ERROR.match(line.plain)):
            errors.append(line.plain[error.end(1) if error[1] else 0 :])
            code += [each.plain for each in log.following(at, 1)]
            if error[1] and (path := files.named_in_log(error[1])):
                number = int(error[2] or error[3])
                code += files.text(path).split("\n")[max(number - _LINES_OF_A_CALL, 0) : number]
    errors += [e.argument for each in found for e in each.remedies if e.verb == "port"]
    return ports_named_in("\n".join(errors), "\n".join(code), cuda)


def source_edits(
    names: frozenset[str], found: Sequence[Found], files: EditedFiles
) -> Iterator[PortEdit | FileEdit]:
    """Yield the ports and the includes that these errors call for, and that change something."""
    yield from (PortEdit(name) for name in sorted(names) if changes(port_edit([name]), files))
    headers = (
        (path, remedy.argument)
        for each in found
        for remedy in each.remedies
        if remedy.verb == "header" and each.file and (path := files.named_in_log(each.file))
    )
    edits = (include_edit(path, header) for path, header in dict.fromkeys(headers))
    yield from (each for each in edits if changes(each, files))


def changes(edit: FileEdit | None, files: EditedFiles) -> bool:
    texts = edit.texts(files) if edit else {}
    return any(text != files.text(path) for path, text in texts.items())


def file_edits_among(edits: Sequence[object]) -> list[FileEdit]:
    ported = port_edit([each.name for each in edits if isinstance(each, PortEdit)])
    return [*([ported] if ported else []), *(e for e in edits if isinstance(e, FileEdit))]


def edited(files: EditedFiles, edits: Sequence[object]) -> EditedFiles:
    for edit in file_edits_among(edits):
        files = files.with_texts(edit.texts(files))
    return files
