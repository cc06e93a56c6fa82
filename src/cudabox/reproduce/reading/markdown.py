"""Strip Markdown from a bug report's lines, as GitHub stores an issue or an issue form."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from cudabox.logs.line import Line, line_of

Markup = Literal["text", "heading", "code"]

_FENCE = re.compile(r"^\s*(?:```+|~~~+|<pre>)(?:[\w+-]+$)?|(?:```+|</pre>)$")
_HEADING = re.compile(r"#{1,6} +|title:\t")
_DIRECTIVE = re.compile(r"# +(include|define|error )")  # of the preprocessor
_BULLET = re.compile(r"^\s*(?:\d{1,2}[.)]|[-*\u2022]) +(?=\S)")
_WHOLLY_MARKED = re.compile(r"\s*(\*\*|\*|__|_|`)((?:(?!\1).|(?<=\w)_(?=\w))+)\1[.:]?")  # **a**
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#\d+);")
# `<p>` and `<b>` may be code, as in `V<p>`. They are tags where they start a line or are closed.
_TAG = re.compile(
    r"<summary>[^<]{0,40}</summary>|</(?:details|summary|code|b|p)>|<br\s*/?>"
    r"|(?<!\w)<(?:details|summary|code)>|(?:^\s*|(?<=>))<[bp]>|(?<!\w)<([bp])>(?=.{0,500}</\1>)"
)


def unmarked(lines: Sequence[Line]) -> Iterator[tuple[Line, Markup, int]]:
    """Yield each line, its kind, and a number that changes at each fence and heading.

    The fences are left out, and so are the comments in which a template gives its examples.
    """
    block, is_code, is_comment = 0, False, False
    for line in lines:
        text = line.text
        if not is_code:
            text = re.sub(r"<!--.*?-->", "", f"<!--{text}" if is_comment else text)
            text, opening, _ = text.partition("<!--")
            is_comment = bool(opening)
        text, fences = _FENCE.subn("", text)
        is_source = is_code or (line is not lines[0] and _DIRECTIVE.match(text))
        heading = None if is_source else _HEADING.match(text)
        if not is_code and not (fences and "`" in line.text):
            text = _without_inline_marks(text[heading.end() :] if heading else text)
        block += bool(heading or (fences and not is_code))
        if text.strip():
            body: Markup = "code" if is_code else "text"
            yield line_of(line.number, text), "heading" if heading else body, block
        block += bool(heading or (fences and is_code))
        is_code ^= fences == 1  # two fences on one line open and close a block


def _without_inline_marks(text: str) -> str:
    """Remove tags, and marks around a whole line. Inner code spans stay to delimit commands."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _TAG.sub("", text))
    item = _BULLET.sub("", text)
    if marked := _WHOLLY_MARKED.fullmatch(item):
        return marked[2]
    # People put a single backtick at each end of a log of many lines.
    if text.count("`") == 1 and not re.match(r"`\S*'", text):
        return text.strip("`")
    return text
