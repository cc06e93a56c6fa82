"""Prints styled text with rich. Untrusted text is safe: its markup and control codes are inert."""

import os
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from cudabox.report.text import printable

_NO_LIMIT = 100_000
_BETWEEN_COLUMNS = 3


class Terminal:
    """Writes to a terminal, or writes the same lines to a pipe or file, plain and unwrapped."""

    def __init__(self, console: Console) -> None:
        self.console = console

    def write(self, text: str) -> None:
        """Pass on a finished document, such as a recipe, exactly as it is."""
        self.console.file.write(text)

    def say(self, *parts: str | Text) -> None:
        """Print one line, which is empty if there are no parts."""
        line = _joined(parts)
        if self.console.is_terminal:
            self.console.print(line, soft_wrap=True)
        else:  # rich's rendering would take longer than a short step does
            self.write(f"{line.plain.expandtabs()}\n")
            self.console.file.flush()

    def lines(self, lines: Iterable[str | Text], lead: str | Text = "") -> None:
        """Print each of the lines after `lead`."""
        for line in lines:
            self.say(lead, line)

    def notes(self, notes: Iterable[str]) -> None:
        self.lines(notes, styled("note: ", "yellow"))

    def heading(self, title: str, rest: str = "", style: str = "bold") -> None:
        """Start a paragraph. Only its title has the style."""
        self.say()
        self.say(styled(title, style), rest)

    def prose(self, lead: str | Text, *parts: str | Text) -> None:
        """Print word-wrapped text after `lead`. Commands and paths need `say`, to stay whole."""
        lines = _joined(parts).wrap(self.console, max(self.console.width - len(lead), 20))
        start = styled(lead, "dim") if isinstance(lead, str) else lead
        for number, line in enumerate(lines):
            line.rstrip()
            self.say(" " * len(lead) if number else start, line)

    def field(self, name: str, *lines: str | None) -> None:
        """Print the lines that are not empty, with the name before the first."""
        for number, line in enumerate(filter(None, lines)):
            self.say(styled(f"  {'' if number else name:<8}", "dim"), line)

    def prose_field(self, name: str, text: str | None) -> None:
        if text:
            self.prose(f"  {name:<8}", text)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.lines(aligned(headings, [list(map(styled, row)) for row in rows]))


def terminal_for(stream: TextIO) -> Terminal:
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    is_interactive = stream.isatty() and not in_ci and os.environ.get("TERM") != "dumb"
    console = Console(
        file=stream,
        force_terminal=is_interactive,
        width=None if is_interactive else _NO_LIMIT,
        markup=False,
        emoji=False,
        highlight=False,
    )
    return Terminal(console)


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def aligned(headings: Sequence[str], rows: Sequence[Sequence[Text]]) -> list[Text]:
    """Return the lines of a table."""
    rows = [[styled(each, "bold") for each in headings], *rows]
    widths = [max(text.cell_len for text in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        line = Text(no_wrap=True, overflow="crop")
        for text, width in zip(row, widths, strict=True):
            line.append_text(text).append(" " * (width - text.cell_len + _BETWEEN_COLUMNS))
        line.rstrip()
        lines.append(line)
    return lines


def _joined(parts: Iterable[str | Text]) -> Text:
    return Text.assemble(*(styled(part) if isinstance(part, str) else part for part in parts))
