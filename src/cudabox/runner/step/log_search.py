"""A user's regular expression on a step's output, in a process of its own.

Python cannot stop a search in a thread, and holds up all other threads while it lasts. Output is
read as a terminal shows it, so that a colour cannot split a text.
"""

import marshal
import re
import signal
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

from cudabox.model.errors import CudaboxError

# Of processor time, so that a busy machine changes no result.
SECONDS = 10.0
_CHARACTERS_FOR_A_FURTHER_SECOND = 1 << 20

_COLOUR = r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\n\x07\x1b]*(\x07|\x1b\\)|[()][0-9A-B])|[\x0e\x0f]"
_NAMES_AN_ESCAPE = re.compile(r"(?i)\x1b|\\(x1b|033|u001b)")

# The timer's signal ends it, also when cudabox itself has been killed.
_SEARCH = """
import marshal, re, signal, sys
pattern, text, start, seconds = marshal.loads(sys.stdin.buffer.read())
signal.signal(signal.SIGPROF, signal.SIG_DFL)
signal.setitimer(signal.ITIMER_PROF, seconds)
if match := re.compile(pattern, re.MULTILINE).search(text, start):
    print(match.end())
"""


def without_colours(output: bytes) -> bytes:
    return re.sub(_COLOUR.encode(), b"", output)


def as_seen_by(pattern: str, output: str) -> str:
    """Leave the escape codes in only for a pattern that looks for them."""
    return output if _NAMES_AN_ESCAPE.search(pattern) else re.sub(_COLOUR, "", output)


def has_match(pattern: str, output: str) -> bool:
    return match_end(pattern, as_seen_by(pattern, output)) is not None


def given_up(pattern: str, after: str = "") -> CudaboxError:
    hint = "simplify the pattern; a repeat inside a repeat, as in (a+)+, may never end"
    return CudaboxError(f"the search for `{pattern}` was given up{after}", hint=hint)


def match_end(pattern: str, text: str, start: int = 0) -> int | None:
    """Return where the first match ends, or None. Raises if there is no telling."""
    seconds = SECONDS + len(text) // _CHARACTERS_FOR_A_FURTHER_SECOND
    ended = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SEARCH],
        input=marshal.dumps((pattern, text, start, seconds)),
        capture_output=True,
        start_new_session=True,  # Ctrl-C is for cudabox to handle
    )
    if ended.returncode == -signal.SIGPROF:
        raise given_up(pattern, f" after {seconds:g} s")
    if ended.returncode != 0:
        cause = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        raise CudaboxError(f"cannot search for `{pattern}` ({cause})")
    return int(ended.stdout) if ended.stdout else None


def search_log(log: Path, pattern: str) -> bool:
    status = log.stat()
    outcome = _outcome(log, (status.st_ino, status.st_size, status.st_ctime_ns), pattern)
    if isinstance(outcome, str):
        raise CudaboxError(outcome)
    return outcome


@lru_cache(maxsize=256)  # cells that share a step share its log
def _outcome(log: Path, version: tuple[int, ...], pattern: str) -> bool | str:
    try:
        return has_match(pattern, log.read_text("utf-8", "replace"))
    except CudaboxError as error:
        return str(error)
