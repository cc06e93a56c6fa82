"""Label each line of a bug report's thread: who wrote it, and whether it is prose or output."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from cudabox.logs.log import Line
from cudabox.reproduce.reading.markdown import Markup, unmarked

# "reply" is anyone but the reporter. "solution" is the reporter, from a line such as "Solved:" on.
Voice = Literal["reporter", "reply", "solution"]

_SPEAKER = re.compile(  # a post's header, such as "alice commented on May 3" or "[maintainer]"
    r"\[(?P<role>reporter|maintainer|user|author|op|developer|support|reply)\]:?$"
    r"|\**@?(?P<name>[\w.-]+)\**(?: \(\w+\))? (?:commented|replied|wrote)\b[^.]{0,40}$"
    r"|(?P<name2>[\w.-]+) \u00b7 (?:comment|description)\b"
    r"|On .{5,80}?(?P<name3>[\w.@-]+)>? wrote:$"
    r"|(?P<answers>\d+ Answers?( \d+)?$|Answer:?$)",
    re.IGNORECASE,
)
_REPORTER_ROLES = ("reporter", "user", "author", "op")
_SOLVED = re.compile(
    r"(?i)^\W*(\[?solved\]|(problem|issue) (is |was )?(solved|fixed)|(solution|workaround)\W*(:|$)"
    r"|(edit|update)\W+(i )?(solved|fixed)|(i )?(finally )?(solved|fixed) (it|this|by|the))"
)
_CONVERSATIONAL = re.compile(
    r"(?<![\w/.=-])(I|I'm|I've|I'd|[Ii]m|i|[Mm]y|me|[Ww]e|[Oo]ur|[Tt]hanks?|[Hh]i|[Hh]ello"
    r"|[Mm]aybe|[Hh]owever|[Aa]nyone|[Ss]ome(one|how)|Can you|Could you|Btw|It (looks|seems))"
    r"(?![\w/=-]|\.\w)"
)
_DIAGNOSTIC = re.compile(
    r"^\S*(:\d+|\(\d+\)): |^\S+( +(fatal|error) *)?: .*(error|fatal)|^nvcc fatal"
    r"|^[\w.]+(Error|Exception): |^CMake Error"
)


@dataclass(frozen=True)
class PostedLine:
    line: Line
    voice: Voice
    markup: Markup
    block: int  # changes at each of Markdown's fences and headings

    @property
    def number(self) -> int:
        return self.line.number

    @property
    def is_prose(self) -> bool:
        plain = self.line.plain
        is_conversational = _CONVERSATIONAL.search(plain) or plain.endswith("?")
        return bool(is_conversational) and not _DIAGNOSTIC.match(plain)

    @property
    def bare(self) -> str:
        """Return the line without Markdown's emphasis and code marks."""
        marks = r"^-(?=[A-Z][A-Za-z]+[ :])|\*\*|(?<!\w)'+|'+(?!\w)|</?\w{1,8}>"
        return re.sub(marks, "", self.line.plain).strip()


def with_voices(lines: Sequence[Line]) -> Iterator[PostedLine]:
    voice: Voice = "reporter"
    reporter = None
    is_solved = False
    for position, (line, markup, block) in enumerate(unmarked(lines)):
        if match := _SPEAKER.match(line.plain):
            name = next(text for text in match.groupdict().values() if text).lower()
            # A name with no more than a title above it is that of the thread's opener.
            opens = (position < 3 and name != "maintainer") or "description" in match[0]
            reporter = reporter or (name if opens else None)
            voice = "solution" if is_solved else "reporter"
            if match["answers"] or name not in (reporter, *_REPORTER_ROLES):
                voice = "reply"
            continue
        if position > 1 and _SOLVED.match(line.plain) and voice != "reply":
            voice, is_solved = "solution", True
        yield PostedLine(line, voice, markup, block)
