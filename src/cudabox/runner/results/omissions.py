"""Recognise a step that failed because cudabox did not copy one of the user's files to /work."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from cudabox.fetch.sources.folders import Omission
from cudabox.logs.log import Log
from cudabox.model.environment import WORK
from cudabox.model.record import Diagnosis
from cudabox.model.wording import listed

_SAYS_MISSING = re.compile(
    r"(?i)no such file|not found|no rule to make target|does not exist|no module named|missing"
    r"|(cannot|can't|could not|unable to) (find|open|stat|access|read|locate)"
)
_MOST_LINES_EXAMINED = 20
_MOST_NAMED = 3


def blame_omission(
    usual: Diagnosis, log: Log, directory: str, omissions: Mapping[str, Omission]
) -> Diagnosis | None:
    """Return a diagnosis to replace the `usual` one, if the error names an omitted file."""
    if usual.kind in ("toolkit", "host-compiler", "architecture", "driver"):
        return None
    lines = [line for line in log.lines[log.start :] if _SAYS_MISSING.search(line.plain)]
    # If a rule matched, use only its evidence: builds also look for files that they do not need.
    if usual.rule:
        shown = usual.evidence
        lines = [line for line in lines if any(line.text.strip()[:200] in text for text in shown)]
    for line in lines[-_MOST_LINES_EXAMINED:]:
        for name, omission in _omissions_named_in(line.plain, directory, omissions):
            cause = f"{name} is in the source folder but not in {WORK}: {omission.why}"
            evidence = (line.text.strip(),)
            diagnosis = Diagnosis(cause, "environment", usual.phase, evidence, omission.remedy)
            return replace(diagnosis, rule="left-out", subject=name, confidence="likely")
    return None


def omissions_note(omissions: Mapping[str, Omission]) -> str | None:
    """List the omitted files that a fresh clone would have, for a failure that names no file."""
    surprising = sorted(name for name, omission in omissions.items() if omission.is_surprising)
    named = [f"{name} ({omissions[name].why})" for name in surprising]
    return f"left out of {WORK}: {listed(named, _MOST_NAMED, '; ')}" if named else None


def _omissions_named_in(
    line: str, directory: str, omissions: Mapping[str, Omission]
) -> Iterator[tuple[str, Omission]]:
    """Yield the omitted files that a log line may mean, for a step that ran in `directory`."""
    words = [word.rstrip(".") for word in re.findall(r"[\w./+@-]+", line)]
    quoted = set().union(*re.findall(r"""['"]([\w./+@-]+)['"]|([\w./+@-]+): No such""", line))
    paths = [word for word in words if re.search(r"[./]\w", word) or word in quoted]
    paths += [f"{name}.py" for name in re.findall(r"No module named '(\w+)'", line)]
    libraries = re.findall(r" -l([\w+-]+)", line)
    paths += [f"lib{name}.{end}" for name in libraries for end in ("a", "so")]
    # An #include is relative to the including file, whose path begins the error line.
    bases = {directory, posixpath.join(directory, posixpath.dirname(words[0]))} if words else ()
    for path, base in itertools.product(paths, sorted(bases)):
        full = posixpath.relpath(posixpath.join(WORK, base, path), WORK)
        tail = posixpath.normpath(path).lstrip("./")
        for name, omission in omissions.items():
            if full == name or (f"/{name}".endswith(f"/{tail}") and not path.startswith("/")):
                yield name, omission
            elif full.startswith(f"{name}/") and (omission.path / full[len(name) + 1 :]).exists():
                yield full, omission
