"""Quote untrusted text as GitHub's Markdown, and cut it to a size."""

import re
from collections.abc import Iterable, Sequence

from cudabox.report.text import printable, spans

# An issue's body may have 65,536 characters. The rest is left for the reporter's own words.
MOST_BYTES = 60_000
JSON_OUTPUT = "The output of `--json`"  # a value for `complete_in`

_LONGEST_TEXT = 600
_LEFT_OUT = "\n\n{count} more left out for lack of room. {complete_in} has all."
_SYNTAX = re.compile(r"[\\`*_\[\]<>&~$#]|^[-+]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
# GitHub makes mentions, references, links and emoji of these, with a backslash or without.
_ACTIVE = re.compile(r"@|#\d|GH-\d|://|\bwww\.|(?<!\d):[\w+-]+:", re.IGNORECASE)
# GitHub's parser does not match very long runs of backticks, so such text could escape its quotes.
_TOO_MANY_TICKS = re.compile("(`{30})`+")


def code(text: str) -> str:
    text = _TOO_MANY_TICKS.sub(r"\1...", printable(text)) or '""'
    ticks = _ticks(text, 1)
    pad = " " if text != text.strip("` ") else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def prose(text: str) -> str:
    """Quote a text so that what stands between backticks is code, and nothing else is markup."""
    pieces: list[tuple[str, bool]] = []
    for span, is_code in spans(text.strip()):
        words = [span] if is_code else list(filter(None, re.split("( +)", span)))
        for word in words:
            as_code = is_code or bool(_ACTIVE.search(word))
            # Two code spans that touch would run their backticks together.
            if pieces and pieces[-1][1] == as_code:
                word = pieces.pop()[0] + word
            pieces.append((word, as_code))
    return "".join(code(piece) if as_code else _escaped(piece) for piece, as_code in pieces)


def short_prose(text: str, most: int = _LONGEST_TEXT) -> str:
    return prose(clipped(text, most))


def short_code(text: str, most: int = _LONGEST_TEXT) -> str:
    return code(clipped(text, most))


def fenced(text: str, language: str = "text") -> str:
    """Quote a text as a block. Tabs stay, since a patch or a makefile is wrong without them."""
    text = re.sub(r"[^\t\n]+", lambda run: printable(run[0]), _TOO_MANY_TICKS.sub(r"\1...", text))
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table_head(headings: Sequence[str]) -> str:
    return f"{table_row(headings)}\n{'|---' * len(headings)}|"


def paragraphs(*blocks: str) -> str:
    """Join the blocks that are not empty."""
    return "\n\n".join(filter(None, blocks))


def section(
    head: str, blocks: Iterable[str], count: int, room: int, joint: str = "\n", *, complete_in: str
) -> str:
    """Return as many of `count` whole blocks as fit in `room` bytes, and a line on the others.

    `complete_in` names another output of the same command that has every block.
    """
    if not count:
        return ""
    room -= size(head) + size(_LEFT_OUT.format(count=count, complete_in=complete_in)) + len("\n\n")
    kept: list[str] = []
    for block in blocks:
        room -= size(joint + block)
        if room < 0:
            break
        kept.append(block)
    text = joint.join([head, *kept])
    left_out = _LEFT_OUT.format(count=count - len(kept), complete_in=complete_in)
    return text + left_out if len(kept) < count else text


def bullets(title: str, items: Sequence[str], room: int, *, complete_in: str) -> str:
    blocks = (f"- {item}" for item in items)
    return section(f"### {title}\n", blocks, len(items), room, complete_in=complete_in)


def clipped(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else f"{text[:most]} [...]"


def size(text: str) -> int:
    return len(text.encode())


def _escaped(text: str) -> str:
    r"""Escape markup: `a_b` becomes `a\_b`, and a leading `1.` becomes `1\.`."""
    return _LIST_NUMBER.sub(r"\g<0>\\", _SYNTAX.sub(r"\\\g<0>", text))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
