"""Search a step's output for a user's regular expression, with a time limit.

The search runs in a subprocess, since Python cannot stop one in a thread, and it would block all
other threads. Colour codes are removed first, so that they cannot split the text to be found.
"""

import marshal
import re
import signal
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

from cudabox.model.errors import CudaboxError

# The limit is on processor time, so that a busy machine changes no result.
SECONDS = 10.0
_CHARACTERS_PER_EXTRA_SECOND = 1 << 20

# A terminal's control sequences (ESC[1;31m), titles and links (ESC]...), and charset switches.
_ESCAPE_CODE = r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\n\x07\x1b]*(\x07|\x1b\\)|[()][0-9A-B])|[\x0e\x0f]"
_NAMES_AN_ESCAPE = re.compile(r"(?i)\x1b|\\(x1b|033|u001b)")

# The timer's signal ends the subprocess, even if cudabox itself has been killed.
_SEARCH_SCRIPT = """
import marshal, re, signal, sys
pattern, text, start, seconds = marshal.loads(sys.stdin.buffer.read())
signal.signal(signal.SIGPROF, signal.SIG_DFL)
signal.setitimer(signal.ITIMER_PROF, seconds)
if match := re.compile(pattern, re.MULTILINE).search(text, start):
    print(match.end())
"""


def without_colours(output: bytes) -> bytes:
    return re.sub(_ESCAPE_CODE.encode(), b"", output)


def as_seen_by(pattern: str, output: str) -> str:
    """Return the output without escape codes, unless the pattern looks for them."""
    return output if _NAMES_AN_ESCAPE.search(pattern) else re.sub(_ESCAPE_CODE, "", output)


def has_match(pattern: str, output: str) -> bool:
    return match_end(pattern, as_seen_by(pattern, output)) is not None


def given_up(pattern: str, after: str = "") -> CudaboxError:
    hint = "simplify the pattern; a repeat inside a repeat, as in (a+)+, may never end"
    return CudaboxError(f"the search for `{pattern}` was given up{after}", hint=hint)


def match_end(pattern: str, text: str, start: int = 0) -> int | None:
    """Return where the first match ends, or None. Raise if the search fails or times out."""
    seconds = SECONDS + len(text) // _CHARACTERS_PER_EXTRA_SECOND
    ended = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SEARCH_SCRIPT],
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
    outcome = _cached_search(log, (status.st_ino, status.st_size, status.st_ctime_ns), pattern)
    if isinstance(outcome, str):
        raise CudaboxError(outcome)
    return outcome


@lru_cache(maxsize=256)  # cells that share a step share its log
def _cached_search(log: Path, version: tuple[int, ...], pattern: str) -> bool | str:
    """Return whether the log matches, or an error's text. `version` is only for the cache key."""
    try:
        return has_match(pattern, log.read_text("utf-8", "replace"))
    except CudaboxError as error:
        return str(error)
