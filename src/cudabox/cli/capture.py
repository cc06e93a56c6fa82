"""`cudabox capture`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cudabox.model.errors import UsageError


def capture(
    command: Annotated[
        list[str] | None, Argument(metavar="-- COMMAND...", help="The command that fails.")
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Where to write; cudabox-capture.txt by default.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    variable: Annotated[
        list[str] | None, Option(metavar="NAME", help="Record this variable too. Repeat for more.")
    ] = None,
    script: Annotated[
        bool, Option("--script", help="Print this command as one file for Python 3.6 or later.")
    ] = False,
) -> int:
    """Record a failing command and this machine's CUDA set-up, for a bug report.

    Secrets and the names of users and hosts stay out of the file, and nothing is sent anywhere.
    Exits with the code of the command.
    """
    from cudabox.reproduce.capture import script as capture_script

    if script:
        if command or out or force or variable:
            hint = "save it with `cudabox capture --script > capture.py`"
            raise UsageError("--script takes no command and no other option", hint=hint)
        print(Path(capture_script.__file__).read_text(), end="")
        return 0
    try:
        return capture_script.capture(command or (), out, force, variable or ())
    except capture_script.Refusal as refusal:
        raise UsageError(str(refusal)) from None
