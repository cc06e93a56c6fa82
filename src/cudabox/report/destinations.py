"""Checks an output path, so that a report or a recipe never overwrites a valuable file."""

import os
import re
from contextlib import suppress
from pathlib import Path

from cudabox.fetch.sources.folders import RUN_MARKER
from cudabox.model.errors import UsageError
from cudabox.runner.results.run_folder import RECORD_FILE

_PROJECT_FILES = re.compile(
    r".*\.(ya?ml|lock|toml|cuh?|c|cc|[ch]pp|[ch]xx|h|f90|m|py|sh|cmake|mk|ac|am)"
    r"|(gnu)?makefile|cmakelists\.txt|dockerfile",
    re.IGNORECASE,
)
# Text that only a report has: its provenance line, its HTML title, or its JSON's exit code.
_SIGNS_OF_A_REPORT = re.compile(rb'cudabox \S+ on \S+, \d{4}|- cudabox</title>|\n  "exit_code": ')
_MOST_BYTES_READ = 64 << 20


def check_destination(file: Path, *, is_recipe: bool = False) -> None:
    """Refuse a file that cannot or should not be written, before a long run starts.

    An existing file may be replaced, unless it belongs to a stored run, looks like a project's
    source or recipe, or is a symlink to something other than a report.
    """
    existing = next(path for path in (file, *file.absolute().parents) if os.path.exists(path))
    if os.path.isdir(file):
        raise UsageError("this is a folder", hint="name a file", where=str(file))
    if not os.access(existing, os.W_OK) or not (existing == file or existing.is_dir()):
        raise UsageError("a report cannot be written here", where=str(file))
    if not os.path.isfile(file) or not os.path.getsize(file):
        return
    if file.absolute().parts[1] in ("dev", "proc"):  # /dev/stdout is a link to the shell's file
        return
    target = file.resolve()
    if _is_part_of_a_run(target):
        what = "this is one of the runs, or a log of one"
    elif is_recipe and target.suffix in (".yaml", ".yml") and not file.is_symlink():
        return
    elif _PROJECT_FILES.fullmatch(target.name):
        what = "this is a recipe, a lock or a source file"
    elif file.is_symlink() and not _is_a_report(target):  # A checkout may hold a hostile link.
        what = f"this is a link to {target}, which is not known to be a report"
    else:
        return
    raise UsageError(f"{what}, so it stays", hint="name another file", where=str(file))


def _is_part_of_a_run(file: Path) -> bool:
    if file.name == RECORD_FILE:
        return os.path.exists(file.parent / RUN_MARKER)
    return file.parent.name == "logs" and os.path.exists(file.parent.parent / RUN_MARKER)


def _is_a_report(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return bool(_SIGNS_OF_A_REPORT.search(stream.read(_MOST_BYTES_READ)))
    return False
