"""Recognise reports that cudabox wrote, so that they do not count as changes to the source."""

import re
from contextlib import suppress
from pathlib import Path

_PROVENANCE = rb"cudabox \S+ on [\w, ]+, \d{4}-"  # a report's footer: version, engines and date
_WHOLE_REPORT = {
    ".json": rb'\{\n  "format": \d+,\n  "(cudabox|exit_code)": ',
    ".md": rb"## .*<sub>" + _PROVENANCE + rb"[^\n]*</sub>\n\Z",
    ".xml": rb"<\?xml [^\n]*\n<testsuites .*" + _PROVENANCE,
    ".html": rb"<!doctype html>.{0,4000}- cudabox</title>",
}
_MOST_BYTES = 16 << 20


def is_own_report(file: Path) -> bool:
    if pattern := _WHOLE_REPORT.get(file.suffix):
        with suppress(OSError), file.open("rb") as stream:
            start = stream.read(64)
            if start.startswith((b'{\n  "format"', b"## ", b"<?xml", b"<!doctype")):
                return bool(re.match(pattern, start + stream.read(_MOST_BYTES), re.DOTALL))
    return False
