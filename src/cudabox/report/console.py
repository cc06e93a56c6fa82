"""A console that takes text for text: no markup, and no line broken unless a terminal does it."""

import os
from typing import TextIO

from rich.console import Console
from rich.text import Text

from cudabox.report.text import printable

_NO_LIMIT = 100_000


def is_interactive(stream: TextIO) -> bool:
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return stream.isatty() and not in_ci and os.environ.get("TERM") != "dumb"


def console_for(stream: TextIO) -> Console:
    interactive = is_interactive(stream)
    return Console(
        file=stream,
        force_terminal=interactive,
        width=None if interactive else _NO_LIMIT,
        markup=False,
        emoji=False,
        highlight=False,
    )


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def say(console: Console, *parts: str | Text) -> None:
    line = Text.assemble(*(styled(part) if isinstance(part, str) else part for part in parts))
    if console.is_terminal:
        console.print(line, soft_wrap=True)
    else:  # rich's rendering would take longer than a short step does
        console.file.write(f"{line.plain.expandtabs()}\n")
        console.file.flush()


def field(console: Console, name: str, text: str | None) -> None:
    if text:
        say(console, styled(f"  {name:<8}", "dim"), text)


def prose(console: Console, lead: str | Text, *parts: str | Text) -> None:
    """Sentences, which a terminal gets broken between words. Commands and paths never are."""
    text = Text.assemble(*(styled(part) if isinstance(part, str) else part for part in parts))
    lines = text.wrap(console, max(console.width - len(lead), 20))
    start = styled(lead, "dim") if isinstance(lead, str) else lead
    for number, line in enumerate(lines):
        line.rstrip()
        say(console, " " * len(lead) if number else start, line)


def prose_field(console: Console, name: str, text: str | None) -> None:
    if text:
        prose(console, f"  {name:<8}", text)
