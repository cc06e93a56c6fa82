"""Which programs a log shows, and which of its lines are frames, summaries or errors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cudabox.knowledge.tables import read_table
from cudabox.logs.entities import says
from cudabox.logs.first_error import EXCEPTION, definite_error, is_echo, is_remark, reports_no_fault
from cudabox.logs.log import Line, Log

_COMPLAINT = re.compile(
    r"(?i)(?!info|warn|debug|note|g?make|ninja)[\w./+-]+: (\S+ ){0,3}"
    r"(invalid|un(known|supported|recognized)|missing|illegal|bad|not|no) "
)
_QUOTES_SOURCE = re.compile(r'^File "?\S.*(, line \d+|:\d+, in )|\.py:\d+: \w*Warning')
# A reason needs a verb, a negation or a comparison. "Error in step 3" and "nvcc failed" have none.
_OF_A_REASON = re.compile(
    r"(?i)(?<![\w/.=-])(no|not|\w+n't|cannot|unable|must|should|only|too|than|but|because|already"
    r"|is|are|was|ha(s|ve)(?! (been|failed|occur))|needs?|requires?|exceed\w*|(un)?expected"
    r"|invalid|illegal|bad|wrong|missing|empty|un(known|defined|recognized))(?![\w/=:-]| error has)"
)
_RAISED = re.compile(rf"^(?!.*Warning: )(.*[a-z])?(Error|Exception): |{EXCEPTION.pattern}")
_HAS_ITS_MESSAGE_BELOW = re.compile(r":$|^Error using |Error: \S+\.c\w*[ (:]\d+\)?$")


def shown(table: str, text: str, log: str = "") -> Iterator[dict[str, Any]]:
    """Yield the entries of a table whose signs the text has, and the log around it."""
    for entry in read_table("programs", "error_words")[table]:
        if any(map(text.__contains__, entry.get("unless", ()))):
            continue
        places = (("signs", text), ("with", text), ("beside", log))
        if all(any(map(place.__contains__, entry.get(key, [""]))) for key, place in places):
            yield entry


def programs_of(log: Log) -> list[dict[str, Any]]:
    """Return the program that ran the failing build or job, after those that it ran inside."""
    found = list(shown("programs", f"\n{log.plain}"))
    inner = [each for each in found if "outer" not in each]
    return [each for each in found if "outer" in each] + inner[:1]


def is_frame(line: Line) -> bool:
    return says("frame", line.plain)


def is_summary(line: Line) -> bool:
    """Tell whether a line only reports that some other program failed."""
    if not says("passed-on", line.plain) or any(shown("errors", line.plain.lower())):
        return False
    reason = line.plain.rpartition(": ")[2]
    is_bare = says("passed-on", reason) or not _OF_A_REASON.search(reason)
    return is_bare and not reports_no_fault(line)


@dataclass(frozen=True)
class Message:
    """A line that tells of a failure, with the next one if that has its text."""

    lines: list[Line]
    meaning: dict[str, Any]  # its entry in error_words.yaml, if it has one
    gives_a_reason: bool
    is_aside: bool  # above a traceback: a heading, or an exception that was caught or wraps it


def messages(lines: list[Line], log: Log) -> list[Message]:
    """Return the messages that are no frames or summaries, the likeliest to be the error first."""
    found: list[tuple[tuple[bool, ...], Message]] = []
    nothing, whole = Line(0, "", ""), log.plain.lower()
    for before, line, after in zip([nothing, *lines], lines, [*lines[1:], nothing], strict=False):
        is_stated = not is_echo(line) and (_RAISED.search(line.plain) or definite_error(line))
        is_definite = bool(is_stated or any(shown("marks", line.plain)))
        is_calm = is_remark(line) and not _COMPLAINT.match(line.plain)
        is_doubtful = is_echo(line) or is_calm or _QUOTES_SOURCE.search(before.plain)
        if (is_doubtful and not is_definite) or is_frame(line) or is_summary(line):
            continue
        goes_on = _HAS_ITS_MESSAGE_BELOW.search(line.plain) and after.plain and not is_frame(after)
        parts = [line, after] if goes_on else [line]
        text = " ".join(each.plain for each in parts)
        meaning = next(shown("errors", text.lower(), whole), {})
        is_cut = not after.plain and sum(map(text.count, "([")) > sum(map(text.count, ")]"))
        is_worded = bool(meaning or _OF_A_REASON.search(text))
        has_reason = is_worded or (is_definite and not is_cut)
        speaker = next(shown("speakers", text.lower()), {})
        is_wrapper = bool(EXCEPTION.match(text)) and after.plain[:6] == 'File "' and not is_worded
        is_heading = not (is_definite or meaning or speaker or _COMPLAINT.match(text))
        is_aside = is_wrapper or is_heading or after.plain.startswith("During handling")
        rank = (not has_reason, is_aside, not is_definite, not meaning, not speaker)
        if "kind" not in meaning and "kind" in speaker:  # who speaks tells more than common words
            meaning = speaker | {"advice": f"{speaker['advice']} {meaning.get('advice', '')}"}
        found.append((rank, Message(parts, meaning or speaker, has_reason, is_aside)))
    return [message for _, message in sorted(found, key=lambda each: each[0])]
