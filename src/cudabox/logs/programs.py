"""Recognises the programs in a log, and picks out its error messages where no rule matches.

A frame is a line of a stack trace. A summary only says that something else failed. The tables are
in programs.yaml and error_words.yaml, where the keys of an entry list words to look for.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cudabox.knowledge.tables import read_table
from cudabox.logs.entities import says
from cudabox.logs.first_error import EXCEPTION, definite_error, is_echo, is_remark, reports_no_fault
from cudabox.logs.log import Line, Log

# A tool's own complaint without the word "error", such as `tar: invalid option`.
_COMPLAINT = re.compile(
    r"(?i)(?!info|warn|debug|note|g?make|ninja)[\w./+-]+: (\S+ ){0,3}"
    r"(invalid|un(known|supported|recognized)|missing|illegal|bad|not|no) "
)
_QUOTES_SOURCE = re.compile(r'^File "?\S.*(, line \d+|:\d+, in )|\.py:\d+: \w*Warning')
# A reason needs a verb, a negation or a comparison. "Error in step 3" and "nvcc failed" have none.
_REASON_WORDS = re.compile(
    r"(?i)(?<![\w/.=-])(no|not|\w+n't|cannot|unable|must|should|only|too|than|but|because|already"
    r"|is|are|was|ha(s|ve)(?! (been|failed|occur))|needs?|requires?|exceed\w*|(un)?expected"
    r"|invalid|illegal|bad|wrong|missing|empty|un(known|defined|recognized))(?![\w/=:-]| error has)"
)
_RAISED = re.compile(rf"^(?!.*Warning: )(.*[a-z])?(Error|Exception): |{EXCEPTION.pattern}")
_HAS_ITS_MESSAGE_BELOW = re.compile(r":$|^Error using |Error: \S+\.c\w*[ (:]\d+\)?$")


def shown(table: str, text: str, log: str = "") -> Iterator[dict[str, Any]]:
    """Yield the entries of a table that fit the text, and whose `beside` fits the log."""
    for entry in read_table("programs", "error_words")[table]:
        if any(map(text.__contains__, entry.get("unless", ()))):
            continue
        places = (("signs", text), ("with", text), ("beside", log))
        if all(any(map(place.__contains__, entry.get(key, [""]))) for key, place in places):
            yield entry


def programs_of(log: Log) -> list[dict[str, Any]]:
    """Return any outer programs, which only run others, and then the one whose job failed."""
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
    is_bare = says("passed-on", reason) or not _REASON_WORDS.search(reason)
    return is_bare and not reports_no_fault(line)


@dataclass(frozen=True)
class Message:
    """An error message: one line, or two if its text continues on the next."""

    lines: list[Line]
    meaning: dict[str, Any]  # its entry in error_words.yaml, if it has one
    gives_a_reason: bool
    is_aside: bool  # a mere heading, or an exception that was caught or only wraps a traceback


def messages(lines: list[Line], log: Log) -> list[Message]:
    """Return the error messages among the lines, the likeliest to be the root error first."""
    found: list[tuple[tuple[bool, ...], Message]] = []
    nothing, whole = Line(0, "", ""), log.plain.lower()
    for before, line, after in zip([nothing, *lines], lines, [*lines[1:], nothing], strict=False):
        # Keep a line that is definitely an error, or that at least does not look harmless.
        is_raised = not is_echo(line) and (_RAISED.search(line.plain) or definite_error(line))
        is_definite = bool(is_raised or any(shown("marks", line.plain)))
        is_mere_remark = is_remark(line) and not _COMPLAINT.match(line.plain)
        looks_harmless = is_echo(line) or is_mere_remark or _QUOTES_SOURCE.search(before.plain)
        if (looks_harmless and not is_definite) or is_frame(line) or is_summary(line):
            continue
        goes_on = _HAS_ITS_MESSAGE_BELOW.search(line.plain) and after.plain and not is_frame(after)
        parts = [line, after] if goes_on else [line]
        text = " ".join(each.plain for each in parts)
        meaning = next(shown("errors", text.lower(), whole), {})
        speaker = next(shown("speakers", text.lower()), {})  # the program that printed it
        is_truncated = not after.plain and sum(map(text.count, "([")) > sum(map(text.count, ")]"))
        explains = bool(meaning or _REASON_WORDS.search(text))
        has_reason = explains or (is_definite and not is_truncated)
        wraps_trace = bool(EXCEPTION.match(text)) and after.plain.startswith('File "')
        is_heading = not (is_definite or meaning or speaker or _COMPLAINT.match(text))
        was_caught = after.plain.startswith("During handling")
        is_aside = (wraps_trace and not explains) or is_heading or was_caught
        rank = (not has_reason, is_aside, not is_definite, not meaning, not speaker)
        if "kind" not in meaning and "kind" in speaker:  # The program tells more than vague words.
            meaning = speaker | {"advice": f"{speaker['advice']} {meaning.get('advice', '')}"}
        found.append((rank, Message(parts, meaning or speaker, has_reason, is_aside)))
    return [message for _, message in sorted(found, key=lambda each: each[0])]
